//! Talking to models. `docs/providers.md` describes the behaviour.

mod anthropic;
mod catalogue;
mod chat;
mod client;
mod completion;
mod endpoint;
mod failure;
mod history;
mod http;
mod listing;
mod message;
mod quirks;
mod registry;
mod route;
mod settings;
mod sse;
mod stream;
mod text_calls;

pub use catalogue::{LongPrompt, ModelInfo, Prices, Rates, catalogue_entry};
pub use client::Client;
pub use completion::{Completion, Delta, Request, Stop};
pub use endpoint::Endpoint;
pub use failure::{message_in, root_cause};
pub use http::read_into;
pub use listing::LocalServer;
pub use message::{Image, Message, Replay, Reply, ToolCall, ToolResult, ToolSpec, ToolStatus, Usage, UserMessage};
pub use registry::{ProviderInfo, providers};
pub use route::{Route, is_loopback};
pub use settings::LlmSettings;
