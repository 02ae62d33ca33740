//! How other threads reach the screen's, which sleeps in `poll` on the terminal and on this.

use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use crate::error::{IoContext, Result};
use crate::tui::Event;

pub enum Mail {
    Event(Event),
    Resized,
    Stop,
    Continued,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Haste {
    NextFrame,
    Now,
}

struct Bell {
    writer: UnixStream,
    /// A frame is due already, and will take in whatever comes before it.
    has_rung: AtomicBool,
}

#[derive(Clone)]
pub struct Sender(mpsc::Sender<(Haste, Mail)>, Arc<Bell>);

pub struct Inbox {
    mail: mpsc::Receiver<(Haste, Mail)>,
    reader: UnixStream,
    bell: Arc<Bell>,
}

pub fn open() -> Result<(Sender, Inbox)> {
    let pair =
        UnixStream::pair().and_then(|(a, b)| a.set_nonblocking(true).and(b.set_nonblocking(true)).map(|()| (a, b)));
    let (writer, reader) = pair.cannot("open", "a socket pair")?;
    let (bell, (sender, mail)) = (Arc::new(Bell { writer, has_rung: false.into() }), mpsc::channel());
    Ok((Sender(sender, bell.clone()), Inbox { mail, reader, bell }))
}

impl Sender {
    /// Returns whether the screen is still there.
    pub fn post(&self, haste: Haste, mail: Mail) -> bool {
        let is_open = self.0.send((haste, mail)).is_ok();
        if is_open && (haste == Haste::Now || !self.1.has_rung.swap(true, Ordering::SeqCst)) {
            // A full socket wakes the reader just as well.
            let _ = (&self.1.writer).write(&[0]);
        }
        is_open
    }
}

impl Inbox {
    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    /// `is_frame` says that a frame follows, so that later mail must wake us again.
    pub fn take(&self, is_frame: bool) -> Vec<(Haste, Mail)> {
        let _ = (&self.reader).read(&mut [0; 256]);
        if is_frame {
            self.bell.has_rung.store(false, Ordering::SeqCst);
        }
        self.mail.try_iter().collect()
    }
}
