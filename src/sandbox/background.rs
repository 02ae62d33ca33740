//! A command that goes on after its call. It has a cell to itself, so it can be signalled and its exit is known.

use std::collections::VecDeque;
use std::io;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use super::Call;
use super::capture::Capture;
use super::job::{CHUNK, Ending, Finished, run_down};
use super::launch::Cell;
use super::plan::{Reply, Step};

/// A start is watched only until it has written this much.
const MOST_EARLY_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

pub enum Happening {
    Output(Stream, Vec<u8>),
    /// The shell has exited, and nothing that it started still holds its output.
    Ended(Ending),
}

/// Dropping it kills the command.
pub struct Background {
    pub input: Option<pipe::Sender>,
    pub is_confined: bool,
    cell: Cell,
    /// `None` once every writer has closed it.
    stdout: Option<pipe::Receiver>,
    stderr: Option<pipe::Receiver>,
    /// What was read while the start was watched.
    early: VecDeque<Happening>,
    ending: Option<Ending>,
}

impl Background {
    /// Starts the command, and watches it for the call's timeout. `Ending::TimedOut` means that it is still running.
    pub(super) async fn begin(
        mut cell: Cell,
        is_confined: bool,
        call: &Call<'_>,
        asking: watch::Receiver<bool>,
    ) -> io::Result<(Finished, Self)> {
        let ((its_stdin, input), (stdout, its_stdout), (stderr, its_stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let (command, workdir, seeds) = (call.command.into(), call.workdir.into(), std::mem::take(&mut cell.seeds));
        cell.channel.send(&Step::Run { command, workdir, seeds, in_background: true }).await?;
        for descriptor in [its_stdout.into(), its_stderr.into(), its_stdin.into()] {
            cell.channel.send_descriptor(descriptor).await?;
        }
        let mut job = Self {
            input: Some(pipe::Sender::from_owned_fd(input.into())?),
            stdout: Some(pipe::Receiver::from_owned_fd(stdout.into())?),
            stderr: Some(pipe::Receiver::from_owned_fd(stderr.into())?),
            is_confined,
            early: VecDeque::new(),
            ending: None,
            cell,
        };
        let (mut capture, mut room) = (Capture::new(call.policy.temp_folder()), MOST_EARLY_BYTES);
        let mut watched = std::pin::pin!(run_down(call.timeout, asking));
        let ending = loop {
            tokio::select! {
                () = call.cancel.cancelled() => break Ending::Cancelled,
                () = &mut watched => break Ending::TimedOut,
                happening = job.listen() => match happening {
                    Happening::Ended(ending) => break ending,
                    Happening::Output(stream, bytes) => {
                        capture.push(bytes.get(..room).unwrap_or(&bytes));
                        room = room.saturating_sub(bytes.len());
                        job.early.push_back(Happening::Output(stream, bytes));
                        if room == 0 {
                            break Ending::TimedOut;
                        }
                    }
                },
            }
        };
        Ok((Finished { ending, capture, background_log: None }, job))
    }

    /// The wait can be abandoned without losing anything.
    pub async fn next(&mut self) -> Happening {
        match self.early.pop_front() {
            Some(early) => early,
            None => self.listen().await,
        }
    }

    async fn listen(&mut self) -> Happening {
        loop {
            let (stream, bytes) = tokio::select! {
                bytes = read(&mut self.stdout), if self.stdout.is_some() => (Stream::Stdout, bytes),
                bytes = read(&mut self.stderr), if self.stderr.is_some() => (Stream::Stderr, bytes),
                () = self.cell.channel.has_message(), if self.ending.is_none() => {
                    // A reply is written in one piece, so this does not wait.
                    self.ending = Some(match self.cell.channel.receive::<Reply<i32>>().await {
                        Ok(Ok(code)) => Ending::Exited(code),
                        _ => Ending::Lost,
                    });
                    continue;
                }
                else => return Happening::Ended(self.ending.unwrap_or(Ending::Lost)),
            };
            if !bytes.is_empty() {
                return Happening::Output(stream, bytes);
            }
        }
    }

    /// Signals its process group.
    pub async fn signal(&mut self, signal: Signal) {
        // A cell that has gone shows as the ending.
        let _ = self.cell.channel.send(&Step::Signal(signal as i32)).await;
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // The cell kills only a shell that is still running, and the rest of its group may hold the output.
        if self.stdout.is_some() || self.stderr.is_some() {
            let _ = futures_util::FutureExt::now_or_never(self.signal(Signal::SIGKILL));
        }
    }
}

async fn read(pipe: &mut Option<pipe::Receiver>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(CHUNK);
    if let Some(open) = pipe
        && !matches!(open.read_buf(&mut bytes).await, Ok(1..))
    {
        *pipe = None;
    }
    bytes.shrink_to_fit();
    bytes
}
