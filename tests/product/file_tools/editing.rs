use std::os::unix::fs::{MetadataExt, PermissionsExt};

use proptest::prelude::*;

use super::*;

fn edited(before: impl AsRef<[u8]>, old: &str, new: &str) -> Vec<u8> {
    let desk = Desk::with("a", before);
    desk.edit("a", old, new).unwrap();
    desk.bytes("a")
}

#[test]
fn an_edit_reports_its_diff() {
    let desk = Desk::with("a", "one\ntwo\n");
    let output = desk.edit("a", "two", "2\n3").unwrap();
    assert_eq!(output.diff.unwrap(), "--- a\n+++ a\n@@ -1,2 +1,3 @@\n one\n-two\n+2\n+3\n");
    assert_eq!((&*output.summary, output.paths), ("+2 -1", vec![desk.path("a")]));
    let large = desk.write("new/folder/b", &"line\n".repeat(20_000)).unwrap();
    assert_eq!(large.summary, "+20000 -0");
    assert!(large.diff.is_some_and(|diff| diff.len() <= tools::OUTPUT_LIMIT && diff.ends_with("lines not shown\n")));
}

#[test]
fn line_endings_are_kept_and_new_lines_follow_their_neighbours() {
    assert_eq!(edited("a\r\nb\r\n", "a\nb", "a\nx\nb"), b"a\r\nx\r\nb\r\n");
    assert_eq!(edited("a\nb\r\nc\n", "a\nb\nc", "a\nB\nB\nc"), b"a\nB\r\nB\r\nc\n");
    assert_eq!(edited("a\r\nb", "b", "b\nc"), b"a\r\nb\r\nc");
    let desk = Desk::with("a", "\u{feff}a\r\n");
    desk.read("a").unwrap();
    desk.write("a", "x\ny\n").unwrap();
    assert_eq!(desk.text("a"), "\u{feff}x\r\ny\r\n");
}

#[test]
fn marks_and_foreign_bytes_are_kept() {
    assert_eq!(edited(b"\xef\xbb\xbfa\ncaf\xe9", "a\n", "b\n"), b"\xef\xbb\xbfb\ncaf\xe9");
    assert_eq!(edited(utf16("正\r\nb"), "b", "c\nd"), utf16("正\r\nc\r\nd"));
    let desk = Desk::with("a", b"caf\xe9\n");
    desk.read("a").unwrap();
    refused(desk.write("a", "caf\u{fffd}\nmore\n"), Code::InvalidArgument, "not UTF-8");
    desk.put("binary", b"a\0b");
    refused(desk.edit("binary", "a", "c"), Code::InvalidArgument, "not a text file");
}

#[test]
fn a_loose_match_takes_the_files_indentation() {
    let tabs = edited("f {\n\tif x {  \n\t\ty\n\t}\n}", "  if x {\n    y\n", "  if x {\n    if z {\n      y\n    }\n");
    assert_eq!(tabs, b"f {\n\tif x {  \n\t\tif z {\n\t\t\ty\n\t\t}\n\t}\n}");
    let spaces = edited("def f():\r\n    a\r\n    b\r\n", "a\nb\n", "a\nif c:\n  b\n");
    assert_eq!(spaces, b"def f():\r\n    a\r\n    if c:\r\n        b\r\n");
    assert_eq!(edited("a\n\tb", "  b\n", "  c\n"), b"a\n\tc");
    assert_eq!(edited("a\n\tb\n", "  b\n", ""), b"a\n");
}

