//! The agent loop.

use std::sync::Mutex;

use tokio::sync::oneshot;

use super::history::{self, History};
use super::instructions::{Budget, Finder};
use super::repeats::{self, Repeats};
use super::{Report, Safeguards, TurnEvent};
use crate::error::{Code, Error, Result};
use crate::provider::{Client, Endpoint, ModelInfo, Stop, ToolSpec};
use crate::sessions::{Body, Entry, Prompt, Session, transcript};
use crate::store::Store;
use crate::sync::lock;
use crate::tools::{ToolContext, Toolbox};

/// For a model whose window nothing states. If it is smaller, the provider will say so.
const ASSUMED_WINDOW: u64 = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most model calls in one turn; 0 for no limit.
    pub max_steps: u32,
    pub parallel_calls: bool,
    pub instructions: Budget,
    /// Run read-only tools only.
    pub dry_run: bool,
    /// Streamed text cannot be taken back, as in a pipe, so a reply that breaks off is not asked for again.
    pub output_is_final: bool,
}

/// All that a turn works with. The session is locked, and its transcript ends with the user's message.
pub struct Turn<'a> {
    pub store: &'a Store,
    pub session: &'a Session,
    pub client: &'a Client,
    pub endpoint: &'a Endpoint,
    pub model: ModelInfo,
    pub tools: Toolbox,
    pub cx: ToolContext,
    pub options: Options,
    pub safeguards: Safeguards,
    pub steering: &'a Steering,
    pub emit: &'a (dyn Fn(TurnEvent) + Sync),
}

/// Messages that the user sends while a turn runs, each with who to tell once it is stored.
#[derive(Default)]
pub struct Steering(Mutex<Vec<(Prompt, oneshot::Sender<()>)>>);

impl Steering {
    pub fn offer(&self, prompt: Prompt) -> oneshot::Receiver<()> {
        let (stored, receipt) = oneshot::channel();
        lock(&self.0).push((prompt, stored));
        receipt
    }
}

/// What a turn builds up as it runs.
pub(super) struct Progress<'a> {
    pub system: String,
    pub specs: Vec<ToolSpec>,
    pub history: History,
    pub finder: Finder,
    pub report: &'a mut Report,
}

impl Turn<'_> {
    /// Fills in `report` as it goes, so that a turn that fails still says what it did.
    pub async fn run(&self, report: &mut Report) -> Result<()> {
        let mut progress = self.prepare(report)?;
        let mut repeats = Repeats::default();
        let mut nudged = false;
        for _ in (1..).take_while(|step| self.options.max_steps == 0 || *step <= self.options.max_steps) {
            progress.finder.problems.drain(..).try_for_each(|problem| self.notice(problem))?;
            for (prompt, stored) in std::mem::take(&mut *lock(&self.steering.0)) {
                progress.history.push(self.settle(Body::User(prompt.masked(&self.cx.secrets)))?);
                // The sender may have stopped waiting.
                let _ = stored.send(());
            }
            let offered = self.tools.in_request();
            progress.specs.extend(offered.iter().skip(progress.specs.len()).map(|tool| tool.spec()));
            let (reply, stop) = self.ask_model(&mut progress).await?;
            if !reply.calls.is_empty() {
                nudged = false;
                let step = self.run_calls(&reply.calls, &mut progress).await?;
                match repeats.note(step) {
                    repeats::WARN_AT => progress.history.nudge(REPEATING),
                    repeats::STOP_AT.. => return Err(looping()),
                    _ => {}
                }
                continue;
            }
            match stop {
                Stop::Refusal => {
                    return Err(Error::new(Code::Refused, "the model declined to answer").hint("rephrase the request"));
                }
                Stop::Pause => {}
                _ if !lock(&self.steering.0).is_empty() => {}
                _ if reply.text.trim().is_empty() && nudged => return Err(empty_reply()),
                _ if reply.text.trim().is_empty() => {
                    nudged = true;
                    progress.history.nudge("Your reply was empty. Answer the user, or call a tool.");
                }
                Stop::Length => {
                    progress.report.truncated = true;
                    return self.notice(CUT_SHORT.into());
                }
                Stop::Done => return Ok(()),
            }
        }
        Err(Error::new(Code::StepLimit, format!("stopped at the limit of {} steps", self.options.max_steps))
            .hint("continue the session to go on, or raise --max-iterations or `agent_max_iterations`"))
    }

    fn prepare<'r>(&self, report: &'r mut Report) -> Result<Progress<'r>> {
        // Twice the window cannot fit however it is tokenized, so nothing before that is read.
        let window = history::window_bytes(self.model.context_window.unwrap_or(ASSUMED_WINDOW));
        let budget = window.saturating_mul(2);
        let (entries, overflows) =
            self.store.read(|db| transcript::latest(db, self.session.id, None, budget, history::least_size))?;
        let records = entries.iter().filter_map(|entry| match &entry.body {
            Body::Tool(record) => Some(record),
            _ => None,
        });
        records.clone().for_each(|record| self.tools.recall(&record.name, &record.subject));
        let given = records.flat_map(|record| &record.instructions);
        let mut finder = Finder::new(self.options.instructions, given.map(|given| given.path.as_path()));
        let system = finder.system_prompt(&self.cx);
        let mut history = History::default();
        entries.into_iter().for_each(|entry| history.push(entry));
        if overflows {
            history.shrink(window / 2);
            self.notice(history::SHRUNK.into())?;
        }
        Ok(Progress { system, specs: Vec::new(), history, finder, report })
    }

    /// Stores a step, then announces it.
    pub(super) fn settle(&self, body: Body) -> Result<Entry> {
        let entry = self.store.write(|db| transcript::append(db, self.session.id, body))?;
        (self.emit)(TurnEvent::Entry { entry: entry.clone() });
        Ok(entry)
    }

    pub(super) fn notice(&self, message: String) -> Result<()> {
        self.settle(Body::Notice { message }).map(drop)
    }
}

const REPEATING: &str = "You have made the same calls three times with the same results. Change your approach, or stop and say what blocks you.";
const CUT_SHORT: &str =
    "The answer was cut by the model's output limit. Ask it to continue, or raise `llm.max_tokens`.";

fn looping() -> Error {
    let message = format!("stopped: the model made the same calls {} times with the same results", repeats::STOP_AT);
    Error::new(Code::LoopDetected, message).hint("tell it what to try instead, or use a stronger model")
}

fn empty_reply() -> Error {
    Error::new(Code::EmptyReply, "the model sent an empty reply twice")
        .hint("try again or use another model; if it only thinks, raise `llm.max_tokens`")
}
