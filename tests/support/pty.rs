//! A program on a real pseudo-terminal, and the screen that an emulator makes of its output. It needs `home.rs` and
//! `rig.rs` as sibling modules.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::home::Home;

pub const AGENTOS: &str = env!("CARGO_BIN_EXE_agentos");
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Pty {
    pub emulator: vt100::Parser,
    /// Everything that the program has written.
    pub bytes: Vec<u8>,
    master: Box<dyn MasterPty + Send>,
    writer: Box<dyn Write + Send>,
    output: mpsc::Receiver<Vec<u8>>,
    child: Box<dyn Child + Send + Sync>,
}

impl Pty {
    /// The workstation, ready for a message.
    pub fn workstation(home: &Home, args: &[&str]) -> Self {
        let mut pty = Self::start(home, &[&[AGENTOS], args].concat());
        pty.wait_for("sandbox on");
        pty
    }

    /// Runs `words` in the home's workspace and environment, at 80 by 30.
    pub fn start(home: &Home, words: &[&str]) -> Self {
        let (rows, cols) = (30, 80);
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(words.iter().map(Into::into).collect());
        command.env_clear();
        command.env("TERM", "xterm-256color");
        home.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(home.workspace());
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while reader
                .read(&mut buffer)
                .is_ok_and(|length| length > 0 && sender.send(buffer[..length].to_vec()).is_ok())
            {}
        });
        let (emulator, writer) = (vt100::Parser::new(rows, cols, 0), pair.master.take_writer().unwrap());
        Self { emulator, bytes: Vec::new(), master: pair.master, writer, output, child }
    }

    pub fn send(&mut self, bytes: &str) -> &mut Self {
        self.writer.write_all(bytes.as_bytes()).unwrap();
        self
    }

    pub fn screen(&self) -> String {
        self.emulator.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    /// Reads output for this long.
    pub fn pump(&mut self, time: Duration) -> &mut Self {
        let end = Instant::now() + time;
        while self.read(end.saturating_duration_since(Instant::now())) {}
        self
    }

    fn read(&mut self, patience: Duration) -> bool {
        let bytes = self.output.recv_timeout(patience).unwrap_or_default();
        self.emulator.process(&bytes);
        self.bytes.extend(&bytes);
        !bytes.is_empty()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut is_so: impl FnMut(&mut Self) -> bool) -> &mut Self {
        let started = Instant::now();
        while !is_so(self) {
            assert!(started.elapsed() < PATIENCE, "waited in vain for {what}:\n{}", self.screen());
            self.read(Duration::from_millis(20));
        }
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(text, |pty| pty.screen().contains(text))
    }

    /// Drags the mouse from the start of `first` to the end of `last`.
    pub fn select(&mut self, first: &str, last: &str) -> &mut Self {
        let [(x, y), (to_x, to_y)] = [first, last].map(|text| super::rig::position_in(&self.screen(), text));
        let (from, to) = (
            format!("{};{}", x + 1, y + 1),
            format!("{};{}", usize::from(to_x) + agentos::view::columns(last), to_y + 1),
        );
        self.send(&format!("\x1b[<0;{from}M\x1b[<32;{to}M\x1b[<0;{to}m"))
    }

    /// What the last OSC 52 in the output put on the clipboard.
    pub fn clipboard(&self) -> Option<String> {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let output = String::from_utf8_lossy(&self.bytes);
        let (_, data) = output.rsplit_once("\x1b]52;")?.1.split_once(['\x07', '\x1b'])?.0.split_once(';')?;
        String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok()
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.emulator.screen_mut().set_size(rows, cols);
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
        self
    }

    /// Waits for the exit, and returns its code.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        self.wait_until("the exit", |pty| pty.child.try_wait().unwrap().is_some());
        while self.read(Duration::from_millis(200)) {}
        self.child.wait().unwrap().exit_code()
    }

    /// Whether the terminal is as a shell needs it.
    pub fn is_restored(&self) -> bool {
        let screen = self.emulator.screen();
        let is_cooked = self.master.get_termios().unwrap().local_flags.bits() & libc::ICANON != 0;
        let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        is_cooked && !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || has_mouse)
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.signal(Signal::SIGKILL).child.wait();
        }
    }
}
