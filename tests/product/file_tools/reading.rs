use super::*;

#[test]
fn lines_are_numbered_with_their_true_white_space() {
    let desk = Desk::with("a", "one\n\t two \nthree");
    let output = desk.read("a").unwrap();
    assert_eq!((&*output.text, &*output.summary), ("1\tone\n2\t\t two \n3\tthree\n", "3 lines"));
    assert_eq!(output.paths, vec![desk.path("a")]);
    let page = desk.says("read_file", json!({ "path": "a", "offset": 2, "limit": 1 }));
    assert_eq!(page, "2\t\t two \n[Lines 2-2 of 3; continue with offset=3.]\n");
    let far = desk.call("read_file", json!({ "path": "a", "offset": u64::MAX }));
    refused(far, Code::InvalidArgument, "which has 3 lines");
}

#[test]
fn pages_cover_a_long_file_exactly_once() {
    let lines: Vec<_> = (1..=3_000).map(|n| format!("line {n} {}", "x".repeat(50))).collect();
    let desk = Desk::with("a", lines.join("\n"));
    let (mut seen, mut offset) = (Vec::new(), Some(1));
    while let Some(first) = offset {
        let page = desk.says("read_file", json!({ "path": "a", "offset": first }));
        seen.extend(page.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_string())));
        offset = page.split_once("offset=").map(|(_, rest)| rest.trim_end_matches(".]\n").parse().unwrap());
    }
    assert_eq!(seen, lines);
}

#[test]
fn an_endless_line_is_cut_without_splitting_a_secret() {
    let desk = Desk::with("a", format!("{}{SECRET}{}\nnext\n", "x".repeat(7_990), "y".repeat(17 << 20)));
    let text = desk.read("a").unwrap().text;
    assert!(text.ends_with("x[secret:KE[… cut: this line has 17833804 bytes]\n2\tnext\n"), "{}", &text[7_900..]);
    refused(desk.edit("a", "next", "last"), Code::TooLarge, "16 MiB");
}

#[test]
fn other_encodings_are_readable_and_named() {
    let desk = Desk::with("wide", utf16("正\r\n"));
    assert_eq!(desk.read("wide").unwrap().text, "1\t正\n[Lines end in CRLF. Edits keep that.]\n");
    desk.put("latin", b"\xef\xbb\xbfcaf\xe9\n");
    assert!(desk.read("latin").unwrap().text.starts_with("1\tcaf\u{fffd}\n[\u{fffd} stands for bytes"));
    desk.put("empty", "");
    assert_eq!(desk.read("empty").unwrap().text, "[The file is empty.]\n");
}

#[test]
fn what_is_not_a_text_file_is_refused_by_name() {
    let desk = Desk::with("src/image", b"\x89PNG\r\n\x1a\n\0\0");
    desk.pipe("pipe");
    desk.link("loop", "loop");
    refused(desk.read("src/image"), Code::InvalidArgument, "binary file of 10 bytes");
    refused(desk.read("src"), Code::InvalidArgument, "list_dir");
    refused(desk.read("pipe"), Code::InvalidArgument, "a pipe");
    refused(desk.write("pipe", "x"), Code::InvalidArgument, "a pipe");
    refused(desk.read("loop"), Code::InvalidArgument, "circle");
    assert!(desk.read("nul\0byte").is_err());
}

#[test]
fn a_missing_file_gets_a_suggestion() {
    let desk = Desk::with("source/main.rs", "");
    refused(desk.read("source/mian.rs"), Code::NotFound, "did you mean `source/main.rs`?");
    refused(desk.read("sorce/main.rs"), Code::NotFound, "did you mean `source/main.rs`?");
    refused(desk.edit("source/unrelated", "a", "b"), Code::NotFound, "glob_search");
}
