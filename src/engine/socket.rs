//! The private socket through which other processes reach a running engine. It lies in the data folder, so whoever
//! can open it is the operator.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::{UnixListener, UnixStream};
use tokio_util::task::AbortOnDropHandle;

use super::{Caller, Engine};
use crate::error::{Code, IoContext, Result};
use crate::folders::{Folders, create_private};
use crate::sync::lock;

pub(super) struct Listening {
    name: String,
    path: PathBuf,
    _accepting: AbortOnDropHandle<()>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        // A leftover socket file is harmless: nothing answers on it.
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Engine {
    /// Starts listening if this engine is not yet, and returns the name that others reach it by.
    pub(super) fn listen(&self) -> Result<String> {
        let mut slot = lock(&self.0.socket);
        if let Some(listening) = &*slot {
            return Ok(listening.name.clone());
        }
        let folder = self.0.folders.data.join("run");
        create_private(&folder)?;
        let name = format!("{:012x}.sock", fastrand::u64(..1 << 48));
        let (_folder, address) = short_address(&folder, &name)?;
        let listener = UnixListener::bind(address).cannot("listen in", folder.display())?;
        let engine = Arc::downgrade(&self.0);
        let accepting = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await
                && let Some(parts) = engine.upgrade()
            {
                tokio::spawn(parts.commands.serve(Engine(parts.clone()), Caller::Operator, stream));
            }
        });
        *lock(&self.0.processes.owner) = name.clone();
        *slot = Some(Listening {
            name: name.clone(),
            path: folder.join(&name),
            _accepting: AbortOnDropHandle::new(accepting),
        });
        Ok(name)
    }

    pub fn is_listening_as(&self, name: &str) -> bool {
        lock(&self.0.socket).as_ref().is_some_and(|listening| listening.name == name)
    }
}

pub async fn connect(folders: &Folders, name: &str) -> Result<UnixStream> {
    let (_folder, address) = short_address(&folders.data.join("run"), name)?;
    UnixStream::connect(address).await.cannot("reach", "the agentos process that runs this session")
}

/// Whether the engine that listened as `name` has ended. One that is only busy or suspended has not.
pub(super) async fn is_gone(folders: &Folders, name: &str) -> bool {
    use std::io::ErrorKind::{ConnectionRefused, NotFound};
    match short_address(&folders.data.join("run"), name) {
        Ok((_folder, address)) => {
            UnixStream::connect(address).await.is_err_and(|cause| matches!(cause.kind(), NotFound | ConnectionRefused))
        }
        Err(error) => error.code == Code::NotFound,
    }
}

/// A socket's address holds only about 100 bytes. On Linux an open folder gives a short way to any path.
fn short_address(folder: &Path, name: &str) -> Result<(File, PathBuf)> {
    let open = File::open(folder).cannot("open", folder.display())?;
    let too_long = cfg!(target_os = "linux") && folder.as_os_str().len() + name.len() >= 100;
    let address =
        if too_long { format!("/proc/self/fd/{}/{name}", open.as_raw_fd()).into() } else { folder.join(name) };
    Ok((open, address))
}
