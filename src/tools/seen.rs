//! What each file held when the model last read it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::sync::lock;

#[derive(Default)]
pub struct SeenFiles {
    hasher: RandomState,
    hashes: Mutex<HashMap<PathBuf, u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seen {
    Never,
    Current,
    Changed,
}

impl SeenFiles {
    pub(super) fn record(&self, path: &Path, content: &[u8]) {
        let hash = self.hasher.hash_one(content);
        lock(&self.hashes).insert(path.into(), hash);
    }

    /// Compares by content: a timestamp can move without a change, and stay put through one.
    pub(super) fn compare(&self, path: &Path, content: &[u8]) -> Seen {
        let recorded = lock(&self.hashes).get(path).copied();
        match recorded {
            None => Seen::Never,
            Some(hash) if hash == self.hasher.hash_one(content) => Seen::Current,
            Some(_) => Seen::Changed,
        }
    }
}
