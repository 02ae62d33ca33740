//! A policy, applied to the disk as it is now: what the kernel is to enforce, and what must be checked afterwards.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Guard, Kind, Repositories, places, real_path};
use crate::approvals::Grant;
use crate::sandbox::plan::Rules;
use crate::sandbox::settings::Tier;
use crate::sandbox::{Policy, caches};

/// File times advance in ticks, so a time this recent does not prove that nothing changed since.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// An inode and a time.
type Stamp = Option<(u64, SystemTime)>;

pub struct Layout {
    pub rules: Rules,
    /// Guarded paths that the kernel cannot hold still.
    pub watched: Vec<Guard>,
    /// Mounts and Landlock rules hold on to inodes, so they must be made again when these change.
    anchors: Vec<Stamp>,
    /// What the survey depends on. `None` when one of them was changing at that moment.
    sources: Option<Vec<(PathBuf, Stamp)>>,
}

impl Layout {
    pub fn survey(policy: &Policy, tier: Tier, grants: &[Grant], read_only: bool) -> Self {
        let started = SystemTime::now();
        let repositories = Repositories::around(policy).with_nested(policy);
        let denied = policy.deny_globs.expand(&policy.workspace);
        let mut guards = places::secrets(policy);
        guards.extend(places::protected(policy).into_iter().chain(repositories.guards));
        guards.extend(denied.iter().flat_map(|path| Guard::along(Path::new("/"), path, Kind::Denied)));
        if read_only {
            guards.push(Guard { path: policy.workspace.clone(), kind: Kind::Own });
        }
        guards.retain(|guard| !guard.is_lifted(grants));

        let mut roots = if read_only { BTreeSet::new() } else { granted_roots(policy, grants) };
        roots.extend(repositories.writable.filter(|_| !read_only).into_iter().chain([policy.workspace.clone()]));
        let sources = sources(&guards, &roots, tier, started);
        roots.retain(|root| root.exists() && !guards.iter().any(|guard| root.starts_with(&guard.path)));

        let paths = |kind| guards.iter().filter(move |guard| guard.kind == kind).map(|guard| guard.path.clone());
        let mut rules = Rules {
            own: [policy.temp_folder(), caches::folder(policy)].into(),
            hidden: paths(Kind::Secret).collect(),
            blank: paths(Kind::TokenSettings).collect(),
            network: tier != Tier::Namespaces && grants.contains(&Grant::Network),
            read_only: BTreeSet::new(),
            writable: roots,
        };
        guards.retain(|guard| rules.writable.iter().any(|root| guard.path.starts_with(root)));
        let (enforced, mut watched): (Vec<_>, Vec<_>) = guards.into_iter().partition(|guard| enforces(tier, guard));
        rules.read_only = enforced.into_iter().map(|guard| guard.path).collect();
        watched.retain(|guard| !rules.read_only.iter().any(|held| guard.path.starts_with(held)));
        Self { anchors: anchors(&rules, tier), rules, watched, sources }
    }

    /// Whether a new survey would find the same. This is asked before every command, so it only looks at a few times.
    pub fn is_current(&self) -> bool {
        self.sources.as_ref().is_some_and(|sources| sources.iter().all(|(path, stamp)| modified(path) == *stamp))
    }

    pub fn confines_like(&self, other: &Self) -> bool {
        self.rules == other.rules && self.anchors == other.anchors
    }
}

fn granted_roots(policy: &Policy, grants: &[Grant]) -> BTreeSet<PathBuf> {
    let granted = grants.iter().filter_map(|grant| match grant {
        // A path that has become a symlink since it was granted opens nothing.
        Grant::Write(path) | Grant::WriteProtected(path) if real_path(path) == *path => Some(path.clone()),
        _ => None,
    });
    let configured = policy.settings.extra_rw_mounts.iter().map(|path| policy.resolve(path));
    let all: Vec<_> = granted.chain(configured).collect();
    // A root inside another would be a mount of its own, which cannot be removed or replaced.
    let is_nested = |path: &Path| {
        path.starts_with(&policy.workspace) || all.iter().any(|other| other != path && path.starts_with(other))
    };
    all.iter().filter(|path| !is_nested(path)).cloned().collect()
}

/// Whether the kernel can keep `guard` unwritable inside a writable folder.
fn enforces(tier: Tier, guard: &Guard) -> bool {
    match tier {
        // A mount needs something to sit on.
        Tier::Namespaces => {
            guard.kind != Kind::OtherGit && guard.path.symlink_metadata().is_ok_and(|found| !found.is_symlink())
        }
        // Landlock only grants, so a guard costs the right to add files beside it. No project can work like that.
        Tier::Landlock => matches!(guard.kind, Kind::Secret | Kind::TokenSettings | Kind::Own | Kind::Startup),
        Tier::Seatbelt | Tier::None => true,
    }
}

fn anchors(rules: &Rules, tier: Tier) -> Vec<Stamp> {
    let held = || rules.hidden.iter().chain(&rules.blank).chain(&rules.read_only);
    let mut stamps: Vec<_> = held().chain(&rules.writable).chain(&rules.own).map(|path| created(path)).collect();
    if tier == Tier::Landlock {
        // The entries of these folders were granted one by one.
        let listed: BTreeSet<_> = held().flat_map(|path| path.ancestors().skip(1)).collect();
        stamps.extend(listed.into_iter().map(modified));
    }
    stamps
}

/// A folder's time changes whenever an entry comes, goes or is replaced, so a few folders stand for all the guards.
fn sources(
    guards: &[Guard],
    roots: &BTreeSet<PathBuf>,
    tier: Tier,
    started: SystemTime,
) -> Option<Vec<(PathBuf, Stamp)>> {
    let parents: HashSet<_> =
        guards.iter().map(|guard| &guard.path).chain(roots).filter_map(|path| path.parent()).collect();
    let levels = if tier == Tier::Landlock { usize::MAX } else { 1 };
    let folders =
        parents.into_iter().flat_map(|parent| parent.ancestors().filter(|folder| folder.exists()).take(levels));
    let git_files = guards.iter().filter(|guard| guard.kind == Kind::Git).map(|guard| guard.path.as_path());
    let paths: HashSet<_> = folders.chain(git_files).collect();
    let stamps: Vec<_> = paths.into_iter().filter_map(|path| Some((path.to_owned(), Some(modified(path)?)))).collect();
    let is_recent = |time: SystemTime| time + CLOCK_TICK > started && time < SystemTime::now() + CLOCK_TICK;
    (!stamps.iter().any(|(_, stamp)| stamp.is_some_and(|(_, time)| is_recent(time)))).then_some(stamps)
}

fn modified(path: &Path) -> Stamp {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.modified().ok()?))
}

/// Inode numbers are reused, so the time of birth tells a replacement from the original.
fn created(path: &Path) -> Stamp {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.created().or_else(|_| found.modified()).ok()?))
}
