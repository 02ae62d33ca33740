//! Reading and changing `config.toml`.

use serde_json::Value;

use super::prelude::*;
use crate::config::{self, Key, Secrets, conceal, conceal_url};
use crate::engine::Settings;

arguments! {
    /// Show one setting, a section, or all. Secrets are masked.
    pub struct Get {
        /// A key such as llm.model, or a section such as llm.
        pub key: Option<String>,
    }

    /// Change one setting. It applies at once, and the rest of the file stays as it is.
    pub struct Set {
        /// A key such as llm.model.
        pub key: String,
        /// For a list, items with commas between them.
        #[arg(allow_negative_numbers = true)]
        pub value: String,
    }

    /// Return a setting to its default.
    pub struct Unset {
        /// A key such as llm.model.
        pub key: String,
    }

    /// Show where the config file is.
    pub struct Paths {}

    /// Open the config file in $VISUAL or $EDITOR.
    pub struct Edit {}
}

outputs! {
    pub struct Setting {
        pub key: String,
        pub value: Value,
        pub description: String,
    }

    #[serde(untagged)]
    pub enum Found {
        One(Setting),
        Many { settings: Vec<Setting> },
    }

    pub struct Changed {
        pub key: String,
        /// As it was typed; null for a return to the default.
        pub value: Option<String>,
    }

    pub struct Places {
        pub path: PathBuf,
        pub config_folder: PathBuf,
        pub data_folder: PathBuf,
        pub cache_folder: PathBuf,
    }

    pub struct Editing {
        pub path: PathBuf,
    }
}

fn concealed(key: &Key, text: &str, secrets: &Secrets) -> String {
    if key.is_secret() { conceal(text) } else { conceal_url(&secrets.mask(text)) }
}

/// A secret can reach any text through `${NAME}`.
fn masked(key: &Key, value: &Value, secrets: &Secrets) -> Value {
    match value {
        Value::String(text) => concealed(key, text, secrets).into(),
        Value::Array(items) => items.iter().map(|item| masked(key, item, secrets)).collect(),
        Value::Object(map) => map.iter().map(|(name, item)| (name.clone(), masked(key, item, secrets))).collect(),
        other => other.clone(),
    }
}

impl Command for Get {
    const SPEC: Spec = Spec::new("config get").reads().for_agent();
    type Output = Found;

    async fn run(self, cx: &Context) -> Result<Found> {
        let loaded = cx.engine.config(None)?;
        let (values, secrets) = (serde_json::to_value(&loaded.settings).map_err(Error::internal)?, loaded.secrets());
        let setting = |key: Key| {
            let value = masked(&key, config::lookup(&values, &key.name), &secrets);
            Setting { key: key.name, value, description: key.description }
        };
        let section = self.key.as_ref().map(|key| format!("{key}.")).unwrap_or_default();
        let settings: Vec<_> =
            config::keys::<Settings>().into_iter().filter(|key| key.name.starts_with(&section)).map(setting).collect();
        match self.key {
            Some(key) if settings.is_empty() => Ok(Found::One(setting(config::find_key::<Settings>(&key)?))),
            _ => Ok(Found::Many { settings }),
        }
    }
}

impl Present for Found {
    fn view(&self) -> View {
        let shown = |setting: &Setting| match &setting.value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        match self {
            Self::One(setting) => View::Verbatim(shown(setting)),
            Self::Many { settings } => {
                View::Fields(settings.iter().map(|setting| (setting.key.clone(), shown(setting))).collect())
            }
        }
    }
}

impl Command for Set {
    const SPEC: Spec = Spec::new("config set").name("key").private(&["value"]);
    type Output = Changed;

    async fn run(self, cx: &Context) -> Result<Changed> {
        let key = config::find_key::<Settings>(&self.key)?;
        if ["****", "[secret:"].iter().any(|mask| self.value.contains(mask)) {
            return Err(Error::invalid(format!("Invalid value for {}: this is a masked secret", self.key))
                .hint("give the real value"));
        }
        config::apply::<Settings>(cx.engine.folders(), &[(&self.key, Some(&self.value))])?;
        let shown = concealed(&key, &self.value, &cx.engine.secrets());
        // A secret that was set under the wrong key can leave the file again, but not the audit trail.
        if !key.is_secret() && !config::looks_like_token(&shown) {
            cx.note("value", &shown);
        }
        Ok(Changed { value: Some(shown), key: self.key })
    }
}

impl Command for Unset {
    const SPEC: Spec = Spec::new("config unset").name("key");
    type Output = Changed;

    async fn run(self, cx: &Context) -> Result<Changed> {
        config::apply::<Settings>(cx.engine.folders(), &[(&self.key, None)])?;
        Ok(Changed { key: self.key, value: None })
    }
}

impl Present for Changed {
    fn view(&self) -> View {
        View::done(
            self.value
                .as_ref()
                .map_or(format!("{} has its default", self.key), |value| format!("{} = {value}", self.key)),
        )
    }
}

impl Command for Paths {
    const SPEC: Spec = Spec::new("config path").reads().for_agent();
    type Output = Places;

    async fn run(self, cx: &Context) -> Result<Places> {
        let folders = cx.engine.folders().clone();
        Ok(Places {
            path: folders.config_file,
            config_folder: folders.config,
            data_folder: folders.data,
            cache_folder: folders.cache,
        })
    }
}

impl Present for Places {
    fn view(&self) -> View {
        View::Verbatim(self.path.display().to_string())
    }
}

impl Command for Edit {
    const SPEC: Spec = Spec::new("config edit");
    type Output = Editing;

    async fn run(self, cx: &Context) -> Result<Editing> {
        config::create_if_missing(cx.engine.folders())?;
        Ok(Editing { path: cx.engine.folders().config_file.clone() })
    }
}

impl Present for Editing {
    fn view(&self) -> View {
        View::Sections(Vec::new())
    }

    fn action(&self) -> Option<Action> {
        Some(Action::Edit { path: self.path.clone() })
    }
}
