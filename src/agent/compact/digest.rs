//! What stands in for a summary when the model gives none: the notes so far, and a line for each of the latest steps.

use super::latest_fitting;
use super::summary::shortened;
use crate::sessions::{Body, Entry};
use crate::text::{head, one_line};

const HEADING: &str = "The latest steps, oldest first:\n";
const LINE_BYTES: usize = 200;

/// At most `limit` bytes.
pub(super) fn of(entries: &[Entry], limit: usize) -> String {
    let notes = entries.first().and_then(|entry| entry.body.summary());
    let notes = notes.map(|notes| shortened(notes, limit / 2) + "\n\n").unwrap_or_default();
    let room = limit.saturating_sub(notes.len() + HEADING.len());
    let lines = latest_fitting(entries.iter().filter_map(|entry| line(&entry.body)), room, String::len);
    format!("{notes}{HEADING}{}", lines.concat().trim_end())
}

fn line(body: &Body) -> Option<String> {
    let brief = |text: &str| one_line(head(text, LINE_BYTES));
    match body {
        Body::User(prompt) => Some(format!("- The user said: {}\n", brief(&prompt.text))),
        Body::Assistant(answer) if !answer.reply.text.trim().is_empty() => {
            Some(format!("- You said: {}\n", brief(&answer.reply.text)))
        }
        Body::Tool(record) => {
            let (name, subject, status) = (brief(&record.name), brief(&record.subject), record.result.status);
            Some(format!("- {name} {subject}: {status}, {}\n", brief(&record.summary)))
        }
        _ => None,
    }
}
