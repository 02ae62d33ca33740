//! `session_search`: finds and shows what was said earlier, compacted or not.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Output, Tool, ToolContext};
use crate::error::{Code, Error, Result};
use crate::sessions::{Body, Entry, Session, Sessions, export};
use crate::text::{count, fit};

const DEFAULT_RESULTS: usize = 10;
const MOST_RESULTS: usize = 100;

#[derive(Clone)]
pub struct SessionSearch {
    pub sessions: Sessions,
    /// The session that is running.
    pub own: Session,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Words that must all be in one entry. They are taken literally, in any case.
    query: Option<String>,
    /// The number of an entry to show whole, in place of a search.
    entry: Option<i64>,
    /// A session's key (default: this one), or `all` to find which of this workspace's sessions mention the words.
    session: Option<String>,
    /// Default 10.
    limit: Option<usize>,
}

impl Tool for SessionSearch {
    type Args = Args;
    const NAME: &'static str = "session_search";
    const DESCRIPTION: &'static str = "Search the history of this conversation or a past one: messages, tool calls and \
        their output, including what was compacted out of your context. Gives the latest matches first.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.query.clone().or(args.entry.map(|id| format!("entry {id}"))).unwrap_or_default()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let (tool, cancel) = (self.clone(), cx.cancel.clone());
        let searching = tokio::task::spawn_blocking(move || tool.search(args));
        cancel.run_until_cancelled(searching).await.ok_or_else(Error::interrupted)?.map_err(Error::internal)?
    }
}

impl SessionSearch {
    fn search(&self, args: Args) -> Result<Output> {
        let (query, scope) = (args.query.unwrap_or_default(), Some(self.own.workspace.as_path()));
        let limit = args.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_RESULTS).min(MOST_RESULTS);
        // Models fill in the parameters that they do not need with 0 or an empty string.
        let entry = args.entry.filter(|id| *id > 0);
        if entry.is_none() && query.trim().is_empty() {
            return Err(Error::invalid("there is nothing to look for").hint("give `query` or `entry`"));
        }
        let session = match args.session.as_deref().unwrap_or_default() {
            "" => self.own.clone(),
            "all" if entry.is_some() => return Err(Error::invalid("`entry` needs one session").hint("give its key")),
            "all" => {
                let hits = self.sessions.search(&query, scope, limit)?;
                return Ok(listing(hits.iter().map(|hit| {
                    let Session { key, title, .. } = &hit.session;
                    format!("{key} ({}), entry {}: {}", fit(title, 40), hit.entry_id, hit.snippet)
                })));
            }
            typed => self.sessions.find(typed, scope)?,
        };
        if let Some(id) = entry {
            let entry = self.sessions.entry(&session, id)?.ok_or_else(|| {
                Error::new(Code::NotFound, format!("there is no entry {id} in {}", session.key))
                    .hint("use a number from a search, with the `session` that it is in")
            })?;
            return Ok(Output::ok(export::transcript(&[entry]), format!("entry {id}")));
        }
        let found = self.sessions.search_within(&session, &query, limit, |entry| !is_a_search(entry))?;
        Ok(listing(found.iter().map(|(id, snippet)| format!("entry {id}: {snippet}"))))
    }
}

/// Every search would find itself, and the results of those before it.
fn is_a_search(entry: &Entry) -> bool {
    match &entry.body {
        Body::Assistant(answer) => answer.reply.calls.iter().any(|call| call.name == SessionSearch::NAME),
        Body::Tool(record) => record.name == SessionSearch::NAME,
        _ => false,
    }
}

fn listing(lines: impl ExactSizeIterator<Item = String>) -> Output {
    let matches = count(lines.len(), "match");
    Output::ok(lines.chain([format!("[{matches}.]")]).collect::<Vec<_>>().join("\n"), matches)
}
