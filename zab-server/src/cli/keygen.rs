//! `zab-server keygen`: a secret by which the servers of an ensemble know each other.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use zab_net::ClusterSecret;

use super::Outcome;
use crate::config::read_cluster_secret;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The file to create; one that exists is never overwritten
    file: PathBuf,
    /// Leave FILE as it is, and create FILE.1, FILE.2 and FILE.3: the steps from it to a new key
    #[arg(long)]
    rotate: bool,
}

pub(super) fn keygen(Options { file, rotate }: &Options) -> Outcome {
    let (secrets, next) = if *rotate {
        let steps = read_cluster_secret(file)?.rotation().into_iter().zip(["1", "2", "3"]);
        let steps = steps.map(|(secret, step)| (file.with_added_extension(step), secret));
        let next = "Put each in turn in place of the secret on every server. Go on to the next only \
                    once all have logged the keys above. Open connections stay open, so if the \
                    old key has leaked, end with a rolling restart.";
        (steps.collect(), next)
    } else {
        let next = "Copy it to every server, and name it in zoo.cfg as zab.clusterSecretFile.";
        (vec![(file.clone(), ClusterSecret::generate())], next)
    };
    // First, so that the steps of two rotations are never left side by side.
    if let Some((taken, _)) = secrets.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(format!("{taken:?} exists, and is never overwritten; move it away").into());
    }
    for (path, secret) in secrets {
        create(&path, &secret).map_err(|cause| format!("cannot create {path:?}: {cause}"))?;
        writeln!(io::stdout(), "{path:?} {secret}")?;
    }
    Ok(writeln!(io::stdout(), "{next}")?)
}

/// A temporary file is private from its creation, and takes the name only when it is whole.
fn create(path: &Path, secret: &ClusterSecret) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(secret.to_file_text().as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}
