//! Runs one command for a person or a script: its events while it runs, then its output.

use std::collections::VecDeque;
use std::future::pending;

use tokio::sync::mpsc;

use super::answer;
use super::console::{Lines, Stdio};
use super::print::Printer;
use super::progress::Progress;
use crate::agent::TurnEvent;
use crate::approvals::Request;
use crate::command::parse::{self, Flags, Invocation};
use crate::command::verbs::agent::{Agent, SessionFlags};
use crate::command::verbs::sessions;
use crate::command::{Action, Call, Client, Console, Output};
use crate::engine::Event;
use crate::error::{Code, Error, Result};
use crate::signals::Signals;
use crate::text::fit;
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
    /// The first is the one that was shown.
    questions: VecDeque<(u64, Request)>,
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
        let Some(output) = output else { return Ok(None) };
        if invocation.verb.spec.prompts
            && let (_, Some(Action::Say { session_key, message })) = (invocation.verb.present)(&output)?
        {
            let answered = self.say(&session_key, message, &invocation.flags).await?;
            let printed = answered.filter(|_| invocation.flags.json);
            return printed.map_or(Ok(None), |report| show(invocation, &report));
        }
        show(invocation, &output)
    }

    /// Runs a turn, as [`Self::follow`] does.
    pub async fn say(&mut self, session_key: &str, message: String, flags: &Flags) -> Result<Option<Output>> {
        let turn = Agent {
            mention: parse::mentions(&message),
            message: Some(message),
            flags: SessionFlags { session: Some(session_key.into()), ..SessionFlags::default() },
            attended: self.console.is_attended(),
            output_is_final: self.console.output_is_final(),
            ..Agent::default()
        };
        self.follow(Call::new(&turn)?, flags).await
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
                line = self.lines.next(), if !turn.questions.is_empty() => self.answer(line, &mut turn).await,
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
        let is_subagent = turn.session_key.as_ref().is_some_and(|own| own != session_key);
        match happened {
            TurnEvent::TurnStarted { session } if is_subagent && !flags.json && !flags.events => {
                self.progress.err.note(&View::muted(format!("Started the subagent {}", fit(&session.title, 56))));
            }
            _ if is_subagent => {}
            TurnEvent::TurnStarted { .. } => {
                turn.session_key = Some(session_key.clone());
                self.signals = self.signals.take().or_else(|| Signals::catch().ok());
            }
            TurnEvent::ApprovalAsked { id, .. } if !self.console.is_attended() => {
                let waiting = format!("question {id} is waiting; see `agentos approvals list`");
                self.progress.err.note(&View::warning(&waiting));
            }
            TurnEvent::ApprovalAsked { id, request } => {
                turn.questions.push_back((*id, request.clone()));
                if turn.questions.len() == 1 {
                    self.ask_next(turn);
                }
            }
            TurnEvent::ApprovalClosed { id } if turn.questions.pop_front_if(|(shown, _)| shown == id).is_some() => {
                self.progress.prompt("no longer waiting\n");
                self.ask_next(turn);
            }
            TurnEvent::ApprovalClosed { id } => turn.questions.retain(|(open, _)| open != id),
            _ => {}
        }
        let written = match flags {
            Flags { events: true, .. } => {
                serde_json::to_string(&event).map_err(Error::internal).and_then(|line| self.progress.out.line(&line))
            }
            Flags { json: false, .. } if !is_subagent => self.progress.show(happened),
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

    fn ask_next(&mut self, turn: &Watched) {
        if let Some((_, request)) = turn.questions.front() {
            self.lines.forget_typeahead();
            self.progress.ask(request);
        }
    }

    async fn answer(&mut self, line: Option<String>, turn: &mut Watched) {
        let Some((id, request)) = turn.questions.front() else { return };
        let answered = match answer::read(*id, request, line.as_deref()) {
            Some(Ok(call)) => self.client.send(call).await,
            Some(Err(error)) => Err(error),
            None => return self.progress.prompt(&answer::prompt(request)),
        };
        if let Err(error) = answered {
            self.progress.err.error(&error, false);
            // The question still waits, so it must not be left without a reader.
            if line.is_some() && error.code != Code::NotFound {
                return self.progress.prompt(&answer::prompt(request));
            }
        }
        turn.questions.pop_front();
        self.ask_next(turn);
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
    let action = match &invocation.flags {
        Flags { events: true, .. } => Ok(None),
        Flags { json: true, .. } => out.line(output.json()).map(|()| None),
        // Its answer has been streamed already.
        _ if invocation.verb.spec.streams && !invocation.verb.spec.prompts => Ok(None),
        _ => {
            let (view, action) = (invocation.verb.present)(output)?;
            out.view(&view).map(|()| action)
        }
    }?;
    (invocation.verb.verdict)(output).map(|()| action)
}
