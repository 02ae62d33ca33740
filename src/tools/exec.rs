//! `exec_command`: runs a shell command.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Output, Tool, ToolContext};
use crate::error::{Code, Error, Result};
use crate::provider::ToolStatus;
use crate::sandbox::{Access, Call, Ending, Outcome, Verdict};
use crate::text;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

/// Linux takes at most 128 KiB in one argument.
const LONGEST_COMMAND: usize = 120_000;

/// The part of the result that is kept for the exit code and the sandbox's notes.
const NOTES_ROOM: usize = 4_000;

pub struct ExecCommand;

#[derive(Deserialize, JsonSchema)]
pub struct ExecArgs {
    pub command: String,
    /// Default: the workspace.
    pub workdir: Option<String>,
    /// Seconds. Default 120, at most 3600.
    pub timeout: Option<f64>,
}

impl Tool for ExecCommand {
    type Args = ExecArgs;
    const NAME: &'static str = "exec_command";
    const DESCRIPTION: &'static str = "Run a bash command; returns its exit code and output. Each call is a new shell \
        with no stdin or terminal. Write only in the workspace and $TMPDIR (not /tmp); other paths and network hosts \
        need the user's approval, which is asked for you. Start a server with background_process.";
    const READ_ONLY: bool = false;

    fn subject(args: &ExecArgs) -> String {
        args.command.clone()
    }

    async fn run(&self, args: ExecArgs, cx: &ToolContext) -> Result<Output> {
        check_command(&args.command)?;
        let timeout = timeout(args.timeout)?;
        let workdir = workdir(args.workdir.as_deref().unwrap_or_default(), cx)?;
        let call = call(&args.command, &workdir, timeout, cx);
        Ok(report(cx.shell.run(&call).await?, timeout, cx.output_limit))
    }
}

pub fn call<'a>(command: &'a str, workdir: &'a Path, timeout: Duration, cx: &'a ToolContext) -> Call<'a> {
    Call {
        command,
        workdir,
        timeout,
        output_limit: cx.output_limit - NOTES_ROOM.min(cx.output_limit / 3),
        policy: &cx.policy,
        gate: &cx.gate,
        secrets: &cx.secrets,
        cancel: &cx.cancel,
        live: &cx.live,
    }
}

pub fn check_command(command: &str) -> Result<()> {
    if command.len() > LONGEST_COMMAND {
        let message = format!("the command is over the limit of {LONGEST_COMMAND} bytes");
        return Err(Error::new(Code::TooLarge, message).hint("write it to a file with write_file, and run that"));
    }
    if command.trim().is_empty() || command.contains('\0') {
        return Err(Error::invalid("the command is empty or holds a NUL character").hint("give a shell command"));
    }
    Ok(())
}

pub fn timeout(seconds: Option<f64>) -> Result<Duration> {
    match seconds {
        None | Some(0.0) => Ok(DEFAULT_TIMEOUT),
        Some(seconds) => duration(seconds.min(LONGEST_TIMEOUT.as_secs_f64())),
    }
}

pub fn duration(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Error::invalid(format!("{seconds} is not a timeout")).hint("give a positive number of seconds"))
}

pub fn workdir(typed: &str, cx: &ToolContext) -> Result<PathBuf> {
    let path = cx.policy.resolve(Path::new(typed));
    if path != cx.policy.workspace
        && let Verdict::Forbid { reason } = cx.policy.judge(&path, Access::Read, &[])
    {
        return Err(Error::new(Code::Denied, reason));
    }
    if !path.is_dir() {
        let message = format!("the working directory {} does not exist, so nothing was run", path.display());
        return Err(Error::new(Code::NotFound, message).hint("give an existing folder as `workdir`"));
    }
    Ok(path)
}

fn report(outcome: Outcome, timeout: Duration, limit: usize) -> Output {
    // The codes that `timeout` and the shell itself use for these endings.
    let (code, summary, why) = match outcome.ending {
        Ending::Exited(code) => (code, format!("exit {code}"), None),
        Ending::TimedOut => {
            let why = format!("Stopped after {timeout:?}. Raise `timeout`, or use background_process.");
            (124, "timed out".into(), Some(why))
        }
        Ending::Cancelled => (130, "interrupted".into(), Some("The user interrupted the command.".into())),
        Ending::Lost => (137, "killed".into(), Some("The process that ran the command was killed.".into())),
    };
    let (status, summary) = match code {
        _ if !outcome.refusals.is_empty() => (ToolStatus::Denied, "denied".into()),
        0 => (ToolStatus::Ok, summary),
        _ => (ToolStatus::Error, summary),
    };
    let notes = notes(why, outcome.refusals, outcome.notes);
    let mut result = format!("exit_code={code}\n{}", outcome.output);
    if !notes.is_empty() && !result.ends_with('\n') {
        result.push('\n');
    }
    result += text::head(&notes, limit.saturating_sub(result.len()));
    Output { status, ..Output::ok(result, summary) }
}

/// What follows a command's output, a line each.
pub fn notes(why: Option<String>, refusals: Vec<Error>, others: Vec<String>) -> String {
    let refusals = refusals.iter().map(|refusal| format!("Denied: {refusal}"));
    why.into_iter().chain(refusals).chain(others).map(|note| format!("[{}]\n", text::plain(&note))).collect()
}
