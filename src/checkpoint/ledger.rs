//! The checkpoints and their changes, in the database.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use rusqlite::{Connection, Params, Result, params};

use super::node::Change;
use crate::store::{Json, Millis};

#[derive(Clone)]
pub struct Checkpoint {
    pub id: i64,
    pub at: Timestamp,
    pub journal: Option<String>,
    pub gap: Option<String>,
    pub is_pruned: bool,
    pub marker: Option<i64>,
}

/// The latest first.
fn select(db: &Connection, condition: &str, values: impl Params) -> Result<Vec<Checkpoint>> {
    let sql =
        format!("SELECT id, at, journal, gap, pruned, marker FROM checkpoints WHERE {condition} ORDER BY id DESC");
    let mut query = db.prepare_cached(&sql)?;
    let rows = query.query_map(values, |row| {
        let (id, Millis(at), journal, gap, is_pruned, marker) = row.try_into()?;
        Ok(Checkpoint { id, at, journal, gap, is_pruned, marker })
    });
    rows?.collect()
}

/// A session's turns whose changes stand.
pub fn turns(db: &Connection, session_id: i64) -> Result<Vec<Checkpoint>> {
    select(db, "session_id = ? AND kind = 'turn' AND undone_by IS NULL", [session_id])
}

/// A session's turns whose changes are not stored yet.
pub fn open_turns(db: &Connection, session_id: i64) -> Result<Vec<Checkpoint>> {
    select(db, "session_id = ? AND journal IS NOT NULL", [session_id])
}

pub fn undos(db: &Connection, session_id: i64) -> Result<Vec<Checkpoint>> {
    select(db, "session_id = ? AND kind = 'undo'", [session_id])
}

/// Those of every session that need copies of files.
pub fn with_copies(db: &Connection) -> Result<Vec<Checkpoint>> {
    select(db, "journal IS NOT NULL OR id IN (SELECT checkpoint_id FROM checkpoint_changes)", [])
}

pub fn begin_turn(db: &Connection, session_id: i64, at: Timestamp, journal: &str, gap: Option<&str>) -> Result<i64> {
    let sql = "INSERT INTO checkpoints (session_id, kind, at, journal, gap) VALUES (?, 'turn', ?, ?, ?)";
    db.prepare_cached(sql)?.insert(params![session_id, Millis(at), journal, gap])
}

/// Replaces what was noted while the turn ran. A turn that has nothing to tell leaves no row.
pub fn end_turn(db: &Connection, id: i64, changes: &[Change], gap: Option<&str>, last_call: i64) -> Result<()> {
    if changes.is_empty() && gap.is_none() {
        return remove(db, id);
    }
    remove_changes(db, id)?;
    add_changes(db, id, changes)?;
    let sql = "UPDATE checkpoints SET journal = NULL, gap = ?, last_call_at = ? WHERE id = ?";
    db.prepare_cached(sql)?.execute(params![gap, last_call, id]).map(drop)
}

/// Goes on with an undo that was cut short, if there is one, so that a redo takes back both parts.
pub fn begin_undo(db: &Connection, session_id: i64) -> Result<i64> {
    if let Some(unfinished) = undos(db, session_id)?.first().filter(|undo| undo.marker.is_none() && !undo.is_pruned) {
        return Ok(unfinished.id);
    }
    let sql = "INSERT INTO checkpoints (session_id, kind, at) VALUES (?, 'undo', ?)";
    db.prepare_cached(sql)?.insert(params![session_id, Millis::now()])
}

pub fn end_undo(db: &Connection, id: i64, turns: &[Checkpoint], marker: i64) -> Result<()> {
    let mut mark_undone = db.prepare_cached("UPDATE checkpoints SET undone_by = ? WHERE id = ?")?;
    turns.iter().try_for_each(|turn| mark_undone.execute([id, turn.id]).map(drop))?;
    db.execute("UPDATE checkpoints SET marker = ? WHERE id = ?", [marker, id]).map(drop)
}

/// Without an undo's row, the turns that it took back stand again.
pub fn remove(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM checkpoints WHERE id = ?")?.execute([id]).map(drop)
}

pub fn mark_pruned(db: &Connection, id: i64) -> Result<()> {
    remove_changes(db, id)?;
    db.prepare_cached("UPDATE checkpoints SET pruned = 1, journal = NULL WHERE id = ?")?.execute([id]).map(drop)
}

fn remove_changes(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM checkpoint_changes WHERE checkpoint_id = ?")?.execute([id]).map(drop)
}

/// A path that is there already keeps its first old state.
pub fn add_changes(db: &Connection, id: i64, changes: &[Change]) -> Result<()> {
    let sql = "INSERT INTO checkpoint_changes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET new = excluded.new";
    let mut insert = db.prepare_cached(sql)?;
    changes.iter().try_for_each(|Change { path, old, new, doubtful }| {
        insert.execute(params![id, path.as_os_str().as_bytes(), Json(old), Json(new), doubtful]).map(drop)
    })
}

pub fn changes(db: &Connection, id: i64) -> Result<Vec<Change>> {
    let mut query =
        db.prepare_cached("SELECT path, old, new, doubtful FROM checkpoint_changes WHERE checkpoint_id = ?")?;
    let rows = query.query_map([id], |row| {
        let (path, Json(old), Json(new), doubtful): (Vec<u8>, _, _, _) = row.try_into()?;
        Ok(Change { path: OsStr::from_bytes(&path).into(), old, new, doubtful })
    });
    rows?.collect()
}

/// Returns the space that is now taken.
pub fn add_space(db: &Connection, bytes: u64) -> Result<u64> {
    if bytes > 0 {
        db.prepare_cached("UPDATE checkpoint_space SET bytes = bytes + ?")?.execute([bytes.cast_signed()])?;
    }
    db.prepare_cached("SELECT bytes FROM checkpoint_space")?.query_row([], |row| row.get(0)).map(i64::cast_unsigned)
}

pub fn set_space(db: &Connection, bytes: u64) -> Result<()> {
    db.execute("UPDATE checkpoint_space SET bytes = ?", [bytes.cast_signed()]).map(drop)
}

pub fn hand_over(db: &Connection, from_session: i64, to_session: i64) -> Result<()> {
    db.execute("UPDATE checkpoints SET session_id = ? WHERE session_id = ?", [to_session, from_session]).map(drop)
}
