//! A process's output: its latest lines, numbered from its start.

use std::collections::VecDeque;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::sandbox::Stream;
use crate::store::{Store, Word};

/// About how many bytes of one process's output are kept.
pub const LIMIT: usize = 1 << 20;

/// Whole lines of one stream.
pub struct Chunk {
    pub first_line: i64,
    pub end_byte: i64,
    pub stream: Stream,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub number: i64,
    pub stream: Stream,
    pub text: String,
}

pub struct Query {
    pub stream: Option<Stream>,
    /// The first lines after this one, in place of the last lines.
    pub after: Option<i64>,
    pub limit: usize,
}

pub(super) fn append(db: &Connection, process_id: i64, chunks: &[Chunk]) -> rusqlite::Result<()> {
    let Some(last) = chunks.last() else { return Ok(()) };
    // By key, so that the rows which stay are not read.
    let sql = "DELETE FROM process_output WHERE process_id = ?1 AND first_line < coalesce((
                   SELECT first_line FROM process_output WHERE process_id = ?1 AND end_byte > ?2 ORDER BY first_line LIMIT 1
               ), ?3)";
    db.prepare_cached(sql)?.execute([process_id, last.end_byte - LIMIT as i64, last.first_line])?;
    let mut insert = db.prepare_cached("INSERT INTO process_output VALUES (?, ?, ?, ?, ?)")?;
    chunks.iter().try_for_each(|Chunk { first_line, end_byte, stream, text }| {
        insert.execute(params![process_id, first_line, end_byte, Word(stream), text]).map(drop)
    })
}

pub fn read(store: &Store, process_id: i64, query: &Query) -> Result<Vec<Line>> {
    let sql = format!(
        "SELECT first_line, stream, text FROM process_output WHERE process_id = ?1 AND stream = coalesce(?2, stream)
         AND first_line >= (SELECT coalesce(max(first_line), 0) FROM process_output WHERE process_id = ?1 AND first_line <= ?3)
         ORDER BY first_line {}",
        if query.after.is_some() { "ASC" } else { "DESC" }
    );
    let after = query.after.unwrap_or(0);
    store.read(|db| {
        let mut statement = db.prepare_cached(&sql)?;
        let mut rows = statement.query(params![process_id, query.stream.map(Word), after])?;
        let mut lines = VecDeque::new();
        while lines.len() < query.limit
            && let Some(row) = rows.next()?
        {
            let (first, Word(stream), text): (i64, _, String) = row.try_into()?;
            let numbered: Vec<_> = (first..).zip(text.lines()).filter(|(number, _)| *number > after).collect();
            let chunk = numbered.into_iter().map(|(number, text)| Line { number, stream, text: text.into() });
            let room = query.limit - lines.len();
            match query.after {
                Some(_) => lines.extend(chunk.take(room)),
                None => chunk.rev().take(room).for_each(|line| lines.push_front(line)),
            }
        }
        Ok(lines.into())
    })
}
