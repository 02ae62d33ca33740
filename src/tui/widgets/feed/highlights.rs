//! Syntax roles that are ready, and the code that is waiting for them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::view::{Highlighted, Highlights, highlight};

const MOST_KEPT: usize = 2000;

#[derive(Default)]
pub struct HighlightCache {
    /// `None` while it is being worked out.
    known: HashMap<u64, Option<Arc<Highlighted>>>,
    wanted: Vec<Wanted>,
}

pub struct Wanted {
    key: u64,
    language: String,
    code: String,
}

impl Wanted {
    /// Too slow for the thread that draws.
    pub fn work_out(self) -> (u64, Highlighted) {
        (self.key, highlight(&self.language, &self.code).unwrap_or_default())
    }
}

impl HighlightCache {
    pub fn take_wanted(&mut self) -> Vec<Wanted> {
        std::mem::take(&mut self.wanted)
    }

    pub fn store(&mut self, (key, roles): (u64, Highlighted)) {
        if self.known.len() > MOST_KEPT {
            self.known.clear();
        }
        self.known.insert(key, Some(Arc::new(roles)));
    }
}

impl Highlights for HighlightCache {
    fn get(&mut self, language: &str, code: &str) -> Option<Arc<Highlighted>> {
        let mut hasher = DefaultHasher::new();
        (language, code).hash(&mut hasher);
        let key = hasher.finish();
        let ask = || {
            self.wanted.push(Wanted { key, language: language.into(), code: code.into() });
            None
        };
        self.known.entry(key).or_insert_with(ask).clone()
    }
}
