"""Runs kazoo's own test suite on ZooKeeper and on zab-server, and compares them test by test.

Usage: compare.py ZAB_SERVER RESULTS_DIR [TEST...]

A TEST, such as test_client.py::TestReconfig, narrows the run on zab-server.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.metadata import distributions
from pathlib import Path
from xml.etree import ElementTree

import kazoo.tests

SUITE = Path(kazoo.tests.__file__).parent
# Debian's jar names its own dependencies, except for a logger and the rest of Netty.
JARS = ("zookeeper", "slf4j-log4j12", "log4j-1.2", "netty-codec", "netty-resolver")
CLASS_PATH = [Path(f"/usr/share/java/{jar}.jar") for jar in JARS]

# kazoo's servers listen on every address. The process namespace ends any that it leaves running.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


def run_suite(name, results_dir, environment, tests=()):
    """Returns "passed", "skipped" or "failed" for each test."""
    report, log = results_dir / f"{name}.xml", results_dir / f"{name}.log"
    report.unlink(missing_ok=True)
    print(f"Running kazoo's tests on {name}; see {log}", flush=True)
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-v",
        "-p",
        "no:cacheprovider",
        "--timeout=180",
    ]
    pytest += [
        f"--rootdir={SUITE}",
        f"--junitxml={report}",
        "-o",
        "junit_family=xunit1",
        *tests,
    ]
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        environment = {
            **os.environ,
            # With CI set, the tests would take the version on trust instead of asking the server.
            "CI": "",
            "TMPDIR": scratch,
            "ZOOKEEPER_VERSION": "3.8.0",
            "ZOOKEEPER_CLASSPATH": ":".join(map(str, CLASS_PATH)),
            **environment,
        }
        command = ISOLATED + pytest
        subprocess.run(
            command,
            cwd=SUITE,
            env=environment,
            stdout=output,
            stderr=output,
            check=False,
        )
    return {
        test_id(case): outcome(case)
        for case in ElementTree.parse(report).iter("testcase")
    }


def test_id(case):
    module, *classes = case.get("classname").split(".")
    return "::".join([f"{module}.py", *classes, case.get("name")])


def outcome(case):
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def on_zookeeper(results_dir):
    """The results are kept until ZooKeeper or a Python package changes."""
    packages = sorted(
        f"{package.name}=={package.version}" for package in distributions()
    )
    key = hashlib.sha256(
        CLASS_PATH[0].read_bytes() + " ".join(packages).encode()
    ).hexdigest()
    cache = results_dir / f"zookeeper-{key[:16]}.json"
    if not cache.exists():
        results = run_suite("zookeeper", results_dir, {})
        # A test that ZooKeeper failed by bad luck must not excuse us. We get no second try.
        if failed := [test for test, result in results.items() if result == "failed"]:
            results |= run_suite("zookeeper-again", results_dir, {}, failed)
        # Otherwise a broken installation would set a bar that anything clears.
        if sum(result == "passed" for result in results.values()) < 0.95 * len(results):
            sys.exit(f"The suite does not work on ZooKeeper itself: {summary(results)}")
        cache.write_text(json.dumps(results, indent=0))
    return json.loads(cache.read_text())


def on_zab_server(binary, results_dir, tests):
    path = f"{Path(__file__).resolve().parent / 'shim'}:{os.environ['PATH']}"
    return run_suite(
        "zab-server", results_dir, {"PATH": path, "ZAB_SERVER": str(binary)}, tests
    )


def summary(results):
    return ", ".join(
        f"{count} {result}" for result, count in Counter(results.values()).most_common()
    )


def main(binary, results_dir, *tests):
    results_dir = Path(results_dir).resolve()
    results_dir.mkdir(parents=True, exist_ok=True)
    theirs = on_zookeeper(results_dir)
    ours = on_zab_server(Path(binary).resolve(), results_dir, tests)
    print(f"ZooKeeper: {summary(theirs)}\nzab-server: {summary(ours)}")

    due = [
        test
        for test in theirs
        if theirs[test] == "passed" and test.startswith(tests or "")
    ]
    missed = [test for test in due if ours.get(test) != "passed"]
    for test in missed:
        print(f"{test} passes on ZooKeeper; on zab-server: {ours.get(test, 'not run')}")
    print(
        f"zab-server passes {len(due) - len(missed)} of the {len(due)} that ZooKeeper passes"
    )
    return 0 if due and not missed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
