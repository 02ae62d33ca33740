//! Puts a session's questions in the inbox, announces them, and waits for the answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::live::Running;
use super::{Engine, Live, Parts, socket};
use crate::agent::TurnEvent;
use crate::approvals::inbox::{self, Question};
use crate::approvals::{Approver, Decision, Request};
use crate::error::{Code, Error, Result};
use crate::sync::lock;

pub(super) struct Questions {
    engine: Weak<Parts>,
    pub turn: Mutex<Option<Running>>,
    open: Mutex<HashMap<u64, oneshot::Sender<Decision>>>,
}

impl Questions {
    pub fn new(engine: &Engine) -> Arc<Self> {
        Arc::new(Self { engine: Arc::downgrade(&engine.0), turn: Mutex::default(), open: Mutex::default() })
    }

    async fn put(&self, engine: Engine, turn: &Running, mut request: Request) -> Result<Decision> {
        if let Some(name) = turn.lineage.subagent_name() {
            request.reason = format!("Subagent “{name}”: {}", request.reason);
        }
        let chat = &turn.lineage.root().session.key;
        let id = inbox::add(&engine.store()?, &engine.listen()?, chat, &request.masked(&engine.secrets()))?;
        let (asker, answer) = oneshot::channel();
        lock(&self.open).insert(id, asker);
        engine.0.events.publish_turn(chat, TurnEvent::ApprovalAsked { id, request });
        let _open = OpenQuestion { questions: self, engine, chat, id };
        answer.await.map_err(Error::internal)
    }
}

impl Approver for Questions {
    fn ask(&self, request: Request) -> BoxFuture<'_, Option<Decision>> {
        Box::pin(async move {
            let turn = lock(&self.turn).clone().filter(|turn| turn.attended)?;
            let asking = self.put(Engine(self.engine.upgrade()?), &turn, request);
            let deny = |reason| Decision::Deny { reason: Some(reason) };
            Some(match turn.cancel.run_until_cancelled(asking).await {
                Some(answered) => answered.unwrap_or_else(|error| deny(error.message)),
                None => deny("the turn was interrupted".into()),
            })
        })
    }
}

/// Closes its question however the wait ends.
struct OpenQuestion<'a> {
    questions: &'a Questions,
    engine: Engine,
    chat: &'a str,
    id: u64,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        lock(&self.questions.open).remove(&self.id);
        if let Err(error) = self.engine.store().and_then(|store| inbox::remove(&store, self.id)) {
            tracing::warn!("cannot take a question out of the inbox: {}", error.message);
        }
        self.engine.0.events.publish_turn(self.chat, TurnEvent::ApprovalClosed { id: self.id });
    }
}

impl Engine {
    /// What waits for the operator, oldest first. The questions of a process that has died are dropped.
    pub async fn inbox(&self) -> Result<Vec<Question>> {
        let (store, mut waiting) = (self.store()?, Vec::new());
        for question in inbox::all(&store)? {
            if self.is_listening_as(&question.owner) || !socket::is_gone(self.folders(), &question.owner).await {
                waiting.push(question);
            } else {
                inbox::remove(&store, question.id)?;
            }
        }
        Ok(waiting)
    }

    pub async fn question(&self, id: u64) -> Result<Question> {
        self.inbox().await?.into_iter().find(|question| question.id == id).ok_or_else(|| not_waiting(id))
    }

    /// Answers a question that was asked in this process. Only the first answer counts.
    pub fn answer(&self, id: u64, decision: Decision) -> Result<()> {
        let asker = |live: &Arc<Live>| lock(&live.questions.open).remove(&id);
        let asker = lock(&self.0.live).values().find_map(asker);
        asker.and_then(|asker| asker.send(decision).ok()).ok_or_else(|| not_waiting(id))
    }
}

fn not_waiting(id: u64) -> Error {
    Error::new(Code::NotFound, format!("question {id} is not waiting"))
        .hint("it was answered, or its turn has ended; `agentos approvals list` shows what waits")
}
