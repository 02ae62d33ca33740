//! Conversations: their rows, transcripts, locks, search and exports.

pub mod card;
mod entry;
pub mod export;
mod find;
mod lock;
mod search;
mod subagents;
pub mod transcript;
pub mod unsent;

use std::path::{Path, PathBuf};

pub use card::{Artifact, Card, Preview, Shown, Todo, TodoStatus};
pub use entry::{Answer, Attachment, Body, Compaction, Content, Entry, Instructions, Prompt, ToolRecord};
pub use find::Filter;
use jiff::Timestamp;
pub use lock::TurnLock;
use rusqlite::{Connection, Row, params};
pub use search::Hit;
use serde::{Deserialize, Serialize};
use subagents::IS_SUBAGENT;
pub use subagents::Subagent;

use crate::approvals::Mode;
use crate::error::{Code, Error, Result};
use crate::store::{Millis, Store, Word};
use crate::text::{head, one_line};

const KEY_PREFIX: &str = "agent:main:cli:";
const NAME_LIMIT: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    #[serde(skip)]
    pub id: i64,
    pub key: String,
    /// The name if there is one, else the start of the first message.
    pub title: String,
    pub name: Option<String>,
    pub status: Status,
    pub workspace: PathBuf,
    /// The model of the latest turn.
    pub model: Option<String>,
    /// A model chosen for this session, in place of the configured one.
    pub pinned_model: Option<String>,
    pub mode: Mode,
    /// In plan mode it is read-only, whatever its mode.
    pub planning: bool,
    /// The session that this one was forked from, or whose subagent it is.
    pub parent_key: Option<String>,
    pub message_count: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The engine that runs, or last ran, its turn.
    #[serde(skip)]
    pub owner: Option<String>,
}

