//! Who uses the proxy, and so which addresses it may connect to.

use std::net::SocketAddr;
use std::sync::Arc;

use super::host::{Target, is_local};
use super::{Visit, WebVisit};
use crate::error::{Code, Error, Result};
use crate::sandbox::Policy;

#[derive(Clone)]
pub enum Visitor {
    Command(Arc<Visit>),
    Browser(Arc<WebVisit>),
}

impl Visitor {
    pub(super) fn policy(&self) -> &Policy {
        match self {
            Self::Command(visit) => &visit.policy,
            Self::Browser(visit) => visit.policy(),
        }
    }

    /// The addresses at which `target` may be reached. Behind the user's own proxy there may be none.
    pub(super) async fn admit(&self, target: &Target, proxied: bool) -> Result<Vec<SocketAddr>> {
        let visit = match self {
            Self::Command(visit) => visit,
            Self::Browser(visit) => return visit.admit_unasked(target, proxied).await,
        };
        visit.permit(target).await?;
        if proxied {
            return Ok(Vec::new());
        }
        permitted_addresses(target, target.resolve().await?).map_err(|refusal| visit.refuse(target, refusal))
    }
}

/// Whoever owns a name chooses its addresses, so a name is never followed to this machine.
fn permitted_addresses(target: &Target, mut found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>> {
    found.retain(|address| target.address().is_some() || target.is_loopback() || !is_local(address.ip()));
    if found.is_empty() {
        let message =
            format!("{} resolves to this machine or its link, which approving a name does not open.", target.host);
        return Err(Error::new(Code::Denied, message).hint("connect to the address itself"));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approved_name_is_not_followed_to_this_machine() {
        let name = Target::from_authority("example.com:443").unwrap();
        let [local, link, public] = ["127.0.0.1:443", "[fe80::1]:443", "192.0.2.1:443"].map(|a| a.parse().unwrap());
        assert_eq!(permitted_addresses(&name, vec![local, public, link]).unwrap(), [public]);
        assert_eq!(permitted_addresses(&name, vec![local, link]).unwrap_err().code, Code::Denied);
    }
}
