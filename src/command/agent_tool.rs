//! The one tool through which the model runs the workstation. Help on demand keeps every request small.

use schemars::JsonSchema;
use serde::Deserialize;

use super::parse::{self, Parsed};
use super::{Client, NoConsole};
use crate::error::Result;
use crate::text::count;
use crate::tools::{Output, Tool, ToolContext};
use crate::view::{Page, Row};

pub(super) struct AgentosTool(pub Client);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// A command line, such as `sessions search deploy`.
    command: String,
}

impl Tool for AgentosTool {
    type Args = Args;
    const NAME: &'static str = "agentos";
    const DESCRIPTION: &'static str = "Run a command of this workstation: past sessions, settings, sandbox status. \
                                       `help` lists what you may run, and `COMMAND --help` explains one.";
    const READ_ONLY: bool = false;
    const NAMES_ITS_WRITES: bool = true;

    fn subject(args: &Args) -> String {
        args.command.clone()
    }

    async fn run(&self, args: Args, _cx: &ToolContext) -> Result<Output> {
        let words = parse::split(&args.command)?;
        let text = match parse::parse(words.strip_prefix(&["agentos".to_owned()]).unwrap_or(&words))? {
            Parsed::Text(help) => help,
            Parsed::Verb(invocation) => {
                let output = self.0.send(invocation.agent_call(&NoConsole)?).await?;
                if invocation.flags.json {
                    output.json().into()
                } else {
                    let rows = (invocation.verb.present)(&output)?.0.rows(Page { width: 200, wraps: false });
                    rows.iter().map(Row::text).collect::<Vec<_>>().join("\n")
                }
            }
        };
        let summary = count(text.lines().count(), "line");
        Ok(Output::ok(text, summary))
    }
}
