//! Which paths the agent may read and write. Shells and file tools both follow it.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::SandboxSettings;
use super::paths::{DenyGlobs, Guard, Kind, Repositories, places, real_path, within};
use crate::approvals::Grant;
use crate::error::Result;
use crate::folders::Folders;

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
    pub(super) settings: SandboxSettings,
    pub(super) deny_globs: DenyGlobs,
    pub(super) newest_landlock_abi: i32,
    variables: Option<BTreeMap<String, String>>,
}

impl Policy {
    pub fn new(posture: Posture, workspace: PathBuf, folders: Folders) -> Self {
        let (strict_reads, settings, deny_globs, variables) = Default::default();
        Self {
            posture,
            workspace,
            folders,
            strict_reads,
            settings,
            deny_globs,
            newest_landlock_abi: i32::MAX,
            variables,
        }
    }

    pub fn with_settings(self, settings: &SandboxSettings) -> Self {
        let posture = if self.posture == Posture::On && !settings.sandbox { Posture::Ask } else { self.posture };
        Self { posture, settings: settings.clone(), ..self }
    }

    /// Forbids writing the paths in the workspace that match one of `globs`.
    pub fn with_write_deny_globs(self, globs: &[String]) -> Result<Self> {
        Ok(Self { deny_globs: DenyGlobs::new(globs)?, ..self })
    }

    /// Takes the user's environment from `variables`, and not from this process.
    pub fn with_variables(self, variables: BTreeMap<String, String>) -> Self {
        Self { variables: Some(variables), ..self }
    }

    /// Uses no Landlock feature newer than `abi`, as an older kernel would.
    pub fn with_landlock_abi(self, abi: i32) -> Self {
        Self { newest_landlock_abi: abi, ..self }
    }

    /// Where `path` really leads, from the workspace and through every symlink. Its end need not exist.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        real_path(&self.workspace.join(self.folders.expand(path)))
    }

    /// Judges a path that came from [`Self::resolve`].
    pub fn judge(&self, path: &Path, access: Access, grants: &[Grant]) -> Verdict {
        if self.posture == Posture::Full {
            return Verdict::Allow;
        }
        if exposes_processes(path) || places::secrets(self).iter().any(|secret| within(path, &secret.path)) {
            return Kind::Secret.verdict(path, path);
        }
        if path.starts_with(self.temp_folder()) {
            return Verdict::Allow;
        }
        if access == Access::Write
            && let Some(verdict) = self.protection(path, grants)
        {
            return verdict;
        }
        let under = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(self.resolve(root)));
        let wanted = if access == Access::Read { Grant::Read(path.into()) } else { Grant::Write(path.into()) };
        let is_granted = |held: &Grant| match held {
            Grant::Write(root) | Grant::WriteProtected(root) => path.starts_with(root),
            held => held.covers(&wanted),
        };
        if path.starts_with(&self.workspace)
            || self.posture == Posture::Bypass
            || (access == Access::Read && (!self.strict_reads || under(&self.settings.extra_ro_mounts)))
            || under(&self.settings.extra_rw_mounts)
            || grants.iter().any(is_granted)
        {
            return Verdict::Allow;
        }
        Verdict::Ask { reason: format!("{} is outside the workspace.", path.display()), grant: wanted }
    }

    /// Real paths of the files and folders that the agent must not see. Folder walks skip them.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let secrets = places::secrets(self).into_iter().filter(|guard| guard.kind != Kind::Link);
        secrets.map(|guard| guard.path).chain(["/proc".into()]).collect()
    }

    /// `$TMPDIR` of sandboxed commands, which file tools can use too. It exists once a command has run.
    pub fn temp_folder(&self) -> PathBuf {
        self.own_folder().join("tmp")
    }

    /// What the sandbox keeps for this workspace alone.
    pub(super) fn own_folder(&self) -> PathBuf {
        let digest = Sha256::digest(self.workspace.as_os_str().as_bytes());
        let name: String = digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        real_path(&self.folders.cache).join(name)
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.as_ref().map_or_else(|| std::env::var(name).ok(), |all| all.get(name).cloned());
        value.filter(|value| !value.is_empty())
    }

    pub(super) fn variables(&self) -> BTreeMap<String, String> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        self.variables.clone().unwrap_or_else(|| std::env::vars_os().filter_map(text).collect())
    }

    /// The verdict on writing `path`, when it is protected and no grant lifts that.
    fn protection(&self, path: &Path, grants: &[Grant]) -> Option<Verdict> {
        if path.strip_prefix(&self.workspace).is_ok_and(|relative| self.deny_globs.matches(relative)) {
            return Some(Kind::Denied.verdict(path, path));
        }
        let mut guards = places::protected(self);
        guards.extend(Repositories::around(self).guards);
        guards.retain(|guard| within(path, &guard.path));
        // File tools have no business inside any repository's own folder, however deep it lies.
        if guards.is_empty() && path.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            guards.push(Guard { path: path.into(), kind: Kind::Git });
        }
        let guard = guards.iter().find(|guard| !guard.is_lifted(grants))?;
        Some(guard.kind.verdict(path, &guard.path))
    }
}

/// File tools run in our own process, where these would show its memory, its environment or a raw disk.
fn exposes_processes(path: &Path) -> bool {
    let first = |root| path.strip_prefix(root).ok()?.iter().next()?.to_str();
    first("/proc").is_some_and(|name| name.parse::<u32>().is_ok() || matches!(name, "self" | "thread-self" | "kcore"))
        || first("/dev").is_some_and(|name| !matches!(name, "null" | "shm"))
}
