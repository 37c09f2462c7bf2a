//! `zab-server init`: excuses voters from founding a new ensemble.

use std::collections::BTreeSet;
use std::io::{self, Write};

use zab_core::ServerId;

use super::{ConfigSource, Outcome};
use crate::server::{Stores, list_ids};

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    source: ConfigSource,
    /// The voters to start without. You vouch that they hold no data
    #[arg(long, required = true, value_name = "N[,M]", value_delimiter = ',')]
    without: Vec<u64>,
}

pub(super) async fn init(options: Options) -> Outcome {
    let config = options.source.load()?;
    let absent: BTreeSet<_> = options.without.into_iter().map(ServerId).collect();
    let Stores { log, snapshots } = Stores::open(&config).await?;

    let (id, voters, excused) =
        (config.ensemble.id, config.ensemble.votes.keys(), list_ids(&absent));
    zab_core::excuse_founders(config.node(), log, snapshots, absent.clone()).await.map_err(
        |error| {
            format!(
                "server {id} of the voters {} cannot excuse {excused}: {error}",
                list_ids(voters.clone())
            )
        },
    )?;
    Ok(writeln!(
        io::stdout(),
        "The ensemble will be founded without {excused}, to be admitted on arrival.\n\
         Now start these servers: {}.",
        list_ids(voters.filter(|voter| !absent.contains(voter))),
    )?)
}
