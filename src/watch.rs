//! Being woken when files change, so that nothing has to poll.

use std::path::{Path, PathBuf};

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::error::{Code, Error, Result};

pub struct Watch(RecommendedWatcher);

impl Watch {
    /// `changed` is called on another thread, with each file that was written, made or removed.
    pub fn new(changed: impl Fn(PathBuf) + Send + 'static) -> Result<Self> {
        let handler = move |event: notify::Result<notify::Event>| {
            let changes = event.into_iter().filter(|event| !matches!(event.kind, EventKind::Access(_)));
            changes.flat_map(|event| event.paths).for_each(&changed);
        };
        let hint = "raise fs.inotify.max_user_instances";
        let watcher = notify::recommended_watcher(handler);
        watcher.map(Self).map_err(|cause| Error::new(Code::Io, format!("cannot watch files: {cause}")).hint(hint))
    }

    /// Starts or stops watching the files directly in `folder`. A folder that does not exist is passed over.
    pub fn set(&mut self, folder: &Path, watched: bool) {
        let _ = if watched { self.0.watch(folder, RecursiveMode::NonRecursive) } else { self.0.unwatch(folder) };
    }
}
