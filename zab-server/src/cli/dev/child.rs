//! One server process under `dev`.

use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, Command};
use tokio::sync::{mpsc, watch};

use crate::cli::JVM_FLAG_VARIABLES;

/// A server that is frozen, say, is killed this long after it was asked to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub(super) enum Event {
    Serving,
    Ended { id: u16, status: io::Result<ExitStatus> },
}

/// Starts a server and returns its pid. It reports to `events`, and is stopped when the sender
/// of `running` is dropped.
pub(super) fn spawn(
    id: u16,
    zoo_cfg: &Path,
    events: mpsc::UnboundedSender<Event>,
    mut running: watch::Receiver<()>,
) -> io::Result<u32> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["run", "--supervised"]).arg(zoo_cfg);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for variable in JVM_FLAG_VARIABLES {
        command.env_remove(variable);
    }
    // Out of the terminal's reach, so that Ctrl-C does not look like three servers dying.
    let mut child = command.process_group(0).spawn()?;
    let pid = child.id().expect("it has not been waited for");
    let (Some(lifeline), Some(mut stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped");
    };

    tokio::spawn(async move {
        let report_serving = async {
            if stdout.read_u8().await.is_ok() {
                let _dev_has_ended = events.send(Event::Serving);
            }
        };
        let supervise = async {
            tokio::select! {
                status = child.wait() => return status,
                _ = running.changed() => drop(lifeline),
            }
            if tokio::time::timeout(STOP_GRACE, child.wait()).await.is_err() {
                child.kill().await?;
            }
            child.wait().await
        };
        let (status, (), ()) = tokio::join!(supervise, report_serving, relay_log(id, stderr));
        let _dev_has_ended = events.send(Event::Ended { id, status });
    });
    Ok(pid)
}

async fn relay_log(id: u16, stderr: ChildStderr) {
    let mut lines = BufReader::new(stderr).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let _nowhere_to_report = writeln!(io::stderr(), "[{id}] {line}");
    }
}
