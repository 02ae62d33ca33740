//! `background_process` and `process`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::log::{self, Query};
use super::supervisor::{Handle, PAUSE};
use super::{Process, Status, Stop};
use crate::approvals::{Mode, Request, Subject};
use crate::error::{Code, Error, IoContext, Result};
use crate::provider::ToolStatus;
use crate::sandbox::{Ending, Posture};
use crate::sync::{lock, unless_cancelled};
use crate::tasks::Tasks;
use crate::text::{count, fit, one_line};
use crate::tools::{Output, Tool, ToolContext, exec};
use crate::view::units;

const MOST_RUNNING: usize = 16;
/// How long a start is watched, so that one which fails at once is reported, and retried after an approval.
const START: Duration = Duration::from_secs(1);
const USUAL_LINES: usize = 200;
const MOST_BYTES: usize = 20_000;
const WRITE_PATIENCE: Duration = Duration::from_secs(5);

pub struct StartTool(pub Tasks);

#[derive(Deserialize, JsonSchema)]
pub struct StartArgs {
    command: String,
    /// Default: the workspace.
    workdir: Option<String>,
    /// Seconds after which it is stopped. Default: never.
    timeout: Option<f64>,
}

impl Tool for StartTool {
    type Args = StartArgs;
    const NAME: &'static str = "background_process";
    const DESCRIPTION: &'static str = "Start a server, watcher or long build in the background, with the limits of \
        exec_command. Returns its id for the `process` tool. It ends when agentos exits.";
    const READ_ONLY: bool = false;

    fn subject(args: &StartArgs) -> String {
        args.command.clone()
    }

    async fn run(&self, args: StartArgs, cx: &ToolContext) -> Result<Output> {
        let Self(tasks) = self;
        exec::check_command(&args.command)?;
        let limit = args.timeout.filter(|seconds| *seconds != 0.0).map(exec::duration).transpose()?;
        let workdir = exec::workdir(args.workdir.as_deref().unwrap_or_default(), cx)?;
        if tasks.own_processes()?.iter().filter(|process| process.is_running()).count() >= MOST_RUNNING {
            return Err(Error::new(Code::Conflict, format!("{MOST_RUNNING} processes are running already"))
                .hint("stop one with the `process` tool"));
        }
        let (outcome, job) = cx.shell.start(&exec::call(&args.command, &workdir, START, cx)).await?;
        let job = job.filter(|_| !cx.cancel.is_cancelled()).ok_or_else(Error::interrupted)?;
        let (id, handle) = tasks.adopt(job, &args.command, limit, cx.secrets.clone())?;
        match outcome.ending {
            Ending::TimedOut if outcome.output.is_empty() => {}
            Ending::TimedOut => drop(timeout(2 * PAUSE, handle.stored.clone().changed()).await),
            _ => handle.ended().await,
        }
        let mut output = tasks.report(id, Some(&handle), None, USUAL_LINES)?;
        if !outcome.refusals.is_empty() {
            output.status = ToolStatus::Denied;
        }
        output.text += &exec::notes(None, outcome.refusals, outcome.notes);
        Ok(output)
    }
}

pub struct ManageTool(pub Tasks);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    #[serde(alias = "log", alias = "poll")]
    Logs,
    Wait,
    Write,
    Eof,
    #[serde(alias = "kill")]
    Stop,
}
crate::text::display_as_serialized!(Action);

#[derive(Deserialize, JsonSchema)]
pub struct ManageArgs {
    action: Action,
    #[serde(alias = "session_id")]
    #[schemars(with = "Option<i64>")]
    id: Option<serde_json::Value>,
    /// write: text for its standard input; end a line with \n. wait: return once a new line holds this.
    data: Option<String>,
    /// logs: the first line's number. Default: the latest lines.
    offset: Option<i64>,
    /// The most lines. Default 200.
    limit: Option<usize>,
    /// wait: seconds. Default 120.
    timeout: Option<f64>,
}

impl ManageArgs {
    fn id(&self) -> Option<String> {
        self.id.as_ref().map(|id| id.as_str().map_or_else(|| id.to_string(), Into::into))
    }
}

impl Tool for ManageTool {
    type Args = ManageArgs;
    const NAME: &'static str = "process";
    const DESCRIPTION: &'static str = "Manage what background_process started: list, read logs, wait for its end or \
        for some output, write to its input, close that (eof), or stop it.";
    const READ_ONLY: bool = false;
    const NAMES_ITS_WRITES: bool = true;

    fn subject(args: &ManageArgs) -> String {
        format!("{} {}", args.action, args.id().unwrap_or_default()).trim_end().into()
    }

