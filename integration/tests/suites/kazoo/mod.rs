//! kazoo's own test suite, which starts its own servers. The work is in `compare.py`.

use std::io;
use std::process::Command;

use integration::process::zab_server_binary;

#[test]
fn passes_wherever_it_passes_on_zookeeper() -> io::Result<()> {
    let mut compare = Command::new("python3");
    compare.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suites/kazoo/compare.py"));
    compare.arg(zab_server_binary()).arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/kazoo"));
    assert!(compare.status()?.success());
    Ok(())
}
