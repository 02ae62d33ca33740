//! The verbs, by noun.

pub mod agent;
pub mod approvals;
pub mod artifacts;
pub mod chat;
pub mod config;
pub mod context;
pub mod env;
pub mod help;
pub mod inbox;
pub mod logs;
pub mod mcp;
pub mod mcp_setup;
pub mod onboard;
pub mod process;
pub mod prompts;
pub mod sandbox;
pub mod screen;
pub mod search;
pub mod session_files;
pub mod sessions;
pub mod subagents;
pub mod todo;
pub mod undo;
pub mod workspace;

/// What every verb's file uses.
mod prelude {
    pub(super) use std::path::PathBuf;

    pub(super) use crate::command::{Action, Command, Console, Context, Present, Spec, arguments, outputs};
    pub(super) use crate::error::{Code, Error, Result};
    pub(super) use crate::view::{Cell, Column, Role, Span, View};
}

use prelude::*;

outputs! {
    /// The output of a change that has nothing to report but itself.
    pub struct Done {
        pub message: String,
    }
}

impl Done {
    fn new(message: impl Into<String>) -> Result<Self> {
        Ok(Self { message: message.into() })
    }
}

impl Present for Done {
    fn view(&self) -> View {
        View::done(&self.message)
    }
}

/// A secret from standard input, without the line end that `echo` adds.
fn piped_secret(console: &dyn Console, prompt: &str) -> Result<String> {
    let text = match console.piped(true)? {
        Some(bytes) => crate::files::decode(&bytes, "standard input")?,
        None => console.ask_secret(prompt)?,
    };
    Ok(text.trim().replace("\r\n", "\n"))
}
