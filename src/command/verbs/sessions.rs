//! Listing, reading, naming, stopping and deleting sessions.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::Done;
use super::prelude::*;
use crate::provider::ToolStatus;
use crate::sessions::{Body, Entry, Filter, Hit, Session, Status, Subagent, ToolRecord, transcript};
use crate::text::{count, fit, one_line};
use crate::usage::{self, Totals};
use crate::view::{Look, units};

const DEFAULT_LIMIT: usize = 50;

arguments! {
    /// List sessions, latest first.
    pub struct List {
        /// Only those with this in their name, key, first message or model.
        #[arg(long, value_name = "TEXT")]
        pub search: Option<String>,
        /// Only this agent's.
        #[arg(long)]
        pub agent: Option<String>,
        /// Only those in this state.
        #[arg(long)]
        pub status: Option<Status>,
        /// Only this channel's, such as cli or subagent.
        #[arg(long)]
        pub channel: Option<String>,
        /// Only those active since a date, a time, or a span such as 2h or 7d.
        #[arg(long, value_name = "WHEN", value_parser = since)]
        pub since: Option<Timestamp>,
        /// The most to show [default: 50].
        #[arg(long, short = 'n')]
        pub limit: Option<usize>,
    }

    /// Show a session and its transcript.
    pub struct Show {
        /// A key, a name or the start of either.
        pub session: String,
        /// How many of the latest entries to show [default: 200].
        #[arg(long, short = 'n')]
        pub limit: Option<u32>,
        /// Show the entries before this one, by its id.
        #[arg(long, value_name = "ID")]
        pub before: Option<i64>,
    }

    /// Search every transcript for words.
    pub struct Search {
        /// A message or tool call must hold them all.
        #[arg(required = true)]
        pub words: Vec<String>,
        /// The most sessions to show [default: 50].
        #[arg(long, short = 'n')]
        pub limit: Option<usize>,
    }

    /// Name a session.
    pub struct Rename {
        /// A key, a name or the start of either.
        pub session: String,
        /// One line of up to 120 characters.
        #[arg(required_unless_present = "clear")]
        pub name: Option<String>,
        /// With no name given, return to the automatic title.
        #[arg(long)]
        pub clear: bool,
    }

    /// Stop a session's running turn, in whichever process runs it.
    pub struct Abort {
        /// A key, a name or the start of either.
        pub session: String,
    }

    /// Delete a session and its transcript.
    pub struct Delete {
        /// A key, a name or the start of either.
        pub session: String,
    }
}

fn since(typed: &str) -> Result<Timestamp, String> {
    let local = || typed.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let span_ago = || ZonedDateTime::now().checked_sub(typed.parse::<jiff::Span>().ok()?.abs()).ok();
    let time = typed.parse().ok().or_else(|| local().or_else(span_ago).map(|time| time.timestamp()));
    time.ok_or_else(|| "give a date such as 2027-01-31, an RFC 3339 time, or a span such as 2h".into())
}

outputs! {
    pub struct Listing {
        pub sessions: Vec<Session>,
    }

    pub struct Matches {
        pub sessions: Vec<Hit>,
    }

    pub struct Transcript {
        #[serde(flatten)]
        pub session: Session,
        #[serde(flatten)]
        pub totals: Totals,
        pub messages: Vec<Entry>,
        /// There are earlier entries than these.
        pub has_more: bool,
    }

    pub struct Aborted {
        pub key: String,
        /// False when no turn was running.
        pub aborted: bool,
    }
}

impl Command for List {
    const SPEC: Spec = Spec::new("sessions list").reads().for_agent().shortcuts(&[("sessions", "{args}")]);
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let (search, agent, channel) = (self.search.as_deref(), self.agent.as_deref(), self.channel.as_deref());
        let (status, since, workspace) = (self.status, self.since, cx.scope());
        let filter = Filter { search, agent, channel, status, since, workspace, subagents_of: None };
        Ok(Listing { sessions: cx.engine.sessions()?.list(&filter, self.limit.unwrap_or(DEFAULT_LIMIT))? })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        use Column::*;
        let rows = self.sessions.iter().map(|session| {
            let role = match session.status {
                Status::Running => Role::Accent,
                Status::Done => Role::Muted,
                Status::Failed => Role::Danger,
                Status::Interrupted => Role::Warning,
            };
            [
                Cell::muted(&session.key),
                Cell::plain(&session.title),
                Cell::new(session.status, role),
                Cell::muted(units::ago(session.updated_at, Timestamp::now())),
                Cell::muted(session.message_count),
            ]
        });
        let columns = [Whole("KEY"), Shrinks("TITLE"), Whole("STATUS"), Number("ACTIVE"), Number("MSGS")];
        View::table(columns, rows, "No sessions found.")
    }
}

