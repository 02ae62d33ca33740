//! DuckDuckGo has no search API, so its page for browsers without scripts is read.

use htmd::node::Node;
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;

use super::Hit;
use crate::error::{Code, Error, Result};
use crate::tools::web::read::html::{outermost, parse, text_of};
use crate::tools::web::service::Service;

pub async fn search(service: &Service<'_>, query: &str) -> Result<Vec<Hit>> {
    let url = service.url("html/")?;
    let mut form = url.clone();
    form.query_pairs_mut().clear().append_pair("q", query);
    let form = form.query().unwrap_or_default().to_owned();
    let asking = service.call(url.clone(), |client, url| {
        service.signed(client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form))
    });
    let page = asking.await?;
    let tree = parse(&String::from_utf8_lossy(&page))?;
    let root = tree.root();
    let results = outermost(&root, class("result"));
    let hits: Vec<_> =
        results.iter().filter(|result| !class("result--ad")(result)).filter_map(|result| hit(result, &url)).collect();
    if !hits.is_empty() || root.find(class("no-results")).is_some() {
        return Ok(hits);
    }
    if root.find(class("anomaly-modal__title")).is_some() {
        return Err(Error::new(Code::ProviderQuota, "DuckDuckGo wants proof that a person is searching")
            .hint("wait a while, or choose another provider with `agentos search configure`"));
    }
    Err(service.unexpected())
}

fn class(name: &str) -> impl Fn(&Node) -> bool {
    move |node| node.attr("class").is_some_and(|classes| classes.split_whitespace().any(|class| class == name))
}

fn hit(result: &Node, page: &Url) -> Option<Hit> {
    let link = result.find(class("result__a"))?;
    let url = page.join(&link.attr("href")?).ok()?;
    // Some links lead through DuckDuckGo, with the real address as a parameter.
    let real = url.query_pairs().find(|(name, _)| name == "uddg").map(|(_, real)| real);
    let snippet = result.find(class("result__snippet")).map(|snippet| text_of(&snippet));
    Hit::new(&text_of(&link), real.as_deref().unwrap_or(url.as_str()), &snippet.unwrap_or_default())
}
