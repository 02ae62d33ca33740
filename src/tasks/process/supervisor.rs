//! Looks after the processes of one engine: logs their output, stops them, and records how they end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::lines::Lines;
use super::{Process, Status, log};
use crate::config::Secrets;
use crate::error::Result;
use crate::sandbox::{Background, Ending, Happening};
use crate::store::Millis;
use crate::sync::lock;
use crate::tasks::{News, Tasks};
use crate::text::head;

/// Output is stored and shown at most this often.
pub(super) const PAUSE: Duration = Duration::from_millis(200);
/// The time between SIGTERM and SIGKILL, and the same when the engine is leaving.
const GRACE: Duration = Duration::from_secs(5);
const LAST_GRACE: Duration = Duration::from_millis(500);
/// After SIGKILL, only a process that has left the group can still hold the output.
const DRAIN: Duration = Duration::from_millis(500);
const LATEST_LINES: usize = 5;
const LONGEST_LATEST: usize = 200;
const LONGEST_COMMAND: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Stop {
    /// Then SIGKILL, if it has not ended in 5 seconds.
    #[default]
    #[serde(rename = "SIGTERM")]
    #[value(name = "SIGTERM", alias = "TERM")]
    Terminate,
    #[serde(rename = "SIGKILL")]
    #[value(name = "SIGKILL", alias = "KILL")]
    Kill,
}

#[derive(Default)]
pub struct Supervisor {
    /// The name of the engine's socket, through which other processes ask for a stop. A turn has opened it.
    pub owner: Mutex<String>,
    running: Mutex<HashMap<i64, Arc<Handle>>>,
}

/// A process that this engine is running.
pub(super) struct Handle {
    /// `None` once it is closed.
    pub input: tokio::sync::Mutex<Option<pipe::Sender>>,
    pub is_confined: bool,
    /// The last line that the agent has been given.
    pub read_to: Mutex<i64>,
    /// Changes whenever something is stored, and closes once the end is.
    pub stored: watch::Receiver<()>,
    /// Each is the time that the process gets to end by itself.
    stops: mpsc::UnboundedSender<Duration>,
}

impl Handle {
    pub async fn ended(&self) {
        let mut stored = self.stored.clone();
        while stored.changed().await.is_ok() {}
    }

    async fn stop(&self, grace: Duration) {
        // It may have ended by itself.
        let _ = self.stops.send(grace);
        self.ended().await;
    }
}

impl Supervisor {
    pub(super) fn handle(&self, id: i64) -> Option<Arc<Handle>> {
        lock(&self.running).get(&id).cloned()
    }

    /// Returns once the process has ended, and that is stored.
    pub async fn stop(&self, id: i64, how: Stop) {
        if let Some(handle) = self.handle(id) {
            handle.stop(if how == Stop::Kill { Duration::ZERO } else { GRACE }).await;
        }
    }

    pub async fn stop_all(&self) {
        let handles: Vec<_> = lock(&self.running).values().cloned().collect();
        futures_util::future::join_all(handles.iter().map(|handle| handle.stop(LAST_GRACE))).await;
    }
}

impl Tasks {
    /// Puts a command that has just started on record, and looks after it from now on.
    pub(super) fn adopt(
        &self,
        mut job: Background,
        command: &str,
        limit: Option<Duration>,
        secrets: Arc<Secrets>,
    ) -> Result<(i64, Arc<Handle>)> {
        let command = head(&secrets.mask(command), LONGEST_COMMAND).into();
        let owner = lock(&self.processes.owner).clone();
        let process = self.store.write(|db| super::insert(db, &self.session, owner, command))?;
        let (id, (stops, orders), (announce, stored)) = (process.id, mpsc::unbounded_channel(), watch::channel(()));
        let (input, is_confined) = (job.input.take().into(), job.is_confined);
        let handle = Arc::new(Handle { input, is_confined, read_to: Mutex::default(), stored, stops });
        lock(&self.processes.running).insert(id, handle.clone());
        (self.tell)(News::Process(process.clone()));
        let watch = Watch { tasks: self.clone(), process, lines: Lines::default(), secrets, announce };
        tokio::spawn(watch.run(job, orders, limit));
        Ok((id, handle))
    }
}

