//! The client for MCP servers, whose tools join the agent's own. `docs/mcp.md` is the manual.

mod catalogue;
mod connection;
mod elicit;
pub mod entries;
mod http;
pub mod import;
mod launch;
pub mod oauth;
mod pace;
mod pool;
mod result;
mod schema;
mod server;
mod settings;
mod stdio;
mod tool;

pub use catalogue::{Catalogue, LeftOut};
pub use launch::Launch;
pub use pool::{Offer, Pool};
pub use server::{Health, Server};
pub use settings::{McpSettings, ServerSettings};