impl Command for Search {
    const SPEC: Spec = Spec::new("sessions search").reads().for_agent().shortcuts(&[("search", "-- {text}")]);
    type Output = Matches;

    async fn run(self, cx: &Context) -> Result<Matches> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        Ok(Matches { sessions: cx.engine.sessions()?.search(&self.words.join(" "), cx.scope(), limit)? })
    }
}

impl Present for Matches {
    fn view(&self) -> View {
        let row = |hit: &Hit| {
            [Cell::muted(&hit.session.key), Cell::plain(fit(&hit.session.title, 20)), Cell::plain(&hit.snippet)]
        };
        let columns = [Column::Whole("KEY"), Column::Shrinks("TITLE"), Column::Shrinks("MATCH")];
        View::table(columns, self.sessions.iter().map(row), "Nothing matches.")
    }
}

impl Transcript {
    pub(super) fn read(cx: &Context, typed: &str, before: Option<i64>, limit: Option<u32>) -> Result<Self> {
        let session = cx.session(typed)?;
        cx.engine.store()?.read(|db| {
            let limit = limit.map_or(usize::MAX, |limit| limit as usize);
            let (messages, has_more) = transcript::latest(db, session.id, before, limit, |_| 1)?;
            Ok(Self { totals: usage::totals(db, &session.key)?, session, messages, has_more })
        })
    }
}

impl Command for Show {
    const SPEC: Spec = Spec::new("sessions show").reads().for_agent();
    type Output = Transcript;

    async fn run(self, cx: &Context) -> Result<Transcript> {
        Transcript::read(cx, &self.session, self.before, Some(self.limit.unwrap_or(200)))
    }
}

impl Present for Transcript {
    fn view(&self) -> View {
        let header = View::Fields(session_fields(&self.session, &self.totals));
        let earlier = self.messages.first().filter(|_| self.has_more);
        let earlier = earlier.map(|first| View::muted(format!("Earlier entries: add --before {}", first.id)));
        View::Sections([header].into_iter().chain(earlier).chain(self.messages.iter().flat_map(entry_views)).collect())
    }
}

fn entry_views(entry: &Entry) -> Vec<View> {
    match &entry.body {
        Body::User(prompt) => {
            let attached = prompt.attachments.iter().map(|file| Span::new(format!("\n+ {}", file.name), Role::Muted));
            let said = [Span::new("▌ ", Role::Accent), Span::new(&prompt.text, Look::default().bold())];
            vec![View::Text(said.into_iter().chain(attached).collect())]
        }
        Body::Assistant(answer) => vec![View::Markdown(answer.reply.text.clone())],
        Body::Tool(record) => {
            let lines = [tool_line(record)].into_iter().chain(record.subagents.iter().map(subagent_line));
            [View::Lines(lines.collect())].into_iter().chain(record.diff.clone().map(View::Diff)).collect()
        }
        Body::Card(card) => vec![card.view()],
        Body::Notice { message } => vec![View::muted(message)],
        Body::Compaction(compaction) => {
            vec![View::muted(compaction.notice()), View::Markdown(compaction.summary.clone())]
        }
        Body::Failure(error) => vec![View::error(error)],
    }
}

pub fn tool_line(record: &ToolRecord) -> View {
    let call = Span::new(format!(" {} {}", one_line(&record.name), fit(&one_line(&record.subject), 160)), Role::Text);
    View::Text(vec![status_mark(record.result.status), call, Span::new(format!(" · {}", record.summary), Role::Muted)])
}

