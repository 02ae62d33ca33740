//! `execute_code`: runs Python as a command, so that the same sandbox and approvals hold.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{ExecArgs, ExecCommand, Output, Tool, ToolContext};
use crate::error::{Error, Result};

pub struct ExecuteCode;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    code: String,
    /// Seconds. Default 120, at most 3600.
    timeout: Option<f64>,
}

impl Tool for ExecuteCode {
    type Args = Args;
    const NAME: &'static str = "execute_code";
    const DESCRIPTION: &'static str = "Run a Python 3 script in the workspace, to calculate or analyse data; returns \
        what it prints. Nothing is kept between calls. It has the limits of exec_command.";
    const READ_ONLY: bool = false;

    fn subject(args: &Args) -> String {
        args.code.clone()
    }

    async fn run(&self, Args { code, timeout }: Args, cx: &ToolContext) -> Result<Output> {
        if code.trim().is_empty() {
            return Err(Error::invalid("there is no code").hint("give a Python script as `code`"));
        }
        // A here-document needs no quoting, so an approval shows the code as it was written.
        let marks =
            std::iter::once("PYTHON".into()).chain(std::iter::repeat_with(|| format!("PYTHON_{}", fastrand::u64(..))));
        let end = marks.into_iter().find(|mark: &String| !code.contains(mark)).unwrap_or_default();
        // Unbuffered, so that a timeout loses no output; and no `__pycache__` in the workspace.
        let command = format!("python3 -u -B - <<'{end}'\n{code}\n{end}");
        ExecCommand.run(ExecArgs { command, workdir: None, timeout }, cx).await
    }
}
