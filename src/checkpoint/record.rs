//! Opens and closes the checkpoint of a turn.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::journal::{Journal, file_key, short_hash};
use super::node::{self, Change, MILLISECOND, Node, Stamp};
use super::objects::Objects;
use super::scan::{Moment, Scan};
use super::tree::{Cover, Tree};
use super::{Checkpoints, ledger};
use crate::error::{IoContext, Result};
use crate::sandbox::Policy;

/// A home folder is nearly always too large, which must not take long to find out.
const PATIENCE_AT_HOME: Duration = Duration::from_millis(300);

/// A turn whose changes are not stored yet.
pub struct Open {
    pub id: i64,
    pub journal: Journal,
    /// Why some changes may be missed.
    pub gap: Option<String>,
}

impl Checkpoints {
    /// The session must be locked.
    pub(super) fn open(
        &self,
        session_id: i64,
        at: Timestamp,
        policy: &Policy,
        cancel: &CancellationToken,
    ) -> Result<Open> {
        let objects = self.objects()?;
        self.close_abandoned(session_id, &objects)?;
        let (root, home) = (&policy.workspace, policy.resolve(&policy.folders.home));
        let last = Journal::read(self.last_tree(root)).map(|journal| journal.tree).unwrap_or_default();
        let earlier = Tree { root: root.clone(), skipped: skipped(policy, &home), ..last };
        let mut scan = self.scan(Moment::TurnStart, &earlier, &objects, cancel);
        if home.starts_with(root) {
            scan.patience = scan.patience.min(PATIENCE_AT_HOME);
        }
        let (tree, gap) = scan.run();
        let gap = gap.filter(|_| !cancel.is_cancelled());
        let name = format!("turn-{:016x}", fastrand::u64(..));
        let journal = Journal::create(self.folder.join(&name), tree).cannot("write in", self.folder.display())?;
        let id = self.store.write(|db| {
            ledger::add_space(db, objects.take_added())?;
            ledger::begin_turn(db, session_id, at, &name, gap.as_deref())
        })?;
        Ok(Open { id, journal, gap })
    }

