#!/usr/bin/env bash
# Checks that zab-server's backends can be chosen one by one. test.sh runs this.

# shellcheck source=integration/setup.sh
source "$(dirname "$0")/setup.sh"
need_rocksdb
if [[ -z ${ROCKSDB_LIB_DIR:-} ]]; then
    # Nothing is linked here, so RocksDB need not be compiled a second time.
    export ROCKSDB_LIB_DIR=/nonexistent CARGO_TARGET_DIR=$target/features
fi

fail() {
    echo "error: $*" >&2
    exit 1
}

# This lints the workspace's other crates too, with the features that they get from the server.
lint() {
    cargo clippy --locked -p zab-server --no-default-features --features "$1" -- -D warnings
}

must_ask_for() {
    local wanted=$1 features=$2 output
    if output=$(lint "$features" 2>&1); then
        fail "a build with only $features succeeds"
    fi
    for feature in $wanted; do
        grep -q "^error: .*enable .*\`$feature\`" <<<"$output" ||
            fail "a build with only $features does not ask for $feature:"$'\n'"$output"
    done
}

crates() {
    cargo tree --locked -p zab-server --edges normal,build --prefix none --format '{lib}' "$@"
}

# Each crate must come with this feature, and must not with all the others.
brings() {
    local feature=$1 with without
    with=$(crates --no-default-features --features "$feature")
    without=$(crates --no-default-features --features "${all/$feature/}")
    for crate in "${@:2}"; do
        grep -qx "$crate" <<<"$with" || fail "$feature does not bring $crate"
        ! grep -qx "$crate" <<<"$without" || fail "$crate is built without $feature"
    done
}

all="tcp quic file rocksdb prometheus"

# Each backend without its rival, and then all together; test.sh lints them with `prometheus`.
lint "tcp file"
lint "quic rocksdb"
lint "${all/prometheus/}"

must_ask_for "tcp quic" file
must_ask_for "file rocksdb" tcp

# All that `tcp` uses also serves the client port.
brings quic quinn quinn_proto quinn_udp
brings file memmap2
brings rocksdb rocksdb librocksdb_sys bindgen clang_sys
brings prometheus metrics_exporter_prometheus

# These are the ways in which a build comes to need libclang, cmake, protoc or a C++ compiler.
default=$(crates)
if grep -Ex 'bindgen|clang_sys|cmake|prost_build|protobuf_src|cxx|link_cplusplus|aws_lc_sys' <<<"$default"; then
    fail "the default build needs more than Rust and a C compiler"
fi
