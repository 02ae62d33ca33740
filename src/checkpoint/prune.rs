//! Keeps checkpoints within their disk space, by dropping the oldest.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::journal::Journal;
use super::objects::{Object, Objects};
use super::{Checkpoints, ledger};
use crate::error::{IoContext, Result};

/// Something that needs copies of files: a checkpoint, the last tree of a workspace, or a journal with its checkpoint.
struct Holder {
    at: Timestamp,
    checkpoint: Option<i64>,
    tree: Option<PathBuf>,
    is_pinned: bool,
}

impl Checkpoints {
    /// Does nothing while another turn is copying files; the end of that turn prunes.
    pub(super) fn prune(&self, objects: Objects) -> Result<()> {
        let Some(objects) = objects.try_take_alone() else { return Ok(()) };
        // Well under the limit, so that the next turn need not prune again.
        let room = self.settings.max_bytes() / 4 * 3;
        let (mut kept, mut trees, mut dropped) = (HashSet::new(), HashSet::new(), Vec::new());
        let (mut space, mut is_full) = (0, false);
        for holder in self.holders()? {
            if holder.is_pinned || !is_full {
                let more: HashSet<_> = self.copies(&holder)?.into_iter().filter(|copy| !kept.contains(copy)).collect();
                let needs: u64 = more.iter().map(Object::space).sum();
                if holder.is_pinned || space + needs <= room {
                    space += needs;
                    kept.extend(more);
                    trees.extend(holder.tree.as_deref().and_then(Path::file_name).map(OsString::from));
                    continue;
                }
                // A turn cannot be undone without the later ones, but a tree only saves time.
                is_full = holder.checkpoint.is_some();
            }
            dropped.extend(holder.checkpoint);
        }
        // In this order, so that a crash leaves nothing that names a missing copy.
        self.store.write(|db| dropped.iter().try_for_each(|id| ledger::mark_pruned(db, *id)))?;
        remove_files_but(&self.folder, &trees)?;
        remove_files_but(&objects.folder, &kept.iter().map(|copy| copy.name().into()).collect())?;
        self.store.write(|db| ledger::set_space(db, space))
    }

    /// Those that must stay, which are the running turns and the latest checkpoint; then the others, latest first.
    fn holders(&self) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for checkpoint in self.store.read(ledger::with_copies)? {
            let tree = checkpoint.journal.map(|name| self.folder.join(name));
            let is_pinned = holders.is_empty() || tree.as_deref().is_some_and(Journal::is_in_use);
            holders.push(Holder { at: checkpoint.at, checkpoint: Some(checkpoint.id), tree, is_pinned });
        }
        for file in self.folder.read_dir().cannot("read", self.folder.display())?.flatten() {
            if file.file_name().as_encoded_bytes().starts_with(b"workspace-") {
                let at = file.metadata().and_then(|status| status.modified()).ok().and_then(|at| at.try_into().ok());
                let tree = Some(file.path());
                holders.push(Holder { at: at.unwrap_or_default(), checkpoint: None, tree, is_pinned: false });
            }
        }
        holders.sort_by_key(|holder| std::cmp::Reverse((holder.is_pinned, holder.at)));
        Ok(holders)
    }

    fn copies(&self, holder: &Holder) -> Result<Vec<Object>> {
        let changes = holder.checkpoint.map(|id| self.store.read(|db| ledger::changes(db, id))).transpose()?;
        let journal = holder.tree.clone().and_then(Journal::read);
        let changed = changes.iter().flatten().flat_map(|change| change.old.iter().chain(&change.new));
        let scanned = journal.iter().flat_map(|journal| journal.tree.items()).map(|item| &item.node);
        Ok(changed.chain(scanned).filter_map(|node| node.copy()).collect())
    }
}

fn remove_files_but(folder: &Path, kept: &HashSet<OsString>) -> Result<()> {
    for entry in folder.read_dir().cannot("read", folder.display())?.flatten() {
        if !kept.contains(&entry.file_name()) && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            fs::remove_file(entry.path()).cannot("remove", entry.path().display())?;
        }
    }
    Ok(())
}
