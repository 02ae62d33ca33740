//! Which hosts the web tools may reach in one turn. They follow links that strangers wrote, so they are not even asked
//! about a private address: the operator must have listed it.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::host::is_private;
use super::{Proxy, Target, Visit, Visitor};
use crate::approvals::{Gate, Subject};
use crate::error::{Code, Error, IoContext, Result};
use crate::sandbox::{Policy, Posture};
use crate::sync::lock;

const LOOKUP_TIME: Duration = Duration::from_secs(15);
/// Behind a proxy there may be no name server to answer.
const PROXIED_LOOKUP_TIME: Duration = Duration::from_secs(2);
const MOST_BLOCKED: usize = 20;

pub struct WebVisit {
    visit: Visit,
    /// What the browser could not reach, by the grant that it would take.
    blocked: Mutex<BTreeMap<String, Error>>,
}

impl WebVisit {
    pub fn new(policy: &Arc<Policy>, gate: &Arc<Gate>, cancel: &CancellationToken) -> Self {
        Self { visit: Visit::under(policy, gate, cancel), blocked: Mutex::default() }
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.visit.policy
    }

    /// Asks about a new host, showing `request`. The answer holds for the rest of the visit.
    pub async fn permit(&self, target: &Target, request: &str) -> Result<()> {
        if self.is_open(target)? {
            return Ok(());
        }
        self.visit.ask(target, "The agent", Subject::Path(request.into())).await
    }

    /// The addresses to connect to, so that no second lookup can give others. A proxy looks the name up by itself, so
    /// behind one it is enough that the name is not known to be private.
    pub async fn addresses(&self, target: &Target, proxied: bool) -> Result<Vec<SocketAddr>> {
        let lookup = tokio::time::timeout(if proxied { PROXIED_LOOKUP_TIME } else { LOOKUP_TIME }, target.resolve());
        match lookup.await.cannot("resolve", &target.host).flatten() {
            Ok(found) => self.permitted_addresses(target, found),
            Err(_) if proxied => Ok(Vec::new()),
            Err(failure) => Err(failure.hint("check the name, and this machine's connection")),
        }
    }

    /// Keeps the public addresses of `target`, and the private ones that are themselves listed.
    pub fn permitted_addresses(&self, target: &Target, mut found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>> {
        let Some(&first) = found.first() else { return Ok(found) };
        let is_listed = |address: &SocketAddr| {
            Target::from_authority(&address.to_string()).is_some_and(|address| self.is_open(&address) == Ok(true))
        };
        found.retain(|address| target.is_private() || !is_private(address.ip()) || is_listed(address));
        if found.is_empty() {
            return Err(unlisted(format!("{} resolves to {}, which", target.host, first.ip()), first));
        }
        Ok(found)
    }

    /// Starts a proxy on loopback that passes only what is already permitted, and returns its port. A page can name
    /// any number of hosts, so none of them raises a question.
    pub async fn serve_browser(self: &Arc<Self>) -> Result<(u16, AbortOnDropHandle<()>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.cannot("start", "the browser's proxy")?;
        let proxy = Arc::new(Proxy::new(listener.local_addr().cannot("start", "the browser's proxy")?.port(), None));
        proxy.attend(Visitor::Browser(self.clone()));
        Ok((proxy.port, AbortOnDropHandle::new(tokio::spawn(proxy.serve(listener)))))
    }

    /// What the browser was refused since the last call.
    pub fn take_blocked(&self) -> Vec<Error> {
        std::mem::take(&mut *lock(&self.blocked)).into_values().collect()
    }

    pub(super) async fn admit_unasked(&self, target: &Target, proxied: bool) -> Result<Vec<SocketAddr>> {
        let admit = async {
            if !self.is_open(target)? {
                let unasked = || Err(Error::new(Code::Denied, format!("{} has not been approved", target.grant())));
                self.visit.answer(target).unwrap_or_else(unasked)?;
            }
            self.addresses(target, proxied).await
        };
        admit.await.inspect_err(|refusal| {
            let mut blocked = lock(&self.blocked);
            if refusal.code == Code::Denied && blocked.len() < MOST_BLOCKED {
                blocked.insert(target.grant(), refusal.clone());
            }
        })
    }

    /// Whether `target` needs no question. It fails where no answer could open it.
    fn is_open(&self, target: &Target) -> Result<bool> {
        let posture = self.policy().posture;
        if posture == Posture::Full || self.visit.is_listed(target)? {
            return Ok(true);
        }
        if target.is_private() { Err(unlisted(target.to_string(), target)) } else { Ok(posture == Posture::Bypass) }
    }
}

fn unlisted(what: String, address: impl std::fmt::Display) -> Error {
    Error::new(Code::Denied, format!("{what} is a private address that the operator has not listed"))
        .hint(format!("the operator can add it to `sandbox.allow_hosts`, or run with `--allow-host {address}`"))
}
