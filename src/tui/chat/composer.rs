//! The draft: its text, pasted chips and attachments, and the history behind it.

use std::path::PathBuf;
use std::time::Duration;

use super::completion::Completion;
use super::sending::Message;
use crate::command::verbs::screen;
use crate::command::{Call, parse};
use crate::error::Error;
use crate::text::{count, head, one_line, plain};
use crate::tui::event::{Effect, reader};
use crate::tui::overlay::Picker;
use crate::tui::state::{Pane, State, Timer};
use crate::tui::widgets::list::Item;
use crate::tui::widgets::{Input, Motion};
use crate::view::Role;

/// A paste of more than this becomes a chip.
const INLINE_LINES: usize = 10;
const INLINE_BYTES: usize = 1500;
/// Text that comes back from the history or an editor stays editable up to this size.
const EDITABLE_BYTES: usize = 50_000;
pub const PASTE_LIMIT: usize = 16 << 20;
const SAVE_AFTER: Duration = Duration::from_millis(400);
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

pub struct Composer {
    pub input: Input,
    pub files: Vec<PathBuf>,
    pub completion: Option<Completion>,
    /// Keys are commands, as in vim's normal mode.
    pub is_normal: bool,
    /// The workspace's files, once `@` has asked for them.
    pub(super) paths: Option<Vec<String>>,
    /// Each label that stands in the text, and what it stands for.
    chips: Vec<(String, String)>,
    /// Oldest first.
    history: Vec<String>,
    /// The entry on show, and the draft that waits behind it.
    browsing: Option<(usize, String)>,
    /// What the store has.
    kept: String,
}

impl Default for Composer {
    fn default() -> Self {
        let (files, completion, is_normal, paths, chips, history, browsing, kept) = Default::default();
        Self { input: Input::multi_line(), files, completion, is_normal, paths, chips, history, browsing, kept }
    }
}

impl Composer {
    pub fn is_empty(&self) -> bool {
        self.input.is_empty() && self.files.is_empty()
    }

    pub(super) fn is_blank(&self) -> bool {
        self.input.text().trim().is_empty() && self.files.is_empty()
    }

    fn text(&self) -> String {
        self.unfolded(&self.input.text())
    }

    /// In one pass, so that a paste which quotes a label is not unfolded twice.
    fn unfolded(&self, mut typed: &str) -> String {
        let mut whole = String::new();
        let first_chip = |typed: &str| self.chips.iter().filter_map(|chip| Some((typed.find(&chip.0)?, chip))).min();
        while let Some((_, (label, pasted))) = first_chip(typed)
            && let Some((before, after)) = typed.split_once(label)
        {
            whole.extend([before, pasted]);
            typed = after;
        }
        whole + typed
    }

    fn insert_chip(&mut self, text: String) {
        let label = format!("[paste {}: {}]", self.chips.len() + 1, count(text.lines().count(), "line"));
        self.input.insert(&label);
        self.chips.push((label, text));
    }

    fn set(&mut self, text: &str) {
        self.input.set(if text.len() > EDITABLE_BYTES { "" } else { text });
        if text.len() > EDITABLE_BYTES {
            self.insert_chip(text.into());
        }
    }

    pub(super) fn remember(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.history.retain(|old| old != text);
            self.history.push(text.into());
        }
    }

    /// The draft comes back after the newest entry.
    fn browse(&mut self, older: bool) {
        let (at, draft) = self.browsing.take().unwrap_or_else(|| (self.history.len(), self.input.text()));
        let next = if older { at.saturating_sub(1) } else { at + 1 };
        match self.history.get(next).cloned() {
            Some(entry) => {
                self.set(&entry);
                self.browsing = Some((next, draft));
            }
            None if at < self.history.len() => self.input.set(&draft),
            None => {}
        }
    }
}

impl State {
    /// Reads the history, and any draft that an earlier screen left.
    pub(in crate::tui) fn recall(&mut self) {
        self.call(&screen::Recall {}, |state, recalled| {
            let Some(recalled) = state.reported(recalled) else { return };
            state.composer.history.splice(..0, recalled.history);
            if let Some(text) = recalled.draft {
                state.composer.kept.clone_from(&text);
                state.return_to_composer(Message { text, files: Vec::new() });
            }
        });
    }

    /// Stores all that is typed and not yet sent, so that it outlives a crash. A command may hold a secret.
    pub(in crate::tui) fn keep_draft(&mut self) {
        let composer = &self.composer;
        let draft = composer.browsing.as_ref().map_or_else(|| composer.text(), |(_, draft)| composer.unfolded(draft));
        let draft = Some(draft.as_str()).filter(|draft| !draft.is_empty() && parse::slash_command(draft).is_none());
        let chats = self.parked.iter().chain([&self.chat]);
        let waiting = chats.flat_map(|chat| chat.steering.iter().chain(chat.queue.iter().map(|message| &message.text)));
        let text = waiting.map(String::as_str).chain(draft).collect::<Vec<_>>().join("\n\n");
        if text != self.composer.kept {
            self.composer.kept.clone_from(&text);
            // With no folder, the draft belongs to where agentos was started, which is where it is looked for.
            let call = Call::new(&screen::KeepDraft { text });
            self.reported(call)
                .into_iter()
                .for_each(|call| self.send(call, |_| Ok(()), |state, kept| _ = state.reported(kept)));
        }
    }

