//! One call to the model: streamed out, saved as it arrives, and stored with its usage.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, interval_at};
use tokio_util::sync::CancellationToken;

use super::TurnEvent;
use super::fixed::tokens_in;
use super::turn::{Progress, Turn};
use crate::error::{Code, Error, Result};
use crate::provider::{Completion, Delta, Endpoint, Reply, Request, Stop, Usage};
use crate::sessions::{Answer, Body, transcript};
use crate::sync::lock;
use crate::usage::{self, ContextUse, Spend, Usd};

/// A killed process loses at most this much streamed text.
const SAVE_EVERY: Duration = Duration::from_millis(400);
const SHRINK_ATTEMPTS: usize = 4;

/// What has streamed so far.
#[derive(Default)]
struct Draft {
    reply: Reply,
    unsaved: bool,
    /// A retry began. The old text is kept until new text comes, in case none does.
    void: bool,
    /// Why the reply broke off, when it may not be asked for again.
    broke_off: Option<String>,
}

impl Draft {
    fn growing(&mut self) -> &mut Reply {
        if std::mem::take(&mut self.void) {
            self.reply = Reply::default();
        }
        self.unsaved = true;
        &mut self.reply
    }
}

impl Turn<'_> {
    /// When the provider refuses the history itself, asks again with less of it, so that no session is ever stuck.
    pub(super) async fn ask_model(&self, progress: &mut Progress<'_>) -> Result<(Reply, Stop)> {
        for _ in 0..SHRINK_ATTEMPTS {
            let error = match self.attempt(progress).await {
                Ok(answered) => return Ok(answered),
                Err(error) => error,
            };
            match error.code {
                Code::ContextOverflow if self.recover_from_overflow(&error, progress).await? => {}
                Code::ContextOverflow if !self.options.compaction.enabled => {
                    return Err(error.hint("compact the session with /compact, or turn on `compaction.enabled`"));
                }
                Code::ProviderError if progress.history.drop_old_images() => {
                    self.notice("The request was refused, so earlier images were left out.".into())?;
                }
                _ => return Err(error),
            }
        }
        self.attempt(progress).await
    }

    async fn attempt(&self, progress: &mut Progress<'_>) -> Result<(Reply, Stop)> {
        let draft = Mutex::new(Draft::default());
        progress.offer(&self.tools);
        let bytes = progress.request_bytes();
        let request =
            Request { system: &progress.system, messages: progress.history.messages(), tools: &progress.specs };
        match self.stream(&self.endpoint.capped(progress.window.reply_room(bytes)), request, &draft).await {
            Ok(Completion { reply, usage, stop, billed_usd, warnings }) => {
                progress.window.calibrate(bytes, usage.prompt_tokens());
                let cost_usd = billed_usd.or_else(|| self.model.cost(&usage)).map(Usd);
                self.store_answer(self.answer(reply.clone(), false), Spend { tokens: usage, cost_usd }, progress)?;
                warnings.into_iter().try_for_each(|warning| self.notice(warning))?;
                Ok((reply, stop))
            }
            Err(error) => {
                let reply = std::mem::take(&mut lock(&draft).reply);
                if reply != Reply::default() {
                    // The provider bills for a reply that broke off, but never reports it.
                    let input_tokens = progress.window.tokens_in(bytes);
                    let output_tokens = tokens_in(reply.text.len() + reply.reasoning.len());
                    let tokens = Usage { input_tokens, output_tokens, estimated: true, ..Usage::default() };
                    let spend = Spend { tokens, cost_usd: self.model.cost(&tokens).map(Usd) };
                    self.store_answer(self.answer(reply, true), spend, progress)?;
                }
                Err(error)
            }
        }
    }

    async fn stream(&self, endpoint: &Endpoint, request: Request<'_>, draft: &Mutex<Draft>) -> Result<Completion> {
        let give_up = CancellationToken::new();
        let mut on_delta = |delta: Delta<'_>| {
            let mut draft = lock(draft);
            (self.emit)(match delta {
                // Under a schema, nothing is shown until it is known to be valid.
                Delta::Text(text) if self.schema.is_some() => return draft.growing().text.push_str(text),
                Delta::Text(text) => {
                    draft.growing().text.push_str(text);
                    TurnEvent::Text { delta: text.into() }
                }
                Delta::Reasoning(text) => {
                    draft.growing().reasoning.push_str(text);
                    TurnEvent::Reasoning { delta: text.into() }
                }
                Delta::Retry { reason, .. }
                    if self.options.output_is_final && !draft.void && !draft.reply.text.is_empty() =>
                {
                    draft.broke_off = Some(reason.into());
                    return give_up.cancel();
                }
                Delta::Retry { attempt, of, wait, reason } => {
                    draft.void = true;
                    TurnEvent::Retry { attempt, of, wait_ms: wait.as_millis() as u64, reason: reason.into() }
                }
            });
        };
        let mut completion = std::pin::pin!(self.client.complete(endpoint, request, &mut on_delta));
        let mut save = interval_at(Instant::now() + SAVE_EVERY, SAVE_EVERY);
        loop {
            tokio::select! {
                biased;
                () = self.cx.cancel.cancelled() => return Err(Error::interrupted()),
                () = give_up.cancelled() => {
                    let reason = lock(draft).broke_off.take().unwrap_or_default();
                    return Err(Error::new(Code::ProviderStream, format!("the answer broke off: {reason}"))
                        .hint("run it again; with --json, a reply that breaks off is retried for you"));
                }
                _ = save.tick() => self.save_draft(&mut lock(draft))?,
                completed = &mut completion => return completed,
            }
        }
    }

    fn answer(&self, reply: Reply, partial: bool) -> Answer {
        Answer { reply, model: self.endpoint.model.clone(), partial }
    }

    fn save_draft(&self, draft: &mut Draft) -> Result<()> {
        if !std::mem::take(&mut draft.unsaved) {
            return Ok(());
        }
        self.store.write(|db| transcript::save_draft(db, self.session.id, &self.answer(draft.reply.clone(), true)))
    }

    fn store_answer(&self, answer: Answer, spend: Spend, progress: &mut Progress) -> Result<()> {
        let report = &mut *progress.report;
        report.usage.add(&spend);
        report.text.clone_from(&answer.reply.text);
        if !answer.reply.reasoning.is_empty() {
            report.reasoning.extend([if report.reasoning.is_empty() { "" } else { "\n\n" }, &answer.reply.reasoning]);
        }
        let Self { session, endpoint, .. } = self;
        let context = ContextUse { tokens: spend.tokens.context_tokens(), window: progress.window.tokens };
        let (entry, totals) = self.store.write(|db| {
            transcript::drop_draft(db, session.id)?;
            usage::record(db, Some(&session.key), endpoint, &spend)?;
            let totals = usage::add_to_totals(db, &session.key, &spend, context)?;
            Ok((transcript::append(db, session.id, Body::Assistant(answer))?, totals))
        })?;
        (self.emit)(TurnEvent::Entry { entry: entry.clone() });
        (self.emit)(TurnEvent::Usage { totals });
        progress.history.push(entry);
        Ok(())
    }
}
