//! `agent`: one turn.

use std::time::Duration;

use super::prelude::*;
use crate::agent::{AnswerSchema, Report, attach};
use crate::approvals::{Grant, Mode};
use crate::engine::{Permissions, TurnRequest, real_folder};
use crate::sandbox::normalize_host;
use crate::sessions::{Attachment, Content, Filter, Prompt, Session};

arguments! {
    // What `agent` and `chat` both take.
    pub struct SessionFlags {
        /// Continue this session: a key, a name or the start of either.
        #[arg(long, short, alias = "session-id", value_name = "KEY")]
        pub session: Option<String>,
        /// Continue the latest session of this workspace.
        #[arg(long = "continue", short, conflicts_with = "session")]
        #[serde(rename = "continue")]
        pub continue_latest: bool,
        /// The folder to work in, in place of the current one or the session's own.
        #[arg(long, value_name = "DIR")]
        pub workspace: Option<PathBuf>,
        /// The model, in place of the configured one.
        #[arg(long)]
        pub model: Option<String>,
        /// How much the agent may do unasked.
        #[arg(long)]
        pub mode: Option<Mode>,
        /// Start in plan mode: read-only until you approve the agent's plan.
        #[arg(long)]
        pub plan: bool,
        /// How commands are confined, for this run.
        #[arg(long)]
        pub permissions: Option<Permissions>,
        /// Let the agent write in this folder too.
        #[arg(long, value_name = "DIR")]
        pub add_dir: Vec<PathBuf>,
        /// Let commands reach this host without asking.
        #[arg(long, value_name = "HOST")]
        pub allow_host: Vec<String>,
        /// Let the agent call this MCP tool without asking; 'SERVER__*' is all of a server's.
        #[arg(long, value_name = "TOOL")]
        pub allow_tool: Vec<String>,
    }

    /// Run one turn without the TUI.
    ///
    /// The answer streams to standard output, and progress to standard error. Text that is piped in is joined to the
    /// message. The run is saved as a session.
    pub struct Agent {
        /// What to ask.
        #[arg(long, short, short_alias = 'q', alias = "query", value_name = "TEXT", allow_hyphen_values = true)]
        pub message: Option<String>,
        /// Attach a text file or an image.
        #[arg(long, short, value_name = "PATH")]
        pub file: Vec<PathBuf>,
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: SessionFlags,
        /// Answer with JSON that is valid under this JSON Schema, or fail.
        #[arg(long, value_name = "FILE")]
        pub schema: Option<PathBuf>,
        /// Make the file tools ask before they read outside the workspace.
        #[arg(long)]
        pub workspace_strict: bool,
        /// Stop after this long; 0 for no limit.
        #[arg(long, short = 'T', value_name = "SECONDS", value_parser = seconds)]
        pub timeout: Option<Duration>,
        /// Stop after this many model calls; 0 for no limit.
        #[arg(long, value_name = "N")]
        pub max_iterations: Option<u32>,
        /// Let the agent read and plan, but run no command and change no file.
        #[arg(long)]
        pub dry_run: bool,
        /// With nobody at a terminal, wait for answers from `agentos approvals` in place of denying.
        #[arg(long)]
        pub wait_for_answers: bool,
        /// Wait for standard input, however long it is silent.
        #[arg(long)]
        pub stdin: bool,
        /// Do not read standard input.
        #[arg(long, conflicts_with = "stdin")]
        pub no_stdin: bool,
        /// Workspace files that the message names with `@`.
        #[arg(skip)]
        pub mention: Vec<String>,
        #[arg(skip)]
        pub piped: Option<Attachment>,
        #[arg(skip)]
        pub attended: bool,
        #[arg(skip)]
        pub output_is_final: bool,
    }
}

fn seconds(typed: &str) -> Result<Duration, String> {
    let seconds = typed.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| "give a number of seconds, such as 600".into())
}

impl SessionFlags {
    /// The session to continue, if any was asked for.
    pub(super) fn existing_session(&self, cx: &Context) -> Result<Option<Session>> {
        if !self.continue_latest {
            return self.session.as_deref().map(|typed| cx.session(typed)).transpose();
        }
        let workspace = cx.workspace(self.workspace.as_deref())?;
        let latest = cx.engine.sessions()?.list(&Filter { workspace: Some(&workspace), ..Filter::default() }, 1)?.pop();
        let latest = latest.ok_or_else(|| {
            Error::new(Code::NotFound, format!("no session was found in {}", workspace.display()))
                .hint("leave out --continue to start one, or pick one from `agentos sessions list`")
        })?;
        cx.session(&latest.key).map(Some)
    }

