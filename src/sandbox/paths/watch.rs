//! Undoes what a command did to guarded paths that the kernel could not hold still.
//!
//! This runs unconfined in folders that the command controls, so it never follows a symlink.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Guard, Kind, Layout, git_config};

/// How much of one guarded path is remembered.
const MOST_BYTES: u64 = 8 << 20;
const MOST_ENTRIES: usize = 2_000;

/// One reading may not see all that a command added, so undoing is repeated.
const MOST_PASSES: usize = 8;

#[derive(Clone, PartialEq)]
enum Entry {
    Folder,
    File {
        content: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large, or not a regular file: a change can be seen, but what was there cannot be brought back.
    Opaque {
        length: u64,
        changed: (i64, i64),
    },
}

type Tree = BTreeMap<PathBuf, Entry>;

pub struct Watch {
    guards: Vec<(Guard, Tree)>,
    /// Folders, present or not, on the way to a guarded path. A link or a `.git` file there would lead around it.
    ways: BTreeSet<PathBuf>,
}

/// What a command did to one guarded path.
pub struct Change {
    pub guard: Guard,
    /// Why it is still in place, if it is.
    pub stuck: Option<io::Error>,
    before: Tree,
    after: Tree,
}

impl Watch {
    pub fn begin(layout: &Layout) -> Self {
        let ways = layout.watched.iter().flat_map(|guard| guard.path.ancestors().skip(1));
        let ways: BTreeSet<_> = ways.filter(|way| layout.rules.allows_write(way)).collect();
        Self {
            guards: layout.watched.iter().map(|guard| (guard.clone(), read_tree(guard))).collect(),
            ways: ways.into_iter().filter(|way| !is_detour(way)).map(Path::to_owned).collect(),
        }
    }

    pub fn undo_changes(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        for path in std::mem::take(&mut self.ways).into_iter().filter(|way| is_detour(way)) {
            let kind = if path.ends_with(".git") { Kind::Git } else { Kind::Link };
            changes.extend(Change::undo(Guard { path, kind }, Tree::new()));
        }
        changes.extend(self.guards.drain(..).filter_map(|(guard, before)| Change::undo(guard, before)));
        changes
    }
}

/// An abandoned call is undone too.
impl Drop for Watch {
    fn drop(&mut self) {
        self.undo_changes();
    }
}

fn is_detour(way: &Path) -> bool {
    way.symlink_metadata().is_ok_and(|found| found.is_symlink() || (found.is_file() && way.ends_with(".git")))
}

impl Change {
    fn undo(guard: Guard, before: Tree) -> Option<Self> {
        let after = read_tree(&guard);
        if after == before {
            return None;
        }
        if matches!(guard.kind, Kind::Git | Kind::OtherGit) {
            let was_deleted_whole = !guard.path.parent()?.exists();
            let is_new_repository =
                before.is_empty() && after.len() < MOST_ENTRIES && after.iter().all(is_harmless_git_entry);
            if was_deleted_whole || is_new_repository {
                return None;
            }
        }
        Some(Self { stuck: restore(&guard, &before).err(), guard, before, after })
    }

    pub fn redo(&self) -> io::Result<()> {
        rewrite(&self.before, &self.after)
    }

