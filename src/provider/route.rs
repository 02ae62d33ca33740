//! How a server is reached: directly or through a proxy, and whether that takes TLS.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url};

use super::settings::{LlmSettings, given, invalid};
use crate::config::Env;
use crate::error::Result;

/// Endpoints with equal routes share one HTTP client.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub tls: bool,
    pub proxy: Option<Url>,
    /// Hosts that bypass the proxy, in the syntax of `no_proxy`.
    pub no_proxy: Option<String>,
    pub connect_timeout: Duration,
}

impl Route {
    pub fn to(url: &Url, settings: &LlmSettings, env: &Env) -> Result<Self> {
        let secure = url.scheme() == "https";
        let variable = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
        let from_env = || {
            let names = [if secure { "https_proxy" } else { "http_proxy" }, "all_proxy"];
            names.into_iter().find_map(|name| Some((variable(name)?, name)))
        };
        let chosen = given(&settings.proxy).map(|proxy| (proxy, "llm.proxy")).or_else(from_env);
        let proxy = chosen.filter(|_| !is_loopback(url)).map(|(proxy, name)| parse_proxy(proxy, name)).transpose()?;
        Ok(Self {
            tls: secure || proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https"),
            proxy,
            no_proxy: variable("no_proxy").map(Into::into),
            connect_timeout: Duration::from_secs(settings.connect_timeout_seconds),
        })
    }

    /// A client that takes this route, and follows no redirect.
    pub fn builder(&self) -> reqwest::Result<ClientBuilder> {
        let mut builder = Client::builder()
            .user_agent(concat!("agentos/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(self.connect_timeout)
            // A redirect would carry the key and the conversation to an address that nobody chose.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy();
        if !self.tls {
            // Loading the system's roots takes milliseconds.
            builder = builder.tls_certs_only([]);
        }
        if let Some(proxy) = &self.proxy {
            let exceptions = self.no_proxy.as_deref().and_then(NoProxy::from_string);
            builder = builder.proxy(Proxy::all(proxy.clone())?.no_proxy(exceptions));
        }
        Ok(builder)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        // Servers print `0.0.0.0` as their address, and connecting to it reaches this machine.
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// `source` is the setting or variable that `text` came from.
pub(super) fn parse_proxy(text: &str, source: &str) -> Result<Url> {
    let parsed = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    let usable = |url: &Url| url.has_host() && matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h");
    parsed.ok().filter(usable).ok_or_else(|| {
        invalid(source, "is not an http, https or socks5 proxy URL").hint("write it like http://proxy.example:3128")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(url: &str) -> Route {
        let env =
            Env::from([("HTTPS_PROXY", "secure.test:1"), ("all_proxy", "socks5://any.test:2"), ("NO_PROXY", "a.test")]);
        Route::to(&url.parse().unwrap(), &LlmSettings::default(), &env).unwrap()
    }

    #[test]
    fn the_proxy_follows_the_scheme_and_spares_loopback() {
        assert_eq!(route("https://model.test").proxy.unwrap().as_str(), "http://secure.test:1/");
        assert_eq!(route("http://localhost.test").proxy.unwrap().as_str(), "socks5://any.test:2");
        assert_eq!(route("https://model.test").no_proxy.unwrap(), "a.test");
        for host in ["localhost", "a.localhost", "127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"] {
            assert_eq!(route(&format!("https://{host}:1")).proxy, None, "{host}");
        }
    }

    #[test]
    fn plain_http_needs_no_tls_roots() {
        assert!(!route("http://model.test").tls);
        assert!(route("https://model.test").tls);
    }
}
