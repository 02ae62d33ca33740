//! The screen's loop: wait, update, draw. With nothing to do it sleeps without a timeout.

use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Read, stdin};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use ratatui::layout::Size;
use tokio::sync::mpsc::UnboundedSender;

use super::inbox::{Haste, Inbox, Mail, Sender};
use super::worker::Worker;
use crate::command::{Call, Output};
use crate::error::{IoContext, Result};
use crate::folders::{Folders, create_private};
use crate::text::count;
use crate::tui::event::Reader;
use crate::tui::looks::{KEYMAPS, THEMES};
use crate::tui::terminal::{self, Clipboard, Decoder, Modes, Painter};
use crate::tui::{Canvas, Effect, Event, Looks, Start, State, update, view};
use crate::watch::Watch;
use crate::{editor, files};

/// Streamed text is drawn at most this often, and less often the more a frame has to write, so a slow link keeps up.
const SHORTEST_FRAME: Duration = Duration::from_millis(40);
const LONGEST_FRAME: Duration = Duration::from_millis(150);
const BYTES_PER_MILLISECOND: usize = 12;
const FALLBACK_SIZE: Size = Size::new(80, 24);

pub struct Screen {
    state: State,
    canvas: Canvas,
    painter: Painter,
    decoder: Decoder,
    modes: Modes,
    input: File,
    folders: Folders,
    inbox: Inbox,
    sender: Sender,
    calls: UnboundedSender<(Call, Reader<Output>)>,
    worker: Worker<()>,
    clipboard: Worker<Clipboard>,
    watch: Option<Watch>,
    opened: Instant,
    /// When the decoder should stop waiting for the rest of a sequence.
    input_deadline: Option<Instant>,
    /// How soon a frame is needed, if one is.
    owed: Option<Haste>,
    next_frame: Instant,
    has_quit: bool,
}

fn size() -> Size {
    let size = crossterm::terminal::size().map(|(columns, rows)| Size::new(columns, rows));
    size.ok().filter(|size| size.width > 0 && size.height > 0).unwrap_or(FALLBACK_SIZE)
}

impl Screen {
    pub fn open(
        start: Start,
        looks: Looks,
        folders: Folders,
        (sender, inbox): (Sender, Inbox),
        calls: UnboundedSender<(Call, Reader<Output>)>,
    ) -> Result<Self> {
        let keyboard = (!stdin().is_terminal()).then(|| File::open("/dev/tty").ok()).flatten();
        let input = keyboard
            .map_or_else(|| stdin().as_fd().try_clone_to_owned().map(File::from), Ok)
            .cannot("read", "the terminal")?;
        let (canvas, painter, decoder, worker, clipboard, watch, input_deadline, owed, has_quit) = Default::default();
        let (state, modes, opened) = (State::new(start, looks, size()), Modes::take(), Instant::now());
        Ok(Self {
            state,
            canvas,
            painter,
            decoder,
            modes,
            input,
            folders,
            inbox,
            sender,
            calls,
            worker,
            clipboard,
            watch,
            opened,
            input_deadline,
            owed,
            next_frame: opened,
            has_quit,
        })
    }

    pub fn run(mut self) -> Option<String> {
        self.tell_time();
        self.draw();
        self.start_watching();
        while !self.has_quit {
            let has_input = self.wait();
            self.tell_time();
            self.take_mail(false);
            self.take_input(has_input);
            if !self.has_quit
                && (self.owed == Some(Haste::Now) || (self.owed.is_some() && Instant::now() >= self.next_frame))
            {
                self.take_mail(true);
                self.draw();
            }
        }
        self.state.farewell()
    }

