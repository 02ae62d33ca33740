//! Drawing the largest chart that can be published, and logging a flood from a background process.

use agentos::config::Secrets;
use agentos::sandbox::Stream;
use agentos::tasks::process::Lines;
use agentos::view::{Chart, Form, Page, Series, View};
use divan::Bencher;
use divan::counter::BytesCount;

fn main() {
    divan::main();
}

#[divan::bench(args = [Form::Line, Form::Sparkline, Form::Bar])]
fn chart(bencher: Bencher, form: Form) {
    let length = if form == Form::Bar { 100 } else { 10_000 };
    let series = vec![Series { name: "wave".into(), values: (0..length).map(|x| Some(f64::from(x).sin())).collect() }];
    let view = View::Chart(Chart { form, title: String::new(), labels: Vec::new(), series });
    bencher.bench(|| view.rows(Page { width: 100, wraps: true }));
}

/// 64 MB between two writes to the log.
#[divan::bench(sample_count = 10)]
fn flood(bencher: Bencher) {
    let read = b"\x1b[32mCompiling\x1b[0m a-crate v1.0.0\n".repeat(2000);
    bencher.counter(BytesCount::new(read.len() * 1000)).bench(|| {
        let mut lines = Lines::default();
        (0..1000).for_each(|_| lines.push(Stream::Stdout, &read));
        lines.take(true, &Secrets::default())
    });
}
