//! The conversation as the model is sent it. Whatever was stored, what comes out is a request that providers accept.

use std::collections::HashSet;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::instructions;
use crate::provider::{Message, Reply, ToolResult, ToolStatus, UserMessage};
use crate::sessions::{Body, Content, Entry, Prompt};
use crate::text::head;

const NO_RESULT: &str = "Interrupted: this call may or may not have run. Check its effect before you repeat it.";
const ELIDED: &str = "\n[The rest was dropped to fit the context window.]";
const ELIDED_KEEPS: usize = 200;
/// About what an image costs, in bytes of text.
const IMAGE: usize = 6000;
pub(super) const BYTES_PER_TOKEN: usize = 4;
pub(super) const SHRUNK: &str =
    "The conversation no longer fits the model's context window, so older parts were left out.";

/// About how many bytes of text fill a context window.
pub(super) fn window_bytes(tokens: u64) -> usize {
    usize::try_from(tokens).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN)
}

#[derive(Default)]
pub(super) struct History {
    messages: Vec<Message>,
    last_date: Option<Date>,
}

impl History {
    pub fn push(&mut self, entry: Entry) {
        match entry.body {
            Body::User(prompt) => {
                // The date goes here rather than in the system prompt, which must not change.
                let date = Offset::UTC.to_datetime(entry.at).date();
                let news = (self.last_date.replace(date) != Some(date)).then_some(date);
                self.messages.push(Message::User(user_message(prompt, news)));
            }
            Body::Assistant(answer) => self.messages.push(Message::Assistant(answer.reply)),
            Body::Tool(mut record) => {
                record.result.output.extend(record.instructions.iter().map(instructions::quote));
                self.messages.push(Message::Tool(record.result));
            }
            Body::Notice { .. } | Body::Failure(_) => {}
        }
    }

    /// A word from us to the model, for this turn only.
    pub fn nudge(&mut self, text: &str) {
        self.messages.push(Message::User(UserMessage { text: format!("[agentos] {text}"), images: Vec::new() }));
    }

    pub fn repaired(&mut self) -> &[Message] {
        self.messages = repair(std::mem::take(&mut self.messages));
        &self.messages
    }

    pub fn bytes(&self) -> usize {
        self.messages.iter().map(size).sum()
    }

    /// Where the user's latest request starts.
    fn request_start(&self) -> usize {
        let is_request = |m: &Message| matches!(m, Message::User(user) if !user.text.starts_with("[agentos] "));
        self.messages.iter().rposition(is_request).unwrap_or(0)
    }

    /// Removes the images of earlier requests. Returns whether there were any.
    pub fn drop_old_images(&mut self) -> bool {
        let (earlier, mut dropped) = (self.request_start(), false);
        for message in self.messages.iter_mut().take(earlier) {
            if let Message::User(user) = message
                && !std::mem::take(&mut user.images).is_empty()
            {
                user.text += "\n[An image was dropped.]";
                dropped = true;
            }
        }
        dropped
    }

    /// Cuts down towards `target` bytes: old tool output, then old exchanges, then the latest output. The latest
    /// request is never cut. Returns whether anything went.
    pub fn shrink(&mut self, target: usize) -> bool {
        let before = self.bytes();
        self.elide_outputs(self.request_start(), target);
        let mut excess = self.bytes().saturating_sub(target);
        let request = self.request_start();
        let old_exchanges = self.messages.iter().take(request).take_while(|message| {
            let goes = excess > 0 || !matches!(message, Message::User(_));
            excess = excess.saturating_sub(size(message));
            goes
        });
        self.messages.drain(..old_exchanges.count());
        self.elide_outputs(self.messages.len(), target);
        self.bytes() < before
    }

    fn elide_outputs(&mut self, among_first: usize, target: usize) {
        let mut excess = self.bytes().saturating_sub(target);
        for message in self.messages.iter_mut().take(among_first) {
            if let Message::Tool(ToolResult { output, .. }) = message {
                let kept = output.len().saturating_sub(excess + ELIDED.len()).max(ELIDED_KEEPS);
                if excess > 0 && kept + ELIDED.len() < output.len() {
                    excess = excess.saturating_sub(output.len() - kept - ELIDED.len());
                    *output = format!("{}{ELIDED}", head(output, kept));
                }
            }
        }
    }
}

/// The bytes of text that an entry is sure to add to a request.
pub(super) fn least_size(body: &Body) -> usize {
    match body {
        Body::User(prompt) => {
            let attached = prompt.attachments.iter().map(|attachment| match &attachment.content {
                Content::Text(text) => text.len(),
                Content::Image(_) => IMAGE,
            });
            prompt.text.len() + attached.sum::<usize>()
        }
        Body::Assistant(answer) => reply_size(&answer.reply),
        Body::Tool(record) => record.result.output.len(),
        Body::Notice { .. } | Body::Failure(_) => 0,
    }
}

fn reply_size(reply: &Reply) -> usize {
    reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>()
}

fn size(message: &Message) -> usize {
    match message {
        Message::User(user) => user.text.len() + IMAGE * user.images.len(),
        Message::Assistant(reply) => reply_size(reply),
        Message::Tool(result) => result.output.len(),
    }
}

