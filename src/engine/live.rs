//! What a session keeps in this process between turns: its grants, its shell, and its open questions.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::questions::Questions;
use super::{Caller, Engine, Lineage, Permissions, own_binary};
use crate::agent::Steering;
use crate::approvals::{Gate, Grant};
use crate::error::{Code, Error, Result};
use crate::sandbox::{Shell, ShellOptions};
use crate::sessions::{Prompt, Session};
use crate::sync::lock;
use crate::tools::SeenFiles;

pub struct Live {
    pub gate: Arc<Gate>,
    pub(super) shell: Arc<Shell>,
    pub(super) seen: Arc<SeenFiles>,
    pub(super) questions: Arc<Questions>,
    /// Stops the commands that the operator runs in the chat.
    pub(super) errands: Mutex<CancellationToken>,
    workspace: PathBuf,
    /// Never stored: a session that is opened again starts from the configured posture.
    permissions: Mutex<Option<Permissions>>,
}

/// The turn that is running now.
#[derive(Clone)]
pub(super) struct Running {
    pub cancel: CancellationToken,
    /// Fires once the turn is stored and its lock is free.
    pub ended: CancellationToken,
    /// Whether someone is there to answer questions.
    pub attended: bool,
    pub steering: Arc<Steering>,
    pub lineage: Arc<Lineage>,
}

impl Live {
    pub fn permissions(&self) -> Option<Permissions> {
        *lock(&self.permissions)
    }

    /// Applies what the operator gave by flag or command, for as long as this process runs.
    pub fn widen(&self, grants: &[Grant], permissions: Option<Permissions>) {
        grants.iter().for_each(|grant| self.gate.allow(grant.clone()));
        let mut chosen = lock(&self.permissions);
        *chosen = permissions.or(*chosen);
    }

    /// Returns once the running turn has stored the message. It fails if the turn ends first, so none is ever lost.
    pub async fn steer(&self, prompt: Prompt) -> Result<()> {
        let too_late = || Error::new(Code::Conflict, "the turn ended before it took the message").hint("send it again");
        let Running { steering, ended, .. } = lock(&self.questions.turn).clone().ok_or_else(too_late)?;
        tokio::select! {
            biased;
            taken = steering.offer(prompt) => taken.map_err(|_| too_late()),
            () = ended.cancelled() => Err(too_late()),
        }
    }

    /// Interrupts the running turn, if there is one, and returns a token that fires when it has ended.
    pub fn interrupt(&self) -> Option<CancellationToken> {
        std::mem::take(&mut *lock(&self.errands)).cancel();
        let running = lock(&self.questions.turn).clone()?;
        running.cancel.cancel();
        Some(running.ended)
    }
}

impl Engine {
    /// The session's state in this process, if it has any.
    pub fn live_if_any(&self, session_key: &str) -> Option<Arc<Live>> {
        lock(&self.0.live).get(session_key).cloned()
    }

    pub fn live(&self, session: &Session) -> Result<Arc<Live>> {
        if let Some(live) = self.live_if_any(&session.key).filter(|live| live.workspace == session.workspace) {
            return Ok(live);
        }
        self.start_live(session, None)
    }

    /// With `parent`, the session is a subagent that may do no more than that gate allows.
    pub(super) fn start_live(&self, session: &Session, parent: Option<&Arc<Gate>>) -> Result<Arc<Live>> {
        let (session_key, workspace) = (session.key.clone(), session.workspace.clone());
        let questions = Questions::new(self);
        let gate = match parent {
            Some(parent) => Gate::under(parent, questions.clone()),
            None => Gate::new(self.store()?, workspace.clone(), questions.clone()),
        };
        let caller = Caller::Agent { session_key: session_key.clone(), workspace: workspace.clone() };
        let live = Arc::new(Live {
            gate: Arc::new(gate),
            shell: self.shell(caller)?,
            errands: Mutex::default(),
            seen: Arc::default(),
            permissions: Mutex::default(),
            questions,
            workspace,
        });
        live.gate.set_mode(session.mode);
        live.gate.set_planning(session.planning);
        lock(&self.0.live).insert(session_key, live.clone());
        Ok(live)
    }

    /// A shell in which `agentos` reaches this engine as `caller`.
    pub(super) fn shell(&self, caller: Caller) -> Result<Arc<Shell>> {
        let engine = Arc::downgrade(&self.0);
        let on_engine_connection = Arc::new(move |stream| {
            if let Some(parts) = engine.upgrade() {
                tokio::spawn(parts.commands.serve(Engine(parts.clone()), caller.clone(), stream));
            }
        });
        Ok(Arc::new(Shell::new(ShellOptions { helper: own_binary()?, on_engine_connection })))
    }

    /// Ends the session's shell, and forgets its grants and what it has read.
    pub fn release(&self, session_key: &str) {
        lock(&self.0.live).remove(session_key);
    }

    pub fn forget_session_grants(&self, workspace: &Path) {
        lock(&self.0.live)
            .values()
            .filter(|live| live.workspace == workspace)
            .for_each(|live| live.gate.forget_session_grants());
    }
}
