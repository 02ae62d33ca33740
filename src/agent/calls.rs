//! Runs the tool calls of one reply.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use super::turn::{Progress, Turn};
use super::{CallReport, TurnEvent};
use crate::error::{Code, Error, Result};
use crate::provider::{ToolCall, ToolResult, ToolStatus};
use crate::sessions::{Body, ToolRecord};
use crate::text::{head, one_line, tail};
use crate::tools::{AnyTool, Output, ToolContext};

const MOST_AT_ONCE: usize = 16;
const SUBJECT_LIMIT: usize = 2000;

struct Finished<'a> {
    call: &'a ToolCall,
    subject: String,
    output: Output,
    took: Duration,
}

impl Turn<'_> {
    /// Neighbouring read-only calls run together; any other runs alone, in order. Returns a fingerprint of the calls
    /// and their results.
    pub(super) async fn run_calls(&self, calls: &[ToolCall], progress: &mut Progress<'_>) -> Result<u64> {
        let shares = |call: &ToolCall| {
            self.options.parallel_calls && self.tools.get(&call.name).is_ok_and(|tool| tool.read_only())
        };
        let limit = progress.window.output_limit(progress.fixed_bytes, calls.len());
        let mut fingerprint = DefaultHasher::new();
        for batch in calls.chunk_by(|a, b| shares(a) && shares(b)).flat_map(|batch| batch.chunks(MOST_AT_ONCE)) {
            let mut running: FuturesOrdered<_> = batch.iter().map(|call| self.run_call(call, limit)).collect();
            while let Some(finished) = running.next().await {
                (&finished.call.name, &finished.call.arguments, &finished.output.text).hash(&mut fingerprint);
                self.store_result(finished, limit, progress)?;
            }
        }
        if self.cx.cancel.is_cancelled() { Err(Error::interrupted()) } else { Ok(fingerprint.finish()) }
    }

    /// The call is announced at once, so that a whole batch is announced before any of it ends.
    fn run_call<'c>(&self, call: &'c ToolCall, limit: usize) -> impl Future<Output = Finished<'c>> {
        let tool = self.tools.get(&call.name);
        let subject = tool.as_ref().ok().and_then(|tool| tool.subject(&call.arguments));
        let subject = head(subject.as_ref().unwrap_or(&call.arguments), SUBJECT_LIMIT).to_owned();
        (self.emit)(TurnEvent::ToolStarted {
            call_id: call.id.clone(),
            name: call.name.clone(),
            subject: subject.clone(),
        });
        async move {
            let started = Instant::now();
            let outcome = match tool {
                Err(unknown) => Err(unknown),
                Ok(_) if self.cx.cancel.is_cancelled() => {
                    Err(Error::new(Code::Interrupted, "interrupted before it ran"))
                }
                Ok(tool) if self.options.dry_run && !tool.read_only() => {
                    Err(Error::new(Code::Denied, "dry run: not executed")
                        .hint("go on planning as if it had worked, then list what you would do"))
                }
                Ok(tool) => self.safeguarded(tool, &call.arguments, self.call_watched(tool, call, limit)).await,
            };
            Finished { call, subject, output: outcome.unwrap_or_else(failure), took: started.elapsed() }
        }
    }

    async fn call_watched(&self, tool: &dyn AnyTool, call: &ToolCall, output_limit: usize) -> Result<Output> {
        let cx = ToolContext { live: Default::default(), output_limit, ..self.cx.clone() };
        let show = |tail| (self.emit)(TurnEvent::ToolOutput { call_id: call.id.clone(), tail });
        tokio::select! {
            biased;
            () = cx.live.watch(&cx.secrets, show) => Err(Error::interrupted()),
            outcome = tool.call(&call.arguments, &cx) => outcome,
        }
    }

    fn store_result(&self, finished: Finished, output_limit: usize, progress: &mut Progress) -> Result<()> {
        let Finished { call, subject, output, took } = finished;
        let text = ToolContext { output_limit, ..self.cx.clone() }.fitted(&output.text);
        let mask = |text: &str| self.cx.secrets.mask(text).into_owned();
        let result = ToolResult { call_id: call.id.clone(), status: output.status, output: text };
        tracing::debug!(session = self.session.key, tool = call.name, status = %result.status, "tool call");
        progress.report.tool_calls.push(CallReport {
            name: call.name.clone(),
            arguments: match call.arguments.trim() {
                "" => serde_json::Map::new().into(),
                text => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            },
            status: result.status,
            reason: (result.status == ToolStatus::Denied).then(|| tail(&result.output, SUBJECT_LIMIT).into()),
        });
        let entry = self.settle(Body::Tool(ToolRecord {
            name: call.name.clone(),
            subject,
            result,
            summary: mask(&output.summary),
            diff: output.diff.as_deref().map(mask),
            subagents: output.subagents,
            duration_ms: took.as_millis() as u64,
            instructions: output.paths.iter().flat_map(|path| progress.finder.for_path(path)).collect(),
        }))?;
        progress.history.push(entry);
        Ok(())
    }
}

fn failure(error: Error) -> Output {
    let status =
        if matches!(error.code, Code::Denied | Code::Forbidden) { ToolStatus::Denied } else { ToolStatus::Error };
    let summary = one_line(head(error.message.lines().next().unwrap_or_default(), 300));
    Output { status, ..Output::ok(format!("Error: {error}"), summary) }
}
