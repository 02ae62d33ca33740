//! Finding Chromium, and starting it with nothing of the user's.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::devtools::DevTools;
use crate::error::{Code, Error, IoContext, Result};
use crate::sandbox::{Access, Posture, Verdict};
use crate::tools::ToolContext;
use crate::tools::web::Web;

const PROGRAMS: [&str; 4] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/// Chromium takes commands on descriptor 3 and answers on 4. It exits when they close, so it cannot outlive us.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

const FLAGS: [&str; 15] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,900",
    "--no-first-run",
    "--no-startup-window",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-features=AutofillServerCommunication",
    "--password-store=basic",
    "--use-mock-keychain",
    // Pages get our proxy. Whatever else the browser would send goes to one that cannot be found.
    "--proxy-server=nowhere.invalid:1",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

/// A bad certificate cannot be clicked away, and does not make the browser test its connection against Google.
const PREFERENCES: &str = r#"{"ssl": {"error_override_allowed": false}, "alternate_error_pages": {"enabled": false}}"#;

/// Dropping it ends the browser and removes its profile.
pub struct Process {
    child: Child,
    _profile: TempDir,
}

/// The configured browser, or those on PATH.
pub fn installed(web: &Web) -> impl Iterator<Item = PathBuf> {
    let path = web.env.get("PATH").filter(|_| web.settings.browser.is_none()).unwrap_or_default();
    let folders = std::env::split_paths(path).filter(|folder| folder.is_absolute());
    let found = folders.flat_map(|folder| PROGRAMS.map(|program| folder.join(program)));
    web.settings.browser.clone().into_iter().chain(found.filter(|program| program.is_file()))
}

pub fn launch(web: &Web, cx: &ToolContext) -> Result<(Process, DevTools)> {
    let (program, profile) = (program(web, cx)?, tempfile::Builder::new().prefix("agentos-").tempdir());
    let profile = profile.cannot("create", "a profile for the browser")?;
    crate::files::replace(&profile.path().join("Default/Preferences"), PREFERENCES.as_bytes())?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WITH_PIPES]).arg(&program).args(FLAGS);
    command.arg(format!("--user-data-dir={}", profile.path().display()));
    // Chromium does not start as root with its own sandbox on.
    if nix::unistd::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    // The program is often a script, and the user's PATH may hold folders that the agent can write.
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", profile.path()).env("TMPDIR", profile.path());
    command.envs(["DBUS_SYSTEM_BUS_ADDRESS", "DBUS_SESSION_BUS_ADDRESS"].map(|bus| (bus, "disabled:")));
    command.envs(["LANG", "TZ"].into_iter().filter_map(|name| Some((name, web.env.get(name)?))));
    command.current_dir(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn().cannot("start", program.display())?;
    let (commands, answers) = child.stdin.take().zip(child.stdout.take()).ok_or_else(|| Error::internal("no pipes"))?;
    Ok((Process { child, _profile: profile }, DevTools::new(commands, answers)))
}

/// The browser runs outside the sandbox, so it must not be a file that the agent could have written.
fn program(web: &Web, cx: &ToolContext) -> Result<PathBuf> {
    let (policy, grants) = (&cx.policy, cx.gate.grants()?);
    let is_confined = matches!(policy.posture, Posture::On | Posture::Ask);
    let is_writable = |path: &Path| policy.judge(&policy.resolve(path), Access::Write, &grants) == Verdict::Allow;
    let is_sound = |program: &PathBuf| !is_confined || !program.ancestors().take(2).any(is_writable);
    let program = installed(web).find(is_sound).ok_or_else(|| {
        Error::new(Code::Denied, "the browser is in a folder that the agent can write, so it was not started")
            .hint("the operator can name another in `web.browser`")
    })?;
    if !program.is_file() {
        let message = format!("there is no browser at {}", program.display());
        return Err(Error::new(Code::NotConfigured, message).hint("correct `web.browser`, or unset it"));
    }
    Ok(program)
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(leader) = self.child.id().and_then(|id| i32::try_from(id).ok()) {
            killpg(Pid::from_raw(leader), Signal::SIGKILL).ok();
        }
    }
}
