//! Landlock rules. They can only grant, so a folder with an exception inside is granted entry by entry.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};

use super::mounts::SHARED_MEMORY;
use crate::sandbox::paths::open_exactly;
use crate::sandbox::plan::{Rules, Setup};
use crate::sandbox::settings::{Tier, abi};

type Rights = BitFlags<AccessFs>;

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Safe only where they are the session's own.
const PRIVATE_DEVICES: [&str; 3] = ["/dev/ptmx", "/dev/pts", SHARED_MEMORY];

/// The kernel's ABI, or 0 when Landlock is missing or switched off.
pub fn kernel_abi() -> i32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag and a null pointer, the call only returns a number.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_VERSION) };
    i32::try_from(version).unwrap_or_default().max(0)
}

fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// Keeps signals and abstract sockets within the session. It is one layer for all cells, so they can reach each other.
pub fn scope_session(version: i32) -> Result<(), RulesetError> {
    if version >= abi::SCOPES {
        // A layer that does not grant `Refer` refuses renames between folders.
        let mut ruleset = strict_ruleset().scope(Scope::from_all(ABI::V6))?.handle_access(AccessFs::Refer)?.create()?;
        grant(&mut ruleset, Path::new("/"), AccessFs::Refer.into(), &[])?;
        ruleset.restrict_self()?;
    }
    Ok(())
}

pub fn restrict(rules: &Rules, setup: &Setup, version: i32) -> Result<(), RulesetError> {
    let sockets = if version >= abi::UNIX_SOCKETS { AccessFs::ResolveUnix.into() } else { Rights::EMPTY };
    let read = Rights::from(AccessFs::ReadFile);
    let write = AccessFs::from_write(ABI::from(version.min(abi::TRUNCATE))) | read;
    let mut ruleset = strict_ruleset().handle_access(write | sockets)?.create()?;

    // Where there are mounts, they make the exceptions.
    let has_mounts = setup.tier == Tier::Namespaces;
    let unless_mounted = |path| (!has_mounts).then_some(PathBuf::as_path(path));
    let mut holes: Vec<_> = rules.hidden.iter().chain(&rules.blank).filter_map(unless_mounted).collect();
    holes.push(Path::new("/dev"));
    grant(&mut ruleset, Path::new("/"), read, &holes)?;

    holes.extend(rules.read_only.iter().filter_map(unless_mounted).chain(["/proc", "/sys"].map(Path::new)));
    for root in &rules.writable {
        grant(&mut ruleset, root, write, &holes)?;
    }
    let devices = DEVICES.iter().chain(PRIVATE_DEVICES.iter().filter(|_| has_mounts)).map(Path::new);
    for path in rules.own.iter().map(PathBuf::as_path).chain(devices) {
        grant(&mut ruleset, path, write, &[])?;
    }
    // A cell can always reach the sockets that its own commands made. These are the engine's and earlier cells'.
    for path in rules.own.iter().chain([&setup.run_folder]) {
        grant(&mut ruleset, path, sockets, &[])?;
    }
    ruleset.restrict_self().map(drop)
}

fn grant(ruleset: &mut RulesetCreated, path: &Path, rights: Rights, holes: &[&Path]) -> Result<(), RulesetError> {
    let holes: Vec<_> = holes.iter().copied().filter(|hole| hole.starts_with(path)).collect();
    if holes.contains(&path) {
        return Ok(());
    }
    // What is gone, or is a symlink, needs no rule.
    let Ok(handle) = open_exactly(path) else { return Ok(()) };
    let is_folder = handle.metadata().is_ok_and(|found| found.is_dir());
    if is_folder && !holes.is_empty() {
        let mut entries = path.read_dir().into_iter().flatten().flatten();
        return entries.try_for_each(|entry| grant(ruleset, &entry.path(), rights, &holes));
    }
    let rights = if is_folder { rights } else { rights & AccessFs::from_file(ABI::V9) };
    if !rights.is_empty() {
        ruleset.add_rule(PathBeneath::new(handle, rights))?;
    }
    Ok(())
}
