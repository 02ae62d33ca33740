//! Where programs keep credentials and start-up files.

use std::path::{Path, PathBuf};

use super::{Guard, Kind, real_path, settings_text};
use crate::sandbox::Policy;

/// Names separated by white space, under each folder that programs use as their base. `+` stands for a space.
struct Places {
    home: &'static str,
    config: &'static str,
    data: &'static str,
    /// Variables that move one of them.
    variables: &'static str,
}

const CREDENTIALS: Places = Places {
    home: ".ssh .gnupg .aws .azure .kube .oci .netrc .authinfo .git-credentials .pgpass .my.cnf .s3cfg .boto .pypirc
        .vault-token .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .docker/config.json
        .gem/credentials .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .composer/auth.json
        .cache/huggingface/token .password-store .pki .Xauthority .agentos .codex/auth.json .claude.json
        .claude/.credentials.json .gemini/oauth_creds.json .ollama/id_ed25519 .ethereum/keystore .foundry/keystores
        .bitcoin .electrum .mozilla .thunderbird .bash_history .zsh_history .psql_history .mysql_history
        Library/Keychains Library/Cookies Library/Application+Support/Google/Chrome Library/Application+Support/Firefox
        /etc/shadow /etc/shadow- /etc/gshadow /etc/ssl/private /run/secrets",
    config: "gh hub glab-cli gcloud doctl op rclone sops github-copilot solana git/credentials containers/auth.json
        composer/auth.json pypoetry/auth.toml google-chrome chromium BraveSoftware microsoft-edge mozilla Bitwarden
        1Password",
    data: "keyrings kwalletd python_keyring gem/credentials uv/credentials opencode/auth.json fish/fish_history",
    variables: "GNUPGHOME PASSWORD_STORE_DIR KUBECONFIG NETRC AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE GH_CONFIG_DIR
        AZURE_CONFIG_DIR CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS DOCKER_CONFIG XAUTHORITY",
};

const TOKEN_SETTINGS: Places = Places {
    home: ".npmrc .yarnrc.yml .bunfig.toml .pip/pip.conf",
    config: "pip/pip.conf pnpm/rc",
    data: "",
    variables: "NPM_CONFIG_USERCONFIG npm_config_userconfig",
};

const STARTUP: Places = Places {
    home: ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .zshenv .zprofile .zshrc
        .zlogin .zlogout .oh-my-zsh .kshrc .cshrc .tcshrc .login .inputrc .pam_environment .xprofile .xinitrc
        .xsession .xsessionrc .gitconfig .tmux.conf .vimrc .vim .emacs .emacs.d .forward bin .local/bin .rustup
        Library/LaunchAgents",
    config: "git fish nushell zsh autostart systemd environment.d plasma-workspace direnv tmux nvim",
    data: "systemd applications dbus-1 bash-completion direnv",
    variables: "BASH_ENV ENV GIT_CONFIG_GLOBAL",
};

impl Places {
    fn guards(&self, policy: &Policy, kind: Kind) -> Vec<Guard> {
        let home = real_path(&policy.folders.home);
        let mut guards = Vec::new();
        let mut add = |base: &Path, names: &str| {
            guards.extend(names.split_whitespace().flat_map(|name| Guard::along(base, name.replace('+', " "), kind)));
        };
        add(&home, self.home);
        let bases = [(self.config, "XDG_CONFIG_HOME", ".config"), (self.data, "XDG_DATA_HOME", ".local/share")];
        let mut links = Vec::new();
        for (names, variable, usual) in bases {
            // Not every program honours XDG, so the usual folder counts as well.
            for base in [Some(usual.into()), moved(policy, variable)].into_iter().flatten() {
                let mut way = Guard::along(&home, base, kind);
                way.next().into_iter().for_each(|real| add(&real.path, names));
                links.extend(way);
            }
        }
        let named = self.variables.split_whitespace().filter_map(|variable| moved(policy, variable));
        guards.extend(named.flat_map(|path| Guard::along(&home, path, kind)).chain(links));
        guards
    }
}

fn moved(policy: &Policy, variable: &str) -> Option<PathBuf> {
    policy.variable(variable).map(PathBuf::from).filter(|path| path.is_absolute() && !path.starts_with("/dev"))
}

pub fn config_home(policy: &Policy) -> PathBuf {
    moved(policy, "XDG_CONFIG_HOME").unwrap_or_else(|| policy.folders.home.join(".config"))
}

pub fn cargo_home(policy: &Policy) -> PathBuf {
    moved(policy, "CARGO_HOME").unwrap_or_else(|| policy.folders.home.join(".cargo"))
}

/// What the agent must not read.
pub fn secrets(policy: &Policy) -> Vec<Guard> {
    let mut guards = CREDENTIALS.guards(policy, Kind::Secret);
    guards.extend(TOKEN_SETTINGS.guards(policy, Kind::TokenSettings));
    let cargo = real_path(&cargo_home(policy));
    let holds_token = |name: &&str| settings_text(&cargo.join(name)).contains("token");
    for name in ["config.toml", "config"].into_iter().filter(holds_token).chain(["credentials.toml", "credentials"]) {
        guards.extend(Guard::along(&cargo, name, Kind::TokenSettings));
    }
    let opened: Vec<_> = policy.settings.extra_ro_mounts.iter().map(|path| policy.resolve(path)).collect();
    // `AGENTOS_HOME` can lie in one of these folders, and commands need their caches.
    let cache = real_path(&policy.folders.cache);
    guards.retain(|guard| !opened.contains(&guard.path) && !cache.starts_with(&guard.path));
    for own in [&policy.folders.data, &policy.folders.config_file, &policy.folders.config.join("config.toml")] {
        guards.extend(Guard::along(&policy.workspace, own, Kind::Secret));
    }
    guards
}

/// What the agent must not write, apart from secrets and git's files. Those that no approval opens come first.
pub fn protected(policy: &Policy) -> Vec<Guard> {
    let base = &policy.workspace;
    let own = [&policy.folders.config, &policy.folders.cache];
    let cargo = ["bin", "env", "config", "config.toml"].map(|name| cargo_home(policy).join(name));
    let zsh = moved(policy, "ZDOTDIR").map(|dir| [".zshenv", ".zprofile", ".zshrc", ".zlogin"].map(|n| dir.join(n)));
    let startup = cargo.into_iter().chain(zsh.into_iter().flatten());
    (own.into_iter().flat_map(|path| Guard::along(base, path, Kind::Own)))
        .chain(STARTUP.guards(policy, Kind::Startup))
        .chain(startup.flat_map(|path| Guard::along(base, path, Kind::Startup)))
        .chain(Guard::along(base, "agentos.toml", Kind::WorkspaceSettings))
        .collect()
}
