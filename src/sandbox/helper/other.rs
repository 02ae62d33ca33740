//! The helper on macOS, where `sandbox-exec` confines each command and the helper itself needs nothing.

use std::io;
use std::process::Command;

use nix::poll::PollFlags;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

use crate::sandbox::plan::{Rules, Setup};
use crate::sandbox::seatbelt;
use crate::sandbox::settings::Tier;

/// macOS reports a hang-up only to a poll that asks for it.
pub const HANG_UP: PollFlags = PollFlags::POLLHUP;

pub fn prepare_warden(setup: &Setup) -> io::Result<()> {
    let probe = || Command::new(seatbelt::PROGRAM).args(["-p", "(version 1)(allow default)", "/usr/bin/true"]).output();
    match setup.tier {
        Tier::None => Ok(()),
        Tier::Seatbelt if probe()?.status.success() => Ok(()),
        _ => Err(io::Error::other("this system does not allow it")),
    }
}

pub fn prepare_keeper(_: &Setup) -> io::Result<i32> {
    Ok(0)
}

pub fn prepare_cell() -> io::Result<()> {
    Ok(())
}

pub fn confine(_: &Rules, _: &Setup, _: i32) -> io::Result<()> {
    Ok(())
}

/// Ends the processes of our session. Nothing here adopts orphans, so one that called `setsid` is out of reach.
pub fn end_descendants() {
    let Ok(listing) = Command::new("/bin/ps").args(["-axo", "pid="]).output() else { return };
    let listing = String::from_utf8_lossy(&listing.stdout);
    for pid in listing.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw) {
        if pid != getpid() && getsid(Some(pid)) == Ok(getpid()) {
            kill(pid, Signal::SIGKILL).ok();
        }
    }
}
