//! One session's mode and grants.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{Approver, Decision, Grant, Mode, Request, rules};
use crate::error::{Code, Error, Result};
use crate::store::Store;
use crate::sync::lock;

pub struct Gate {
    store: Store,
    workspace: PathBuf,
    approver: Arc<dyn Approver>,
    mode: Mutex<Mode>,
    session_grants: Mutex<Vec<Grant>>,
    /// Questions are asked one at a time, so that an answer can settle those waiting behind it.
    asking: tokio::sync::Mutex<()>,
}

impl Gate {
    pub fn new(store: Store, workspace: PathBuf, approver: Arc<dyn Approver>) -> Self {
        let (mode, session_grants, asking) = Default::default();
        Self { store, workspace, approver, mode, session_grants, asking }
    }

    pub fn mode(&self) -> Mode {
        *lock(&self.mode)
    }

    pub fn set_mode(&self, mode: Mode) {
        *lock(&self.mode) = mode;
    }

    /// Grants something for the rest of the session.
    pub fn allow(&self, grant: Grant) {
        let mut grants = lock(&self.session_grants);
        if !grants.contains(&grant) {
            grants.push(grant);
        }
    }

    pub fn forget_session_grants(&self) {
        lock(&self.session_grants).clear();
    }

    /// All that is granted now. Stored rules are read each time, so one added or revoked elsewhere applies at once.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        let stored = rules::list(&self.store, &self.workspace)?;
        Ok(stored.into_iter().map(|rule| rule.grant).chain(lock(&self.session_grants).clone()).collect())
    }

    /// Succeeds when the request's grants are already held, or the operator approves. Otherwise `Code::Denied`.
    pub async fn require(&self, mut request: Request) -> Result<()> {
        let _turn = self.asking.lock().await;
        if !request.grants.is_empty() {
            let held = self.grants()?;
            request.grants.retain(|wanted| !held.iter().any(|grant| grant.covers(wanted)));
            if request.grants.is_empty() {
                return Ok(());
            }
        }
        match self.approver.ask(request.clone()).await {
            Some(Decision::Once) => {}
            Some(Decision::Session) => request.grants.into_iter().for_each(|grant| self.allow(grant)),
            Some(Decision::Always) => rules::add(&self.store, &self.workspace, &request.grants)?,
            Some(Decision::Deny { reason }) => {
                let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                return Err(Error::new(Code::Denied, format!("the operator denied this{reason}")));
            }
            None => {
                let message = format!("{} That needs approval, and there is nobody to ask.", request.reason);
                return Err(Error::new(Code::Denied, message).hint(format!("run with `{}`", request.headless_flag)));
            }
        }
        Ok(())
    }
}
