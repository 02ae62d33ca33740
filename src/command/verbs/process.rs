//! The agent's background processes, from any terminal.

use super::prelude::*;
use crate::command::{Call, rpc};
use crate::engine::{Caller, socket};
use crate::sandbox::Stream;
use crate::sessions::Session;
use crate::tasks::process::log::{self, Line};
use crate::tasks::process::{self, Process};
use crate::view::units;

const DEFAULT_LINES: usize = 200;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Streams {
    Stdout,
    Stderr,
    #[default]
    Both,
}

arguments! {
    /// List the background processes that the agent started.
    pub struct List {
        /// Only this session's: a key, a name or the start of either.
        #[arg(long, short, value_name = "KEY")]
        pub session: Option<String>,
    }

    /// Show a background process's output.
    pub struct Logs {
        /// Its id, or the start of its command.
        pub process: String,
        /// How many lines to show [default: 200].
        #[arg(long = "lines", short = 'n', value_name = "N")]
        pub limit: Option<usize>,
        /// Which output to show.
        #[arg(long, default_value = "both")]
        pub stream: Streams,
        /// Keep showing new lines until it ends.
        #[arg(long, short, conflicts_with = "json")]
        pub follow: bool,
        /// Only what came after an earlier --json result with this cursor.
        #[arg(long, value_name = "CURSOR")]
        pub after: Option<String>,
    }

    /// Stop a background process and its group.
    pub struct Stop {
        /// Its id, or the start of its command.
        pub process: String,
        /// What to send first.
        #[arg(long, ignore_case = true, default_value = "SIGTERM")]
        pub signal: process::Stop,
    }
}

outputs! {
    pub struct Listing {
        pub processes: Vec<Process>,
    }

    pub struct Excerpt {
        pub process: Process,
        pub lines: Vec<Line>,
        pub cursor: String,
        /// The caller asked for more as it comes.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub follow: bool,
    }

    pub struct Ended {
        #[serde(flatten)]
        pub process: Process,
    }
}

/// The session that was named, if any. The agent always gets its own.
pub(super) fn own_or_named(cx: &Context, named: Option<&str>) -> Result<Option<Session>> {
    match &cx.caller {
        Caller::Agent { session_key, .. } => cx.session(session_key).map(Some),
        _ => named.map(|typed| cx.session(typed)).transpose(),
    }
}

async fn find(cx: &Context, typed: &str) -> Result<Process> {
    let session = own_or_named(cx, None)?;
    cx.engine.notice_lost_processes(session.as_ref()).await?;
    process::find(&cx.engine.store()?, session.as_ref(), typed)
}

impl Command for List {
    const SPEC: Spec = Spec::new("process list").reads().for_agent().shortcuts(&[("ps", "--session={session}")]);
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let session = own_or_named(cx, self.session.as_deref())?;
        cx.engine.notice_lost_processes(session.as_ref()).await?;
        Ok(Listing { processes: process::list(&cx.engine.store()?, session.as_ref())? })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        let columns = [
            Column::Number("ID"),
            Column::Whole("STATUS"),
            Column::Number("TIME"),
            Column::Shrinks("COMMAND"),
            Column::Whole("SESSION"),
        ];
        let row = |process: &Process| {
            let (mark, status) = process.standing();
            [
                Cell::plain(process.id),
                Cell::new(format!("{} {status}", mark.text), mark.look),
                Cell::muted(process.duration().map(units::elapsed).unwrap_or_default()),
                Cell::plain(&process.command),
                Cell::muted(&process.session_key),
            ]
        };
        View::table(columns, self.processes.iter().map(row), "The agent has started no background process.")
    }
}

impl Command for Logs {
    const SPEC: Spec = Spec::new("process logs").reads().for_agent();
    type Output = Excerpt;

    async fn run(self, cx: &Context) -> Result<Excerpt> {
        let after = self.after.map(|cursor| cursor.parse()).transpose().map_err(|_| crate::logging::bad_cursor())?;
        let stream = match self.stream {
            Streams::Stdout => Some(Stream::Stdout),
            Streams::Stderr => Some(Stream::Stderr),
            Streams::Both => None,
        };
        // The row is read first, so the log of one that has ended is whole.
        let process = find(cx, &self.process).await?;
        let limit = self.limit.unwrap_or(if after.is_some() { usize::MAX } else { DEFAULT_LINES });
        let lines = log::read(&cx.engine.store()?, process.id, &log::Query { stream, after, limit })?;
        let cursor = lines.last().map(|line| line.number).or(after).unwrap_or(0).to_string();
        Ok(Excerpt { process, lines, cursor, follow: self.follow })
    }
}

impl Present for Excerpt {
    fn view(&self) -> View {
        let lines = match self.lines.as_slice() {
            [] if self.follow => View::Lines(Vec::new()),
            lines => View::Verbatim(lines.iter().flat_map(|line| [&line.text, "\n"]).collect()),
        };
        if self.follow && !self.process.is_running() {
            View::Lines(vec![lines, standing(&self.process)])
        } else {
            lines
        }
    }

    fn action(&self) -> Option<Action> {
        (self.follow && self.process.is_running()).then(|| Action::Follow { cursor: self.cursor.clone() })
    }
}

impl Command for Stop {
    const SPEC: Spec = Spec::new("process stop").for_agent();
    type Output = Ended;

    async fn run(self, cx: &Context) -> Result<Ended> {
        let process = find(cx, &self.process).await?;
        let id = process.id.to_string();
        if cx.engine.is_listening_as(&process.owner) {
            cx.engine.supervisor().stop(process.id, self.signal).await;
        } else if process.is_running() {
            let call = Call::new(&Self { process: id.clone(), ..self })?;
            let sent = async { rpc::send(socket::connect(cx.engine.folders(), &process.owner).await?, &call).await };
            // An engine that left while the call was on its way has ended the process too.
            if let Err(error) = sent.await
                && find(cx, &id).await?.is_running()
            {
                return Err(error);
            }
        }
        Ok(Ended { process: find(cx, &id).await? })
    }
}

impl Present for Ended {
    fn view(&self) -> View {
        standing(&self.process)
    }
}

fn standing(process: &Process) -> View {
    let (mark, status) = process.standing();
    View::Text(vec![mark, Span::new(format!(" Process {}: {status}", process.id), Role::Text)])
}
