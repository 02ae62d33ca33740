//! The file that lets a turn be undone even if its process dies: the tree that it began with, then the times during
//! which its calls ran. Those tell its changes from the ones that a person made meanwhile.

use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sha2::{Digest, Sha256};

use super::node::{Nanos, Stamp};
use super::tree::Tree;
use crate::sync::lock;

/// Changes with the shape of a tree.
const FORMAT: &[u8] = b"agentos tree 1\n";
const SPAN_BYTES: usize = 24;
const ANY_FILE: i64 = 0;

/// A time during which a call could change one file, or any.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
    file: i64,
}

pub fn short_hash(text: &OsStr) -> i64 {
    Sha256::digest(text.as_bytes()).first_chunk().map_or(ANY_FILE, |start| i64::from_le_bytes(*start))
}

/// Of the name alone, because a later command may move the folder.
pub fn file_key(path: &Path) -> i64 {
    short_hash(path.file_name().unwrap_or_default())
}

impl Span {
    pub fn new(start: Nanos, path: Option<&Path>) -> Self {
        Self { start, end: start, file: path.map_or(ANY_FILE, file_key) }
    }

    pub fn explains(&self, file_key: i64, stamp: &Stamp) -> bool {
        [ANY_FILE, file_key].contains(&self.file) && self.start <= stamp.changed_by() && stamp.changed <= self.end
    }
}

pub struct Journal {
    pub path: PathBuf,
    pub tree: Tree,
    spans: Mutex<Vec<Span>>,
    /// The file, locked, and where its spans start. Only the running turn has it.
    writer: Option<(File, usize)>,
}

impl Journal {
    pub fn create(path: PathBuf, tree: Tree) -> io::Result<Self> {
        let bytes = postcard::to_extend(&tree, FORMAT.to_vec()).map_err(io::Error::other)?;
        let mut file = File::create_new(&path)?;
        file.lock()?;
        file.write_all(&bytes)?;
        Ok(Self { path, tree, spans: Mutex::default(), writer: Some((file, bytes.len())) })
    }

    /// `None` when it is missing or damaged.
    pub fn read(path: PathBuf) -> Option<Self> {
        let bytes = std::fs::read(&path).ok()?;
        let (tree, rest) = postcard::take_from_bytes(bytes.strip_prefix(FORMAT)?).ok()?;
        let numbers: Vec<_> = rest.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect();
        let spans = numbers.as_chunks().0.iter().map(|&[start, end, file]| Span { start, end, file }).collect();
        Some(Self { path, tree, spans: Mutex::new(spans), writer: None })
    }

    pub fn is_in_use(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn spans(&self) -> Vec<Span> {
        lock(&self.spans).clone()
    }

    /// Returns its number, for [`Self::set_end`].
    pub fn add(&self, span: Span) -> usize {
        let mut spans = lock(&self.spans);
        spans.push(span);
        spans.len() - 1
    }

    pub fn set_end(&self, number: usize, end: Nanos) {
        let mut spans = lock(&self.spans);
        let (Some(span), Some((file, first))) = (spans.get_mut(number), &self.writer) else { return };
        span.end = end;
        let bytes = [span.start, span.end, span.file].map(i64::to_le_bytes);
        // Without it, an undo after a crash only asks about more files.
        let _ = file.write_all_at(bytes.as_flattened(), (first + number * SPAN_BYTES) as u64);
    }
}