impl Session {
    /// Stands for a session that `workspace` could have. It is in no store.
    pub fn unsaved(workspace: &Path) -> Self {
        let (id, key, title, name, model, pinned_model, mode, parent_key, message_count, at, owner) =
            Default::default();
        let (status, workspace, created_at, updated_at) = (Status::Done, workspace.into(), at, at);
        Self {
            id,
            key,
            title,
            name,
            status,
            workspace,
            model,
            pinned_model,
            mode,
            planning: false,
            parent_key,
            message_count,
            created_at,
            updated_at,
            owner,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Done,
    Failed,
    Interrupted,
}

crate::text::display_as_serialized!(Status);

impl Status {
    /// Of a turn that has ended.
    pub fn after(failure: Option<&Error>) -> Self {
        match failure {
            None => Self::Done,
            Some(error) if error.code == Code::Interrupted => Self::Interrupted,
            Some(_) => Self::Failed,
        }
    }
}

const COLUMNS: &str = "id, key, coalesce(name, subject, ''), name, status, workspace, model, pinned_model, mode, \
                       parent_key, message_count, created_at, updated_at, owner, planning";

fn from_row(row: &Row) -> rusqlite::Result<Session> {
    let (Word(status), Word(mode), Millis(created_at), Millis(updated_at)) =
        (row.get(4)?, row.get(8)?, row.get(11)?, row.get(12)?);
    Ok(Session {
        id: row.get(0)?,
        key: row.get(1)?,
        title: row.get(2)?,
        name: row.get(3)?,
        status,
        workspace: row.get::<_, String>(5)?.into(),
        model: row.get(6)?,
        pinned_model: row.get(7)?,
        mode,
        planning: row.get(14)?,
        parent_key: row.get(9)?,
        message_count: row.get(10)?,
        created_at,
        updated_at,
        owner: row.get(13)?,
    })
}

fn by_id(db: &Connection, id: i64) -> rusqlite::Result<Session> {
    db.prepare_cached(&format!("SELECT {COLUMNS} FROM sessions WHERE id = ?"))?.query_row([id], from_row)
}

fn insert(db: &Connection, key_prefix: &str, workspace: &Path) -> rusqlite::Result<i64> {
    let sql = "INSERT OR IGNORE INTO sessions (key, workspace, mode, status, created_at, updated_at)
               VALUES (?1, ?2, 'default', 'done', ?3, ?3)";
    // Short keys can collide; draw again.
    loop {
        let key = format!("{key_prefix}{:08x}", fastrand::u32(..));
        if db.execute(sql, params![key, workspace.to_string_lossy(), Millis::now()])? == 1 {
            return Ok(db.last_insert_rowid());
        }
    }
}

/// One line of at most 120 characters, or `None` for blank text.
fn clean_name(text: &str) -> Option<String> {
    let line: String = one_line(head(text.trim_start(), 4096)).chars().take(NAME_LIMIT).collect();
    Some(line.trim_end().to_owned()).filter(|line| !line.is_empty())
}

#[derive(Clone)]
pub struct Sessions {
    store: Store,
    lock_path: PathBuf,
}

impl Sessions {
    pub fn new(store: Store, data_folder: &Path) -> Self {
        Self { store, lock_path: data_folder.join("run/turns.lock") }
    }

    pub fn create(&self, workspace: &Path) -> Result<Session> {
        self.store.write(|db| by_id(db, insert(db, KEY_PREFIX, workspace)?))
    }

    /// Changes one column, and returns the session as it now is.
    fn set(&self, session: &Session, column: &str, value: impl rusqlite::ToSql) -> Result<Session> {
        self.store.write(|db| {
            db.execute(&format!("UPDATE sessions SET {column} = ? WHERE id = ?"), params![value, session.id])?;
            by_id(db, session.id)
        })
    }

    /// A blank name returns the session to its automatic title.
    pub fn rename(&self, session: &Session, name: &str) -> Result<Session> {
        self.set(session, "name", clean_name(name))
    }

    pub fn set_mode(&self, session: &Session, mode: Mode) -> Result<Session> {
        self.set(session, "mode", Word(mode))
    }

    pub fn set_planning(&self, session: &Session, is_planning: bool) -> Result<Session> {
        self.set(session, "planning", is_planning)
    }

    pub fn pin_model(&self, session: &Session, model: Option<&str>) -> Result<Session> {
        self.set(session, "pinned_model", model)
    }

    /// Moves the session to `workspace` and sets its mode, writing only what differs.
    pub fn adjust(&self, mut session: Session, workspace: &Path, mode: Option<Mode>) -> Result<Session> {
        if session.workspace != workspace {
            session = self.set(&session, "workspace", workspace.to_string_lossy())?;
        }
        mode.map_or(Ok(session.clone()), |mode| self.set_mode(&session, mode))
    }

    pub fn is_running(&self, session: &Session) -> Result<bool> {
        TurnLock::is_held(&self.lock_path, session.id)
    }

    /// Takes the session for a turn or a change, and saves whatever a dead process left half written.
    pub fn lock(&self, session: &Session) -> Result<TurnLock> {
        let lock = TurnLock::try_take(&self.lock_path, session.id)?.ok_or_else(|| {
            Error::new(Code::Conflict, format!("session {} is running a turn", session.key))
                .hint(format!("wait for it, or stop it with `agentos sessions abort {}`", session.key))
        })?;
        if self.store.read(|db| by_id(db, session.id))?.status == Status::Running {
            self.store.write(|db| transcript::recover(db, session.id))?;
        }
        Ok(lock)
    }

    /// Marks a locked session as running `prompt`, and titles it if this is its first message.
    pub fn begin_turn(&self, session: &Session, owner: &str, model: &str, prompt: Prompt) -> Result<(Session, Entry)> {
        let first_file = || prompt.attachments.first().and_then(|attachment| clean_name(&attachment.name));
        let subject = clean_name(&prompt.text).or_else(first_file);
        self.store.write(|db| {
            let sql = "UPDATE sessions SET status = 'running', owner = ?1, model = ?2,
                       subject = iif(message_count = 0, coalesce(?3, subject), subject) WHERE id = ?4";
            db.execute(sql, params![owner, model, subject, session.id])?;
            let entry = transcript::append(db, session.id, Body::User(prompt))?;
            Ok((by_id(db, session.id)?, entry))
        })
    }

    pub fn end_turn(&self, session: &Session, status: Status) -> Result<Session> {
        self.set(session, "status", Word(status))
    }

    /// A new session with the entries of `session` up to and including `through`, or with all of them.
    pub fn fork(&self, session: &Session, through: Option<i64>) -> Result<Session> {
        self.store.write(|db| {
            let fork = sibling(db, session, " (fork)")?;
            let sql = "INSERT INTO entries (session_id, at, role, body)
                       SELECT ?, at, role, body FROM entries WHERE session_id = ? AND id <= ? ORDER BY id";
            db.execute(sql, params![fork, session.id, through.unwrap_or(i64::MAX)])?;
            transcript::recount(db, fork)?;
            by_id(db, fork)
        })
    }

    /// Gives `session` an empty transcript. The old one moves to a new session, which is returned if it has anything.
    /// `hand_over` moves what else belongs with it, from one session's id to the other's.
    pub fn reset(
        &self,
        session: &Session,
        hand_over: fn(&Connection, i64, i64) -> rusqlite::Result<()>,
    ) -> Result<Option<Session>> {
        let _idle = self.lock(session)?;
        self.store.write(|db| {
            let current = by_id(db, session.id)?;
            if current.message_count == 0 {
                return Ok(None);
            }
            let kept = sibling(db, &current, " (before reset)")?;
            db.execute("UPDATE entries SET session_id = ? WHERE session_id = ?", [kept, session.id])?;
            hand_over(db, session.id, kept)?;
            let sql = format!("UPDATE sessions SET parent_key = ? WHERE parent_key = ? AND {IS_SUBAGENT}");
            db.execute(&sql, [&by_id(db, kept)?.key, &session.key])?;
            let sql = "UPDATE sessions SET message_count = ?, updated_at = ? WHERE id = ?";
            db.execute(sql, params![current.message_count, Millis(current.updated_at), kept])?;
            let sql = "UPDATE sessions SET message_count = 0, status = 'done', updated_at = ? WHERE id = ?";
            db.execute(sql, params![Millis::now(), session.id])?;
            by_id(db, kept).map(Some)
        })
    }

    /// Its subagents go with it.
    pub fn delete(&self, session: &Session) -> Result<()> {
        let _idle = self.lock(session)?;
        let sql = format!(
            "WITH RECURSIVE family (member) AS (
                 SELECT ? UNION SELECT key FROM sessions JOIN family ON parent_key = member WHERE {IS_SUBAGENT})
             DELETE FROM sessions WHERE key IN family"
        );
        self.store.write(|db| db.execute(&sql, [&session.key]).map(drop))
    }

    /// Removes a session in which nothing was ever said or named.
    pub fn discard_if_unused(&self, key: &str) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE key = ? AND coalesce(name, subject) IS NULL AND message_count = 0";
        self.store.write(|db| db.execute(sql, [key]).map(drop))
    }
}

/// An empty session with the settings of `source`, titled after it.
fn sibling(db: &Connection, source: &Session, title_suffix: &str) -> rusqlite::Result<i64> {
    let id = insert(db, KEY_PREFIX, &source.workspace)?;
    let title: String =
        source.title.chars().take(NAME_LIMIT - title_suffix.len()).chain(title_suffix.chars()).collect();
    db.execute(
        "UPDATE sessions SET subject = ?, model = ?, pinned_model = ?, mode = ?, planning = ?, parent_key = ? WHERE id = ?",
        params![title.trim(), source.model, source.pinned_model, Word(source.mode), source.planning, source.key, id],
    )?;
    Ok(id)
}
