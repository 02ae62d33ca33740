//! The confined process that starts commands, one at a time.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::system;
use crate::sandbox::plan::{Plan, Reply, Setup, Step};
use crate::sandbox::wire;

pub fn serve(peer: &UnixStream, setup: &Setup, abi: i32) -> io::Result<()> {
    system::prepare_cell()?;
    let plan: Plan = wire::read(peer)?;
    let confined = plan.rules.as_ref().map_or(Ok(()), |rules| system::confine(rules, setup, abi));
    wire::write(peer, &confined.as_ref().map_err(ToString::to_string))?;
    confined?;

    let mut last = None;
    while let Ok(step) = wire::read(peer) {
        match step {
            Step::Run { command, workdir, seeds, in_background } => {
                let output = wire::read_descriptor(peer)?;
                let receive = || wire::read_descriptor(peer);
                let apart = if in_background { Some((receive()?, receive()?)) } else { None };
                // A cache that cannot be filled only costs a download.
                seeds.iter().for_each(|seed| _ = seed.plant());
                match start(&plan, &command, &workdir, output, apart) {
                    Ok(child) => last = Some(Started::report_exit(child, peer.try_clone()?)?),
                    Err(cause) => wire::write(peer, &Reply::<i32>::Err(cause.to_string()))?,
                }
            }
            Step::Signal(number) => last.iter().for_each(|last| _ = killpg(last.group, Signal::try_from(number).ok())),
        }
    }
    // Nobody waits for this command any more. What earlier ones left in the background lives on under the keeper.
    if let Some(last) = last.filter(|last| !last.has_exited.load(Ordering::SeqCst)) {
        killpg(last.group, Signal::SIGKILL)?;
    }
    Ok(())
}

/// `apart` are the pipes for errors and for input.
fn start(
    plan: &Plan,
    command: &str,
    workdir: &Path,
    output: OwnedFd,
    apart: Option<(OwnedFd, OwnedFd)>,
) -> io::Result<Child> {
    let (program, arguments) = plan.launcher.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // Python holds back what it prints to a pipe, which would leave a server's log empty.
    let unbuffered = apart.as_ref().map(|_| ("PYTHONUNBUFFERED", "1"));
    let (errors, input) = match apart {
        Some((errors, input)) => (errors, input.into()),
        None => (output.try_clone()?, Stdio::null()),
    };
    Command::new(program)
        .args(arguments)
        .arg(command)
        .env_clear()
        .envs(unbuffered)
        .envs(&plan.variables)
        .current_dir(workdir)
        .process_group(0)
        .stdin(input)
        .stdout(output)
        .stderr(errors)
        .spawn()
}

struct Started {
    group: Pid,
    has_exited: Arc<AtomicBool>,
}

impl Started {
    fn report_exit(mut child: Child, peer: UnixStream) -> io::Result<Self> {
        let started = Self { group: Pid::from_raw(child.id().cast_signed()), has_exited: Arc::default() };
        let has_exited = started.has_exited.clone();
        std::thread::Builder::new().spawn(move || {
            let code = child.wait().map(|status| status.code().unwrap_or(128 + status.signal().unwrap_or_default()));
            has_exited.store(true, Ordering::SeqCst);
            wire::write(&peer, &code.map_err(|cause| cause.to_string()))
        })?;
        Ok(started)
    }
}
