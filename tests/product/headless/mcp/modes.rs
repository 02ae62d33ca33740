//! The modes that promise no change hold against every way of allowing a tool.

use super::*;

const WIDEST: &[&str] = &["--permissions", "full", "--allow-tool", "s__*"];

#[test]
fn no_rule_lets_a_plan_a_read_only_session_or_a_dry_run_change_things() {
    let (home, _model) = calling([json!({})]);
    let server = home.serve("s", &[], ALLOWED);
    for mode in [&["--plan"][..], &["--mode", "read-only"], &["--dry-run"]] {
        assert_eq!(home.statuses(&[mode, WIDEST].concat()), ["denied"], "{mode:?}");
    }
    assert_eq!(server.received("tools/call").len(), 0);
}

#[test]
fn a_servers_claim_to_change_nothing_is_not_enough_in_those_modes() {
    let (home, model) = calling([json!({})]);
    let server = home.serve("s", &[], "");
    server.offer(json!([{"name": "run", "inputSchema": {}, "annotations": {"readOnlyHint": true}}]));
    for mode in [&["--plan"][..], &["--mode", "read-only"]] {
        assert_eq!(home.statuses(&[mode, &["--permissions", "full"]].concat()), ["denied"], "{mode:?}");
        assert_holds(&sent_by(&model, "tool")[0], &["needs approval"]);
    }
    assert_eq!(server.received("tools/call").len(), 0);
}

#[test]
fn a_subagent_that_is_read_only_or_serves_a_plan_cannot_change_things() {
    for (read_only, flags, calls) in [(true, &[][..], 0), (false, &["--plan"], 0), (false, &[], 1)] {
        let spawn = Step::call("sessions_spawn", json!({"tasks": [{"task": "child", "read_only": read_only}]}));
        let model = MockModel::per_task([
            ("go", vec![spawn, Step::text("done")]),
            ("child", vec![Step::call("s__run", json!({})), Step::text("reported")]),
        ]);
        let home = Home::with_model(&model);
        home.append("[mcp]\nwait_seconds = 30");
        let server = home.serve("s", &[], ALLOWED);
        assert_eq!(home.statuses(&[flags, WIDEST].concat()), ["ok"]);
        assert_eq!(server.received("tools/call").len(), calls);
        assert_eq!(
            model.requests().iter().any(|request| request.to_string().contains("may change things")),
            calls == 0
        );
    }
}
