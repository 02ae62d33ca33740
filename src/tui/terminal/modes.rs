//! Taking the terminal, and giving it back on every way out.

use std::io::stdin;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::sys::termios::{FlushArg, tcdrain, tcflush};
use nix::unistd::Pid;

use super::{through_tmux, write};
use crate::engine::Notify;
use crate::text::one_line;

/// The other screen, no wrapping, bracketed paste, focus reports, and both ways of reporting keys such as Shift+Enter.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[>1u\x1b[>4;1m";
const LEAVE: &str = "\x1b[?2026l\x1b[>4m\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?1049l\x1b[?25h";
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1002l\x1b[?1000l\x1b[?1006l";

/// Shared with the panic hook.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Holds the terminal until it is dropped.
pub struct Modes {
    has_mouse: bool,
}

impl Modes {
    pub fn take() -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                tracing::error!("{panic}");
                give_back();
                report(panic);
                std::process::exit(101);
            }));
        });
        let modes = Self { has_mouse: false };
        modes.enter();
        modes
    }

    fn enter(&self) {
        // It fails only where full screen was forced on something that is not a terminal.
        let _ = crossterm::terminal::enable_raw_mode();
        IS_TAKEN.store(true, Ordering::SeqCst);
        write(&[ENTER, if self.has_mouse { MOUSE_ON } else { "" }].concat());
    }

    pub fn capture_mouse(&mut self, captured: bool) {
        if std::mem::replace(&mut self.has_mouse, captured) != captured {
            write(if captured { MOUSE_ON } else { MOUSE_OFF });
        }
    }

    /// After something else has had the terminal, such as the shell while we were stopped.
    pub fn take_again(&self) {
        self.lend(|| {});
    }

    /// Keys that signal the whole job must not end us while `borrower` runs, and must stop us along with it.
    pub fn lend<T>(&self, borrower: impl FnOnce() -> T) -> T {
        extern "C" fn pass(_: libc::c_int) {}
        give_back();
        // We take the terminal again by ourselves, so being continued needs no answer either.
        let stoppable = || {
            handling(Signal::SIGTSTP, SigHandler::SigDfl, || handling(Signal::SIGCONT, SigHandler::SigDfl, borrower))
        };
        let result = handling(Signal::SIGINT, SigHandler::Handler(pass), stoppable);
        self.enter();
        result
    }

    /// Returns once we are continued, or at once where no shell could continue us.
    pub fn suspend(&self) {
        self.lend(|| {
            // The rest of the job first. Our own signal goes to this thread, so that it cannot run on before it stops.
            let _ = handling(Signal::SIGTSTP, SigHandler::SigIgn, || signal::kill(Pid::from_raw(0), Signal::SIGTSTP));
            let _ = signal::raise(Signal::SIGTSTP);
        });
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        write(&[MOUSE_OFF, LEAVE].concat());
        // Mouse reports that are still on their way must not reach the shell. A terminal that has gone fails all three.
        let _ = tcdrain(stdin()).and_then(|()| tcflush(stdin(), FlushArg::TCIFLUSH));
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

fn handling<T>(signal: Signal, handler: SigHandler, work: impl FnOnce() -> T) -> T {
    // SAFETY: our handler does nothing, and the one that is put back was installed before.
    let install = |action: &SigAction| unsafe { signal::sigaction(signal, action) };
    let before = install(&SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty()));
    let result = work();
    let _ = before.and_then(|before| install(&before));
    result
}

/// The bell always rings, since no terminal says whether it shows notifications.
pub fn notification(kind: Notify, message: &str) -> String {
    let message = one_line(message).replace(';', ",");
    let is_osc_9 =
        std::env::var("TERM_PROGRAM").is_ok_and(|name| name == "iTerm.app") || super::is_set("KITTY_WINDOW_ID");
    match kind {
        Notify::Desktop if is_osc_9 => through_tmux(&format!("\x1b]9;agentos: {message}\x07")) + "\x07",
        Notify::Desktop => through_tmux(&format!("\x1b]777;notify;agentos;{message}\x07")) + "\x07",
        Notify::Bell => "\x07".into(),
        Notify::Off => String::new(),
    }
}
