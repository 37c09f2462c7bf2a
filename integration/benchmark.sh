#!/usr/bin/env bash
# Builds the server and compares it with ZooKeeper. `--help` lists the rows and options.
# PROFILE=profiling builds faster and keeps symbols, for perf.

# shellcheck source=integration/setup.sh
source "$(dirname "$0")/setup.sh"
need_linker
need_zookeeper

profile=${PROFILE:-release}
cargo build --locked --profile "$profile" -p zab-server -p integration --bin zab-server --bin benchmark

# Not in /tmp, which may be in memory, where fsync costs nothing.
scratch=$(mktemp -d "$target/benchmark-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
"$target/$profile/benchmark" --server "$target/$profile/zab-server" --scratch "$scratch" "$@"