pub fn subagent_line(subagent: &Subagent) -> View {
    let title = Span::new(format!(" subagent {}", fit(&subagent.title, 60)), Role::Text);
    let about = Span::new(format!(" · {} · {}", subagent.summary, subagent.key), Role::Muted);
    View::Text(vec![subagent_mark(subagent.status), title, about])
}

pub fn subagent_mark(status: Status) -> Span {
    match status {
        Status::Running => Span::new("●", Role::Accent),
        Status::Done => status_mark(ToolStatus::Ok),
        Status::Failed => status_mark(ToolStatus::Error),
        Status::Interrupted => status_mark(ToolStatus::Denied),
    }
}

/// How a tool call ended, as a glyph that needs no colour.
pub fn status_mark(status: ToolStatus) -> Span {
    match status {
        ToolStatus::Ok => Span::new("✓", Role::Success),
        ToolStatus::Error => Span::new("×", Role::Danger),
        ToolStatus::Denied => Span::new("⊘", Role::Warning),
    }
}

pub(super) fn session_fields(session: &Session, Totals { usage, context }: &Totals) -> Vec<(String, String)> {
    let (used, window) = (units::tokens(context.tokens), context.window.map(units::tokens));
    let [input, output, cached] =
        [usage.tokens.input_tokens, usage.tokens.output_tokens, usage.tokens.cache_read_tokens].map(units::tokens);
    let fields = [
        ("Title", Some(session.title.clone()).filter(|title| !title.is_empty())),
        ("Key", Some(session.key.clone())),
        ("Status", Some(format!("{}, {}", session.status, count(session.message_count as usize, "message")))),
        ("Workspace", Some(session.workspace.display().to_string())),
        (if session.is_subagent() { "Subagent of" } else { "Forked from" }, session.parent_key.clone()),
        ("Context", Some(window.map_or(format!("{used} tokens"), |window| format!("{used} of {window} tokens")))),
        (
            "Tokens",
            Some(format!(
                "{input} in, {cached} cached, {output} out{}",
                if usage.tokens.estimated { " (estimated)" } else { "" }
            )),
        ),
        ("Cost", usage.cost_label().or(Some("unknown".into()))),
        ("Mode", Some(format!("{}{}", session.mode, if session.planning { ", in plan mode" } else { "" }))),
        ("Model", session.model.clone()),
    ];
    fields.into_iter().filter_map(|(label, value)| Some((label.into(), value?))).collect()
}

impl Command for Rename {
    const SPEC: Spec = Spec::new("sessions rename").for_agent().shortcuts(&[("rename", "--clear {session} -- {text}")]);
    type Output = Session;

    async fn run(self, cx: &Context) -> Result<Session> {
        cx.engine.sessions()?.rename(&cx.session(&self.session)?, &self.name.unwrap_or_default())
    }
}

impl Present for Session {
    fn view(&self) -> View {
        View::done(format!("{} is titled “{}”", self.key, self.title))
    }
}

impl Command for Abort {
    const SPEC: Spec = Spec::new("sessions abort");
    type Output = Aborted;

    async fn run(self, cx: &Context) -> Result<Aborted> {
        let session = cx.session(&self.session)?;
        if let Some(aborted) = cx.run_in_owner(&session, &Self { session: session.key.clone() }).await? {
            return Ok(aborted);
        }
        let ended = cx.engine.live_if_any(&session.key).and_then(|live| live.interrupt());
        if let Some(ended) = &ended {
            ended.cancelled().await;
        }
        Ok(Aborted { key: session.key, aborted: ended.is_some() })
    }
}

impl Present for Aborted {
    fn view(&self) -> View {
        if self.aborted {
            View::done(format!("Stopped {}", self.key))
        } else {
            View::muted(format!("{} was not running.", self.key))
        }
    }
}

impl Command for Delete {
    const SPEC: Spec = Spec::new("sessions delete").confirms().shortcuts(&[("delete", "-- {text}")]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let session = cx.session(&self.session)?;
        let messages = count(session.message_count as usize, "message");
        cx.confirm(format!("Delete “{}” ({}) and its {messages}?", fit(&session.title, 40), session.key))?;
        cx.engine.sessions()?.delete(&session)?;
        cx.engine.release(&session.key);
        Done::new(format!("Deleted {}", session.key))
    }
}
