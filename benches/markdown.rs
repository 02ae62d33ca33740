//! Markdown layout of 200 KB, whole and streamed.

use agentos::view::{MarkdownStream, NoHighlights, markdown};
use divan::Bencher;
use divan::counter::BytesCount;

const SHAPES: [&str; 5] = ["reply", "code", "list", "table", "paragraph"];
const SIZE: usize = 200_000;
const WIDTH: usize = 100;
const DELTA: usize = 16;

fn main() {
    divan::main();
}

fn document(shape: &str) -> String {
    let (opening, part) = match shape {
        "code" => ("```rust\n", "let total = items.iter().map(|item| item.price).sum();\n"),
        "list" => ("", "- An item with **bold** text and `code` in it\n"),
        "table" => ("| Name | Size |\n|---|--:|\n", "| `src/main.rs` | 1,024 |\n"),
        "paragraph" => ("", "One paragraph that never ends. "),
        _ => ("", "## Step\n\nSome *prose* with a [link](https://example.com).\n\n- one\n- two\n\n```sh\nls\n```\n\n"),
    };
    format!("{opening}{}", part.repeat(SIZE / part.len()))
}

#[divan::bench(args = SHAPES)]
fn whole(bencher: Bencher, shape: &str) {
    let source = document(shape);
    bencher.counter(BytesCount::of_str(&source)).bench(|| markdown(&source, WIDTH, &mut NoHighlights));
}

/// A frame for every delta, which is the worst that a surface can do.
#[divan::bench(args = SHAPES, sample_count = 5)]
fn streamed(bencher: Bencher, shape: &str) {
    let source = document(shape);
    bencher.counter(BytesCount::of_str(&source)).bench(|| {
        let mut stream = MarkdownStream::new(WIDTH);
        for delta in source.as_bytes().chunks(DELTA) {
            stream.push(&String::from_utf8_lossy(delta));
            stream.layout();
        }
        stream.finish();
        stream
    });
}
