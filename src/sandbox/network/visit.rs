//! Which hosts one command may reach.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::host::{Target, normalize_host};
use crate::approvals::{Gate, Grant, Request, Subject};
use crate::error::{Code, Error, Result};
use crate::sandbox::shell::explained;
use crate::sandbox::{Call, Policy};
use crate::sync::lock;

/// A command that goes on to new hosts after this many refusals gets no more questions.
const MOST_REFUSALS: usize = 8;

pub struct Visit {
    pub policy: Arc<Policy>,
    /// True while a question is open.
    pub asking: watch::Sender<bool>,
    /// Fires when the command ends. What it left running can then reach only hosts that are already granted.
    pub over: CancellationToken,
    gate: Arc<Gate>,
    command: String,
    answers: Mutex<BTreeMap<String, Result<()>>>,
    /// Many connections to one host share one question.
    turn: tokio::sync::Mutex<()>,
}

impl Visit {
    pub fn new(call: &Call<'_>) -> Self {
        Self { command: call.command.into(), ..Self::under(call.policy, call.gate, call.cancel) }
    }

    pub(super) fn under(policy: &Arc<Policy>, gate: &Arc<Gate>, cancel: &CancellationToken) -> Self {
        let (command, asking, answers, turn) = Default::default();
        Self { policy: policy.clone(), gate: gate.clone(), over: cancel.child_token(), command, asking, answers, turn }
    }

    pub fn refusals(&self) -> Vec<Error> {
        lock(&self.answers).values().filter_map(|answer| answer.clone().err()).collect()
    }

    /// Whether the settings or a grant name `target`.
    pub(super) fn is_listed(&self, target: &Target) -> Result<bool> {
        let mut granted: Vec<_> =
            self.policy.settings.allow_hosts.iter().flat_map(|host| normalize_host(host)).collect();
        granted.extend(self.gate.grants()?.into_iter().filter_map(|grant| match grant {
            Grant::Host(host) => Some(host),
            _ => None,
        }));
        Ok(granted.iter().any(|host| target.is_covered_by(host)))
    }

    /// What was said about `target` earlier in this visit.
    pub(super) fn answer(&self, target: &Target) -> Option<Result<()>> {
        lock(&self.answers).get(&target.grant()).cloned()
    }

    pub(super) async fn permit(&self, target: &Target) -> Result<()> {
        self.ask(target, "The command", Subject::Command(self.command.clone())).await
    }

    /// Asks, unless `target` is listed or was asked about before. `asker` starts the question's sentence.
    pub(super) async fn ask(&self, target: &Target, asker: &str, subject: Subject) -> Result<()> {
        if self.is_listed(target)? {
            return Ok(());
        }
        let host = target.grant();
        let _turn = self.turn.lock().await;
        if let Some(answer) = self.answer(target) {
            return answer;
        }
        let place = if target.is_loopback() { ", a server on this machine outside the sandbox" } else { "" };
        let reason = format!("{asker} wants to connect to {host}{place}.");
        let unasked = || Error::new(Code::Denied, format!("{host} has not been approved"));
        if self.refusals().len() >= MOST_REFUSALS {
            return Err(unasked());
        }
        let request = Request::new(&reason, subject, Grant::Host(host.clone()));
        self.asking.send_replace(true);
        let answer = self.over.run_until_cancelled(self.gate.require(request)).await;
        self.asking.send_replace(false);
        let answer = answer.ok_or_else(unasked)?.map_err(|refusal| explained(refusal, &reason));
        lock(&self.answers).insert(host, answer.clone());
        answer
    }

    /// Puts a refusal that needed no question into the command's result.
    pub(super) fn refuse(&self, target: &Target, refusal: Error) -> Error {
        lock(&self.answers).insert(target.grant(), Err(refusal.clone()));
        refusal
    }
}
