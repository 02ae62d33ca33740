//! Tool calls that a model wrote into its text because the server did not parse them.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Message, Request, ToolCall, ToolSpec};

const FENCE: &str = "```";
const MOST_CALLS: usize = 64;

pub(super) struct Written {
    /// The text before the calls.
    pub prose: String,
    pub calls: Vec<ToolCall>,
}

/// Finds calls of offered tools that end the reply in tags, or that are the whole reply as JSON.
pub(super) fn find(text: &str, request: Request<'_>) -> Option<Written> {
    let start = ["<tool_call>", "<function="].iter().filter_map(|tag| text.find(tag)).min();
    let (prose, markup) = text.split_at_checked(start.unwrap_or(0))?;
    // Inside a code block, a tag is an example.
    if prose.matches(FENCE).count() % 2 == 1 {
        return None;
    }
    let sources: Vec<_> = match start {
        Some(_) => markup.split("<tool_call>").flat_map(|part| part.split("</tool_call>")).collect(),
        None => vec![unfenced(markup.trim())],
    };
    let sources = sources.into_iter().flat_map(|part| part.split_inclusive("</function>"));
    let mut calls = Vec::new();
    for source in sources.map(str::trim).filter(|source| !source.is_empty()) {
        let call = from_json(source).or_else(|| from_xml(source, request.tools))?;
        let offered = request.tools.iter().any(|tool| tool.name == call.name);
        // A model that repeats a file or a web page must not thereby run what it says.
        let quoted = |message: &Message| matches!(message, Message::Tool(result) if result.output.contains(source));
        if !offered || calls.len() == MOST_CALLS || request.messages.iter().any(quoted) {
            return None;
        }
        calls.push(call);
    }
    (!calls.is_empty()).then(|| Written { prose: prose.trim_end().into(), calls })
}

fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix(FENCE).and_then(|rest| rest.strip_suffix(FENCE));
    inside.map_or(text, |inside| inside.trim_start_matches("json"))
}

fn call(name: &str, arguments: Map<String, Value>) -> ToolCall {
    ToolCall { name: name.into(), arguments: Value::Object(arguments).to_string(), ..ToolCall::default() }
}

fn from_json(source: &str) -> Option<ToolCall> {
    #[derive(Deserialize)]
    struct Json {
        name: String,
        #[serde(alias = "parameters")]
        arguments: Map<String, Value>,
    }
    serde_json::from_str(source).ok().map(|json: Json| call(&json.name, json.arguments))
}

/// `<function=NAME><parameter=KEY>VALUE</parameter></function>`, where only the schema says what type a value has.
fn from_xml(source: &str, tools: &[ToolSpec]) -> Option<ToolCall> {
    let (name, mut rest) = source.strip_prefix("<function=")?.strip_suffix("</function>")?.split_once('>')?;
    let schema = &tools.iter().find(|tool| tool.name == name)?.parameters["properties"];
    let mut arguments = Map::new();
    while !rest.trim_start().is_empty() {
        let (parameter, after) = rest.trim_start().strip_prefix("<parameter=")?.split_once("</parameter>")?;
        let (key, value) = parameter.split_once('>')?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let is_text = schema[key]["type"].to_string().contains("string");
        let typed = serde_json::from_str(value).ok().filter(|_| !is_text);
        arguments.insert(key.into(), typed.unwrap_or_else(|| value.into()));
        rest = after;
    }
    Some(call(name, arguments))
}
