//! Runs one command for a person or a script: its events while it runs, then its output.

use std::future::pending;

use tokio::sync::mpsc;

use super::console::{Lines, Stdio};
use super::print::Printer;
use super::progress::Progress;
use crate::agent::TurnEvent;
use crate::command::parse::{Flags, Invocation};
use crate::command::verbs::{approvals, sessions};
use crate::command::{Action, Call, Client, Console, Output};
use crate::engine::Event;
use crate::error::{Code, Error, Result};
use crate::signals::Signals;
use crate::view::View;

pub struct Runner {
    pub client: Client,
    pub console: Stdio,
    pub lines: Lines,
    pub progress: Progress,
    events: mpsc::UnboundedReceiver<Event>,
    /// Caught from the first turn on. Until then a signal ends the process, with nothing to save.
    signals: Option<Signals>,
}

/// What is known of the turn that a command runs.
#[derive(Default)]
struct Watched {
    session_key: Option<String>,
    question: Option<u64>,
    /// Set once the turn has been told to stop: why its output could not be written, if that is the reason.
    stopping: Option<Result<()>>,
}

impl Runner {
    pub fn new(client: Client, console: Stdio) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        client.subscribe(move |event| sender.send(event).is_ok());
        Self { client, console, lines: Lines::default(), progress: Progress::new(), events, signals: None }
    }

    pub fn into_client(self) -> Client {
        self.client
    }

    pub async fn run(&mut self, invocation: &Invocation) -> Result<Option<Action>> {
        let call = invocation.call(&self.console)?;
        let again = invocation.verb.spec.confirms.then(|| Call { confirmed: true, ..call.clone() });
        let output = match (self.follow(call, &invocation.flags).await, again) {
            (Err(error), Some(again)) if error.code == Code::ConfirmationRequired && self.console.is_attended() => {
                self.progress.prompt(&format!("{} [y/N] ", error.message));
                match self.lines.next().await.unwrap_or_default().trim().to_lowercase().as_str() {
                    "y" | "yes" => self.follow(again, &invocation.flags).await?,
                    _ => return Err(Error::new(Code::Denied, "not confirmed, so nothing was changed")),
                }
            }
            (outcome, _) => outcome?,
        };
        output.map_or(Ok(None), |output| show(invocation, &output))
    }

    /// `None` when the reader of our output has gone.
    pub async fn follow(&mut self, call: Call, flags: &Flags) -> Result<Option<Output>> {
        let client = self.client.clone();
        let mut running = std::pin::pin!(client.send(call));
        let mut turn = Watched::default();
        let outcome = loop {
            tokio::select! {
                biased;
                () = signalled(&mut self.signals) => match turn.stopping {
                    // A second signal does not wait for the turn to be stored.
                    Some(_) => std::process::exit(Code::Interrupted.exit_status().into()),
                    None => self.stop(&mut turn, Ok(())),
                },
                Some(event) = self.events.recv() => self.handle(event, flags, &mut turn),
                outcome = &mut running => break outcome,
                line = self.lines.next(), if turn.question.is_some() => self.answer(line, &mut turn).await,
            }
        };
        while let Ok(event) = self.events.try_recv() {
            self.handle(event, flags, &mut turn);
        }
        turn.stopping.transpose()?;
        if self.progress.out.is_closed() { Ok(None) } else { outcome.map(Some) }
    }

    /// The next line of input, or `None` at its end or on a signal.
    pub async fn read_line(&mut self, prompt: &str) -> Option<String> {
        self.progress.prompt(prompt);
        tokio::select! {
            line = self.lines.next() => line,
            () = signalled(&mut self.signals) => None,
        }
    }

    /// For a read that has to tidy up after itself, which it could not if a signal ended the process.
    pub async fn until_signalled(&mut self, line: impl Future<Output = Option<String>>) -> Option<String> {
        self.signals = self.signals.take().or_else(|| Signals::catch().ok());
        tokio::select! {
            line = line => line,
            () = signalled(&mut self.signals) => None,
        }
    }

    pub fn show_warnings(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.handle(event, &Flags::default(), &mut Watched::default());
        }
    }

    fn handle(&mut self, event: Event, flags: &Flags, turn: &mut Watched) {
        let (happened, session_key) = match &event {
            Event::Warning { message } => return self.progress.err.note(&View::warning(message)),
            Event::Turn { event, session_key } => (event.as_ref(), session_key),
        };
        match happened {
            TurnEvent::TurnStarted { .. } => {
                turn.session_key = Some(session_key.clone());
                self.signals = self.signals.take().or_else(|| Signals::catch().ok());
            }
            TurnEvent::ApprovalAsked { id, request } => {
                self.lines.forget_typeahead();
                self.progress.ask(request);
                turn.question = Some(*id);
            }
            TurnEvent::ApprovalClosed { id } => drop(turn.question.take_if(|open| open == id)),
            _ => {}
        }
        let written = match flags {
            Flags { events: true, .. } => {
                serde_json::to_string(&event).map_err(Error::internal).and_then(|line| self.progress.out.line(&line))
            }
            Flags { json: false, .. } => self.progress.show(happened),
            _ => {
                self.progress.show_trouble(happened);
                Ok(())
            }
        };
        if turn.stopping.is_none() && (written.is_err() || self.progress.out.is_closed()) {
            self.stop(turn, written);
        }
    }

    fn stop(&self, turn: &mut Watched, cause: Result<()>) {
        turn.stopping = Some(cause);
        let Some(session) = turn.session_key.clone() else { return };
        // On its own task, because it waits for the turn, which the caller drives.
        let client = self.client.clone();
        tokio::spawn(async move { client.call(&sessions::Abort { session }).await });
    }

    async fn answer(&mut self, line: Option<String>, turn: &mut Watched) {
        let Some(id) = turn.question else { return };
        let line = line.unwrap_or_else(|| "d".into());
        let (word, reason) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let approve = |session, always| approvals::Approve { id, session, always };
        let answered = match word.to_lowercase().as_str() {
            "o" | "once" | "y" | "yes" => self.client.call(&approve(false, false)).await,
            "s" | "session" => self.client.call(&approve(true, false)).await,
            "a" | "always" => self.client.call(&approve(false, true)).await,
            "d" | "deny" | "n" | "no" => self.client.call(&approvals::Deny { id, reason: Some(reason.into()) }).await,
            _ => return self.progress.prompt("Type o, s, a or d: "),
        };
        turn.question = None;
        answered.err().inspect(|error| self.progress.err.error(error, false));
    }
}

async fn signalled(signals: &mut Option<Signals>) {
    match signals {
        Some(signals) => signals.next().await,
        None => pending().await,
    }
}

/// Prints an output, and returns what it asks for next.
pub fn show(invocation: &Invocation, output: &Output) -> Result<Option<Action>> {
    let mut out = Printer::stdout();
    match &invocation.flags {
        Flags { events: true, .. } => Ok(None),
        Flags { json: true, .. } => out.line(output.json()).map(|()| None),
        // Its answer has been streamed already.
        _ if invocation.verb.spec.streams => Ok(None),
        _ => {
            let (view, action) = (invocation.verb.present)(output)?;
            out.view(&view).map(|()| action)
        }
    }
}
