//! One run of one command: its output, its clock and its end.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::capture::{Capture, Log};
use super::launch::Cell;
use super::plan::{Reply, Step};
use super::wire::Channel;
use super::{Call, LiveOutput};

/// How long output may trail the shell's exit. It is waited for only when another process still holds the pipe.
const DRAIN: Duration = Duration::from_millis(50);

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(500);

pub const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The shell's exit code, or 128 plus the signal that ended it.
    Exited(i32),
    TimedOut,
    Cancelled,
    /// The helper went away, as when the command kills its own parent.
    Lost,
}

pub struct Finished {
    pub ending: Ending,
    pub capture: Capture,
    /// Where the output of a process that is still running goes from now on.
    pub background_log: Option<PathBuf>,
}

struct Output {
    /// `None` once every writer has closed it.
    pipe: Option<pipe::Receiver>,
    capture: Capture,
    live: LiveOutput,
}

/// `asking` is true while the operator has a question about this command open, which stops its clock.
pub async fn run(cell: &mut Cell, call: &Call<'_>, asking: watch::Receiver<bool>) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    let temp_folder = call.policy.temp_folder();
    let pipe = Some(pipe::Receiver::from_owned_fd(reader.into())?);
    let mut output = Output { pipe, capture: Capture::new(temp_folder.clone()), live: call.live.clone() };
    let seeds = std::mem::take(&mut cell.seeds);
    let channel = &mut cell.channel;
    channel
        .send(&Step::Run { command: call.command.into(), workdir: call.workdir.into(), seeds, in_background: false })
        .await?;
    channel.send_descriptor(writer.into()).await?;

    let stopped = tokio::select! {
        biased;
        () = channel.has_message() => None,
        () = call.cancel.cancelled() => Some(Ending::Cancelled),
        () = run_down(call.timeout, asking) => Some(Ending::TimedOut),
        () = async { output.read_to_end().await; std::future::pending().await } => None,
    };
    let ending = match stopped {
        Some(ending) => stop(channel, &mut output).await.map_or(Ending::Lost, |()| ending),
        None => match channel.receive::<Reply<i32>>().await {
            Ok(code) => Ending::Exited(code.map_err(io::Error::other)?),
            Err(_) => Ending::Lost,
        },
    };
    timeout(DRAIN, output.read_to_end()).await.ok();
    let background_log = output.pipe.and_then(|pipe| keep_reading(pipe, &temp_folder));
    Ok(Finished { ending, capture: output.capture, background_log })
}

pub async fn run_down(mut left: Duration, mut asking: watch::Receiver<bool>) {
    loop {
        let resumed = Instant::now();
        tokio::select! {
            () = sleep(left) => return,
            true = async { asking.wait_for(|open| *open).await.is_ok() } => {}
        }
        left = left.saturating_sub(resumed.elapsed());
        asking.wait_for(|open| !open).await.ok();
    }
}

async fn stop(channel: &mut Channel, output: &mut Output) -> io::Result<()> {
    channel.send(&Step::Signal(Signal::SIGTERM as i32)).await?;
    timeout(GRACE, async { tokio::join!(output.read_to_end(), channel.has_message()) }).await.ok();
    // Even when the shell has gone, since others in its group may have ignored the first signal.
    channel.send(&Step::Signal(Signal::SIGKILL as i32)).await?;
    timeout(GRACE, channel.receive::<Reply<i32>>()).await?.map(drop)
}

impl Output {
    async fn read_to_end(&mut self) {
        if let Some(pipe) = &mut self.pipe {
            let take = |bytes: &[u8]| {
                self.capture.push(bytes);
                self.live.push(bytes);
            };
            read_chunks(pipe, take).await;
            self.pipe = None;
        }
    }
}

async fn read_chunks(pipe: &mut pipe::Receiver, mut take: impl FnMut(&[u8])) {
    let mut chunk = Vec::with_capacity(CHUNK);
    while let Ok(1..) = pipe.read_buf(&mut chunk).await {
        take(&chunk);
        chunk.clear();
    }
}

/// A server would block on a full pipe and die of a closed one.
fn keep_reading(mut pipe: pipe::Receiver, temp_folder: &Path) -> Option<PathBuf> {
    let mut log = Log::create(temp_folder);
    let path = log.as_ref().map(|log| log.path.clone());
    tokio::spawn(async move { read_chunks(&mut pipe, |bytes| log.iter_mut().for_each(|log| log.write(bytes))).await });
    path
}
