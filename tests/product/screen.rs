//! The workstation: its state machine on a rig, and the whole of it on a real terminal.

mod bytes;
mod commands;
mod composing;
mod looks;
mod pictures;
mod selecting;
mod tasks;
mod teamwork;
mod terminal;
mod turns;

use agentos::agent::TurnEvent;
use agentos::approvals::{Grant, Request, Subject};
use agentos::provider::{ToolResult, ToolStatus};
use agentos::sessions::{Body, Session, Status, ToolRecord};

use crate::home::Home;
use crate::rig::{Rig, answered, said};

/// A model is set up, at an address where nothing answers.
fn home() -> Home {
    let home = Home::new();
    home.configure(&format!("[llm]\nbase_url = \"{}/v1\"\nmodel = \"mock\"\nmax_retries = 0\n", home.dead_url()));
    home
}

fn rig() -> Rig {
    Rig::new(home(), 80, 24)
}

/// A chat that was stored earlier, with one answer.
fn rig_showing(answer: &str) -> Rig {
    let mut rig = rig();
    rig.store(&rig.session, [said("go"), answered(answer)].into_iter());
    rig.restart(80, 24);
    rig
}

fn tool(name: &str, subject: &str, summary: &str, output: &str) -> ToolRecord {
    let result = ToolResult { call_id: subject.into(), status: ToolStatus::Ok, output: output.into() };
    let (name, subject, summary) = (name.into(), subject.into(), summary.into());
    ToolRecord {
        name,
        subject,
        result,
        summary,
        diff: None,
        subagents: Vec::new(),
        duration_ms: 0,
        instructions: Vec::new(),
    }
}

impl Rig {
    fn start_tool(&mut self, name: &str, subject: &str) -> &mut Self {
        self.turn(TurnEvent::ToolStarted { call_id: subject.into(), name: name.into(), subject: subject.into() })
    }

    fn run_tool(&mut self, record: ToolRecord) -> &mut Self {
        self.start_tool(&record.name, &record.subject).entry(Body::Tool(record))
    }

    fn ask(&mut self, command: &str) -> &mut Self {
        let (reason, grant) = ("The command wants to reach crates.example.", Grant::Host("crates.example".into()));
        self.turn(TurnEvent::ApprovalAsked {
            id: 7,
            request: Request::new(reason, Subject::Command(command.into()), grant),
        })
    }

    fn end_turn(&mut self, status: Status) -> &mut Self {
        self.turn(TurnEvent::TurnEnded {
            session: Session { status, title: "The chat".into(), ..self.session.clone() },
        })
    }

    /// The method and arguments of the newest held call.
    fn last_call(&self) -> (&str, &serde_json::Value) {
        self.held.back().map(|(call, _)| (call.method.as_str(), &call.params)).unwrap()
    }
}
