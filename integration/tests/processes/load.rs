//! Writers that keep going through any fault, and remember what was acknowledged.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use integration::client::{self, Client, CreateMode, Error, Request};
use integration::process::{Ensemble, wait_for, wait_until};

use crate::support::{Outcome, common_tree_of, connect};

const WINDOW: usize = 8;
const WRITES_PER_STEP: usize = 200;

/// One writer for each server, each with a session that owns an ephemeral node.
pub struct Load {
    writers: Vec<(Arc<Progress>, JoinHandle<Outcome<Writer>>)>,
}

#[derive(Default)]
struct Progress {
    acknowledged: AtomicUsize,
    stop: AtomicBool,
}

impl Load {
    pub fn start(ensemble: &Ensemble) -> Outcome<Self> {
        Self::start_on(ensemble, &Vec::from_iter(ensemble.ids()))
    }

    /// Only these servers get a writer, though a writer may move to any.
    pub fn start_on(ensemble: &Ensemble, ids: &[usize]) -> Outcome<Self> {
        let mut writers = Vec::new();
        for server in ids.iter().map(|&id| &ensemble[id]) {
            let (mut client, name) = (connect(server)?, format!("/writer{}", server.id()));
            client.create(&name, b"", CreateMode::Ephemeral)?;
            let progress = Arc::<Progress>::default();
            let writer = Writer {
                name,
                client,
                addresses: ensemble.client_addresses(),
                sent: 0,
                acknowledged: Vec::new(),
                progress: Arc::clone(&progress),
            };
            writers.push((progress, thread::spawn(|| writer.run())));
        }
        Ok(Self { writers })
    }

    /// Waits until every writer has had more writes acknowledged.
    pub fn await_progress(&mut self) -> Outcome {
        for index in 0..self.writers.len() {
            let (progress, thread) = &self.writers[index];
            let goal = progress.acknowledged.load(Relaxed) + WRITES_PER_STEP;
            wait_until("more acknowledged writes", || {
                progress.acknowledged.load(Relaxed) >= goal || thread.is_finished()
            })?;
            if thread.is_finished() {
                let failed = self.writers.remove(index).1.join().expect("a writer does not panic");
                return failed.map(drop);
            }
        }
        Ok(())
    }

    /// Stops writing. Every server must hold the same tree, with every acknowledged write and
    /// every writer's ephemeral node, and every session must be alive.
    pub fn assert_nothing_was_lost(self, ensemble: &Ensemble) -> Outcome {
        self.assert_nothing_was_lost_on(ensemble, &Vec::from_iter(ensemble.ids()))
    }

    /// The same, of some of the servers.
    pub fn assert_nothing_was_lost_on(mut self, ensemble: &Ensemble, ids: &[usize]) -> Outcome {
        let mut writers = Vec::new();
        for (progress, thread) in self.writers.drain(..) {
            progress.stop.store(true, Relaxed);
            writers.push(thread.join().expect("a writer does not panic")?);
        }
        let tree = common_tree_of(ensemble, ids)?;
        for Writer { name, client, acknowledged, .. } in writers {
            for path in &acknowledged {
                assert_eq!(tree.get(path).map(|(data, _)| &data[..]), Some(path.as_bytes()));
            }
            let owner = tree.get(&name).map(|(_, stat)| stat.ephemeral_owner);
            assert_eq!(owner, Some(client.session().id), "{name}");
            Client::with_session(ensemble[ids[0]].client_address(), client.session())?;
        }
        Ok(())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.writers.iter().for_each(|(progress, _)| progress.stop.store(true, Relaxed));
    }
}

struct Writer {
    name: String,
    client: Client,
    addresses: Vec<SocketAddr>,
    sent: usize,
    acknowledged: Vec<String>,
    progress: Arc<Progress>,
}

impl Writer {
    fn run(mut self) -> Outcome<Self> {
        while !self.progress.stop.load(Relaxed) {
            match self.write_window() {
                Err(Error::Closed) => self.resume_session()?,
                outcome => outcome?,
            }
        }
        Ok(self)
    }

    fn write_window(&mut self) -> client::Result<()> {
        for _ in 0..WINDOW {
            self.sent += 1;
            let path = format!("{}-{}", self.name, self.sent);
            self.client.send(&Request::create(&path, path.as_bytes(), CreateMode::Persistent))?;
        }
        for _ in 0..WINDOW {
            self.acknowledged.push(self.client.receive()?.body()?.string()?);
            self.progress.acknowledged.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn resume_session(&mut self) -> Outcome {
        self.client = wait_for("a server to take the session", || {
            self.addresses.rotate_left(1);
            match Client::with_session(self.addresses[0], self.client.session()) {
                Err(Error::Closed | Error::Io(_)) if !self.progress.stop.load(Relaxed) => None,
                outcome => Some(outcome),
            }
        })??;
        Ok(())
    }
}
