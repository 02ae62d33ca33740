use agentos::approvals::{Grant, Mode, Subject};

use super::*;

#[test]
fn hidden_files_are_out_of_reach_even_through_links() {
    let desk = Desk::with(".ssh/key", "private");
    desk.put("notes", "private");
    desk.link("door", ".ssh");
    desk.link("key", ".ssh/key");
    for path in ["~/.ssh/key", "door/key", "key", "notes/../.ssh/key", "../agentos/data/agentos.db"] {
        refused(desk.read(path), Code::Denied, "");
        refused(desk.write(path, "x"), Code::Denied, "");
        refused(desk.call("grep_search", json!({ "pattern": "p", "path": path })), Code::Denied, "");
    }
    refused(desk.call("list_dir", json!({ "path": "door" })), Code::Denied, "");
    refused(desk.call("glob_search", json!({ "pattern": "door/*" })), Code::Denied, "");
    refused(desk.read(".shh/key"), Code::NotFound, "glob_search");
    assert_eq!(desk.says("grep_search", json!({ "pattern": "private" })), "notes:1:private\n");
    assert_eq!(desk.says("glob_search", json!({ "pattern": "*" })), "door\nkey\nnotes\n");
    assert_eq!(desk.questions(), []);
}

#[test]
fn read_only_mode_refuses_writes() {
    let desk = Desk::with("a", "old");
    desk.cx.gate.set_mode(Mode::ReadOnly);
    desk.read("a").unwrap();
    refused(desk.edit("a", "old", "new"), Code::Denied, "read-only");
    refused(desk.write("b", "new"), Code::Denied, "read-only");
}

#[test]
fn ask_first_shows_the_diff_and_remembers_a_session_answer() {
    let desk = Desk::with("a", "1\n");
    desk.cx.gate.set_mode(Mode::AskFirst);
    desk.answer(|| Some(Decision::Deny { reason: Some("not now".into()) }));
    refused(desk.edit("a", "1", "2"), Code::Denied, "not now");
    assert_eq!(desk.questions()[0].subject, Subject::Diff("--- a\n+++ a\n@@ -1 +1 @@\n-1\n+2\n".into()));
    assert_eq!(desk.questions()[0].grants, [Grant::Edit(desk.path("a"))]);
    desk.answer(|| Some(Decision::Session));
    desk.edit("a", "1", "2").unwrap();
    desk.edit("a", "2", "3").unwrap();
    assert_eq!((desk.questions().len(), &*desk.text("a")), (2, "3\n"));
}

#[test]
fn a_write_outside_asks_once_and_makes_nothing_until_it_is_approved() {
    let desk = Desk::new();
    desk.link("out", "../outside");
    desk.cx.gate.set_mode(Mode::AskFirst);
    refused(desk.write("out/a", "x"), Code::Denied, "--add-dir");
    assert!(!desk.path("../outside").exists());
    desk.answer(|| Some(Decision::Once));
    desk.write("out/a", "x").unwrap();
    assert_eq!((desk.questions().len(), &*desk.text("../outside/a")), (2, "x"));
}

#[test]
fn an_approval_is_void_if_the_file_changed_meanwhile() {
    let desk = Desk::with("a", "old");
    desk.cx.gate.set_mode(Mode::AskFirst);
    let path = desk.path("a");
    desk.answer(move || fs::write(&path, "old, and the operator's").ok().map(|()| Decision::Once));
    refused(desk.edit("a", "old", "new"), Code::Conflict, "changed");
    assert_eq!(desk.text("a"), "old, and the operator's");
}

#[test]
fn a_link_put_in_after_the_check_is_not_followed() {
    let desk = Desk::with("../outside/kept", "");
    desk.cx.gate.set_mode(Mode::AskFirst);
    let path = desk.path("folder");
    desk.answer(move || std::os::unix::fs::symlink("../outside", &path).ok().map(|()| Decision::Once));
    refused(desk.write("folder/a", "x"), Code::Io, "cannot open folder/a");
    assert!(!desk.path("../outside/a").exists());
}

#[test]
fn strict_reads_ask_and_a_failed_edit_does_not_leak_the_text() {
    let mut desk = Desk::with("../outside/a", "some private text");
    Arc::get_mut(&mut desk.cx.policy).unwrap().strict_reads = true;
    refused(desk.edit("../outside/a", "some private txt", "x"), Code::Conflict, "read it first");
    refused(desk.read("../outside/a"), Code::Denied, "nobody to ask");
    assert!(matches!(&desk.questions()[0].subject, Subject::Path(path) if path.ends_with("outside/a")));
}

#[test]
fn a_cancelled_call_stops_and_changes_nothing() {
    let desk = Desk::with("a", "old");
    desk.cx.cancel.cancel();
    refused(desk.read("a"), Code::Interrupted, "");
    refused(desk.edit("a", "old", "new"), Code::Interrupted, "");
    assert_eq!(desk.says("grep_search", json!({ "pattern": "old" })), "[Interrupted; there may be more.]\n");
    assert_eq!(desk.text("a"), "old");
}
