//! Full-text search over transcripts.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::params_from_iter;
use serde::{Deserialize, Serialize};

use super::{Entry, Session, Sessions, by_id, export, transcript};
use crate::error::{Error, Result};
use crate::text::{head, one_line, tail};

/// The index holds trigrams, so it cannot find anything shorter.
const INDEXED_CHARS: usize = 3;
const TERM_LIMIT: usize = 64;
/// How many entries a search within a session holds at once.
const PAGE: usize = 64;

/// A session, and its latest message that matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    #[serde(flatten)]
    pub session: Session,
    pub entry_id: i64,
    pub snippet: String,
}

impl Sessions {
    /// Sessions with a message or tool call that holds every word of `query`, latest match first.
    pub fn search(&self, query: &str, workspace: Option<&Path>, limit: usize) -> Result<Vec<Hit>> {
        let (terms, first) = terms(query)?;
        let (sql, values) = statement(&terms);
        self.store.read(|db| {
            let mut query = db.prepare(&sql)?;
            let mut rows = query.query(params_from_iter(values))?;
            let (mut hits, mut seen) = (Vec::new(), HashSet::new());
            while hits.len() < limit
                && let Some(row) = rows.next()?
            {
                let (entry_id, session_id) = (row.get(0)?, row.get(1)?);
                if !seen.insert(session_id) {
                    continue;
                }
                let session = self.with_true_status(by_id(db, session_id)?);
                if !session.is_subagent() && workspace.is_none_or(|workspace| workspace == session.workspace) {
                    let mut text = db.prepare_cached("SELECT text FROM entries WHERE id = ?")?;
                    // The index still knows an entry that was damaged since.
                    let text: Option<String> = text.query_row([entry_id], |row| row.get(0))?;
                    hits.push(Hit { session, entry_id, snippet: snippet(&text.unwrap_or_default(), first) });
                }
            }
            Ok(hits)
        })
    }

    /// The latest `wanted` entries of one session that hold every word of `query`, each as its id and a snippet. It
    /// reads them all, tool output and attachments included, which would cost every step too much to index.
    pub fn search_within(
        &self,
        session: &Session,
        query: &str,
        limit: usize,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<(i64, String)>> {
        let (terms, first) = terms(query)?;
        let terms: Vec<_> = terms.iter().map(|term| term.to_lowercase()).collect();
        let matching = |entry: &Entry| {
            let text = export::transcript(std::slice::from_ref(entry));
            let folded = text.to_lowercase();
            terms.iter().all(|term| folded.contains(term)).then(|| (entry.id, snippet(&text, first)))
        };
        let (mut found, mut before) = (Vec::new(), None);
        loop {
            let (page, has_more) = self.store.read(|db| transcript::latest(db, session.id, before, PAGE, |_| 1))?;
            found
                .extend(page.iter().rev().filter(|entry| wanted(entry)).filter_map(matching).take(limit - found.len()));
            before = page.first().map(|entry| entry.id);
            if !has_more || found.len() == limit {
                return Ok(found);
            }
        }
    }

    pub fn entry(&self, session: &Session, id: i64) -> Result<Option<Entry>> {
        let (mut found, _) = self.store.read(|db| transcript::latest(db, session.id, id.checked_add(1), 1, |_| 1))?;
        Ok(found.pop().filter(|entry| entry.id == id))
    }

    /// Builds the search index again from the transcripts.
    pub fn reindex(&self) -> Result<()> {
        // The index will not open, even to be rebuilt, without its format number.
        let sql = "REPLACE INTO entry_search_config VALUES ('version', 4);
                   INSERT INTO entry_search (entry_search) VALUES ('rebuild');";
        self.store.write(|db| db.execute_batch(sql))
    }
}

/// The words of `query`, and the first of them.
fn terms(query: &str) -> Result<(Vec<&str>, &str)> {
    let terms: Vec<_> = query.split(|c: char| c.is_whitespace() || c == '\0').filter(|term| !term.is_empty()).collect();
    let Some(first) = terms.first().copied().filter(|_| terms.len() <= TERM_LIMIT) else {
        return Err(Error::invalid("a search takes 1 to 64 words").hint("try `agentos sessions search deploy`"));
    };
    Ok((terms, first))
}

/// Every term is quoted or escaped, so that none is read as query syntax.
fn statement(terms: &[&str]) -> (String, Vec<String>) {
    let (long, short): (Vec<&str>, Vec<&str>) = terms.iter().partition(|term| term.chars().count() >= INDEXED_CHARS);
    let likes = " AND e.text LIKE ? ESCAPE '\\'".repeat(short.len());
    let patterns =
        short.iter().map(|t| format!("%{}%", t.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_")));
    if long.is_empty() {
        return (
            format!("SELECT id, session_id FROM entries e WHERE true{likes} ORDER BY id DESC"),
            patterns.collect(),
        );
    }
    let phrases: Vec<_> = long.iter().map(|term| format!("\"{}\"", term.replace('"', "\"\""))).collect();
    let sql = format!(
        "SELECT e.id, e.session_id FROM entry_search s JOIN entries e ON e.id = s.rowid
         WHERE entry_search MATCH ?{likes} ORDER BY s.rowid DESC"
    );
    (sql, [phrases.join(" ")].into_iter().chain(patterns).collect())
}

fn snippet(text: &str, term: &str) -> String {
    // ASCII folding keeps every byte where it is.
    let at = text.to_ascii_lowercase().find(&term.to_ascii_lowercase()).unwrap_or(0);
    let (before, rest) = text.split_at_checked(at).unwrap_or(("", text));
    let (lead, body) = (tail(before, 12), head(rest, 140));
    let dots = |cut: bool| if cut { "…" } else { "" };
    one_line(&format!("{}{lead}{body}{}", dots(lead.len() < before.len()), dots(body.len() < rest.len())))
}
