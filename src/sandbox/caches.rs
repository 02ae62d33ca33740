//! Package caches for one workspace, with the user's mirror settings and without their tokens.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Policy;
use super::environment::{names_secret, without_logins};
use super::paths::{places, real_path, settings_text};

const TEMP_LIFETIME: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// Go, pip, uv, Deno and many others follow `XDG_CACHE_HOME`.
const LOCATIONS: [(&str, &str); 15] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("npm_config_userconfig", "npmrc"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("PNPM_HOME", "pnpm"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("PIP_CONFIG_FILE", "pip.conf"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
];

/// Something to put in a cache. Commands can leave symlinks there, so it is done from inside the sandbox.
#[derive(Serialize, Deserialize)]
pub enum Seed {
    Text {
        path: PathBuf,
        text: String,
    },
    /// Links to the crates in one of the user's folders, and copies of the other files, which cargo rewrites.
    Mirror {
        from: PathBuf,
        to: PathBuf,
    },
}

pub fn folder(policy: &Policy) -> PathBuf {
    policy.own_folder().join("caches")
}

pub fn variables(policy: &Policy) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let folder = folder(policy);
    // Go stops at a `.netrc` that it cannot read.
    LOCATIONS.into_iter().map(move |(name, place)| (name, folder.join(place))).chain([("NETRC", "/dev/null".into())])
}

pub fn settings(policy: &Policy) -> Vec<Seed> {
    let (home, folder) = (&policy.folders.home, folder(policy));
    let named = |variable| policy.variable(variable).map(PathBuf::from);
    let npm = [named("NPM_CONFIG_USERCONFIG"), named("npm_config_userconfig"), Some(home.join(".npmrc"))];
    let pip = [
        named("PIP_CONFIG_FILE"),
        Some(places::config_home(policy).join("pip/pip.conf")),
        Some(home.join(".pip/pip.conf")),
    ];
    let first = |files: [Option<PathBuf>; 3]| {
        files.into_iter().flatten().find(|file| file.is_file()).map(|file| clean_ini(&settings_text(&file)))
    };
    [("npmrc", first(npm)), ("pip.conf", first(pip)), ("cargo/config.toml", cargo_settings(policy))]
        .map(|(name, text)| Seed::Text { path: folder.join(name), text: text.unwrap_or_default() })
        .into()
}

/// The crates that the user has already downloaded. This takes a while, so only a sign of Rust asks for it.
pub fn crates(policy: &Policy, command: &str) -> Option<[Seed; 2]> {
    let mirror = |part| Seed::Mirror {
        from: places::cargo_home(policy).join(part),
        to: folder(policy).join("cargo").join(part),
    };
    (command.contains("cargo") || policy.workspace.join("Cargo.toml").exists())
        .then(|| ["registry/index", "registry/cache"].map(mirror))
}

/// A proxy of the user's own is out of a command's reach, and would take the place of ours.
fn is_withheld(key: &str) -> bool {
    names_secret(key) || key.ends_with("proxy")
}

fn clean_ini(text: &str) -> String {
    let is_kept = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim();
        !line.trim_start().starts_with(['#', ';']) && !is_withheld(key)
    };
    text.lines().filter(is_kept).map(|line| without_logins(line) + "\n").collect()
}

fn cargo_settings(policy: &Policy) -> Option<String> {
    let home = real_path(&places::cargo_home(policy));
    let text =
        settings_text(&["config", "config.toml"].map(|name| home.join(name)).into_iter().find(|file| file.is_file())?);
    // Cargo also reads `.cargo` in every folder above the project, and would add up the lists of both copies.
    let is_found_anyway = home.ends_with(".cargo") && policy.workspace.starts_with(home.parent()?);
    if is_found_anyway && !text.contains("token") {
        return None;
    }
    let mut table = text.parse().ok()?;
    clean_table(&mut table);
    Some(without_logins(&table.to_string()))
}

fn clean_table(table: &mut toml::Table) {
    table.retain(|key, value| value.is_table() || !is_withheld(key));
    table.iter_mut().filter_map(|(_, value)| value.as_table_mut()).for_each(clean_table);
}

impl Seed {
    pub fn plant(&self) -> io::Result<()> {
        match self {
            Self::Text { path, text } if path.is_file() && settings_text(path) == *text => Ok(()),
            Self::Text { path, text } => {
                path.parent().map(fs::create_dir_all).transpose()?;
                fs::write(path, text)
            }
            Self::Mirror { from, to } => mirror(from, to),
        }
    }
}

fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    let entries = from.read_dir()?;
    fs::create_dir_all(to)?;
    let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    for entry in entries.flatten().filter(|entry| entry.file_name() != ".git") {
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            mirror(&source, &copy)?;
        } else if source.extension() == Some("crate".as_ref()) {
            // One that is already there stays.
            std::os::unix::fs::symlink(source, copy).ok();
        } else if modified(&copy) < modified(&source) {
            fs::copy(source, copy)?;
        }
    }
    // Cargo cannot download through the link to a crate that the user's cargo has cleaned away.
    let mut dangling = to.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| !path.exists());
    dangling.try_for_each(fs::remove_file)
}

/// Removes what has lain in the temp folder for days.
pub fn sweep(temp_folder: &Path) {
    for entry in temp_folder.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(TEMP_LIFETIME) {
            fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).ok();
        }
    }
}
