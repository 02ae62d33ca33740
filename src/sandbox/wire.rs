//! Messages and descriptors over a Unix stream. The helper's side blocks; ours does not.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream as BlockingStream;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

const LONGEST_MESSAGE: usize = 16 << 20;

#[cfg(target_os = "linux")]
const RECEIVE_FLAGS: MsgFlags = MsgFlags::MSG_CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVE_FLAGS: MsgFlags = MsgFlags::empty();

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = serde_json::to_vec(message)?;
    Ok([body.len().to_ne_bytes().as_slice(), &body].concat())
}

fn body_buffer(header: [u8; size_of::<usize>()]) -> io::Result<Vec<u8>> {
    match usize::from_ne_bytes(header) {
        length @ ..=LONGEST_MESSAGE => Ok(vec![0; length]),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

pub fn write(mut stream: &BlockingStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&encode(message)?)
}

pub fn read<T: DeserializeOwned>(mut stream: &BlockingStream) -> io::Result<T> {
    let mut header = [0; _];
    stream.read_exact(&mut header)?;
    let mut body = body_buffer(header)?;
    stream.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}

pub fn write_descriptor(socket: &impl AsRawFd, descriptor: &impl AsFd) -> io::Result<()> {
    let rights = [ControlMessage::ScmRights(&[descriptor.as_fd().as_raw_fd()])];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

pub fn read_descriptor(socket: &impl AsRawFd) -> io::Result<OwnedFd> {
    // Room for as many as the kernel lets a sender attach, so that every one of them gets an owner who closes it.
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 253]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), RECEIVE_FLAGS)?;
    let mut received = Vec::new();
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(descriptors) = control {
            // SAFETY: the kernel has just made these descriptors, and nothing else knows them.
            received.extend(descriptors.into_iter().map(|raw| unsafe { OwnedFd::from_raw_fd(raw) }));
        }
    }
    let missing = if message.bytes == 0 { io::ErrorKind::UnexpectedEof } else { io::ErrorKind::InvalidData };
    let descriptor = received.pop().ok_or(missing)?;
    fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(descriptor)
}

/// Our end of a connection to the helper.
pub struct Channel(UnixStream);

impl Channel {
    /// A channel, and the other end for the helper.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = BlockingStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((Self(UnixStream::from_std(ours)?), theirs.into()))
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> io::Result<()> {
        self.0.write_all(&encode(message)?).await
    }

    /// Waits for a message without taking any of it, so that the wait can be abandoned.
    pub async fn has_message(&self) {
        let peek = || Ok(nix::sys::socket::recv(self.0.as_raw_fd(), &mut [0], MsgFlags::MSG_PEEK)?);
        // A failure shows again in `receive`.
        self.0.async_io(Interest::READABLE, peek).await.ok();
    }

    /// Whether the other end is still there, with nothing to say.
    pub fn is_idle(&self) -> bool {
        nix::sys::socket::recv(self.0.as_raw_fd(), &mut [0], MsgFlags::MSG_PEEK) == Err(nix::Error::EAGAIN)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut header = [0; _];
        self.0.read_exact(&mut header).await?;
        let mut body = body_buffer(header)?;
        self.0.read_exact(&mut body).await?;
        Ok(serde_json::from_slice(&body)?)
    }

    pub async fn send_descriptor(&self, descriptor: OwnedFd) -> io::Result<()> {
        self.0.async_io(Interest::WRITABLE, || write_descriptor(&self.0, &descriptor)).await
    }

    pub async fn receive_descriptor(&self) -> io::Result<OwnedFd> {
        self.0.async_io(Interest::READABLE, || read_descriptor(&self.0)).await
    }
}
