//! Talking to models.

mod message;

pub use message::{Image, Message, Replay, Reply, ToolCall, ToolResult, ToolSpec, ToolStatus, Usage, UserMessage};
