//! Finds and damages a write in the files of either log store.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use integration::process::Server;

use crate::support::{Outcome, listing};

/// The file of the server's log that holds `text`, and where.
///
/// Looks only at the start of each file, since the rest is space that was set aside.
pub fn find_in_log(server: &Server, text: &str) -> Option<(File, u64)> {
    listing(&server.data_dir().join("zab/log")).ok()?.into_keys().find_map(|path| {
        let (file, mut start) =
            (File::options().read(true).write(true).open(path).ok()?, Vec::new());
        (&file).take(1 << 20).read_to_end(&mut start).ok()?;
        let offset = start.windows(text.len()).position(|bytes| bytes == text.as_bytes())?;
        Some((file, offset as u64))
    })
}

/// Changes one byte of `text` in a stopped server's log.
pub fn damage_log_at(server: &Server, text: &str) -> Outcome {
    let (file, offset) = find_in_log(server, text).ok_or("the log does not hold the write")?;
    Ok(file.write_all_at(b"?", offset)?)
}
