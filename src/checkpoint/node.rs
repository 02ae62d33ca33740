//! What is at a path. These shapes are stored, so variants are only ever added at the end.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::objects::Object;
use crate::tools::disk;

/// Nanoseconds since 1970.
pub type Nanos = i64;
pub const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1000 * MILLISECOND;

pub fn nanos(time: SystemTime) -> Nanos {
    time.duration_since(UNIX_EPOCH).ok().and_then(|since| since.as_nanos().try_into().ok()).unwrap_or_default()
}

pub fn now() -> Nanos {
    nanos(SystemTime::now())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File {
        mode: u32,
        copy: Object,
    },
    /// A file of which there is no copy.
    Unsaved {
        mode: u32,
        stamp: Stamp,
    },
    Link(OsString),
    Folder {
        mode: u32,
    },
    /// A pipe, socket or device, or something that is not looked into.
    Other,
}

/// Tells that a file has changed, without reading it.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The status-change time, which no program can set back.
    pub changed: Nanos,
    modified: Nanos,
    pub inode: u64,
    pub size: u64,
}

impl Stamp {
    pub fn of(status: &Metadata) -> Self {
        let join = |seconds: i64, part| seconds.saturating_mul(SECOND).saturating_add(part);
        Self {
            changed: join(status.ctime(), status.ctime_nsec()),
            modified: join(status.mtime(), status.mtime_nsec()),
            inode: status.ino(),
            size: status.size(),
        }
    }

    /// The latest time at which the change can have been made. File times lag by a clock tick, or by up to two seconds
    /// on a file system that keeps only whole ones.
    pub fn changed_by(&self) -> Nanos {
        self.changed.saturating_add(if self.changed % SECOND == 0 { 2 * SECOND } else { 20 * MILLISECOND })
    }
}

impl Node {
    pub fn of(status: &Metadata, path: impl FnOnce() -> PathBuf) -> Self {
        let mode = status.mode() & 0o7777;
        match status.file_type() {
            kind if kind.is_file() => Self::Unsaved { mode, stamp: Stamp::of(status) },
            kind if kind.is_dir() => Self::Folder { mode },
            kind if kind.is_symlink() => path().read_link().map_or(Self::Other, |target| Self::Link(target.into())),
            _ => Self::Other,
        }
    }

    /// What is at a real path now. Nothing is, if a link or a file has taken the place of a folder on the way.
    pub fn at(path: &Path) -> Option<Self> {
        match disk::kind(path).and_then(|_| path.symlink_metadata()) {
            Ok(status) => Some(Self::of(&status, || path.into())),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            Err(_) => Some(Self::Other),
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether it could be made again once it is gone.
    pub fn is_saved(&self) -> bool {
        !matches!(self, Self::Unsaved { .. } | Self::Other)
    }

    pub fn copy(&self) -> Option<Object> {
        if let Self::File { copy, .. } = self { Some(*copy) } else { None }
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Unsaved { mode, .. } | Self::Folder { mode } => Some(*mode),
            Self::Link(_) | Self::Other => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// A real path.
    pub path: PathBuf,
    pub old: Option<Node>,
    pub new: Option<Node>,
    /// It may be someone else's work, in whole or in part.
    pub doubtful: bool,
}

impl Change {
    pub fn new(path: PathBuf, old: Option<Node>, new: Option<Node>) -> Self {
        Self { path, old, new, doubtful: false }
    }
}
