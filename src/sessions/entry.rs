//! What a transcript holds. These shapes are stored, so fields are only ever added.

use std::borrow::Cow;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Secrets;
use crate::error::Error;
use crate::provider::{Image, Reply, ToolResult};
use crate::view::units;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: i64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Body {
    User(Prompt),
    Assistant(Answer),
    Tool(ToolRecord),
    /// For people only.
    Card(super::Card),
    /// For people only; the model never sees it.
    Notice {
        message: String,
    },
    /// Why a turn stopped. For people only.
    Failure(Error),
    Compaction(Compaction),
}

impl Body {
    /// The instruction files that the model is given with this entry.
    pub fn instructions(&self) -> &[Instructions] {
        match self {
            Self::Tool(record) => &record.instructions,
            Self::Compaction(compaction) => &compaction.instructions,
            _ => &[],
        }
    }

    pub fn summary(&self) -> Option<&str> {
        if let Self::Compaction(compaction) = self { Some(&compaction.summary) } else { None }
    }
}

/// What the model is sent in place of the entries before this one. It names no entry by id, so that it can be copied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compaction {
    pub summary: String,
    /// Why the model wrote no summary, so that it is only a list of steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The user's messages that are still sent word for word.
    pub requests: Vec<Prompt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Instructions>,
    /// The to-do list of that moment, as the model reads it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub todos: String,
    /// How many of the messages and tool results just before this entry are still sent too.
    pub kept: usize,
    /// Estimates for the whole request.
    pub tokens_before: u64,
    pub tokens_after: u64,
}

impl Compaction {
    /// What happened, for people.
    pub fn notice(&self) -> String {
        let (before, after) = (units::tokens(self.tokens_before), units::tokens(self.tokens_after));
        let problem = self.problem.as_ref().map(|why| format!(" A list of steps stands in for the summary: {why}."));
        format!("Compacted the conversation from {before} to {after} tokens.{}", problem.unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl Prompt {
    /// How a word from us to the model starts. It is stored as the user's, but starts no turn.
    pub const OURS: &str = "[agentos] ";

    /// A piped diff or an attached file can hold a key as easily as a tool's output can.
    pub fn masked(mut self, secrets: &Secrets) -> Self {
        let attached = self.attachments.iter_mut().filter_map(|attachment| match &mut attachment.content {
            Content::Text(text) => Some(text),
            Content::Image(_) => None,
        });
        for text in attached.chain([&mut self.text]) {
            if let Cow::Owned(masked) = secrets.mask(text) {
                *text = masked;
            }
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Text(String),
    Image(Image),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub reply: Reply,
    pub model: String,
    /// The stream ended early.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolRecord {
    pub name: String,
    /// The argument that identifies the call: a path, a pattern, a command.
    pub subject: String,
    #[serde(flatten)]
    pub result: ToolResult,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The subagents that the call ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subagents: Vec<super::Subagent>,
    pub duration_ms: u64,
    /// Instruction files that the model was given with this result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Instructions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instructions {
    pub path: PathBuf,
    pub text: String,
}
