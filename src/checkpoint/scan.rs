//! Reads a workspace into a tree, within limits of count, size and time. Only files whose stamp has moved are opened.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::CheckpointSettings;
use super::ignored::{self, Rules};
use super::node::{self, Node, Stamp};
use super::objects::Objects;
use super::tree::{Item, Listing, Tree};
use crate::sync::lock;

/// Less work than this is done sooner than a thread starts.
const JOBS_PER_THREAD: usize = 16;
const MOST_THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    TurnStart,
    /// It looks at just what the start of the turn did, and at what is new, so that the two can be compared.
    TurnEnd,
}

pub struct Scan<'a> {
    pub moment: Moment,
    /// The last scan, which names the root. It may be empty.
    pub earlier: &'a Tree,
    pub objects: &'a Objects,
    pub settings: &'a CheckpointSettings,
    pub patience: Duration,
    pub cancel: &'a CancellationToken,
}

struct Walk<'a> {
    scan: Scan<'a>,
    started: Instant,
    count: AtomicUsize,
    is_cut_short: AtomicBool,
}

impl Scan<'_> {
    /// The tree, and what is missing from it.
    pub fn run(self) -> (Tree, Option<String>) {
        let (root, skipped) = (self.earlier.root.clone(), self.earlier.skipped.clone());
        let mut tree = Tree { root, skipped, taken: node::now(), ..Tree::default() };
        let walk = Walk { scan: self, started: Instant::now(), count: 0.into(), is_cut_short: false.into() };
        let mut level = vec![(tree.root.clone(), Rules::above(&tree.root))];
        while !level.is_empty() {
            for (folder, listing, below) in in_parallel(std::mem::take(&mut level), |next| walk.list(next)) {
                tree.listings.insert(folder, listing);
                level.extend(below);
            }
        }
        let is_cut_short = walk.is_cut_short.load(Ordering::Relaxed);
        if is_cut_short && walk.scan.moment == Moment::TurnStart {
            tree.listings.clear();
            let gap = "This workspace is too large for a checkpoint, so undo covers the edits of the file tools, but \
                       not what commands change. Work in a smaller folder, or raise `checkpoints.max_files` and \
                       `checkpoints.wait_seconds`.";
            return (tree, Some(gap.into()));
        }
        let too_many = is_cut_short.then(|| "The turn made more files than a checkpoint can hold.".into());
        let uncopied = walk.copy_files(&mut tree);
        (tree, too_many.or(uncopied))
    }
}

type Listed = (OsString, Listing, Vec<(PathBuf, Rules)>);

