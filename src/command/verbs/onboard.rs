//! Setting up a provider and a model.

use super::piped_secret;
use super::prelude::*;
use crate::engine::{Config, Settings};
use crate::ops::onboard::{self, Choice};
use crate::provider::{Endpoint, LocalServer, ModelInfo, providers};
use crate::usage::{self, Spend, Usd, listing};
use crate::view::units;

arguments! {
    /// Choose a provider and a model, prove them with one call, and save them.
    ///
    /// With no options, a terminal shows the set-up card. A script gets the provider that is already configured, or
    /// whose key is in the environment, or else a local server.
    pub struct Onboard {
        #[command(flatten)]
        #[serde(flatten)]
        pub choice: Choice,
        /// Read the API key from standard input.
        #[arg(long, conflicts_with_all = ["api_key", "api_key_env"])]
        pub api_key_stdin: bool,
        /// The model. Without it, the provider's default or the server's only one.
        #[arg(long)]
        pub model: Option<String>,
        #[arg(skip)]
        pub show_card: bool,
    }

    /// Look for a local model server, and list the providers that take a key.
    pub struct Scan {}

    /// List a provider's models, and remember their context windows and prices.
    pub struct Models {
        #[command(flatten)]
        #[serde(flatten)]
        pub choice: Choice,
    }
}

outputs! {
    #[serde(tag = "status", rename_all_fields = "camelCase")]
    pub enum Onboarded {
        Ok { provider: String, model: String, key_variable: Option<String> },
        Interactive,
    }

    pub struct Options {
        pub servers: Vec<LocalServer>,
        pub providers: Vec<Provider>,
    }

    pub struct Provider {
        pub id: String,
        pub label: String,
        pub key_variable: Option<String>,
        pub has_key: bool,
        /// It has no usual address.
        pub needs_url: bool,
        pub default_model: Option<String>,
    }

    pub struct Catalogue {
        pub provider: String,
        pub models: Vec<ModelInfo>,
    }
}

impl Command for Onboard {
    const SPEC: Spec = Spec::new("onboard").secrets(&["apiKey"]).name("apiKeyEnv");
    type Output = Onboarded;

    fn gather(&mut self, console: &dyn Console) -> Result<()> {
        if self.api_key_stdin {
            self.choice.api_key = Some(piped_secret(console, "API key: ")?);
        }
        self.show_card = console.is_attended() && self.choice == Choice::default() && self.model.is_none();
        Ok(())
    }

    async fn run(mut self, cx: &Context) -> Result<Onboarded> {
        if self.show_card {
            return Ok(Onboarded::Interactive);
        }
        let (client, store) = (cx.engine.models(), cx.engine.store()?);
        if cx.engine.folders().has_named_config() {
            crate::config::create_if_missing(cx.engine.folders())?;
        }
        let Config { settings, env } = cx.engine.config(None)?;
        // A provider that the file names is reported when it fails, never replaced.
        let is_chosen =
            self.choice != Choice::default() || settings.llm.provider.is_some() || settings.llm.base_url.is_some();
        if !is_chosen && Endpoint::resolve_for_listing(&settings.llm, &env).is_err() {
            let server = client.find_local(&settings.local_servers).await.into_iter().next().ok_or_else(|| {
                Error::new(Code::NotConfigured, "found no API key in the environment and no local model server")
                    .hint("pass --provider ID with --api-key-stdin, or --base-url URL; `agentos onboard scan` lists providers")
            })?;
            self.choice = Choice::local(&server);
        }
        let llm = self.choice.over(&settings.llm, &settings.local_servers)?;
        let server = Endpoint::resolve_for_listing(&llm, &env)?;
        let listed = client.list_models(&server).await;
        let model = match self.model.or(llm.model.clone()) {
            Some(model) => model,
            None => onboard::obvious_model(&server.provider, &listed)?,
        };
        let endpoint = Endpoint::resolve(&llm, &env, Some(&model))?;
        let proof = onboard::prove(client, &endpoint).await?;
        // Some servers have no listing; the call above is the proof.
        listed.iter().try_for_each(|models| listing::remember(&store, &endpoint, models))?;
        let cost = proof.billed_usd.or(listing::model_info(&store, &endpoint)?.cost(&proof.usage));
        store
            .write(|db| usage::record(db, None, &endpoint, &Spend { tokens: proof.usage, cost_usd: cost.map(Usd) }))?;
        let key_variable =
            onboard::save::<Settings>(cx.engine.folders(), &env, &self.choice, &settings.llm, &llm, &endpoint)?;
        Ok(Onboarded::Ok { provider: endpoint.provider, model, key_variable })
    }
}

