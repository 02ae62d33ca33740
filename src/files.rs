//! Reading and replacing the small text files that people also edit by hand.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use crate::error::{Code, Error, IoContext, Result};
use crate::folders::create_private;

const TEXT_FILE_LIMIT: u64 = 4 << 20;

/// Reads everything from `source`, refusing more than `limit` bytes.
pub fn read_limited(source: impl Read, limit: u64, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).cannot("read", name)?;
    if bytes.len() as u64 > limit {
        let message = format!("{name} is over the limit of {} MiB", limit >> 20);
        return Err(Error::new(Code::TooLarge, message).hint("use a smaller part of it"));
    }
    Ok(bytes)
}

/// Bytes as text: UTF-8, or UTF-16 when a byte-order mark says so.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::invalid(format!("{name} is not UTF-8 text")).hint("save it as UTF-8")),
    }
}

/// Like [`decode`] for text that is only read, where a stray byte must not stop the job. `None` for binary data.
pub fn decode_lossy(bytes: &[u8]) -> Option<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    (!text.contains('\0')).then(|| text.into_owned())
}

/// The text of a file, or `None` when there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let name = path.display().to_string();
    match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        opened => decode(&read_limited(opened.cannot("read", &name)?, TEXT_FILE_LIMIT, &name)?, &name).map(Some),
    }
}

/// Replaces a file in one step, through a symlink and keeping its mode. A new file is private to its owner.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let dir = target.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_private(dir)?;
    let write = || -> std::io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.write_all(content)?;
        if let Ok(old) = target.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        Ok(())
    };
    write().cannot("write", path.display())
}

/// Like [`replace`] for a path that a person named, where a device or a pipe is written to instead.
pub fn deliver(path: &Path, content: &[u8]) -> Result<()> {
    match path.exists() && !path.is_file() {
        true => std::fs::write(path, content).cannot("write", path.display()),
        false => replace(path, content),
    }
}

/// Opens a file whose only purpose is to be locked.
pub fn lock_file(path: &Path) -> Result<File> {
    path.parent().map(create_private).transpose()?;
    File::options().create(true).truncate(false).read(true).write(true).open(path).cannot("open", path.display())
}

/// Waits for an exclusive lock that lasts until the returned file is dropped.
pub fn wait_for_lock(path: &Path) -> Result<File> {
    let file = lock_file(path)?;
    file.lock().cannot("lock", path.display())?;
    Ok(file)
}
