//! What fills the context window, and making room in it.

use super::prelude::*;
use crate::agent::fixed::{tokens_in, tool_bytes};
use crate::provider::{Endpoint, Usage};
use crate::sessions::Compaction;
use crate::text::count;
use crate::tools::{Profile, Toolbox};
use crate::usage::Usd;
use crate::view::units;

const DEFAULT_TOP: usize = 10;
const FOCUS_LIMIT: usize = 2000;

arguments! {
    /// Show what every request carries before the conversation starts.
    ///
    /// Tokens are estimated, at four bytes each. No model is called.
    pub struct Price {
        /// How many of the largest tools to list [default: 10].
        #[arg(long, value_name = "N")]
        pub top: Option<usize>,
    }

    /// Summarise a session's older steps, to free its context window.
    ///
    /// The transcript keeps everything. If the model fails, a list of the latest steps takes the summary's place.
    pub struct Compact {
        /// A key, a name or the start of either.
        pub session: String,
        /// What the summary should keep above all.
        pub focus: Vec<String>,
    }
}

outputs! {
    pub struct Priced {
        pub total_bytes: usize,
        pub total_tokens: u64,
        pub model: Option<String>,
        pub context_window: Option<u64>,
        /// For one request that finds nothing in the provider's cache.
        pub cost_usd: Option<Usd>,
        pub profile: Profile,
        pub sections: Vec<Part>,
        pub largest_tools: Vec<Part>,
        /// These cost only their names until `tool_search` loads them.
        pub deferred_tools: Vec<String>,
        pub profiles: Vec<ProfilePrice>,
    }

    pub struct Part {
        pub name: String,
        pub bytes: usize,
        pub tokens: u64,
    }

    pub struct ProfilePrice {
        pub name: Profile,
        pub tools: usize,
        pub deferred_tools: usize,
        /// Of the whole fixed request under this profile.
        pub tokens: u64,
    }

    pub struct Compacted {
        pub key: String,
        /// Null when there was nothing to compact.
        pub compaction: Option<Compaction>,
    }
}

impl Part {
    fn new(name: impl Into<String>, bytes: usize) -> Self {
        Self { name: name.into(), bytes, tokens: tokens_in(bytes) }
    }
}

fn tool_parts(tools: &Toolbox) -> Vec<Part> {
    tools.in_request().iter().map(|tool| Part::new(tool.name(), tool_bytes(&tool.spec()))).collect()
}

fn total(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.bytes).sum()
}

impl Command for Price {
    const SPEC: Spec = Spec::new("context").reads().for_agent();
    type Output = Priced;

    async fn run(self, cx: &Context) -> Result<Priced> {
        let (engine, workspace) = (&cx.engine, cx.workspace(None)?);
        let config = engine.config(Some(&workspace))?;
        let (system, profile) = (engine.system_size(&workspace, &config)?, config.settings.tools.profile);
        let (mut profiles, mut tools) = (Vec::new(), Toolbox::default());
        for name in Profile::ALL {
            let its_tools = engine.tools_under(name, &workspace, &config).await?;
            let parts = tool_parts(&its_tools);
            let tokens = tokens_in(system.total() + total(&parts));
            profiles.push(ProfilePrice {
                name,
                tools: parts.len(),
                deferred_tools: its_tools.deferred().count(),
                tokens,
            });
            if name == profile {
                tools = its_tools;
            }
        }

        let mut largest_tools = tool_parts(&tools);
        let mut sections = vec![Part::new("system prompt", system.own)];
        sections.extend(system.files.iter().map(|(path, bytes)| Part::new(path, *bytes)));
        sections.push(Part::new("tools", total(&largest_tools)));
        largest_tools.sort_by_key(|tool| std::cmp::Reverse(tool.bytes));
        largest_tools.truncate(self.top.unwrap_or(DEFAULT_TOP));

        let total_tokens = tokens_in(total(&sections));
        let endpoint = Endpoint::resolve(&config.settings.llm, &config.env, None).ok();
        let model =
            endpoint.as_ref().map(|endpoint| engine.model_info(endpoint, &config)).transpose()?.unwrap_or_default();
        Ok(Priced {
            total_bytes: total(&sections),
            total_tokens,
            model: endpoint.map(|endpoint| endpoint.model),
            context_window: model.context_window,
            cost_usd: model.cost(&Usage { input_tokens: total_tokens, ..Usage::default() }).map(Usd),
            profile,
            sections,
            largest_tools,
            deferred_tools: tools.deferred().map(Into::into).collect(),
            profiles,
        })
    }
}

impl Present for Priced {
    fn view(&self) -> View {
        use Column::*;
        let share =
            |window| format!("{} tokens, {}% of it used", units::tokens(window), self.total_tokens * 100 / window);
        let header = View::fields([
            ("Every request", Some(format!("about {} tokens", self.total_tokens))),
            ("Model", self.model.clone()),
            ("Window", self.context_window.filter(|window| *window > 0).map(share)),
            ("Cost", self.cost_usd.map(|cost| format!("{cost} a request, uncached"))),
            ("On demand", Some(self.deferred_tools.len()).filter(|n| *n > 0).map(|n| count(n, "more tool"))),
        ]);
        let parts = |title, parts: &[Part]| {
            let row = |part: &Part| [Cell::plain(&part.name), Cell::plain(part.tokens), Cell::muted(part.bytes)];
            View::table([Shrinks(title), Number("TOKENS"), Number("BYTES")], parts.iter().map(row), "No tools.")
        };
        let profiles = self.profiles.iter().map(|price| {
            let change = match i128::from(price.tokens) - i128::from(self.total_tokens) {
                _ if price.name == self.profile => Cell::new("in use", Role::Accent),
                change => Cell::plain(format!("{change:+}")),
            };
            let (tools, deferred) = (Cell::muted(price.tools), Cell::muted(price.deferred_tools));
            [Cell::plain(price.name), Cell::plain(price.tokens), change, tools, deferred]
        });
        let columns = [Whole("PROFILE"), Number("TOKENS"), Number("CHANGE"), Number("TOOLS"), Number("ON DEMAND")];
        View::Sections(vec![
            header,
            parts("PART", &self.sections),
            parts("TOOL", &self.largest_tools),
            View::table(columns, profiles, ""),
            View::muted("Choose one with `agentos config set tools.profile NAME`."),
        ])
    }
}

impl Command for Compact {
    const SPEC: Spec =
        Spec::new("sessions compact").private(&["focus"]).shortcuts(&[("compact", "{session} -- {text}")]);
    type Output = Compacted;

    async fn run(self, cx: &Context) -> Result<Compacted> {
        let (session, focus) = (cx.session(&self.session)?, self.focus.join(" "));
        if focus.len() > FOCUS_LIMIT {
            return Err(Error::new(Code::TooLarge, format!("the focus is over the limit of {FOCUS_LIMIT} bytes"))
                .hint("say what matters in a sentence or two"));
        }
        Ok(Compacted { compaction: cx.engine.compact(&session, focus.trim()).await?, key: session.key })
    }
}

impl Present for Compacted {
    /// What happened has come as an event already.
    fn view(&self) -> View {
        self.compaction
            .as_ref()
            .map_or(View::muted("There is nothing to compact."), |done| View::Markdown(done.summary.clone()))
    }
}
