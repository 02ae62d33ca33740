//! What the screen can do by itself. An action is written like a verb, so keys, the palette and `/` reach both alike.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use super::event::Effect;
use super::find::Copyable;
use super::state::{Pane, State};
use super::widgets::feed::Unit;
use super::widgets::{Input, Motion};

// The hidden ones make sense only on a key.
#[derive(Debug, Parser)]
#[command(no_binary_name = true, disable_help_subcommand = true, disable_help_flag = true)]
pub enum Action {
    #[command(subcommand)]
    Pane(PaneAction),
    /// List the keys that work here
    Keys,
    /// Search the text in sight, and the whole chat
    Find {
        text: Vec<String>,
    },
    /// Select and copy text with the keyboard
    Select,
    Copy {
        what: Copyable,
    },
    /// Open or fold all tool output and reasoning
    Expand,
    /// Search the messages that you sent before
    History,
    /// Edit an earlier message, in a fork of this chat
    Rewrite,
    /// Open one of this chat's subagents
    Subagents,
    /// Go from a subagent to the chat that started it
    Parent,
    /// See what waits for your answer, in any process
    Inbox,
    /// Attach a text file or an image to the next message
    File {
        path: Vec<String>,
    },
    /// Attach an image to the next message
    Image {
        path: Vec<String>,
    },
    /// Choose a theme, with a live preview
    Theme {
        name: Option<String>,
    },
    /// Choose a keymap
    Keymap {
        name: Option<String>,
    },
    /// Give the mouse to the terminal, or take it back
    Mouse,
    #[command(subcommand)]
    Draft(DraftAction),
    /// Find and run any command
    #[command(hide = true)]
    Palette,
    /// Send the message; in a turn, steer it
    #[command(hide = true)]
    Send,
    /// Complete a word, or queue the message for after the turn
    #[command(hide = true)]
    Queue,
    /// Start a new line
    #[command(hide = true)]
    Newline,
    /// Stop the turn
    #[command(hide = true)]
    Interrupt,
    /// Stop the nearest thing; twice to quit
    #[command(hide = true)]
    Cancel,
    /// Return to the shell; `fg` comes back
    #[command(hide = true)]
    Suspend,
    /// Draw the screen afresh
    #[command(hide = true)]
    Redraw,
    /// Scroll
    #[command(hide = true)]
    Scroll {
        motion: Motion,
    },
    /// Move
    #[command(hide = true)]
    Move {
        motion: Motion,
    },
    /// Erase
    #[command(hide = true)]
    Erase {
        motion: Motion,
    },
    /// Start or drop a selection
    #[command(hide = true)]
    Mark {
        unit: Option<Unit>,
    },
    /// Open or fold the block at the caret
    #[command(hide = true)]
    Fold,
    /// Go back
    #[command(hide = true)]
    Close,
    /// Take what is chosen
    #[command(hide = true)]
    Accept,
    /// Go to the next field, or to the command's options
    #[command(hide = true)]
    Next,
    #[command(hide = true)]
    Filter {
        what: LogFilter,
    },
}

#[derive(Debug, Subcommand)]
pub enum PaneAction {
    Open {
        pane: Pane,
    },
    /// Go to the next pane
    Next,
    /// Show a pane beside the chat, or stop
    Beside,
}

