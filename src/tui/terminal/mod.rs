//! The real terminal: its modes, what it sends, and what we send it.

mod clipboard;
mod input;
mod modes;
mod paint;

use std::io::Write;

pub use clipboard::Clipboard;
pub use input::Decoder;
pub use modes::{Modes, notification};
pub use paint::Painter;

/// Writes in one piece. A terminal that has gone is noticed where its input is read.
pub fn write(text: &str) {
    let mut out = std::io::stdout().lock();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// In tmux, `sequence` is wrapped so that tmux may pass it to the terminal outside.
fn through_tmux(sequence: &str) -> String {
    match is_set("TMUX") {
        true => format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b")),
        false => sequence.into(),
    }
}
