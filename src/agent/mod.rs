//! One turn of the agent: ask the model, run its tool calls, and repeat until it answers.

pub mod attach;
mod calls;
mod compact;
mod event;
pub mod fixed;
mod history;
pub mod hooks;
mod instructions;
mod repeats;
mod room;
mod safeguards;
mod schema;
mod stream;
mod turn;
mod window;

pub use compact::{CompactionSettings, Compactor};
pub use event::{CallReport, Report, TurnEvent};
pub use instructions::Budget;
pub use safeguards::Safeguards;
pub use schema::AnswerSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use turn::{Options, Steering, Turn};

use crate::error::{Error, Result};
use crate::tools::Profile;

/// The `[tools]` section.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolSettings {
    /// Offer tools to the model. Turn this off for a model that cannot call them.
    pub enabled: bool,
    /// Which tools the model has: full, coding, messaging, memory_only or minimal.
    pub profile: Profile,
    /// Run the read-only calls of one reply at the same time.
    pub parallel_calls: bool,
    /// Paths in the workspace that the agent may not write, as globs.
    pub workspace_write_deny_globs: Vec<String>,
}

impl Default for ToolSettings {
    fn default() -> Self {
        Self { enabled: true, profile: Profile::Full, parallel_calls: true, workspace_write_deny_globs: Vec::new() }
    }
}

impl ToolSettings {
    pub fn validate(&self) -> Result<()> {
        let check = |glob: &String| globset::Glob::new(glob).map(drop);
        let checked = self.workspace_write_deny_globs.iter().try_for_each(check);
        checked.map_err(|cause| Error::invalid(format!("`tools.workspace_write_deny_globs`: {cause}")))
    }
}
