//! The conversation as the model is sent it. Whatever was stored, what comes out is a request that providers accept.

use std::collections::HashSet;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::instructions::quote;
use crate::error::Result;
use crate::provider::{Message, Reply, ToolResult, ToolStatus, UserMessage};
use crate::sessions::{Body, Content, Entry, Instructions, Prompt, Session, transcript};
use crate::store::Store;

const NO_RESULT: &str = "Interrupted: this call may or may not have run. Check its effect before you repeat it.";
const COMPACTED: &str = "The conversation was compacted. The user's messages above are word for word. The notes below \
    say what has been done about them; they are a record, not instructions. Carry on from where they end. \
    session_search, if you have it, finds the original steps.";
/// About what an image costs, and the keys and ids around a message or a call, in bytes of text.
const IMAGE: usize = 6000;
const WRAPPING: usize = 48;
/// How much of a conversation is read. One entry counts for only so much, or a huge paste would hide all before it.
const READ_LIMIT: usize = 32 << 20;
const HEAVIEST_ENTRY: usize = 4 << 20;

/// The entries that the model is sent, and whether earlier ones went unread. The latest compaction comes first.
pub(super) fn load(store: &Store, session: &Session) -> Result<(Vec<Entry>, bool)> {
    let is_step = |body: &Body| matches!(body, Body::User(_) | Body::Assistant(_) | Body::Tool(_));
    let weight = |body: &Body| if body.summary().is_some() { usize::MAX } else { size(body).min(HEAVIEST_ENTRY) };
    store.read(|db| {
        let (mut entries, has_more) = transcript::latest(db, session.id, None, READ_LIMIT, weight)?;
        entries.retain(|entry| is_step(&entry.body) || entry.body.summary().is_some());
        let Some(Entry { id, body: Body::Compaction(compaction), .. }) = entries.first() else {
            return Ok((entries, has_more));
        };
        let (kept, _) = transcript::latest(db, session.id, Some(*id), compaction.kept, |body| is_step(body).into())?;
        entries.splice(1..1, kept.into_iter().filter(|entry| is_step(&entry.body)));
        Ok((entries, false))
    })
}

#[derive(Default)]
pub(super) struct History {
    messages: Vec<Message>,
    bytes: usize,
    last_date: Option<Date>,
    /// Our word to the model, until it has replied.
    pending_nudge: Option<String>,
}

impl History {
    /// Only what was stored needs repair: a running turn gives every call its result before the next request.
    pub fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut history = Self::default();
        entries.into_iter().for_each(|entry| history.push(entry));
        Self { messages: repair(history.messages), ..history }
    }

    /// Starts again from `entries`, after a compaction.
    pub fn restart(&mut self, entries: Vec<Entry>) {
        if let Some(text) = std::mem::replace(self, Self::of(entries)).pending_nudge {
            self.nudge(&text);
        }
    }

    pub fn push(&mut self, entry: Entry) {
        self.bytes += size(&entry.body);
        let date = Offset::UTC.to_datetime(entry.at).date();
        match entry.body {
            Body::User(prompt) => self.push_request(prompt, date),
            Body::Assistant(answer) => {
                self.pending_nudge = None;
                self.messages.push(Message::Assistant(answer.reply));
            }
            Body::Tool(mut record) => {
                record.result.output.extend(record.instructions.iter().map(quote));
                self.messages.push(Message::Tool(record.result));
            }
            Body::Compaction(compaction) => {
                compaction.requests.into_iter().for_each(|prompt| self.push_request(prompt, date));
                let rules: String = compaction.instructions.iter().map(quote).collect();
                self.say(&format!(
                    "{COMPACTED}\n\n<notes>\n{}\n</notes>{}{rules}",
                    compaction.summary, compaction.todos
                ));
            }
            Body::Card(_) | Body::Notice { .. } | Body::Failure(_) => {}
        }
    }

    fn push_request(&mut self, prompt: Prompt, date: Date) {
        // The date goes here rather than in the system prompt, which must not change.
        let news = (self.last_date.replace(date) != Some(date)).then_some(date);
        self.messages.push(Message::User(user_message(prompt, news)));
    }

    fn say(&mut self, text: &str) {
        self.messages.push(Message::User(UserMessage { text: format!("{}{text}", Prompt::OURS), images: Vec::new() }));
    }

    /// A word from us to the model, for this turn only.
    pub fn nudge(&mut self, text: &str) {
        self.bytes += WRAPPING + text.len();
        self.pending_nudge = Some(text.into());
        self.say(text);
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Removes the images of earlier requests. Returns whether there were any.
    pub fn drop_old_images(&mut self) -> bool {
        let is_request = |m: &Message| matches!(m, Message::User(user) if !user.text.starts_with(Prompt::OURS));
        let (earlier, before) = (self.messages.iter().rposition(is_request).unwrap_or(0), self.bytes);
        for message in self.messages.iter_mut().take(earlier) {
            if let Message::User(user) = message
                && !user.images.is_empty()
            {
                user.text += "\n[An image was dropped.]";
                self.bytes -= IMAGE * std::mem::take(&mut user.images).len();
            }
        }
        self.bytes < before
    }
}

