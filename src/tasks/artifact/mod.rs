//! Files and charts that the agent hands over. Each is copied into the database, so a later edit cannot change it.

mod preview;
mod tool;

use std::path::Path;

use jiff::Timestamp;
use preview::Extent;
use rusqlite::{Row, params};
pub use tool::PublishTool;

use super::{Tasks, pick};
use crate::config::Secrets;
use crate::error::{Code, Error, IoContext, Result};
use crate::files::read_limited;
use crate::sandbox::{Access, Policy, Verdict};
use crate::sessions::{Artifact, Session, Shown};
use crate::store::{Millis, Store};
use crate::text::{head, one_line};
use crate::tools::disk::{self, Kind};

const SIZE_LIMIT: u64 = 25 << 20;
/// For all the artifacts of one session.
const SESSION_LIMIT: i64 = 500 << 20;
const LONGEST_NAME: usize = 200;

/// What is to be published.
pub struct Draft {
    pub name: String,
    /// Without one, it follows from the name and the content.
    pub mime: Option<String>,
    pub content: Vec<u8>,
}

impl Draft {
    /// Only what the agent can read unasked in its own folders is handed over.
    pub fn of_file(typed: &Path, name: Option<String>, mime: Option<String>, policy: &Policy) -> Result<Self> {
        let (path, shown) = (policy.resolve(typed), head(&typed.to_string_lossy(), 500).to_owned());
        let is_inside = path.starts_with(&policy.workspace) || path.starts_with(policy.temp_folder());
        if !is_inside || policy.judge(&path, Access::Read, &[]) != Verdict::Allow {
            return Err(Error::new(Code::Denied, format!("{shown} is outside the workspace, or is kept secret"))
                .hint("publish a file from the workspace or from $TMPDIR"));
        }
        if !matches!(disk::kind(&path).cannot("open", &shown)?, Kind::File { .. }) {
            return Err(Error::invalid(format!("{shown} is not a file")).hint("to publish a folder, archive it first"));
        }
        let content = read_limited(disk::open_file(&path).cannot("open", &shown)?, SIZE_LIMIT, &shown)?;
        Ok(Self { name: name.unwrap_or_else(|| path.to_string_lossy().into()), mime, content })
    }
}

impl Tasks {
    /// Stores an artifact, and returns its card.
    pub fn publish(&self, Draft { name, mime, content }: Draft, secrets: &Secrets) -> Result<Shown> {
        let content = content.utf8_chunks().fold(Vec::new(), |mut masked, chunk| {
            masked.extend(secrets.mask(chunk.valid()).bytes().chain(chunk.invalid().iter().copied()));
            masked
        });
        let name = file_name(&secrets.mask(&name))?;
        let mime = preview::mime(mime.as_deref(), &name, &content)?;
        let preview = preview::of(&mime, &content, Extent::Start)?;
        let (session, size, now) = (&self.session, content.len() as u32, Millis::now());
        let id = self.store.write(|db| {
            let sql = "SELECT coalesce(sum(length(content)), 0) FROM artifacts WHERE session_id = ?";
            if db.query_row(sql, [session.id], |row| row.get::<_, i64>(0))? + i64::from(size) > SESSION_LIMIT {
                return Ok(None);
            }
            let sql = "INSERT INTO artifacts (session_id, name, mime, created_at, content) VALUES (?, ?, ?, ?, ?)";
            db.prepare(sql)?.insert(params![session.id, name, mime, now, content.as_slice()]).map(Some)
        })?;
        let id = id.ok_or_else(|| {
            Error::new(Code::TooLarge, format!("a session's artifacts can take {} MiB", SESSION_LIMIT >> 20))
                .hint("tell the user where the file is instead")
        })?;
        let session_key = session.key.clone();
        Ok(Shown { artifact: Artifact { id, session_key, name, mime, size, created_at: now.0 }, preview })
    }
}

/// A name that is safe to save under: no folder, and not hidden or taken for a flag.
fn file_name(typed: &str) -> Result<String> {
    let name = one_line(typed.rsplit(['/', '\\']).next().unwrap_or_default());
    match name.trim_start_matches(['.', '-', '~', ' ']) {
        name if name.is_empty() || name.len() > LONGEST_NAME => {
            Err(Error::invalid(format!("a name must have 1 to {LONGEST_NAME} bytes")).hint("give a file name"))
        }
        name => Ok(name.into()),
    }
}

/// Newest first.
pub fn list(store: &Store, session: Option<&Session>) -> Result<Vec<Artifact>> {
    let sql = "SELECT a.id, key, a.name, mime, length(content), a.created_at FROM artifacts a
               JOIN sessions s ON s.id = session_id WHERE session_id BETWEEN ? AND ? ORDER BY a.id DESC";
    let artifact = |row: &Row| {
        let (id, session_key, name, mime, size, Millis(created_at)) = row.try_into()?;
        Ok(Artifact { id, session_key, name, mime, size, created_at })
    };
    let sessions = session.map_or([0, i64::MAX], |session| [session.id; 2]);
    store.read(|db| db.prepare_cached(sql)?.query_map(sessions, artifact)?.collect())
}

/// Oldest first.
pub fn since(store: &Store, session: &Session, time: Timestamp) -> Result<Vec<Artifact>> {
    Ok(list(store, Some(session))?.into_iter().rev().filter(|artifact| artifact.created_at >= time).collect())
}

/// An artifact by its id or name, and its content.
pub fn find(store: &Store, session: Option<&Session>, typed: &str) -> Result<(Artifact, Vec<u8>)> {
    let artifact = pick(&list(store, session)?, typed, "artifacts", |artifact| (artifact.id, &artifact.name))?;
    let sql = "SELECT content FROM artifacts WHERE id = ?";
    store.read(|db| db.query_row(sql, [artifact.id], |row| row.get(0))).map(|content| (artifact, content))
}

pub fn shown(artifact: Artifact, content: &[u8]) -> Result<Shown> {
    Ok(Shown { preview: preview::of(&artifact.mime, content, Extent::Whole)?, artifact })
}

pub fn hand_over(db: &rusqlite::Connection, from_session: i64, to_session: i64) -> rusqlite::Result<()> {
    db.execute("UPDATE artifacts SET session_id = ? WHERE session_id = ?", [to_session, from_session]).map(drop)
}
