//! Where settings and data live.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, IoContext, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    /// The user's home folder.
    pub home: PathBuf,
    /// Settings that a person edits. Sandboxed commands cannot write here.
    pub config: PathBuf,
    /// `config.toml`, unless `--config` named another file.
    pub config_file: PathBuf,
    /// The database, secrets and logs. Sandboxed commands cannot see it.
    pub data: PathBuf,
    /// The sandbox's own package caches. Safe to delete.
    pub cache: PathBuf,
}

impl Folders {
    pub fn from_env() -> Result<Self> {
        let var = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = std::env::home_dir()
            .ok_or_else(|| Error::new(Code::InvalidConfig, "cannot find your home folder").hint("set HOME"))?;
        if let Some(root) = var("AGENTOS_HOME") {
            let root = std::path::absolute(&root).cannot("resolve", root.display())?;
            return Ok(Self::under(home, &root));
        }
        // The XDG specification says to ignore relative paths.
        let xdg = |name, usual| var(name).filter(|dir| dir.is_absolute()).unwrap_or(home.join(usual)).join("agentos");
        let config = xdg("XDG_CONFIG_HOME", ".config");
        let (data, cache) = (xdg("XDG_DATA_HOME", ".local/share"), xdg("XDG_CACHE_HOME", ".cache"));
        Ok(Self { config_file: config.join("config.toml"), config, data, cache, home })
    }

    /// The layout that `AGENTOS_HOME=root` selects.
    pub fn under(home: PathBuf, root: &Path) -> Self {
        let (config_file, data, cache) = (root.join("config.toml"), root.join("data"), root.join("cache"));
        Self { home, config: root.into(), config_file, data, cache }
    }

    /// Whether `--config` named the config file.
    pub fn has_named_config(&self) -> bool {
        self.config_file != self.config.join("config.toml")
    }

    /// The copy of the config file from before its last edit.
    pub fn config_backup(&self) -> PathBuf {
        self.data.join("config.toml.bak")
    }

    pub fn logs(&self) -> PathBuf {
        self.data.join("logs")
    }

    pub fn env_file(&self) -> PathBuf {
        self.data.join(".env")
    }

    /// Reads a leading `~` as the home folder.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest))
    }

    /// Writes the home folder as `~`.
    pub fn abbreviate(&self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => path.display().to_string(),
        }
    }
}

/// Creates `dir` and its missing parents, open to their owner only.
pub fn create_private(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).cannot("create", dir.display())
}
