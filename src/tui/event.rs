//! What goes into the state machine, and what comes out of it.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::{Position, Size};

use super::State;
use super::canvas::Hit;
use super::looks::Key;
use crate::command::{Call, Output};
use crate::engine::{self, Notify};
use crate::error::Result;

pub enum Event {
    Key(Key),
    Paste(String),
    /// The hit is what the last frame drew at that position.
    Mouse(Pointer, Position, Option<Hit>),
    /// The terminal's window gained or lost the focus.
    Focus(bool),
    Resize(Size),
    Engine(engine::Event),
    /// An effect has ended.
    Finished(Outcome),
    ConfigChanged,
    DataChanged,
    /// The time since the screen opened, and the time of day.
    Clock(Duration, Timestamp),
    /// A frame is about to be drawn.
    Frame,
    /// The terminal has gone, or a signal says to stop.
    Terminate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pointer {
    Press,
    Drag,
    Release,
    WheelUp,
    WheelDown,
}

/// The step that takes in an effect's result.
pub type Outcome = Box<dyn FnOnce(&mut State) + Send>;

/// Reads an effect's result, wherever the effect ran.
pub type Reader<T> = Box<dyn FnOnce(Result<T>) -> Outcome + Send>;

pub enum Effect {
    Call(Call, Reader<Output>),
    /// Work that reads files, or is too slow for the thread that draws.
    Work(Box<dyn FnOnce() -> Outcome + Send>),
    Copy(String),
    Notify(Notify, String),
    /// Lends the terminal to the user's editor.
    EditFile(PathBuf, Reader<()>),
    EditText(String, Reader<String>),
    CaptureMouse(bool),
    /// Starts or stops [`Event::DataChanged`].
    WatchData(bool),
    Suspend,
    Redraw,
    Quit,
}

/// A reader that hands the result to `then` as it is.
pub fn reader<T: Send + 'static>(then: impl FnOnce(&mut State, Result<T>) + Send + 'static) -> Reader<T> {
    Box::new(|result| Box::new(|state| then(state, result)))
}
