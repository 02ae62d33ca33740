//! Link reference definitions, which may stand before or after the part of a stream that is being laid out.

use std::collections::{HashMap, HashSet};

use pulldown_cmark::{CowStr, RefDefs};
use unicase::UniCase;

type Label = UniCase<String>;

/// Addresses by label, each with the source offset of its definition.
pub type Definitions = HashMap<Label, (usize, String)>;

#[derive(Default)]
pub struct Links {
    /// Defined before the checkpoint.
    settled: Definitions,
    /// Defined after it, as of the last layout.
    open: Definitions,
    /// Every label that some text has asked for.
    wanted: HashSet<Label>,
}

impl Links {
    /// The address from a definition that lies before the checkpoint, and so wins over any after it.
    pub fn resolve(&mut self, label: &str) -> Option<CowStr<'static>> {
        let label = Label::new(label.into());
        let address = self.settled.get(&label).map(|(_, address)| address.clone().into());
        self.wanted.insert(label);
        address
    }

    /// The definitions that a parser found and that are not overruled. `place` maps its offsets to the source's.
    pub fn new_in(&self, parsed: &RefDefs, place: impl Fn(usize) -> usize) -> Definitions {
        let all =
            parsed.iter().map(|(label, def)| (Label::new(label.into()), (place(def.span.start), def.dest.to_string())));
        all.filter(|(label, _)| !self.settled.contains_key(label)).collect()
    }

    /// Whether `found` changes a link that has already been laid out.
    pub fn are_changed_by(&self, found: &Definitions) -> bool {
        let mut labels = found.keys().chain(self.open.keys());
        labels.any(|label| self.wanted.contains(label) && found.get(label) != self.open.get(label))
    }

    pub fn settle(&mut self, mut found: Definitions, checkpoint: usize) {
        self.settled.extend(found.extract_if(|_, (offset, _)| *offset < checkpoint));
        self.open = found;
    }
}
