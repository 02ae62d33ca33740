//! Every feature's section, put together as `config.toml`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::subagents::SubagentSettings;
use crate::agent::hooks::Hook;
use crate::agent::{CompactionSettings, ToolSettings};
use crate::checkpoint::CheckpointSettings;
use crate::config::{Env, Schema, Secrets};
use crate::error::Result;
use crate::logging::{self, LogLevel};
use crate::mcp::McpSettings;
use crate::provider::LlmSettings;
use crate::sandbox::{Posture, SandboxSettings, normalize_host};
use crate::tools::web::{SearchProvider, Web, WebSettings, check_result_count};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// How much goes to the log: error, warn, info or debug.
    pub log_level: LogLevel,
    /// The most model calls in one turn; 0 for no limit.
    pub agent_max_iterations: u32,
    /// The most characters used from one AGENTS.md.
    pub bootstrap_max_chars: usize,
    /// The most characters used from all AGENTS.md files together.
    pub bootstrap_total_max_chars: usize,
    /// duckduckgo, brave, tavily or searxng. When unset, DuckDuckGo, once the agent has your approval for its host.
    pub search_provider: Option<SearchProvider>,
    /// How many results a web search returns, from 1 to 20.
    pub search_max_results: usize,
    pub llm: LlmSettings,
    /// Where set-up looks for a local server, by provider id, in place of its usual address.
    pub local_servers: BTreeMap<String, String>,
    pub tools: ToolSettings,
    pub subagents: SubagentSettings,
    pub compaction: CompactionSettings,
    pub permissions: PermissionSettings,
    pub sandbox: SandboxSettings,
    pub checkpoints: CheckpointSettings,
    /// Commands to run before and after a tool call or a turn, as `[[hooks]]` tables.
    pub hooks: Vec<Hook>,
    pub web: WebSettings,
    pub mcp: McpSettings,
    pub tui: ScreenSettings,
    pub observability: ObservabilitySettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            log_level: LogLevel::default(),
            agent_max_iterations: 500,
            bootstrap_max_chars: 20_000,
            bootstrap_total_max_chars: 50_000,
            search_provider: None,
            search_max_results: 5,
            llm: LlmSettings::default(),
            local_servers: BTreeMap::new(),
            tools: ToolSettings::default(),
            subagents: SubagentSettings::default(),
            compaction: CompactionSettings::default(),
            permissions: PermissionSettings::default(),
            sandbox: SandboxSettings::default(),
            checkpoints: CheckpointSettings::default(),
            hooks: Vec::new(),
            web: WebSettings::default(),
            mcp: McpSettings::default(),
            tui: ScreenSettings::default(),
            observability: ObservabilitySettings::default(),
        }
    }
}

impl Schema for Settings {
    fn validate(&self) -> Result<()> {
        self.sandbox.allow_hosts.iter().try_for_each(|host| normalize_host(host).map(drop))?;
        self.hooks.iter().try_for_each(Hook::validate)?;
        self.tools.validate()?;
        check_result_count(self.search_max_results)?;
        self.web.validate()?;
        self.mcp.validate()?;
        self.subagents.validate()?;
        self.compaction.validate()?;
        self.llm.validate()
    }
}

impl Settings {
    /// `chosen` is a session's own choice, which wins over the environment and the file.
    pub fn posture(&self, chosen: Option<Permissions>) -> Result<Posture> {
        let chosen = chosen.map(Ok).or_else(Permissions::from_env).transpose()?;
        Ok(match chosen.unwrap_or(self.permissions.default_mode) {
            Permissions::Restricted if self.sandbox.sandbox || chosen.is_some() => Posture::On,
            Permissions::Restricted | Permissions::On => Posture::Ask,
            Permissions::Bypass => Posture::Bypass,
            Permissions::Full => Posture::Full,
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PermissionSettings {
    /// How far the agent is elevated: off (sandboxed), on (no sandbox, every command asks), bypass or full.
    pub default_mode: Permissions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Permissions {
    /// Commands run in the sandbox.
    #[default]
    #[serde(rename = "off", alias = "restricted")]
    #[value(alias = "off")]
    Restricted,
    /// Commands run on the host, and each one asks.
    On,
    /// Commands run on the host without asking; file tools still keep out of secrets.
    Bypass,
    /// No gates at all.
    Full,
}

impl From<Posture> for Permissions {
    fn from(posture: Posture) -> Self {
        match posture {
            Posture::On => Self::Restricted,
            Posture::Ask => Self::On,
            Posture::Bypass => Self::Bypass,
            Posture::Full => Self::Full,
        }
    }
}

impl Permissions {
    fn from_env() -> Option<Result<Self>> {
        let typed = std::env::var("AGENTOS_AGENT_PERMISSIONS").ok().filter(|typed| !typed.is_empty())?;
        Some(clap::ValueEnum::from_str(&typed, true).map_err(|_| {
            crate::error::Error::invalid(format!("AGENTOS_AGENT_PERMISSIONS cannot be `{typed}`"))
                .hint("use restricted, on, bypass or full")
        }))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ObservabilitySettings {
    /// How many daily log files are kept; 0 keeps all.
    pub log_retention_days: usize,
}

impl Default for ObservabilitySettings {
    fn default() -> Self {
        Self { log_retention_days: logging::DEFAULT_RETENTION_DAYS }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScreenSettings {
    /// A built-in theme, or a file in the config folder's themes/.
    pub theme: String,
    /// default, vim, emacs, or a file in the config folder's keymaps/.
    pub keymap: String,
    /// Take the mouse, for the wheel, clicks and selection. Off leaves selection to the terminal.
    pub mouse: bool,
    /// Copy a selection as soon as the button is released.
    pub copy_on_select: bool,
    /// How hidden work calls for attention: bell, desktop or off.
    pub notify: Notify,
    /// The pane that stands beside Chat from 120 columns: none, sessions or logs.
    pub beside: Beside,
    /// Chat's share of the width beside another pane, in percent.
    pub split: u8,
}

impl Default for ScreenSettings {
    fn default() -> Self {
        let (theme, keymap) = ("terminal".into(), "default".into());
        Self { theme, keymap, mouse: true, copy_on_select: true, notify: Notify::Bell, beside: Beside::None, split: 60 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Notify {
    Bell,
    Desktop,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Beside {
    None,
    Sessions,
    Logs,
}
crate::text::display_as_serialized!(Beside);

/// The settings and variables as they are now.
pub struct Config {
    pub settings: Settings,
    pub env: Env,
}

impl Config {
    pub fn web(&self) -> Web {
        let Settings { web, search_provider, search_max_results, .. } = &self.settings;
        Web::new(web.clone(), *search_provider, *search_max_results, self.env.clone())
    }

    pub fn secrets(&self) -> Secrets {
        let llm = &self.settings.llm;
        let names = llm.api_key_env.as_deref().into_iter().chain(self.settings.web.key_variables());
        let named = names.filter_map(|name| Some((name, self.env.get(name)?))).chain(self.settings.mcp.secrets());
        Secrets::new(self.env.secrets().chain(named).chain(llm.api_key.as_deref().map(|key| ("llm.api_key", key))))
    }
}
