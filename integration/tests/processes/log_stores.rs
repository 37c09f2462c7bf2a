//! Moving an ensemble from one log store to the other.

use std::fs;

use integration::process::{Ensemble, Server};

use crate::load::Load;
use crate::log_files::damage_log_at;
use crate::support::*;

fn convert(server: &Server, store: &str) -> Outcome {
    configure(server, &format!("zab.logStore={store}"))?;
    assert_mentions(&success(&mut tool(server, "convert"))?, &format!("in the `{store}` store"));
    Ok(())
}

#[test]
fn an_ensemble_moves_between_the_stores_under_load_and_loses_nothing() -> Outcome {
    let mut ensemble = Ensemble::builder().config("zab.snapshotEntries=1000").start()?;
    let mut load = Load::start(&ensemble)?;
    for store in ["rocksdb", "file"] {
        for id in ensemble.ids() {
            load.await_progress()?;
            ensemble[id].kill();
            convert(&ensemble[id], store)?;
            ensemble.start_all()?;
        }
    }
    load.await_progress()?;
    load.assert_nothing_was_lost(&ensemble)
}

/// With no other server to copy, whatever it has afterwards came through the conversion.
#[test]
fn a_standalone_server_names_its_store_until_it_is_converted() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(1).config("zab.snapshotEntries=20").start()?;
    let own_dir = ensemble[1].data_dir().join("zab");
    for (round, (old, new)) in [("file", "rocksdb"), ("rocksdb", "file")].into_iter().enumerate() {
        let mut client = connect(&ensemble[1])?;
        (round * 50..(round + 1) * 50).try_for_each(|n| create_nodes(&mut client, n..n + 1))?;
        let tree = client.walk("/")?;
        configure(&ensemble[1], &format!("zab.logStore={new}"))?;
        assert_mentions(&refusal(&mut tool(&ensemble[1], "convert"))?, "is locked");
        ensemble.kill_all();

        let before = listing(&own_dir)?;
        let complaint = refusal(&mut ensemble[1].command())?;
        assert_mentions(&complaint, &format!("was written by the `{old}` log store"));
        assert_mentions(&complaint, "zab-server convert");
        assert_eq!(listing(&own_dir)?, before);

        // What an interrupted conversion leaves.
        let spare = own_dir.join("log.converting");
        fs::create_dir(&spare)?;
        fs::write(spare.join("manifest"), "unfinished")?;
        convert(&ensemble[1], new)?;
        convert(&ensemble[1], new)?;
        assert!(!spare.exists());
        ensemble.start_all()?;
        assert_eq!(common_tree(&ensemble)?, tree);
    }
    Ok(())
}

#[test]
fn converting_deletes_nothing_but_the_old_log() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(1).start()?;
    ensemble.kill_all();
    let backup = ensemble[1].data_dir().join("zab/log/backup.tar");
    fs::write(&backup, "precious")?;
    configure(&ensemble[1], "zab.logStore=rocksdb")?;
    assert_mentions(&refusal(&mut tool(&ensemble[1], "convert"))?, "backup.tar");
    assert_eq!(fs::read_to_string(backup)?, "precious");
    Ok(())
}

#[test]
fn a_damaged_log_is_not_converted() -> Outcome {
    let mut ensemble = Ensemble::builder().voters(1).start()?;
    create_nodes(&mut connect(&ensemble[1])?, 0..10)?;
    assert!(ensemble[1].terminate()?.success());
    let log_dir = ensemble[1].data_dir().join("zab/log");
    damage_log_at(&ensemble[1], "/n5")?;
    let before = listing(&log_dir)?;
    configure(&ensemble[1], "zab.logStore=rocksdb")?;
    assert_mentions(&refusal(&mut tool(&ensemble[1], "convert"))?, "is damaged");
    assert_eq!(listing(&log_dir)?, before);
    Ok(())
}
