//! The thread on which the node runs, apart from the clients.
//!
//! A runtime takes its ready tasks in turn. Behind thousands of busy connections, the node's turn
//! would come too late for its beats, and load alone would depose a leader.

use tokio::runtime::{Builder, Handle, Runtime};

use super::ServerError;

/// Dropping it ends all that runs there.
pub(super) struct NodeThread(Option<Runtime>);

impl NodeThread {
    pub fn start() -> Result<Self, ServerError> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("zab-node")
            .enable_all()
            .build();
        Ok(Self(Some(runtime.map_err(ServerError::NodeThread)?)))
    }

    /// Sockets that are opened by a task spawned here are watched by this thread too.
    pub fn handle(&self) -> &Handle {
        self.0.as_ref().expect("only dropping takes the runtime").handle()
    }
}

impl Drop for NodeThread {
    /// A plain drop would block, which a task may not.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
