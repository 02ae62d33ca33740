//! Selecting and copying.

use agentos::tui::Pointer;

use super::*;

const COMMAND: &str = "curl --silent --header 'X-Name: 正确 ⚠️'\t--output /tmp/a/very/long/path/that/goes/on/and/on/for/ever.json https://example.com/end";

fn rig_with_command() -> Rig {
    rig_showing(&format!("Run this:\n\n```sh\n{COMMAND}\n  indented\n```\n\nThat is all."))
}

#[test]
fn a_drag_copies_the_source_without_gutters_or_wraps_and_stays_selected() {
    let mut rig = rig_with_command();
    let (from, (x, y)) = (rig.find("curl"), rig.find("indented"));
    rig.drag(from, (x + 7, y));
    assert_eq!(rig.copied, [format!("{COMMAND}\n  indented")]);
    assert!(rig.canvas.buffer[from].modifier.contains(ratatui::style::Modifier::REVERSED));
}

#[test]
fn two_clicks_take_a_word_and_three_take_a_line() {
    let mut rig = rig_with_command();
    let at = rig.find("very");
    rig.click(at).click(at).click(at);
    assert_eq!(rig.copied, ["/tmp/a/very/long/path/that/goes/on/and/on/for/ever.json", COMMAND]);
}

#[test]
fn one_key_copies_the_last_code_block_or_answer() {
    let mut rig = rig_with_command();
    rig.keys("<alt-y><ctrl-y>");
    assert_eq!(rig.copied[0], format!("{COMMAND}\n  indented"));
    assert!(rig.copied[1].starts_with("Run this:\n\n```sh\n"));
}

#[test]
fn the_keyboard_selects_too() {
    let mut rig = rig_with_command();
    rig.keys("<ctrl-s>wv$y<ctrl-f>curl<ctrl-s>y").shows("enter send");
    assert_eq!(rig.copied, ["is all.", COMMAND]);
}

#[test]
fn the_view_and_the_selection_hold_still_while_text_arrives() {
    let mut rig = rig();
    let lines = |numbers: std::ops::Range<u32>| numbers.map(|n| format!("line {n}.\n\n")).collect::<String>();
    let (x, y) = rig.begin_turn("go").stream(&lines(0..30)).find("line 28.");
    rig.mouse(Pointer::Press, (x, y))
        .stream(&lines(30..60))
        .mouse(Pointer::Drag, (x + 7, y))
        .mouse(Pointer::Release, (x + 7, y));
    assert_eq!((rig.find("line 28."), &rig.copied[..]), ((x, y), &["line 28.".into()][..]));
    let more = rig.stream("more").find("more below");
    rig.click(more).stream(" and more").shows("more and more");
    rig.mouse(Pointer::WheelUp, (x, y)).stream(&lines(60..70)).hides("line 69.");
}

#[test]
fn a_drag_past_the_edge_scrolls() {
    let text = (0..60).map(|n| format!("line {n}.")).collect::<Vec<_>>().join("\n\n");
    let mut rig = rig_showing(&text);
    let (x, y) = rig.find("line 59.");
    rig.mouse(Pointer::Press, (x + 7, y)).mouse(Pointer::Drag, (0, 0));
    (0..100).for_each(|_| _ = rig.wait(40));
    assert_eq!(rig.mouse(Pointer::Release, (0, 0)).copied, [format!("go\n\n{text}")]);
}

#[test]
fn without_copy_on_select_a_selection_waits_for_a_key() {
    let mut rig = rig_showing("some words");
    let (x, y) = rig
        .keys("/config set tui.copy_on_select false<enter>")
        .event(agentos::tui::Event::ConfigChanged)
        .wait(200)
        .find("some");
    assert!(rig.drag((x, y), (x + 3, y)).copied.is_empty());
    assert_eq!(rig.keys("<ctrl-c>").copied, ["some"]);
}

#[test]
fn text_is_selected_in_the_other_panes_and_in_a_view() {
    let mut rig = rig_showing("previewed");
    for (keys, word) in [
        ("<alt-2>", "previewed"),
        ("/rename x<enter><alt-3><tab>", "operator"),
        ("<ctrl-p>config get<enter>", "log_level"),
    ] {
        let at = rig.keys("<alt-1>").keys(keys).wait(1000).find(word);
        assert_eq!(rig.click(at).click(at).copied.pop().as_deref(), Some(word));
    }
}

#[test]
fn a_table_row_is_copied_with_its_wrapped_cells_whole() {
    let (left, right) = ("first ".repeat(12) + "end1", "second ".repeat(8) + "end2");
    let mut rig = rig_showing(&format!("| A | B |\n|-|-|\n| {left} | {right} |\n| x | last |"));
    let (from, (x, y)) = (rig.find("A "), rig.find("last"));
    assert_eq!(rig.drag(from, (x + 3, y)).copied, [format!("A\tB\n{left}\t{right}\nx\tlast")]);
}
