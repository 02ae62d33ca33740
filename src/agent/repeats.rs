//! Notices a model that makes the same calls, with the same results, again and again.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The longest cycle of steps that is recognised, as in "edit, test, undo the edit".
const LONGEST_CYCLE: usize = 4;
pub(super) const WARN_AT: usize = 3;
pub(super) const STOP_AT: usize = 5;

#[derive(Default)]
pub(super) struct Repeats(Vec<u64>);

impl Repeats {
    /// Notes a step's calls and results, and returns how many times in a row its cycle has now run.
    pub fn note(&mut self, step: impl Hash) -> usize {
        let mut hasher = DefaultHasher::new();
        step.hash(&mut hasher);
        self.0.push(hasher.finish());
        let runs = |length| {
            let latest = self.0.rchunks_exact(length).next();
            self.0.rchunks_exact(length).take_while(|cycle| Some(*cycle) == latest).count()
        };
        (1..=LONGEST_CYCLE).map(runs).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_after(steps: &str) -> usize {
        let mut repeats = Repeats::default();
        steps.chars().map(|step| repeats.note(step)).last().unwrap()
    }

    #[test]
    fn counts_cycles_but_not_a_step_that_recurs_amid_progress() {
        assert_eq!(runs_after("xaaaa"), 4);
        assert_eq!(runs_after("xababab"), 3);
        assert_eq!(runs_after("atbtctdtet"), 1);
    }
}
