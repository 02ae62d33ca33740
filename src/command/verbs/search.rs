//! Web search providers.

use super::piped_secret;
use super::prelude::*;
use crate::config::{self, conceal_url, env_file};
use crate::engine::Settings;
use crate::tools::web::{Hit, SearchProvider, Web};

arguments! {
    /// List the web search providers.
    pub struct List {}

    /// Show whether a provider is ready. Nothing is sent to it.
    pub struct Status {
        /// Without it, the one in use.
        pub provider: Option<SearchProvider>,
    }

    /// Choose the provider that the agent searches with, unasked.
    pub struct Configure {
        /// The provider.
        pub provider: SearchProvider,
        /// Its address. SearXNG needs one.
        #[arg(long, value_name = "URL")]
        pub base_url: Option<String>,
        /// The variable that holds its API key.
        #[arg(long, value_name = "NAME")]
        pub api_key_env: Option<String>,
        /// Read its API key from standard input.
        #[arg(long, conflicts_with = "api_key")]
        pub api_key_stdin: bool,
        /// The API key itself. It shows in the process list, so prefer --api-key-stdin.
        #[arg(long, value_name = "KEY")]
        pub api_key: Option<String>,
        /// How many results a search returns, from 1 to 20.
        #[arg(long, value_name = "N")]
        pub max_results: Option<usize>,
    }

    /// Search the web.
    pub struct Query {
        /// What to search for.
        #[arg(required = true)]
        pub query: Vec<String>,
        /// Another provider than the one in use.
        #[arg(long)]
        pub provider: Option<SearchProvider>,
        /// How many results, from 1 to 20.
        #[arg(long, value_name = "N")]
        pub limit: Option<usize>,
    }
}

outputs! {
    pub struct Provider {
        pub id: SearchProvider,
        pub label: String,
        pub active: bool,
        pub ready: bool,
        pub base_url: Option<String>,
        pub key_variable: Option<String>,
        /// What it still lacks.
        pub problem: Option<Error>,
    }

    pub struct Listing {
        pub providers: Vec<Provider>,
    }

    pub struct Found {
        pub query: String,
        pub provider: SearchProvider,
        pub results: Vec<Hit>,
    }
}

impl Provider {
    fn new(web: &Web, id: SearchProvider) -> Self {
        let problem = web.check_search(id).err();
        Self {
            id,
            label: id.label().into(),
            active: id == web.search_provider(),
            ready: problem.is_none(),
            base_url: web.search_address(id).map(conceal_url),
            key_variable: web.search_key_variable(id).map(Into::into),
            problem,
        }
    }

    fn state(&self) -> &str {
        self.problem.as_ref().map_or("ready", |problem| &problem.message)
    }
}

impl Command for List {
    const SPEC: Spec = Spec::new("search list").reads().for_agent();
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let web = cx.engine.config(None)?.web();
        Ok(Listing { providers: SearchProvider::ALL.map(|id| Provider::new(&web, id)).into() })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        let rows = self.providers.iter().map(|provider| {
            let state = Cell::new(provider.state(), if provider.ready { Role::Success } else { Role::Muted });
            [Cell::plain(provider.id), Cell::plain(if provider.active { "yes" } else { "" }), state]
        });
        View::table([Column::Whole("PROVIDER"), Column::Whole("IN USE"), Column::Shrinks("STATE")], rows, "")
    }
}

impl Command for Status {
    const SPEC: Spec = Spec::new("search status").reads().for_agent();
    type Output = Provider;

    async fn run(self, cx: &Context) -> Result<Provider> {
        let web = cx.engine.config(None)?.web();
        Ok(Provider::new(&web, self.provider.unwrap_or(web.search_provider())))
    }
}

impl Present for Provider {
    fn view(&self) -> View {
        View::fields([
            ("Provider", Some(format!("{}{}", self.label, if self.active { ", in use" } else { "" }))),
            ("Address", self.base_url.clone()),
            ("Key", self.key_variable.clone()),
            ("State", Some(self.state().into())),
            ("Next", self.problem.as_ref().and_then(|problem| problem.hint.clone())),
        ])
    }
}

impl Command for Configure {
    const SPEC: Spec = Spec::new("search configure").secrets(&["apiKey"]).name("apiKeyEnv");
    type Output = Provider;

    fn gather(&mut self, console: &dyn Console) -> Result<()> {
        if self.api_key_stdin {
            self.api_key = Some(piped_secret(console, "API key: ")?);
        }
        Ok(())
    }

    /// A provider that could not search is not chosen, so the one before goes on working.
    async fn run(self, cx: &Context) -> Result<Provider> {
        let (folders, id, key) = (cx.engine.folders(), self.provider, self.api_key.as_deref().map(str::trim));
        let mut planned = cx.engine.config(None)?;
        let service = planned.settings.web.search_mut(id);
        service.base_url = self.base_url.clone().or(service.base_url.take());
        service.api_key_env = self.api_key_env.clone().or(service.api_key_env.take());
        planned.settings.search_max_results = self.max_results.unwrap_or(planned.settings.search_max_results);
        config::Schema::validate(&planned.settings)?;
        let web = planned.web();
        match (key, web.search_key_variable(id)) {
            (Some(""), _) => {
                return Err(Error::invalid("the API key is empty").hint("check the command that it comes from"));
            }
            (Some(_), None) => {
                return Err(Error::invalid(format!("{} takes no key", id.label()))
                    .hint("leave it out, or name a variable for a bearer token with --api-key-env"));
            }
            (Some(key), Some(name)) if web.search_address(id).is_some() => {
                _ = env_file::write(folders, name, Some(key))?
            }
            _ => web.check_search(id)?,
        }

        let (url_key, variable_key) = (format!("web.{id}.base_url"), format!("web.{id}.api_key_env"));
        let max_results = self.max_results.map(|count| count.to_string());
        let mut changes = vec![
            ("search_provider", Some(id.id())),
            ("search_max_results", max_results.as_deref()),
            (&url_key, self.base_url.as_deref()),
            (&variable_key, self.api_key_env.as_deref()),
        ];
        changes.retain(|(_, value)| value.is_some());
        config::apply::<Settings>(folders, &changes)?;
        Ok(Provider::new(&cx.engine.config(None)?.web(), id))
    }
}

impl Command for Query {
    // The agent has `web_search`, which marks what it finds as untrusted.
    const SPEC: Spec = Spec::new("search query").reads().shortcuts(&[("web", "-- {text}")]);
    type Output = Found;

    async fn run(self, cx: &Context) -> Result<Found> {
        let web = cx.engine.config(None)?.web();
        let (query, provider) = (self.query.join(" "), self.provider.unwrap_or(web.search_provider()));
        Ok(Found { results: web.search(provider, &query, self.limit).await?, query, provider })
    }
}

impl Present for Found {
    fn view(&self) -> View {
        if self.results.is_empty() {
            return View::muted("Nothing was found.");
        }
        let entry = |Hit { title, url, snippet }: &Hit| {
            View::Lines(vec![View::text(title), View::Text(vec![Span::new(url, Role::Accent)]), View::muted(snippet)])
        };
        View::Sections(self.results.iter().map(entry).collect())
    }
}
