//! Takes turns out of a transcript, and puts them back.

use jiff::Timestamp;
use rusqlite::{Connection, Result, params};

use crate::sessions::{Body, Prompt, transcript};
use crate::store::Millis;

/// The first message of a turn.
pub struct Start {
    pub id: i64,
    pub at: Timestamp,
}

/// The starts of the latest `count` turns, latest first. A message that was sent while a turn still changed files is
/// part of that turn, since the files of that moment are not known.
pub fn starts(db: &Connection, session_id: i64, count: u32) -> Result<Vec<Start>> {
    let sql = "SELECT id, at FROM entries AS said
               WHERE session_id = ?1 AND role = 'user' AND instr(coalesce(text, ''), ?2) <> 1 AND NOT EXISTS (
                   SELECT 1 FROM checkpoints WHERE session_id = ?1 AND at < said.at AND said.at < last_call_at
               ) ORDER BY id DESC LIMIT ?3";
    let mut query = db.prepare_cached(sql)?;
    let rows = query.query_map(params![session_id, Prompt::OURS, count], |row| {
        let (id, Millis(at)) = row.try_into()?;
        Ok(Start { id, at })
    });
    rows?.collect()
}

pub fn message(db: &Connection, entry_id: i64) -> Result<Option<String>> {
    db.query_row("SELECT iif(json_valid(body), body ->> 'text', NULL) FROM entries WHERE id = ?", [entry_id], |row| {
        row.get(0)
    })
}

/// Returns the id of the entry.
pub fn tell_model(db: &Connection, session_id: i64, text: &str) -> Result<i64> {
    let prompt = Prompt { text: format!("{}{text}", Prompt::OURS), ..Prompt::default() };
    Ok(transcript::append(db, session_id, Body::User(prompt))?.id)
}

/// Sets aside the entries from `first` on, and returns the id of the notice that takes their place.
pub fn take_out(db: &Connection, session_id: i64, undo_id: i64, first: i64, message: String) -> Result<i64> {
    // Added first: while a later id is in use, SQLite gives none of the freed ones to another entry.
    let marker = transcript::append(db, session_id, Body::Notice { message })?.id;
    let which = "FROM entries WHERE session_id = ?1 AND id >= ?2 AND id < ?3";
    let sql = format!("INSERT INTO undone_entries SELECT ?4, id, at, role, body {which}");
    db.execute(&sql, [session_id, first, marker, undo_id])?;
    db.execute(&format!("DELETE {which}"), [session_id, first, marker])?;
    transcript::recount(db, session_id)?;
    Ok(marker)
}

pub fn was_taken_out(db: &Connection, undo_id: i64) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM undone_entries WHERE undo_id = ?")?.exists([undo_id])
}

/// Whether the conversation still ends where the undo that left `marker` ended it.
pub fn ends_at(db: &Connection, session_id: i64, marker: i64) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM entries WHERE session_id = ?1 AND id = ?2)
                  AND NOT EXISTS (SELECT 1 FROM entries WHERE session_id = ?1 AND id >= ?2 AND role = 'assistant')
                  AND NOT EXISTS (SELECT 1 FROM entries WHERE session_id = ?1 AND id > ?2
                                  AND role IN ('user', 'compaction'))";
    db.query_row(sql, [session_id, marker], |row| row.get(0))
}

pub fn put_back(db: &Connection, session_id: i64, undo_id: i64, marker: i64) -> Result<()> {
    let sql = "INSERT INTO entries (id, session_id, at, role, body)
               SELECT id, ?, at, role, body FROM undone_entries WHERE undo_id = ? ORDER BY id";
    db.execute(sql, [session_id, undo_id])?;
    db.execute("DELETE FROM entries WHERE id = ?", [marker])?;
    transcript::recount(db, session_id)
}
