//! The repositories in and around a workspace: what `git commit` must write, and what makes git run programs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Guard, Kind, git_config, places, real_path, settings_text, subfolders};
use crate::sandbox::Policy;

/// How many folders are searched for submodules, and for repositories near the top of the workspace.
const MOST_FOLDERS: usize = 500;

#[derive(Default)]
pub struct Repositories {
    /// Git's folder for the workspace, when that lies outside it.
    pub writable: Option<PathBuf>,
    pub guards: Vec<Guard>,
}

impl Repositories {
    pub fn around(policy: &Policy) -> Self {
        let workspace = &policy.workspace;
        let mut found = Self::default();
        let top = workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
        found.guard_checkout(policy, top, Kind::Git);
        if top != workspace {
            found.guard_checkout(policy, workspace, Kind::Git);
        }
        // A repository of the whole home folder, or of another user, is not this project's.
        let is_ours = top.join(".git").metadata().is_ok_and(|git| git.uid() == nix::unistd::geteuid().as_raw());
        if is_ours && !real_path(&policy.folders.home).starts_with(top) {
            found.writable = proven_folder(top).filter(|folder| !folder.starts_with(workspace));
        }
        found
    }

    /// Adds the repositories up to two folders down.
    pub fn with_nested(mut self, policy: &Policy) -> Self {
        let is_source = |folder: &PathBuf| !folder.ends_with(".git") && !folder.ends_with("node_modules");
        let children: Vec<_> = subfolders(&policy.workspace).filter(is_source).take(MOST_FOLDERS).collect();
        let grandchildren = children.iter().flat_map(|child| subfolders(child));
        for top in children.iter().cloned().chain(grandchildren).take(MOST_FOLDERS) {
            if top.join(".git").exists() {
                self.guard_checkout(policy, &top, Kind::OtherGit);
            }
        }
        self
    }

    fn guard_checkout(&mut self, policy: &Policy, top: &Path, kind: Kind) {
        let own = git_folder(top);
        let common = pointer(&own, "commondir", "").unwrap_or_else(|| own.clone());
        let dot_git = top.join(".git");
        if dot_git.is_file() || dot_git.is_symlink() {
            self.guards.push(Guard { path: dot_git, kind });
        }
        self.guard_folder(policy, &own, top, kind);
        if common != own {
            self.guard_folder(policy, &common, top, kind);
        }
        for other in subfolders(&common.join("worktrees")).filter(|other| *other != own).take(MOST_FOLDERS) {
            self.guard(&other, ["commondir", "config.worktree"], Kind::OtherGit);
        }
        // A submodule's name can hold slashes, and it can have submodules of its own.
        let mut pending = vec![common.join("modules"), own.join("modules")];
        pending.dedup();
        for _ in 0..MOST_FOLDERS {
            let Some(folder) = pending.pop() else { break };
            if !folder.join("HEAD").is_file() {
                pending.extend(subfolders(&folder));
                continue;
            }
            let checkout = checkout_of(&folder);
            self.guard_folder(policy, &folder, checkout.as_ref().unwrap_or(&folder), kind);
            checkout.iter().for_each(|checkout| self.guard(checkout, [".git"], kind));
            pending.push(folder.join("modules"));
        }
    }

    fn guard_folder(&mut self, policy: &Policy, folder: &Path, top: &Path, kind: Kind) {
        self.guard(folder, ["hooks", "config", "config.worktree", "commondir"], kind);
        let mut global = vec![policy.folders.home.join(".gitconfig"), places::config_home(policy).join("git/config")];
        global.extend(policy.variable("GIT_CONFIG_GLOBAL").map(PathBuf::from));
        for file in [folder.join("config"), folder.join("config.worktree")].iter().chain(&global) {
            let text = settings_text(file);
            let paths = |name| git_config::values(&text, name).map(|value| policy.folders.expand(Path::new(value)));
            self.guard(top, paths("core.hookspath").filter(|path| !path.starts_with("/dev")), kind);
            let included = paths("include.path").chain(paths("includeif.path"));
            self.guard(&real_path(file.parent().unwrap_or(folder)), included, kind);
        }
    }

    fn guard(&mut self, base: &Path, paths: impl IntoIterator<Item = impl AsRef<Path>>, kind: Kind) {
        self.guards.extend(paths.into_iter().flat_map(|path| Guard::along(base, path, kind)));
    }
}

/// Where git would look, whether or not that can be trusted.
fn git_folder(top: &Path) -> PathBuf {
    pointer(top, ".git", "gitdir:").unwrap_or_else(|| real_path(&top.join(".git")))
}

/// The path that the file `name` holds after `prefix`.
fn pointer(folder: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    let text = settings_text(&folder.join(name));
    let target = text.strip_prefix(prefix)?.trim();
    (!target.is_empty()).then(|| real_path(&folder.join(target)))
}

/// The checkout that a submodule's git folder says it belongs to.
fn checkout_of(folder: &Path) -> Option<PathBuf> {
    let config = settings_text(&folder.join("config"));
    git_config::values(&config, "core.worktree").last().map(|path| real_path(&folder.join(path)))
}

/// The git folder of `top`. Anyone can ship a `.git` file, so the folder that it names must name it back.
fn proven_folder(top: &Path) -> Option<PathBuf> {
    let (dot_git, own) = (top.join(".git"), git_folder(top));
    let folder = if own == dot_git {
        own
    } else if own.starts_with(top) {
        return None;
    } else if pointer(&own, "gitdir", "") == Some(dot_git) {
        pointer(&own, "commondir", "").filter(|common| own.parent() == Some(&common.join("worktrees")))?
    } else {
        checkout_of(&own).filter(|checkout| checkout == top).and(Some(own))?
    };
    (folder.join("HEAD").is_file() && folder.join("objects").is_dir()).then_some(folder)
}
