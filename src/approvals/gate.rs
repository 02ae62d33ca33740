//! One session's mode and grants.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::{Approver, Decision, Grant, Mode, Request, rules};
use crate::error::{Code, Error, Result};
use crate::store::Store;
use crate::sync::lock;

pub struct Gate {
    approver: Arc<dyn Approver>,
    mode: Mutex<Mode>,
    is_planning: Mutex<bool>,
    waits: Mutex<Vec<Wait>>,
    /// A subagent's gate is never wider than this one.
    parent: Option<Arc<Gate>>,
    shared: Arc<Shared>,
}

/// A time during which a call waited for an answer.
#[derive(Clone, Copy)]
pub struct Wait {
    pub start: SystemTime,
    pub end: Option<SystemTime>,
}

/// Ends its wait, however that ends.
struct Waiting<'a>(&'a Gate, usize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.waits).get_mut(self.1).into_iter().for_each(|wait| wait.end = Some(SystemTime::now()));
    }
}

/// What a chat has in common with its subagents.
struct Shared {
    store: Store,
    workspace: PathBuf,
    session_grants: Mutex<Vec<Grant>>,
    /// Questions are asked one at a time, so that an answer can settle those waiting behind it.
    asking: tokio::sync::Mutex<()>,
}

impl Gate {
    pub fn new(store: Store, workspace: PathBuf, approver: Arc<dyn Approver>) -> Self {
        let (mode, is_planning, waits, session_grants, asking) = Default::default();
        let shared = Arc::new(Shared { store, workspace, session_grants, asking });
        Self { approver, mode, is_planning, waits, parent: None, shared }
    }

    /// The gate of a subagent, which holds no grant of its own.
    pub fn under(parent: &Arc<Self>, approver: Arc<dyn Approver>) -> Self {
        let (mode, is_planning, waits) = Default::default();
        Self { approver, mode, is_planning, waits, parent: Some(parent.clone()), shared: parent.shared.clone() }
    }

    /// The mode that holds now: plan mode is read-only, and a parent's stricter mode wins.
    pub fn mode(&self) -> Mode {
        let own = if self.is_planning() { Mode::ReadOnly } else { *lock(&self.mode) };
        self.parent.as_ref().map_or(own, |parent| own.stricter(parent.mode()))
    }

    pub fn set_mode(&self, mode: Mode) {
        *lock(&self.mode) = mode;
    }

    pub fn is_planning(&self) -> bool {
        *lock(&self.is_planning)
    }

    pub fn set_planning(&self, is_planning: bool) {
        *lock(&self.is_planning) = is_planning;
    }

    /// Grants something for the rest of the session.
    pub fn allow(&self, grant: Grant) {
        let mut grants = lock(&self.shared.session_grants);
        if !grants.contains(&grant) {
            grants.push(grant);
        }
    }

    pub fn forget_session_grants(&self) {
        lock(&self.shared.session_grants).clear();
    }

    /// All that is granted now. Stored rules are read each time, so one added or revoked elsewhere applies at once.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        let Shared { store, workspace, session_grants, .. } = &*self.shared;
        let stored = rules::list(store, workspace)?;
        Ok(stored.into_iter().map(|rule| rule.grant).chain(lock(session_grants).clone()).collect())
    }

    /// Succeeds when the request's grants are already held, or the operator approves. Otherwise `Code::Denied`.
    pub async fn require(&self, mut request: Request) -> Result<()> {
        // Before the wait too, so that what is allowed does not queue behind another subagent's question.
        if self.settles(&mut request)? {
            return Ok(());
        }
        let _waiting = self.begin_wait();
        let _turn = self.shared.asking.lock().await;
        if self.settles(&mut request)? {
            return Ok(());
        }
        match self.approver.ask(request.clone()).await {
            Some(Decision::Once) => {}
            Some(Decision::Session) => request.grants.into_iter().for_each(|grant| self.allow(grant)),
            Some(Decision::Always) => rules::add(&self.shared.store, &self.shared.workspace, &request.grants)?,
            Some(Decision::Deny { reason }) => return Err(denied(reason)),
            Some(Decision::Reply { text }) => return Err(denied(Some(text))),
            None => {
                let message = format!("{} That needs approval, and there is nobody to ask.", request.reason);
                return Err(Error::new(Code::Denied, message).hint(format!("run with `{}`", request.headless_flag)));
            }
        }
        Ok(())
    }

    /// Asks what no grant can settle. `None` when there is nobody to ask.
    pub async fn ask(&self, request: Request) -> Option<Decision> {
        let _waiting = self.begin_wait();
        let _turn = self.shared.asking.lock().await;
        self.approver.ask(request).await
    }

    fn begin_wait(&self) -> Waiting<'_> {
        let mut waits = lock(&self.waits);
        waits.push(Wait { start: SystemTime::now(), end: None });
        Waiting(self, waits.len() - 1)
    }

    pub fn waits_since(&self, time: SystemTime) -> Vec<Wait> {
        let waits = lock(&self.waits);
        waits.iter().skip(waits.partition_point(|wait| wait.start < time)).copied().collect()
    }

    /// Takes the grants that are held out of `request`, and returns whether they were all that it wanted.
    fn settles(&self, request: &mut Request) -> Result<bool> {
        if request.grants.is_empty() {
            return Ok(false);
        }
        let held = self.grants()?;
        request.grants.retain(|wanted| !held.iter().any(|grant| grant.covers(wanted)));
        Ok(request.grants.is_empty())
    }
}

fn denied(reason: Option<String>) -> Error {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    Error::new(Code::Denied, format!("the operator denied this{reason}"))
}
