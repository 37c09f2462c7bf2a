//! Logs and snapshot stores for Zab.
