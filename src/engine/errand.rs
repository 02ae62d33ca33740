//! A shell command that the operator types in the chat.

use std::sync::Arc;

use super::{Caller, Engine, Permissions};
use crate::approvals::Gate;
use crate::error::Result;
use crate::sessions::Session;
use crate::sync::lock;
use crate::tools::{ExecArgs, ExecCommand, OUTPUT_LIMIT, Output, Tool, ToolContext};

const PATIENCE_SECONDS: f64 = 3600.0;

impl Engine {
    /// Runs on the host, in a shell and under a gate of its own, so that the agent's keep their limits.
    pub async fn run_for_operator(&self, session: &Session, command: String) -> Result<Output> {
        let (live, config) = (self.live(session)?, self.config(None)?);
        let cx = ToolContext {
            policy: Arc::new(self.policy(&config.settings, &session.workspace, Some(Permissions::Full))?),
            gate: Arc::new(Gate::new(self.store()?, session.workspace.clone(), live.questions.clone())),
            shell: self.shell(Caller::Operator)?,
            seen: Arc::default(),
            secrets: Arc::default(),
            cancel: lock(&live.errands).clone(),
            live: Default::default(),
            output_limit: OUTPUT_LIMIT,
        };
        ExecCommand.run(ExecArgs { command, workdir: None, timeout: Some(PATIENCE_SECONDS) }, &cx).await
    }
}
