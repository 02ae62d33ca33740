//! Which folders `.gitignore` files leave out. Compiling one costs more than scanning a small workspace, so that
//! happens only for a folder whose answer is not known from the last scan.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::Gitignore;

use super::node::Stamp;

pub const FILE_NAME: &str = ".gitignore";
const LARGEST_FILE: u64 = 1 << 20;

/// The ignore files that apply in a folder, the nearest first.
#[derive(Clone, Default)]
pub struct Rules(Option<Arc<Layer>>);

struct Layer {
    file: PathBuf,
    compiled: OnceLock<Gitignore>,
    fingerprint: u64,
    outer: Rules,
}

impl Rules {
    /// Those above `root`, as far as the top of its repository.
    pub fn above(root: &Path) -> Self {
        let folders: Vec<_> = root.ancestors().collect();
        let top = folders.iter().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        folders.iter().take(top + 1).skip(1).rev().fold(Self::default(), |rules, folder| {
            let file = folder.join(FILE_NAME).symlink_metadata().ok().filter(Metadata::is_file);
            rules.within(folder, file.as_ref().map(Stamp::of))
        })
    }

    /// These and the ignore file of `folder`, if it has one.
    pub fn within(&self, folder: &Path, file: Option<Stamp>) -> Self {
        let Some(stamp) = file.filter(|stamp| stamp.size <= LARGEST_FILE) else { return self.clone() };
        let mut hasher = DefaultHasher::new();
        (self.fingerprint(), stamp).hash(&mut hasher);
        let (file, fingerprint) = (folder.join(FILE_NAME), hasher.finish());
        Self(Some(Arc::new(Layer { file, compiled: OnceLock::new(), fingerprint, outer: self.clone() })))
    }

    pub fn fingerprint(&self) -> u64 {
        self.0.as_ref().map_or(0, |layer| layer.fingerprint)
    }

    pub fn ignore(&self, folder: &Path) -> bool {
        let layers = std::iter::successors(self.0.as_ref(), |layer| layer.outer.0.as_ref());
        let mut verdicts =
            layers.map(|layer| layer.compiled.get_or_init(|| Gitignore::new(&layer.file).0).matched(folder, true));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
