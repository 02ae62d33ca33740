//! Bytes from the terminal and to it, and that nothing makes the screen panic.

use agentos::tui::terminal::{Decoder, Painter};
use agentos::tui::{Event, Pointer};
use proptest::prelude::*;

use super::*;

/// The events of these reads, in words.
fn decoded(reads: &[&[u8]]) -> String {
    let mut decoder = Decoder::default();
    let mut events: Vec<_> =
        reads.iter().flat_map(|bytes| if bytes.is_empty() { decoder.give_up() } else { decoder.feed(bytes) }).collect();
    events.extend(decoder.give_up());
    let name = |event| match event {
        Event::Key(key) => key.to_string(),
        Event::Paste(text) => format!("{text:?}"),
        Event::Mouse(pointer, at, _) => format!("{pointer:?}@{},{}", at.x, at.y),
        _ => "other".into(),
    };
    events.into_iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_form_of_a_key_is_read() {
    assert_eq!(
        decoded(&[b"\x1b[13;2u\x1b[27;2;13~\x1b\r", b"\n", b"\r"]),
        "shift-enter shift-enter alt-enter ctrl-j enter"
    );
    assert_eq!(
        decoded(&[b"\x1b[99;5u\x03\x1b[27u\x1bOA\x1b[1;5D\x1b[Z\x1b[3~\x1b"]),
        "ctrl-c ctrl-c esc up ctrl-left shift-tab delete esc"
    );
    assert_eq!(decoded(&[b"hi\r"]), "h i enter");
}

#[test]
fn a_reply_or_a_split_report_never_lands_in_the_draft() {
    let bytes = "a\x1b]11;rgb:1010/1010/1010\x1b\\\x1b[?62;22c\x1bP>|xterm(390)\x1b\\\x1b[12;40R\x1b[<0;10;5M正\x1b[200~x\ry\x1b[201~".as_bytes();
    for at in 1..bytes.len() {
        assert_eq!(decoded(&[&bytes[..at], &bytes[at..]]), "a Press@9,4 正 \"x\\ry\"", "split at {at}");
    }
    assert_eq!(decoded(&[b"\x1b", b"", b"[<64;3;3M"]), "esc WheelUp@2,2");
}

#[test]
fn lines_that_arrive_at_once_are_a_paste_and_never_a_submit() {
    assert_eq!(decoded(&[b"\x1b[200~slow", b"", b"link\r\x1b[201~a"]), "\"slow\" \"link\\r\" a");
    assert_eq!(decoded(&[b"\x1b[200~cut", b"", b"\x03"]), "\"cut\" ctrl-c");
    assert_eq!(decoded(&[b"one\rtwo\r"]), "\"one\\rtwo\\r\"");
    assert_eq!(decoded(&[b"one\r", b"two\r"]), "\"one\\rtwo\\r\"");
}

#[test]
fn an_endless_paste_is_refused() {
    let (mut decoder, chunk) = (Decoder::default(), vec![b'x'; 1 << 20]);
    decoder.feed(b"\x1b[200~");
    (0..20).for_each(|_| assert!(decoder.feed(&chunk).is_empty()));
    rig().event(decoder.feed(b"\x1b[201~").remove(0)).shows("over the limit of 16 MiB").shows("Ask anything");
}

#[test]
fn a_scroll_writes_only_the_new_rows_and_a_still_screen_nothing() {
    let mut rig = rig_showing(&(0..60).map(|n| format!("{}\n\n", format!("row {n} ").repeat(8))).collect::<String>());
    let mut painter = Painter::default();
    let whole = painter.paint(&rig.keys("<pageup>").canvas).len();
    assert_eq!(painter.paint(&rig.canvas), "");
    assert!(painter.paint(&rig.keys("<shift-up>").canvas).len() < whole / 8);
}

#[test]
fn a_link_is_an_osc_8_and_the_ascii_theme_writes_only_ascii() {
    let mut rig =
        rig_showing("- [x] see [docs](https://example.com/正)\n\n> quoted\n\n---\n\n| a | b |\n|-|-|\n| 1 | 2 |");
    let bytes = Painter::default().paint(&rig.keys("/theme ascii<enter>").begin_turn("go").canvas);
    assert!(
        bytes.contains("\x1b]8;;https://example.com/%E6%AD%A3\x1b\\") && bytes.replace('正', "").is_ascii(),
        "{bytes:?}"
    );
}

#[derive(Clone, Debug)]
enum Poke {
    Key(&'static str),
    Mouse(Pointer, u16, u16),
    Resize(u16, u16),
    Paste(String),
    Stream(String),
    Ask,
}

fn poke(smallest: u16, text: &'static str) -> impl Strategy<Value = Poke> {
    let keys = "a / @ ? v y <space> <enter> <esc> <tab> <up> <down> <left> <right> <pageup> <pagedown> <backspace> <ctrl-j> <ctrl-t> \
                <ctrl-b> <ctrl-f> <ctrl-s> <ctrl-o> <ctrl-r> <ctrl-w> <ctrl-_> <alt-up> <alt-p> <ctrl-p>theme<enter><down> <ctrl-p>logs<tab>";
    let pointers = vec![Pointer::Press, Pointer::Drag, Pointer::Release, Pointer::WheelUp, Pointer::WheelDown];
    prop_oneof![
        5 => prop::sample::select(keys.split(' ').collect::<Vec<_>>()).prop_map(Poke::Key),
        3 => (prop::sample::select(pointers), 0..140u16, 0..30u16).prop_map(|(pointer, x, y)| Poke::Mouse(pointer, x, y)),
        1 => (prop_oneof![smallest..smallest + 12, 40..140u16], smallest..30).prop_map(|(width, height)| Poke::Resize(width, height)),
        1 => text.prop_map(Poke::Paste),
        3 => text.prop_map(Poke::Stream),
        1 => Just(Poke::Ask),
    ]
}

/// Commands that a random key could pick are held, so that none runs.
fn poked(pokes: Vec<Poke>, mut check: impl FnMut(&Rig)) {
    let mut rig = rig_showing("earlier");
    rig.begin_turn("go").holds = agentos::command::registry::VERBS
        .iter()
        .filter(|verb| verb.spec.audited || verb.spec.path == "onboard scan")
        .map(|verb| &*verb.spec.method().leak())
        .collect();
    for poke in pokes {
        match poke {
            Poke::Key(keys) => rig.keys(keys),
            Poke::Mouse(pointer, x, y) => rig.mouse(pointer, (x, y)),
            Poke::Resize(width, height) => rig.event(Event::Resize((width, height).into())),
            Poke::Paste(text) => rig.event(Event::Paste(text)),
            Poke::Stream(text) => rig.stream(&text).wait(600),
            Poke::Ask => rig.ask("ls"),
        };
        check(&rig);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_are_read_without_a_panic(reads in prop::collection::vec(prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(&b"\x1b\x1b[[<;;0123~uMO]P"[..])], 0..40), 0..200)) {
        let mut decoder = Decoder::default();
        reads.iter().for_each(|bytes| drop(if bytes.len() < 4 { decoder.give_up() } else { decoder.feed(bytes) }));
        decoder.give_up();
        prop_assert_eq!(decoder.patience(), None);
    }

    #[test]
    fn no_size_key_or_text_panics_or_lets_a_control_character_through(pokes in prop::collection::vec(poke(0, "(\\PC|[\x00-\x1f\u{9b}\n\n\t正⚠\u{fe0f}\u{200d}|`#*]){0,200}"), 80)) {
        let mut painter = Painter::default();
        poked(pokes, |rig| {
            painter.paint(&rig.canvas);
            assert!(!rig.screen().contains(|c: char| c.is_control() && c != '\n'));
        });
    }

    #[test]
    fn the_terminal_always_shows_what_was_drawn(pokes in prop::collection::vec(poke(8, "([a-c]{1,9} |正|\n\n|\n- |\\*\\*|`|\n```\n){0,40}"), 80)) {
        let (mut painter, mut terminal) = (Painter::default(), vt100::Parser::default());
        poked(pokes, |rig| {
            let buffer = &rig.canvas.buffer;
            if terminal.screen().size() != (buffer.area.height, buffer.area.width) {
                terminal = vt100::Parser::new(buffer.area.height, buffer.area.width, 0);
            }
            terminal.process(painter.paint(&rig.canvas).as_bytes());
            let shown: Vec<_> = terminal.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned()).collect();
            assert!(rig.canvas.theme.ascii || shown.join("\n") == rig.screen(), "{}\n{}", shown.join("\n"), rig.screen());
            for at in buffer.area.positions().filter(|at| buffer[*at].symbol() != " ") {
                let (cell, drawn) = (terminal.screen().cell(at.y, at.x).unwrap(), &buffer[at]);
                let is_plain = |colour| colour == ratatui::style::Color::Reset;
                assert_eq!(cell.inverse(), drawn.modifier.contains(ratatui::style::Modifier::REVERSED));
                assert_eq!([cell.fgcolor(), cell.bgcolor()].map(|colour| colour == vt100::Color::Default), [drawn.fg, drawn.bg].map(is_plain));
            }
        });
    }
}
