//! agentos: a terminal-first workstation for working with an AI agent. `docs/architecture.md` explains the layers.

pub mod agent;
pub mod approvals;
pub mod audit;
pub mod checkpoint;
pub mod cli;
pub mod command;
pub mod config;
pub mod editor;
pub mod engine;
pub mod error;
pub mod files;
pub mod folders;
pub mod logging;
pub mod ops;
pub mod provider;
pub mod sandbox;
pub mod sessions;
pub mod signals;
pub mod store;
pub mod sync;
pub mod text;
pub mod tools;
pub mod tui;
pub mod usage;
pub mod view;
pub mod watch;