    /// Returns whether the terminal has something to say.
    fn wait(&mut self) -> bool {
        // A spinner's step can wait for a frame that is coming anyway.
        let timer = self.state.next_wake().map(|wake| self.opened + wake);
        let deadline = [if self.owed.is_some() { Some(self.next_frame) } else { timer }, self.input_deadline]
            .into_iter()
            .flatten()
            .min();
        let timeout = deadline.map(|at| at.saturating_duration_since(Instant::now()) + Duration::from_micros(999));
        let mut sources = [self.input.as_fd(), self.inbox.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        // A signal ends the wait early, which does no harm.
        let _ = poll(
            &mut sources,
            timeout.map_or(PollTimeout::NONE, |timeout| timeout.try_into().unwrap_or(PollTimeout::MAX)),
        );
        let [terminal, _] = sources;
        if timer.is_some_and(|timer| timer <= Instant::now()) {
            self.owed = self.owed.or(Some(Haste::NextFrame));
        }
        terminal.any().unwrap_or(true)
    }

    fn tell_time(&mut self) {
        self.step(Event::Clock(self.opened.elapsed(), Timestamp::now()));
    }

    fn owe(&mut self, haste: Haste) {
        self.owed = self.owed.max(Some(haste));
    }

    fn take_mail(&mut self, is_frame: bool) {
        for (haste, mail) in self.inbox.take(is_frame) {
            self.owe(haste);
            match mail {
                Mail::Event(event @ Event::ConfigChanged) => {
                    self.watch_config();
                    self.step(event);
                }
                Mail::Event(event) => self.step(event),
                Mail::Resized => self.perform(Effect::Redraw),
                Mail::Stop => self.perform(Effect::Suspend),
                Mail::Continued => {
                    self.modes.take_again();
                    self.perform(Effect::Redraw);
                }
            }
        }
    }

    fn take_input(&mut self, has_input: bool) {
        let mut bytes = [0; 16 << 10];
        let events = match has_input.then(|| self.input.read(&mut bytes)) {
            Some(Err(error)) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => return,
            Some(Ok(0) | Err(_)) => vec![Event::Terminate],
            Some(Ok(length)) => self.decoder.feed(bytes.get(..length).unwrap_or_default()),
            None if self.input_deadline.is_some_and(|deadline| deadline <= Instant::now()) => self.decoder.give_up(),
            None => return,
        };
        self.input_deadline = self.decoder.patience().map(|patience| Instant::now() + patience);
        for mut event in events {
            if let Event::Mouse(_, position, hit) = &mut event {
                *hit = self.canvas.hit_at(*position);
            }
            self.owe(Haste::Now);
            self.step(event);
        }
    }

    fn draw(&mut self) {
        self.step(Event::Frame);
        view(&self.state, &mut self.canvas);
        let bytes = self.painter.paint(&self.canvas);
        terminal::write(&bytes);
        let cost = Duration::from_millis((bytes.len() / BYTES_PER_MILLISECOND) as u64);
        (self.owed, self.next_frame) = (None, Instant::now() + cost.clamp(SHORTEST_FRAME, LONGEST_FRAME));
    }

    fn step(&mut self, event: Event) {
        update(&mut self.state, event).into_iter().for_each(|effect| self.perform(effect));
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            // The engine listens until this thread ends.
            Effect::Call(call, read) => _ = self.calls.send((call, read)),
            Effect::Work(work) => self.worker.run(&self.sender, |()| work()),
            Effect::Copy(text) => self.clipboard.run(&self.sender, move |clipboard| {
                let done = format!("Copied {} {}", count(text.chars().count(), "character"), clipboard.copy(&text));
                Box::new(|state| state.say(done))
            }),
            Effect::Notify(kind, message) => terminal::write(&terminal::notification(kind, &message)),
            Effect::EditFile(path, read) => self.lend(read, || editor::edit(&path)),
            Effect::EditText(text, read) => self.lend(read, || edit_text(&text)),
            Effect::CaptureMouse(captured) => {
                self.modes.capture_mouse(captured);
                // This follows each change of the settings, which may have made the config folder.
                self.watch_config();
            }
            Effect::WatchData(watched) => {
                // A folder cannot be watched before it exists. If it cannot be made, no log will be written there.
                let _ = watched.then(|| create_private(&self.folders.logs()));
                for folder in [self.folders.logs(), self.folders.data.clone()] {
                    self.watch.iter_mut().for_each(|watch| watch.set(&folder, watched));
                }
            }
            Effect::Suspend => {
                self.modes.suspend();
                self.perform(Effect::Redraw);
            }
            Effect::Redraw => {
                self.painter.forget();
                self.step(Event::Resize(size()));
            }
            Effect::Quit => self.has_quit = true,
        }
    }

    fn lend<T>(&mut self, read: Reader<T>, borrower: impl FnOnce() -> Result<T>) {
        let result = self.modes.lend(borrower);
        self.perform(Effect::Redraw);
        self.tell_time();
        self.step(Event::Finished(read(result)));
    }

    /// After the first frame, which must not wait for it.
    fn start_watching(&mut self) {
        let (sender, data) = (self.sender.clone(), self.folders.data.clone());
        let watch =
            Watch::new(move |path| match path.extension().is_some_and(|ending| ending == "toml") || path.is_dir() {
                _ if path.starts_with(&data) => _ = sender.post(Haste::NextFrame, Mail::Event(Event::DataChanged)),
                true => _ = sender.post(Haste::NextFrame, Mail::Event(Event::ConfigChanged)),
                false => {}
            });
        self.watch = self.state.reported(watch);
        self.watch_config();
        self.perform(Effect::WatchData(self.state.watches_data));
    }

    fn watch_config(&mut self) {
        let config = &self.folders.config;
        for folder in [config.clone(), config.join(THEMES.folder), config.join(KEYMAPS.folder)] {
            self.watch.iter_mut().for_each(|watch| watch.set(&folder, true));
        }
    }
}

fn edit_text(text: &str) -> Result<String> {
    let file =
        tempfile::Builder::new().prefix("agentos-").suffix(".md").tempfile().cannot("create", "a temporary file")?;
    std::fs::write(file.path(), text).cannot("write", file.path().display())?;
    editor::edit(file.path())?;
    let edited = File::open(file.path()).cannot("read", file.path().display())?;
    files::decode(&files::read_limited(edited, crate::tui::chat::PASTE_LIMIT as u64, "the draft")?, "the draft")
}
