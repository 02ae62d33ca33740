//! The file system as commands see it in the namespaces tier.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use nix::NixPath;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};

use crate::sandbox::plan::Rules;

const NONE: Option<&str> = None;
pub const SHARED_MEMORY: &str = "/dev/shm";

/// Gives the session its own processes, terminals and shared memory.
pub fn make_private() -> nix::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    let inert = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("proc"), "/proc", Some("proc"), inert | MsFlags::MS_NOEXEC, NONE)?;
    mount(Some("devpts"), "/dev/pts", Some("devpts"), MsFlags::MS_NOSUID, Some("newinstance,ptmxmode=0666"))?;
    mount(Some("tmpfs"), SHARED_MEMORY, Some("tmpfs"), inert, NONE)?;
    // Cells need this call, so a kernel without it must fail now, while there is another tier to try.
    set_attributes(Path::new("/proc"), libc::MOUNT_ATTR_RDONLY, 0, 0)
}

pub fn apply(rules: &Rules) -> io::Result<()> {
    let root = Path::new("/");
    if !rules.writable.contains(root) {
        set_attributes(root, libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE)?;
    }
    // A mount point cannot be renamed or removed, which is what pins a folder.
    let writable = rules.writable.iter().chain(&rules.own).map(AsRef::as_ref).chain(rules.pinned());
    let mut binds: BTreeMap<_, _> = writable.chain([Path::new(SHARED_MEMORY)]).map(|path| (path, true)).collect();
    binds.extend(rules.read_only.iter().map(|path| (path.as_path(), false)));
    for (path, is_writable) in binds.into_iter().filter(|(path, _)| *path != root) {
        bind(path, is_writable).map_err(|cause| failure(path, cause))?;
    }
    let hidden = rules.hidden.iter().map(|path| (path, libc::MOUNT_ATTR_NODEV));
    for (path, attributes) in rules.blank.iter().map(|path| (path, 0)).chain(hidden) {
        hide(path, attributes).map_err(|cause| failure(path, cause))?;
    }
    Ok(())
}

fn bind(path: &Path, is_writable: bool) -> nix::Result<()> {
    match mount(Some(path), path, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE) {
        Err(Errno::ENOENT) => return Ok(()),
        mounted => mounted?,
    }
    if !is_writable {
        return set_attributes(path, libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE);
    }
    // What the host mounted read-only refuses, and stays as it is.
    let unlock = |flags| set_attributes(path, 0, libc::MOUNT_ATTR_RDONLY, flags);
    unlock(libc::AT_RECURSIVE).or_else(|_| unlock(0)).ok();
    Ok(())
}

/// Covers a folder with one that nobody may enter, and a file with `/dev/null`, which `NODEV` makes unreadable.
fn hide(path: &Path, attributes: u64) -> nix::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::MS_RDONLY, Some("mode=000")),
        Ok(_) => {
            mount(Some("/dev/null"), path, NONE, MsFlags::MS_BIND, NONE)?;
            set_attributes(path, libc::MOUNT_ATTR_RDONLY | attributes, 0, 0)
        }
        Err(_) => Ok(()),
    }
}

fn set_attributes(path: &Path, attr_set: u64, attr_clr: u64, flags: libc::c_int) -> nix::Result<()> {
    let attributes = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&attributes);
    // SAFETY: mount_setattr(2) only reads the path and the `size` bytes of the struct.
    let result = path.with_nix_path(|path| unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &attributes, size)
    })?;
    Errno::result(result).map(drop)
}

fn failure(path: &Path, cause: Errno) -> io::Error {
    io::Error::other(format!("mounting {} failed: {cause}", path.display()))
}
