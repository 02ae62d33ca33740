//! Moves a `<think>` block that opens the content into the reasoning, however the tags are split.

use crate::provider::completion::Draft;
use crate::provider::failure::Failure;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// Content that opens with more white space than this is an answer.
const LONGEST_LEAD: usize = 64;

#[derive(Default)]
pub struct ThinkFilter {
    state: State,
    /// Text that may yet turn out to be part of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    /// In the white space between the block and the answer.
    Closed,
    Answering,
}

impl ThinkFilter {
    pub fn push(&mut self, piece: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if self.state == State::Answering {
            return draft.text(piece);
        }
        let text = std::mem::take(&mut self.held) + piece;
        let trimmed = text.trim_start();
        let (next, rest) = match self.state {
            State::Start => match trimmed.strip_prefix(OPEN) {
                Some(rest) => (State::Thinking, rest),
                None if OPEN.starts_with(trimmed) && text.len() <= LONGEST_LEAD => {
                    self.held = text;
                    return Ok(());
                }
                None => (State::Answering, text.as_str()),
            },
            State::Thinking => match text.split_once(CLOSE) {
                Some((thought, rest)) => {
                    draft.reasoning(thought)?;
                    (State::Closed, rest)
                }
                None => {
                    let tail = text.rfind('<').and_then(|at| text.split_at_checked(at));
                    let (thought, tail) = tail.filter(|(_, tail)| CLOSE.starts_with(tail)).unwrap_or((&text, ""));
                    self.held = tail.into();
                    return draft.reasoning(thought);
                }
            },
            _ if trimmed.is_empty() => return Ok(()),
            _ => (State::Answering, trimmed),
        };
        self.state = next;
        self.push(rest, draft)
    }

    pub fn finish(&mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let held = std::mem::take(&mut self.held);
        if self.state == State::Thinking { draft.reasoning(&held) } else { draft.text(&held) }
    }
}
