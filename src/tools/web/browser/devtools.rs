//! The DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{Instant, timeout_at};

use crate::error::{Code, Error, Result};
use crate::text::{head, one_line};

const MESSAGE_LIMIT: usize = 32 << 20;
const NO_SUCH_SESSION: i64 = -32001;
const MOST_DIALOGS: usize = 5;
const MOST_REQUESTS: usize = 1000;
/// A page has settled once it has been silent this long.
const QUIET: Duration = Duration::from_millis(250);
/// How long the requests of a loaded page are waited for. Some never end.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct DevTools {
    commands: ChildStdin,
    answers: BufReader<ChildStdout>,
    /// The start of a message whose reading was cut short.
    partial: Vec<u8>,
    last_id: u64,
    pub page: Page,
}

/// The tab that commands go to, and what its events have told us.
#[derive(Default)]
pub struct Page {
    /// Also the id of its main frame.
    pub target: String,
    /// `None` sends commands to the browser itself.
    session: Option<String>,
    is_loading: bool,
    requests: HashSet<String>,
    pub dialogs: Vec<String>,
}

impl Page {
    pub fn new(target: &str, session: &str) -> Self {
        Self { target: target.into(), session: Some(session.into()), ..Self::default() }
    }
}

impl DevTools {
    pub fn new(commands: ChildStdin, answers: ChildStdout) -> Self {
        Self { commands, answers: BufReader::new(answers), partial: Vec::new(), last_id: 0, page: Page::default() }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let to_browser = method.starts_with("Target.") || method.starts_with("Browser.");
        let id = self.send(self.page.session.clone().filter(|_| !to_browser), method, params).await?;
        loop {
            let mut message = self.receive().await?;
            if message["id"] != id {
                self.note(&message).await?;
            } else if message["error"]["code"] == NO_SUCH_SESSION {
                return Err(tab_lost());
            } else if let Some(why) = message["error"]["message"].as_str() {
                return Err(Error::invalid(format!("the browser could not do that: {}", one_line(head(why, 200))))
                    .hint("the page may have changed: `read` it again"));
            } else {
                return Ok(message["result"].take());
            }
        }
    }

    /// Waits until the page has loaded and gone quiet, but no longer than `limit`.
    pub async fn settle(&mut self, limit: Duration) -> Result<()> {
        let start = Instant::now();
        let mut loaded = start;
        loop {
            let until = match &self.page {
                Page { is_loading: true, .. } => start + limit,
                Page { requests, .. } if !requests.is_empty() => loaded + PATIENCE,
                _ => (Instant::now() + QUIET).min(loaded + PATIENCE),
            };
            let until = until.min(start + limit);
            let Ok(message) = timeout_at(until, self.receive()).await else { return Ok(()) };
            if self.page.is_loading {
                loaded = Instant::now();
            }
            self.note(&message?).await?;
            // A page that never stops talking would keep the timeout from firing.
            if Instant::now() >= until {
                return Ok(());
            }
        }
    }

    async fn note(&mut self, message: &Value) -> Result<()> {
        let (page, params) = (&mut self.page, &message["params"]);
        if message["sessionId"].as_str() != page.session.as_deref() {
            return Ok(());
        }
        let (is_main, request) = (params["frameId"] == page.target, params["requestId"].as_str().unwrap_or_default());
        match message["method"].as_str().unwrap_or_default() {
            "Page.frameStartedLoading" if is_main => (page.is_loading, page.requests) = (true, HashSet::new()),
            "Page.frameStoppedLoading" if is_main => page.is_loading = false,
            "Network.requestWillBeSent" if page.requests.len() < MOST_REQUESTS => {
                _ = page.requests.insert(request.into())
            }
            "Network.loadingFinished" | "Network.loadingFailed" => _ = page.requests.remove(request),
            "Inspector.targetCrashed" | "Inspector.detached" => return Err(tab_lost()),
            // The page stands still until its dialog is answered.
            "Page.javascriptDialogOpening" => {
                if page.dialogs.len() < MOST_DIALOGS {
                    page.dialogs.push(one_line(head(params["message"].as_str().unwrap_or_default(), 300)));
                }
                let session = page.session.clone();
                self.send(session, "Page.handleJavaScriptDialog", json!({"accept": true})).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn send(&mut self, session: Option<String>, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": params});
        session.inspect(|session| message["sessionId"] = session.as_str().into());
        self.commands.write_all(format!("{message}\0").as_bytes()).await.map_err(|_| gone())?;
        Ok(self.last_id)
    }

    async fn receive(&mut self) -> Result<Value> {
        let room = MESSAGE_LIMIT.saturating_sub(self.partial.len()) as u64;
        (&mut self.answers).take(room).read_until(0, &mut self.partial).await.map_err(|_| gone())?;
        match std::mem::take(&mut self.partial).split_last() {
            Some((0, message)) => Ok(parse(message).unwrap_or_default()),
            Some((_, start)) if start.len() + 1 >= MESSAGE_LIMIT => {
                Err(Error::new(Code::TooLarge, "the page is too large for the browser tool").hint("try web_fetch"))
            }
            _ => Err(gone()),
        }
    }
}

/// Pages that cut their text inside an emoji leave half a surrogate pair, which is not valid JSON.
fn parse(message: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(message).or_else(|_| {
        let message = String::from_utf8_lossy(message);
        let mut pieces = message.split("\\ud");
        let start = pieces.next().unwrap_or_default().to_owned();
        let mended = pieces.fold(start, |mended, piece| match piece.get(3..) {
            Some(rest) if matches!(piece.as_bytes(), [b'8'..=b'9' | b'a'..=b'f', ..]) => mended + "\\ufffd" + rest,
            _ => mended + "\\ud" + piece,
        });
        serde_json::from_str(&mended)
    })
}

fn tab_lost() -> Error {
    Error::new(Code::Io, "the page crashed or closed itself").hint("open it again")
}

fn gone() -> Error {
    Error::new(Code::Io, "the browser stopped, or did not start")
        .hint("check that it runs here with --headless, or name another in `web.browser`")
}
