//! Prepares a file's next content, so that a reader sees the old one or the new.

use std::fs::{Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

/// Writes `bytes` to a temporary file with the mode and owner of the `present` file. It is in the same
/// directory, so that a rename is atomic.
pub fn stage(path: &Path, present: Option<&Metadata>, bytes: &[u8]) -> io::Result<NamedTempFile> {
    // The temporary file stays private until it has the mode of the file that it replaces.
    let mode = Permissions::from_mode(if present.is_some() { 0o600 } else { 0o666 });
    let mut builder = tempfile::Builder::new();
    let builder = builder.prefix(".netplan-").suffix(".tmp").permissions(mode);
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    if let Some(present) = present {
        // Only root may give a file away; anyone else keeps it.
        drop(fchown(&file, Some(present.uid()), Some(present.gid())));
        file.as_file().set_permissions(present.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file)
}