impl Present for Onboarded {
    fn view(&self) -> View {
        let Self::Ok { provider, model, key_variable } = self else { return View::Sections(Vec::new()) };
        let key = key_variable.as_ref().map(|name| format!(" The key is stored as {name}.")).unwrap_or_default();
        View::done(format!("{model} on {provider} answered, and is now your model.{key}"))
    }

    fn action(&self) -> Option<Action> {
        (*self == Self::Interactive).then_some(Action::OpenSetup)
    }
}

impl Command for Scan {
    const SPEC: Spec = Spec::new("onboard scan").reads();
    type Output = Options;

    async fn run(self, cx: &Context) -> Result<Options> {
        let Config { settings, env } = cx.engine.config(None)?;
        let providers = providers().iter().filter(|known| !known.local).map(|known| Provider {
            id: known.id.clone(),
            label: known.label.clone(),
            key_variable: known.key_env.clone(),
            has_key: known.key_env.as_deref().and_then(|name| env.get(name)).is_some(),
            needs_url: known.base_url.is_none(),
            default_model: known.default_model.clone(),
        });
        Ok(Options {
            providers: providers.collect(),
            servers: cx.engine.models().find_local(&settings.local_servers).await,
        })
    }
}

impl Provider {
    /// What it has or needs, in a few words.
    pub fn state(&self) -> String {
        match &self.key_variable {
            Some(name) if self.has_key => format!("{name} is set"),
            _ if self.needs_url => "needs an address".into(),
            _ => "needs a key".into(),
        }
    }
}

impl Present for Options {
    fn view(&self) -> View {
        let running = self.servers.iter().map(|server| {
            let state = format!("running, {}", crate::text::count(server.models.len(), "model"));
            [Cell::plain(&server.provider), Cell::muted(&server.label), Cell::new(state, Role::Success)]
        });
        let keyed = self.providers.iter().map(|known| {
            [
                Cell::plain(&known.id),
                Cell::muted(&known.label),
                Cell::new(known.state(), if known.has_key { Role::Success } else { Role::Muted }),
            ]
        });
        View::table(
            [Column::Whole("PROVIDER"), Column::Shrinks("NAME"), Column::Shrinks("STATE")],
            running.chain(keyed),
            "",
        )
    }
}

impl Command for Models {
    const SPEC: Spec =
        Spec::new("models list").secrets(&["apiKey"]).name("apiKeyEnv").shortcuts(&[("models", "{args}")]);
    type Output = Catalogue;

    async fn run(self, cx: &Context) -> Result<Catalogue> {
        let Config { settings, env } = cx.engine.config(None)?;
        let mut endpoint =
            Endpoint::resolve_for_listing(&self.choice.over(&settings.llm, &settings.local_servers)?, &env)?;
        let listed = cx.engine.models().list_models(&endpoint).await?;
        listing::remember(&cx.engine.store()?, &endpoint, &listed)?;
        let provider = endpoint.provider.clone();
        let completed = listed.into_iter().map(|model| {
            endpoint.model.clone_from(&model.id);
            model.or(crate::provider::catalogue_entry(&endpoint))
        });
        Ok(Catalogue { provider, models: completed.collect() })
    }
}

impl Present for Catalogue {
    fn view(&self) -> View {
        let rows = self.models.iter().map(|model| {
            let per_million =
                |usage| Cell::muted(model.cost(&usage).map(|cost| Usd(cost).to_string()).unwrap_or_default());
            [
                Cell::plain(&model.id),
                Cell::muted(model.context_window.map(units::tokens).unwrap_or_default()),
                per_million(crate::provider::Usage { input_tokens: 1_000_000, ..Default::default() }),
                per_million(crate::provider::Usage { output_tokens: 1_000_000, ..Default::default() }),
            ]
        });
        let columns =
            [Column::Whole("MODEL"), Column::Number("CONTEXT"), Column::Number("IN/M"), Column::Number("OUT/M")];
        View::table(columns, rows, "The provider lists no models.")
    }
}