impl Walk<'_> {
    fn is_late(&self) -> bool {
        self.started.elapsed() >= self.scan.patience || self.scan.cancel.is_cancelled()
    }

    /// A folder's listing, and the folders in it to list next.
    fn list(&self, (folder, rules): (PathBuf, Rules)) -> Option<Listed> {
        let known = self.scan.earlier.listing(&folder);
        let mut items = self.read(&folder, known.is_some())?;
        let is_ignore_file =
            |item: &&Item| item.name == ignored::FILE_NAME && matches!(item.node, Node::Unsaved { .. });
        let rules = match self.scan.settings.include_ignored {
            true => Rules::default(),
            false => rules.within(&folder, items.iter().find(is_ignore_file).map(|item| item.stamp)),
        };
        let is_end = self.scan.moment == Moment::TurnEnd;
        let verdicts_hold = is_end || known.is_some_and(|known| known.rules == rules.fingerprint());
        let mut below = Vec::new();
        for item in &mut items {
            let earlier = known.and_then(|known| known.get(&item.name));
            if item.node.is_folder() {
                let path = folder.join(&item.name);
                let earlier = earlier.filter(|earlier| verdicts_hold && earlier.node.is_folder());
                item.is_ignored = earlier.map_or_else(|| rules.ignore(&path), |earlier| earlier.is_ignored);
                below.extend((!item.is_ignored).then(|| (path, rules.clone())));
            } else if let Some(earlier) = earlier.filter(|earlier| self.is_unchanged(earlier, item)) {
                item.node = earlier.node.clone();
            }
        }
        Some((folder.into(), Listing { rules: rules.fingerprint(), items }, below))
    }

    /// A file that changed just before the last scan could have changed again, and kept its stamp.
    fn is_unchanged(&self, earlier: &Item, item: &Item) -> bool {
        earlier.stamp == item.stamp
            && earlier.node.copy().is_some()
            && earlier.node.mode() == item.node.mode()
            && item.stamp.changed_by() < self.scan.earlier.taken
    }

    fn read(&self, folder: &Path, is_known: bool) -> Option<Vec<Item>> {
        // At the end, a flood of new files must not crowd out the folders that the turn began with.
        let (share, is_timed) = match (self.scan.moment, is_known) {
            (Moment::TurnStart, _) => (1, true),
            (Moment::TurnEnd, false) => (2, true),
            (Moment::TurnEnd, true) => (4, false),
        };
        let most = share * self.scan.settings.max_files as usize;
        let skipped = self.scan.earlier.skipped.iter().filter(|path| path.parent() == Some(folder));
        let skipped: Vec<_> = skipped.filter_map(|path| path.file_name()).chain([".git".as_ref()]).collect();
        let mut items = Vec::new();
        let entries = match folder.read_dir() {
            // The workspace itself can be what was deleted.
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Some(items),
            entries => entries.ok()?,
        };
        for entry in entries {
            if self.count.load(Ordering::Relaxed) + items.len() >= most || (is_timed && self.is_late()) {
                self.is_cut_short.store(true, Ordering::Relaxed);
                return None;
            }
            let entry = entry.ok()?;
            let (name, status) = match entry.metadata() {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                status => (entry.file_name(), status.ok()?),
            };
            let is_skipped = skipped.iter().any(|skipped| name.eq_ignore_ascii_case(skipped));
            let node = if is_skipped { Node::Other } else { Node::of(&status, || entry.path()) };
            items.push(Item { name, stamp: Stamp::of(&status), node, is_ignored: false });
        }
        self.count.fetch_add(items.len(), Ordering::Relaxed);
        items.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Some(items)
    }

    /// Copies the files that have no copy, the smallest first. Returns why some were left, if any were.
    fn copy_files(&self, tree: &mut Tree) -> Option<String> {
        let Scan { moment, earlier, objects, settings, .. } = self.scan;
        let taken: u64 = tree.items().filter_map(|item| item.node.copy()).map(|copy| copy.size).sum();
        let mut room = (settings.max_bytes() / 2).saturating_sub(taken);
        let mut wanted = Vec::new();
        for (folder, listing) in &mut tree.listings {
            let folder = Path::new(folder);
            // A copy made only at the end would make the file look changed.
            let at_start = earlier.listing(folder).filter(|_| moment == Moment::TurnEnd);
            let is_wanted = |item: &&mut Item| {
                matches!(item.node, Node::Unsaved { stamp, .. } if stamp.size <= objects.largest)
                    && at_start.and_then(|start| start.get(&item.name)).is_none_or(|start| start.node != item.node)
            };
            wanted.extend(listing.items.iter_mut().filter(is_wanted).map(|item| (folder, item)));
        }
        wanted.sort_unstable_by_key(|(_, item)| item.stamp.size);
        let (all, why) = (wanted.len(), OnceLock::new());
        wanted.retain(|(_, item)| room.checked_sub(item.stamp.size).map(|left| room = left).is_some());
        if wanted.len() < all {
            why.get_or_init(|| "there was no room within `checkpoints.max_mb`".to_owned());
        }
        in_parallel(wanted, |(folder, item)| {
            if self.is_late() {
                why.get_or_init(|| "there was no time within `checkpoints.wait_seconds`".into());
                return None;
            }
            match objects.try_save(&folder.join(&item.name), &item.node) {
                Ok(saved) => item.node = saved,
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
                Err(cause) => _ = why.get_or_init(|| cause.to_string()),
            }
            None::<()>
        });
        why.get().map(|why| format!("The checkpoint has no copy of some files, so undo cannot restore them: {why}."))
    }
}

/// Starts the jobs in order. The results come in any order.
fn in_parallel<J: Send, R: Send>(jobs: Vec<J>, work: impl Fn(J) -> Option<R> + Sync) -> Vec<R> {
    let threads = match jobs.len() / JOBS_PER_THREAD {
        0 | 1 => 1,
        useful => std::thread::available_parallelism().map_or(1, usize::from).min(useful).min(MOST_THREADS),
    };
    let (jobs, results) = (Mutex::new(jobs.into_iter()), Mutex::new(Vec::new()));
    let drain = || {
        let done: Vec<_> = std::iter::from_fn(|| lock(&jobs).next()).filter_map(&work).collect();
        lock(&results).extend(done);
    };
    std::thread::scope(|scope| {
        // This thread does the work of any that cannot start.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, drain)));
        drain();
    });
    std::mem::take(&mut lock(&results))
}
