//! Reads the chunks of a streamed reply. Null and absent fields mean the same throughout.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::calls::{Calls, Fragment};
use super::think::ThinkFilter;
use super::{REASONING_CONTENT, REASONING_DETAILS};
use crate::provider::catalogue::dollars;
use crate::provider::completion::Draft;
use crate::provider::failure::Failure;
use crate::provider::stream::{self, Events, Flow};
use crate::provider::{Replay, Stop, Usage};

/// About the memory that an entry of `reasoning_details` takes beyond its text.
const DETAIL_OVERHEAD: usize = 512;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Change>,
    /// The whole reply, from a server that does not stream.
    message: Option<Change>,
    finish_reason: Option<String>,
    /// Moonshot reports usage here.
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    /// Text, or from Mistral a list of parts.
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<Fragment>>,
}

#[derive(Default)]
pub struct Reader {
    think: ThinkFilter,
    calls: Calls,
    details: Vec<Map<String, Value>>,
    saw_reasoning_content: bool,
    refused: bool,
}

impl Events for Reader {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure> {
        if data.trim() == "[DONE]" {
            draft.stop.get_or_insert(Stop::Done);
            return Ok(Flow::End);
        }
        let Chunk { choices, mut usage, mut error } = stream::parse(data, draft.endpoint)?;
        let mut finish_reason = None;
        if let Some(choice) = choices.into_iter().flatten().next() {
            let whole = choice.message.filter(|_| draft.size() == 0);
            self.apply(choice.delta.or(whole).unwrap_or_default(), draft)?;
            (usage, error, finish_reason) = (usage.or(choice.usage), error.or(choice.error), choice.finish_reason);
        }
        if let Some(error) = error {
            return Err(Failure::in_stream(draft.endpoint, &error));
        }
        if let Some(usage) = usage {
            read_usage(&usage, draft);
        }
        draft.stop = match finish_reason.as_deref().unwrap_or_default() {
            "" => draft.stop,
            "length" | "model_length" | "max_tokens" => Some(Stop::Length),
            "content_filter" => Some(Stop::Refusal),
            reason @ ("error" | "network_error" | "insufficient_system_resource") => {
                return Err(Failure::broken_stream(format!("the server gave up on the reply: {reason}")));
            }
            _ => draft.stop.or(Some(Stop::Done)),
        };
        Ok(Flow::More)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.think.finish(draft)?;
        draft.reply.calls = self.calls.finish();
        draft.stop = draft.stop.map(|stop| if self.refused { Stop::Refusal } else { stop });
        let mut data = Map::new();
        if self.saw_reasoning_content {
            data.insert(REASONING_CONTENT.into(), true.into());
        }
        if !self.details.is_empty() {
            data.insert(REASONING_DETAILS.into(), self.details.drain(..).collect());
        }
        draft.reply.replay = (!data.is_empty()).then(|| Replay { origin: draft.endpoint.origin(), data: data.into() });
        Ok(())
    }
}

impl Reader {
    fn apply(&mut self, change: Change, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let reasoning_content = change.reasoning_content.filter(|text| !text.is_empty());
        self.saw_reasoning_content |= reasoning_content.is_some();
        // A server that sends both fields sends the same text in each.
        draft.reasoning(&reasoning_content.or(change.reasoning).unwrap_or_default())?;
        for detail in change.reasoning_details.into_iter().flatten() {
            self.push_detail(detail, draft)?;
        }
        self.think.push(change.content.as_str().unwrap_or_default(), draft)?;
        for part in change.content.as_array().into_iter().flatten() {
            for thought in part["thinking"].as_array().into_iter().flatten() {
                draft.reasoning(thought["text"].as_str().unwrap_or_default())?;
            }
            self.think.push(part["text"].as_str().unwrap_or_default(), draft)?;
        }
        if let Some(refusal) = change.refusal.filter(|text| !text.is_empty()) {
            self.refused = true;
            draft.text(&refusal)?;
        }
        change.tool_calls.into_iter().flatten().try_for_each(|fragment| self.calls.push(fragment, draft))
    }

    /// OpenRouter streams one block as many entries, and its signature covers the whole text, so they are joined.
    fn push_detail(&mut self, detail: Map<String, Value>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let continued = |last: &&mut Map<String, Value>| {
            let kind = detail.get("type").and_then(Value::as_str);
            matches!(kind, Some("reasoning.text" | "reasoning.summary"))
                && ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
                && last.get("signature").is_none_or(is_blank)
        };
        let Some(last) = self.details.last_mut().filter(continued) else {
            draft.grow(DETAIL_OVERHEAD + serde_json::to_string(&detail).map_or(0, |json| json.len()))?;
            self.details.push(detail);
            return Ok(());
        };
        for (key, value) in detail {
            match (last.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more)) if key == "text" || key == "summary" => {
                    draft.grow(more.len())?;
                    text.push_str(&more);
                }
                (Some(held), _) if !is_blank(held) => {}
                (_, value) => {
                    draft.grow(key.len() + value.to_string().len())?;
                    last.insert(key, value);
                }
            }
        }
        Ok(())
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn read_usage(usage: &Value, draft: &mut Draft<'_>) {
    let count = |paths: &[&str]| paths.iter().find_map(|path| usage.pointer(path)?.as_u64()).unwrap_or(0);
    let prompt = count(&["/prompt_tokens"]);
    let read = count(&["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"]);
    let written = count(&["/prompt_tokens_details/cache_write_tokens"]);
    let reported = Usage {
        input_tokens: prompt.saturating_sub(read).saturating_sub(written),
        // Gemini counts thinking in the total only, and bills it as output.
        output_tokens: count(&["/completion_tokens"]).max(count(&["/total_tokens"]).saturating_sub(prompt)),
        cache_read_tokens: read,
        cache_write_tokens: written,
        estimated: false,
    };
    if reported.context_tokens() > 0 {
        draft.usage = reported;
    }
    if let Some(cost) = dollars(&usage["cost"]) {
        // With the user's own upstream key, `cost` is only OpenRouter's fee.
        let upstream = dollars(&usage["cost_details"]["upstream_inference_cost"]).filter(|_| usage["is_byok"] == true);
        draft.billed_usd = cost.checked_add(upstream.unwrap_or_default());
    }
}
