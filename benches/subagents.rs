//! What subagents add to a turn, through the real binary and a model that answers at once.
#![allow(clippy::unwrap_used, clippy::panic, clippy::string_slice)]

#[path = "../tests/support/home.rs"]
pub mod home;
#[path = "../tests/support/model.rs"]
pub mod model;

use divan::Bencher;
use model::{MockModel, Step};
use serde_json::json;

fn main() {
    divan::main();
}

/// With none, the call is refused, which gives the cost of the turn itself.
#[divan::bench(args = [0, 1, 16], sample_count = 20)]
fn turn_with_subagents(bencher: Bencher, number: usize) {
    let spawn = Step::call("sessions_spawn", json!({"tasks": vec![json!({"task": "part"}); number]}));
    let model = MockModel::per_task([("whole", vec![spawn, Step::text("ok")]), ("part", vec![Step::text("done")])]);
    let home = home::Home::with_model(&model);
    bencher.bench_local(|| home.run(&["agent", "-m", "whole"]).ok());
}
