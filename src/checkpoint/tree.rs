//! A workspace at one moment, and how two such moments differ.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::node::{Change, Nanos, Node, Stamp};

#[derive(Default, Serialize, Deserialize)]
pub struct Tree {
    pub root: PathBuf,
    /// Paths below the root that are never looked into.
    pub skipped: Vec<PathBuf>,
    /// When the scan began.
    pub taken: Nanos,
    /// By real path. What a folder holds is unknown if it is not here.
    pub listings: HashMap<OsString, Listing>,
}

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// A fingerprint of the ignore files that apply here.
    pub rules: u64,
    /// In order of name.
    pub items: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    pub name: OsString,
    pub stamp: Stamp,
    pub node: Node,
    pub is_ignored: bool,
}

/// What a tree knows of one file.
#[derive(PartialEq)]
pub enum Cover<'a> {
    /// All that is needed to put it back.
    Whole,
    /// That this folder on its way was not there. It may turn out to be one that no scan looks into.
    AbsentFrom(&'a Path),
    Unknown,
}

impl Listing {
    pub fn get(&self, name: &OsStr) -> Option<&Item> {
        self.items.get(self.items.binary_search_by(|item| item.name.as_os_str().cmp(name)).ok()?)
    }
}

impl Tree {
    pub fn listing(&self, folder: &Path) -> Option<&Listing> {
        self.listings.get(folder.as_os_str())
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.listings.values().flat_map(|listing| &listing.items)
    }

    pub fn cover<'a>(&self, path: &'a Path) -> Cover<'a> {
        let mut ways = path.ancestors().zip(path.ancestors().skip(1));
        match ways.find_map(|(step, folder)| Some((step, self.listing(folder)?.get(step.file_name()?)))) {
            Some((step, None)) if step != path => Cover::AbsentFrom(step),
            Some((_, item)) if item.is_none_or(|item| item.node.is_saved() && !item.node.is_folder()) => Cover::Whole,
            _ => Cover::Unknown,
        }
    }

    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let is_known = self.listing(&self.root).and(later.listing(&self.root)).is_some();
        let mut folders = Vec::from_iter(is_known.then(|| self.root.clone()));
        while let Some(folder) = folders.pop() {
            let mut pairs = BTreeMap::<&OsStr, [Option<&Node>; 2]>::new();
            for (side, tree) in [self, later].into_iter().enumerate() {
                for item in tree.listing(&folder).into_iter().flat_map(|listing| &listing.items) {
                    pairs.entry(&item.name).or_default()[side] = Some(&item.node);
                }
            }
            for (name, [old, new]) in pairs {
                let is_folder = [old, new].map(|node| node.is_some_and(Node::is_folder));
                if old == new && is_folder == [false; 2] {
                    continue;
                }
                let path = folder.join(name);
                let is_listed = [self, later].map(|tree| tree.listing(&path).is_some());
                let mut nodes = [old.cloned(), new.cloned()];
                if is_folder == is_listed {
                    folders.push(path.clone());
                } else if is_folder != [true; 2] {
                    // A folder came or went, and nobody knows what it held.
                    nodes = nodes.map(|node| node.map(|node| if node.is_folder() { Node::Other } else { node }));
                }
                let [old, new] = nodes;
                if old != new {
                    changes.push(Change::new(path, old, new));
                }
            }
        }
        changes
    }
}