    fn scan<'a>(
        &'a self,
        moment: Moment,
        earlier: &'a Tree,
        objects: &'a Objects,
        cancel: &'a CancellationToken,
    ) -> Scan<'a> {
        let patience = Duration::from_secs(self.settings.wait_seconds.into());
        Scan { moment, earlier, objects, settings: &self.settings, patience, cancel }
    }

    /// The journal of a workspace's last turn, which spares the next one from reading unchanged files.
    fn last_tree(&self, root: &Path) -> PathBuf {
        self.folder.join(format!("workspace-{:016x}", short_hash(root.as_os_str())))
    }

    /// Saves paths that the scan did not cover, and the lack of the folders on their way, before a tool writes them.
    pub(super) fn include(&self, open: &Open, paths: &[PathBuf]) -> Result<()> {
        let (objects, mut changes) = (self.objects()?, Vec::new());
        for path in paths {
            if let Cover::AbsentFrom(top) = open.journal.tree.cover(path) {
                let absent = path.ancestors().take_while(|step| step.starts_with(top));
                changes.extend(absent.map(|step| Change::new(step.into(), None, None)));
                continue;
            }
            let old = Node::at(path).map(|node| objects.save(path, &node));
            let missing = path.ancestors().skip(1).take_while(|folder| Node::at(folder).is_none());
            changes.extend(missing.map(|folder| Change::new(folder.into(), None, None)));
            changes.push(Change::new(path.clone(), old, None));
        }
        self.store.write(|db| {
            ledger::add_space(db, objects.take_added())?;
            ledger::add_changes(db, open.id, &changes)
        })
    }

    /// What a turn has changed so far, and why that may not be all.
    pub(super) fn changes_so_far(&self, open: &Open, objects: &Objects) -> Result<(Vec<Change>, Option<String>)> {
        let (start, never) = (&open.journal.tree, CancellationToken::new());
        let scan = (!start.listings.is_empty()).then(|| self.scan(Moment::TurnEnd, start, objects, &never).run());
        let (end, gap) = scan.unwrap_or_default();
        let mut changes: BTreeMap<_, _> = start.changes_to(&end).into_iter().map(|c| (c.path.clone(), c)).collect();
        for included in self.store.read(|db| ledger::changes(db, open.id))? {
            let found = Node::at(&included.path);
            let new = if found == included.old { found } else { found.map(|node| objects.save(&included.path, &node)) };
            changes.insert(included.path.clone(), Change { new, ..included });
        }
        let mut changes: Vec<_> = changes.into_values().filter(|change| change.old != change.new).collect();
        raise_doubts(&mut changes, &open.journal);
        Ok((changes, open.gap.clone().or(gap)))
    }

    /// Stores the turn's changes. Returns the space that all checkpoints now take.
    pub(super) fn close(&self, open: &Open, objects: &Objects) -> Result<u64> {
        let (changes, gap) = self.changes_so_far(open, objects)?;
        let Journal { path, tree, .. } = &open.journal;
        let last_call = open.journal.spans().last().map_or(0, |span| span.start / MILLISECOND);
        let space = self.store.write(|db| {
            ledger::end_turn(db, open.id, &changes, gap.as_deref(), last_call)?;
            ledger::add_space(db, objects.take_added())
        })?;
        // What is left over by a failure here is pruned later.
        let _ = if tree.listings.is_empty() {
            fs::remove_file(path)
        } else {
            // Renaming over a file would make ext4 write it out at once.
            let last = self.last_tree(&tree.root);
            let _ = fs::remove_file(&last);
            fs::rename(path, last)
        };
        Ok(space)
    }

    /// `None` once its changes are stored, or if its journal is lost.
    pub(super) fn reopen(&self, turn: &ledger::Checkpoint) -> Option<Open> {
        let journal = Journal::read(self.folder.join(turn.journal.as_ref()?))?;
        Some(Open { id: turn.id, journal, gap: turn.gap.clone() })
    }

    /// Closes the turns whose process died. The session must be locked.
    pub(super) fn close_abandoned(&self, session_id: i64, objects: &Objects) -> Result<()> {
        for turn in self.store.read(|db| ledger::open_turns(db, session_id))? {
            match self.reopen(&turn) {
                Some(open) => drop(self.close(&open, objects)?),
                None => self.store.write(|db| ledger::mark_pruned(db, turn.id))?,
            }
        }
        Ok(())
    }
}

/// Our own folders and the user's credentials, where they lie in the workspace.
fn skipped(policy: &Policy, home: &Path) -> Vec<PathBuf> {
    let (root, folders) = (&policy.workspace, &policy.folders);
    // Finding the credentials takes longer than scanning a small project.
    let is_dot_folder =
        root.strip_prefix(home).is_ok_and(|below| below.as_os_str().as_encoded_bytes().starts_with(b"."));
    let mut paths = if home.starts_with(root) || is_dot_folder { policy.hidden() } else { Vec::new() };
    paths.extend([&folders.data, &folders.cache, &folders.config_file].map(|own| policy.resolve(own)));
    paths.retain(|path| path.starts_with(root));
    paths
}

/// Marks the files that changed while no call of the turn could have done it, and those that were moved in from a
/// place with no copy: removing one of these would not undo the move, but lose the file.
fn raise_doubts(changes: &mut [Change], journal: &Journal) {
    let (spans, start) = (journal.spans(), &journal.tree);
    let saved = LazyCell::new(|| {
        start
            .items()
            .filter(|item| item.node.is_saved())
            .map(|item| (item.stamp.inode, &item.node))
            .collect::<HashMap<_, _>>()
    });
    for change in changes.iter_mut().filter(|change| change.new.as_ref().is_some_and(|node| !node.is_folder())) {
        let Ok(status) = change.path.symlink_metadata() else { continue };
        let (stamp, key) = (Stamp::of(&status), file_key(&change.path));
        let is_older =
            status.created().is_ok_and(|born| (1..start.taken - 20 * MILLISECOND).contains(&node::nanos(born)));
        let is_moved_in = change.old.is_none() && is_older && !saved.contains_key(&stamp.inode);
        // Moving a folder leaves the times of its files as they were.
        let is_explained = spans.iter().any(|span| span.explains(key, &stamp))
            || (stamp.changed < start.taken && saved.get(&stamp.inode).copied() == change.new.as_ref());
        change.doubtful = is_moved_in || !is_explained;
    }
}