struct Watch {
    tasks: Tasks,
    process: Process,
    lines: Lines,
    secrets: Arc<Secrets>,
    announce: watch::Sender<()>,
}

impl Watch {
    async fn run(mut self, mut job: Background, mut stops: mpsc::UnboundedReceiver<Duration>, limit: Option<Duration>) {
        let after = |wait| Instant::now().checked_add(wait);
        let (mut time_up, mut store_at, mut kill_at, mut leave_at) = (limit.and_then(after), None, None, None);
        let mut stopping = None;
        let ending = loop {
            let (status, grace) = tokio::select! {
                happening = job.next() => match happening {
                    Happening::Ended(ending) => break ending,
                    Happening::Output(stream, bytes) => {
                        self.lines.push(stream, &bytes);
                        store_at = store_at.or_else(|| after(PAUSE));
                        continue;
                    }
                },
                () = due(&mut store_at) => {
                    let is_on_record = self.store();
                    store_at = after(PAUSE).filter(|_| !self.lines.is_empty());
                    if is_on_record { continue } else { (Status::Stopped, Duration::ZERO) }
                }
                Some(grace) = stops.recv() => (Status::Stopped, grace),
                () = due(&mut time_up) => (Status::TimedOut, GRACE),
                () = due(&mut kill_at) => {
                    job.signal(Signal::SIGKILL).await;
                    leave_at = leave_at.or_else(|| after(DRAIN));
                    continue;
                }
                () = due(&mut leave_at) => break Ending::Lost,
            };
            if stopping.is_none() && !grace.is_zero() {
                job.signal(Signal::SIGTERM).await;
            }
            stopping = stopping.or(Some(status));
            kill_at = kill_at.into_iter().chain(after(grace)).min();
        };
        if stopping.is_some() {
            // Others in its group may have ignored the first signal.
            job.signal(Signal::SIGKILL).await;
        }
        let exit_code = if let Ending::Exited(code) = ending { Some(code) } else { None };
        let status = stopping.unwrap_or(if exit_code.is_some() { Status::Exited } else { Status::Lost });
        self.process = Process { status, exit_code, ended_at: Some(Millis::now().0), ..self.process };
        self.store();
        lock(&self.tasks.processes.running).remove(&self.process.id);
    }

    /// Stores and announces what is new. Returns whether the process is still on record.
    fn store(&mut self) -> bool {
        let chunks = self.lines.take(!self.process.is_running(), &self.secrets);
        if chunks.is_empty() && self.process.is_running() {
            return true;
        }
        let old = std::mem::take(&mut self.process.latest);
        let all = old.iter().map(String::as_str).chain(chunks.iter().flat_map(|chunk| chunk.text.lines()));
        let latest = all.rev().filter(|line| !line.trim().is_empty()).take(LATEST_LINES);
        self.process.latest = latest.map(|line| head(line, LONGEST_LATEST).into()).collect();
        self.process.latest.reverse();
        let stored = self.tasks.store.write(|db| match super::update(db, &self.process)? {
            true => log::append(db, self.process.id, &chunks).map(|()| true),
            false => Ok(false),
        });
        (self.tasks.tell)(News::Process(self.process.clone()));
        self.announce.send_replace(());
        // A full disk is no reason to kill a server.
        stored.inspect_err(|error| tracing::warn!(process = self.process.id, "{}", error.message)).unwrap_or(true)
    }
}

/// Waits for a deadline and clears it. Without one, it waits for ever.
async fn due(deadline: &mut Option<Instant>) {
    match *deadline {
        Some(at) => sleep_until(at).await,
        None => std::future::pending().await,
    }
    *deadline = None;
}
