//! One tool of a server, as the agent calls it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep_until};

use super::catalogue::Listed;
use super::connection::Connection;
use super::{Server, result};
use crate::approvals::{Grant, Mode, Request, Subject};
use crate::error::{Code, Error, Result};
use crate::provider::ToolSpec;
use crate::sandbox::Posture;
use crate::tools::{AnyTool, Output, ToolContext, parse};

const OUTCOME_UNKNOWN: &str = "the call was not repeated and may have taken effect; check before you call it again";

type Arguments = Map<String, Value>;

pub(super) struct McpTool {
    pub server: Arc<Server>,
    pub listed: Arc<Listed>,
}

impl AnyTool for McpTool {
    fn name(&self) -> &str {
        &self.listed.spec.name
    }

    fn spec(&self) -> ToolSpec {
        self.listed.spec.clone()
    }

    /// A dry run promises that nothing changes, and that cannot rest on a server's word.
    fn read_only(&self) -> bool {
        false
    }

    fn subject(&self, arguments: &str) -> Option<String> {
        parse::<Arguments>(self.name(), arguments).ok().map(|arguments| Value::from(arguments).to_string())
    }

    fn call<'a>(&'a self, arguments: &'a str, cx: &'a ToolContext) -> BoxFuture<'a, Result<Output>> {
        Box::pin(async move {
            let own_name = |name| self.listed.renamed.get(&name).cloned().unwrap_or(name);
            let arguments = parse::<Arguments>(self.name(), arguments)?.into_iter();
            let arguments = arguments.map(|(name, value)| (own_name(name), value)).collect();
            self.approve(&arguments, cx).await?;
            let outcome = cx.cancel.run_until_cancelled(self.send(arguments, cx)).await;
            let interrupted = || Error::interrupted().hint(OUTCOME_UNKNOWN);
            Ok(result::output(
                self.name(),
                outcome.ok_or_else(interrupted)?.map_err(|error| self.marked(error, cx))?,
                cx,
            ))
        })
    }
}

impl McpTool {
    async fn approve(&self, arguments: &Arguments, cx: &ToolContext) -> Result<()> {
        let (settings, name, mode) = (&self.server.launch.settings, self.name(), cx.gate.mode());
        if mode == Mode::ReadOnly && !self.listed.claims_read_only {
            return Err(Error::new(Code::Denied, format!("the session is read-only, and {name} may change things"))
                .hint("ask the user to change the mode"));
        }
        let is_listed = settings.allow.iter().any(|rule| ["*", &self.listed.own_name, name].contains(&rule.as_str()));
        if is_listed || (matches!(cx.policy.posture, Posture::Bypass | Posture::Full) && mode == Mode::Default) {
            return Ok(());
        }
        let reason = format!("The agent wants to call {name}, a tool of the MCP server {}.", settings.name);
        let subject = Subject::Command(format!("{name} {:#}", Value::from(arguments.clone())));
        cx.gate.require(Request::new(reason, subject, Grant::Tool(name.into()))).await
    }

    /// Dropping this future tells the server that the call is cancelled.
    async fn send(&self, arguments: Arguments, cx: &ToolContext) -> Result<CallToolResult> {
        let (connection, launch) = (self.server.connection().await?, &self.server.launch);
        let limit = Duration::from_secs(launch.settings.tool_timeout_seconds);
        let mut questions = connection.service.service().desk.attend();
        let request = CallToolRequestParams::new(self.listed.own_name.clone()).with_arguments(arguments);
        let mut call = std::pin::pin!(connection.service.call_tool(request));
        let (mut deadline, mut declined) = (Instant::now() + limit, None);
        let outcome = loop {
            tokio::select! {
                outcome = &mut call => break outcome,
                Some(question) = questions.recv() => {
                    // The operator's time to think is not the server's.
                    let asked = Instant::now();
                    declined = question.put(&launch.settings.name, cx).await.err().or(declined);
                    deadline += asked.elapsed();
                }
                () = sleep_until(deadline) => {
                    let what = format!("did not answer within {limit:?}, its `tool_timeout_seconds`");
                    return Err(Error { code: Code::Timeout, ..launch.failure(what) }.hint(OUTCOME_UNKNOWN));
                }
            }
        };
        let mut result = match outcome {
            Ok(result) => result,
            Err(ServiceError::McpError(error)) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
            Err(cause) => return Err(lost(&connection, &cause).await),
        };
        result.content.extend(declined.map(|note| ContentBlock::text(format!("[{}]", note.message))));
        Ok(result)
    }

    /// What follows the first line of a failure is the server's own output.
    fn marked(&self, mut error: Error, cx: &ToolContext) -> Error {
        if let Some((ours, theirs)) = error.message.split_once('\n') {
            error.message = format!("{ours}\n{}", cx.fitted_and_marked(self.name(), theirs));
        }
        error
    }
}

async fn lost(connection: &Connection, cause: &ServiceError) -> Error {
    let error = connection.explain(cause).await;
    if error.code != Code::McpLogin {
        return error.hint(OUTCOME_UNKNOWN);
    }
    // The next call connects again, with the login that the user may have made by then.
    connection.close().await;
    error
}
