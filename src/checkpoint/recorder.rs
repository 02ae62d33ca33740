//! The checkpoint of a running turn. It costs nothing until the turn is about to change something.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::Checkpoints;
use super::journal::Span;
use super::node::{self, MILLISECOND, Nanos};
use super::record::Open;
use super::tree::Cover;
use crate::approvals::Gate;
use crate::error::Error;
use crate::sandbox::{Access, Policy, Verdict};
use crate::sync::lock;

/// How often a running call says that it is alive, and for how long that is believed after a crash.
const HEARTBEAT: Duration = Duration::from_millis(100);
const BELIEVED_FOR: Nanos = 500 * MILLISECOND;

pub struct Recorder {
    checkpoints: Checkpoints,
    session_id: i64,
    at: Timestamp,
    policy: Arc<Policy>,
    cancel: CancellationToken,
    /// Holds `None` when no checkpoint could be made.
    open: OnceCell<Option<Arc<Open>>>,
    notices: Mutex<Vec<String>>,
}

impl Recorder {
    /// For the turn whose first message was stored `at` that time. Its session must stay locked.
    pub fn new(
        checkpoints: Checkpoints,
        session_id: i64,
        at: Timestamp,
        policy: Arc<Policy>,
        cancel: CancellationToken,
    ) -> Self {
        Self { checkpoints, session_id, at, policy, cancel, open: OnceCell::new(), notices: Mutex::default() }
    }

    /// What the user should know, once each.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.notices))
    }

    /// Runs `work`, which may change the real paths in `writes`, or anything if there are none. What changes while it
    /// waits at `gate` for an answer is not its doing.
    pub async fn during<T>(&self, writes: &[PathBuf], gate: Option<&Gate>, work: impl Future<Output = T>) -> T {
        let Some(open) = self.open.get_or_init(|| self.begin()).await else { return work.await };
        self.include(open, writes).await;
        let paths: Vec<Option<&Path>> =
            if writes.is_empty() { vec![None] } else { writes.iter().map(|path| Some(&**path)).collect() };
        let add =
            |start| paths.iter().map(|path| open.journal.add(Span::new(node::nanos(start), *path))).collect::<Vec<_>>();
        let began = SystemTime::now();
        let (mut spans, mut answered) = (add(began), 0);
        let mut end_in = |time| {
            let end = |spans: &[usize], at| spans.iter().for_each(|span| open.journal.set_end(*span, at));
            for wait in gate.into_iter().flat_map(|gate| gate.waits_since(began)).skip(answered) {
                end(&spans, node::nanos(wait.start));
                let Some(resumed) = wait.end else { return };
                (spans, answered) = (add(resumed), answered + 1);
            }
            end(&spans, node::now() + time);
        };
        let mut work = std::pin::pin!(work);
        loop {
            end_in(BELIEVED_FOR);
            if let Ok(outcome) = tokio::time::timeout(HEARTBEAT, &mut work).await {
                end_in(0);
                return outcome;
            }
        }
    }

    async fn begin(&self) -> Option<Arc<Open>> {
        if !self.checkpoints.settings.enabled {
            return None;
        }
        let (session_id, at, policy, cancel) = (self.session_id, self.at, self.policy.clone(), self.cancel.clone());
        let opened = self.checkpoints.blocking(move |all| all.open(session_id, at, &policy, &cancel)).await;
        let open = opened.inspect_err(|error| self.report(error)).ok()?;
        lock(&self.notices).extend(open.gap.clone());
        Some(Arc::new(open))
    }

    async fn include(&self, open: &Arc<Open>, writes: &[PathBuf]) {
        let is_forbidden = |path: &Path| matches!(self.policy.judge(path, Access::Write, &[]), Verdict::Forbid { .. });
        let is_wanted = |path: &&PathBuf| {
            open.journal.tree.cover(path) != Cover::Whole
                && path.iter().all(|name| name != ".git")
                && !is_forbidden(path)
        };
        let (open, paths): (_, Vec<_>) = (open.clone(), writes.iter().filter(is_wanted).cloned().collect());
        if !paths.is_empty()
            && let Err(error) = self.checkpoints.blocking(move |all| all.include(&open, &paths)).await
        {
            self.report(&error);
        }
    }

    /// Stores what the turn changed. If that fails, the journal stays for the next turn or undo to try again.
    pub async fn finish(&self) {
        let Some(open) = self.open.get().cloned().flatten() else { return };
        let closed = self.checkpoints.blocking(move |all| {
            let objects = all.objects()?;
            let space = all.close(&open, &objects)?;
            drop(open);
            if space > all.settings.max_bytes() { all.prune(objects) } else { Ok(()) }
        });
        closed.await.unwrap_or_else(|error| self.report(&error));
    }

    fn report(&self, error: &Error) {
        lock(&self.notices)
            .push(format!("The checkpoint failed, so undo may miss this turn's changes: {}", error.message));
    }
}