    /// Saves the undone files in a new folder in `temp`, since the user may have written them while the command ran.
    pub fn save_copy(&self, temp: &Path) -> Option<PathBuf> {
        let mut files = self.after.iter().filter(|(_, entry)| matches!(entry, Entry::File { .. })).peekable();
        files.peek()?;
        let folder = tempfile::Builder::new().prefix("undone-").tempdir_in(temp).ok()?.keep();
        for (path, entry) in files {
            put(&folder.join(path.strip_prefix(self.guard.path.parent()?).ok()?), Some(entry)).ok()?;
        }
        Some(folder)
    }
}

fn is_harmless_git_entry((path, entry): (&PathBuf, &Entry)) -> bool {
    match entry {
        Entry::Folder => true,
        Entry::File { content, .. } => {
            path.ends_with(".git/config") && str::from_utf8(content).is_ok_and(git_config::is_harmless)
        }
        _ => false,
    }
}

fn read_tree(guard: &Guard) -> Tree {
    let (mut tree, mut pending, mut budget) = (Tree::new(), vec![guard.path.clone()], MOST_BYTES);
    while let Some(path) = pending.pop().filter(|_| tree.len() < MOST_ENTRIES) {
        let Ok(entry) = read_entry(&path, &mut budget) else { continue };
        if entry == Entry::Folder {
            // Git never runs its sample hooks.
            let is_sample =
                |path: &PathBuf| guard.path.ends_with("hooks") && path.extension() == Some("sample".as_ref());
            let children = path.read_dir().into_iter().flatten().flatten().map(|child| child.path());
            pending.extend(children.filter(|child| !is_sample(child)).take(MOST_ENTRIES));
        }
        tree.insert(path, entry);
    }
    tree
}

fn read_entry(path: &Path, budget: &mut u64) -> io::Result<Entry> {
    let found = path.symlink_metadata()?;
    let (_folder, path) = pin(path)?;
    if found.is_dir() {
        return Ok(Entry::Folder);
    } else if found.is_symlink() {
        return path.read_link().map(Entry::Link);
    }
    let open = || File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path).ok();
    let Some(file) = (found.is_file() && found.len() <= *budget).then(open).flatten() else {
        return Ok(Entry::Opaque { length: found.len(), changed: (found.ctime(), found.ctime_nsec()) });
    };
    let mut content = Vec::new();
    file.take(found.len()).read_to_end(&mut content)?;
    *budget -= found.len();
    Ok(Entry::File { content, mode: found.mode() & 0o777 })
}

fn restore(guard: &Guard, before: &Tree) -> io::Result<()> {
    // Against an incomplete memory, the user's own files would look new and be removed.
    let passes = if before.len() < MOST_ENTRIES { MOST_PASSES } else { 0 };
    for _ in 0..passes {
        let now = read_tree(guard);
        if now == *before {
            return Ok(());
        }
        rewrite(&now, before)?;
    }
    Err(io::Error::other("it holds too many files"))
}

/// Turns the tree `from` into `to`, going on past a failure.
fn rewrite(from: &Tree, to: &Tree) -> io::Result<()> {
    let removed = from.keys().rev().filter(|path| !to.contains_key(*path)).map(|path| (path, None));
    let changed = to.iter().filter(|(path, entry)| from.get(*path) != Some(entry)).map(|(path, e)| (path, Some(e)));
    let results: Vec<_> = removed.chain(changed).map(|(path, entry)| put(path, entry)).collect();
    results.into_iter().collect()
}

fn put(path: &Path, entry: Option<&Entry>) -> io::Result<()> {
    if let Some(Entry::Opaque { .. }) = entry {
        return Err(io::Error::other("it was too large to remember"));
    }
    if let Some(parent) = path.parent().filter(|parent| entry.is_some() && parent.symlink_metadata().is_err()) {
        put(parent, Some(&Entry::Folder))?;
    }
    let (folder, path) = pin(path)?;
    let mode = folder.metadata()?.mode();
    if mode & 0o700 != 0o700 {
        fs::set_permissions(descriptor_path(&folder), Permissions::from_mode(mode | 0o700))?;
    }
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() && entry == Some(&Entry::Folder) => return Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(&path)?,
        Ok(_) => fs::remove_file(&path)?,
        Err(_) => {}
    }
    match entry {
        Some(Entry::Folder) => fs::create_dir(path),
        Some(Entry::Link(target)) => std::os::unix::fs::symlink(target, path),
        Some(Entry::File { content, mode }) => {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
            file.write_all(content).and_then(|()| file.set_permissions(Permissions::from_mode(*mode)))
        }
        Some(Entry::Opaque { .. }) | None => Ok(()),
    }
}

/// The open parent of `path`, and a name for `path` through it that no later rename or symlink can redirect.
fn pin(path: &Path) -> io::Result<(File, PathBuf)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = open_exactly(parent)?;
    let pinned = descriptor_path(&folder).join(name);
    Ok((folder, pinned))
}

/// A handle on `path` that needs no permission on it. Fails if the way there goes through a symlink.
pub fn open_exactly(path: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let flags = libc::O_PATH | libc::O_NOFOLLOW;
    #[cfg(not(target_os = "linux"))]
    let flags = libc::O_NOFOLLOW;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    match descriptor_path(&file).read_link()? == path && !file.metadata()?.is_symlink() {
        true => Ok(file),
        false => Err(io::Error::other("a symlink is in the way")),
    }
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