#[derive(Debug, Subcommand)]
pub enum DraftAction {
    /// Write the message in $EDITOR
    Edit,
    /// Turn the pasted chips into their text
    #[command(hide = true)]
    Unfold,
    /// Undo typing
    #[command(hide = true)]
    Undo,
    /// Redo typing
    #[command(hide = true)]
    Redo,
    /// Put back what was last erased
    #[command(hide = true)]
    Yank,
    /// Erase right, or quit if nothing is typed
    #[command(hide = true)]
    End,
    /// Leave insert mode
    #[command(hide = true)]
    Normal,
    /// Enter insert mode
    #[command(hide = true)]
    Insert { motion: Option<Motion> },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFilter {
    /// Switch between the log, the audit trail and errors
    Source,
    /// Show fewer or more levels
    Level,
}

/// One command line that an action takes.
pub struct Listed {
    pub line: String,
    pub summary: String,
    /// It is offered in the palette and after `/`.
    pub is_offered: bool,
}

pub static LISTED: LazyLock<Vec<Listed>> = LazyLock::new(|| list(&Action::command(), "", true));

fn list(parent: &clap::Command, prefix: &str, is_offered: bool) -> Vec<Listed> {
    let lines = |command: &clap::Command| {
        let (line, is_offered) = (format!("{prefix}{}", command.get_name()), is_offered && !command.is_hide_set());
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let values =
            command.get_positionals().filter(|arg| arg.is_required_set()).flat_map(clap::Arg::get_possible_values);
        let valued = values.map(|value| Listed {
            line: format!("{line} {}", value.get_name()),
            summary: value
                .get_help()
                .map_or(format!("{about} {}", value.get_name().replace('-', " ")), ToString::to_string),
            is_offered,
        });
        let lines: Vec<_> = valued.chain(list(command, &format!("{line} "), is_offered)).collect();
        if lines.is_empty() { vec![Listed { line, summary: about, is_offered }] } else { lines }
    };
    parent.get_subcommands().flat_map(lines).collect()
}

impl Action {
    /// `None` when the first word of `line` names no action.
    pub fn read(line: &str) -> Option<crate::error::Result<Self>> {
        let first = line.split_whitespace().next()?;
        let named = Self::has_subcommand(first).then(|| line.split_whitespace())?;
        // A path is taken as it is typed, spaces and all, unless it is quoted.
        let words = shlex::split(line).unwrap_or_else(|| named.map(Into::into).collect());
        Some(Self::try_parse_from(words).map_err(|_| {
            let lines =
                LISTED.iter().map(|listed| listed.line.as_str()).filter(|known| known.split(' ').next() == Some(first));
            crate::error::Error::invalid(format!("`{}` is not a command", crate::text::head(line, 100)))
                .hint(format!("use {}", lines.collect::<Vec<_>>().join(", ")))
        }))
    }
}

impl State {
    pub(super) fn act(&mut self, action: Action) {
        match action {
            Action::Pane(PaneAction::Open { pane }) => self.open_pane(pane),
            Action::Pane(PaneAction::Next) => self.open_next_pane(),
            Action::Pane(PaneAction::Beside) => self.toggle_beside(),
            Action::Keys => self.open_keys(),
            Action::Find { text } => self.start_find(&text.join(" ")),
            Action::Select => self.start_selecting_by_key(),
            Action::Copy { what } => self.copy(what),
            Action::Expand => self.focused_feed().into_iter().for_each(|feed| feed.toggle_all()),
            Action::History => self.open_history(),
            Action::Rewrite => self.open_rewrite(),
            Action::Subagents => self.open_subagents(),
            Action::Parent => self.open_parent(),
            Action::Inbox => self.open_inbox(),
            Action::File { path } | Action::Image { path } => self.attach(PathBuf::from(path.join(" "))),
            Action::Theme { name } => self.choose_theme(name),
            Action::Keymap { name } => self.choose_keymap(name),
            Action::Mouse => self.toggle_mouse(),
            Action::Draft(action) => self.act_on_draft(action),
            Action::Palette => self.open_palette(),
            Action::Send => self.submit(false),
            Action::Queue => self.submit(true),
            Action::Newline => self.edit(|input| input.insert("\n")),
            Action::Interrupt => self.escape(),
            Action::Cancel => self.cancel(),
            Action::Suspend => self.outbox.push(Effect::Suspend),
            Action::Redraw => self.outbox.push(Effect::Redraw),
            Action::Scroll { motion } => self.scroll(motion),
            Action::Move { motion } => self.go(motion),
            Action::Erase { motion } => self.erase(motion),
            Action::Mark { unit } => self.mark(unit.unwrap_or(Unit::Character)),
            Action::Fold => self.open_or_fold_at_caret(),
            Action::Close => self.close(),
            Action::Accept => self.accept(),
            Action::Next => self.next_in_overlay(),
            Action::Filter { what } => self.filter_logs(what),
        }
    }

    fn act_on_draft(&mut self, action: DraftAction) {
        match action {
            DraftAction::Edit => self.edit_draft_outside(),
            DraftAction::Unfold => self.unfold_draft(),
            DraftAction::Undo => self.edit(Input::undo),
            DraftAction::Redo => self.edit(Input::redo),
            DraftAction::Yank => self.edit(Input::yank),
            DraftAction::End if self.composer.is_empty() && !self.chat.is_busy() => self.quit(),
            DraftAction::End => self.erase(Motion::Right),
            DraftAction::Normal => (self.composer.is_normal, self.composer.completion) = (true, None),
            DraftAction::Insert { motion } => {
                motion.map(|motion| self.composer.input.go(motion));
                self.composer.is_normal = false;
            }
        }
    }

    /// Erasing left of an empty draft takes off its last attachment.
    fn erase(&mut self, motion: Motion) {
        if motion == Motion::Left
            && self.focus() == super::keys::Focus::Pane(Pane::Chat)
            && self.composer.input.is_empty()
        {
            self.composer.files.pop();
        }
        self.edit(|input| input.erase(motion));
    }
}
