//! The draft: its text, pasted chips and attachments, and the history behind it.

use std::path::PathBuf;
use std::time::Duration;

use super::completion::Completion;
use super::sending::Message;
use crate::command::verbs::screen;
use crate::command::{Call, parse};
use crate::error::Error;
use crate::text::{count, head, one_line, plain, unix_lines};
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
/// A draft with a large paste in it is written again less often.
const SAVED_BYTES_PER_MILLISECOND: usize = 100;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub text: String,
    pub is_shell: bool,
}

pub struct Composer {
    pub input: Input,
    pub files: Vec<PathBuf>,
    pub completion: Option<Completion>,
    /// Keys are commands, as in vim's normal mode.
    pub is_normal: bool,
    /// The draft's first character is a `!` that was typed. Pasted or stored text must never run on the host.
    pub is_shell: bool,
    /// The workspace's files, once `@` has asked for them.
    pub(super) paths: Option<Vec<String>>,
    /// Each label that stands in the text, and what it stands for.
    chips: Vec<(String, String)>,
    /// Oldest first.
    history: Vec<Entry>,
    /// The entry on show, and the draft that waits behind it.
    browsing: Option<(usize, Entry)>,
    /// What the store has.
    kept: String,
}

impl Default for Composer {
    fn default() -> Self {
        let (files, completion, is_normal, is_shell, paths, chips, history, browsing, kept) = Default::default();
        Self {
            input: Input::multi_line(),
            files,
            completion,
            is_normal,
            is_shell,
            paths,
            chips,
            history,
            browsing,
            kept,
        }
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
        self.is_shell = false;
        self.input.set(if text.len() > EDITABLE_BYTES { "" } else { text });
        if text.len() > EDITABLE_BYTES {
            self.insert_chip(text.into());
        }
    }

    /// A command may hold a secret, so it is remembered only once it has been run.
    fn is_command(typed: &Entry) -> bool {
        typed.is_shell || parse::slash_command(&typed.text).is_some()
    }

    fn typed(&self) -> Entry {
        Entry { text: self.input.text(), is_shell: self.is_shell }
    }

    pub(super) fn remember(&mut self, entry: Entry) {
        if !entry.text.trim().is_empty() {
            self.history.retain(|old| old.text != entry.text);
            self.history.push(entry);
        }
    }

    /// Up brings it back.
    fn set_aside(&mut self, typed: Entry) {
        if !Self::is_command(&typed) {
            self.remember(Entry { text: self.unfolded(&typed.text), ..typed });
        }
    }

    /// The draft comes back after the newest entry.
    fn browse(&mut self, older: bool) {
        let (at, draft) = self.browsing.take().unwrap_or_else(|| (self.history.len(), self.typed()));
        let next = if older { at.saturating_sub(1) } else { at + 1 };
        self.browsing = (next < self.history.len()).then(|| (next, draft.clone()));
        if next.min(at) < self.history.len() {
            let shown = self.history.get(next).cloned().unwrap_or(draft);
            self.set(&shown.text);
            self.is_shell = shown.is_shell;
        }
    }
}

impl State {
    /// Reads the history afresh, and with `draft` any draft that an earlier screen left.
    pub(in crate::tui) fn recall(&mut self, draft: bool) {
        self.call(&screen::Recall { draft }, |state, recalled| {
            let Some(recalled) = state.reported(recalled) else { return };
            state.composer.history.retain(Composer::is_command);
            state
                .composer
                .history
                .splice(..0, recalled.history.into_iter().map(|text| Entry { text, is_shell: false }));
            if let Some(text) = recalled.draft {
                state.composer.kept.clone_from(&text);
                state.return_to_composer(Message { text, files: Vec::new() });
            }
        });
    }

    /// Stores all messages that are typed and not yet sent, so that they outlive a crash.
    pub(in crate::tui) fn keep_draft(&mut self) {
        let composer = &self.composer;
        let typed = composer.browsing.as_ref().map_or_else(|| composer.typed(), |(_, draft)| draft.clone());
        let draft = (!typed.text.is_empty() && !Composer::is_command(&typed)).then(|| composer.unfolded(&typed.text));
        let waiting = self.parked.iter().chain([&self.chat]).flat_map(|chat| {
            chat.steering.iter().chain(chat.queue.iter().chain(&chat.draft).map(|message| &message.text))
        });
        let text = waiting.chain(&draft).map(String::as_str).collect::<Vec<_>>().join("\n\n");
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
        let cost = Duration::from_millis((self.composer.kept.len() / SAVED_BYTES_PER_MILLISECOND) as u64);
        self.start(Timer::Draft, SAVE_AFTER.max(cost));
    }

    pub(in crate::tui) fn draft_edited(&mut self) {
        self.end_browsing();
        self.draft_replaced();
        self.offer_completion();
    }

    /// An entry that is edited becomes the draft.
    fn end_browsing(&mut self) {
        self.composer.browsing.take().into_iter().for_each(|(_, behind)| self.composer.set_aside(behind));
    }

    fn draft_replaced(&mut self) {
        self.composer.is_shell = self.composer.is_shell && self.composer.input.text().starts_with('!');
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
        if behind.text.is_empty() {
            composer.chips.clear();
        }
        (composer.input, composer.is_normal, composer.paths) = (Input::multi_line(), false, None);
        composer.input.insert(&behind.text);
        composer.is_shell = behind.is_shell;
        self.draft_replaced();
        message
    }

    pub(in crate::tui) fn discard_draft(&mut self) {
        self.composer.set_aside(self.composer.typed());
        self.take_draft();
    }

    /// The draft stays with the chat that it was written for, unless that chat is empty and so cannot be found again.
    pub(super) fn leave_draft(&mut self) {
        self.end_browsing();
        let is_message = !self.composer.is_empty() && !Composer::is_command(&self.composer.typed());
        if is_message && self.chat.shown.is_some() {
            self.chat.draft = Some(self.take_draft());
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
        let text = plain(&unix_lines(pasted)).into_owned();
        match dropped_image(&text).filter(|_| parse::slash_command(&self.composer.input.text()).is_none()) {
            Some(path) => self.attach(path),
            None if text.len() > INLINE_BYTES || text.lines().count() > INLINE_LINES => self.composer.insert_chip(text),
            None => self.composer.input.insert(&text),
        }
        self.end_browsing();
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
            let is_shell = state.composer.is_shell;
            state.reported(edited).inspect(|text| state.composer.set(text.trim_end()));
            state.composer.is_shell = is_shell;
            state.end_browsing();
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
        for Entry { text, is_shell } in self.composer.history.clone().into_iter().rev() {
            let item = Item::new(one_line(head(&text, 400)), "");
            picker.add(item, move |state| {
                state.open_pane(Pane::Chat);
                let is_alone = state.composer.input.is_empty();
                state.return_to_composer(Message { text: text.clone(), files: Vec::new() });
                state.composer.is_shell = is_shell && is_alone;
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
