//! A turn as lines of text: the answer on standard output, and all else on standard error.

use std::time::Duration;

use super::answer;
use super::print::Printer;
use crate::agent::TurnEvent;
use crate::approvals::Request;
use crate::command::verbs::inbox::subject_view;
use crate::command::verbs::sessions::{subagent_line, tool_line};
use crate::error::Result;
use crate::provider::ToolStatus;
use crate::sessions::{Body, Entry, Status};
use crate::text::{plain, tail, visible};
use crate::view::{Role, Span, View, units};

pub struct Progress {
    pub out: Printer,
    pub err: Printer,
    /// The last thing written to standard output did not end its line.
    mid_line: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self { out: Printer::stdout(), err: Printer::stderr(), mid_line: false }
    }

    pub fn show(&mut self, event: &TurnEvent) -> Result<()> {
        match event {
            TurnEvent::Text { delta } => {
                let text = plain(delta);
                self.mid_line = text.chars().last().map_or(self.mid_line, |last| last != '\n');
                self.out.write(&text)?;
            }
            TurnEvent::Retry { .. }
            | TurnEvent::TurnEnded { .. }
            | TurnEvent::Entry { entry: Entry { body: Body::Assistant(_), .. } } => self.end_line()?,
            TurnEvent::Entry { entry: Entry { body: Body::Tool(record), .. } } => {
                self.err.note(&tool_line(record));
                if let Some(diff) = record.diff.as_ref().filter(|_| self.err.is_terminal()) {
                    self.err.note(&View::Diff(diff.clone()));
                }
            }
            TurnEvent::Subagent { subagent } if subagent.status != Status::Running => {
                self.err.note(&subagent_line(subagent))
            }
            TurnEvent::Entry { entry: Entry { body: Body::Compaction(done), .. } } if done.problem.is_none() => {
                self.err.note(&View::muted(done.notice()));
            }
            TurnEvent::Entry { entry: Entry { body: Body::Card(card), .. } } => self.err.note(&card.view()),
            _ => {}
        }
        self.show_trouble(event);
        Ok(())
    }

    /// What a person needs to know even when a program reads the answer.
    pub fn show_trouble(&mut self, event: &TurnEvent) {
        let warning = match event {
            TurnEvent::Retry { attempt, of, wait_ms, reason } => {
                format!("{reason}; retry {attempt} of {of} in {}", units::elapsed(Duration::from_millis(*wait_ms)))
            }
            TurnEvent::Entry { entry: Entry { body: Body::Notice { message }, .. } } => message.clone(),
            TurnEvent::Entry { entry: Entry { body: Body::Compaction(done), .. } } if done.problem.is_some() => {
                done.notice()
            }
            TurnEvent::Entry { entry: Entry { body: Body::Tool(record), .. } }
                if record.result.status == ToolStatus::Denied =>
            {
                // The end of a denial names the flag that allows the call.
                let hint = tail(&record.result.output, 2000).rsplit_once("hint: run with `");
                let Some((flag, _)) = hint.and_then(|(_, rest)| rest.split_once('`')) else { return };
                format!("{} was denied; to allow it, run with `{flag}`", record.name)
            }
            _ => return,
        };
        self.err.note(&View::warning(&warning));
    }

    fn end_line(&mut self) -> Result<()> {
        if std::mem::take(&mut self.mid_line) { self.out.write("\n") } else { Ok(()) }
    }

    pub fn ask(&mut self, request: &Request) {
        let reason = View::Text(vec![Span::new("? ", Role::Warning), Span::new(visible(&request.reason), Role::Text)]);
        self.err.note(&View::Sections(vec![reason, subject_view(request)]));
        self.prompt(&answer::prompt(request));
    }

    pub fn prompt(&mut self, text: &str) {
        // As for any note, there is nowhere to report a failure.
        let _ = self.err.write(&plain(text));
    }
}
