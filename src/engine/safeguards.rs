//! Puts together the checkpoint and the hooks of a turn.

use std::sync::Arc;

use super::lineage::Lineage;
use super::{Caller, Config, Engine};
use crate::agent::Safeguards;
use crate::agent::hooks::{Facts, Hooks, Moment, Place};
use crate::approvals::Gate;
use crate::checkpoint::{Checkpoints, Recorder};
use crate::error::{Code, Result};
use crate::sessions::{Entry, Prompt, Session};
use crate::sync::lock;
use crate::tools::ToolContext;

impl Engine {
    pub fn checkpoints(&self, config: &Config) -> Result<Checkpoints> {
        Ok(Checkpoints::new(self.store()?, &self.folders().data, config.settings.checkpoints.clone()))
    }

    /// The hooks of a turn, once those that come before it have let it start. A message that they block is not stored.
    pub(super) async fn admit(
        &self,
        session: &Session,
        config: &Config,
        cx: &ToolContext,
        prompt: &Prompt,
    ) -> Result<Option<Hooks>> {
        if config.settings.hooks.is_empty() {
            return Ok(None);
        }
        let (live, session_key, workspace) = (self.live(session)?, session.key.clone(), session.workspace.clone());
        let place = Place {
            policy: cx.policy.clone(),
            gate: Arc::new(Gate::new(self.store()?, workspace.clone(), live.questions.clone())),
            shell: self.shell(Caller::Agent { session_key: session_key.clone(), workspace })?,
            secrets: cx.secrets.clone(),
            session_key,
        };
        let hooks = Hooks::new(&config.settings.hooks, place)?;
        let (facts, cancel) = (Facts { text: Some(&prompt.text), ..Facts::default() }, lock(&live.errands).clone());
        hooks.run(Moment::BeforeTurn, facts, &cancel).await.map_err(|error| match error.code {
            Code::Denied => error.hint("the message was not sent; `agentos config get hooks` shows the hooks"),
            _ => error,
        })?;
        Ok(Some(hooks))
    }

    /// For the turn that starts with `first`.
    pub(super) fn safeguards(
        &self,
        lineage: &Lineage,
        config: &Config,
        cx: &ToolContext,
        first: &Entry,
        hooks: Option<Hooks>,
    ) -> Result<Safeguards> {
        let (checkpoints, shared) = (self.checkpoints(config)?, lineage.parents_recorder());
        let owns_recorder = shared.is_none();
        let own =
            || Recorder::new(checkpoints, lineage.session.id, first.at, cx.policy.clone(), cx.cancel.clone()).into();
        let recorder = lineage.recorder.get_or_init(|| shared.unwrap_or_else(own)).clone();
        Ok(Safeguards { recorder, owns_recorder, hooks })
    }
}
