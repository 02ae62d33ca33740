//! agentos: a terminal-first workstation for working with an AI agent. `docs/architecture.md` explains the layers.

pub mod approvals;
pub mod config;
pub mod error;
pub mod files;
pub mod folders;
pub mod provider;
pub mod sandbox;
pub mod store;
pub mod sync;
pub mod text;
pub mod tools;
pub mod view;
