//! `x_search`: posts on X, found and summed up by a model at xAI.

use std::sync::Arc;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::service::{SLOW, Service};
use super::{Part, Web};
use crate::error::{Code, Error, Result};
use crate::sync::unless_cancelled;
use crate::text::{count, head};
use crate::tools::{Output, Tool, ToolContext};

const MOST_HANDLES: usize = 20;
const QUERY_LIMIT: usize = 4000;
const ANSWER_LIMIT: u64 = 4 << 20;

pub struct XSearch(pub Arc<Web>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    query: String,
    /// Only posts by these accounts, at most 20.
    allowed_x_handles: Option<Vec<String>>,
    /// No posts by these. Not together with allowed_x_handles.
    excluded_x_handles: Option<Vec<String>>,
    /// YYYY-MM-DD.
    from_date: Option<String>,
    /// YYYY-MM-DD.
    to_date: Option<String>,
}

impl Tool for XSearch {
    type Args = Args;
    const NAME: &'static str = "x_search";
    const DESCRIPTION: &'static str = "Search posts on X (Twitter). Returns a summary with links to the posts.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.query.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        if args.query.trim().is_empty() || args.query.len() > QUERY_LIMIT {
            return Err(Error::invalid(format!("a query has 1 to {QUERY_LIMIT} bytes")).hint("ask one short question"));
        }
        let (web, settings) = (&*self.0, &self.0.settings.x_search);
        let input = json!([{"role": "user", "content": args.query}]);
        let mut request = json!({"model": settings.model, "input": input, "tools": [args.filters()?], "store": false});
        if let Some(effort) = &settings.reasoning_effort {
            request["reasoning"] = json!({"effort": effort});
        }
        let (base_url, key_variable) = (settings.base_url.as_str(), Some(settings.api_key_env.as_str()));
        let service = Service {
            web,
            label: "xAI",
            section: "x_search",
            base_url,
            key_variable,
            timeout: SLOW,
            limit: ANSWER_LIMIT,
        };
        let (answer, sources) = read(&unless_cancelled(&cx.cancel, service.post_json("responses", &request)).await?);
        if answer.trim().is_empty() {
            return Err(Error::new(Code::ProviderError, "xAI gave no answer").hint("try again, or with other words"));
        }
        let found = Part::first(cx, "X, through xAI", &format!("{answer}\n\n{}", sources.join("\n")));
        let caution = if sources.is_empty() { "\n[No post is cited, so this may not come from X at all.]" } else { "" };
        Ok(Output::ok(found.or_more(|_| "Narrow the search.".into()) + caution, count(sources.len(), "source")))
    }
}

impl Args {
    fn filters(&self) -> Result<Value> {
        let mut tool = json!({"type": "x_search"});
        let (allowed, excluded) = (handles(&self.allowed_x_handles)?, handles(&self.excluded_x_handles)?);
        match (allowed.is_empty(), excluded.is_empty()) {
            (true, true) => {}
            (false, true) => tool["allowed_x_handles"] = allowed.into(),
            (true, false) => tool["excluded_x_handles"] = excluded.into(),
            (false, false) => return Err(Error::invalid("handles are both allowed and excluded").hint("give one list")),
        }
        let (from, to) = (date(&self.from_date)?, date(&self.to_date)?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(Error::invalid("from_date is after to_date").hint("swap them"));
        }
        for (name, date) in [("from_date", from), ("to_date", to)] {
            date.inspect(|date| tool[name] = date.to_string().into());
        }
        Ok(tool)
    }
}

fn handles(typed: &Option<Vec<String>>) -> Result<Vec<&str>> {
    let handles: Vec<_> = typed.iter().flatten().map(|handle| handle.trim().trim_start_matches('@')).collect();
    if handles.len() > MOST_HANDLES {
        return Err(Error::invalid(format!("there are over {MOST_HANDLES} handles")).hint("split the search"));
    }
    Ok(handles)
}

fn date(typed: &Option<String>) -> Result<Option<Date>> {
    let Some(typed) = typed.as_deref().filter(|typed| !typed.is_empty()) else { return Ok(None) };
    let invalid = |_| Error::invalid(format!("`{}` is not a date", head(typed, 40))).hint("write it like 2026-01-31");
    typed.parse().map(Some).map_err(invalid)
}

/// The text of a response, and the addresses that it cites.
fn read(response: &Value) -> (String, Vec<String>) {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let parts = || {
        items(&response["output"]).flat_map(|item| items(&item["content"])).filter(|part| part["type"] == "output_text")
    };
    let cited = parts().flat_map(|part| items(&part["annotations"])).map(|note| &note["url"]);
    let mut seen = std::collections::HashSet::new();
    let sources = cited.chain(items(&response["citations"])).filter_map(Value::as_str).filter(|url| seen.insert(*url));
    (
        parts().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n\n"),
        sources.map(Into::into).collect(),
    )
}
