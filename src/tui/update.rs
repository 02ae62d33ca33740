//! The one step of the state machine. It does no I/O and reads no clock.

use std::time::Duration;

use ratatui::layout::Size;

use super::Start;
use super::event::{Effect, Event};
use super::overlay::Dialog;
use super::settings::Looks;
use super::state::{Pane, State, Timer};
use super::widgets::SPINNER_STEP;
use crate::command::verbs::chat;
use crate::engine;
use crate::text::count;
use crate::view::{Role, Span, View};

/// An editor saves a file in several steps, and the database changes just before its commit shows.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub fn update(state: &mut State, event: Event) -> Vec<Effect> {
    match event {
        Event::Key(key) => state.press(key),
        Event::Paste(text) => state.paste(&text),
        Event::Mouse(pointer, position, hit) => state.point(pointer, position, hit),
        Event::Focus(focused) => state.window_focused(focused),
        Event::Resize(size) => state.size = size,
        Event::Engine(engine::Event::Turn { event, session_key }) => state.turn_event(&session_key, *event),
        Event::Engine(engine::Event::Warning { message }) => state.warn(message),
        Event::Finished(outcome) => outcome(state),
        Event::ConfigChanged => state.restart(Timer::Settings, SETTLING_TIME),
        Event::DataChanged => state.start(Timer::Data, SETTLING_TIME),
        Event::Clock(now, time) => {
            (state.now, state.time) = (now, time);
            let due: Vec<_> = state.timers.extract_if(.., |_, at| *at <= now).collect();
            due.into_iter().for_each(|(timer, _)| state.ring(timer));
        }
        Event::Frame => state.prepare_frame(),
        Event::Terminate => state.leave(),
    }
    std::mem::take(&mut state.outbox)
}

impl State {
    /// Its first effects come out of the first [`update`].
    pub fn new(start: Start, looks: Looks, size: Size) -> Self {
        let mut state = Self { looks, size, ..Self::default() };
        state.outbox.push(Effect::CaptureMouse(state.looks.settings.mouse));
        state.report_looks();
        state.recall(true);
        match start {
            Start::Chat { session_key } => state.open_chat(session_key),
            Start::Setup => state.call(&chat::Chat::default(), |state, opened| {
                if let Some(opened) = state.reported(opened) {
                    state.open_chat(opened.session.key);
                    state.open_setup();
                }
            }),
        }
        if state.beside().is_some() {
            state.refresh_pane(state.side_pane());
        }
        state
    }

    /// When [`Event::Clock`] would next change something. `None` while idle.
    pub fn next_wake(&self) -> Option<Duration> {
        let spins = self.areas.pane(Pane::Chat).is_some() && self.chat.is_working() && self.question().is_none();
        let step = SPINNER_STEP * (self.now.div_duration_f64(SPINNER_STEP) as u32).saturating_add(1);
        self.timers.values().copied().chain((spins || !self.running.is_empty()).then_some(step)).min()
    }

    fn ring(&mut self, timer: Timer) {
        match timer {
            Timer::Toast => self.toast.clear(),
            Timer::Draft => self.keep_draft(),
            Timer::Autoscroll => self.autoscroll(),
            Timer::Settings => self.reload_settings(),
            Timer::Data if self.read_has_failed || self.sessions.fetch.has_failed() || self.logs.fetch.has_failed() => {
            }
            Timer::Data => self.refresh(),
            Timer::Filter => self.refresh_pane(self.pane),
            Timer::Answer => self.answer_by_letter(),
            Timer::Quiet | Timer::Leaving => {}
        }
    }

    fn prepare_frame(&mut self) {
        self.present_question();
        self.lay_out();
        self.load_earlier_if_near();
        for wanted in self.highlights.take_wanted() {
            self.work(|| wanted.work_out(), |state, roles| state.highlights.store(roles));
        }
        // Only lists, logs and a turn in another process need to hear of other processes' writes.
        let watches = self.areas.side.is_some() || self.chat.runs_elsewhere() || self.is_following();
        if std::mem::replace(&mut self.watches_data, watches) != watches {
            self.outbox.push(Effect::WatchData(watches));
            if watches {
                self.start(Timer::Data, SETTLING_TIME);
            }
        }
    }

    fn window_focused(&mut self, focused: bool) {
        if std::mem::replace(&mut self.window_is_hidden, !focused) && focused {
            self.refresh();
        }
    }

    /// Reads again all that is in sight.
    pub(super) fn refresh(&mut self) {
        self.refresh_standing();
        self.fetch_followed();
        if let Some((pane, _)) = self.areas.side {
            self.refresh_pane(pane);
        }
    }

    fn warn(&mut self, message: String) {
        if self.areas.pane(Pane::Chat).is_none() && self.areas.side.is_some() {
            self.show_toast(vec![Span::new(format!("! {message}"), Role::Warning)]);
        }
        self.chat.note(message);
    }

    /// Asks first when that would stop work which is out of sight.
    pub(super) fn quit(&mut self) {
        match self.parked.iter().filter(|chat| chat.is_busy() && self.parent_of(&chat.key).is_none()).count() {
            0 => self.leave(),
            busy => {
                let question = format!("Quit, and stop the work in {}?", count(busy, "other chat"));
                self.open(Dialog::confirm(View::text(question), Self::leave));
            }
        }
    }

    fn leave(&mut self) {
        self.keep_draft();
        self.outbox.push(Effect::Quit);
    }

    /// A line for the shell that we return to.
    pub fn farewell(&self) -> Option<String> {
        let session = self.chat.session().filter(|session| session.message_count > 0)?;
        Some(format!("Continue with: agentos chat --session {}", session.key))
    }
}
