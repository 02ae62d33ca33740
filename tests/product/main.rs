//! The product, driven through its real binary, a real terminal and real SQLite.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

mod architecture;
mod file_tools;
mod headless;
#[path = "../support/home.rs"]
pub mod home;
mod layout;
#[path = "../support/model.rs"]
pub mod model;
mod provider;
#[path = "../support/pty.rs"]
pub mod pty;
mod reference;
#[path = "../support/rig.rs"]
pub mod rig;
mod sandbox_files;
mod sandbox_git;
mod sandbox_network;
mod sandbox_processes;
mod sandbox_rig;
mod screen;
mod shell;
mod shell_approvals;
#[path = "../support/site.rs"]
pub mod site;
mod web;
