//! A session's entries. These take a connection, so that a step and its usage can share one transaction.

use rusqlite::{Connection, OptionalExtension, params};

use super::{Answer, Body, Entry};
use crate::store::{Json, Millis};

pub fn append(db: &Connection, session_id: i64, body: Body) -> rusqlite::Result<Entry> {
    let now = Millis::now();
    let sql = "INSERT INTO entries (session_id, at, role, body) VALUES (?1, ?2, ?3 ->> 'role', ?3)";
    let id = db.prepare_cached(sql)?.insert(params![session_id, now, Json(&body)])?;
    if matches!(body, Body::User(_) | Body::Assistant(_)) {
        let sql = "UPDATE sessions SET message_count = message_count + 1, updated_at = ? WHERE id = ?";
        db.prepare_cached(sql)?.execute(params![now, session_id])?;
    }
    Ok(Entry { id, at: now.0, body })
}

/// The entries that come last before entry `before`, oldest first, and whether there are earlier ones. Reading stops
/// once their weights add up to `budget`.
pub fn latest(
    db: &Connection,
    session_id: i64,
    before: Option<i64>,
    mut budget: usize,
    weight: impl Fn(&Body) -> usize,
) -> rusqlite::Result<(Vec<Entry>, bool)> {
    let mut query =
        db.prepare_cached("SELECT id, at, body FROM entries WHERE session_id = ? AND id < ? ORDER BY id DESC")?;
    let mut rows = query.query(params![session_id, before.unwrap_or(i64::MAX)])?;
    let mut entries = Vec::new();
    while budget > 0
        && let Some(row) = rows.next()?
    {
        // One damaged row must not lock a person out of the whole session.
        let damaged = |_| Body::Notice { message: "This entry is damaged and was skipped.".into() };
        let body = row.get(2).map_or_else(damaged, |Json(body)| body);
        budget = budget.saturating_sub(weight(&body));
        entries.push(Entry { id: row.get(0)?, at: row.get(1).map(|Millis(at)| at).unwrap_or_default(), body });
    }
    entries.reverse();
    Ok((entries, rows.next()?.is_some()))
}

/// Keeps a reply that is still streaming, in case this process dies.
pub fn save_draft(db: &Connection, session_id: i64, answer: &Answer) -> rusqlite::Result<()> {
    db.prepare_cached("REPLACE INTO drafts VALUES (?, ?)")?.execute(params![session_id, Json(answer)]).map(drop)
}

pub fn drop_draft(db: &Connection, session_id: i64) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM drafts WHERE session_id = ?")?.execute([session_id]).map(drop)
}

/// Closes a turn whose process died.
pub(super) fn recover(db: &Connection, session_id: i64) -> rusqlite::Result<()> {
    let sql = "DELETE FROM drafts WHERE session_id = ? RETURNING body";
    if let Some(Ok(Json(answer))) = db.query_row(sql, [session_id], |row| Ok(row.get(0))).optional()? {
        append(db, session_id, Body::Assistant(answer))?;
    }
    let message = "agentos stopped during this turn. A tool call with no result may or may not have run.".into();
    append(db, session_id, Body::Notice { message })?;
    db.execute("UPDATE sessions SET status = 'interrupted' WHERE id = ?", [session_id]).map(drop)
}

pub fn recount(db: &Connection, session_id: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE sessions SET message_count = (
                   SELECT count(*) FROM entries WHERE session_id = ?1 AND role IN ('user', 'assistant')
               ) WHERE id = ?1";
    db.execute(sql, [session_id]).map(drop)
}
