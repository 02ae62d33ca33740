//! The screen's state machine on a real engine and database, with a clock that moves only when told. Effects run until
//! none remain, so nothing sleeps. It needs `home.rs` as its sibling module `home`.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use agentos::agent::TurnEvent;
use agentos::command::verbs::{chat, screen};
use agentos::command::{Call, Client, Command, Output, start_engine};
use agentos::engine::{self, Caller, Engine};
use agentos::error::Result;
use agentos::folders::Folders;
use agentos::sessions::{Answer, Body, Entry, Prompt, Session, Status, transcript};
use agentos::tui::looks::{Colours, Key};
use agentos::tui::{Canvas, Effect, Event, Looks, Pointer, Reader, Start, State, update, view};
use ratatui::layout::{Position, Size};

use super::home::Home;

pub struct Rig {
    pub state: State,
    pub canvas: Canvas,
    /// The session that was opened first.
    pub session: Session,
    /// Calls of these methods wait in `held`.
    pub holds: Vec<&'static str>,
    pub held: VecDeque<(Call, Reader<Output>)>,
    pub copied: Vec<String>,
    pub notified: Vec<String>,
    pub has_quit: bool,
    pub engine: Engine,
    now: Duration,
    entries: i64,
    events: mpsc::Receiver<engine::Event>,
    runtime: tokio::runtime::Runtime,
    pub home: Home,
}

impl Rig {
    pub fn new(home: Home, width: u16, height: u16) -> Self {
        let engine = start_engine(Folders::under(home.workspace().parent().unwrap().into(), &home.root()));
        let (sender, events) = mpsc::channel();
        engine.events().subscribe(move |event| sender.send(event).is_ok());
        let session = engine.sessions().unwrap().create(&home.workspace()).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (state, canvas, holds, held, copied, notified, has_quit, now, entries) = Default::default();
        let mut rig = Self {
            state,
            canvas,
            session,
            holds,
            held,
            copied,
            notified,
            has_quit,
            engine,
            now,
            entries,
            events,
            runtime,
            home,
        };
        rig.restart(width, height);
        rig
    }

    /// A new screen on the first session.
    pub fn restart(&mut self, width: u16, height: u16) {
        let looks =
            Looks::load(self.home.root(), Colours::True, None, self.call(&screen::Settings {}).unwrap_or_default());
        self.state = State::new(Start::Chat { session_key: self.session.key.clone() }, looks, Size::new(width, height));
        self.wait(0);
    }

    /// Runs a command behind the screen's back.
    pub fn call<C: Command>(&self, command: &C) -> Result<C::Output> {
        self.run(Call { cwd: Some(self.home.workspace()), ..Call::new(command)? })?.decode()
    }

    fn run(&self, call: Call) -> Result<Output> {
        self.runtime.block_on(Client::new(self.engine.clone(), Caller::Operator).send(call))
    }

    /// Takes in `event` and all that follows from it, then draws.
    pub fn event(&mut self, event: Event) -> &mut Self {
        let mut events = VecDeque::from([event]);
        while !events.is_empty() {
            while let Some(event) = events.pop_front() {
                update(&mut self.state, event).into_iter().for_each(|effect| self.perform(effect, &mut events));
            }
            update(&mut self.state, Event::Frame).into_iter().for_each(|effect| self.perform(effect, &mut events));
        }
        view(&self.state, &mut self.canvas);
        self
    }

    fn perform(&mut self, effect: Effect, events: &mut VecDeque<Event>) {
        match effect {
            Effect::Call(call, read) if self.holds.contains(&call.method.as_str()) => self.held.push_back((call, read)),
            Effect::Call(call, read) => {
                let output = self.run(call);
                events.extend(self.events.try_iter().map(Event::Engine).chain([Event::Finished(read(output))]));
            }
            Effect::Work(work) => events.push_back(Event::Finished(work())),
            Effect::Copy(text) => self.copied.push(text),
            Effect::Notify(_, message) => self.notified.push(message),
            Effect::EditText(text, read) => events.push_back(Event::Finished(read(Ok(format!("edited: {text}\n"))))),
            Effect::Quit => self.has_quit = true,
            Effect::EditFile(..)
            | Effect::CaptureMouse(_)
            | Effect::WatchData(_)
            | Effect::Suspend
            | Effect::Redraw => {}
        }
    }

