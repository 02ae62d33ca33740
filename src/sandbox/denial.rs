//! Reads a failed command's output for signs of the sandbox. Output is only a lead: the rules must confirm it.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::paths::real_path;
use super::plan::Rules;
use super::settings::Tier;
use super::{Access, Policy, Verdict};
use crate::approvals::Grant;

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

/// Some programs name the path a few lines above the cause.
const LINES_ABOVE: usize = 3;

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
    pub policy: &'a Policy,
    pub rules: &'a Rules,
    pub grants: &'a [Grant],
    pub workdir: &'a Path,
    pub tier: Tier,
    pub read_only: bool,
}

impl Scene<'_> {
    pub fn find(&self, output: &str) -> Option<Denial> {
        let lines: Vec<_> = output.lines().collect();
        let shows = |text: &str, signs: &[&str]| {
            let text = text.to_lowercase();
            signs.iter().any(|sign| text.contains(sign))
        };
        let signs = lines.iter().enumerate().filter(|(_, line)| shows(line, &PATH_SIGNS)).take(MOST_SIGNS);
        let mut named = signs.flat_map(|(index, line)| {
            let mut found = names(line);
            if !found.iter().any(|name| name.contains(['/', '.'])) {
                let above = lines.iter().take(index).rev().take(LINES_ABOVE).flat_map(|line| names(line));
                found.extend(above.filter(|name| name.starts_with('/')));
            }
            found.into_iter().take(MOST_NAMES)
        });
        named.find_map(|name| self.path_denial(&real_path(&self.workdir.join(name)))).or_else(|| {
            let on_macos = self.tier == Tier::Seatbelt && shows(output, &["operation not permitted"]);
            (shows(output, &NETWORK_SIGNS) || on_macos).then(|| self.network_denial()).flatten()
        })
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
        let (reason, grant) = match self.policy.judge(path, Access::Write, self.grants) {
            _ if is_writable => return self.listed_folder_denial(path, existing),
            Verdict::Forbid { reason } => return Some(Denial::Final(reason)),
            _ if self.read_only && path.starts_with(&self.policy.workspace) => {
                return Some(Denial::Final("The workspace cannot be changed in read-only mode.".into()));
            }
            Verdict::Ask { reason, grant: grant @ Grant::WriteProtected(_) } => (reason, grant),
            _ => {
                let scratch = if existing == Path::new("/tmp") { " Scratch files can go in $TMPDIR." } else { "" };
                (format!("The sandbox kept the command from writing {shown}.{scratch}"), Grant::Write(existing.into()))
            }
        };
        // When the user could not write there either, no grant helps.
        let would_help = access(existing, AccessFlags::W_OK).is_ok() && existing != Path::new("/");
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

/// What could be a path in an error line, the likeliest first.
fn names(line: &str) -> Vec<&str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2).collect::<Vec<_>>().into_iter().rev();
    // The first field names the program, and the last the cause.
    let fields: Vec<_> = line.rsplit(": ").skip(1).collect();
    let fields = fields.split_last().map(|(_, middle)| middle).unwrap_or_default();
    let whole = fields.iter().copied().filter(|field| field.starts_with('/') || !field.contains(' '));
    let words = line.split_whitespace().skip(1).filter(|word| word.contains('/') && !word.contains("://"));
    let words = words.map(|word| word.trim_matches(|c: char| "'\"`‘’:,;()[]".contains(c)));
    let fits = |name: &&str| !name.is_empty() && PathBuf::from(name).components().count() < 64;
    quoted.chain(whole).chain(words).filter(fits).collect()
}
