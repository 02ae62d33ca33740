//! Host names, as they are granted and compared.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::Url;

use crate::error::{Error, IoContext, Result};

/// Where a command or a tool wants to connect.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// In one spelling: lower case, an address in its usual form, IPv6 in brackets.
    pub host: String,
    pub port: u16,
}

/// Turns a host, `host:port` or a URL into the form that a grant holds. A host without a port stands for all of them.
pub fn normalize_host(typed: &str) -> Result<String> {
    let invalid =
        || Error::invalid(format!("`{typed}` is not a host")).hint("give a name such as example.com or 127.0.0.1:4873");
    let (wildcard, rest) = typed.trim().strip_prefix("*.").map_or(("", typed.trim()), |rest| ("*.", rest));
    let target = if rest.contains("://") { Target::from_url(rest) } else { Target::from_authority(rest) };
    let target = target.filter(|target| wildcard.is_empty() || target.address().is_none()).ok_or_else(invalid)?;
    let has_port = match rest.contains("://") {
        true => target.is_local() || !matches!(target.port, 80 | 443),
        false => rest.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()),
    };
    Ok(if has_port { format!("{wildcard}{target}") } else { format!("{wildcard}{}", target.host) })
}

impl Target {
    pub fn from_url(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let host = url.host_str()?.trim_end_matches('.').to_lowercase();
        let is_plain = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.[]:".contains(c));
        is_plain.then_some(Self { host, port: url.port_or_known_default()? })
    }

    pub fn from_authority(authority: &str) -> Option<Self> {
        Self::from_url(&format!("http://{authority}")).filter(|_| !authority.contains(['/', '@', '?', '#']))
    }

    /// The address that the host spells out, if it is one.
    pub fn address(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
    }

    pub fn is_loopback(&self) -> bool {
        let is_loopback = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        self.host == "localhost" || self.host.ends_with(".localhost") || self.address().is_some_and(is_loopback)
    }

    fn is_local(&self) -> bool {
        self.is_loopback() || self.address().is_some_and(is_local)
    }

    pub(super) fn is_private(&self) -> bool {
        self.is_loopback() || self.address().is_some_and(is_private)
    }

    /// A name for this machine needs no name server.
    pub(super) async fn resolve(&self) -> Result<Vec<SocketAddr>> {
        if self.is_loopback() {
            let both = vec![IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
            let addresses = self.address().map_or(both, |address| vec![address]);
            return Ok(addresses.into_iter().map(|ip| (ip, self.port).into()).collect());
        }
        Ok(tokio::net::lookup_host(self.to_string()).await.cannot("resolve", &self.host)?.collect())
    }

    /// What to ask for. Each port of this machine is another program, so each is asked about.
    pub fn grant(&self) -> String {
        if self.is_local() { self.to_string() } else { self.host.clone() }
    }

    pub fn is_covered_by(&self, granted: &str) -> bool {
        let usual_loopback = ["localhost", "127.0.0.1", "[::1]"];
        let host = granted.strip_suffix(&format!(":{}", self.port)).unwrap_or(granted);
        host == self.host
            || host.strip_prefix('*').is_some_and(|suffix| suffix.starts_with('.') && self.host.ends_with(suffix))
            || (usual_loopback.contains(&host) && usual_loopback.contains(&self.host.as_str()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// This machine and its link, where cloud hosts hand out credentials. Approving a name never opens these.
pub fn is_local(address: IpAddr) -> bool {
    const CLOUD_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || matches!(v4.octets(), [0, ..]),
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unspecified() || v6.is_unicast_link_local() || v6 == CLOUD_METADATA,
    }
}

/// All that is not the public internet: what [`is_local`], and the networks around this machine.
pub fn is_private(address: IpAddr) -> bool {
    let carried = |high: u16, low: u16| is_private(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into());
    is_local(address)
        || match address.to_canonical() {
            // Carrier-grade NAT, protocol assignments, and multicast with all above it.
            IpAddr::V4(v4) => {
                v4.is_private() || matches!(v4.octets(), [100, 64..128, ..] | [192, 0, 0, _] | [224..=255, ..])
            }
            IpAddr::V6(v6) => match v6.segments() {
                // NAT64, 6to4 and the old compatible form each lead to an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] | [0, 0, 0, 0, 0, 0, high, low] => {
                    carried(high, low)
                }
                // Local NAT64, then unique-local, site-local and multicast.
                segments => matches!(segments, [0x64, 0xff9b, 1, ..] | [0xfc00..=0xffff, ..]),
            },
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_person_types_becomes_one_spelling() {
        for (typed, expected) in [
            ("Example.COM.", "example.com"),
            ("example.com:80", "example.com:80"),
            ("https://user:pw@example.com/a?b", "example.com"),
            ("https://example.com:8443", "example.com:8443"),
            ("http://localhost/", "localhost:80"),
            ("0x7f.1:4873", "127.0.0.1:4873"),
            ("[::1]", "[::1]"),
            ("*.Example.com", "*.example.com"),
        ] {
            assert_eq!(normalize_host(typed).unwrap(), expected);
        }
        for typed in ["", "*", "a b", "a/b", "a@b", "a:99999", "*.1.2.3.4", "file:///x"] {
            assert!(normalize_host(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_grant_covers_only_what_it_names() {
        let covers = |granted, target| Target::from_authority(target).unwrap().is_covered_by(granted);
        assert!(covers("example.com", "example.com:8443") && covers("*.example.com", "a.example.com:443"));
        assert!(covers("127.0.0.1:80", "localhost:80") && !covers("127.0.0.1:80", "localhost:81"));
        assert!(!covers("example.com", "a.example.com:443") && !covers("*.example.com", "badexample.com:443"));
    }

    #[test]
    fn private_networks_are_known_in_every_spelling() {
        let is_private = |host: &str| Target::from_authority(host).unwrap().is_private();
        let private = "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 169.254.0.1 224.0.0.1 255.255.255.255 0xa.1 2130706433 \
            a.localhost [fd00::1] [fec0::1] [ff02::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [2002:7f00:1::]";
        private.split(' ').for_each(|host| assert!(is_private(host), "{host}"));
        let public = "example.com 192.0.2.1 172.32.0.1 100.128.0.1 [2001:db8::1] [64:ff9b::c000:201]";
        public.split(' ').for_each(|host| assert!(!is_private(host), "{host}"));
    }

    #[test]
    fn this_machine_and_its_link_are_local_in_every_spelling() {
        for address in ["127.0.0.2", "0.0.0.0", "169.254.0.1", "::1", "::", "::ffff:127.0.0.1", "fe80::1"] {
            assert!(is_local(address.parse().unwrap()), "{address}");
        }
        assert!(!is_local("192.0.2.1".parse().unwrap()) && !is_local("10.0.0.1".parse().unwrap()));
    }
}
