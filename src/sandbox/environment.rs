//! The environment variables and the shell that commands get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::parent::{ENGINE_SOCKET, ENGINE_VARIABLE};
use super::plan::Rules;
use super::{Policy, Posture, caches};

/// Where tools are, how they talk, and which mirrors and certificates they use. A name may end in `*`.
const INHERITED: &str = "PATH USER LOGNAME SHELL LANG LANGUAGE LC_* TZ CI TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME
    XDG_DATA_DIRS XDG_CACHE_HOME SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    NIX_* GIT_SSL_CAINFO GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM CC CXX AR CFLAGS CXXFLAGS
    CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_* CMAKE_PREFIX_PATH MAKEFLAGS SDKROOT DEVELOPER_DIR
    CARGO_HOME CARGO_TARGET_* CARGO_BUILD_* CARGO_INCREMENTAL CARGO_PROFILE_* CARGO_NET_* CARGO_HTTP_CAINFO
    CARGO_REGISTRIES_* RUSTUP_* RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUST_LOG GOROOT GOPATH GOPROXY GOPRIVATE GOSUMDB
    GONOSUMDB GONOPROXY GOFLAGS GOTOOLCHAIN CGO_* NODE_ENV NODE_PATH NODE_OPTIONS NVM_DIR VOLTA_HOME COREPACK_*
    NPM_CONFIG_REGISTRY npm_config_registry YARN_REGISTRY PYTHON* PYENV_* VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV
    PIP_* UV_INDEX* UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL JAVA_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_*
    ASDF_* HOMEBREW_PREFIX";

const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
const PROXY_SETTINGS: &str = "http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

/// Nobody is there to page, type a password or close an editor.
const UNATTENDED: [(&str, &str); 8] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// `rules` is `None` outside a sandbox.
pub fn variables(
    policy: &Policy,
    rules: Option<&Rules>,
    run_folder: &Path,
    proxy_port: Option<u16>,
) -> BTreeMap<String, String> {
    let proxy_port = proxy_port.filter(|_| rules.is_some_and(|rules| !rules.network));
    let mut variables = inherited(policy, proxy_port.is_none());
    let usual_path = variables.remove("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    // Without it, bash looks the user up at every start.
    variables.entry("SHELL".into()).or_insert_with(|| "/bin/sh".into());
    let mut set = |name: &str, value: String| variables.insert(name.into(), value);
    let text = |path: &Path| path.to_string_lossy().into_owned();

    set("PATH", format!("{}:{usual_path}", text(run_folder)));
    set("HOME", text(&policy.folders.home));
    set("TMPDIR", text(&policy.temp_folder()));
    set(ENGINE_VARIABLE, text(&run_folder.join(ENGINE_SOCKET)));
    for (name, value) in UNATTENDED {
        set(name, value.into());
    }
    if rules.is_some() {
        for (name, path) in caches::variables(policy) {
            set(name, text(&path));
        }
    }
    if let Some(port) = proxy_port {
        // No `NO_PROXY`: only the proxy can tell the sandbox's loopback from the host's.
        for name in PROXY_VARIABLES {
            set(name, format!("http://127.0.0.1:{port}"));
        }
        set("NODE_USE_ENV_PROXY", "1".into());
    }
    variables
}

/// The part of the user's environment that a program on the host gets.
pub fn inherited_variables(policy: &Policy) -> BTreeMap<String, String> {
    inherited(policy, true)
}

fn inherited(policy: &Policy, with_proxy_settings: bool) -> BTreeMap<String, String> {
    let mut all = policy.variables();
    all.remove("BASH_ENV");
    if policy.posture == Posture::Full {
        return all;
    }
    let keep = |(name, value): (String, String)| {
        let fits = |pattern: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
        if policy.settings.pass_env.iter().any(|pattern| fits(pattern)) {
            return Some((name, value));
        }
        let is_listed = |list: &str| list.split_whitespace().any(fits);
        let is_wanted = is_listed(INHERITED) || (with_proxy_settings && is_listed(PROXY_SETTINGS));
        (is_wanted && !names_secret(&name)).then(|| (name, without_logins(&value)))
    };
    all.into_iter().filter_map(keep).collect()
}

/// Whether a variable or a setting of this name would hold a credential.
pub fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace("author_", "");
    ["token", "secret", "passw", "auth", "credential", "username"].iter().any(|word| name.contains(word))
        || name.ends_with("key")
}

/// `text` with the `user:password@` cut from every URL in it.
pub fn without_logins(text: &str) -> String {
    let after_scheme = text.split("://").skip(1).map(|rest| {
        let authority = rest.split(['/', ' ', '\n', '"', '\'']).next().unwrap_or_default();
        authority.rfind('@').and_then(|at| rest.get(at + 1..)).unwrap_or(rest)
    });
    text.split("://").take(1).chain(after_scheme).collect::<Vec<_>>().join("://")
}

/// The program and arguments that run a command's text, reading no start-up file.
pub fn shell(policy: &Policy) -> Vec<String> {
    let path = policy.variable("PATH").unwrap_or_default();
    let folders = ["/bin".into(), "/usr/bin".into()].into_iter().chain(std::env::split_paths(&path));
    let bash = folders.map(|folder: PathBuf| folder.join("bash")).find(|bash| bash.is_absolute() && bash.is_file());
    match bash.as_deref().and_then(Path::to_str) {
        Some(bash) => [bash, "--noprofile", "--norc", "-c", "--"].map(String::from).into(),
        None => ["/bin/sh", "-c", "--"].map(String::from).into(),
    }
}
