//! What surrounds a tool call and ends a turn: the checkpoint, and the operator's hooks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Report;
use super::hooks::{Facts, Hooks, Moment};
use super::turn::Turn;
use crate::approvals::Mode;
use crate::checkpoint::Recorder;
use crate::error::{Code, Result};
use crate::provider::ToolStatus;
use crate::tools::{AnyTool, Output};

pub struct Safeguards {
    pub recorder: Arc<Recorder>,
    /// A subagent that shares its parent's files shares its checkpoint too, which the parent closes and reports on.
    pub owns_recorder: bool,
    pub hooks: Option<Hooks>,
}

impl Safeguards {
    fn has_hooks(&self, moment: Moment, tool: Option<&str>) -> bool {
        self.hooks.as_ref().is_some_and(|hooks| hooks.at(moment, tool).next().is_some())
    }

    /// What a hook changes, as a formatter does, is undone with the turn.
    async fn run_hooks(&self, moment: Moment, facts: Facts<'_>, cancel: &CancellationToken) -> Result<()> {
        match self.hooks.as_ref().filter(|_| self.has_hooks(moment, facts.tool)) {
            Some(hooks) => self.recorder.during(&[], None, Box::pin(hooks.run(moment, facts, cancel))).await,
            None => Ok(()),
        }
    }

    /// Once for each of a call's files, so that a hook which judges a path sees them all. With none, once.
    async fn run_for_each(
        &self,
        files: &[PathBuf],
        moment: Moment,
        facts: Facts<'_>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        for file in files.iter().map(|path| path.to_str()).chain(files.is_empty().then_some(None)) {
            self.run_hooks(moment, Facts { file, ..facts }, cancel).await?;
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// Runs `call`, a call of `tool` that has not started, unless a hook blocks it.
    pub(super) async fn safeguarded(
        &self,
        tool: &dyn AnyTool,
        arguments: &str,
        call: impl Future<Output = Result<Output>>,
    ) -> Result<Output> {
        let (guards, cancel, name) = (&self.safeguards, &self.cx.cancel, Some(tool.name()));
        let writes: Vec<PathBuf> =
            tool.writes(arguments).iter().map(|path| self.cx.policy.resolve(Path::new(path))).collect();
        let is_hooked = guards.has_hooks(Moment::BeforeTool, name) || guards.has_hooks(Moment::AfterTool, name);
        let arguments = is_hooked.then(|| serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into()));
        let facts = Facts { tool: name, arguments: arguments.as_ref(), ..Facts::default() };

        let blocked = guards.run_for_each(&writes, Moment::BeforeTool, facts, cancel).await;
        blocked.map_err(|error| error.hint("the call was not run; do not try to get round the user's hook"))?;
        let changes_nothing = tool.read_only() || (tool.names_its_writes() && writes.is_empty());
        let mut outcome = match changes_nothing || self.cx.gate.mode() == Mode::ReadOnly {
            true => call.await,
            false => guards.recorder.during(&writes, Some(&self.cx.gate), call).await,
        };
        if let Ok(output) = &mut outcome
            && guards.has_hooks(Moment::AfterTool, name)
            && output.status != ToolStatus::Denied
            && !cancel.is_cancelled()
        {
            let (status, text) = (output.status.to_string(), self.cx.secrets.mask(&output.text));
            let files = if output.paths.is_empty() { &writes } else { &output.paths };
            let facts = Facts { status: Some(&status), text: Some(&text), ..facts };
            if let Err(failure) = guards.run_for_each(files, Moment::AfterTool, facts, cancel).await {
                output.text += &format!("\n[After this call, {}]", failure.message);
                output.summary += ", hook failed";
            }
        }
        self.give_notices();
        outcome
    }

    /// Runs the hooks that follow a turn, unless the user stopped it, and stores what it changed.
    pub async fn finish(&self, outcome: &Result<()>, report: &Report) {
        if !outcome.as_ref().is_err_and(|error| error.code == Code::Interrupted) {
            let status = if outcome.is_ok() { "done" } else { "failed" };
            let facts = Facts { status: Some(status), text: Some(&report.text), ..Facts::default() };
            // A time limit ends a turn by cancelling it.
            let cancel = if self.cx.cancel.is_cancelled() { CancellationToken::new() } else { self.cx.cancel.clone() };
            if let Err(failure) = self.safeguards.run_hooks(Moment::AfterTurn, facts, &cancel).await {
                self.tell(format!("After this turn, {}", failure.message));
            }
        }
        if self.safeguards.owns_recorder {
            self.safeguards.recorder.finish().await;
        }
        self.give_notices();
    }

    fn give_notices(&self) {
        if self.safeguards.owns_recorder {
            self.safeguards.recorder.take_notices().into_iter().for_each(|message| self.tell(message));
        }
    }

    /// A notice that cannot be stored must not turn work that was done into a failure.
    fn tell(&self, message: String) {
        self.notice(message).unwrap_or_else(|error| tracing::warn!("cannot store a notice: {}", error.message));
    }
}
