//! The tools that the model calls.

mod ask;
mod code;
pub(crate) mod exec;
mod files;
mod oversized;
mod profile;
mod seen;
mod session_search;
mod tool;
mod toolbox;
pub mod web;
mod worktree;

use std::sync::Arc;

pub use ask::AskUser;
pub use code::ExecuteCode;
pub use exec::{ExecArgs, ExecCommand};
pub use files::ApplyPatch;
pub(crate) use files::{disk, unified_diff};
pub use profile::Profile;
pub use seen::SeenFiles;
pub use session_search::SessionSearch;
use tokio_util::sync::CancellationToken;
pub use tool::{AnyTool, Output, Tool, parse};
pub use toolbox::Toolbox;
pub use worktree::Worktree;

use crate::approvals::Gate;
use crate::config::Secrets;
use crate::sandbox::{LiveOutput, Policy, Shell};

/// The most text that one call returns to the model, in bytes.
pub const OUTPUT_LIMIT: usize = 40_000;

/// What a tool works with. Everything but `cancel`, `live` and `output_limit` lasts for the session.
#[derive(Clone)]
pub struct ToolContext {
    pub policy: Arc<Policy>,
    pub gate: Arc<Gate>,
    pub shell: Arc<Shell>,
    pub seen: Arc<SeenFiles>,
    pub secrets: Arc<Secrets>,
    /// A tool must return promptly once this fires, with what it has so far.
    pub cancel: CancellationToken,
    /// What people see of this call while it runs.
    pub live: LiveOutput,
    /// The most text that this call returns. It is under [`OUTPUT_LIMIT`] when the context window is small.
    pub output_limit: usize,
}

/// The file and shell tools, in the fixed order that keeps requests cacheable.
pub fn core() -> Vec<Box<dyn AnyTool>> {
    vec![
        Box::new(files::ReadFile),
        Box::new(files::WriteFile),
        Box::new(files::EditFile),
        Box::new(files::ListDir),
        Box::new(files::GlobSearch),
        Box::new(files::GrepSearch),
        Box::new(ExecCommand),
    ]
}
