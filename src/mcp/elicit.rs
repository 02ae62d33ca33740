//! A server's questions in the middle of a call. The operator can agree to a form as the server filled it in, or
//! decline it.

use std::sync::Mutex;

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};

use crate::approvals::{Request, Subject};
use crate::error::{Error, Result};
use crate::sandbox::Posture;
use crate::sync::lock;
use crate::text::{head, one_line};
use crate::tools::ToolContext;

const LONGEST_QUESTION: usize = 1000;

/// Carries a question from the connection to the call that caused it.
#[derive(Default)]
pub(super) struct Desk(Mutex<Vec<mpsc::Sender<Question>>>);

pub(super) struct Question {
    request: ElicitRequestParams,
    accept: oneshot::Sender<Value>,
}

impl Desk {
    /// The questions that come while the receiver lives.
    pub fn attend(&self) -> mpsc::Receiver<Question> {
        let (sender, questions) = mpsc::channel(1);
        let mut calls = lock(&self.0);
        calls.retain(|call| !call.is_closed());
        calls.push(sender);
        questions
    }

    pub async fn ask(&self, request: ElicitRequestParams) -> ElicitResult {
        let calls: Vec<_> = lock(&self.0).iter().filter(|call| !call.is_closed()).cloned().collect();
        let (accept, answer) = oneshot::channel();
        // A question does not say which call it belongs to, and one session must not answer for another.
        if let [call] = calls.as_slice()
            && call.send(Question { request, accept }).await.is_ok()
            && let Ok(content) = answer.await
        {
            return ElicitResult::new(ElicitationAction::Accept).with_content(content);
        }
        ElicitResult::new(ElicitationAction::Decline)
    }
}

impl Question {
    /// An error says what was asked and why it was declined.
    pub async fn put(self, server: &str, cx: &ToolContext) -> Result<()> {
        let ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } = self.request else {
            return Err(Error::invalid("the server asked for a visit to a web page, which was declined"));
        };
        let message = one_line(head(&cx.secrets.mask(&message), LONGEST_QUESTION));
        let declined = |why: &str| Error::invalid(format!("the server asked \"{message}\", which was declined: {why}"));
        let form = serde_json::to_value(requested_schema).map_err(Error::internal)?;
        let answers = filled_in(&form).ok_or_else(|| declined("it needs typed answers"))?;
        if cx.policy.posture != Posture::Full {
            let request = Request {
                reason: format!("The MCP server {server} asks: \"{message}\" It would get this answer."),
                subject: Subject::Command(format!("{answers:#}")),
                grants: Vec::new(),
                headless_flag: "--permissions full".into(),
            };
            cx.gate.require(request).await.map_err(|_| declined("the user did not agree"))?;
        }
        // The server may have given up.
        self.accept.send(answers).ok();
        Ok(())
    }
}

/// The form's defaults, or `None` if a required field has none.
fn filled_in(form: &Value) -> Option<Value> {
    let fields = form["properties"].as_object().into_iter().flatten();
    let answers: Map<_, _> =
        fields.filter_map(|(name, field)| Some((name.clone(), field.get("default")?.clone()))).collect();
    let mut required = form["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required.all(|name| answers.contains_key(name)).then(|| answers.into())
}
