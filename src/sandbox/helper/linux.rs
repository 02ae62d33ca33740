//! What each of the helper's processes does to confine itself on Linux.

use std::os::fd::AsRawFd;
use std::{fs, io};

use nix::errno::Errno;
use nix::poll::PollFlags;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, wait, waitpid};
use nix::unistd::{Pid, getegid, geteuid, getpid};

use super::{landlock, mounts, seccomp};
use crate::sandbox::plan::{Rules, Setup};
use crate::sandbox::settings::{Tier, abi};

/// Linux reports a hang-up whatever a poll asks for.
pub const HANG_UP: PollFlags = PollFlags::empty();

pub fn prepare_warden(setup: &Setup) -> io::Result<()> {
    prctl::set_child_subreaper(true)?;
    if setup.tier != Tier::Namespaces {
        return Ok(());
    }
    let (user, group) = (geteuid(), getegid());
    let enter = || {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWPID)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
    };
    enter().map_err(|cause| io::Error::other(format!("user namespaces are not allowed here: {cause}")))
}

/// Returns the Landlock ABI that cells are to use, which is 0 for none.
pub fn prepare_keeper(setup: &Setup) -> io::Result<i32> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    let version = landlock::kernel_abi().min(setup.newest_landlock_abi);
    let too_old =
        |needed| Err(io::Error::other(format!("it needs Landlock ABI {needed}, and this kernel has {version}")));
    match setup.tier {
        Tier::None => return Ok(0),
        // Mounts do not keep root from opening a raw disk.
        Tier::Namespaces if version < abi::RENAME && geteuid().is_root() => return too_old(abi::RENAME),
        Tier::Namespaces => {
            unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC)?;
            mounts::make_private()
                .map_err(|cause| io::Error::other(format!("mounting is not allowed here: {cause}")))?;
            raise_loopback()?;
        }
        _ if version < abi::TRUNCATE => return too_old(abi::TRUNCATE),
        _ => landlock::scope_session(version).map_err(io::Error::other)?,
    }
    // Commands run as the same user, and must not trace us or take our descriptors.
    prctl::set_dumpable(false)?;
    seccomp::deny_escapes(setup.tier).map_err(io::Error::other)?;
    Ok(if version < abi::RENAME { 0 } else { version })
}

/// A cell would keep the warden from seeing that the keeper has gone.
pub fn prepare_cell() -> io::Result<()> {
    Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
}

pub fn confine(rules: &Rules, setup: &Setup, version: i32) -> io::Result<()> {
    let has_namespaces = setup.tier == Tier::Namespaces;
    if has_namespaces {
        unshare(CloneFlags::CLONE_NEWNS)?;
        mounts::apply(rules)?;
    }
    if version > 0 {
        landlock::restrict(rules, setup, version).map_err(io::Error::other)?;
    }
    seccomp::limit_sockets(has_namespaces || rules.network, version >= abi::UNIX_SOCKETS).map_err(io::Error::other)?;
    drop_capabilities()
}

/// With no-new-privileges set, which seccomp has done, not even root gets them back by running a program.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layout of capset(2)'s header and of its two data structs.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })?;
    Ok(())
}

fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name.iter_mut().zip(b"lo").for_each(|(slot, letter)| *slot = *letter as libc::c_char);
    // SAFETY: zeroes are a valid `ifreq`, and the request only reads it.
    Errno::result(unsafe {
        let mut request = libc::ifreq { ifr_name, ..std::mem::zeroed() };
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })?;
    Ok(())
}

/// Orphans come to the warden, so ending its children until it has none ends every descendant.
pub fn end_descendants() {
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::WNOHANG)) {
        if status == WaitStatus::StillAlive {
            children().for_each(|child| _ = kill(child, Signal::SIGKILL));
            wait().ok();
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let us = getpid().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // After the name, which can hold anything, come the state and the parent.
        let stat = String::from_utf8_lossy(&stat);
        (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == us).then(|| Pid::from_raw(pid))
    })
}
