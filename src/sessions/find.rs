//! Listing sessions, and finding one from what a person typed.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::params;

use super::{COLUMNS, IS_SUBAGENT, KEY_PREFIX, Session, Sessions, Status, by_id, from_row, subagents};
use crate::error::{Code, Error, Result};
use crate::text::{did_you_mean, fit};

#[derive(Clone, Debug, Default)]
pub struct Filter<'a> {
    /// Part of a name, key, first message or model.
    pub search: Option<&'a str>,
    pub agent: Option<&'a str>,
    pub channel: Option<&'a str>,
    pub status: Option<Status>,
    pub since: Option<Timestamp>,
    pub workspace: Option<&'a Path>,
    /// The key of the session whose subagents are wanted.
    pub subagents_of: Option<&'a str>,
}

impl Sessions {
    /// The newest `limit` matches, however far back they lie. A chat in which nothing was said is left out, and
    /// so are subagents, unless the filter asks for them.
    pub fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Session>> {
        let sql = format!(
            "SELECT {COLUMNS}, concat_ws(' ', key, name, subject, model) FROM sessions
             WHERE updated_at >= ?1 AND (?2 IS NULL OR workspace = ?2)
               AND ({IS_SUBAGENT}) = ?3 AND (?4 IS NULL OR parent_key = ?4)
               AND (message_count > 0 OR coalesce(name, subject) IS NOT NULL)
             ORDER BY updated_at DESC, id DESC"
        );
        let search = filter.search.map(str::to_lowercase);
        let since = filter.since.map_or(i64::MIN, |since| since.as_millisecond());
        let wants_subagents = filter.subagents_of.is_some() || filter.channel == Some("subagent");
        let workspace = filter.workspace.map(Path::to_string_lossy);
        self.store.read(|db| {
            let mut query = db.prepare_cached(&sql)?;
            let mut rows = query.query(params![since, workspace, wants_subagents, filter.subagents_of])?;
            let mut found = Vec::new();
            while found.len() < limit
                && let Some(row) = rows.next()?
            {
                // Matched here, because SQLite folds the case of ASCII only.
                if let Some(search) = &search
                    && !row.get_ref(15)?.as_str()?.to_lowercase().contains(search)
                {
                    continue;
                }
                let session = self.with_true_status(from_row(row)?);
                let key_has =
                    |part, wanted: Option<&str>| wanted.is_none() || session.key.split(':').nth(part) == wanted;
                if key_has(1, filter.agent)
                    && key_has(2, filter.channel)
                    && filter.status.is_none_or(|s| s == session.status)
                {
                    found.push(session);
                }
            }
            Ok(found)
        })
    }

    /// A row can say "running" long after its process died; the lock cannot.
    pub(super) fn with_true_status(&self, mut session: Session) -> Session {
        if session.status == Status::Running && self.is_running(&session).is_ok_and(|running| !running) {
            session.status = Status::Interrupted;
        }
        session
    }

    /// Finds a session by key, title, or a unique start of either, optionally within one workspace.
    pub fn find(&self, typed: &str, workspace: Option<&Path>) -> Result<Session> {
        let typed = typed.trim();
        // A subagent is found by its key alone, so that its title cannot shadow a chat's.
        let titled = |test: &str| format!("NOT {IS_SUBAGENT} AND {test}");
        let closest_first = [
            "key = ?1".to_owned(),
            format!("({} OR key IN ('{KEY_PREFIX}' || ?1, '{}' || ?1))", titled("name = ?1"), subagents::KEY_PREFIX),
            titled("lower(coalesce(name, subject)) = lower(?1)"),
            titled(&format!(
                "?1 <> '' AND 1 IN (instr(key, ?1), instr(key, '{KEY_PREFIX}' || ?1), \
                 instr(lower(coalesce(name, subject)), lower(?1)))"
            )),
        ];
        for condition in closest_first {
            let sql = format!(
                "SELECT {COLUMNS} FROM sessions WHERE {condition} AND (?2 IS NULL OR workspace = ?2)
                 ORDER BY +updated_at DESC LIMIT 6"
            );
            let mut found: Vec<Session> = self.store.read(|db| {
                db.prepare_cached(&sql)?
                    .query_map(params![typed, workspace.map(Path::to_string_lossy)], from_row)?
                    .collect()
            })?;
            if found.len() > 1 {
                return Err(ambiguous(typed, &found));
            }
            if let Some(session) = found.pop() {
                return self.recovered(session);
            }
        }
        let recent = self.list(&Filter { workspace, ..Filter::default() }, 500)?;
        let short = typed.strip_prefix(KEY_PREFIX).unwrap_or(typed);
        let names = recent.iter().flat_map(|s| [s.key.strip_prefix(KEY_PREFIX).unwrap_or(&s.key), &s.title]);
        Err(Error::new(Code::NotFound, format!("there is no session `{}`", fit(typed, 120))).hint(did_you_mean(
            short,
            names,
            "`agentos sessions list` shows them",
        )))
    }

    /// The session, with what a dead process was streaming into it made part of its transcript.
    fn recovered(&self, session: Session) -> Result<Session> {
        if session.status != Status::Running || self.is_running(&session)? {
            return Ok(session);
        }
        match self.lock(&session) {
            Err(error) if error.code != Code::Conflict => Err(error),
            _ => self.store.read(|db| by_id(db, session.id)),
        }
    }
}

fn ambiguous(typed: &str, found: &[Session]) -> Error {
    let candidates: Vec<_> =
        found.iter().map(|session| format!("{} ({})", session.key, fit(&session.title, 30))).collect();
    Error::new(Code::Ambiguous, format!("`{typed}` matches more than one session"))
        .hint(format!("use a key: {}", candidates.join(", ")))
        .detail("candidates", found.iter().map(|session| session.key.as_str()).collect::<Vec<_>>())
}
