//! Decides what a compaction summarises and what it keeps word for word.

use super::{Cause, latest_fitting};
use crate::agent::history::{prompt_size, rules_size, size};
use crate::agent::window::Window;
use crate::sessions::{Body, Compaction, Content, Entry, Instructions, Prompt};

const SUMMARY_BYTES: std::ops::RangeInclusive<usize> = 600..=16_000;
const MOST_EARLIER_REQUEST_BYTES: usize = 40_000;

pub(super) struct Plan<'a> {
    /// What the summary stands for. It starts with the previous compaction, if there was one.
    pub dropped: &'a [Entry],
    /// The compaction, but for its summary and its figures.
    pub carried: Compaction,
    pub kept_bytes: usize,
    pub summary_limit: usize,
}

impl<'a> Plan<'a> {
    /// `None` when a compaction would free nothing worth its cost. The last `current` requests are always kept.
    pub fn new(
        entries: &'a [Entry],
        cause: Cause,
        window: &Window,
        fixed: usize,
        current: usize,
        todos: String,
    ) -> Option<Self> {
        let before = bytes(entries);
        let current_bytes: usize = requests(entries).rev().take(current).map(prompt_size).sum();
        let room = window.full_at().saturating_sub(fixed + current_bytes + todos.len());
        // Rules that filled the window would leave the session no way on.
        let rules_room = rules(entries).map(rules_size).sum::<usize>().min(room / 2);
        let room = room - rules_room;
        let steps = entries.iter().filter(|entry| matches!(entry.body, Body::Assistant(_) | Body::Tool(_)));
        let cut = match cause {
            Cause::Asked { .. } => cut(entries, current, room.min(bytes(steps)) / 4, 0),
            // The model has yet to read the latest results, so they get more room than the steps before them.
            Cause::Full | Cause::Overflow => cut(entries, current, room / 4, room / 5 * 3),
        };
        let (dropped, kept) = entries.split_at_checked(cut)?;
        let still_current = current.saturating_sub(requests(kept).count());
        let carried = Compaction {
            requests: verbatim(dropped, still_current, (room / 6).min(MOST_EARLIER_REQUEST_BYTES)),
            instructions: latest_fitting(rules(dropped).cloned(), rules_room, rules_size),
            todos,
            kept: kept.len(),
            ..Compaction::default()
        };
        let kept_bytes = bytes(kept);
        let freed = before.saturating_sub(kept_bytes + size(&Body::Compaction(carried.clone())));
        let (is_worthwhile, summary_room) = match cause {
            Cause::Asked { .. } => (dropped.iter().any(|entry| !matches!(entry.body, Body::Compaction(_))), room / 6),
            Cause::Full => (freed > (window.capacity() / 20).max(2 * SUMMARY_BYTES.start()), (room / 6).min(freed / 2)),
            Cause::Overflow => (freed > *SUMMARY_BYTES.start(), (room / 6).min(freed / 2)),
        };
        let summary_limit = summary_room.clamp(*SUMMARY_BYTES.start(), *SUMMARY_BYTES.end());
        is_worthwhile.then_some(Self { dropped, carried, kept_bytes, summary_limit })
    }
}

fn bytes<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> usize {
    entries.into_iter().map(|entry| size(&entry.body)).sum()
}

/// The instruction files that came with tool results, oldest first.
fn rules(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &Instructions> {
    entries.iter().flat_map(|entry| entry.body.instructions())
}

/// The user's messages, oldest first.
fn requests(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &Prompt> {
    entries.iter().flat_map(|entry| match &entry.body {
        Body::User(prompt) => std::slice::from_ref(prompt),
        Body::Compaction(previous) => &previous.requests,
        _ => &[],
    })
}

/// Where the kept entries start: never between a call and its result, and never after a current request that is still to
/// be answered. They take up to `room` bytes, or `latest_room` if they are one step.
fn cut(entries: &[Entry], current: usize, room: usize, latest_room: usize) -> usize {
    let unanswered = entries.iter().rev().take(current).take_while(|entry| matches!(entry.body, Body::User(_))).count();
    let answered = entries.len() - unanswered;
    let (mut cut, mut taken) = (answered, 0);
    for (index, entry) in entries.iter().enumerate().take(answered).rev() {
        taken += size(&entry.body);
        match entry.body {
            Body::Compaction(_) => break,
            _ if taken > room && (cut < answered || taken > latest_room) => break,
            Body::Tool(_) => {}
            _ => cut = index,
        }
    }
    cut
}

/// The last `current` requests whole, after as many earlier ones as fit `room`, newest first and without images.
fn verbatim(dropped: &[Entry], current: usize, mut room: usize) -> Vec<Prompt> {
    let mut newest_first = requests(dropped).rev();
    let mut kept: Vec<_> = newest_first.by_ref().take(current).cloned().collect();
    for earlier in newest_first {
        let mut earlier = earlier.clone();
        earlier.attachments.retain(|attachment| matches!(attachment.content, Content::Text(_)));
        if prompt_size(&earlier) > room {
            earlier.attachments.clear();
        }
        if let Some(left) = room.checked_sub(prompt_size(&earlier)) {
            room = left;
            kept.push(earlier);
        }
    }
    kept.reverse();
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::agent::history::tests::{answer, entries, request, result};

    fn any_exchange() -> impl Strategy<Value = Vec<Body>> {
        prop_oneof![
            (0usize..3000).prop_map(|length| vec![request(&"r".repeat(length))]),
            prop::collection::vec(0usize..9000, 0..4).prop_map(|lengths| {
                let ids: Vec<_> = (0..lengths.len()).map(|id| id.to_string()).collect();
                let results = ids.iter().zip(lengths).map(|(id, length)| result(id, &"x".repeat(length)));
                [answer("step", &ids)].into_iter().chain(results).collect()
            }),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_plan_keeps_the_request_and_whole_steps_and_makes_room(
            exchanges in prop::collection::vec(any_exchange(), 1..30), tokens in 6000u64..30_000,
        ) {
            const FIXED: usize = 9000;
            let entries = entries([request("first")].into_iter().chain(exchanges.concat()));
            let window = Window::new(Some(tokens), 85);
            prop_assume!(FIXED + bytes(&entries) > window.capacity());
            let plan = Plan::new(&entries, Cause::Full, &window, FIXED, 1, String::new()).unwrap();
            let kept = &entries[plan.dropped.len()..];
            prop_assert!(!kept.first().is_some_and(|entry| matches!(entry.body, Body::Tool(_))));
            prop_assert_eq!(plan.carried.requests.iter().chain(requests(kept)).last(), requests(&entries).last());
            let after = FIXED + size(&Body::Compaction(plan.carried)) + plan.summary_limit + plan.kept_bytes;
            prop_assert!(after <= window.full_at(), "{after} of {}", window.full_at());
        }
    }
}
