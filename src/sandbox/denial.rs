//! Reads a failed command's output for signs of the sandbox. Output is only a lead: the rules must confirm it.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

use super::paths::real_path;
use super::plan::Rules;
use super::settings::Tier;
use super::{Access, Call, Verdict};
use crate::approvals::{Grant, Mode};

const PATH_SIGNS: [&str; 5] =
    ["read-only file system", "permission denied", "operation not permitted", "resource busy", "eacces"];

const NETWORK_SIGNS: [&str; 12] = [
    "address family not supported",
    "eafnosupport",
    "network is unreachable",
    "enetunreach",
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "eai_again",
    "getaddrinfo",
    "failed to connect to",
    "couldn't connect to",
    "unable to connect to",
];

/// These seldom have another cause.
const SUREST_SIGNS: [&str; 3] = ["read-only file system", "address family not supported", "eafnosupport"];

/// Bounds on the work that output can cause.
const MOST_SIGNS: usize = 10;
const MOST_NAMES: usize = 12;

pub enum Denial {
    /// Running again with `grant` should get past it.
    Grantable {
        reason: String,
        grant: Grant,
    },
    Final(String),
    /// The rules cannot confirm it.
    Likely(String),
}

pub struct Scene<'a> {
    pub call: &'a Call<'a>,
    pub rules: &'a Rules,
    pub grants: &'a [Grant],

    pub tier: Tier,
}

