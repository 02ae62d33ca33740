//! The tools of one turn. Most stay out of the request until `tool_search` loads them, which keeps it small.

use std::sync::Mutex;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{parameters, parse};
use super::{AnyTool, Output, Profile, ToolContext};
use crate::error::{Code, Error, Result};
use crate::provider::ToolSpec;
use crate::sync::lock;
use crate::text::{did_you_mean, head};

/// Models also write a query as `select:a,b` or as a JSON list.
const SEPARATORS: [char; 10] = [' ', '\t', '\n', ',', ':', '"', '\'', '`', '[', ']'];
const SEARCH: &str = "tool_search";
/// How many tools a search by keyword loads.
const BEST_MATCHES: usize = 5;
/// The room for the names of deferred tools in the request. The others are found by keyword.
const NAMES_ROOM: usize = 1200;

#[derive(Default)]
pub struct Toolbox {
    offered: Vec<Box<dyn AnyTool>>,
    search: Search,
}

#[derive(Default)]
struct Search {
    deferred: Vec<Box<dyn AnyTool>>,
    /// Indexes, in the order of loading, so that a request only ever grows at the end of its tools.
    loaded: Mutex<Vec<usize>>,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// Tool names, or keywords.
    query: String,
}

impl Toolbox {
    pub fn new(offered: Vec<Box<dyn AnyTool>>, deferred: Vec<Box<dyn AnyTool>>) -> Self {
        Self { offered, search: Search { deferred, loaded: Mutex::default() } }
    }

    pub fn with(mut self, offered: Vec<Box<dyn AnyTool>>, deferred: Vec<Box<dyn AnyTool>>) -> Self {
        self.offered.extend(offered);
        self.search.deferred.extend(deferred);
        self
    }

    /// Without the tools that `profile` lacks, which can then be neither loaded nor called.
    pub fn within(self, profile: Profile) -> Self {
        let members =
            |tools: Vec<Box<dyn AnyTool>>| tools.into_iter().filter(|tool| profile.has(tool.name())).collect();
        Self::new(members(self.offered), members(self.search.deferred))
    }

    /// The names of the tools that load on demand.
    pub fn deferred(&self) -> impl Iterator<Item = &str> {
        self.search.deferred.iter().map(|tool| tool.name())
    }

    /// What the next request offers.
    pub fn in_request(&self) -> Vec<&dyn AnyTool> {
        let Search { deferred, loaded } = &self.search;
        let search = (!deferred.is_empty()).then_some(&self.search as &dyn AnyTool);
        let loaded: Vec<_> = lock(loaded).iter().filter_map(|index| deferred.get(*index)).map(Box::as_ref).collect();
        self.offered.iter().map(Box::as_ref).chain(search).chain(loaded).collect()
    }

    /// A deferred tool that is called by its name is loaded on the spot.
    pub fn get(&self, name: &str) -> Result<&dyn AnyTool> {
        self.search.load(self.search.position(name));
        let tools = self.in_request();
        tools.iter().copied().find(|tool| tool.name() == name).ok_or_else(|| {
            let names = tools.iter().copied().chain(self.search.deferred.iter().map(Box::as_ref)).map(AnyTool::name);
            let hint = did_you_mean(name, names, "use only the tools you were given");
            Error::new(Code::NotFound, format!("there is no tool `{}`", head(name, 100))).hint(hint)
        })
    }

    /// Loads again what an earlier call in the transcript loaded.
    pub fn recall(&self, name: &str, subject: &str) {
        self.search.load(if name == SEARCH {
            self.search.matches(subject)
        } else {
            self.search.position(name).into_iter().collect()
        });
    }
}

impl Search {
    fn position(&self, name: &str) -> Option<usize> {
        self.deferred.iter().position(|tool| tool.name() == name)
    }

    fn load(&self, indexes: impl IntoIterator<Item = usize>) {
        let mut loaded = lock(&self.loaded);
        for index in indexes {
            if !loaded.contains(&index) {
                loaded.push(index);
            }
        }
    }

    /// The tools that `query` names, or else those that hold most of its words.
    fn matches(&self, query: &str) -> Vec<usize> {
        let words: Vec<_> = head(query, 500).split(SEPARATORS).filter(|word| !word.is_empty()).collect();
        let named: Vec<_> = words.iter().filter_map(|word| self.position(word)).collect();
        if !named.is_empty() {
            return named;
        }
        let words: Vec<_> = words.iter().filter(|word| word.len() > 2).map(|word| word.to_lowercase()).collect();
        let score = |tool: &dyn AnyTool| {
            let (name, description) = (tool.name().to_lowercase(), tool.spec().description.to_lowercase());
            words
                .iter()
                .map(|word| 3 * usize::from(name.contains(word)) + usize::from(description.contains(word)))
                .sum()
        };
        let mut scored: Vec<(usize, usize)> =
            self.deferred.iter().map(|tool| score(tool.as_ref())).enumerate().collect();
        scored.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
        scored.into_iter().take_while(|(_, score)| *score > 0).take(BEST_MATCHES).map(|(index, _)| index).collect()
    }

    fn names(&self, indexes: impl IntoIterator<Item = usize>) -> String {
        indexes
            .into_iter()
            .filter_map(|index| self.deferred.get(index))
            .map(|tool| tool.name())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl AnyTool for Search {
    fn name(&self) -> &str {
        SEARCH
    }

    fn spec(&self) -> ToolSpec {
        let all = self.names(0..self.deferred.len());
        let names = match head(&all, NAMES_ROOM).rsplit_once(", ").filter(|_| all.len() > NAMES_ROOM) {
            Some((first, _)) => format!("{first}, and more"),
            None => all,
        };
        let description = format!("Load more tools, to call in your next step. There are: {names}.");
        ToolSpec { name: SEARCH.into(), description, parameters: parameters::<SearchArgs>() }
    }

    fn read_only(&self) -> bool {
        true
    }

    fn subject(&self, arguments: &str) -> Option<String> {
        parse::<SearchArgs>(SEARCH, arguments).ok().map(|args| args.query)
    }

    fn call<'a>(&'a self, arguments: &'a str, _: &'a ToolContext) -> BoxFuture<'a, Result<Output>> {
        Box::pin(async move {
            let found = self.matches(&parse::<SearchArgs>(SEARCH, arguments)?.query);
            if found.is_empty() {
                return Err(
                    Error::new(Code::NotFound, "no tool matches").hint("try a name from the list, or other words")
                );
            }
            self.load(found.iter().copied());
            let names = self.names(found);
            Ok(Output::ok(format!("You can now call: {names}"), names))
        })
    }
}