    pub(super) fn keep_draft_soon(&mut self) {
        self.start(Timer::Draft, SAVE_AFTER);
    }

    pub(in crate::tui) fn draft_edited(&mut self) {
        self.draft_replaced();
        self.offer_completion();
    }

    fn draft_replaced(&mut self) {
        let Composer { input, chips, completion, .. } = &mut self.composer;
        input.mark_chips(chips.iter().map(|(label, _)| label.as_str()), self.looks.theme.style(Role::Accent));
        *completion = None;
        self.keep_draft_soon();
    }

    /// A draft that waited behind the history takes its place again.
    pub(super) fn take_draft(&mut self) -> Message {
        let composer = &mut self.composer;
        let message = Message { text: composer.text(), files: std::mem::take(&mut composer.files) };
        let behind = composer.browsing.take().map(|(_, draft)| draft).unwrap_or_default();
        if behind.is_empty() {
            composer.chips.clear();
        }
        (composer.input, composer.is_normal, composer.paths) = (Input::multi_line(), false, None);
        composer.input.insert(&behind);
        self.draft_replaced();
        message
    }

    /// Up brings it back.
    pub(in crate::tui) fn discard_draft(&mut self) {
        let Message { text, .. } = self.take_draft();
        if parse::slash_command(&text).is_none() {
            self.composer.remember(&text);
        }
    }

    /// Puts `message` before whatever is being typed.
    pub(super) fn return_to_composer(&mut self, message: Message) {
        let typed = self.composer.input.text();
        self.composer.set(&message.text);
        if !typed.is_empty() {
            self.composer.input.insert(&format!("\n\n{typed}"));
        }
        self.composer.files.extend(message.files);
        self.draft_replaced();
    }

    pub(in crate::tui) fn paste_into_composer(&mut self, pasted: &str) {
        if pasted.len() > PASTE_LIMIT {
            let error = Error::invalid(format!("the paste is over the limit of {} MiB", PASTE_LIMIT >> 20));
            return self.complain(&error.hint("save it to a file, and ask the agent to read that"));
        }
        let text = plain(&pasted.replace("\r\n", "\n").replace('\r', "\n")).into_owned();
        match dropped_image(&text).filter(|_| parse::slash_command(&self.composer.input.text()).is_none()) {
            Some(path) => self.attach(path),
            None if text.len() > INLINE_BYTES || text.lines().count() > INLINE_LINES => self.composer.insert_chip(text),
            None => self.composer.input.insert(&text),
        }
        self.draft_replaced();
    }

    pub(in crate::tui) fn attach(&mut self, path: PathBuf) {
        self.open_pane(Pane::Chat);
        if !path.as_os_str().is_empty() {
            return self.composer.files.push(path);
        }
        match self.composer.input.is_empty() {
            true => self.edit(|input| input.insert("/file ")),
            false => self.say("Name a file with @, or drop an image on the window"),
        }
    }

    pub(in crate::tui) fn unfold_draft(&mut self) {
        let text = self.composer.text();
        if text.len() > EDITABLE_BYTES {
            return self.edit_draft_outside();
        }
        self.composer.input.set(&text);
        self.draft_replaced();
    }

    pub(in crate::tui) fn edit_draft_outside(&mut self) {
        let take = |state: &mut Self, edited: crate::error::Result<String>| {
            state.reported(edited).inspect(|text| state.composer.set(text.trim_end()));
            state.draft_replaced();
        };
        self.outbox.push(Effect::EditText(self.composer.text(), reader(take)));
    }

    /// Past the draft's first or last row, Up and Down go through the queue and the history.
    pub(in crate::tui) fn move_in_composer(&mut self, motion: Motion) {
        let is_vertical = matches!(motion, Motion::Up | Motion::Down);
        match &mut self.composer.completion {
            Some(completion) if is_vertical => return completion.go(motion),
            completion => *completion = None,
        }
        if self.composer.input.go(motion) || !is_vertical {
            return;
        }
        if !(motion == Motion::Up && self.composer.browsing.is_none() && self.take_back_queued()) {
            self.composer.browse(motion == Motion::Up);
            self.draft_replaced();
        }
    }

    pub(in crate::tui) fn open_history(&mut self) {
        let mut picker = Picker::new("History");
        for text in self.composer.history.clone().into_iter().rev() {
            let item = Item::new(one_line(head(&text, 400)), "");
            picker.add(item, move |state| {
                state.open_pane(Pane::Chat);
                state.return_to_composer(Message { text: text.clone(), files: Vec::new() });
            });
        }
        self.open(picker);
    }
}

/// A terminal pastes the path of a file that is dropped on it, quoted as for a shell.
fn dropped_image(pasted: &str) -> Option<PathBuf> {
    let [path] = <[String; 1]>::try_from(shlex::split(head(pasted, 4096))?).ok()?;
    let is_image = IMAGE_ENDINGS.iter().any(|ending| path.to_lowercase().ends_with(ending));
    (is_image && path.starts_with('/')).then(|| path.into())
}
