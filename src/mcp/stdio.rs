//! A server that runs as our child, and speaks on its standard input and output.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{StreamExt, unfold};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::JsonRpcMessageCodec;
use rmcp::transport::sink_stream::SinkStreamTransport;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::{sleep, timeout};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite};
use tokio_util::task::AbortOnDropHandle;

use super::Launch;
use super::pace::Pace;
use crate::error::{Error, Result};
use crate::sync::lock;
use crate::text::{plain, tail};

const LARGEST_MESSAGE: usize = 16 << 20;
/// How long a server has to end, after its input closes and again after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_millis(500);
const KEPT_BYTES: usize = 8192;
const SHOWN_LINES: usize = 12;
const SHOWN_BYTES: usize = 1500;

/// Leads the server's process group, and ends it when its input closes, which happens however we die.
const WARDEN: &str = "trap '' TERM HUP; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

pub(super) struct Process {
    warden: Child,
    server: Child,
    pub log: Log,
    _draining: AbortOnDropHandle<()>,
}

/// The end of what a server wrote that was not protocol.
#[derive(Clone, Default)]
pub(super) struct Log {
    kept: Arc<Mutex<Vec<u8>>>,
    overflowed: Arc<AtomicBool>,
}

impl Log {
    fn push(&self, bytes: &[u8]) {
        let mut kept = lock(&self.kept);
        kept.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        if kept.len() > 2 * KEPT_BYTES {
            kept.drain(..KEPT_BYTES);
        }
    }

    /// Adds the last lines to `error`.
    pub async fn explain(&self, mut error: Error, launch: &Launch) -> Error {
        if self.overflowed.load(Ordering::Relaxed) {
            let what = format!("wrote a line over the limit of {} MiB", LARGEST_MESSAGE >> 20);
            return Error { hint: error.hint, ..launch.failure(what) };
        }
        // Its last words may be just behind the end of its output.
        sleep(Duration::from_millis(20)).await;
        let text = String::from_utf8_lossy(&lock(&self.kept)).into_owned();
        let text = plain(&launch.secrets.mask(&text)).into_owned();
        // A Node.js stack trace comes after its cause, and would push it out.
        let lines: Vec<_> =
            text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("    at ")).collect();
        let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        if !lines.is_empty() {
            error.message += &format!("; it last wrote:\n{}", tail(&last, SHOWN_BYTES));
        }
        error
    }
}

impl Process {
    pub fn start(launch: &Launch) -> Result<(Self, impl Transport<RoleClient> + use<>)> {
        let program = launch.settings.command.as_deref().unwrap_or_default();
        if !launch.folder.is_dir() {
            return Err(launch.failure(format!("cannot start in {}: there is no such folder", launch.folder.display())));
        }
        let cannot_start = |cause: std::io::Error| launch.failure(format!("cannot start `{program}`: {cause}"));
        let mut warden = Command::new("/bin/sh");
        warden.args(["-c", WARDEN]).env_clear().envs(launch.variables.get_key_value("PATH")).current_dir("/");
        warden.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let warden = warden.spawn().map_err(cannot_start)?;
        let group = warden.id().ok_or_else(|| Error::internal("a new process has no id"))?;

        let mut server = Command::new(launch.folders.expand(program.as_ref()));
        server.args(&launch.settings.args).env_clear().envs(&launch.variables).current_dir(&launch.folder);
        server.process_group(group.cast_signed()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = server.spawn().map_err(cannot_start)?;
        let (Some(input), Some(output), Some(errors)) =
            (server.stdin.take(), server.stdout.take(), server.stderr.take())
        else {
            return Err(Error::internal("a new process has no pipes"));
        };

        let log = Log::default();
        let sink = FramedWrite::new(input, JsonRpcMessageCodec::<ClientJsonRpcMessage>::default());
        let lines =
            FramedRead::new(output, AnyDelimiterCodec::new_with_max_length(b"\n".into(), vec![], LARGEST_MESSAGE));
        let messages = unfold((lines, log.clone()), |(mut lines, log)| async move {
            Some((next_message(&mut lines, &log).await?, (lines, log)))
        });
        let _draining = AbortOnDropHandle::new(tokio::spawn(drain(errors, log.clone())));
        Ok((Self { warden, server, log, _draining }, SinkStreamTransport::new(sink, messages.boxed())))
    }

    /// Call it once the transport is gone, so that the server has seen its input close.
    pub async fn stop(mut self) {
        // The warden is not reaped until the end, so the group's id cannot pass to another process.
        let Some(group) = self.warden.id().map(|id| Pid::from_raw(id.cast_signed())) else { return };
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            timeout(GRACE, self.server.wait()).await.ok();
            killpg(group, signal).ok();
        }
        timeout(GRACE, async { tokio::join!(self.server.wait(), self.warden.wait()) }).await.ok();
    }
}

/// Servers log to standard output too. Such lines are kept for errors, and never answered.
async fn next_message(
    lines: &mut FramedRead<ChildStdout, AnyDelimiterCodec>,
    log: &Log,
) -> Option<ServerJsonRpcMessage> {
    let mut pace = Pace::default();
    loop {
        let line = match lines.next().await? {
            Ok(line) => line,
            Err(cause) => {
                log.overflowed
                    .store(matches!(cause, AnyDelimiterCodecError::MaxChunkLengthExceeded), Ordering::Relaxed);
                return None;
            }
        };
        match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
            Ok(message) => return Some(message),
            Err(_) => [&line[..], b"\n"].into_iter().for_each(|bytes| log.push(bytes)),
        }
        pace.take().await;
    }
}

async fn drain(mut errors: ChildStderr, log: Log) {
    let (mut buffer, mut pace) = (vec![0; KEPT_BYTES], Pace::default());
    while let Ok(read @ 1..) = errors.read(&mut buffer).await {
        log.push(&buffer[..read]);
        pace.take().await;
    }
}