impl Scene<'_> {
    pub fn find(&self, exit_code: i32, output: &str) -> Option<Denial> {
        match exit_code {
            // A pipe or `&` can hide a failure, but a command that reports success is never run again.
            0 if shows(output, &SUREST_SIGNS) => match self.diagnose(output)? {
                Denial::Grantable { reason, .. } => Some(Denial::Likely(format!(
                    "{reason} Approval is asked for only when a command exits with an error."
                ))),
                Denial::Final(note) | Denial::Likely(note) => Some(Denial::Likely(note)),
            },
            // 126 is for a file that cannot be run, which reads like a denied write.
            0 | 126 => None,
            _ => self.diagnose(output),
        }
    }

    fn diagnose(&self, output: &str) -> Option<Denial> {
        let lines: Vec<_> = output.lines().collect();
        let signs = lines.iter().enumerate().filter(|(_, line)| shows(line, &PATH_SIGNS)).take(MOST_SIGNS);
        let mut named = signs.flat_map(|(index, line)| {
            let mut found = names(line);
            match lines.get(..index).unwrap_or_default() {
                [.., action, _, heading] if heading.trim() == "Caused by:" => found.extend(names(action)),
                // Python's locks live there, and their error names no path.
                [.., call, _] | [.., call] if call.contains("SemLock(") => found.push("/dev/shm"),
                _ => {}
            }
            found.into_iter().take(MOST_NAMES)
        });
        let start = self.starting_folder();
        let on_macos = self.tier == Tier::Seatbelt && shows(output, &["operation not permitted"]);
        let unplaced = "The sandbox allows writes only in the workspace and $TMPDIR. Use a full path to ask for more.";
        (named.find_map(|name| self.path_denial(&locate(&start, name))))
            .or_else(|| (shows(output, &NETWORK_SIGNS) || on_macos).then(|| self.network_denial()).flatten())
            .or_else(|| shows(output, &["read-only file system"]).then(|| Denial::Likely(unplaced.into())))
            .or_else(|| shows(output, &PATH_SIGNS).then(|| self.ownership_denial()).flatten())
    }

    /// Common in a container with a mounted project.
    fn ownership_denial(&self) -> Option<Denial> {
        let note = "The workspace belongs to another user, and root has no privileges in the sandbox. \
        Run agentos as the owner of the workspace.";
        (geteuid().is_root() && self.call.policy.workspace.metadata().ok()?.uid() != 0)
            .then(|| Denial::Likely(note.into()))
    }

    /// What the command's relative paths most likely start from.
    fn starting_folder(&self) -> PathBuf {
        let mut words = shlex::Shlex::new(self.call.command);
        let entered = words.next().filter(|word| word == "cd").and_then(|_| words.next()).unwrap_or_default();
        self.call.workdir.join(self.call.policy.folders.expand(Path::new(entered.trim_end_matches(';'))))
    }

    fn path_denial(&self, path: &Path) -> Option<Denial> {
        let shown = path.display();
        let is_own = self.rules.own.iter().any(|own| path.starts_with(own));
        if is_own || ["/proc", "/sys", "/dev/tty"].iter().any(|system| path.starts_with(system)) {
            return None;
        }
        if path.metadata().is_ok_and(|found| found.file_type().is_socket()) {
            return Some(Denial::Final(format!("{shown} is a socket of the host, which the sandbox cannot reach.")));
        }
        // What is not there yet can only be granted through the folder that is to hold it.
        let existing = path.ancestors().find(|place| place.exists())?;
        let is_writable = self.rules.allows_write(path);
        let (reason, grant) = match self.call.policy.judge(path, Access::Write, self.grants) {
            // To remove or replace a granted path is to change the folder around it.
            _ if self.rules.writable.contains(path) && path != self.call.policy.workspace && existing == path => (
                format!("The sandbox kept the command from removing or replacing {shown}."),
                Grant::Write(path.parent()?.into()),
            ),
            _ if is_writable => return self.listed_folder_denial(path, existing),
            Verdict::Forbid { reason } => return Some(Denial::Final(reason)),
            _ if self.call.gate.mode() == Mode::ReadOnly => {
                return Some(Denial::Final("Nothing but $TMPDIR can be changed in read-only mode.".into()));
            }
            Verdict::Ask { reason, grant: grant @ Grant::WriteProtected(_) } => (reason, grant),
            _ => {
                let scratch = if existing == Path::new("/tmp") { " Scratch files can go in $TMPDIR." } else { "" };
                (format!("The sandbox kept the command from writing {shown}.{scratch}"), Grant::Write(existing.into()))
            }
        };
        // When the user could not write there either, no grant helps.
        let would_help = access(existing, AccessFlags::W_OK).is_ok() && grant != Grant::Write("/".into());
        (would_help && !self.grants.iter().any(|held| held.covers(&grant)))
            .then_some(Denial::Grantable { reason, grant })
    }

    /// Landlock grants a folder with a protected path inside entry by entry, so its list of entries cannot change.
    fn listed_folder_denial(&self, path: &Path, existing: &Path) -> Option<Denial> {
        let folder = if existing == path { path.parent()? } else { existing };
        (self.tier == Tier::Landlock && self.rules.pinned().contains(folder)).then(|| {
            Denial::Final(format!(
                "This sandbox cannot add, rename or remove entries directly in {}, which holds protected files. \
                 Create the file with write_file first, or work in a folder below it.",
                folder.display()
            ))
        })
    }

    fn network_denial(&self) -> Option<Denial> {
        if self.tier == Tier::Namespaces {
            let note = "In the sandbox, other machines can be reached only through the proxy in $HTTPS_PROXY.";
            return Some(Denial::Likely(note.into()));
        }
        let reason = "The sandbox kept the command off the network, and on this machine can only open all of it.";
        (!self.rules.network).then(|| Denial::Grantable { reason: reason.into(), grant: Grant::Network })
    }
}

fn shows(text: &str, signs: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}

/// Git names its own files from the top of the repository.
fn locate(start: &Path, name: &str) -> PathBuf {
    let top = start.ancestors().find(|folder| name.starts_with(".git/") && folder.join(".git").exists());
    real_path(&top.unwrap_or(start).join(name))
}

/// What could be a path in an error line, the likeliest first.
fn names(line: &str) -> Vec<&str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2).collect::<Vec<_>>().into_iter().rev();
    // The first field names the program, and the last the cause.
    let fields: Vec<_> = line.rsplit(": ").skip(1).collect();
    let fields = fields.split_last().map(|(_, middle)| middle).unwrap_or_default();
    let whole = fields.iter().copied().filter(|field| field.starts_with('/') || !field.contains(' '));
    let words = line.split_whitespace().skip(1).filter(|word| word.contains('/') && !word.contains("://"));
    let words = words.map(|word| word.trim_matches(|c: char| "'\"`‘’:,;()[]".contains(c)));
    let fits = |name: &&str| !name.is_empty() && Path::new(name).components().count() < 64;
    quoted.chain(whole).chain(words).filter(fits).collect()
}
