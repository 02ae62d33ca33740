//! What a request carries before anything is said, and compaction that the operator asks for.

use std::path::Path;

use super::turn::instruction_budget;
use super::{Config, Engine};
use crate::agent::Compactor;
use crate::agent::fixed::{SystemSize, tool_bytes};
use crate::error::{Error, Result};
use crate::provider::{Endpoint, ModelInfo};
use crate::sessions::{Compaction, Session};
use crate::sync::lock;
use crate::tools::{Profile, Toolbox};
use crate::usage::listing;

impl Engine {
    /// The window and prices of a model, with the window from the settings if they give one.
    pub fn model_info(&self, endpoint: &Endpoint, config: &Config) -> Result<ModelInfo> {
        let model = listing::model_info(&self.store()?, endpoint)?;
        Ok(ModelInfo { context_window: config.settings.llm.context_window.or(model.context_window), ..model })
    }

    pub fn system_size(&self, workspace: &Path, config: &Config) -> Result<SystemSize> {
        let policy = self.policy(&config.settings, workspace, None)?;
        Ok(SystemSize::of(policy, config.secrets(), instruction_budget(&config.settings)))
    }

    /// The tools that a new session in `workspace` would have.
    pub async fn tools_under(&self, profile: Profile, workspace: &Path, config: &Config) -> Result<Toolbox> {
        self.tools_of(&Session::unsaved(workspace), profile, config).await
    }

    async fn tools_of(&self, session: &Session, profile: Profile, config: &Config) -> Result<Toolbox> {
        let mcp = self.mcp_tools(profile, config, &session.workspace).await;
        Ok(mcp.join(self.tools(session, config)?).within(profile))
    }

    /// A turn that is running in this process compacts before its next request. `None` if there is nothing to compact.
    pub async fn compact(&self, session: &Session, focus: &str) -> Result<Option<Compaction>> {
        let focus = &self.secrets().mask(focus);
        let live = self.live(session)?;
        let running = lock(&live.questions.turn).clone();
        if let Some(turn) = running {
            if let Some(Ok(done)) = turn.ended.run_until_cancelled(turn.steering.ask_to_compact(focus)).await {
                return Ok(done);
            }
            turn.ended.cancelled().await;
            if turn.cancel.is_cancelled() {
                return Err(Error::interrupted());
            }
        }
        let _idle = self.sessions()?.lock(session)?;
        let config = self.config(Some(&session.workspace))?;
        let endpoint = Endpoint::resolve(&config.settings.llm, &config.env, session.pinned_model.as_deref());
        let model = endpoint.as_ref().ok().map(|endpoint| self.model_info(endpoint, &config)).transpose()?;
        let tools = self.tools_of(session, config.settings.tools.profile, &config).await?;
        let tools_bytes: usize = tools.in_request().iter().map(|tool| tool_bytes(&tool.spec())).sum();
        let cancel = lock(&live.errands).clone();
        let compactor = Compactor {
            store: &self.store()?,
            session,
            client: self.models(),
            endpoint: endpoint.as_ref(),
            model: &model.unwrap_or_default(),
            settings: config.settings.compaction,
            fixed_bytes: self.system_size(&session.workspace, &config)?.total() + tools_bytes,
            cancel: &cancel,
            emit: &|event| self.0.events.publish_turn(&session.key, event),
        };
        compactor.on_request(focus).await
    }
}
