//! Confines what the agent's commands and file tools can touch.

mod policy;
mod shell;

pub use policy::{Access, Policy, Posture, Verdict};
pub use shell::Shell;
