//! Running turns: steering, queueing, questions, several chats, and long ones.

use agentos::error::{Code, Error};
use agentos::tui::Event;
use serde_json::json;

use super::*;
use crate::model::{MockModel, Step};

#[test]
fn a_streamed_turn_looks_the_same_when_it_is_opened_again() {
    let answer = "<think>Hmm.</think>## Result\n\n1. one\n2. `two`\n\n```rust\nlet a = 1;\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |";
    let model = MockModel::start(vec![Step::text(answer)]);
    let mut rig = Rig::new(Home::with_model(&model), 80, 30);
    let live = rig.keys("go<enter>").shows("Thought").shows("1 │ 2").canvas.buffer.clone();
    rig.restart(80, 30);
    assert_eq!(rig.canvas.buffer, live);
}

#[test]
fn enter_steers_and_tab_queues_and_queued_text_can_be_edited() {
    let mut rig = rig();
    rig.begin_turn("go").keys("use tabs<enter>").shows("steering  use tabs");
    assert_eq!(rig.last_call().0, "screen.steer");
    rig.keys("then test<tab>").shows("queued  then test").keys("<up> it<tab>").shows("queued  then test it");
    rig.end_turn(Status::Done);
    assert_eq!(rig.last_call().1["message"], "then test it");
}

#[test]
fn a_steer_that_came_too_late_is_sent_and_after_an_interrupt_it_comes_back() {
    let late = || Err(Error::new(Code::Conflict, "the turn ended"));
    let mut rig = rig();
    rig.begin_turn("go").keys("more<enter>").end_turn(Status::Done).answer(late());
    assert_eq!((rig.last_call().0, &rig.last_call().1["message"]), ("agent", &json!("more")));
    rig.held.clear();
    rig.keys("stop<enter>later<tab>").end_turn(Status::Interrupted).answer(late()).shows("› stop").shows("  later");
    assert!(rig.held.is_empty());
}

#[test]
fn a_retry_takes_back_what_was_streamed() {
    let retry = TurnEvent::Retry { attempt: 1, of: 3, wait_ms: 500, reason: "the stream was cut".into() };
    rig()
        .begin_turn("go")
        .stream("half")
        .turn(retry)
        .hides("half")
        .shows("the stream was cut")
        .stream("whole")
        .hides("cut");
}

#[test]
fn a_half_typed_message_keeps_the_keyboard_until_an_arrow_moves_to_the_question() {
    let mut rig = rig();
    rig.begin_turn("go").keys("wait, ").ask("curl x\rls").wait(600).shows("Needs your approval").hides("Always");
    rig.wait(1000).shows("curl x\\rls").keys("a").wait(2000).keys("s<enter>");
    assert_eq!((rig.held.len(), &rig.last_call().1["message"]), (1, &json!("wait, as")));
    rig.keys("more").wait(2000).keys("<down>a<enter>");
    assert_eq!(rig.last_call(), ("approvals.approve", &json!({"id": 7, "session": false, "always": true})));
    rig.turn(TurnEvent::ApprovalClosed { id: 7 }).shows("› more");
}

#[test]
fn a_word_a_paste_or_a_double_press_does_not_answer_a_question() {
    let mut rig = rig();
    rig.begin_turn("go").ask("ls").wait(600).keys("a").wait(200).keys("lso").wait(600).shows("› also").keys("<ctrl-u>");
    rig.wait(600).shows("Always").event(Event::Paste("so".into())).shows("› so").keys("<ctrl-u>");
    assert!(rig.held.is_empty());
    rig.wait(600).keys("<enter>").turn(TurnEvent::ApprovalClosed { id: 7 }).ask("rm x").wait(150).keys("<enter>");
    assert_eq!(rig.held.len(), 1);
    assert_eq!(rig.wait(600).keys("s").wait(600).last_call().1["session"], true);
}

#[test]
fn a_question_is_denied_with_a_reason_or_with_escape() {
    let mut rig = rig();
    rig.begin_turn("go").ask("ls").wait(600).keys("d").wait(600).keys("use the mirror<enter>");
    assert_eq!(rig.last_call(), ("approvals.deny", &json!({"id": 7, "reason": "use the mirror"})));
    rig.answer(Err(Error::new(Code::Io, "no answer"))).shows("use the mirror").shows("no answer");
    assert_eq!(rig.keys("<esc><esc>").last_call().1["reason"], json!(null));
}

#[test]
fn a_long_command_says_that_it_goes_on() {
    let command = format!("{}rm -rf last", "echo harmless\n".repeat(50));
    rig().begin_turn("go").ask(&command).wait(600).shows("more below").keys("<ctrl-end>").shows("rm -rf last");
}

