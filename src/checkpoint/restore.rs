//! Carries out the steps of a plan. No link is followed, since a command can have put one anywhere.

use std::fs::{File, Permissions};
use std::io::{self, Result};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::fcntl::{AtFlags, renameat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat, fstat, fstatat, mkdirat};
use nix::unistd::{Uid, UnlinkatFlags, fchownat, symlinkat, unlinkat};

use super::node::{Change, Node};
use super::objects::Objects;
use crate::error::{self, Code, Error, IoContext};
use crate::tools::disk;

/// Fails if any copy that the steps need is missing or damaged.
pub fn verify(steps: &[Change], objects: &Objects) -> error::Result<()> {
    for step in steps {
        let copy = step.new.as_ref().and_then(Node::copy);
        copy.map(|copy| objects.copy_out(copy, io::sink())).transpose().map_err(|cause| {
            Error::new(Code::Storage, format!("cannot restore {}: {cause}", step.path.display()))
                .hint("nothing was changed; `sessions undo --chat` rewinds the conversation alone")
        })?;
    }
    Ok(())
}

/// A folder must come before what it holds.
pub fn apply(steps: &[Change], objects: &Objects) -> error::Result<()> {
    let named = |step: &Change, outcome: Result<()>| {
        let advice = "mend that and run the same command again, which goes on from here";
        outcome.cannot("restore", step.path.display()).map_err(|error| Error { code: Code::Io, ..error }.hint(advice))
    };
    // A folder stays open to us until all that it holds is in place.
    steps.iter().try_for_each(|step| named(step, set_folder_mode(&step.path, &step.old, 0o700)))?;
    steps.iter().rev().try_for_each(|step| named(step, clear(step)))?;
    steps.iter().try_for_each(|step| named(step, put(step, objects)))?;
    steps.iter().rev().try_for_each(|step| named(step, set_folder_mode(&step.path, &step.new, 0)))
}

fn set_folder_mode(path: &Path, node: &Option<Node>, added: u32) -> Result<()> {
    let Some(Node::Folder { mode }) = node else { return Ok(()) };
    let (parent, name) = disk::parent(path, false)?;
    let mode = Mode::from_bits_truncate((mode | added) as libc::mode_t);
    Ok(fchmodat(&parent, name, mode, FchmodatFlags::NoFollowSymlink)?)
}

/// Removes what a rename cannot replace.
fn clear(Change { path, old, new, .. }: &Change) -> Result<()> {
    let Some(old) = old else { return Ok(()) };
    if new.as_ref().is_some_and(|new| new.is_folder() == old.is_folder()) {
        return Ok(());
    }
    let (parent, name) = disk::parent(path, false)?;
    Ok(unlinkat(&parent, name, if old.is_folder() { UnlinkatFlags::RemoveDir } else { UnlinkatFlags::NoRemoveDir })?)
}

fn put(Change { path, old, new, .. }: &Change, objects: &Objects) -> Result<()> {
    let is_there = |new: &&Node| new.is_folder() && old.as_ref().is_some_and(Node::is_folder);
    let Some(new) = new.as_ref().filter(|new| !is_there(new)) else { return Ok(()) };
    let (parent, name) = disk::parent(path, true)?;
    let owner = fstatat(&parent, name, AtFlags::AT_SYMLINK_NOFOLLOW).or_else(|_| fstat(&parent))?;
    let draft = disk::draft_name();
    // Otherwise root would take over a user's files.
    let hand_over = || {
        let (user, group) = (Some(owner.st_uid.into()), Some(owner.st_gid.into()));
        let _ =
            Uid::effective().is_root().then(|| fchownat(&parent, &*draft, user, group, AtFlags::AT_SYMLINK_NOFOLLOW));
    };
    let make = || -> Result<()> {
        match new {
            Node::File { mode, copy } => {
                let file: File = disk::create_in(&parent, &draft, 0o600)?;
                objects.copy_out(*copy, &file)?;
                hand_over();
                file.set_permissions(Permissions::from_mode(*mode))?;
            }
            Node::Link(target) => symlinkat(target.as_os_str(), &parent, &*draft).map(|()| hand_over())?,
            Node::Folder { .. } => mkdirat(&parent, &*draft, Mode::S_IRWXU).map(|()| hand_over())?,
            Node::Unsaved { .. } | Node::Other => return Err(io::Error::other("there is no copy of it")),
        }
        Ok(renameat(&parent, &*draft, &parent, name)?)
    };
    make().inspect_err(|_| {
        let _ = unlinkat(
            &parent,
            &*draft,
            if new.is_folder() { UnlinkatFlags::RemoveDir } else { UnlinkatFlags::NoRemoveDir },
        );
    })
}
