//! Works out what taking changes back would do to the files as they are now.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::node::{Change, Node};
use super::objects::Objects;
use crate::text::visible;

/// What to do with a file that someone else has changed too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edits {
    Refuse,
    Keep,
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Created,
    Changed,
    Deleted,
}
crate::text::display_as_serialized!(Kind);

/// A change, for people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// From the workspace when it is inside. A folder's ends in `/`.
    pub path: String,
    pub change: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl FileChange {
    pub(super) fn of(Change { path, old, new, .. }: &Change, workspace: &Path) -> Self {
        let change = match (old, new) {
            (None, _) => Kind::Created,
            (_, None) => Kind::Deleted,
            _ => Kind::Changed,
        };
        let slash = if new.as_ref().or(old.as_ref()).is_some_and(Node::is_folder) { "/" } else { "" };
        Self { path: name(path, workspace) + slash, change, note: None }
    }
}

/// One line that hides nothing.
pub fn name(path: &Path, workspace: &Path) -> String {
    visible(&path.strip_prefix(workspace).unwrap_or(path).to_string_lossy()).replace('\n', "\\n")
}

/// The changes of several turns, oldest first, as one change for each path. A folder comes before what it holds.
pub fn combine(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    let mut combined = BTreeMap::new();
    for change in changes {
        match combined.entry(change.path.clone()) {
            Entry::Vacant(slot) => drop(slot.insert(change)),
            Entry::Occupied(slot) => {
                let earlier = slot.into_mut();
                earlier.doubtful |= change.doubtful || earlier.new != change.old;
                earlier.new = change.new;
            }
        }
    }
    combined.into_values().filter(|change| change.old != change.new).collect()
}

#[derive(Default)]
pub struct Plan {
    /// From what is there now to what should be. A step is doubtful if it overwrites someone's edit.
    pub steps: Vec<Change>,
    /// Edited by someone else, and left so.
    pub kept: Vec<PathBuf>,
    /// Left because there is no copy of what was there, or of what is.
    pub uncovered: Vec<PathBuf>,
}

impl Plan {
    /// Copies every file that a step would replace, so that the steps can be taken back in turn.
    pub fn to_reverse(changes: Vec<Change>, edits: Edits, objects: &Objects) -> Self {
        let (mut plan, mut not_folders) = (Self::default(), HashSet::new());
        for Change { path, old, new, doubtful } in changes {
            let found = Node::at(&path);
            let now = found.as_ref().map(|node| objects.save(&path, node));
            if now == old {
                continue;
            }
            let is_edited = doubtful || (found != new && now != new);
            let is_covered = new != Some(Node::Other) && old.iter().chain(&now).all(Node::is_saved);
            let has_no_place = path.ancestors().any(|folder| not_folders.contains(folder));
            if is_covered && !has_no_place && (!is_edited || edits == Edits::Overwrite) {
                plan.steps.push(Change { path, old: now, new: old, doubtful: is_edited });
                continue;
            }
            if !now.as_ref().is_some_and(Node::is_folder) {
                not_folders.insert(path.clone());
            }
            if is_covered && is_edited { plan.kept.push(path) } else { plan.uncovered.push(path) }
        }
        plan.spare_full_folders();
        plan
    }

    /// A folder stays if anything in it does.
    fn spare_full_folders(&mut self) {
        let mut going = HashSet::new();
        for step in std::mem::take(&mut self.steps).into_iter().rev() {
            let is_folder = |node: &Option<Node>| node.as_ref().is_some_and(Node::is_folder);
            let holds_more = || {
                step.path.read_dir().is_ok_and(|entries| entries.flatten().any(|entry| !going.contains(&entry.path())))
            };
            if is_folder(&step.old) && !is_folder(&step.new) && holds_more() {
                self.kept.extend(step.new.is_some().then_some(step.path));
                continue;
            }
            going.extend(step.new.is_none().then(|| step.path.clone()));
            self.steps.push(step);
        }
        self.steps.reverse();
    }
}
