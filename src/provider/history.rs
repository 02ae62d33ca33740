//! What both wire formats need done to a stored conversation, so that no history is refused forever.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::Message;
use crate::text;

/// OpenAI's limit, which is the lowest.
const LONGEST_CALL_ID: usize = 40;
const LONGEST_TOOL_NAME: usize = 64;
/// Enough of broken arguments for the model to recognise its call.
const BROKEN_ARGUMENTS_KEPT: usize = 1000;

/// The messages that say something. Providers refuse empty ones.
pub(super) fn sendable(messages: &[Message]) -> impl Iterator<Item = &Message> {
    messages.iter().filter(|message| match message {
        Message::User(user) => !user.text.trim().is_empty() || !user.images.is_empty(),
        Message::Assistant(reply) => !reply.text.trim().is_empty() || !reply.calls.is_empty(),
        Message::Tool(_) => true,
    })
}

/// The call ids that a server accepts.
#[derive(Clone, Copy)]
pub(super) enum IdRule {
    Short,
    Identifier,
    NineAlphanumerics,
}

impl IdRule {
    /// `id`, or else a stand-in that depends on it alone, so that a call and its result still match.
    pub fn apply(self, id: &str) -> Cow<'_, str> {
        let accepted = match self {
            Self::Short => (1..=LONGEST_CALL_ID).contains(&id.len()),
            Self::Identifier => is_identifier(id, LONGEST_CALL_ID),
            Self::NineAlphanumerics => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        };
        match accepted {
            true => id.into(),
            false => {
                Sha256::digest(id).iter().take(9).filter_map(|&n| char::from_digit(u32::from(n) % 36, 36)).collect()
            }
        }
    }
}

/// A model can call a name that no provider would accept back.
pub(super) fn tool_name(name: &str) -> &str {
    if is_identifier(name, LONGEST_TOOL_NAME) { name } else { "invalid_tool_name" }
}

fn is_identifier(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A call's arguments as a JSON object, whatever the model wrote.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Arguments<'a> {
    Valid(&'a RawValue),
    Empty {},
    Broken { invalid_arguments: &'a str },
}

impl<'a> Arguments<'a> {
    pub fn of(written: &'a str) -> Self {
        // A raw value lets half a surrogate pair through, which servers do not.
        let whole_characters = || {
            !(written.contains("\\ud") || written.contains("\\uD"))
                || serde_json::from_str::<serde_json::Value>(written).is_ok()
        };
        match serde_json::from_str::<&RawValue>(written) {
            Ok(raw) if raw.get().starts_with('{') && whole_characters() => Self::Valid(raw),
            _ if written.trim().is_empty() => Self::Empty {},
            _ => Self::Broken { invalid_arguments: text::head(written, BROKEN_ARGUMENTS_KEPT) },
        }
    }

    pub fn into_text(self) -> Cow<'a, str> {
        match self {
            Self::Valid(raw) => raw.get().into(),
            other => serde_json::to_string(&other).unwrap_or_default().into(),
        }
    }
}

/// Asks Anthropic's models to cache the prompt up to here.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum CacheMark {
    Ephemeral,
}

/// The turns to mark: the end of this prompt, which writes the cache, and the end of the previous one, which reads it
/// even when many parallel calls have put it beyond the provider's own look-back.
pub(super) fn cache_points<T>(turns: &mut [T], is_reply: impl Fn(&T) -> bool) -> impl Iterator<Item = &mut T> {
    let mut ends_a_prompt = true;
    let ends = turns.iter_mut().rev().filter(move |turn| {
        let reply = is_reply(turn);
        std::mem::replace(&mut ends_a_prompt, reply) && !reply
    });
    ends.take(2)
}
