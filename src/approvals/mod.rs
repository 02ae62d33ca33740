//! Asking the operator before the agent does something that the policy does not already allow.

mod gate;
pub mod inbox;
pub mod rules;

use std::fmt;
use std::path::PathBuf;

use futures_util::future::BoxFuture;
pub use gate::{Gate, Wait};
use serde::{Deserialize, Serialize};

use crate::config::Secrets;

/// How much a session may do unasked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Nothing in the workspace can change.
    ReadOnly,
    /// Edits in the workspace and sandboxed commands run without asking.
    #[default]
    Default,
    /// Every edit and command asks.
    AskFirst,
}

impl Mode {
    pub fn next(self) -> Self {
        match self {
            Self::ReadOnly => Self::Default,
            Self::Default => Self::AskFirst,
            Self::AskFirst => Self::ReadOnly,
        }
    }

    fn stricter(self, other: Self) -> Self {
        [Self::ReadOnly, Self::AskFirst].into_iter().find(|mode| [self, other].contains(mode)).unwrap_or(self)
    }
}

crate::text::display_as_serialized!(Mode);

/// One thing that an approval widens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "target", rename_all = "camelCase")]
pub enum Grant {
    /// Reach a host through the proxy.
    Host(String),
    /// Read a file, or a folder and all below it.
    Read(PathBuf),
    /// Write a file, or a folder and all below it.
    Write(PathBuf),
    /// Write one protected path, such as a git hook. No grant for a folder around it opens it.
    WriteProtected(PathBuf),
    /// Edit a file in the workspace without being asked first.
    Edit(PathBuf),
    /// Run commands that start with these words without being asked first.
    Command(Vec<String>),
    /// Open sockets directly, where the sandbox has no private network to offer.
    Network,
    /// Call an MCP tool, or with `SERVER__*` every tool of a server.
    Tool(String),
}

impl Grant {
    pub fn covers(&self, wanted: &Grant) -> bool {
        match (self, wanted) {
            (Self::Read(held), Self::Read(path)) | (Self::Write(held), Self::Write(path)) => path.starts_with(held),
            (Self::Command(held), Self::Command(words)) => words.starts_with(held),
            (Self::Tool(held), Self::Tool(name)) => {
                held.strip_suffix('*').map_or(held == name, |start| name.starts_with(start))
            }
            _ => self == wanted,
        }
    }

    /// How a run with nobody to ask can be given this grant.
    pub fn headless_flag(&self) -> String {
        match self {
            Self::Host(host) => format!("--allow-host {host}"),
            Self::Write(path) => {
                // The flag takes a folder that exists, and the path may be a file or new.
                let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(path).to_string_lossy();
                format!("--add-dir {}", shlex::try_quote(&folder).unwrap_or_else(|_| folder.clone()))
            }
            Self::WriteProtected(_) => "--permissions full".into(),
            Self::Tool(name) => format!("--allow-tool {name}"),
            Self::Edit(_) => "--mode default".into(),
            Self::Read(_) | Self::Command(_) | Self::Network => "--permissions bypass".into(),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => write!(f, "connect to {host}"),
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Write(path) => write!(f, "write {}", path.display()),
            Self::WriteProtected(path) => write!(f, "write the protected path {}", path.display()),
            Self::Edit(path) => write!(f, "edit {}", path.display()),
            Self::Command(words) => write!(f, "run `{}`", words.join(" ")),
            Self::Tool(name) => write!(f, "call {name}"),
            Self::Network => f.write_str("use the network directly"),
        }
    }
}

/// Exactly what would happen, as the operator is shown it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "text", rename_all = "camelCase")]
pub enum Subject {
    Command(String),
    /// A unified diff.
    Diff(String),
    Path(String),
    /// What the agent means to do, in Markdown.
    Plan(String),
    /// Nothing is to be approved: the reason is a question, and these are answers to pick from.
    Choices(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Why this needs approval, as a sentence.
    pub reason: String,
    pub subject: Subject,
    /// What "this session" and "always" would remember. With none, it can be approved only once.
    pub grants: Vec<Grant>,
    /// The flag that allows this when there is nobody to ask.
    pub headless_flag: String,
}

impl Request {
    pub fn new(reason: impl Into<String>, subject: Subject, grant: Grant) -> Self {
        Self { reason: reason.into(), subject, headless_flag: grant.headless_flag(), grants: vec![grant] }
    }

    /// A question whose answer is not remembered, and that only a person can give.
    pub fn once(reason: &str, subject: Subject) -> Self {
        Self { reason: reason.into(), subject, grants: Vec::new(), headless_flag: "--wait-for-answers".into() }
    }

    /// As it may be stored: a diff can show a secret of the file that it changes.
    pub fn masked(&self, secrets: &Secrets) -> Self {
        let mut masked = self.clone();
        let subject = match &mut masked.subject {
            Subject::Command(text) | Subject::Diff(text) | Subject::Path(text) | Subject::Plan(text) => {
                std::slice::from_mut(text)
            }
            Subject::Choices(choices) => choices.as_mut_slice(),
        };
        let words = masked.grants.iter_mut().filter_map(|grant| match grant {
            Grant::Command(words) => Some(words),
            _ => None,
        });
        for text in subject.iter_mut().chain(words.flatten()).chain([&mut masked.reason]) {
            *text = secrets.mask(text).into_owned();
        }
        masked
    }

    /// What "this session" and "always" would allow, in words.
    pub fn remembers(&self) -> Option<String> {
        let grants: Vec<_> = self.grants.iter().map(ToString::to_string).collect();
        (!grants.is_empty()).then(|| crate::text::visible(&grants.join(", ")).into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "answer", rename_all = "camelCase")]
pub enum Decision {
    Once,
    Session,
    Always,
    Deny {
        reason: Option<String>,
    },
    /// The answer to [`Subject::Choices`].
    Reply {
        text: String,
    },
}

/// Whoever can answer. The engine supplies it.
pub trait Approver: Send + Sync {
    /// `None` when there is nobody to ask. Dropping the future withdraws the question.
    fn ask(&self, request: Request) -> BoxFuture<'_, Option<Decision>>;
}
