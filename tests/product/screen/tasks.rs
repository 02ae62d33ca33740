//! The to-do list, background processes and cards.

use std::time::Duration;

use agentos::sessions::{Card, Todo, TodoStatus};
use serde_json::json;

use super::pictures::picture;
use super::*;
use crate::model::{MockModel, Step};
use crate::pty::Pty;

/// A list whose first `done` items are.
fn list(items: impl IntoIterator<Item = impl Into<String>>, done: usize) -> Body {
    let todo = |(index, text): (usize, String)| {
        let status = [TodoStatus::Done, TodoStatus::InProgress, TodoStatus::Pending];
        Todo { text, status: status[(index.cmp(&done) as i8 + 1) as usize] }
    };
    Body::Card(Card::Todos(items.into_iter().map(Into::into).enumerate().map(todo).collect()))
}

impl Rig {
    fn process(&mut self, id: i64, command: &str, exit_code: Option<i32>, latest: &[&str]) -> &mut Self {
        let process = json!({
            "id": id, "sessionKey": self.session.key, "command": command, "exitCode": exit_code, "latest": latest,
            "status": if exit_code.is_some() { "exited" } else { "running" }, "startedAt": self.session.created_at,
        });
        self.turn(TurnEvent::Process { process: serde_json::from_value(process).unwrap() })
    }

    fn chart(&mut self, chart: serde_json::Value) -> &mut Self {
        let card = json!({"artifact": {
            "id": 1, "sessionKey": "", "name": "chart.json", "mime": "", "size": 2100,
            "createdAt": self.session.created_at, "preview": {"chart": chart},
        }});
        self.entry(Body::Card(serde_json::from_value(card).unwrap()))
    }
}

#[test]
fn pictures() {
    picture("chat_tasks", |rig| {
        let steps = ["Measure the endpoints", "Cache the catalogue, so that a page of results needs one query", "Test"];
        rig.begin_turn("Make the shop faster").entry(list(steps, 1));
        rig.process(1, "cargo bench", Some(101), &["error: no bench target"]);
        rig.process(2, "npm run dev", None, &["ready on port 3000", "GET /cart 200"]);
        let latency = json!([{"name": "p50", "values": [80, 95, 90, 140, 70]}, {"name": "p99", "values": [300, 420, 380, 900, 310]}]);
        rig.chart(json!({"type": "sparkline", "series": latency}));
        rig.chart(json!({"type": "bar", "title": "Change", "labels": ["cart", "search"], "series": [{"values": [-12, 31.5]}]}));
        rig.chart(json!({"type": "line", "title": "Latency", "labels": ["Mon", "Tue", "Wed", "Thu", "Fri"], "series": latency}));
    });
}

#[test]
fn news_between_turns_starts_no_turn_and_no_clock() {
    let mut rig = rig();
    rig.process(1, "npm run dev", None, &["ready"]).entry(list(["Test"], 0));
    rig.shows("● 1 npm run dev · ready").shows("▸ 0/1  Test").hides("Thinking");
    assert_eq!(rig.wait(1000).state.next_wake(), None);
    rig.process(1, "npm run dev", Some(1), &["port in use"]).shows("× 1 npm run dev · exit 1 · port in use");
    rig.begin_turn("again").hides("npm run dev").entry(list(["Test"], 1)).hides("Test");
}

#[test]
fn a_stored_list_keeps_its_current_step_in_sight_at_any_size() {
    let mut rig = rig();
    rig.store(&rig.session, [said("go"), list((0..50).map(|n| format!("step {n}.")), 30)].into_iter());
    for (width, height) in [(40, 12), (119, 24), (120, 12), (200, 60)] {
        rig.restart(width, height);
        assert_eq!(rig.shows("step 30.").shows("30/50").screen().contains("To do"), width >= 120);
    }
    for (width, height) in [(0, 0), (1, 1), (120, 1), (120, 6), (9, 40)] {
        rig.restart(width, height);
        rig.process(1, "正 long", None, &["a", "b"]);
    }
    rig.restart(120, 24);
    rig.keys("/clear-todo<enter>").hides("To do");
}

#[test]
fn a_process_is_seen_live_followed_and_stopped() {
    let command =
        "echo first; until [ -e a ]; do sleep .05; done; echo second; until [ -e b ]; do sleep .05; done; seq 7; cat";
    let model =
        MockModel::start(vec![Step::call("background_process", json!({"command": command})), Step::text("Started.")]);
    let home = Home::with_model(&model);
    let mut pty = Pty::workstation(&home, &[]);
    pty.send("go\r").wait_for("Started.").wait_for("· first").wait_for("Ask anything");
    let written = pty.pump(Duration::from_millis(300)).bytes.len();
    assert_eq!(pty.pump(Duration::from_millis(600)).bytes.len(), written);
    home.write("a", "");
    pty.wait_for("· second").send("/process logs 1 --follow\r").wait_for("│ second");
    home.write("b", "");
    pty.wait_for("│ 7");
    home.json(&["process", "stop", "1"]);
    pty.wait_for("Process 1: stopped").wait_until("the row to go", |pty| !pty.screen().contains("● 1"));
}
