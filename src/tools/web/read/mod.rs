//! From the bytes of a response to text.
//!
//! A small page or PDF can be made to take a parser gigabytes or hours, and a thread cannot be stopped. So both are
//! read by our own binary, started again under limits.

mod charset;
pub mod html;
mod pdf;

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

pub use charset::decode;
use nix::sys::resource::{Resource, setrlimit};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::error::{Code, Error, IoContext, Result};
use crate::text::head;

const READER_ARGUMENT: &str = "--web-reader";
const MEMORY_LIMIT: u64 = 512 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The most text that one document yields, in bytes.
const TEXT_LIMIT: usize = 4 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExtractMode {
    #[default]
    Markdown,
    Text,
    Raw,
}

#[derive(Serialize, Deserialize)]
enum Job {
    /// Without a `url` to start from, links become their text.
    Html {
        url: Option<String>,
    },
    Pdf,
}

/// Whether the type alone shows that there is no text to find.
pub fn is_media(content_type: &str) -> bool {
    ["image/", "audio/", "video/", "font/"].iter().any(|kind| content_type.starts_with(kind))
        && !content_type.contains("+xml")
}

/// `None` for binary data.
pub async fn text(bytes: Vec<u8>, content_type: &str, url: &Url, mode: ExtractMode) -> Result<Option<String>> {
    if bytes.starts_with(b"%PDF-") || content_type.starts_with("application/pdf") {
        return in_child(&Job::Pdf, bytes).await.map(Some);
    }
    let Some(text) = decode(&bytes, content_type) else { return Ok(None) };
    drop(bytes);
    let start = head(text.trim_start(), 20).to_lowercase();
    let looks_like_html = start.starts_with("<!doctype html") || start.starts_with("<html");
    if mode == ExtractMode::Raw || !(content_type.contains("html") || (content_type.is_empty() && looks_like_html)) {
        return Ok(Some(bounded(text)));
    }
    let job = Job::Html { url: (mode == ExtractMode::Markdown).then(|| url.to_string()) };
    in_child(&job, text.into_bytes()).await.map(Some)
}

fn bounded(text: String) -> String {
    if text.len() <= TEXT_LIMIT {
        return text;
    }
    format!("{}\n[Cut at {} MiB of text.]", head(&text, TEXT_LIMIT), TEXT_LIMIT >> 20)
}

async fn in_child(job: &Job, input: Vec<u8>) -> Result<String> {
    let mut command = tokio::process::Command::new(std::env::current_exe().cannot("find", "the agentos binary")?);
    command.arg(READER_ARGUMENT).arg(serde_json::to_string(job).map_err(Error::internal)?).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().cannot("start", "the document reader")?;
    let reading = async {
        // The reader writes nothing before it has read everything.
        child.stdin.take()?.write_all(&input).await.ok()?;
        drop(input);
        serde_json::from_slice(&child.wait_with_output().await.ok()?.stdout).ok()
    };
    tokio::time::timeout(TIME_LIMIT, reading).await.ok().flatten().unwrap_or_else(|| {
        let limits = format!("{} MiB and {} seconds", MEMORY_LIMIT >> 20, TIME_LIMIT.as_secs());
        Err(Error::new(Code::TooLarge, format!("the document is damaged, or cannot be read within {limits}"))
            .hint("save it with http_request's output_path, and look at it with a command"))
    })
}

/// Becomes the reader and never returns, if this process was started as one.
pub fn run_reader_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == READER_ARGUMENT) {
        let job = arguments.next().and_then(|job| serde_json::from_slice(job.as_encoded_bytes()).ok());
        std::process::exit(i32::from(job.is_none_or(|job| serve(job).is_err())));
    }
}

fn serve(job: Job) -> std::io::Result<()> {
    // The limit on processor time ends a reader whose parent was killed.
    let limits = [
        (Resource::RLIMIT_DATA, MEMORY_LIMIT),
        (Resource::RLIMIT_CPU, TIME_LIMIT.as_secs()),
        (Resource::RLIMIT_CORE, 0),
    ];
    for (resource, limit) in limits {
        // It fails where the user's own limit is lower.
        setrlimit(resource, limit, limit).ok();
    }
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let text = match job {
        Job::Html { url } => html::markdown(&String::from_utf8_lossy(&input), url.and_then(|url| url.parse().ok())),
        Job::Pdf => pdf::text(&input, TEXT_LIMIT),
    };
    let mut output = std::io::stdout();
    output.write_all(&serde_json::to_vec(&text.map(bounded))?).and_then(|()| output.flush())
}
