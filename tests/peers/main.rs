//! Tests against real peers. `tests/peers/run` installs and starts them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::string_slice)]

mod llama;
