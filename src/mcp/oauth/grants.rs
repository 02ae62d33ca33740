//! The settings of the two logins that need no browser.

use std::path::PathBuf;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::ServerSettings;
use crate::provider::is_loopback;

/// The client logs in as itself, with its secret or a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClientCredentials {
    /// The authorization server at which the client is registered. No other gets its credentials.
    pub issuer: String,
    pub key_file: Option<PathBuf>,
    #[serde(default)]
    pub key_algorithm: KeyAlgorithm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum KeyAlgorithm {
    #[default]
    Rs256,
    Rs384,
    Rs512,
    Es256,
    Es384,
}

/// The user's identity provider vouches for them to the server's authorization server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrossApp {
    /// The authorization server at which the client is registered. No other gets its credentials.
    pub issuer: String,
    pub idp_issuer: String,
    pub idp_token_endpoint: String,
    pub idp_client_id: String,
    #[serde(default, skip_serializing)]
    pub idp_client_secret: Option<String>,
    pub id_token_file: PathBuf,
}

impl ServerSettings {
    /// The authorization server of a login that needs no browser, if the server has one.
    pub fn unattended_issuer(&self) -> Option<&str> {
        let own = self.client_credentials.as_ref().map(|grant| grant.issuer.as_str());
        own.or(self.cross_app.as_ref().map(|grant| grant.issuer.as_str()))
    }

    /// What is wrong with such a login, and how to mend it.
    pub(in crate::mcp) fn grant_problem(&self) -> Option<(&'static str, &'static str)> {
        let provider = self.cross_app.iter().flat_map(|grant| [&*grant.idp_issuer, &grant.idp_token_endpoint]);
        let are_protected = provider.chain([self.unattended_issuer()?]).all(is_protected);
        Some(match (&self.client_credentials, &self.cross_app) {
            (Some(_), Some(_)) => ("has both client_credentials and cross_app", "keep one of them"),
            _ if self.url.is_none() || self.client_id.is_none() => {
                ("has a login without a url or a client_id", "give both")
            }
            (Some(grant), _) if grant.key_file.is_some() == self.client_secret.is_some() => {
                ("needs either a client_secret or a key_file", "give exactly one of them")
            }
            _ if !are_protected => ("has a login address that is not https", "write it like https://login.example.com"),
            _ => return None,
        })
    }
}

/// Whether credentials can go to `address` unseen.
pub(super) fn is_protected(address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)))
}
