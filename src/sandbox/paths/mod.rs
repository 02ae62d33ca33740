//! The paths that the sandbox guards, and why.

mod git;
mod git_config;
mod globs;
mod layout;
pub mod places;
mod watch;

use std::path::{Component, Path, PathBuf};

pub use git::Repositories;
pub use globs::DenyGlobs;
pub use layout::Layout;
#[cfg(target_os = "linux")]
pub use watch::open_exactly;
pub use watch::{Change, Watch};

use super::Verdict;
use crate::approvals::Grant;

/// More than any kernel follows, so a path that we give up on cannot be opened either.
const MOST_LINKS: usize = 64;

/// A file, or a folder and all below it, that stays as it is even where its surroundings are writable.
#[derive(Clone, Debug, PartialEq)]
pub struct Guard {
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Unreadable too.
    Secret,
    /// A package manager's settings, which can hold a token. Where possible it reads as empty, so that the tool runs.
    TokenSettings,
    /// The config folder and the caches of other workspaces.
    Own,
    /// Run by a shell, an editor or the desktop without anyone asking for it.
    Startup,
    /// Git's hooks and settings.
    Git,
    /// Those of another repository or worktree, which a command may delete as a whole.
    OtherGit,
    WorkspaceSettings,
    /// Matches `tools.workspace_write_deny_globs`.
    Denied,
    /// A symlink on the way to a guarded path.
    Link,
}

impl Kind {
    /// The answer to writing `path`, which lies in the guarded path `guarded`.
    pub fn verdict(self, path: &Path, guarded: &Path) -> Verdict {
        let why = match self {
            Self::Secret | Self::TokenSettings => "can hold secrets, which the agent cannot reach",
            Self::Own => "belongs to agentos itself, which the agent cannot change",
            Self::Denied => "matches `tools.workspace_write_deny_globs`",
            Self::Startup => "is protected, because what it holds runs outside the sandbox",
            Self::Git | Self::OtherGit => "is protected, because git's hooks and settings run outside the sandbox",
            Self::WorkspaceSettings => "is protected, because it holds the agent's own settings",
            Self::Link => "is protected, because it leads to a protected path",
        };
        let reason = format!("{} {why}.", path.display());
        match self.can_be_lifted() {
            true => Verdict::Ask { reason, grant: Grant::WriteProtected(guarded.into()) },
            false => Verdict::Forbid { reason },
        }
    }

    fn can_be_lifted(self) -> bool {
        matches!(self, Self::Startup | Self::Git | Self::OtherGit | Self::WorkspaceSettings)
    }
}

impl Guard {
    /// Guards where `path` leads from the real folder `base`, and each symlink on the way.
    fn along(base: &Path, path: impl AsRef<Path>, kind: Kind) -> impl Iterator<Item = Self> {
        let mut links = Vec::new();
        let path = follow(base.into(), path.as_ref(), &mut links).unwrap_or_else(|| base.join(path));
        std::iter::once(Self { path, kind }).chain(links.into_iter().map(|path| Self { path, kind: Kind::Link }))
    }

    pub fn is_lifted(&self, grants: &[Grant]) -> bool {
        let opens = |grant: &Grant| matches!(grant, Grant::WriteProtected(path) if *path == self.path);
        self.kind.can_be_lifted() && grants.iter().any(opens)
    }
}

/// Like `canonicalize`, but also follows a link whose target does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    follow(PathBuf::new(), path, &mut Vec::new()).unwrap_or_else(|| path.into())
}

fn follow(mut real: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> Option<PathBuf> {
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            name => real.push(name),
        }
        if let Ok(target) = real.read_link() {
            links.push(real.clone());
            if links.len() > MOST_LINKS {
                return None;
            }
            real.pop();
            real = follow(real, &target, links)?;
        }
    }
    Some(real)
}

/// Whether `path` is `base` or lies below it. On macOS, `~/.SSH` is `~/.ssh`.
pub fn within(path: &Path, base: &Path) -> bool {
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().to_uppercase());
    path.starts_with(base) || (cfg!(target_os = "macos") && folded(path).starts_with(folded(base)))
}

/// The real folders directly inside `folder`.
fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// The text of a settings file. Anything else that a hostile folder could put there, such as a pipe, counts as empty.
pub fn settings_text(path: &Path) -> String {
    path.is_file().then(|| crate::files::read_text(path).ok().flatten()).flatten().unwrap_or_default()
}
