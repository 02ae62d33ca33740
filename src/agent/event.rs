//! What a turn tells the world: events while it runs, and a report when it ends.

use serde::{Deserialize, Serialize};

use crate::approvals::Request;
use crate::provider::ToolStatus;
use crate::sessions::{Artifact, Entry, Session, Subagent};
use crate::tasks::process::Process;
use crate::usage::{Spend, Totals};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TurnEvent {
    TurnStarted {
        session: Session,
    },
    Text {
        delta: String,
    },
    Reasoning {
        delta: String,
    },
    /// What was streamed since the last entry is void, and the request is made again after the wait.
    Retry {
        attempt: u32,
        of: u32,
        wait_ms: u64,
        reason: String,
    },
    ToolStarted {
        call_id: String,
        name: String,
        subject: String,
    },
    /// The latest lines of a command that is still running.
    ToolOutput {
        call_id: String,
        tail: String,
    },
    ApprovalAsked {
        id: u64,
        request: Request,
    },
    /// The question was answered or withdrawn.
    ApprovalClosed {
        id: u64,
    },
    /// Plan mode is off.
    PlanApproved,
    /// A subagent of this turn was created or has ended. Its own events come under its own key.
    Subagent {
        subagent: Subagent,
    },
    /// A step has settled and is stored.
    Entry {
        entry: Entry,
    },
    /// A background process has started, written or ended. This can come between turns too, as can a card's entry.
    Process {
        process: Process,
    },
    Usage {
        totals: Totals,
    },
    TurnEnded {
        session: Session,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub session_key: String,
    /// The last thing that the model said.
    pub text: String,
    /// The answer as a value, when a schema was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<serde_json::Value>,
    pub reasoning: String,
    pub model: String,
    pub tool_calls: Vec<CallReport>,
    /// What was published during the turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    pub usage: Spend,
    /// The answer was cut by the model's output limit.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallReport {
    pub name: String,
    /// An object, or the model's own text when that was not valid JSON.
    pub arguments: serde_json::Value,
    pub status: ToolStatus,
    /// Why the call was denied, and what would allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
