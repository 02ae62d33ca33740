//! The parts that panes and overlays are built from.

pub mod feed;
mod input;
pub mod list;

use std::time::Duration;

pub use input::Input;

/// A direction and a distance, for a caret, a list or a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
    PageUp,
    PageDown,
    TurnUp,
    TurnDown,
    Top,
    Bottom,
}

pub const SPINNER_STEP: Duration = Duration::from_millis(100);

pub fn spinner(now: Duration) -> &'static str {
    const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    FRAMES.get((now.as_millis() / SPINNER_STEP.as_millis()) as usize % FRAMES.len()).copied().unwrap_or_default()
}
