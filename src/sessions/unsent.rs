//! What the composer remembers: the draft of each running screen, and the messages that were sent before.

use std::path::Path;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use rusqlite::params;

use super::IS_SUBAGENT;
use crate::error::Result;
use crate::store::Store;

/// Keeps this process's draft. Blank text removes it.
pub fn keep(store: &Store, workspace: &Path, text: &str) -> Result<()> {
    store.write(|db| match text.trim().is_empty() {
        true => db.execute("DELETE FROM unsent WHERE pid = ?", [std::process::id()]),
        false => db.execute(
            "REPLACE INTO unsent VALUES (?, ?, ?)",
            params![std::process::id(), workspace.to_string_lossy(), text],
        ),
    })?;
    Ok(())
}

/// Takes over a draft that a screen left in `workspace` when it closed or died.
pub fn adopt(store: &Store, workspace: &Path) -> Result<Option<String>> {
    let drafts: Vec<(i32, String)> = store.read(|db| {
        let mut query = db.prepare("SELECT pid, text FROM unsent WHERE workspace = ?")?;
        query.query_map([workspace.to_string_lossy()], |row| row.try_into())?.collect()
    })?;
    let is_gone = |pid| Pid::from_raw(pid) == Pid::this() || kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH);
    let Some((pid, text)) = drafts.into_iter().find(|(pid, _)| is_gone(*pid)) else { return Ok(None) };
    let sql = "UPDATE OR REPLACE unsent SET pid = ? WHERE pid = ?";
    Ok((store.write(|db| db.execute(sql, params![std::process::id(), pid]))? == 1).then_some(text))
}

/// The user's latest messages, oldest first. They are read from the transcripts, so a deleted session leaves none.
pub fn sent_before(store: &Store, limit: u32) -> Result<Vec<String>> {
    // The length leaves out messages with large attachments, unread.
    let sql = format!(
        "SELECT text FROM entries WHERE role = 'user' AND octet_length(body) < 100000 AND text <> ''
         AND instr(text, ?2) <> 1
         AND NOT (SELECT {IS_SUBAGENT} FROM sessions WHERE id = session_id) ORDER BY id DESC LIMIT ?1"
    );
    let mut sent: Vec<String> = store
        .read(|db| db.prepare(&sql)?.query_map(params![limit, super::Prompt::OURS], |row| row.get(0))?.collect())?;
    let mut seen = std::collections::HashSet::new();
    sent.retain(|text| seen.insert(text.clone()));
    sent.reverse();
    Ok(sent)
}
