//! The agent loop.

use std::sync::Mutex;

use tokio::sync::oneshot;

use super::fixed::tool_bytes;
use super::history::{self, History};
use super::instructions::{Budget, Finder, system_prompt};
use super::repeats::{self, Repeats};
use super::window::Window;
use super::{AnswerSchema, CompactionSettings, Report, Safeguards, TurnEvent, schema};
use crate::error::{Code, Error, Result};
use crate::provider::{Client, Endpoint, ModelInfo, Stop, ToolSpec};
use crate::sessions::{Body, Compaction, Entry, Prompt, Session, transcript};
use crate::store::Store;
use crate::sync::lock;
use crate::tools::{SessionSearch, Tool, ToolContext, Toolbox};
use crate::usage;

/// How often an answer that does not fit the schema is sent back.
const MOST_CORRECTIONS: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most model calls in one turn; 0 for no limit.
    pub max_steps: u32,
    pub parallel_calls: bool,
    pub instructions: Budget,
    pub compaction: CompactionSettings,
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
    pub schema: Option<&'a AnswerSchema>,
    pub steering: &'a Steering,
    pub emit: &'a (dyn Fn(TurnEvent) + Sync),
}

/// What the user sends while a turn runs, each with who to tell once it is dealt with.
#[derive(Default)]
pub struct Steering {
    messages: Queue<Prompt, ()>,
    /// By their focus.
    pub(super) compactions: Queue<String, Option<Compaction>>,
}

type Queue<T, Outcome> = Mutex<Vec<(T, oneshot::Sender<Outcome>)>>;

impl Steering {
    pub fn offer(&self, prompt: Prompt) -> oneshot::Receiver<()> {
        let (stored, receipt) = oneshot::channel();
        lock(&self.messages).push((prompt, stored));
        receipt
    }

    pub fn ask_to_compact(&self, focus: &str) -> oneshot::Receiver<Option<Compaction>> {
        let (done, receipt) = oneshot::channel();
        lock(&self.compactions).push((focus.into(), done));
        receipt
    }
}

/// What a turn builds up as it runs.
pub(super) struct Progress<'a> {
    pub system: String,
    pub specs: Vec<ToolSpec>,
    /// The size of `system` and `specs`.
    pub fixed_bytes: usize,
    pub history: History,
    pub window: Window,
    /// How many messages the user has sent in this turn.
    pub requests: usize,
    corrections: u32,
    pub finder: Finder,
    pub report: &'a mut Report,
}

impl Progress<'_> {
    /// Adds the tools that were loaded since the last request.
    pub fn offer(&mut self, tools: &Toolbox) {
        for spec in tools.in_request().iter().skip(self.specs.len()).map(|tool| tool.spec()) {
            self.fixed_bytes += tool_bytes(&spec);
            self.specs.push(spec);
        }
    }
}

impl Turn<'_> {
    /// Fills in `report` as it goes, so that a turn that fails still says what it did.
    pub async fn run(&self, report: &mut Report) -> Result<()> {
        let mut progress = self.prepare(report)?;
        let mut repeats = Repeats::default();
        let mut nudged = false;
        for _ in (1..).take_while(|step| self.options.max_steps == 0 || *step <= self.options.max_steps) {
            progress.finder.problems.drain(..).try_for_each(|problem| self.notice(problem))?;
            for (prompt, stored) in std::mem::take(&mut *lock(&self.steering.messages)) {
                progress.history.push(self.settle(Body::User(prompt.masked(&self.cx.secrets)))?);
                progress.requests += 1;
                // The sender may have stopped waiting.
                let _ = stored.send(());
            }
            self.make_room(&mut progress).await?;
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
                _ if !lock(&self.steering.messages).is_empty() => {}
                _ if reply.text.trim().is_empty() && nudged => return Err(empty_reply()),
                _ if reply.text.trim().is_empty() => {
                    nudged = true;
                    progress.history.nudge("Your reply was empty. Answer the user, or call a tool.");
                }
                _ if !self.accept(&reply.text, &mut progress)? => {}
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
        let (entries, is_cut) = history::load(self.store, self.session)?;
        if is_cut {
            self.notice(TOO_LONG.into())?;
        }
        for entry in &entries {
            match &entry.body {
                Body::Tool(record) => self.tools.recall(&record.name, &record.subject),
                Body::Compaction(_) => self.tools.recall(SessionSearch::NAME, ""),
                _ => {}
            }
        }
        let given = entries.iter().flat_map(|entry| entry.body.instructions());
        let mut finder = Finder::new(self.cx.policy.clone(), self.cx.secrets.clone(), self.options.instructions, given);
        let mut system = system_prompt(&self.cx.policy, &finder.standing());
        system.extend(self.schema.map(AnswerSchema::instruction));
        let request_bytes = entries.last().map_or(0, |entry| history::size(&entry.body));
        let mut progress = Progress {
            fixed_bytes: system.len(),
            system,
            specs: Vec::new(),
            history: History::of(entries),
            window: Window::new(self.model.context_window, self.options.compaction.at_percent),
            requests: 1,
            corrections: 0,
            finder,
            report,
        };
        progress.offer(&self.tools);
        let counted = self.store.read(|db| usage::totals(db, &self.session.key))?.context.tokens;
        progress.window.calibrate(progress.request_bytes().saturating_sub(request_bytes), counted);
        Ok(progress)
    }

    /// Whether `reply` is an answer that may end the turn. If it is not, the model is told why.
    fn accept(&self, reply: &str, progress: &mut Progress) -> Result<bool> {
        match self.schema.map(|schema| schema.check(reply)) {
            None => Ok(true),
            Some(Ok(value)) => {
                progress.report.text = schema::printable(&value);
                progress.report.output = Some(value);
                (self.emit)(TurnEvent::Text { delta: progress.report.text.clone() });
                Ok(true)
            }
            Some(Err(why)) if progress.corrections == MOST_CORRECTIONS => {
                Err(Error::new(Code::SchemaMismatch, format!("the answer does not fit the schema: {why}"))
                    .hint("describe the fields in the schema or the message, or use a stronger model"))
            }
            Some(Err(why)) => {
                progress.corrections += 1;
                progress
                    .history
                    .nudge(&format!("Your reply does not fit the schema: {why}\nReply with the JSON alone."));
                Ok(false)
            }
        }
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
const TOO_LONG: &str = "The conversation is too long to read whole, so its start is left out.";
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
