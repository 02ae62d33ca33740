//! Turning a server's list of tools into names and schemas for a request.

use agentos::mcp::Catalogue;
use divan::Bencher;
use divan::counter::ItemsCount;
use serde_json::{Value, json};

fn main() {
    divan::main();
}

fn tool(number: usize) -> Value {
    let field = json!({"type": "array", "description": "The rows to act on, by their ids."});
    let properties: serde_json::Map<_, _> = (0..8).map(|at| (format!("ids{at}[]"), field.clone())).collect();
    json!({
        "name": format!("records.update_{number}"),
        "description": "Changes the records that match, and returns them. ".repeat(6),
        "inputSchema": {"type": "object", "properties": properties, "required": ["ids0[]"]},
    })
}

#[divan::bench(args = [20, 200, 2000])]
fn catalogue(bencher: Bencher, tools: usize) {
    let listed = || (0..tools).map(tool).collect::<Vec<_>>();
    bencher.counter(ItemsCount::new(tools)).with_inputs(listed).bench_values(|tools| Catalogue::new("server", tools));
}