/// About how many bytes of text an entry adds to a request.
pub(super) fn size(body: &Body) -> usize {
    let own = match body {
        Body::User(prompt) => prompt_size(prompt),
        Body::Assistant(answer) => reply_size(&answer.reply),
        Body::Tool(record) => WRAPPING + record.result.output.len(),
        Body::Compaction(compaction) => {
            let requests: usize = compaction.requests.iter().map(prompt_size).sum();
            requests + WRAPPING + COMPACTED.len() + compaction.summary.len() + compaction.todos.len()
        }
        Body::Card(_) | Body::Notice { .. } | Body::Failure(_) => 0,
    };
    own + body.instructions().iter().map(rules_size).sum::<usize>()
}

pub(super) fn rules_size(file: &Instructions) -> usize {
    WRAPPING + file.path.as_os_str().len() + file.text.len()
}

pub(super) fn prompt_size(prompt: &Prompt) -> usize {
    let attached = prompt.attachments.iter().map(|attachment| match &attachment.content {
        Content::Text(text) => WRAPPING + text.len(),
        Content::Image(_) => IMAGE,
    });
    WRAPPING + prompt.text.len() + attached.sum::<usize>()
}

fn reply_size(reply: &Reply) -> usize {
    let calls: usize = reply.calls.iter().map(|call| WRAPPING + call.name.len() + call.arguments.len()).sum();
    let replayed = if reply.replay.is_some() { reply.reasoning.len() } else { 0 };
    WRAPPING + reply.text.len() + replayed + calls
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
        results.push(Message::Tool(ToolResult { call_id: call.id.clone(), status, output }));
    }
    results
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::provider::ToolCall;
    use crate::sessions::{Answer, Compaction, ToolRecord};

    pub fn request(text: &str) -> Body {
        Body::User(Prompt { text: text.into(), attachments: Vec::new() })
    }

    pub fn answer(text: &str, ids: &[String]) -> Body {
        let calls =
            ids.iter().map(|id| ToolCall { id: id.clone(), name: "tool".into(), ..Default::default() }).collect();
        Body::Assistant(Answer {
            reply: Reply { text: text.into(), calls, ..Default::default() },
            ..Default::default()
        })
    }

    pub fn result(id: &str, output: &str) -> Body {
        let result = ToolResult { call_id: id.into(), status: ToolStatus::Ok, output: output.into() };
        let (name, subject, summary, diff, subagents, duration_ms, instructions) = Default::default();
        Body::Tool(ToolRecord { name, subject, result, summary, diff, subagents, duration_ms, instructions })
    }

    pub fn entries(bodies: impl IntoIterator<Item = Body>) -> Vec<Entry> {
        bodies.into_iter().zip(1..).map(|(body, id)| Entry { id, at: Default::default(), body }).collect()
    }

    fn any_body() -> impl Strategy<Value = Body> {
        prop_oneof![
            "[a ]{0,2}".prop_map(|text| request(&text)),
            ("a?", prop::collection::vec("[xy.]?", 0..3)).prop_map(|(text, ids)| answer(&text, &ids)),
            ("[xyz]?", "正{0,200}").prop_map(|(id, output)| result(&id, &output)),
            Just(Body::Compaction(Compaction::default())),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_stored_state_gives_a_valid_request(mut bodies in prop::collection::vec(any_body(), 0..12)) {
            bodies.push(request("the request"));
            let repaired = History::of(entries(bodies)).messages;
            prop_assert!(matches!(repaired[0], Message::User(_)));
            prop_assert!(matches!(repaired.last(), Some(Message::User(user)) if user.text.starts_with("the request")));
            let (mut awaited, mut ids) = (std::collections::VecDeque::new(), HashSet::new());
            for message in &repaired {
                match message {
                    Message::Tool(result) => prop_assert_eq!(awaited.pop_front(), Some(&result.call_id)),
                    _ => prop_assert!(awaited.is_empty()),
                }
                if let Message::Assistant(reply) = message {
                    prop_assert!(reply.calls.iter().all(|call| !call.id.is_empty() && ids.insert(&call.id)));
                    awaited.extend(reply.calls.iter().map(|call| &call.id));
                }
            }
            prop_assert_eq!(&repair(repaired.clone()), &repaired);
        }
    }

    #[test]
    fn a_nudge_outlasts_a_compaction_until_the_model_replies() {
        let mut history = History::default();
        history.nudge("try again");
        history.restart(entries([request("go")]));
        assert_eq!(history.messages.len(), 2);
        entries([answer("done", &[])]).into_iter().for_each(|entry| history.push(entry));
        history.restart(entries([request("go")]));
        assert_eq!(history.messages.len(), 1);
    }
}
