//! What a tool is: typed arguments in, bounded text out.

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;

use super::ToolContext;
use crate::error::{Error, Result};
use crate::provider::{ToolSpec, ToolStatus};

pub trait Tool: Send + Sync + 'static {
    /// The doc comments on its fields are what the model reads.
    type Args: DeserializeOwned + JsonSchema + Send;
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// Read-only calls of one reply run at the same time.
    const READ_ONLY: bool;
    /// It runs nothing that could change a file outside its [`Self::writes`]. So undo does not take a change that is made
    /// while it waits for its own.
    const NAMES_ITS_WRITES: bool = false;

    /// The argument that identifies a call in its row: a path, a pattern, a command.
    fn subject(args: &Self::Args) -> String;

    /// The paths that a call writes, if it can change no others. Undo then covers them wherever they are.
    fn writes(_args: &Self::Args) -> Vec<String> {
        Vec::new()
    }

    /// An error goes back to the model as the result, with its hint. `Code::Denied` marks the call as denied.
    fn run(&self, args: Self::Args, cx: &ToolContext) -> impl Future<Output = Result<Output>> + Send;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub status: ToolStatus,
    /// For the model. Past the call's `output_limit`, it is stored and the model gets its start and end.
    pub text: String,
    /// For people, in a few words: "42 lines", "+2 -1", "exit 1".
    pub summary: String,
    /// The subagents that ran, for people to open.
    pub subagents: Vec<crate::sessions::Subagent>,
    /// A unified diff of what changed.
    pub diff: Option<String>,
    /// The files that were read or changed, so that the instructions of their folders can be loaded.
    pub paths: Vec<std::path::PathBuf>,
}

impl Output {
    pub fn ok(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            status: ToolStatus::Ok,
            text: text.into(),
            summary: summary.into(),
            subagents: Vec::new(),
            diff: None,
            paths: Vec::new(),
        }
    }
}

/// A [`Tool`] behind a pointer, taking its arguments as JSON text.
pub trait AnyTool: Send + Sync {
    fn name(&self) -> &str;
    fn spec(&self) -> ToolSpec;
    fn read_only(&self) -> bool;
    /// `None` when the arguments are not valid.
    fn subject(&self, arguments: &str) -> Option<String>;
    fn writes(&self, _arguments: &str) -> Vec<String> {
        Vec::new()
    }
    fn names_its_writes(&self) -> bool {
        false
    }
    fn call<'a>(&'a self, arguments: &'a str, cx: &'a ToolContext) -> BoxFuture<'a, Result<Output>>;
}

impl<T: Tool> AnyTool for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn spec(&self) -> ToolSpec {
        ToolSpec { name: T::NAME.into(), description: T::DESCRIPTION.into(), parameters: parameters::<T::Args>() }
    }

    fn read_only(&self) -> bool {
        T::READ_ONLY
    }

    fn subject(&self, arguments: &str) -> Option<String> {
        parse(T::NAME, arguments).ok().map(|args| T::subject(&args))
    }

    fn writes(&self, arguments: &str) -> Vec<String> {
        parse(T::NAME, arguments).map(|args| T::writes(&args)).unwrap_or_default()
    }

    fn names_its_writes(&self) -> bool {
        T::NAMES_ITS_WRITES
    }

    fn call<'a>(&'a self, arguments: &'a str, cx: &'a ToolContext) -> BoxFuture<'a, Result<Output>> {
        Box::pin(async move { self.run(parse(T::NAME, arguments)?, cx).await })
    }
}

pub fn parse<A: DeserializeOwned>(tool: &str, arguments: &str) -> Result<A> {
    serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }).map_err(|cause| {
        Error::invalid(format!("the arguments for {tool} are not valid, so nothing was run: {cause}"))
            .hint("call it again with one complete JSON object that matches its parameters")
    })
}

/// The smallest schema that every provider accepts: no titles, formats or nullable unions.
pub(super) fn parameters<A: JsonSchema>() -> serde_json::Value {
    let simplify = RecursiveTransform(|schema: &mut schemars::Schema| {
        for noise in ["title", "format", "minimum", "default"] {
            schema.remove(noise);
        }
        if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            schema.insert("type".into(), kind);
        }
    });
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    settings.with_transform(simplify).into_generator().into_root_schema_for::<A>().to_value()
}
