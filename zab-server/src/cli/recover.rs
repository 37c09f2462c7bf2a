//! `zab-server recover`: founds a new cluster from a survivor of a lost quorum.

use std::io::{self, Write};

use zab_core::{NodeError, Rank, Zxid};

use super::{ConfigSource, Outcome};
use crate::clients::{Machine, Service};
use crate::config::Config;
use crate::server::{Stores, client_settings};

const HOW_TO_CHOOSE: &str = "\
No history was changed. Go on only if a quorum can never run again: while one can, damaged and
emptied servers heal by themselves.

1. Stop every server, and run this command on each one that still has its data.
2. Choose the highest epoch and, among equals, the highest last zxid.
3. There, and only there, run it again with --accept-data-loss.

Writes that the chosen server lacks are lost, even if they were acknowledged. Writes that it holds
take effect, even if they were not. Every session ends, and its ephemeral nodes go.
";

const NEXT_STEPS: &str = "\
All sessions have ended, and their ephemeral nodes are gone.

1. On every other server, move zab/ out of dataDir and of dataLogDir, and keep myid. With the old
   data they could form a second cluster, so they must never run with it again.
2. Start this server. It serves at once, as the only voter.
3. Start the others, with the same server.N lines as here. They copy this server's data, and
   become voters once all of them have caught up.
";

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    source: ConfigSource,
    /// Found the new cluster. Without this, print this server's rank and keep its history as it is
    #[arg(long)]
    accept_data_loss: bool,
}

pub(super) async fn recover(options: Options) -> Outcome {
    let config = options.source.load()?;
    let stores = Stores::open_existing(&config).await?.ok_or(NodeError::NothingStored)?;
    let (log, snapshots) = (stores.log.clone(), stores.snapshots.clone());
    let rank = zab_core::stored_rank::<Machine>(config.node(), log, snapshots).await?;
    let rank = rank.ok_or(NodeError::NothingStored)?;

    let (id, Rank { current_epoch, last_zxid }) = (config.ensemble.id, rank);
    let advice = if options.accept_data_loss {
        refound(&config, stores).await?
    } else {
        stores.log.close(Zxid::ZERO).await?;
        HOW_TO_CHOOSE.into()
    };
    let rank = format!("server {id}: epoch {current_epoch}, last zxid {last_zxid}");
    Ok(write!(io::stdout(), "{rank}\n\n{advice}")?)
}

/// Returns what to do next.
async fn refound(config: &Config, Stores { log, snapshots }: Stores) -> Outcome<String> {
    if config.ensemble.omits_this_server() {
        let id = config.ensemble.id;
        return Err(format!("the new cluster's only voter needs a server.{id} line; add it").into());
    }
    let (_, machine) = Service::new(client_settings(config));
    zab_core::refound(config.node(), log, snapshots, machine).await?;
    let caveat = match config.ensemble.reconfig_enabled {
        true => "\nFirst set reconfigEnabled=false on all of them, or no voter can be added.\n",
        false => "",
    };
    Ok(format!("A new cluster is founded on this history.\n{NEXT_STEPS}{caveat}"))
}
