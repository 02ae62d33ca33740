//! Which paths the agent may read and write. Shells and file tools both follow it.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::approvals::Grant;
use crate::folders::Folders;

/// Credential stores, relative to the home folder.
const CREDENTIALS: &[&str] = &[".ssh", ".gnupg", ".aws", ".netrc"];

/// How commands are confined, as the operator configured it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Posture {
    /// Commands run in the sandbox without asking.
    On,
    /// No sandbox: every command asks.
    Ask,
    /// No sandbox and no questions, but file tools still keep out of secrets.
    Bypass,
    /// No gates at all.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// Allowed once the operator gives `grant`.
    Ask {
        reason: String,
        grant: Grant,
    },
    /// No approval opens this.
    Forbid {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub posture: Posture,
    /// A real path, with no symlink in it.
    pub workspace: PathBuf,
    pub folders: Folders,
    /// Whether file tools must ask before they read outside the workspace.
    pub strict_reads: bool,
}

impl Policy {
    pub fn new(posture: Posture, workspace: PathBuf, folders: Folders) -> Self {
        Self { posture, workspace, folders, strict_reads: false }
    }

    /// Where `path` really leads, from the workspace and through every symlink. Its end need not exist.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        real_path(&self.workspace.join(self.folders.expand(path)), 0)
    }

    /// Judges a path that came from [`Self::resolve`].
    pub fn judge(&self, path: &Path, access: Access, grants: &[Grant]) -> Verdict {
        let grant = match access {
            Access::Read => Grant::Read(path.into()),
            Access::Write => Grant::Write(path.into()),
        };
        if self.posture == Posture::Full {
            Verdict::Allow
        } else if self.hidden().iter().any(|hidden| path.starts_with(hidden)) {
            Verdict::Forbid { reason: format!("{} holds secrets, which the agent cannot reach.", path.display()) }
        } else if path.starts_with(&self.workspace)
            || (access == Access::Read && !self.strict_reads)
            || self.posture == Posture::Bypass
            || grants.iter().any(|held| held.covers(&grant))
        {
            Verdict::Allow
        } else {
            Verdict::Ask { reason: format!("{} is outside the workspace.", path.display()), grant }
        }
    }

    /// Real paths of the files and folders that the agent must not see. Folder walks skip them.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let own = [self.folders.data.clone(), self.folders.config_file.clone()];
        CREDENTIALS.iter().map(|name| self.folders.home.join(name)).chain(own).map(|path| real_path(&path, 0)).collect()
    }
}

/// Like `canonicalize`, but also follows a link whose target does not exist yet.
fn real_path(path: &Path, links_followed: u8) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            name => real.push(name),
        }
        if links_followed < 8
            && let Ok(target) = real.read_link()
        {
            real.pop();
            real = real_path(&real.join(target), links_followed + 1);
        }
    }
    real
}
