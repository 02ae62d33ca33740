//! The application log, its errors, and the audit trail.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::prelude::*;
use crate::audit::{self, Record};
use crate::logging::{self, Line, LogLevel};
use crate::text::one_line;

const DEFAULT_LIMIT: u32 = 100;

arguments! {
    // What all three take.
    pub struct Tail {
        /// Only lines that hold this text.
        #[arg(long, value_name = "TEXT")]
        pub search: Option<String>,
        /// How many of the latest to show [default: 100].
        #[arg(long, short = 'n')]
        pub limit: Option<u32>,
        /// Keep showing new lines until interrupted.
        #[arg(long, short, conflicts_with = "json")]
        pub follow: bool,
        /// Only what came after an earlier --json result with this cursor.
        #[arg(long, value_name = "CURSOR")]
        pub after: Option<String>,
    }

    /// Show the application log.
    pub struct Logs {
        /// Only this level and those more severe.
        #[arg(long)]
        pub level: Option<LogLevel>,
        #[command(flatten)]
        #[serde(flatten)]
        pub tail: Tail,
    }

    /// Show the latest errors.
    pub struct Errors {
        #[command(flatten)]
        #[serde(flatten)]
        pub tail: Tail,
    }

    /// Show each change and each refused command, and who asked for it.
    pub struct Audit {
        #[command(flatten)]
        #[serde(flatten)]
        pub tail: Tail,
    }
}

outputs! {
    pub struct Excerpt {
        #[serde(flatten)]
        pub rows: Rows,
        pub cursor: String,
        /// The caller asked for more as it comes.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub follow: bool,
    }

    pub enum Rows {
        Logs(Vec<Line>),
        Errors(Vec<Line>),
        Records(Vec<Record>),
    }
}

impl Tail {
    fn log(self, cx: &Context, level: LogLevel, rows: fn(Vec<Line>) -> Rows) -> Result<Excerpt> {
        let (search, after) = (self.search.as_deref().unwrap_or_default(), self.after.as_deref());
        let query = logging::Query { level, search, after, limit: self.limit() as usize };
        let (lines, cursor) = logging::read(&cx.engine.folders().logs(), &query)?;
        Ok(Excerpt { rows: rows(lines), cursor, follow: self.follow })
    }

    /// Nothing that came after a cursor is left out unless the caller says so.
    fn limit(&self) -> u32 {
        self.limit.unwrap_or(if self.after.is_some() { u32::MAX } else { DEFAULT_LIMIT })
    }
}

impl Command for Logs {
    const SPEC: Spec = Spec::new("logs").reads();
    type Output = Excerpt;

    async fn run(self, cx: &Context) -> Result<Excerpt> {
        self.tail.log(cx, self.level.unwrap_or(LogLevel::Debug), Rows::Logs)
    }
}

impl Command for Errors {
    const SPEC: Spec = Spec::new("errors").reads();
    type Output = Excerpt;

    async fn run(self, cx: &Context) -> Result<Excerpt> {
        self.tail.log(cx, LogLevel::Error, Rows::Errors)
    }
}

impl Command for Audit {
    const SPEC: Spec = Spec::new("audit").reads();
    type Output = Excerpt;

    async fn run(self, cx: &Context) -> Result<Excerpt> {
        let Self { tail } = self;
        let after = tail.after.as_deref().map_or(Ok(0), str::parse).map_err(|_| logging::bad_cursor())?;
        let (records, last) =
            audit::latest(&cx.engine.store()?, after, tail.search.as_deref().unwrap_or_default(), tail.limit())?;
        Ok(Excerpt { rows: Rows::Records(records), cursor: last.to_string(), follow: tail.follow })
    }
}

impl Excerpt {
    /// One view a line, with times in `zone`.
    pub fn lines(&self, zone: &TimeZone) -> Vec<View> {
        let time = |at: Timestamp| Span::new(zone.to_datetime(at).strftime("%m-%d %T ").to_string(), Role::Faint);
        let logged = |line: &Line| {
            let role = match line.level {
                LogLevel::Error => Role::Danger,
                LogLevel::Warn => Role::Warning,
                LogLevel::Info | LogLevel::Debug => Role::Muted,
            };
            let level = Span::new(format!("{:6}", line.level.to_string()), role);
            View::Text(vec![time(line.at), level, Span::new(one_line(&line.message), Role::Text), pairs(&line.fields)])
        };
        let audited = |record: &Record| {
            let outcome = record.outcome.as_deref().unwrap_or("no outcome yet");
            let outcome = Span::new(format!(" {outcome}"), if outcome == "ok" { Role::Success } else { Role::Warning });
            let (caller, command) =
                (Span::new(format!("{} ", record.caller), Role::Muted), Span::new(&record.command, Role::Text));
            View::Text(vec![time(record.at), caller, command, outcome, pairs(&record.arguments)])
        };
        match &self.rows {
            Rows::Logs(lines) | Rows::Errors(lines) => lines.iter().map(logged).collect(),
            Rows::Records(records) => records.iter().map(audited).collect(),
        }
    }
}

fn pairs(fields: &serde_json::Map<String, serde_json::Value>) -> Span {
    let pair = |(name, value): (&String, &serde_json::Value)| {
        format!(" {name}={}", value.as_str().map_or(value.to_string(), one_line))
    };
    Span::new(fields.iter().map(pair).collect::<String>(), Role::Muted)
}

impl Present for Excerpt {
    fn view(&self) -> View {
        match self.lines(&TimeZone::system()) {
            lines if lines.is_empty() && !self.follow => View::muted("Nothing to show."),
            lines => View::Lines(lines),
        }
    }

    fn action(&self) -> Option<Action> {
        self.follow.then(|| Action::Follow { cursor: self.cursor.clone() })
    }
}