#[test]
fn no_match_gives_the_nearest_text_and_several_give_the_count() {
    let content = "if ready:\n\tstart(engine)\nif late:\n\tstart(engine)\naaa\n";
    let desk = Desk::with("a", content);
    refused(desk.edit("a", "start(", "x"), Code::Ambiguous, "2 places in a (lines 2, 4)");
    refused(desk.edit("a", "  start(engine)", "x"), Code::Ambiguous, "2 places in a (lines 2, 4)");
    refused(desk.edit("a", "aa", "x"), Code::Ambiguous, "2 places");
    refused(desk.edit("a", "if late:\n\tstop()", "x"), Code::NotFound, "3\tif late:\n4\t\tstart(engine)\n");
    refused(desk.edit("a", "if redy:", "x"), Code::NotFound, "1\tif ready:\n");
    refused(desk.edit("a", "if late:\nstart(engine)", "x"), Code::NotFound, "nearest");
    refused(desk.edit("a", "", "x"), Code::InvalidArgument, "empty");
    assert_eq!(desk.text("a"), content);
    desk.says("edit_file", json!({ "path": "a", "old_text": "start", "new_text": "go", "replace_all": true }));
    assert_eq!(desk.text("a"), content.replace("start", "go"));
}

#[test]
fn a_write_goes_through_a_link_and_keeps_mode_and_owner() {
    let desk = Desk::with("tools/run", "old");
    desk.link("link", "tools/run");
    let real = desk.path("tools/run");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o751)).unwrap();
    // Only root can give a file away.
    let _ = std::os::unix::fs::chown(&real, Some(1234), Some(1234));
    let facts = || real.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = facts();
    desk.edit("link", "old", "new").unwrap();
    assert_eq!((desk.text("tools/run"), facts()), ("new".into(), before));
    assert!(desk.path("link").is_symlink());
    assert_eq!(desk.path("tools").read_dir().unwrap().count(), 1);

    fs::set_permissions(&real, fs::Permissions::from_mode(0o444)).unwrap();
    refused(desk.edit("link", "new", "newer"), Code::Io, "read-only");
}

#[test]
fn nothing_that_the_model_has_not_seen_is_overwritten() {
    let desk = Desk::with("a", "one two");
    refused(desk.write("a", "mine"), Code::Conflict, "have not read it");
    desk.read("a").unwrap();
    let stamp = desk.path("a").metadata().unwrap().modified().unwrap();
    desk.put("a", "one TWO");
    fs::File::open(desk.path("a")).unwrap().set_modified(stamp).unwrap();
    refused(desk.write("a", "mine"), Code::Conflict, "changed since you read it");
    refused(desk.edit("a", "two", "2"), Code::Conflict, "changed since you read it");

    assert!(desk.edit("a", "one", "1").unwrap().text.contains("Other parts of the file have changed"));
    refused(desk.write("a", "mine"), Code::Conflict, "changed since you read it");
    desk.read("a").unwrap();
    desk.put("a", "1 TWO");
    desk.write("a", "mine").unwrap();
    desk.write("a", "mine again").unwrap();
    assert_eq!(desk.write("a", "mine again").unwrap().summary, "unchanged");
}

#[test]
fn a_mask_is_never_written_back() {
    let desk = Desk::with("a", format!("KEY={SECRET}\nTOKEN=1\n"));
    desk.read("a").unwrap();
    refused(desk.write("a", "KEY=[secret:KEY]\n"), Code::InvalidArgument, "stands for a secret");
    refused(desk.edit("a", "TOKEN=1", "B=[secret:KEY]"), Code::InvalidArgument, "stands for a secret");
    refused(desk.edit("a", "KEY=[secret:KEY]", ""), Code::NotFound, "stands for a secret");
    desk.edit("a", "TOKEN=1", "TOKEN=get()").unwrap();
    assert_eq!(desk.text("a"), format!("KEY={SECRET}\nTOKEN=get()\n"));
}

fn surroundings() -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &[&[u8]] = &[b"\n", b"\r\n", b"\r", b"\t", b" ", b"text", b"\xe9", "正".as_bytes(), b"\xef\xbb\xbf"];
    prop::collection::vec(prop::sample::select(PIECES), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 100, ..Default::default()
    })]

    #[test]
    fn untouched_bytes_stay(before in surroundings(), after in surroundings(), ending in "\r?\n", new in "[AB\n ]{0,8}") {
        let file = |middle: String| [&before, middle.replace('\n', &ending).as_bytes(), &after].concat();
        let result = edited(file("<x\ny\n>".into()), "<x\ny", &format!("<{new}"));
        prop_assert_eq!(result, file(format!("<{new}\n>")));
    }
}
