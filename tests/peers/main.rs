//! Tests against real peers. `tests/peers/run` installs and starts them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

mod chromium;
mod clipboard;
mod commonmark;
mod compaction;
#[path = "../support/home.rs"]
pub mod home;
mod llama;
mod mcp;
#[path = "../support/model.rs"]
pub mod model;
mod npm;
#[path = "../support/pty.rs"]
pub mod pty;
#[path = "../support/rig.rs"]
pub mod rig;
#[path = "../support/site.rs"]
pub mod site;

/// What `tests/peers/run` says of a peer.
fn peer(variable: &str) -> String {
    std::env::var(variable).expect("run these tests through tests/peers/run")
}
