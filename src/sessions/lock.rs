//! The lock that a running turn holds. The system releases it when its process dies, however that happens.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use nix::errno::Errno;

use crate::error::{IoContext, Result};
use crate::files::lock_file;

/// One byte of a shared file, at the session's id, so that no lock files pile up. The lock belongs to this open file
/// rather than to the process, so two turns in one process exclude each other too.
pub struct TurnLock(File);

impl TurnLock {
    /// `None` when someone else holds it.
    pub(super) fn try_take(path: &Path, session_id: i64) -> Result<Option<Self>> {
        let lock = Self(lock_file(path)?);
        match lock.control(libc::F_OFD_SETLK, session_id) {
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            taken => taken.map(|_| Some(lock)).cannot("lock", path.display()),
        }
    }

    pub(super) fn is_held(path: &Path, session_id: i64) -> Result<bool> {
        let holder = Self(lock_file(path)?).control(libc::F_OFD_GETLK, session_id).cannot("inspect", path.display())?;
        Ok(holder.l_type != libc::F_UNLCK as libc::c_short)
    }

    fn control(&self, operation: libc::c_int, session_id: i64) -> nix::Result<libc::flock> {
        let mut range = libc::flock {
            l_type: libc::F_WRLCK as libc::c_short,
            l_whence: libc::SEEK_SET as libc::c_short,
            l_start: session_id as libc::off_t,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and both operations take a pointer to one `flock`.
        Errno::result(unsafe { libc::fcntl(self.0.as_raw_fd(), operation, &mut range) }).map(|_| range)
    }
}