#[test]
fn a_turn_goes_on_behind_another_chat_and_calls_for_attention() {
    let mut rig = rig();
    rig.begin_turn("first").keys("<ctrl-n>").hides("▌ first").stream("still going").ask("ls").shows("Sessions ●1");
    rig.turn(TurnEvent::ApprovalClosed { id: 7 })
        .keys("<ctrl-q>")
        .shows("stop the work in 1 other chat")
        .keys("<enter>");
    rig.end_turn(Status::Done).shows("Sessions •1");
    assert_eq!(
        (rig.has_quit, &rig.notified[..]),
        (false, &["“first” needs your approval".into(), "“first” is done".into()][..])
    );
}

#[test]
fn a_visible_turn_rings_only_when_the_window_is_not_in_focus() {
    let mut rig = rig();
    assert!(rig.begin_turn("a").end_turn(Status::Done).notified.is_empty());
    assert_eq!(rig.begin_turn("b").event(Event::Focus(false)).end_turn(Status::Done).notified.len(), 1);
}

#[test]
fn nothing_wakes_an_idle_screen_or_one_that_waits_for_an_answer() {
    let mut rig = rig();
    assert!(rig.begin_turn("go").wait(1000).state.next_wake().is_some());
    assert_eq!(rig.ask("ls").wait(1000).state.next_wake(), None);
    assert_eq!(rig.end_turn(Status::Done).wait(1000).state.next_wake(), None);
}

#[test]
fn a_long_chat_is_read_a_page_at_a_time_and_searched_whole() {
    let mut rig = rig();
    rig.store(
        &rig.session,
        (0..1000).flat_map(|n| [said(&format!("question {n}.")), answered(&format!("answer {n}."))]),
    );
    rig.restart(80, 24);
    rig.shows("answer 999.").keys("<alt-up>").shows("▌ question 995.").keys(&"<pageup>".repeat(40)).hides("answer 9");
    rig.keys("<ctrl-home>").shows("▌ question 0.").restart(80, 24);
    rig.keys("<alt-e><ctrl-end><enter>question 7.<enter>").shows("answer 6.").restart(80, 24);
    rig.keys("<ctrl-f>QUESTION 3.")
        .shows("▌ question 3.")
        .keys("x")
        .shows("no match")
        .keys("<esc><ctrl-end>")
        .shows("answer 999.");
}

#[test]
fn an_earlier_message_is_edited_in_a_fork() {
    let mut rig = rig();
    rig.store(&rig.session, [said("one"), answered("first"), said("two"), answered("second")].into_iter());
    rig.restart(80, 24);
    rig.keys("<alt-e><enter>").shows("first").hides("second").shows("› two").restart(80, 24);
    rig.shows("second");
}

#[test]
fn what_another_process_adds_or_resets_is_caught_up_with() {
    let mut rig = rig_showing("old");
    rig.store(&rig.session, [said("from elsewhere")].into_iter());
    rig.event(Event::DataChanged).wait(200).shows("old").shows("from elsewhere");
    rig.keys("/clear<enter>").hides("from elsewhere").shows("Started afresh");
}

#[test]
fn tool_rows_and_thoughts_open_by_key_and_by_click() {
    let mut rig = rig();
    rig.begin_turn("go").turn(TurnEvent::Reasoning { delta: "a private thought".into() }).shows("a private thought");
    rig.stream("So.").hides("a private thought").run_tool(tool("read_file", "a.txt", "1 line", "the content\x1b[2J"));
    let row = rig.hides("the content").find("a.txt");
    rig.click(row).shows("│ the content").wait(1000).click(row).hides("the content");
    rig.keys("<ctrl-o>").shows("the content").shows("a private thought");
}

#[test]
fn a_turn_is_reviewed_undone_and_redone_from_the_chat() {
    let model = MockModel::start(vec![
        Step::call("write_file", json!({"path": "a.txt", "content": "new\n"})),
        Step::text("Wrote it."),
    ]);
    let mut rig = Rig::new(Home::with_model(&model), 80, 40);
    let file = rig.home.workspace().join("a.txt");
    rig.keys("go<enter>/diff<enter>").shows("+ a.txt").keys("/undo<enter>").shows("- a.txt").keys("y");
    rig.hides("Wrote it.").shows("Undid 1 turn");
    assert!(!file.exists());
    rig.keys("/redo<enter>y").shows("Wrote it.").shows("Redid");
    assert!(file.exists());
}

#[test]
fn a_compaction_is_seen_to_run_and_its_summary_unfolds() {
    let model = MockModel::start(vec![Step::text("We settled on tabs.")]);
    let mut rig = Rig::new(Home::with_model(&model), 80, 40);
    rig.store(&rig.session, (0..20).flat_map(|_| [said("and?"), answered(&"long ".repeat(500))]));
    rig.restart(80, 40);
    rig.holds.push("sessions.compact");
    rig.keys("/compact<enter>").wait(300).shows("sessions compact").holds.clear();
    rig.keys("/compact<enter>").shows("▸ Compacted").shows("Ask anything").keys("<ctrl-o>");
    assert_eq!(rig.screen().matches("We settled on tabs.").count(), 2);
}
