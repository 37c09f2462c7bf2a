//! `kill -9` of a process that appends and compacts as fast as it can.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use zab_core::{Batch, Zxid};

use super::{Open, read_all};
use crate::samples::batch;

super::on_each_log!(killing_the_writer_loses_nothing_durable);

/// Turns the test into its own victim, which writes the log in this directory.
const VICTIM_DIR: &str = "ZAB_TEST_VICTIM_DIR";
const DURABLE: &str = "durable through ";

fn batch_after(prev: Zxid) -> Batch {
    batch(prev, 1, [10, 3000, 200, 900_000, 40_000][prev.counter as usize % 5])
}

async fn killing_the_writer_loses_nothing_durable(open: Open) {
    if let Some(dir) = env::var_os(VICTIM_DIR) {
        return write_until_killed(open, dir.as_ref()).await;
    }
    let (dir, test) = (tempfile::tempdir().unwrap(), std::thread::current());
    // The longest round fills more than one of RocksDB's memtables.
    for reports in [1, 7, 130, 2, 31] {
        let mut victim = Command::new(env::current_exe().unwrap())
            .args(["--exact", test.name().unwrap(), "--nocapture"])
            .env(VICTIM_DIR, dir.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut durable = BufReader::new(victim.stdout.take().unwrap())
            .lines()
            .filter_map(|line| line.unwrap().split_once(DURABLE)?.1.parse::<u32>().ok());
        let awaited = durable.nth(reports - 1);
        victim.kill().unwrap();
        victim.wait().unwrap();
        let durable = durable.last().or(awaited).expect("the victim has written");

        let log = open(dir.path()).unwrap();
        let mut last = log.state().await.unwrap().base;
        for batch in read_all(&*log).await.unwrap() {
            assert_eq!(batch, batch_after(last));
            last = batch.last();
        }
        assert!(last.counter >= durable, "{durable} was durable, but the log ends at {last}");
    }
}

/// Also ends once nobody reads its reports.
async fn write_until_killed(open: Open, dir: &Path) {
    let log = open(dir).unwrap();
    let mut last = log.state().await.unwrap().last;
    for step in 1..10_000 {
        let batch = batch_after(last);
        let prev = std::mem::replace(&mut last, batch.last());
        log.append(batch, prev).await.unwrap();
        println!("{DURABLE}{}", log.durable(prev).await.unwrap().counter);
        if step % 30 == 0 {
            log.compact(prev).await.unwrap();
        }
    }
}
