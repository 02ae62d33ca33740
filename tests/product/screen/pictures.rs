//! Each pane empty, busy and failed, and each overlay, at two sizes.

use agentos::error::{Code, Error};
use serde_json::json;

use super::*;

pub fn picture(name: &str, arrange: impl Fn(&mut Rig)) {
    for (width, height) in [(80, 24), (160, 48)] {
        let mut rig = Rig::new(home(), width, height);
        arrange(&mut rig);
        let screen = rig
            .screen()
            .replace(&rig.session.key, "agent:main:cli:00000000")
            .replace(env!("CARGO_PKG_VERSION"), "0.0.0");
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
        insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("{name}_{width}x{height}"), screen);
        });
    }
}

fn working(rig: &mut Rig) -> &mut Rig {
    let diff = "--- a/src/cart.rs\n+++ b/src/cart.rs\n@@ -2,1 +2,1 @@\n-    prices[1..].iter().sum()\n+    prices.iter().sum()\n";
    rig.begin_turn("Why is the total wrong?").run_tool(tool("grep_search", "fn total", "1 match", "src/cart.rs:1"));
    rig.stream("It skips the **first** item.").entry(answered("It skips the **first** item."));
    rig.run_tool(ToolRecord { diff: Some(diff.into()), ..tool("edit_file", "src/cart.rs", "+1 -1", "") });
    rig.start_tool("exec_command", "cargo test")
}

fn storage_failure() -> Error {
    Error::new(Code::Storage, "the database is locked").hint("another program holds it; try again")
}

#[test]
fn chat() {
    picture("chat_empty", |_| {});
    picture("chat_busy", |rig| {
        working(rig).turn(TurnEvent::ToolOutput { call_id: "cargo test".into(), tail: "running 2 tests\n".into() });
        rig.keys("then commit<tab>").wait(2300);
    });
    picture("chat_failed", |rig| {
        let error = Error::new(Code::ProviderAuth, "the provider refused the API key").hint("run `agentos onboard`");
        rig.begin_turn("Hello").entry(Body::Failure(error)).end_turn(Status::Failed);
    });
}

#[test]
fn sessions() {
    picture("sessions_empty", |rig| _ = rig.keys("<alt-2>"));
    picture("sessions_busy", |rig| {
        let sessions = rig.engine.sessions().unwrap();
        for (name, status) in [
            ("Plan the release", Status::Done),
            ("Upgrade the parser", Status::Failed),
            ("Fix the cart", Status::Running),
        ] {
            let session = rig.named_session(name);
            rig.store(&session, [said(name), answered("Starting with `src/cart.rs`.")].into_iter());
            std::mem::forget(sessions.lock(&session).unwrap());
            sessions.end_turn(&session, status).unwrap();
        }
        rig.keys("<alt-2>");
    });
    picture("sessions_failed", |rig| {
        rig.holds.push("sessions.list");
        rig.keys("<alt-2>").answer(Err(storage_failure()));
    });
}

#[test]
fn logs() {
    picture("logs_empty", |rig| _ = rig.keys("<alt-3>"));
    picture("logs_busy", |rig| {
        let at = jiff::civil::date(2027, 1, 2)
            .at(9, 30, 0, 0)
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .unwrap()
            .timestamp();
        let lines = [
            ("INFO", "turn ended"),
            ("WARN", "unknown setting `llm.modle`"),
            ("ERROR", "the provider refused the API key"),
        ];
        let lines =
            lines.map(|(level, message)| format!("{}\n", json!({"timestamp": at, "level": level, "message": message})));
        rig.home.write(rig.home.root().join("data/logs/agentos.2027-01-02.log"), lines.concat());
        rig.keys("<alt-3>");
    });
    picture("logs_failed", |rig| {
        rig.holds.push("logs");
        rig.keys("<alt-3>").answer(Err(storage_failure()));
    });
}

#[test]
fn overlays() {
    picture("approval", |rig| _ = working(rig).ask("cargo test").wait(600));
    picture("palette", |rig| _ = rig.keys("<ctrl-p>copy"));
    picture("form", |rig| _ = rig.keys("<ctrl-p>sessions list<tab>"));
    picture("beside", |rig| _ = working(rig).keys("<ctrl-b>"));
}

#[test]
fn the_smallest_screen_has_room_to_answer_a_question() {
    let mut rig = Rig::new(home(), 60, 16);
    working(&mut rig).ask("cargo test").wait(600).shows("crates.example.").shows("│ cargo test").shows("Deny");
}
