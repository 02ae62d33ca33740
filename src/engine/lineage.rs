//! A running turn's place among subagents: what it hands down to them, and what comes back up.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use tokio_util::sync::CancellationToken;

use super::{Engine, TurnRequest};
use crate::agent::TurnEvent;
use crate::checkpoint::Recorder;
use crate::error::Result;
use crate::sessions::Session;
use crate::sync::lock;
use crate::usage::{self, Spend};

pub struct Lineage {
    pub(super) session: Session,
    pub(super) cancel: CancellationToken,
    /// The model that was chosen for the turn, if one was.
    pub(super) model: Option<String>,
    pub(super) max_steps: Option<u32>,
    /// How many subagents have started below this turn, at any depth. Only the root's is counted.
    pub(super) started: Mutex<usize>,
    pub(super) recorder: OnceLock<Arc<Recorder>>,
    parent: Option<Arc<Lineage>>,
    /// What this turn's subagents have spent.
    below: Mutex<Spend>,
    /// How much of this session's totals its parent has been charged.
    charged: Mutex<Spend>,
}

impl Lineage {
    pub(super) fn new(session: &Session, request: &TurnRequest) -> Arc<Self> {
        let (started, recorder, below, charged) = Default::default();
        Arc::new(Self {
            session: session.clone(),
            cancel: request.parent.as_ref().map(|parent| parent.cancel.child_token()).unwrap_or_default(),
            model: request.model.clone().or_else(|| session.pinned_model.clone()),
            max_steps: request.max_steps,
            parent: request.parent.clone(),
            started,
            recorder,
            below,
            charged,
        })
    }

    /// The turn of the user's own chat.
    pub(super) fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    /// The folder whose settings hold for every subagent, also for one in a worktree.
    pub(super) fn workspace(&self) -> &Path {
        &self.root().session.workspace
    }

    /// The parent's checkpoint, if this turn works in the same folder.
    pub(super) fn parents_recorder(&self) -> Option<Arc<Recorder>> {
        self.parent
            .as_ref()
            .filter(|parent| parent.session.workspace == self.session.workspace)?
            .recorder
            .get()
            .cloned()
    }

    pub(super) fn depth(&self) -> usize {
        self.parent.as_ref().map_or(0, |parent| parent.depth() + 1)
    }

    pub(super) fn subagent_name(&self) -> Option<&str> {
        self.parent.is_some().then_some(&self.session.title)
    }

    pub(super) fn spent_below(&self) -> Spend {
        *lock(&self.below)
    }

    /// Announces an event of this turn. What a subagent spends is charged upwards at once, so a crash loses none of it.
    pub(super) fn publish(&self, engine: &Engine, event: TurnEvent) {
        if let (TurnEvent::Usage { totals }, Some(parent)) = (&event, &self.parent) {
            let before = std::mem::replace(&mut *lock(&self.charged), totals.usage);
            if let Err(error) = parent.charge(engine, &totals.usage.since(&before)) {
                engine.warn(format!("a subagent's cost is missing from its chat's total: {}", error.message));
            }
        }
        engine.0.events.publish_turn(&self.session.key, event);
    }

    fn charge(&self, engine: &Engine, spend: &Spend) -> Result<()> {
        lock(&self.below).add(spend);
        let key = &self.session.key;
        let totals =
            engine.store()?.write(|db| usage::add_to_totals(db, key, spend, usage::totals(db, key)?.context))?;
        self.publish(engine, TurnEvent::Usage { totals });
        Ok(())
    }
}
