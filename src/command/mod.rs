//! Every verb, declared once. A declaration yields the CLI verb, `--json`, the slash command, the RPC method,
//! completions and the reference page.

mod agent_tool;
mod dispatch;
pub mod parse;
pub mod registry;
pub mod rpc;
mod spec;
pub mod verbs;

use std::path::PathBuf;

pub use dispatch::{Call, Client, Context, Output, start_engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use spec::{Access, Reach, Spec};

use crate::error::{Code, Error, Result};
use crate::view::View;

/// A verb's arguments. The doc comments on the struct and its fields are its help.
pub trait Command: clap::Args + Serialize + DeserializeOwned + Send + 'static {
    const SPEC: Spec;
    type Output: Present + Serialize + DeserializeOwned + Send;

    /// Fills in arguments from the caller's terminal or pipe. It runs in the caller's process, before dispatch.
    fn gather(&mut self, _console: &dyn Console) -> Result<()> {
        Ok(())
    }

    fn run(self, cx: &Context) -> impl Future<Output = Result<Self::Output>> + Send;

    /// For a check or a batch: an error if its report holds failures. The report is shown either way.
    fn verdict(_output: &Output) -> Result<()> {
        Ok(())
    }
}

/// How an output is shown to people.
pub trait Present {
    fn view(&self) -> View;

    fn action(&self) -> Option<Action> {
        None
    }
}

/// What an output asks the surface to do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    OpenChat {
        session_key: String,
    },
    /// Send this message in this session.
    Say {
        session_key: String,
        message: String,
    },
    OpenSetup,
    Edit {
        path: PathBuf,
    },
    /// Call again for what comes after the cursor.
    Follow {
        cursor: String,
    },
    Quit,
}

/// The caller's standard input and terminal. The defaults describe a caller that has neither.
pub trait Console {
    /// What is piped in, if anything is. With `wait`, a pipe may stay silent for any time.
    fn piped(&self, _wait: bool) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Reads a line without showing it.
    fn ask_secret(&self, _prompt: &str) -> Result<String> {
        Err(Error::new(Code::NoTerminal, "there is no terminal to type the value in"))
    }

    /// Whether a person is there to answer.
    fn is_attended(&self) -> bool {
        false
    }

    /// Whether a program reads the output, as with `--json`.
    fn is_program(&self) -> bool {
        false
    }

    /// Whether streamed text goes where it cannot be taken back.
    fn output_is_final(&self) -> bool {
        false
    }
}

pub struct NoConsole;
impl Console for NoConsole {}

/// Declares a verb's arguments, for the command line and for JSON alike.
macro_rules! arguments {
    ($($declaration:item)*) => {$(
        #[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        $declaration
    )*};
}

/// Declares what a verb returns.
macro_rules! outputs {
    ($($declaration:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        $declaration
    )*};
}
use {arguments, outputs};