    /// Where to work: the folder that was named, else the session's own, else the caller's.
    pub(super) fn folder(&self, session: Option<&Session>, cx: &Context) -> Result<PathBuf> {
        let folder = self.workspace.as_deref().or(session.map(|session| session.workspace.as_path()));
        cx.workspace(folder).map_err(|error| error.hint("name the folder to work in with --workspace"))
    }

    pub(super) fn grants(&self, cx: &Context) -> Result<Vec<Grant>> {
        let folders = self.add_dir.iter().map(|dir| real_folder(&cx.path(dir)).map(Grant::Write));
        let tools = self.allow_tool.iter().map(|name| Ok(Grant::Tool(name.clone())));
        folders.chain(tools).chain(self.allow_host.iter().map(|host| normalize_host(host).map(Grant::Host))).collect()
    }
}

outputs! {
    #[serde(tag = "status")]
    pub enum Answered {
        Ok(Report),
    }
}

impl Present for Answered {
    fn view(&self) -> View {
        let Self::Ok(report) = self;
        View::Markdown(report.text.clone())
    }
}

impl Command for Agent {
    const SPEC: Spec = Spec::new("agent").streams().private(&["message", "piped", "outputIsFinal"]);
    type Output = Answered;

    fn gather(&mut self, console: &dyn Console) -> Result<()> {
        let piped = if self.no_stdin { None } else { console.piped(self.stdin)? };
        self.piped = piped
            .filter(|bytes| !bytes.trim_ascii().is_empty())
            .map(|bytes| attach::from_bytes(&bytes, "stdin"))
            .transpose()?;
        (self.attended, self.output_is_final) = (console.is_attended(), console.output_is_final());
        Ok(())
    }

    async fn run(self, cx: &Context) -> Result<Answered> {
        let session = self.flags.existing_session(cx)?;
        let workspace = self.flags.folder(session.as_ref(), cx)?;
        let mut files = self.file.iter().map(|path| attach::file(&cx.path(path), path)).collect::<Result<Vec<_>>>()?;
        files.extend(mentioned(cx, &workspace, &self.mention)?);
        let request = TurnRequest {
            workspace,
            session,
            prompt: prompt(self.message, self.piped, files)?,
            grants: self.flags.grants(cx)?,
            model: self.flags.model,
            mode: self.flags.mode,
            plan: self.flags.plan,
            parent: None,
            permissions: self.flags.permissions,
            strict_reads: self.workspace_strict,
            timeout: self.timeout.filter(|limit| !limit.is_zero()),
            max_steps: self.max_iterations,
            dry_run: self.dry_run,
            attended: self.attended || self.wait_for_answers,
            output_is_final: self.output_is_final,
            schema: self.schema.map(|path| AnswerSchema::read(&cx.path(&path), &path)).transpose()?,
        };
        cx.engine.run_turn(request).await.inspect(|report| cx.note("session", &report.session_key)).map(Answered::Ok)
    }
}

pub(super) fn mentioned(cx: &Context, workspace: &std::path::Path, names: &[String]) -> Result<Vec<Attachment>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let config = cx.engine.config(Some(workspace))?;
    let policy = cx.engine.policy(&config.settings, workspace, Some(Permissions::Restricted))?;
    Ok(names.iter().filter_map(|name| attach::mentioned(name, &policy)).collect())
}

/// Piped text is the message when there is no other.
fn prompt(message: Option<String>, piped: Option<Attachment>, files: Vec<Attachment>) -> Result<Prompt> {
    match (message.filter(|text| !text.trim().is_empty()), piped) {
        (None, Some(Attachment { content: Content::Text(text), .. })) => Ok(Prompt { text, attachments: files }),
        (None, None) if files.is_empty() => {
            Err(Error::invalid("there is no message").hint("pass -m TEXT, or pipe text in"))
        }
        (text, piped) => {
            Ok(Prompt { text: text.unwrap_or_default(), attachments: piped.into_iter().chain(files).collect() })
        }
    }
}
