import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.Stat;

/** Work for Curator's recipes, and what each of them guarantees. */
final class Recipes {
    interface Recipe {
        /** All clients do this at once, over and over. {@code prefix} is the client's own. */
        void step(CuratorFramework client, String prefix, int round) throws Exception;

        /** Runs when all have stopped. */
        void check(CuratorFramework client) throws Exception;
    }

    static List<Recipe> all(List<CuratorFramework> clients) throws Exception {
        CuratorFramework first = clients.get(0);
        List<Recipe> recipes = List.of(new Mutex(first), new Latch(first), new Cache(clients),
                new Counter(clients), new Transaction(first));
        for (CuratorFramework client : clients) {
            Scenario.await("the last node is seen", () -> client.checkExists().forPath("/to") != null);
        }
        return recipes;
    }

    private static byte[] bytes(int number) {
        return Integer.toString(number).getBytes();
    }

    private static int number(byte[] data) {
        return Integer.parseInt(new String(data));
    }

    /** An increment that is safe only if nobody else makes one meanwhile. */
    private abstract static class Exclusive implements Recipe {
        private final String path;
        private final AtomicBoolean occupied = new AtomicBoolean();
        private final AtomicInteger increments = new AtomicInteger();

        Exclusive(CuratorFramework client, String path) throws Exception {
            this.path = client.create().forPath(path, bytes(0));
        }

        void increment(CuratorFramework client) throws Exception {
            Scenario.check(!occupied.getAndSet(true), "nobody else is at " + path);
            client.setData().forPath(path, bytes(number(client.getData().forPath(path)) + 1));
            increments.incrementAndGet();
            occupied.set(false);
        }

        @Override
        public void check(CuratorFramework client) throws Exception {
            Scenario.checkEqual(number(client.getData().forPath(path)), increments.get(), path);
        }
    }

    private static final class Mutex extends Exclusive {
        Mutex(CuratorFramework client) throws Exception {
            super(client, "/under-mutex");
        }

        @Override
        public void step(CuratorFramework client, String prefix, int round) throws Exception {
            InterProcessMutex mutex = new InterProcessMutex(client, "/mutex");
            mutex.acquire();
            increment(client);
            mutex.release();
        }
    }

    private static final class Latch extends Exclusive {
        Latch(CuratorFramework client) throws Exception {
            super(client, "/under-latch");
        }

        @Override
        public void step(CuratorFramework client, String prefix, int round) throws Exception {
            try (LeaderLatch latch = new LeaderLatch(client, "/latch", prefix)) {
                latch.start();
                latch.await();
                increment(client);
            }
        }
    }

    /** No later round repairs a change that a cache has missed. */
    private static final class Cache implements Recipe {
        private final List<CuratorCache> caches = new ArrayList<>();
        private final Map<String, Integer> written = new ConcurrentHashMap<>(Map.of("/cache", 0));

        Cache(List<CuratorFramework> clients) throws Exception {
            clients.get(0).create().forPath("/cache", bytes(0));
            clients.forEach(client -> caches.add(CuratorCache.build(client, "/cache")));
            caches.forEach(CuratorCache::start);
        }

        @Override
        public void step(CuratorFramework client, String prefix, int round) throws Exception {
            String fresh = "/cache/" + prefix + round;
            String older = "/cache/" + prefix + round / 2;
            client.create().orSetData().forPath(fresh, bytes(round));
            written.put(fresh, round);
            if (round % 4 == 1) {
                client.delete().quietly().forPath(older);
                written.remove(older);
            } else if (round % 4 == 3) {
                client.setData().forPath(older, bytes(round));
                written.put(older, round);
            }
        }

        @Override
        public void check(CuratorFramework client) throws Exception {
            for (CuratorCache cache : caches) {
                Scenario.await("a cache holds what was written", () -> written.equals(cache.stream()
                        .collect(Collectors.toMap(ChildData::getPath, node -> number(node.getData())))));
            }
        }
    }

    private static final class Counter implements Recipe {
        private final Set<Long> values = ConcurrentHashMap.newKeySet();
        private final AtomicInteger disconnections = new AtomicInteger();

        Counter(List<CuratorFramework> clients) throws Exception {
            counter(clients.get(0)).initialize(0L);
            for (CuratorFramework client : clients) {
                client.getConnectionStateListenable().addListener((unused, state) ->
                        disconnections.addAndGet(state == ConnectionState.SUSPENDED ? 1 : 0));
            }
        }

        private static DistributedAtomicLong counter(CuratorFramework client) {
            return new DistributedAtomicLong(client, "/counter", new RetryForever(1));
        }

        @Override
        public void step(CuratorFramework client, String prefix, int round) throws Exception {
            AtomicValue<Long> result = counter(client).increment();
            Scenario.check(result.succeeded(), "an increment succeeds in the end");
            Scenario.check(values.add(result.postValue()), "only one client gets " + result.postValue());
        }

        @Override
        public void check(CuratorFramework client) throws Exception {
            // Curator repeats an increment whose answer was lost with the connection.
            long surplus = counter(client).get().postValue() - values.size();
            Scenario.check(0 <= surplus && surplus <= disconnections.get(),
                    "a surplus of " + surplus + " is due to " + disconnections + " disconnections");
        }
    }

    /** Moves one unit between two accounts, and files a receipt, all or nothing. */
    private static final class Transaction implements Recipe {
        private final Set<String> acknowledged = ConcurrentHashMap.newKeySet();

        Transaction(CuratorFramework client) throws Exception {
            for (String path : List.of("/receipts", "/from", "/to")) {
                client.create().forPath(path, bytes(0));
            }
        }

        @Override
        public void step(CuratorFramework client, String prefix, int round) throws Exception {
            Stat fromStat = new Stat();
            Stat toStat = new Stat();
            int from = number(client.getData().storingStatIn(fromStat).forPath("/from"));
            int to = number(client.getData().storingStatIn(toStat).forPath("/to"));
            try {
                client.transaction().forOperations(
                        client.transactionOp().create().forPath("/receipts/" + prefix + round),
                        client.transactionOp().check().withVersion(toStat.getVersion()).forPath("/to"),
                        client.transactionOp().setData().forPath("/to", bytes(to + 1)),
                        client.transactionOp().setData().withVersion(fromStat.getVersion())
                                .forPath("/from", bytes(from - 1)));
                acknowledged.add(prefix + round);
            } catch (KeeperException.NodeExistsException repeated) {
                acknowledged.add(prefix + round);
            } catch (KeeperException.BadVersionException overtaken) {
                // It must have left no receipt.
            }
        }

        @Override
        public void check(CuratorFramework client) throws Exception {
            Scenario.check(!acknowledged.isEmpty(), "a transaction succeeded");
            Set<String> receipts = Set.copyOf(client.getChildren().forPath("/receipts"));
            Scenario.checkEqual(receipts, acknowledged, "the set of receipts");
            Scenario.checkEqual(number(client.getData().forPath("/from")), -receipts.size(), "/from");
            Scenario.checkEqual(number(client.getData().forPath("/to")), receipts.size(), "/to");
        }
    }
}