    /// Ends the oldest held call.
    pub fn answer(&mut self, result: Result<Output>) -> &mut Self {
        let (_, read) = self.held.pop_front().unwrap();
        self.event(Event::Finished(read(result)))
    }

    pub fn wait(&mut self, milliseconds: u64) -> &mut Self {
        self.now += Duration::from_millis(milliseconds);
        self.event(Event::Clock(self.now, self.session.created_at))
    }

    /// Types text, with named keys as in `<ctrl-p>`.
    pub fn keys(&mut self, mut keys: &str) -> &mut Self {
        while let Some(first) = keys.chars().next() {
            let named = keys.strip_prefix('<').and_then(|rest| rest.split_once('>'));
            let (name, rest) = named.unwrap_or(keys.split_at(first.len_utf8()));
            self.event(Event::Key(name.parse::<Key>().unwrap()));
            keys = rest;
        }
        self
    }

    pub fn mouse(&mut self, pointer: Pointer, (x, y): (u16, u16)) -> &mut Self {
        let position = Position::new(x, y);
        self.event(Event::Mouse(pointer, position, self.canvas.hit_at(position)))
    }

    pub fn click(&mut self, at: (u16, u16)) -> &mut Self {
        self.mouse(Pointer::Press, at).mouse(Pointer::Release, at)
    }

    pub fn drag(&mut self, from: (u16, u16), to: (u16, u16)) -> &mut Self {
        self.mouse(Pointer::Press, from).mouse(Pointer::Drag, to).mouse(Pointer::Release, to)
    }

    /// An event of the first session's turn.
    pub fn turn(&mut self, event: TurnEvent) -> &mut Self {
        self.event(Event::Engine(engine::Event::Turn { event: event.into(), session_key: self.session.key.clone() }))
    }

    pub fn entry(&mut self, body: Body) -> &mut Self {
        self.entries += 1;
        self.turn(TurnEvent::Entry { entry: Entry { id: self.entries, at: self.session.created_at, body } })
    }

    /// Sends `text`, and leaves its turn running for the caller to play.
    pub fn begin_turn(&mut self, text: &str) -> &mut Self {
        self.holds.extend(["agent", "screen.steer", "approvals.approve", "approvals.deny"]);
        self.keys(text).keys("<enter>").held.clear();
        let session = Session { title: text.into(), status: Status::Running, ..self.session.clone() };
        self.turn(TurnEvent::TurnStarted { session });
        self.entry(said(text))
    }

    pub fn stream(&mut self, text: &str) -> &mut Self {
        self.turn(TurnEvent::Text { delta: text.into() })
    }

    /// Stores entries in `session` directly, as fast as a long history needs.
    pub fn store(&self, session: &Session, mut bodies: impl Iterator<Item = Body>) {
        let store = self.engine.store().unwrap();
        store.write(|db| bodies.try_for_each(|body| transcript::append(db, session.id, body).map(drop))).unwrap();
    }

    /// Another session, with this name.
    pub fn named_session(&self, name: &str) -> Session {
        let key = self.call(&chat::Chat { title: Some(name.into()), ..chat::Chat::default() }).unwrap().session.key;
        self.engine.sessions().unwrap().find(&key, None).unwrap()
    }

    pub fn screen(&self) -> String {
        self.canvas.to_text()
    }

    /// The column and row where `text` starts.
    #[track_caller]
    pub fn find(&self, text: &str) -> (u16, u16) {
        position_in(&self.screen(), text)
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.find(text);
        self
    }

    #[track_caller]
    pub fn hides(&mut self, text: &str) -> &mut Self {
        assert!(!self.screen().contains(text), "`{text}` is on the screen:\n{}", self.screen());
        self
    }
}

/// The last place where `text` starts on a screen, as a column and a row.
#[track_caller]
pub fn position_in(screen: &str, text: &str) -> (u16, u16) {
    let at = |(y, line): (usize, &str)| Some((agentos::view::columns(line.split_once(text)?.0) as u16, y as u16));
    screen
        .lines()
        .enumerate()
        .filter_map(at)
        .last()
        .unwrap_or_else(|| panic!("`{text}` is not on the screen:\n{screen}"))
}

pub fn said(text: &str) -> Body {
    Body::User(Prompt { text: text.into(), attachments: Vec::new() })
}

pub fn answered(text: &str) -> Body {
    let reply = agentos::provider::Reply { text: text.into(), ..Default::default() };
    Body::Assistant(Answer { reply, model: "mock".into(), partial: false })
}
