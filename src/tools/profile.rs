//! Named sets of tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A tool that is in no group, as one from an MCP server, belongs to the full profile alone.
const FILES: &[&str] =
    &["read_file", "write_file", "edit_file", "apply_patch", "list_dir", "glob_search", "grep_search"];
const COMMANDS: &[&str] = &["exec_command", "background_process", "process", "execute_code"];
const WORKSTATION: &[&str] = &["agentos", "ask_user", "todo", "publish_artifact"];
const SUBAGENTS: &[&str] = &["sessions_spawn"];
const MEMORY: &[&str] = &["session_search"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    #[default]
    Full,
    Coding,
    Messaging,
    MemoryOnly,
    Minimal,
}
crate::text::display_as_serialized!(Profile);

impl Profile {
    pub const ALL: [Self; 5] = [Self::Full, Self::Coding, Self::Messaging, Self::MemoryOnly, Self::Minimal];

    pub fn has(self, tool: &str) -> bool {
        let groups: &[&[&str]] = match self {
            Self::Full => return true,
            Self::Coding => &[FILES, COMMANDS, SUBAGENTS, WORKSTATION, MEMORY],
            Self::Messaging => &[WORKSTATION, MEMORY],
            Self::MemoryOnly => &[MEMORY],
            Self::Minimal => &[],
        };
        // Without it, the model would have no way out of plan mode.
        tool == "exit_plan_mode" || groups.iter().any(|group| group.contains(&tool))
    }
}
