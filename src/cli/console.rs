//! Standard input: what is piped in, and what a person types.

use std::fs::File;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use tokio::sync::mpsc;

use super::print::Printer;
use crate::agent::attach;
use crate::command::Console;
use crate::error::{Code, Error, IoContext, Result};
use crate::files::read_limited;
use crate::view::View;

const NOTICE_AFTER_MS: u16 = 2000;
const GIVE_UP_AFTER_MS: u16 = 30_000;

pub struct Stdio {
    /// Off when a program reads the output.
    pub may_ask: bool,
}

impl Console for Stdio {
    fn piped(&self, wait: bool) -> Result<Option<Vec<u8>>> {
        let input = stdin().as_fd().try_clone_to_owned().map(File::from).cannot("read", "standard input")?;
        let kind = input.metadata().cannot("read", "standard input")?.file_type();
        if !(kind.is_file() || kind.is_fifo() || kind.is_socket()) {
            return Ok(None);
        }
        if !wait {
            await_input("pass --stdin to wait for it, or --no-stdin to go without")?;
        }
        read_limited(input, attach::LIMIT, "standard input").map(Some)
    }

    fn ask_secret(&self, prompt: &str) -> Result<String> {
        if !self.is_attended() {
            return Err(Error::new(Code::NoTerminal, "there is no terminal to type the value in"));
        }
        rpassword::prompt_password(prompt).cannot("read", "the terminal")
    }

    fn is_attended(&self) -> bool {
        self.may_ask && stdin().is_terminal() && stderr().is_terminal()
    }

    fn is_program(&self) -> bool {
        !self.may_ask
    }

    fn output_is_final(&self) -> bool {
        self.may_ask && !stdout().is_terminal()
    }
}

/// Waits for the first input. A pipe that nobody writes to must not hang us, and a slow writer must not be dropped.
pub fn await_input(advice: &str) -> Result<()> {
    let arrives_within =
        |ms: u16| poll(&mut [PollFd::new(stdin().as_fd(), PollFlags::POLLIN)], ms) != Ok::<_, Errno>(0);
    if arrives_within(NOTICE_AFTER_MS) {
        return Ok(());
    }
    Printer::stderr().note(&View::muted(format!("Waiting for standard input; {advice}.")));
    if arrives_within(GIVE_UP_AFTER_MS - NOTICE_AFTER_MS) {
        return Ok(());
    }
    Err(Error::new(Code::StdinSilent, "standard input is a pipe that stayed silent for 30 s").hint(advice))
}

pub fn wants_full_screen() -> bool {
    match std::env::var("AGENTOS_CHAT_FULLSCREEN").as_deref() {
        Ok("0" | "false" | "no" | "off") => false,
        Ok("1" | "true" | "yes" | "on") => true,
        _ => {
            stdin().is_terminal()
                && stdout().is_terminal()
                && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
        }
    }
}

/// Lines of standard input. A line is read only when one is wanted, so that an editor can have the terminal between.
#[derive(Default)]
pub struct Lines {
    pending: Option<mpsc::Receiver<Option<String>>>,
}

impl Lines {
    /// `None` at the end of the input. If this is cancelled, the line goes to the next caller.
    pub async fn next(&mut self) -> Option<String> {
        let pending = self.pending.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::channel(1);
            std::thread::spawn(move || sender.blocking_send(read_line()));
            receiver
        });
        let line = pending.recv().await.flatten();
        self.pending = None;
        line
    }

    /// Drops what was typed before a question was shown, so that it cannot answer it.
    pub fn forget_typeahead(&self) {
        // Fails only without a terminal, where nothing is typed ahead.
        let _ = nix::sys::termios::tcflush(stdin(), nix::sys::termios::FlushArg::TCIFLUSH);
    }
}

fn read_line() -> Option<String> {
    use std::io::{BufRead, Read};
    let mut bytes = Vec::new();
    stdin().lock().take(attach::LIMIT).read_until(b'\n', &mut bytes).ok().filter(|read| *read > 0)?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).into())
}
