//! A page of 500 KB as Markdown, and marking text as untrusted.

use agentos::text::untrusted;
use agentos::tools::web::markdown;
use divan::Bencher;
use divan::counter::BytesCount;

const SIZE: usize = 500_000;

fn main() {
    divan::main();
}

fn page(shape: &str) -> String {
    let (opening, part) = match shape {
        "table" => ("<table><tr><th>Name<th>Size", "<tr><td><code>src/main.rs</code><td>1,024"),
        "links" => ("<ul>", "<li><a href=\"../guide/install.html\">Installing</a>"),
        _ => ("<main>", "<h2>Step</h2><p>Some <em>prose</em> with a <a href=\"/a\">link</a>.</p><pre>ls -l</pre>"),
    };
    format!("{opening}{}", part.repeat(SIZE / part.len()))
}

#[divan::bench(args = ["article", "table", "links"], sample_count = 20)]
fn html(bencher: Bencher, shape: &str) {
    let source = page(shape);
    bencher.counter(BytesCount::of_str(&source)).bench(|| markdown(&source, "https://example.com/docs/".parse().ok()));
}

#[divan::bench]
fn marking(bencher: Bencher) {
    let source = page("article");
    bencher.counter(BytesCount::of_str(&source)).bench(|| untrusted("https://example.com/", &source));
}
