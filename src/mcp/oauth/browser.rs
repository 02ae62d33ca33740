//! The user's browser, and the loopback address that it is redirected to.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::time::timeout;

use crate::error::{Code, Error, IoContext, Result};

const PATIENCE: Duration = Duration::from_secs(300);
const VISIT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_VISITS: usize = 32;
const LARGEST_REQUEST: u64 = 64 << 10;

/// The command line that opens an address.
pub struct Browser(Vec<String>);

impl Browser {
    /// `None` where no browser could reach our loopback address, as over SSH.
    pub fn find() -> Option<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let command = match variable("BROWSER") {
            Some(chosen) => chosen,
            None if variable("SSH_CONNECTION").is_some() => return None,
            None if cfg!(target_os = "macos") => "open".into(),
            None => variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".into())?,
        };
        shlex::split(&command).map(Self)
    }

    /// Whether it could be started.
    pub fn open(&self, address: &Url) -> bool {
        let Some((program, arguments)) = self.0.split_first() else { return false };
        let mut browser = Command::new(program);
        // In a group of its own, because it may become the user's open browser, which our Ctrl-C must not end.
        browser.args(arguments).arg(address.as_str()).process_group(0);
        browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
    }
}

pub struct Callback {
    listener: TcpListener,
    port: u16,
}

impl Callback {
    /// Port 0 takes a free one.
    pub async fn listen(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.cannot("listen on port", port)?;
        Ok(Self { port: listener.local_addr().cannot("listen on port", port)?.port(), listener })
    }

    pub(super) fn address(&self) -> String {
        format!("http://127.0.0.1:{}/callback", self.port)
    }

    /// Waits for the redirect that belongs to `login`. Browsers also open spare connections, and ask for icons.
    pub async fn redirect(&self, login: &Url) -> Result<Url> {
        let mut visits = FuturesUnordered::new();
        let wait = async {
            loop {
                tokio::select! {
                    accepted = self.listener.accept(), if visits.len() < MOST_VISITS => {
                        let (stream, _) = accepted.cannot("listen on port", self.port)?;
                        visits.push(timeout(VISIT_TIMEOUT, self.serve(stream, login)));
                    }
                    Some(visit) = visits.next() => if let Ok(Some(redirect)) = visit {
                        return Ok(redirect);
                    }
                }
            }
        };
        timeout(PATIENCE, wait).await.unwrap_or_else(|_| {
            Err(Error::new(Code::Timeout, "the browser did not come back within 5 minutes")
                .hint("try again, or use --no-browser"))
        })
    }

    async fn serve(&self, stream: TcpStream, login: &Url) -> Option<Url> {
        let (mut stream, mut bytes) = (stream.take(LARGEST_REQUEST), Vec::new());
        let visited = loop {
            stream.read_buf(&mut bytes).await.ok().filter(|read| *read > 0)?;
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&bytes).ok()?.is_complete() {
                break Url::parse(&self.address()).ok()?.join(request.path?).ok()?;
            }
        };
        let state = |url: &Url| url.query_pairs().find(|(key, _)| key == "state").map(|(_, state)| state.into_owned());
        let is_ours = state(&visited) == state(login);
        let (status, page) =
            if is_ours { ("200 OK", "You can close this page and return to agentos.") } else { ("404 Not Found", "") };
        let head = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", page.len());
        // The redirect counts whether or not the browser stays for the page.
        stream.get_mut().write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{page}").as_bytes()).await.ok();
        is_ours.then_some(visited)
    }
}
