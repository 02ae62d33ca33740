//! How `agentos`, run by one of the agent's commands, reaches the engine that started that command.
//!
//! There are two ways. A socket's path survives a program that closes its descriptors, and an inherited descriptor
//! works on a kernel where commands can open no Unix socket.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use tokio::net::UnixListener;

use super::plan::ENGINE_DESCRIPTOR;
use super::wire::{self, Channel};
use crate::error::{Code, Error, Result};

pub const ENGINE_VARIABLE: &str = "AGENTOS_PARENT_ENGINE";
pub const ENGINE_SOCKET: &str = "engine";

pub type OnConnection = Arc<dyn Fn(tokio::net::UnixStream) + Send + Sync>;

/// A new connection to the parent engine, or `None` when no agent's shell started this process.
pub fn parent_engine() -> Option<Result<UnixStream>> {
    let path = std::env::var_os(ENGINE_VARIABLE)?;
    let through_descriptor = |_| {
        let (ours, theirs) = UnixStream::pair()?;
        wire::write_descriptor(&ENGINE_DESCRIPTOR, &theirs).map(|()| ours)
    };
    Some(UnixStream::connect(path).or_else(through_descriptor).map_err(|cause| {
        Error::new(Code::Sandbox, format!("cannot reach the agentos that started this command: {cause}"))
            .hint("run `agentos` straight from the shell, and not through a program that closes descriptors")
    }))
}

pub async fn serve_descriptor(inherited: Channel, on_connection: OnConnection) {
    loop {
        let stream = match inherited.receive_descriptor().await {
            Ok(descriptor) => UnixStream::from(descriptor),
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => continue,
            Err(_) => return,
        };
        // A command can send any descriptor, and only a Unix socket has such an address.
        let checked = stream.local_addr().and_then(|_| stream.set_nonblocking(true));
        if let Ok(stream) = checked.and_then(|()| tokio::net::UnixStream::from_std(stream)) {
            on_connection(stream);
        }
    }
}

/// Listens at once. A path too long for a socket leaves only the descriptor.
pub fn serve_path(run_folder: &Path, on_connection: OnConnection) -> impl Future<Output = ()> + use<> {
    let listener = UnixListener::bind(run_folder.join(ENGINE_SOCKET));
    async move {
        let Ok(listener) = listener else { return };
        while let Ok((stream, _)) = listener.accept().await {
            on_connection(stream);
        }
    }
}
