//! Has the model summarise what a compaction drops, in as many pieces as its window needs.

use std::time::Duration;

use super::plan::Plan;
use super::{Compactor, digest, latest_fitting};
use crate::agent::window::Window;
use crate::error::{Code, Error, Result};
use crate::provider::{Endpoint, Message, Request, Stop, UserMessage};
use crate::sessions::{Body, Content, Prompt};
use crate::text::{head, tail};
use crate::usage::{self, Spend, Usd};

const SYSTEM_PROMPT: &str = include_str!("../../../assets/summary_prompt.md");
/// How much of one tool result, call or attachment the model is shown, and of one message.
const DETAIL_BYTES: usize = 2000;
const MESSAGE_BYTES: usize = 20_000;
const LEAST_PIECE_BYTES: usize = 1000;
/// Older steps than these pieces hold are only listed.
const MOST_PIECES: usize = 8;
/// Few enough that the words asked for fit the limit, paths and all.
const BYTES_PER_WORD: usize = 10;

impl Compactor<'_> {
    pub(super) async fn summarise(
        &self,
        plan: &Plan<'_>,
        focus: &str,
        window: Window,
        spent: &mut Spend,
    ) -> Result<String> {
        let seconds = self.settings.timeout_seconds;
        let writing = tokio::time::timeout(Duration::from_secs(seconds), self.in_pieces(plan, focus, window, spent));
        let written = self.cancel.run_until_cancelled(writing).await.ok_or_else(Error::interrupted)?;
        written.map_err(|_| Error::new(Code::Timeout, format!("no summary came within {seconds} s")))?
    }

    /// Each piece is sent with the notes on those before it.
    async fn in_pieces(&self, plan: &Plan<'_>, focus: &str, window: Window, spent: &mut Spend) -> Result<String> {
        let endpoint = self.endpoint.map_err(Error::clone)?;
        let limit = plan.summary_limit;
        let overhead = SYSTEM_PROMPT.len() + focus.len() + 2 * limit;
        let mut piece_bytes = window.full_at().saturating_sub(overhead).max(LEAST_PIECE_BYTES);
        let (mut notes, transcript) = notes_and_transcript(plan, piece_bytes.saturating_mul(MOST_PIECES));
        let mut rest = transcript.as_str();
        loop {
            let (piece, after) = first_piece(rest, piece_bytes);
            let text = question(&notes, piece, focus, limit);
            match self.ask(&endpoint.capped(window.reply_room(SYSTEM_PROMPT.len() + text.len())), text, spent).await {
                Ok(written) => (notes, rest) = (shortened(written.trim(), limit), after),
                Err(error) if error.code == Code::ContextOverflow && piece.len() / 2 >= LEAST_PIECE_BYTES => {
                    piece_bytes = piece.len() / 2;
                }
                Err(error) => return Err(error),
            }
            if rest.is_empty() {
                return Ok(notes);
            }
        }
    }

    async fn ask(&self, endpoint: &Endpoint, text: String, spent: &mut Spend) -> Result<String> {
        let messages = [Message::User(UserMessage { text, images: Vec::new() })];
        let request = Request { system: SYSTEM_PROMPT, messages: &messages, tools: &[] };
        let completion = self.client.complete(endpoint, request, &mut |_| {}).await?;
        let cost_usd = completion.billed_usd.or_else(|| self.model.cost(&completion.usage)).map(Usd);
        let spend = Spend { tokens: completion.usage, cost_usd };
        spent.add(&spend);
        let key = &self.session.key;
        self.store.write(|db| {
            usage::record(db, Some(key), endpoint, &spend)?;
            usage::add_to_totals(db, key, &spend, usage::totals(db, key)?.context)
        })?;
        if completion.stop == Stop::Refusal || completion.reply.text.trim().is_empty() {
            return Err(Error::new(Code::EmptyReply, "the model wrote no summary"));
        }
        Ok(completion.reply.text)
    }
}

fn question(notes: &str, piece: &str, focus: &str, limit: usize) -> String {
    let earlier = if notes.is_empty() { String::new() } else { format!("<notes>\n{notes}\n</notes>\n\n") };
    let focus = if focus.is_empty() { String::new() } else { format!(" The user wants them to focus on: {focus}") };
    let words = limit / BYTES_PER_WORD;
    format!("{earlier}<transcript>\n{piece}</transcript>\n\nWrite the notes, in at most {words} words.{focus}")
}

/// The notes to start from, and the latest entries as text of at most `room` bytes.
fn notes_and_transcript(plan: &Plan, room: usize) -> (String, String) {
    let told = latest_fitting(plan.dropped.iter().map(|entry| tell(&entry.body)), room, String::len);
    let notes = match plan.dropped.split_at(plan.dropped.len() - told.len()) {
        ([], [first, ..]) => first.body.summary().map(|notes| shortened(notes, 2 * plan.summary_limit)),
        (untold, _) => Some(digest::of(untold, plan.summary_limit)),
    };
    (notes.unwrap_or_default(), told.concat())
}

/// Ends at a line where it can.
fn first_piece(text: &str, bytes: usize) -> (&str, &str) {
    let most = head(text, bytes);
    let line_end = most.rfind('\n').filter(|end| most.len() < text.len() && *end > bytes / 2);
    text.split_at(line_end.map_or(most.len(), |end| end + 1))
}

fn tell(body: &Body) -> String {
    match body {
        Body::User(prompt) => tell_request(prompt),
        Body::Compaction(previous) => previous.requests.iter().map(tell_request).collect(),
        Body::Assistant(answer) => {
            let reply = &answer.reply;
            let said = (!reply.text.is_empty()).then(|| format!("[agent] {}\n", shortened(&reply.text, MESSAGE_BYTES)));
            let calls = reply.calls.iter().map(|call| (&call.name, shortened(&call.arguments, DETAIL_BYTES)));
            said.into_iter().chain(calls.map(|(name, arguments)| format!("[call] {name} {arguments}\n"))).collect()
        }
        Body::Tool(record) => {
            format!("[result: {}] {}\n", record.result.status, shortened(&record.result.output, DETAIL_BYTES))
        }
        Body::Card(_) | Body::Notice { .. } | Body::Failure(_) => String::new(),
    }
}

fn tell_request(prompt: &Prompt) -> String {
    let attached = prompt.attachments.iter().map(|attachment| match &attachment.content {
        Content::Text(text) => format!("[attachment {}] {}\n", attachment.name, shortened(text, DETAIL_BYTES)),
        Content::Image(_) => format!("[image {}]\n", attachment.name),
    });
    [format!("[user] {}\n", shortened(&prompt.text, MESSAGE_BYTES))].into_iter().chain(attached).collect()
}

/// The start and the end of `text`, in at most `bytes`.
pub(super) fn shortened(text: &str, bytes: usize) -> String {
    const GAP: &str = "\n[…]\n";
    let half = bytes.saturating_sub(GAP.len()) / 2;
    if text.len() <= bytes { text.into() } else { [head(text, half), GAP, tail(text, half)].concat() }
}
