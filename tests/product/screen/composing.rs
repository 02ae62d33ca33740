//! Typing, pasting, completing and remembering.

use agentos::tui::Event;
use serde_json::json;

use super::*;

fn sent(rig: &mut Rig) -> serde_json::Value {
    rig.holds.push("agent");
    rig.keys("<enter>").last_call().1.clone()
}

#[test]
fn a_large_paste_is_a_chip_whose_real_text_is_sent_edited_and_remembered() {
    let (mut rig, log) = (rig(), "line\r\n".repeat(40));
    rig.keys("see ").event(Event::Paste(log.clone())).shows("see [paste 1: 40 lines]").keys(" ok");
    let whole = format!("see {} ok", log.replace('\r', ""));
    assert_eq!(sent(&mut rig)["message"], whole);
    rig.keys("<up>").shows("line").hides("[paste").keys("<ctrl-g>").keys("<ctrl-end>");
    assert_eq!(sent(rig.end_turn(Status::Done))["message"], format!("edited: {whole}"));
}

#[test]
fn a_chip_is_erased_as_one_and_can_be_unfolded() {
    let mut rig = rig();
    rig.event(Event::Paste("a\n".repeat(20))).keys("<backspace>").shows("Ask anything");
    rig.event(Event::Paste("b\n".repeat(20))).keys("<alt-p>").hides("[paste").shows("│   b");
}

#[test]
fn only_a_typed_mark_makes_a_shell_command() {
    let mut rig = rig();
    rig.holds.extend(["agent", "screen.shell"]);
    for pasted in ["![shot](a.png)\x1b[?1049l".to_owned(), format!("!rm -rf x\n{}", "y\n".repeat(20))] {
        assert_eq!(rig.event(Event::Paste(pasted)).keys("<enter>").last_call().0, "agent");
        assert_eq!(rig.end_turn(Status::Done).keys("<up><enter>").last_call().0, "agent");
        rig.end_turn(Status::Done);
    }
    rig.keys("!")
        .event(Event::Paste("ls".into()))
        .shows("outside the sandbox")
        .keys("<enter><up>")
        .shows("outside the sandbox");
    assert_eq!(rig.last_call().0, "screen.shell");
}

#[test]
fn an_edited_history_entry_is_the_draft_and_the_old_draft_is_in_the_history() {
    let mut rig = rig_showing("done");
    rig.keys("mine<up> on<up>").shows("› mine").keys("<down>").shows("› go on").wait(500).restart(80, 24);
    rig.shows("› go on");
}

#[test]
fn a_draft_stays_with_its_chat() {
    let mut rig = rig_showing("done");
    rig.keys("for the first<ctrl-n>").hides("for the first").keys("<alt-2><enter>").shows("› for the first");
}

#[test]
fn up_moves_through_the_draft_and_then_the_history_and_never_wipes_the_draft() {
    let mut rig = rig_showing("done");
    rig.keys("one<ctrl-j>two<up>").shows("› one").keys("<up><up><up>").shows("› go").hides("two");
    rig.keys("<down><down><down>").shows("› one").shows("two");
    rig.keys("<ctrl-r>g<enter>").shows("› go").shows("two");
}

#[test]
fn a_joined_emoji_is_erased_whole_and_the_caret_counts_columns() {
    let mut rig = rig();
    rig.keys("正");
    assert_eq!(rig.canvas.caret.unwrap().x, 6);
    rig.event(Event::Paste("👨‍👩‍👧".into())).keys("<backspace>");
    assert_eq!(sent(&mut rig)["message"], "正");
}

#[test]
fn files_are_completed_mentioned_and_attached() {
    let mut rig = rig();
    rig.home.write("src/my cart.rs", "x");
    rig.home.write("ignored/cart.rs", "x");
    rig.home.write(".gitignore", "ignored\n");
    rig.keys("/image shot.png<enter>")
        .shows("+ shot.png")
        .event(Event::Paste("'/tmp/a b.png'".into()))
        .shows("+ /tmp/a b.png");
    rig.keys("mail a@b.c about @cart")
        .hides("ignored")
        .keys("<enter>")
        .shows("@\"src/my cart.rs\"")
        .keys("and @nobody.");
    let message = sent(&mut rig);
    assert_eq!(
        (&message["mention"], &message["file"]),
        (&json!(["src/my cart.rs", "nobody"]), &json!(["shot.png", "/tmp/a b.png"]))
    );
}

#[test]
fn enter_finishes_a_command_name_but_never_runs_a_guess() {
    let mut rig = rig();
    rig.keys("/sandbox fu<enter>").shows("› /sandbox full").shows("sandbox on");
    rig.keys("<ctrl-c>/mode ")
        .shows("Nothing in the workspace can change")
        .keys("read<tab><enter>")
        .shows("The mode is read-only");
    rig.keys("/config get tui.the").shows("A built-in theme").keys("<tab><enter>").shows("terminal");
    rig.keys("/sessions list --li").shows("--limit");
}

#[test]
fn a_message_that_cannot_be_sent_comes_back() {
    let mut rig = rig();
    rig.keys("/file missing.txt<enter>read this<enter>")
        .shows("cannot read missing.txt")
        .shows("› read this")
        .shows("+ missing.txt");
}

#[test]
fn a_draft_is_kept_but_a_command_is_not() {
    let mut rig = rig();
    rig.keys("half a thought").wait(500).restart(80, 24);
    rig.shows("› half a thought").keys("<ctrl-c>/env set A --value hunter2").wait(500).restart(80, 24);
    rig.shows("Ask anything").keys("!curl -u me:hunter2").wait(500).restart(80, 24);
    rig.shows("Ask anything");
}

#[test]
fn the_question_mark_is_help_only_in_an_empty_draft() {
    rig().keys("?").shows("Keys").keys("palette").keys("<esc>why?").shows("› why?").hides("Keys");
}

#[test]
fn cancel_clears_the_draft_and_quits_only_when_pressed_twice() {
    let mut rig = rig();
    rig.keys("text<ctrl-c><ctrl-c>").wait(3000).keys("<ctrl-c>");
    assert!(!rig.has_quit);
    assert!(rig.keys("<up>").shows("› text").keys("<ctrl-c><ctrl-c>").has_quit);
}
