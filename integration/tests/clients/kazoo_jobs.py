"""The four jobs, done with kazoo's own recipes. Usage: kazoo_jobs.py SERVER SERVER SERVER"""

import multiprocessing
import sys
import threading
import time
import unittest
from concurrent.futures import Future
from queue import Queue

from kazoo.client import KazooClient

SERVERS = sys.argv[1:]
PATIENCE = 30
CRASHING_CLIENT_TIMEOUT = 6


def connect(server, timeout=PATIENCE):
    client = KazooClient(hosts=server, timeout=timeout)
    client.start(timeout=PATIENCE)
    return client


def wait_until(what, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.005)


def in_background(function, *args):
    """Unlike an executor's thread, one that is stuck does not keep a failed run alive."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args))
        except Exception as error:  # noqa: BLE001 - raised again by future.result()
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def register_until_killed(server):
    client = connect(server, CRASHING_CLIENT_TIMEOUT)
    client.ShallowParty("/services", "crashing:80").join()
    multiprocessing.parent_process().join()


class FourJobs(unittest.TestCase):
    def setUp(self):
        self.clients = [connect(server) for server in SERVERS]
        for client in self.clients:
            self.addCleanup(client.close)
            self.addCleanup(client.stop)

    def test_watched_configuration(self):
        writer, *readers = self.clients

        def watch(reader):
            values = Queue()
            reader.DataWatch("/config", lambda data, _stat: values.put(data))
            return values

        seen = [watch(reader) for reader in readers]

        def all_see(value):
            self.assertEqual([q.get(timeout=PATIENCE) for q in seen], [value, value])

        all_see(None)
        writer.create("/config", b"colour=red")
        all_see(b"colour=red")
        for version, value in enumerate([b"colour=green", b"colour=blue"]):
            writer.set("/config", value, version)
            all_see(value)
        writer.delete("/config")
        all_see(None)

    def test_lock(self):
        rounds = 10
        first = self.clients[0]
        first.create("/counter", b"0")
        inside = threading.Lock()

        def increment(client):
            for _ in range(rounds):
                with client.Lock("/lock"):
                    self.assertTrue(inside.acquire(blocking=False), "two holders")
                    count = int(client.get("/counter")[0])
                    client.set("/counter", b"%d" % (count + 1))
                    inside.release()

        with first.Lock("/lock"):
            gate = first.Lock("/lock")
            self.assertFalse(self.clients[1].Lock("/lock").acquire(blocking=False))
            workers = [in_background(increment, client) for client in self.clients]
            wait_until("all contend", lambda: len(gate.contenders()) == 4)
            self.assertEqual(first.get("/counter")[0], b"0")
        for worker in workers:
            worker.result(PATIENCE)
        first.sync("/counter")
        self.assertEqual(int(first.get("/counter")[0]), rounds * len(self.clients))

    def test_leader_election(self):
        leaders = Queue()
        resign = {name: threading.Event() for name in "abc"}
        ballot = self.clients[2].Election("/election")

        def lead(name):
            leaders.put(name)
            resign[name].wait()

        for name, client in zip("abc", self.clients, strict=True):
            in_background(client.Election("/election", name).run, lead, name)
            wait_until(f"{name} stands", lambda n=name: n in ballot.contenders())

        def leads_alone(name, contenders):
            self.assertEqual(leaders.get(timeout=PATIENCE), name)
            self.clients[2].sync("/election")
            self.assertEqual(ballot.contenders(), contenders)
            self.assertTrue(leaders.empty())

        leads_alone("a", ["a", "b", "c"])
        resign["a"].set()
        leads_alone("b", ["b", "c"])
        self.clients[1].stop()
        leads_alone("c", ["c"])

    def test_service_discovery(self):
        consumer, provider, _ = self.clients
        consumer.ensure_path("/services")
        views = Queue()
        consumer.ChildrenWatch("/services", views.put)

        def consumer_sees(*addresses):
            names = views.get(timeout=PATIENCE)
            self.assertCountEqual([name.split("-")[1] for name in names], addresses)

        consumer_sees()
        provider.ShallowParty("/services", "orderly:80").join()
        consumer_sees("orderly:80")
        crashing = multiprocessing.get_context("spawn").Process(
            target=register_until_killed, args=(SERVERS[2],), daemon=True
        )
        crashing.start()
        consumer_sees("orderly:80", "crashing:80")
        crashing.kill()
        consumer_sees("orderly:80")
        provider.stop()
        consumer_sees()


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
