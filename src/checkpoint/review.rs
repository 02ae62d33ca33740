//! What a session's turns changed, as a diff.

use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::node::{Change, Node};
use super::objects::Objects;
use super::plan::{self, FileChange};
use super::{Checkpoints, ledger};
use crate::error::Result;
use crate::sessions::Session;
use crate::tools::unified_diff;

/// The largest file that is shown, and about the most that is shown in all, in bytes.
const FILE_LIMIT: u64 = 1 << 20;
const DIFF_LIMIT: usize = 2 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub files: Vec<FileChange>,
    pub diff: String,
    pub warnings: Vec<String>,
}

impl Checkpoints {
    /// The changes of the latest `most` turns that made any and are not undone. One that still runs counts.
    pub fn review(&self, session: &Session, most: u32) -> Result<Review> {
        let (objects, mut review, mut changes) = (self.objects()?, Review::default(), Vec::new());
        for turn in self.store.read(|db| ledger::turns(db, session.id))?.iter().take(most as usize).rev() {
            let (made, gap) = match self.reopen(turn) {
                Some(open) => self.changes_so_far(&open, &objects)?,
                None if turn.is_pruned => (Vec::new(), Some("The changes of older turns have been pruned.".into())),
                None => (self.store.read(|db| ledger::changes(db, turn.id))?, turn.gap.clone()),
            };
            changes.extend(made);
            review.warnings.extend(gap.filter(|gap| !review.warnings.contains(gap)));
        }
        self.store.write(|db| ledger::add_space(db, objects.take_added()))?;
        for change in plan::combine(changes) {
            let file = FileChange::of(&change, &session.workspace);
            let mut notes = Vec::from_iter(review.show(&change, &file.path, &objects));
            let [old_mode, new_mode] = [&change.old, &change.new].map(|node| node.as_ref().and_then(Node::mode));
            let modes = old_mode.zip(new_mode).filter(|(old, new)| old != new);
            notes.extend(modes.map(|(old, new)| format!("mode {old:o} to {new:o}")));
            notes.extend(change.doubtful.then(|| "not by the agent alone".into()));
            review.files.push(FileChange { note: (!notes.is_empty()).then(|| notes.join(", ")), ..file });
        }
        Ok(review)
    }
}

impl Review {
    /// Adds a change to the diff. Returns its counts of lines, or why it is not shown.
    fn show(&mut self, change: &Change, name: &str, objects: &Objects) -> Option<String> {
        if self.diff.len() >= DIFF_LIMIT {
            return Some("not shown".into());
        }
        match [&change.old, &change.new].map(|node| text(node.as_ref(), objects)) {
            [Err(why), _] | [_, Err(why)] => Some(why.into()),
            [Ok(old), Ok(new)] if old == new => None,
            [Ok(old), Ok(new)] => {
                let (diff, counts) = unified_diff(name, old.as_deref(), &new.unwrap_or_default());
                self.diff += &diff;
                Some(counts)
            }
        }
    }
}

fn text(node: Option<&Node>, objects: &Objects) -> Result<Option<Vec<u8>>, &'static str> {
    match node {
        None | Some(Node::Folder { .. }) => Ok(None),
        Some(Node::Link(target)) => Ok(Some([b"link to ", target.as_bytes(), b"\n"].concat())),
        Some(Node::Unsaved { .. } | Node::Other) => Err("no copy"),
        Some(Node::File { copy, .. }) if copy.size > FILE_LIMIT => Err("too large to show"),
        Some(Node::File { copy, .. }) => {
            let mut bytes = Vec::new();
            objects.copy_out(*copy, &mut bytes).map_err(|_| "no copy")?;
            if bytes.contains(&0) { Err("binary") } else { Ok(Some(bytes)) }
        }
    }
}
