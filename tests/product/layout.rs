//! Wrapping, copying, markdown and diffs, as both surfaces draw them.

use std::sync::Arc;

use agentos::view::*;
use proptest::prelude::*;

fn shown(rows: &[Row]) -> String {
    rows.iter().map(|row| row.text().trim_end().to_string()).collect::<Vec<_>>().join("\n")
}

fn copy_all(rows: &[Row]) -> String {
    copy_text(rows, (0, 0), (rows.len(), 0))
}

fn plain(text: &str) -> [Span; 1] {
    [Span::new(text, Role::Text)]
}

fn draw(source: &str, width: usize) -> Vec<Row> {
    markdown(source, width, &mut NoHighlights)
}

fn text_in(rows: &[Row], role: Role) -> Vec<&str> {
    rows.iter().flat_map(|row| &row.spans).filter(|span| span.look.role == role).map(|span| &*span.text).collect()
}

fn assert_drawable(rows: &[Row], width: usize) {
    for row in rows {
        assert!(row.width() <= width, "{row:?} is wider than {width}");
        let mut texts = row.spans.iter().flat_map(|span| [Some(&*span.text), span.link.as_deref()]).flatten();
        assert!(texts.all(|text| !text.contains(char::is_control)), "{row:?}");
    }
}

#[derive(Default)]
struct Highlighter {
    is_ready: bool,
    asked: Vec<String>,
}

impl Highlights for Highlighter {
    fn get(&mut self, language: &str, code: &str) -> Option<Arc<Highlighted>> {
        self.asked.push(code.into());
        self.is_ready.then(|| Arc::new(highlight(language, code).unwrap_or_default()))
    }
}

#[test]
fn prose_breaks_between_words_and_hangs_under_its_indentation() {
    let rows = wrap(&plain("  the quick brown fox  jumps over\nend"), 21);
    assert_eq!(shown(&rows), "  the quick brown fox\n  jumps over\nend");
    assert_eq!(copy_all(&rows), "  the quick brown fox  jumps over\nend");
}

#[test]
fn wide_text_breaks_anywhere_but_before_its_punctuation() {
    assert_eq!(shown(&wrap(&plain("正确的，换行⚠️👩‍👩‍👧"), 7)), "正确\n的，换\n行⚠️👩‍👩‍👧");
}

#[test]
fn a_selection_takes_whole_graphemes_and_real_tabs() {
    let rows = wrap_exact(&plain("a\t正确b"), 6);
    assert_eq!(shown(&rows), "a   正\n确b");
    assert_eq!(copy_text(&rows, (0, 2), (1, 1)), "\t正确");
    assert_eq!(copy_text(&rows, (0, 5), (0, 6)), "正");
    assert_eq!(copy_text(&rows, (0, 5), (0, 5)), "");
}

#[test]
fn a_command_in_a_list_is_copied_byte_for_byte() {
    let rows = draw("1. Run:\n   ```sh\n   cat <<EOF | tee a-long-file-name\n   \tx\n\n   EOF\n   ```", 24);
    assert_eq!(copy_text(&rows, (1, 0), (rows.len(), 0)), "cat <<EOF | tee a-long-file-name\n\tx\n\nEOF");
}