    async fn run(&self, args: ManageArgs, cx: &ToolContext) -> Result<Output> {
        let Self(tasks) = self;
        if args.action == Action::List {
            let all = tasks.own_processes()?;
            let rows =
                all.iter().map(|process| format!("{}: {}\n", heading(process), fit(&one_line(&process.command), 200)));
            let summary = count(all.len(), "process");
            return Ok(Output::ok(format!("{summary}\n{}", rows.collect::<String>()), summary));
        }
        let typed = args.id().ok_or_else(|| Error::invalid("which process?").hint("give its `id`"))?;
        let process = super::find(&tasks.store, Some(&tasks.session), &typed)?;
        let id = process.id;
        let (handle, data) = (tasks.processes.handle(id), args.data.as_deref().unwrap_or_default());
        let act = async {
            match (args.action, &handle) {
                (Action::Logs, _) => {}
                (_, None) if process.is_running() => {
                    return Err(Error::new(Code::Conflict, format!("process {id} belongs to another agentos"))
                        .hint(format!("you can read its logs, or run `agentos process stop {id}`")));
                }
                (Action::Stop, _) => tasks.processes.stop(id, Stop::Terminate).await,
                (Action::Wait, Some(handle)) => {
                    timeout(exec::timeout(args.timeout)?, tasks.wait(id, handle, data)).await.unwrap_or(Ok(()))?
                }
                (Action::Write, Some(handle)) => write(id, handle, data, cx).await?,
                (Action::Eof, Some(handle)) => drop(handle.input.lock().await.take()),
                (Action::Write | Action::Eof, None) => {
                    return Err(
                        Error::new(Code::Conflict, format!("process {id} is not running")).hint("start it again")
                    );
                }
                _ => {}
            }
            Ok(())
        };
        unless_cancelled(&cx.cancel, act).await?;
        let unread = handle.as_deref().filter(|_| args.action != Action::Logs);
        let report = tasks.report(id, unread, args.offset, args.limit.unwrap_or(USUAL_LINES))?;
        // A failure of the process is no failure of a look at it.
        Ok(if args.action == Action::Wait { report } else { Output { status: ToolStatus::Ok, ..report } })
    }
}

/// Input can be a command too, so it asks wherever a command would.
async fn write(id: i64, handle: &Handle, data: &str, cx: &ToolContext) -> Result<()> {
    if data.is_empty() {
        return Err(Error::invalid("there is nothing to write").hint("give the text as `data`"));
    }
    let flag = match cx.gate.mode() {
        Mode::ReadOnly => {
            return Err(Error::new(Code::Denied, "this session is read-only, so a process cannot be given input")
                .hint("ask the operator to switch modes"));
        }
        _ if !handle.is_confined && matches!(cx.policy.posture, Posture::On | Posture::Ask) => {
            Some("--permissions bypass")
        }
        Mode::AskFirst => Some("--mode default"),
        _ => None,
    };
    if let Some(flag) = flag {
        let (reason, subject) =
            (format!("The agent wants to type this into process {id}."), Subject::Command(data.into()));
        cx.gate.require(Request { reason, subject, grants: Vec::new(), headless_flag: flag.into() }).await?;
    }
    let mut input = handle.input.lock().await;
    let input =
        input.as_mut().ok_or_else(|| Error::new(Code::Conflict, format!("the input of process {id} is closed")))?;
    let stuck = |_| Error::new(Code::Timeout, format!("process {id} is not reading, so it got only part of the text"));
    timeout(WRITE_PATIENCE, input.write_all(data.as_bytes())).await.map_err(stuck)?.cannot("write to process", id)
}

fn heading(process: &Process) -> String {
    let time = process.duration().map(|time| format!(" after {}", units::elapsed(time))).unwrap_or_default();
    format!("Process {}, {}{time}", process.id, process.standing().1)
}

impl Tasks {
    fn own_processes(&self) -> Result<Vec<Process>> {
        super::list(&self.store, Some(&self.session))
    }

    /// Until the process ends, or writes a line with `text` that the agent has not been given.
    async fn wait(&self, id: i64, handle: &Handle, text: &str) -> Result<()> {
        let (mut stored, mut after) = (handle.stored.clone(), *lock(&handle.read_to));
        loop {
            let limit = if text.is_empty() { 0 } else { usize::MAX };
            let lines = log::read(&self.store, id, &Query { stream: None, after: Some(after), limit })?;
            after = lines.last().map_or(after, |line| line.number);
            if lines.iter().any(|line| line.text.contains(text)) || stored.changed().await.is_err() {
                return Ok(());
            }
        }
    }

    /// How a process stands, and its lines from `offset` on or else its latest. With `unread`, only those that are new.
    fn report(&self, id: i64, unread: Option<&Handle>, offset: Option<i64>, limit: usize) -> Result<Output> {
        let process = super::find(&self.store, Some(&self.session), &id.to_string())?;
        let after = offset.map(|first| first.saturating_sub(1));
        let mut lines = log::read(&self.store, id, &Query { stream: None, after, limit })?;
        if let Some((handle, last)) = unread.zip(lines.last()).filter(|_| offset.is_none()) {
            let known = std::mem::replace(&mut *lock(&handle.read_to), last.number);
            lines.retain(|line| line.number > known);
        }
        let mut room = MOST_BYTES;
        let fits = |line: &&log::Line| room.checked_sub(line.text.len() + 1).inspect(|left| room = *left).is_some();
        let shown = match offset {
            Some(_) => lines.get(..lines.iter().take_while(fits).count()),
            None => lines.get(lines.len() - lines.iter().rev().take_while(fits).count()..),
        };
        let shown = shown.unwrap_or_default();
        let range =
            shown.first().zip(shown.last()).map(|(first, last)| format!("Lines {} to {}:", first.number, last.number));
        let mut text = format!("{}. {}\n", heading(&process), range.unwrap_or("No new output.".into()));
        text.extend(shown.iter().flat_map(|line| [line.text.as_str(), "\n"]));
        let is_well = matches!(
            (process.status, process.exit_code),
            (Status::Running | Status::Stopped, _) | (Status::Exited, Some(0))
        );
        let status = if is_well { ToolStatus::Ok } else { ToolStatus::Error };
        Ok(Output { status, ..Output::ok(text, format!("process {id}, {}", process.standing().1)) })
    }
}
