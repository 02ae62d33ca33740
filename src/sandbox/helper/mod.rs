//! The helper: our own binary, started again so that commands are forked from a small process and not from a large one.
//!
//! It is three processes. The warden stays unconfined, and ends all below it when we go. The keeper holds the
//! namespaces for the session. Each cell holds one set of file rules and starts commands, so a new grant needs only a
//! new cell, and servers that are already running stay up and in reach.

mod cell;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(not(target_os = "linux"))]
mod other;
#[cfg(target_os = "linux")]
mod seccomp;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

#[cfg(target_os = "linux")]
use linux as system;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, setsid};
#[cfg(not(target_os = "linux"))]
use other as system;

use super::plan::{ENGINE_DESCRIPTOR, HELPER_ARGUMENT, Order, Reply, Setup};
use super::wire;

/// Becomes the helper and never returns, if this process was started as one. Call it before any thread exists.
pub fn run_helper_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == HELPER_ARGUMENT) {
        std::process::exit(i32::from(warden().is_err()));
    }
}

fn warden() -> io::Result<()> {
    let control = take_descriptors()?;
    let setup: Setup = wire::read(&control)?;
    // A session of our own has no controlling terminal, and Ctrl-C at the user's does not reach it.
    setsid()?;
    if let Err(cause) = system::prepare_warden(&setup) {
        return wire::write(&control, &Reply::<i32>::Err(cause.to_string()));
    }
    let (keeper_gone, keeper_alive) = UnixStream::pair()?;
    let keeper = spawn(|| keeper(&control, &setup))?;
    drop(keeper_alive);
    // Only a hang-up wakes this, so it works even when a command has stopped the keeper.
    let mut ends = [PollFd::new(control.as_fd(), system::HANG_UP), PollFd::new(keeper_gone.as_fd(), PollFlags::POLLIN)];
    while poll(&mut ends, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
    kill(keeper, Signal::SIGKILL).and_then(|()| waitpid(keeper, None)).ok();
    system::end_descendants();
    std::fs::remove_dir_all(&setup.run_folder)
}

/// Takes the control socket from standard input and the engine's from standard output, and closes all else.
fn take_descriptors() -> io::Result<UnixStream> {
    let number = |entry: std::fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let inherited: Vec<i32> = std::fs::read_dir("/dev/fd")?.flatten().filter_map(number).collect();
    // SAFETY: this runs first in the process, so no Rust value owns any of these descriptors.
    unsafe {
        inherited.into_iter().filter(|descriptor| *descriptor > 2).for_each(|descriptor| _ = libc::close(descriptor));
        nix::Error::result(libc::dup2(libc::STDOUT_FILENO, ENGINE_DESCRIPTOR))?;
    }
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

fn keeper(control: &UnixStream, setup: &Setup) -> io::Result<()> {
    let prepared = system::prepare_keeper(setup);
    wire::write(control, &prepared.as_ref().map_err(ToString::to_string))?;
    let abi = prepared?;
    reap_automatically(true)?;
    loop {
        let order = wire::read(control)?;
        let peer = UnixStream::from(wire::read_descriptor(control)?);
        // A failed order closes `peer`, which tells whoever gave it.
        serve(order, &peer, setup, abi).ok();
    }
}

fn serve(order: Order, peer: &UnixStream, setup: &Setup, abi: i32) -> io::Result<()> {
    match order {
        Order::Cell => spawn(|| reap_automatically(false).and_then(|()| cell::serve(peer, setup, abi))).map(drop),
        Order::Listener => wire::write_descriptor(peer, &TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?),
        Order::Socket { ipv6 } => {
            let family = if ipv6 { AddressFamily::Inet6 } else { AddressFamily::Inet };
            wire::write_descriptor(peer, &socket(family, SockType::Stream, SockFlag::empty(), None)?)
        }
    }
}

/// Runs `child` in a new process.
fn spawn(child: impl FnOnce() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: the warden and the keeper have one thread each, so the child finds no lock held.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => std::process::exit(i32::from(child().is_err())),
    }
}

fn reap_automatically(on: bool) -> io::Result<()> {
    // SAFETY: neither disposition runs any code of ours.
    unsafe { signal(Signal::SIGCHLD, if on { SigHandler::SigIgn } else { SigHandler::SigDfl }) }?;
    Ok(())
}
