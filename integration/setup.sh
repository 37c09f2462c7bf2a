# shellcheck shell=bash
# Sourced by test.sh and benchmark.sh: moves to the workspace and installs what they need.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if ! command -v cargo >/dev/null; then
    echo "cargo is not on PATH; install Rust from https://rustup.rs" >&2
    exit 1
fi

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
mkdir -p "$target"

apt_install() {
    echo "Installing $* with apt" >&2
    local apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    if ((EUID != 0)); then
        apt_get=(sudo "${apt_get[@]}")
    fi
    "${apt_get[@]}" update >&2
    "${apt_get[@]}" install --yes --no-install-recommends "$@" >&2
}

# Rust links with the system's C compiler.
need_linker() {
    command -v cc >/dev/null || apt_install build-essential
}

# The package `zookeeper` holds only programs. The system service is `zookeeperd`, which we leave out.
need_zookeeper() {
    [[ -x /usr/share/zookeeper/bin/zkCli.sh ]] || apt_install zookeeper
}

# Tests make a server's syncs fail with it.
need_strace() {
    command -v strace >/dev/null || apt_install strace
}

# Puts a Python with the pinned packages first on PATH.
need_python() {
    local venv=$target/venv requirements=integration/requirements.txt
    if ! cmp -s "$requirements" "$venv/requirements.txt"; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --requirement "$requirements"
        cp "$requirements" "$venv/"
    fi
    export PATH=$venv/bin:$PATH
}
