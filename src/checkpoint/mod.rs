//! Keeps what each turn changed, so that it can be reviewed and undone. `docs/undo.md` is the manual.
//!
//! Before its first change a turn scans the workspace into a journal, and copies the files that have no copy yet. At
//! its end it scans again, and the differences go to the database. Git takes no part.

mod chat;
mod ignored;
mod journal;
mod ledger;
mod node;
mod objects;
mod plan;
mod prune;
mod record;
mod recorder;
mod restore;
mod review;
mod scan;
mod tree;
mod undo;

use std::fs::File;
use std::path::{Path, PathBuf};

pub use ledger::hand_over;
pub use plan::{Edits, FileChange, Kind};
pub use recorder::Recorder;
pub use review::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use undo::{Parts, Rewind, Summary, sentence};

use self::objects::Objects;
use crate::error::{Error, IoContext, Result};
use crate::folders::create_private;
use crate::store::Store;

/// The `[checkpoints]` section.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckpointSettings {
    /// Record what each turn changes, for `/diff` and `/undo`.
    pub enabled: bool,
    /// The disk space for all checkpoints, in MiB. Past it, the oldest go. One workspace may take half.
    pub max_mb: u32,
    /// A larger file is not copied, in MiB.
    pub max_file_mb: u32,
    /// In a workspace with more files and folders, only the edits of the file tools are recorded.
    pub max_files: u32,
    /// The longest that a turn waits for a checkpoint, in seconds.
    pub wait_seconds: u32,
    /// Also cover the folders that a .gitignore names.
    pub include_ignored: bool,
}

impl Default for CheckpointSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            max_mb: 2048,
            max_file_mb: 100,
            max_files: 100_000,
            wait_seconds: 10,
            include_ignored: false,
        }
    }
}

impl CheckpointSettings {
    fn max_bytes(&self) -> u64 {
        u64::from(self.max_mb) << 20
    }

    fn max_file_bytes(&self) -> u64 {
        u64::from(self.max_file_mb) << 20
    }
}

#[derive(Clone)]
pub struct Checkpoints {
    store: Store,
    folder: PathBuf,
    settings: CheckpointSettings,
}

impl Checkpoints {
    pub fn new(store: Store, data_folder: &Path, settings: CheckpointSettings) -> Self {
        Self { store, folder: data_folder.join("checkpoints"), settings }
    }

    /// Runs `work` off the runtime's one thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let checkpoints = self.clone();
        tokio::task::spawn_blocking(move || work(&checkpoints)).await.map_err(Error::internal)?
    }

    /// The copies of files. None is pruned while this is held.
    fn objects(&self) -> Result<Objects> {
        let folder = self.folder.join("objects");
        let lock = File::open(&folder).or_else(|_| {
            create_private(&folder)?;
            File::open(&folder).cannot("open", folder.display())
        })?;
        lock.lock_shared().cannot("lock", folder.display())?;
        Ok(Objects::new(folder, lock, self.settings.max_file_bytes()))
    }
}
