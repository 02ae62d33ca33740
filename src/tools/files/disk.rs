//! File access that follows no symbolic link.
//!
//! The policy judges a real path. A sandboxed command can put a link on that path a moment later, and following it
//! would lend our reach to that command.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{Error, ErrorKind, Result, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};

const NO_LINK: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);
const READ: OFlag = NO_LINK.union(OFlag::O_NONBLOCK).union(OFlag::O_NOCTTY);
/// `O_PATH` also passes through a folder that may be entered but not listed.
#[cfg(target_os = "linux")]
const FOLDER: OFlag = NO_LINK.union(OFlag::O_DIRECTORY).union(OFlag::O_PATH);
#[cfg(not(target_os = "linux"))]
const FOLDER: OFlag = NO_LINK.union(OFlag::O_DIRECTORY);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File { size: u64 },
    Folder,
    Link,
    Special,
}

pub fn kind(path: &Path) -> Result<Kind> {
    let (folder, name) = parent(path, false)?;
    let status = fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
    Ok(match status.st_mode & libc::S_IFMT {
        libc::S_IFREG => Kind::File { size: status.st_size.unsigned_abs() },
        libc::S_IFDIR => Kind::Folder,
        libc::S_IFLNK => Kind::Link,
        _ => Kind::Special,
    })
}

/// Opens a file to read. It does not block, even if a pipe has taken the file's place.
pub fn open_file(path: &Path) -> Result<File> {
    #[cfg(target_os = "linux")]
    {
        use nix::fcntl::{OpenHow, ResolveFlag, openat2};
        // One call in place of one for each folder. Old kernels and some containers refuse it.
        match openat2(AT_FDCWD, path, OpenHow::new().flags(READ).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS)) {
            Err(Errno::ENOSYS | Errno::EPERM) => {}
            opened => return Ok(opened?.into()),
        }
    }
    let (folder, name) = parent(path, false)?;
    Ok(openat(&folder, name, READ, Mode::empty())?.into())
}

/// Puts `content` at `path` in one step, with the mode and owner of the `old` file. Missing folders are made.
pub fn replace(path: &Path, content: &[u8], old: Option<&Metadata>) -> Result<()> {
    let (folder, name) = parent(path, true)?;
    let draft_name = draft_name();
    let draft = create_in(&folder, &draft_name, if old.is_some() { 0o600 } else { 0o666 })?;
    fill(draft, content, old).and_then(|()| Ok(renameat(&folder, &*draft_name, &folder, name)?)).inspect_err(|_| {
        let _ = unlinkat(&folder, &*draft_name, UnlinkatFlags::NoRemoveDir);
    })
}

/// A name for a file that is renamed into place once it is whole.
pub fn draft_name() -> String {
    format!(".agentos-{:016x}.tmp", fastrand::u64(..))
}

pub fn create_in(folder: &OwnedFd, name: &str, mode: libc::mode_t) -> Result<File> {
    let flags = NO_LINK | OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
    Ok(openat(folder, name, flags, Mode::from_bits_truncate(mode))?.into())
}

pub fn remove(path: &Path) -> Result<()> {
    let (folder, name) = parent(path, false)?;
    Ok(unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir)?)
}

fn fill(mut draft: File, content: &[u8], old: Option<&Metadata>) -> Result<()> {
    draft.write_all(content)?;
    if let Some(old) = old {
        let new = draft.metadata()?;
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            fchown(&draft, Some(old.uid()), Some(old.gid()))
                .map_err(|_| Error::new(ErrorKind::PermissionDenied, "its owner or group could not be kept"))?;
        }
        // Last, because a change of owner clears the set-id bits.
        draft.set_permissions(old.permissions())?;
    }
    draft.sync_data()
}

/// The folder that holds `path`, opened a step at a time, and the name in it.
pub fn parent(path: &Path, create: bool) -> Result<(OwnedFd, &OsStr)> {
    let mut folder = openat(AT_FDCWD, "/", FOLDER, Mode::empty())?;
    for step in path.parent().into_iter().flatten().skip(1) {
        let enter = || openat(&folder, step, FOLDER, Mode::empty());
        folder = match enter() {
            Err(Errno::ENOENT) if create => match mkdirat(&folder, step, Mode::from_bits_truncate(0o777)) {
                Ok(()) | Err(Errno::EEXIST) => enter(),
                Err(cause) => Err(cause),
            },
            entered => entered,
        }?;
    }
    Ok((folder, path.file_name().unwrap_or(".".as_ref())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_anywhere_on_the_path_is_not_followed() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        replace(&root.join("real/file"), b"kept", None).unwrap();
        std::os::unix::fs::symlink("real", root.join("folder")).unwrap();
        std::os::unix::fs::symlink("real/file", root.join("link")).unwrap();

        assert!(open_file(&root.join("real/file")).is_ok());
        assert!(open_file(&root.join("folder/file")).is_err() && open_file(&root.join("link")).is_err());
        assert!(kind(&root.join("folder/file")).is_err());
        assert!(replace(&root.join("folder/file"), b"lost", None).is_err());
        assert_eq!(std::fs::read(root.join("real/file")).unwrap(), b"kept");
    }
}
