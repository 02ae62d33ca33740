//! The full-screen workstation: a pure state machine ([`update`], [`view`]), and the runtime that feeds it.

mod actions;
mod canvas;
mod chat;
mod commands;
mod event;
mod find;
mod hints;
mod keys;
mod layout;
pub mod looks;
mod mouse;
mod overlay;
mod panes;
mod runtime;
mod settings;
mod state;
pub mod terminal;
mod update;
mod view;
mod widgets;

pub use canvas::Canvas;
pub use commands::check;
pub use event::{Effect, Event, Pointer, Reader};
pub use runtime::run;
pub use settings::Looks;
pub use state::State;
pub use update::update;
pub use view::view;

/// What the screen opens on.
pub enum Start {
    Chat { session_key: String },
    Setup,
}
