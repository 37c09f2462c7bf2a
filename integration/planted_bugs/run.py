#!/usr/bin/env python3
"""Shows that the simulator can fail: plants each bug in turn, and counts the seeds to catch it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKSPACE = HERE.parent.parent
COPY = WORKSPACE / "target" / "planted"

# All bugs are compiled in at once, and the environment picks one: one build instead of dozens.
SWITCH = """
#[doc(hidden)]
pub fn planted(name: &str) -> bool {
    static ON: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("PLANTED_BUG").unwrap_or_default());
    *ON == name
}
"""

Bugs = dict[str, list[dict[str, str]]]


def planted_sources(bugs: Bugs) -> dict[str, str]:
    """The text of each file that holds a bug."""
    sources = {
        "zab-core/src/lib.rs": (WORKSPACE / "zab-core/src/lib.rs").read_text() + SWITCH
    }
    for name, edits in bugs.items():
        for edit in edits:
            file, find = edit["file"], edit["find"]
            text = sources.get(file) or (WORKSPACE / file).read_text()
            if text.count(find) != 1:
                sys.exit(
                    f"{name}: {file} holds {find!r} {text.count(find)} times, not once"
                )
            core = "crate" if file.startswith("zab-core/") else "zab_core"
            plant = edit["plant"].replace("BUG", f'{core}::planted("{name}")')
            sources[file] = text.replace(find, plant.replace("{}", find))
    return sources


def build(sources: dict[str, str]) -> Path:
    """Builds the simulator from a copy of the workspace, and returns the binary."""
    copy = COPY / "source"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(WORKSPACE, copy, ignore=shutil.ignore_patterns("target", ".*"))
    for file, text in sources.items():
        (copy / file).write_text(text)
    command = "cargo build --quiet --profile simulation -p integration --bin simulate"
    subprocess.run([*command.split(), "--target-dir", COPY], cwd=copy, check=True)
    return COPY / "simulation" / "simulate"


def hunt(simulator: Path, bug: str, seeds: int) -> tuple[int, str] | None:
    """How many seeds it takes to catch the bug, and what the simulator says."""
    errors = subprocess.run(
        [simulator, "--seeds", str(seeds), "--threads", "1"],
        env={**os.environ, "PLANTED_BUG": bug, "RUST_BACKTRACE": "0"},
        capture_output=True,
        text=True,
        check=False,
    ).stderr
    caught = re.search(r"panicked at .*\n(.*)(?s:.*?)seed (\d+) failed", errors)
    return (int(caught[2]) + 1, caught[1]) if caught else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", help="by default, all of them")
    parser.add_argument(
        "--seeds", type=int, default=20_000, help="the most to try for each bug"
    )
    parser.add_argument(
        "--check", action="store_true", help="only check that all can be planted"
    )
    options = parser.parse_args()

    bugs: Bugs = tomllib.loads((HERE / "bugs.toml").read_text())
    sources = planted_sources(bugs)
    if options.check:
        return
    simulator = build(sources)
    missed = []
    print("| Bug | Seeds | Caught as |\n|---|--:|---|")
    for bug in options.bugs or bugs:
        caught = hunt(simulator, bug, options.seeds)
        if caught is None:
            missed.append(bug)
        else:
            print(f"| {bug} | {caught[0]} | {caught[1][:100]} |", flush=True)
    if missed:
        sys.exit(f"not caught in {options.seeds} seeds: {', '.join(missed)}")


if __name__ == "__main__":
    main()
