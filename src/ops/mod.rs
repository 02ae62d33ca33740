//! Setting up and looking after an installation.

pub mod onboard;
pub mod variables;
