//! Background processes. The engine that started one runs it; its row and its log are in the database, for any other.

mod lines;
pub mod log;
mod supervisor;
mod tools;

use std::time::Duration;

use jiff::Timestamp;
pub use lines::Lines;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};
pub use supervisor::{Stop, Supervisor};
pub use tools::{ManageTool, StartTool};

use super::pick;
use crate::error::Result;
use crate::sessions::Session;
use crate::store::{Json, Millis, Store, Word};
use crate::view::{Role, Span};

/// How many processes that have ended stay on record, with their logs.
const KEPT: u32 = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub id: i64,
    pub session_key: String,
    pub command: String,
    pub status: Status,
    pub exit_code: Option<i32>,
    pub started_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    /// The last few lines of its output.
    pub latest: Vec<String>,
    /// The engine that runs it.
    #[serde(skip)]
    pub owner: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Exited,
    Stopped,
    TimedOut,
    /// It was killed with its engine or its sandbox.
    Lost,
}

impl Process {
    pub fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    /// Its status in a word or two, and a mark that needs no colour.
    pub fn standing(&self) -> (Span, String) {
        let (mark, role, words) = match (self.status, self.exit_code) {
            (Status::Running, _) => ("●", Role::Accent, "running".into()),
            (Status::Exited, Some(0)) => ("✓", Role::Success, "exit 0".into()),
            (Status::Exited, code) => ("×", Role::Danger, format!("exit {}", code.unwrap_or(-1))),
            (Status::Stopped, _) => ("⊘", Role::Muted, "stopped".into()),
            (Status::TimedOut, _) => ("×", Role::Danger, "timed out".into()),
            (Status::Lost, _) => ("×", Role::Danger, "lost".into()),
        };
        (Span::new(mark, role), words)
    }

    /// `None` when nobody saw it end.
    pub fn duration(&self) -> Option<Duration> {
        let end = self.ended_at.or_else(|| self.is_running().then(Timestamp::now))?;
        end.duration_since(self.started_at).try_into().ok()
    }
}

/// Newest first.
pub fn list(store: &Store, session: Option<&Session>) -> Result<Vec<Process>> {
    let sql = "SELECT p.id, key, command, p.status, exit_code, started_at, ended_at, latest, p.owner FROM processes p
               JOIN sessions s ON s.id = session_id WHERE ?1 IS NULL OR session_id = ?1 ORDER BY p.id DESC";
    let process = |row: &Row| {
        let (id, session_key, command, Word(status), exit_code, Millis(started_at), ended, Json(latest), owner) =
            row.try_into()?;
        let ended_at = Option::map(ended, |Millis(at)| at);
        Ok(Process { id, session_key, command, status, exit_code, started_at, ended_at, latest, owner })
    };
    store.read(|db| db.prepare_cached(sql)?.query_map([session.map(|session| session.id)], process)?.collect())
}

/// A process by its id or the start of its command. Of several that fit, only one may be running.
pub fn find(store: &Store, session: Option<&Session>, typed: &str) -> Result<Process> {
    let among = |some: &[Process]| pick(some, typed, "process", |process| (process.id, &process.command));
    let all = list(store, session)?;
    let running: Vec<_> = all.iter().filter(|process| process.is_running()).cloned().collect();
    among(&running).or_else(|_| among(&all))
}

/// Records that an engine has gone, which ended all that it ran.
pub fn mark_lost(store: &Store, owner: &str) -> Result<()> {
    let sql = "UPDATE processes SET status = 'lost' WHERE owner = ? AND status = 'running'";
    store.write(|db| db.execute(sql, [owner]).map(drop))
}

fn insert(db: &Connection, session: &Session, owner: String, command: String) -> rusqlite::Result<Process> {
    let sql = "DELETE FROM processes WHERE id IN (
                   SELECT id FROM processes WHERE status <> 'running' ORDER BY ended_at DESC, id DESC LIMIT -1 OFFSET ?
               )";
    db.execute(sql, [KEPT])?;
    let now = Millis::now();
    let sql = "INSERT INTO processes (session_id, owner, command, status, started_at) VALUES (?, ?, ?, 'running', ?)";
    Ok(Process {
        id: db.prepare(sql)?.insert(params![session.id, owner, command, now])?,
        session_key: session.key.clone(),
        status: Status::Running,
        exit_code: None,
        started_at: now.0,
        ended_at: None,
        latest: Vec::new(),
        command,
        owner,
    })
}

/// Returns whether the process is still on record. It is not once its session has been deleted.
fn update(db: &Connection, process: &Process) -> rusqlite::Result<bool> {
    let Process { id, status, exit_code, ended_at, latest, .. } = process;
    let sql = "UPDATE processes SET status = ?, exit_code = ?, ended_at = ?, latest = ? WHERE id = ?";
    let values = params![Word(status), exit_code, ended_at.map(Millis), Json(latest), id];
    Ok(db.prepare_cached(sql)?.execute(values)? == 1)
}
