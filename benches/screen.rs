//! The workstation at 200 by 60, in a short session and in a long one. Each figure is an event, its layout, the drawing
//! and the bytes for the terminal.
#![allow(clippy::unwrap_used, clippy::panic, clippy::string_slice)]

#[path = "../tests/support/home.rs"]
pub mod home;
#[path = "../tests/support/model.rs"]
pub mod model;
#[path = "../tests/support/pty.rs"]
pub mod pty;
#[path = "../tests/support/rig.rs"]
pub mod rig;

use agentos::tui::Event;
use agentos::tui::terminal::Painter;
use divan::Bencher;
use rig::{Rig, answered, said};

const MESSAGES: [usize; 2] = [100, 100_000];

fn answer(n: usize) -> String {
    format!(
        "## Step {n}\n\nThe **cache** for `key_{n}` is read before the lock is taken, so two writers can both miss it. \
         Taking the lock first closes the gap, at the cost of one more call on the slow path.\n\n\
         - reads: {n}\n- writes: {}\n\n```rust\nlet guard = lock(&cache);\nguard.get({n}).copied()\n```\n",
        n * 7
    )
}

fn session_of(messages: usize) -> Rig {
    let home = home::Home::new();
    home.configure(&format!("[llm]\nbase_url = \"{}\"\nmodel = \"mock\"\n", home.dead_url()));
    let mut rig = Rig::new(home, 200, 60);
    rig.store(&rig.session, (0..messages / 2).flat_map(|n| [said(&format!("And step {n}?")), answered(&answer(n))]));
    rig.restart(200, 60);
    rig
}

fn frames(bencher: Bencher, mut rig: Rig, mut step: impl FnMut(&mut Rig, usize)) {
    let (mut painter, mut count) = (Painter::default(), 0);
    bencher.bench_local(|| {
        step(&mut rig, count);
        count += 1;
        painter.paint(&rig.canvas)
    });
}

#[divan::bench(args = MESSAGES)]
fn keystroke(bencher: Bencher, messages: usize) {
    frames(bencher, session_of(messages), |rig, _| _ = rig.keys("a"));
}

#[divan::bench(args = MESSAGES)]
fn scroll(bencher: Bencher, messages: usize) {
    frames(bencher, session_of(messages), |rig, _| _ = rig.keys("<shift-up>"));
}

#[divan::bench(args = MESSAGES)]
fn resize(bencher: Bencher, messages: usize) {
    frames(bencher, session_of(messages), |rig, count| {
        _ = rig.event(Event::Resize((200 - count as u16 % 2, 60).into()))
    });
}

#[divan::bench(args = MESSAGES)]
fn stream(bencher: Bencher, messages: usize) {
    let mut rig = session_of(messages);
    rig.begin_turn("go on");
    frames(bencher, rig, |rig, count| _ = rig.stream(&format!("Paragraph {count} has **some** `text` in it.\n\n")));
}

/// The real binary on a terminal, from its start until the session is in sight.
#[divan::bench(args = [0, 100_000], sample_count = 30, sample_size = 1)]
fn open(bencher: Bencher, messages: usize) {
    let rig = session_of(messages);
    let sign = if messages == 0 { "every command" } else { "guard.get(49999)" };
    bencher.bench_local(|| {
        let mut pty = pty::Pty::start(&rig.home, &[pty::AGENTOS, "chat", "--session", &rig.session.key]);
        pty.wait_for(sign);
        pty
    });
}

fn main() {
    divan::main();
}
