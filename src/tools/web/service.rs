//! A call to a service that the operator set up. Its address is theirs, so it may be private and raises no question.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use super::{Web, http};
use crate::error::{Code, Error, Result};
use crate::provider::message_in;
use crate::text::{head, one_line};

/// For services that make their answer with a model.
pub const SLOW: Duration = Duration::from_secs(300);

pub struct Service<'a> {
    pub web: &'a Web,
    pub label: &'a str,
    /// Its section under `[web]`.
    pub section: &'a str,
    pub base_url: &'a str,
    /// `None` when it takes no key.
    pub key_variable: Option<&'a str>,
    pub timeout: Duration,
    /// The largest answer, in bytes.
    pub limit: u64,
}

impl Service<'_> {
    pub fn key(&self) -> Result<Option<&str>> {
        let Some(name) = self.key_variable.filter(|name| !name.is_empty()) else { return Ok(None) };
        self.web.env.get(name).map(Some).ok_or_else(|| {
            Error::new(Code::NotConfigured, format!("{} needs a key, and {name} is not set", self.label))
                .hint(format!("run `agentos env set {name}`"))
        })
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        let mut url = Url::parse(self.base_url).map_err(Error::internal)?;
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        Ok(url)
    }

    pub async fn post_json(&self, path: &str, body: &Value) -> Result<Value> {
        self.json(&self.call(self.url(path)?, |client, url| self.signed(client.post(url).json(body))).await?)
    }

    /// Adds the key, if there is one, as a bearer token.
    pub fn signed(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        Ok(self.key()?.into_iter().fold(request, RequestBuilder::bearer_auth))
    }

    /// The body of a successful answer. No redirect is followed, as it would carry the key elsewhere.
    pub async fn call(&self, url: Url, build: impl FnOnce(Client, Url) -> Result<RequestBuilder>) -> Result<Vec<u8>> {
        let request = build(http::client(&self.web.route(&url)?, &url, None, self.timeout)?, url.clone())?;
        let response = request.send().await.map_err(|cause| http::failure(&url, cause))?;
        let status = response.status();
        let body = http::body(response, self.limit).await;
        if status.is_success() { body } else { Err(self.refusal(status, &body.unwrap_or_default())) }
    }

    pub fn json(&self, body: &[u8]) -> Result<Value> {
        serde_json::from_slice(body).map_err(|_| self.unexpected())
    }

    pub fn unexpected(&self) -> Error {
        Error::new(Code::ProviderError, format!("the answer is not what {} sends", self.label)).hint(self.check_url())
    }

    fn check_url(&self) -> String {
        format!("check `web.{}.base_url`", self.section)
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Error {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let mut said = message_in(&body).unwrap_or_default().to_owned();
        if let Ok(Some(key)) = self.key() {
            said = said.replace(key, "****");
        }
        // Brave answers 422 to a bad key, xAI 400, and Tavily has codes of its own for a spent plan.
        let blames_key = ["token", "api key"].iter().any(|word| said.to_lowercase().contains(word));
        let (code, hint) = match (status.as_u16(), self.key_variable) {
            (402 | 429 | 432 | 433, _) => (Code::ProviderQuota, "wait, or check the plan's limits".into()),
            (code, Some(name)) if matches!(code, 401 | 403) || (matches!(code, 400 | 422) && blames_key) => {
                (Code::ProviderAuth, format!("check the key in {name}"))
            }
            (400 | 422, _) => (Code::ProviderError, "change the request".into()),
            (500.., _) => (Code::ProviderError, "try again later".into()),
            _ => (Code::ProviderError, self.check_url()),
        };
        let said = if said.is_empty() { said } else { format!(": {}", one_line(head(&said, 300))) };
        let message = format!("{} answered {}{said}", self.label, http::status_line(status));
        Error::new(code, message).hint(hint).detail("status", status.as_u16())
    }
}