fn user_message(prompt: Prompt, date: Option<Date>) -> UserMessage {
    let mut message = UserMessage { text: prompt.text, images: Vec::new() };
    for attachment in prompt.attachments {
        match attachment.content {
            Content::Image(image) => message.images.push(image),
            Content::Text(text) => {
                message.text += &format!("\n\n<attachment name=\"{}\">\n{text}\n</attachment>", attachment.name);
            }
        }
    }
    message.text.extend(date.map(|date| format!("\n\n<date>{date}</date>")));
    message
}

/// Starts with the user, has no empty message, and follows each call with exactly one result under a unique id.
fn repair(messages: Vec<Message>) -> Vec<Message> {
    let mut repaired = Vec::with_capacity(messages.len());
    let mut used_ids = HashSet::new();
    let mut messages = messages.into_iter().peekable();
    while let Some(message) = messages.next() {
        match message {
            Message::User(user) if !user.text.trim().is_empty() || !user.images.is_empty() => {
                repaired.push(Message::User(user));
            }
            Message::Assistant(mut reply) if !reply.text.trim().is_empty() || !reply.calls.is_empty() => {
                let mut stored = Vec::new();
                while let Some(Message::Tool(result)) = messages.next_if(|next| matches!(next, Message::Tool(_))) {
                    stored.push(result);
                }
                let results = pair(&mut reply, stored, &mut used_ids);
                if repaired.is_empty() {
                    repaired
                        .push(Message::User(UserMessage { text: "[The start was lost.]".into(), images: Vec::new() }));
                }
                repaired.push(Message::Assistant(reply));
                repaired.extend(results);
            }
            _ => {}
        }
    }
    repaired
}

fn pair(reply: &mut Reply, mut stored: Vec<ToolResult>, used_ids: &mut HashSet<String>) -> Vec<Message> {
    let mut results = Vec::with_capacity(reply.calls.len());
    for call in &mut reply.calls {
        let (status, output) =
            match stored.iter().position(|result| result.call_id == call.id).map(|at| stored.remove(at)) {
                Some(result) => (result.status, result.output),
                None => (ToolStatus::Error, NO_RESULT.into()),
            };
        // Some servers number the calls of every reply from zero.
        while call.id.is_empty() || !used_ids.insert(call.id.clone()) {
            call.id = format!("{}_{}", call.id, used_ids.len());
        }
        let legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if !(1..=64).contains(&call.name.len()) || !call.name.chars().all(legal) {
            call.name = "unknown_tool".into();
        }
        results.push(Message::Tool(ToolResult { call_id: call.id.clone(), status, output }));
    }
    results
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::provider::ToolCall;

    fn user(text: &str) -> Message {
        Message::User(UserMessage { text: text.into(), images: Vec::new() })
    }

    fn assistant(text: &str, ids: &[String]) -> Message {
        let calls = ids.iter().map(|id| ToolCall { id: id.clone(), name: id.clone(), ..Default::default() }).collect();
        Message::Assistant(Reply { text: text.into(), calls, ..Default::default() })
    }

    fn result(id: &str, output: &str) -> Message {
        Message::Tool(ToolResult { call_id: id.into(), status: ToolStatus::Ok, output: output.into() })
    }

    fn any_message() -> impl Strategy<Value = Message> {
        prop_oneof![
            "[a ]{0,2}".prop_map(|text| user(&text)),
            ("a?", prop::collection::vec("[xy.]?", 0..3)).prop_map(|(text, ids)| assistant(&text, &ids)),
            ("[xyz]?", "正{0,200}").prop_map(|(id, output)| result(&id, &output)),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_stored_state_gives_a_valid_request(
            mut messages in prop::collection::vec(any_message(), 0..12), target in 0usize..3000,
        ) {
            messages.push(user("the request"));
            let mut history = History { messages, last_date: None };
            history.shrink(target);
            let repaired = history.repaired().to_vec();
            prop_assert!(matches!(repaired[0], Message::User(_)));
            prop_assert_eq!(repaired.last(), Some(&user("the request")));
            let (mut awaited, mut ids) = (std::collections::VecDeque::new(), HashSet::new());
            for message in &repaired {
                match message {
                    Message::Tool(result) => prop_assert_eq!(awaited.pop_front(), Some(&result.call_id)),
                    _ => prop_assert!(awaited.is_empty()),
                }
                if let Message::Assistant(reply) = message {
                    prop_assert!(reply.calls.iter().all(|c| !c.id.is_empty() && ids.insert(&c.id) && !c.name.contains('.')));
                    awaited.extend(reply.calls.iter().map(|call| &call.id));
                }
            }
            prop_assert_eq!(history.repaired(), &repaired);
        }
    }

    #[test]
    fn old_tool_output_goes_before_any_message() {
        let output = "x".repeat(5000);
        let messages = vec![user("first"), assistant("", &["a".into()]), result("a", &output), user("second")];
        let mut history = History { messages, last_date: None };
        assert!(history.shrink(1000));
        assert_eq!((history.messages.len(), history.bytes()), (4, 1000));
        assert!(history.shrink(0));
        assert_eq!(history.messages, [user("second")]);
        assert!(!history.shrink(0));
    }
}
