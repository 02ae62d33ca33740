//! What the sandbox really enforces on this machine.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::launch::Helper;
use super::paths::Layout;
use super::plan::{Reply, Step};
use super::settings::{Tier, abi};
use super::{Policy, Posture, ShellOptions};
use crate::error::{Code, Error, IoContext, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// `namespaces`, `landlock`, `seatbelt` or `none`.
    pub backend: String,
    pub protections: Vec<Protection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protection {
    pub name: String,
    pub enforced: bool,
    /// What is missing, and what is done in its place.
    pub note: Option<String>,
}

struct Probed {
    tier: Tier,
    landlock_abi: i32,
    /// Why no stronger tier is in use.
    passed_over: Vec<String>,
}

/// Starts the sandbox that `policy` would get, and runs a command in it. This blocks for some milliseconds.
pub fn status(policy: &Policy, helper: &Path) -> Status {
    // On a thread of its own, so that the caller may be inside a runtime or not.
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::internal)?
            .block_on(probe(policy, helper))
    };
    let probed = std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|_| Err(Error::internal("the probe failed")));
    let probed =
        probed.unwrap_or_else(|error| Probed { tier: Tier::None, landlock_abi: 0, passed_over: vec![error.message] });
    Status { backend: probed.tier.to_string(), protections: protections(policy, &probed) }
}

async fn probe(policy: &Policy, helper: &Path) -> Result<Probed> {
    let helper =
        Helper::start(policy, &ShellOptions { helper: helper.into(), on_engine_connection: Arc::new(drop) }).await?;
    if helper.tier != Tier::None {
        let rules = Layout::survey(policy, helper.tier, &[], false).rules;
        let mut channel = helper.open_cell(policy, Some(&rules)).await?.channel;
        let command = r#"test -w "$TMPDIR" && ! touch probe"#.into();
        let run = async {
            channel
                .send(&Step::Run {
                    command,
                    workdir: helper.run_folder.clone(),
                    seeds: Vec::new(),
                    in_background: false,
                })
                .await?;
            channel.send_descriptor(std::fs::File::create("/dev/null")?.into()).await?;
            channel.receive::<Reply<i32>>().await
        };
        if run.await.cannot("test", "the sandbox")? != Ok(0) {
            return Err(Error::new(Code::Sandbox, format!("the {} sandbox failed its test", helper.tier)));
        }
    }
    Ok(Probed { tier: helper.tier, landlock_abi: helper.landlock_abi, passed_over: helper.passed_over })
}

fn protections(policy: &Policy, probed: &Probed) -> Vec<Protection> {
    let (tier, version) = (probed.tier, probed.landlock_abi);
    let (namespaces, landlock) = (tier == Tier::Namespaces, tier == Tier::Landlock);
    let linux = namespaces || landlock;
    let mut rows = Vec::new();
    // Each case is: whether it applies, whether the protection still holds, and the note.
    let mut row = |name: &str, cases: &[(bool, bool, &str)]| {
        let case = cases.iter().find(|(applies, ..)| *applies);
        let enforced = case.map_or(tier != Tier::None, |(_, holds, _)| *holds);
        rows.push(Protection { name: name.into(), enforced, note: case.map(|(.., note)| (*note).into()) });
    };
    let passed_over = probed.passed_over.join("; ");
    row(
        "commands are confined",
        &[
            (
                matches!(policy.posture, Posture::Bypass | Posture::Full),
                false,
                "the sandbox is bypassed; `agentos sandbox on` restores it",
            ),
            (tier == Tier::None, false, format!("every command asks. {passed_over}").trim()),
            (!passed_over.is_empty(), true, &passed_over),
            (tier == Tier::Seatbelt, true, "the Seatbelt profile has never been run by this project's tests"),
        ],
    );
    row(
        "environment is allow-listed",
        &[
            (policy.posture == Posture::Full, false, "commands get the whole environment"),
            (tier == Tier::None, true, "an unconfined command can still read the environment of other processes"),
        ],
    );
    row(
        "writes are confined",
        &[
            (landlock, true, "modes and times of files outside can still be changed"),
            (
                namespaces && version < abi::RENAME,
                true,
                "without Landlock ABI 2, the user's devices and named pipes stay open",
            ),
        ],
    );
    row("secrets are hidden", &[(landlock, true, "the names of the files can still be listed")]);
    row(
        "start-up files are read-only",
        &[
            (
                landlock,
                true,
                "so commands cannot add files directly to a folder that holds them, such as the home folder",
            ),
            (namespaces, true, "in a writable home folder, a new one is removed only when its command ends"),
        ],
    );
    row(
        "git hooks, git config and agentos.toml are read-only",
        &[
            (landlock, false, "a change is undone when its command ends; one made later from the background is missed"),
            (
                namespaces,
                true,
                "new ones, and nested repositories', are undone when the command ends; \
                 a later change from the background is missed",
            ),
        ],
    );
    if !policy.deny_globs.is_empty() {
        row("write deny globs", &[(tier != Tier::None, false, "commands can create new files that match a wildcard")]);
    }
    row("network asks for each host", &[(landlock, false, "commands get no network, or all of it after an approval")]);
    row(
        "loopback is private",
        &[(tier != Tier::None && !namespaces, false, "a command's own server needs the network approval")],
    );
    row(
        "host sockets are unreachable",
        &[(
            linux && version < abi::UNIX_SOCKETS,
            true,
            "before Landlock ABI 9, a command's own Unix sockets are blocked too",
        )],
    );
    row(
        "other processes cannot be signalled",
        &[(landlock && version < abi::SCOPES, false, "this needs Landlock ABI 6 or user namespaces")],
    );
    rows
}
