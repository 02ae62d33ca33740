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

/// Up to `limit` entries that come before entry `before`, oldest first.
pub fn page(db: &Connection, session_id: i64, before: Option<i64>, limit: Option<u32>) -> rusqlite::Result<Vec<Entry>> {
    let sql = "SELECT id, at, body FROM entries WHERE session_id = ? AND id < ? ORDER BY id DESC LIMIT ?";
    let mut entries = db
        .prepare_cached(sql)?
        .query_map(params![session_id, before.unwrap_or(i64::MAX), limit.map_or(-1, i64::from)], |row| {
            // One damaged row must not lock a person out of the whole session.
            let damaged = |_| Body::Notice { message: "This entry is damaged and was skipped.".into() };
            let at = row.get(1).map(|Millis(at)| at).unwrap_or_default();
            Ok(Entry { id: row.get(0)?, at, body: row.get(2).map_or_else(damaged, |Json(body)| body) })
        })?
        .collect::<rusqlite::Result<Vec<_>>>()?;
    entries.reverse();
    Ok(entries)
}

pub fn all(db: &Connection, session_id: i64) -> rusqlite::Result<Vec<Entry>> {
    page(db, session_id, None, None)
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

pub(super) fn recount(db: &Connection, session_id: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE sessions SET message_count = (
                   SELECT count(*) FROM entries WHERE session_id = ?1 AND role IN ('user', 'assistant')
               ) WHERE id = ?1";
    db.execute(sql, [session_id]).map(drop)
}