#[test]
fn every_kind_of_block_has_its_look() {
    let source = "# Plan\nSee [the docs](https://a.b), <https://c.d> and ![a cat](cat.png).\n\
        - [x] done\n- [ ] open\n  - nested item that has to wrap onto another row\n\n\
        9. nine\n\n9. ten\n\n> quoted\n>\n> twice\n\n```rust\nfn main() {}\n```\n***\n<div>raw</div>\n\n\
        | Name | Size |\n|---|--:|\n| a | 1 |\n| long name | 20 |\n";
    let expected = "\
Plan

See the docs (https://a.b), https://c.d
and image: a cat (cat.png).

✓ done
☐ open
  ◦ nested item that has to wrap onto
    another row

9. nine

10. ten

▎ quoted
▎
▎ twice

╭ rust
│ fn main() {}

────────────────────────────────────────

<div>raw</div>

Name      │ Size
──────────┼─────
a         │    1
long name │   20";
    assert_eq!(shown(&draw(source, 40)), expected);
}

#[test]
fn a_copied_list_keeps_its_markers_and_nesting() {
    let list = "- [x] done\n- two\n  1. three";
    assert_eq!(copy_all(&draw(list, 40)), list);
}

#[test]
fn a_narrow_table_becomes_records() {
    let table = "| Name | Purpose |\n|-|-|\n| read_file_tool | reads a file |\n| list_dir | lists a folder |";
    let expected = "Name: read_file_tool\nPurpose: reads a file\n\nName: list_dir\nPurpose: lists a folder";
    assert_eq!(shown(&draw(table, 24)), expected);
}

#[test]
fn escape_sequences_and_odd_schemes_never_reach_the_terminal() {
    let rows = draw("a&#27;[31mb \x1b[2Jc [d](https://e/&#7;) [f](file:///g)", 80);
    assert_eq!(shown(&rows), "ab c d (https://e/) f (file:///g)");
    let links: Vec<_> = rows[0].spans.iter().filter_map(|span| span.link.as_deref()).collect();
    assert_eq!(links, ["https://e/", "https://e/"]);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for opener in ["> ", "- ", "*a **b ", "![", "1. > "] {
        let rows = draw(&format!("{}core{}", opener.repeat(20_000), " b** a*](u)".repeat(2_000)), 80);
        assert_drawable(&rows, 80);
        assert!(copy_all(&rows).contains("core"));
    }
}

#[test]
fn code_is_highlighted_once_it_is_closed_and_the_roles_are_ready() {
    let (mut stream, mut code) = (MarkdownStream::new(20), Highlighter::default());
    stream.push("```rust\nfn go() { \"s\"; 1 } // note\n``");
    stream.layout();
    stream.paint(0..9, &mut code);
    assert!(code.asked.is_empty());
    stream.push("`\n\nafter\n\nmore");
    stream.layout();
    stream.paint(0..9, &mut code);
    let before = shown(stream.rows());
    code.is_ready = true;
    stream.layout();
    stream.paint(0..9, &mut code);
    assert_eq!(shown(stream.rows()), before);
    let roles = [Role::SyntaxKeyword, Role::SyntaxFunction, Role::SyntaxString, Role::SyntaxNumber];
    assert_eq!(roles.map(|role| text_in(stream.rows(), role).concat()), ["fn", "go", "\"s\"", "1"]);
    assert_eq!(text_in(stream.rows(), Role::SyntaxComment).concat(), "// note");
    assert_eq!(stream.rows(), markdown(stream.source(), 20, &mut code));
    assert_eq!(highlight("no-such-language", "x"), None);
}

#[test]
fn long_blocks_stream_without_laying_settled_rows_out_again() {
    let shapes =
        [("```\n", "let x = 1;\n"), ("", "1. an item\n"), ("a|b\n-|-\n", "`x`|**y**\n"), ("", "Some text.\n\n")];
    for (opening, line) in shapes {
        let mut stream = MarkdownStream::new(40);
        stream.push(&format!("{opening}{}", line.repeat(250)));
        stream.layout();
        let address = |stream: &MarkdownStream| stream.row(0).unwrap().spans.as_ptr();
        let first = address(&stream);
        for _ in 0..3_000 {
            for delta in [&line[..7], &line[7..]] {
                stream.push(delta);
                stream.layout();
                assert_eq!(address(&stream), first, "{line}");
            }
        }
        assert_eq!(stream.rows(), draw(stream.source(), 40));
    }
}

#[test]
fn one_huge_paragraph_is_whole_once_finished() {
    let mut stream = MarkdownStream::new(80);
    for _ in 0..60 {
        stream.push(&"word ".repeat(100));
        stream.layout();
    }
    stream.finish();
    assert_eq!(copy_all(stream.rows()), stream.source().trim_end());
}

#[test]
fn a_diff_has_numbers_signs_and_changed_words() {
    let diff = "--- a/f\n+++ b/f\n@@ -9,2 +9,2 @@\n keep\n-let size = 10;\n+let size = 20;\n\
        @@ -30 +30 @@\n--- comment\n+\x1b[2Ja line that is long enough to wrap\n\\ No newline\n";
    let rows = diff_rows(diff, 30);
    let expected = " 9   keep\n10 - let size = 10;\n10 + let size = 20;\n     ⋮\n30 - -- comment\n\
        30 + \\u{1b}[2Ja line that is l\n   + ong enough to wrap\n     \\ No newline";
    assert_eq!(shown(&rows), expected);
    assert_eq!((text_in(&rows, Role::RemovedWord), text_in(&rows, Role::AddedWord)), (vec!["10"], vec!["20"]));
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r", " ", "  ", "    ", "\t", "word", "two words ", "正确", "⚠️", "- ",
    "\n- ", "* ", "\n1. ", "2) ", "> ", ">", "# ", "```", "\n```\n", "\n```rs\n", "~~~", "`", "*", "**", "~~", "---", "===",
    "|", "a|b\n", "-|-\n", "\n|a|b|\n|-|-|\n", "|c|wider cell|\n", "[ ] ", "[x] ", "[a]", "[B]", "[t][a]", "\n[a]: /one\n",
    "\n[b]: /two", "[A]:", "\"", "(u)", "[", "]", "<div>", "<!--", "-->", "<br>", "\\", "&#27;", "&#10;", "\x1b[1m",
];

fn documents() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_frame_of_a_stream_equals_the_whole(source in documents(), width in 0usize..50, step in 1usize..6) {
        let mut stream = MarkdownStream::new(width);
        for delta in source.chars().collect::<Vec<_>>().chunks(step) {
            stream.push(&String::from_iter(delta));
            stream.layout();
            prop_assert_eq!(stream.rows(), draw(stream.source(), width), "after {:?}", stream.source());
        }
        assert_drawable(stream.rows(), width);
    }

    #[test]
    fn wrapping_fits_and_loses_nothing(text in "(\\PC|[ \t\n正a\u{301}\u{200d}\u{fe0f}]){0,60}", width in 0usize..30) {
        let (prose, exact) = (wrap(&plain(&text), width), wrap_exact(&plain(&text), width));
        assert_drawable(&prose, width);
        assert_drawable(&exact, width);
        prop_assert_eq!(copy_all(&exact), &*text);
        prop_assert!(copy_all(&prose).split_whitespace().eq(text.split_whitespace()));
    }

    #[test]
    fn any_diff_fits(body in "([-+ @\\\\]?(\\PC|[\t\r\x1b ]){0,12}\n){0,8}", width in 0usize..30) {
        assert_drawable(&diff_rows(&format!("@@ -98,4 +98,4 @@\n{body}"), width), width);
    }
}
