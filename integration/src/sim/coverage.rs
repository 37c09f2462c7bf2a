//! How often the rare paths were reached. A search that never gets there proves nothing of them.

use std::fmt;

macro_rules! paths {
    ($($path:ident: $meaning:literal,)+) => {
        /// Something that a campaign must reach.
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Path { $(#[doc = $meaning] $path,)+ }

        const PATHS: &[(Path, &str)] = &[$((Path::$path, $meaning),)+];
    };
}

paths! {
    Established: "a leader was established",
    Diff: "a learner caught up by DIFF",
    Trunc: "a learner caught up by TRUNC",
    Snap: "a learner caught up by SNAP",
    ServedFromLog: "a learner was served from the disk",
    StalePromise: "a promise was not fresh",
    OutrankedNominee: "a promise outranked its nominee",
    EpochPassed: "a joiner had promised a later epoch",
    CrashInElection: "a server crashed in an election",
    CrashInDiscovery: "a server crashed in discovery",
    CrashInSynchronization: "a server crashed in synchronization",
    CrashInBroadcast: "a server crashed in broadcast",
    TornTail: "a power cut took part of a written log",
    InterruptedInstall: "a snapshot's install was cut short",
    Resend: "a resent request was dropped as a duplicate",
    HandOver: "leadership was handed over",
    Renewal: "a leader renewed its epoch",
    Resized: "the roster changed",
    Readmitted: "a new incarnation was admitted",
    JointSuccessor: "a leader took over in the middle of a change",
    Healed: "damaged storage was replaced",
    StorageFailure: "a failed write or sync stopped a server",
    DiskStall: "a server left its role for a stalled disk",
    LinkStall: "a link was closed for stalling",
    TooFarBehind: "a learner was dropped to let compaction go on",
    Swamped: "a learner held back an ACK until it had applied more",
    KeptConnection: "a connection's write was answered in a later epoch",
    SessionMoved: "a session was resumed on a new connection",
    SessionExpired: "a session expired",
    WatchFired: "a watch fired",
    LockPassedOn: "a lock was taken from a client that never released it",
}

/// A count for each [`Path`].
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Coverage([u64; PATHS.len()]);

impl Default for Coverage {
    fn default() -> Self {
        Self([0; PATHS.len()])
    }
}

impl Coverage {
    /// Counts one.
    pub fn reach(&mut self, path: Path) {
        self.0[path as usize] += 1;
    }

    /// How often it was reached.
    pub fn count(&self, path: Path) -> u64 {
        self.0[path as usize]
    }

    /// Adds another run's counts.
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }

    /// The paths that were never reached.
    pub fn missed(&self) -> Vec<Path> {
        PATHS.iter().map(|(path, _)| *path).filter(|path| self.count(*path) == 0).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        PATHS
            .iter()
            .try_for_each(|(path, meaning)| writeln!(f, "{:>10}  {meaning}", self.count(*path)))
    }
}
