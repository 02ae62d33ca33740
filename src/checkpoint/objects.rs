//! Copies of files, each named by the hash of its content.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::node::Node;
use crate::tools::disk;

const DISK_BLOCK: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    hash: [u8; 32],
    pub size: u64,
}

impl Object {
    pub fn name(&self) -> String {
        format!("{:x}", sha2::digest::Output::<Sha256>::from(self.hash))
    }

    pub fn space(&self) -> u64 {
        self.size.next_multiple_of(DISK_BLOCK).max(DISK_BLOCK)
    }

    /// Passes all of `source` on to `sink`.
    fn of(source: impl Read, sink: impl Write) -> io::Result<Self> {
        let mut tap = Tap { hasher: Sha256::new(), sink };
        let size = io::copy(&mut io::BufReader::with_capacity(64 << 10, source), &mut tap)?;
        Ok(Self { hash: tap.hasher.finalize().into(), size })
    }
}

struct Tap<W> {
    hasher: Sha256,
    sink: W,
}

impl<W: Write> Write for Tap<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.sink.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

pub struct Objects {
    pub folder: PathBuf,
    /// The size of the largest file that is copied.
    pub largest: u64,
    added: AtomicU64,
    lock: File,
}

impl Objects {
    pub fn new(folder: PathBuf, lock: File, largest: u64) -> Self {
        Self { folder, largest, added: AtomicU64::default(), lock }
    }

    /// Shuts out every other user of the copies, unless there is one now.
    pub fn try_take_alone(self) -> Option<Self> {
        self.lock.unlock().ok()?;
        self.lock.try_lock().is_ok().then_some(self)
    }

    /// The disk space that was taken since the last call.
    pub fn take_added(&self) -> u64 {
        self.added.swap(0, Ordering::Relaxed)
    }

    /// `node` with a copy of its content, if it is a file within the limit.
    pub fn try_save(&self, path: &Path, node: &Node) -> io::Result<Node> {
        match *node {
            Node::Unsaved { mode, stamp } if stamp.size <= self.largest => {
                Ok(Node::File { mode, copy: self.copy_in(path, stamp.size)? })
            }
            _ => Ok(node.clone()),
        }
    }

    /// Like [`Self::try_save`], but a file that cannot be copied stays unsaved.
    pub fn save(&self, path: &Path, node: &Node) -> Node {
        self.try_save(path, node).unwrap_or_else(|_| node.clone())
    }

    /// Reads no more than `size`, so that a file which keeps growing cannot hold us.
    fn copy_in(&self, path: &Path, size: u64) -> io::Result<Object> {
        let mut file = disk::open_file(path)?;
        let object = Object::of((&file).take(size), io::sink())?;
        // A power cut can leave a copy empty.
        if self.folder.join(object.name()).metadata().is_ok_and(|copy| copy.len() == object.size) {
            return Ok(object);
        }
        file.rewind()?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        // Hashed again, because the file may have changed meanwhile.
        let object = Object::of(file.take(size), draft.as_file_mut())?;
        draft.persist(self.folder.join(object.name()))?;
        self.added.fetch_add(object.space(), Ordering::Relaxed);
        Ok(object)
    }

    /// Fails at the end if the copy is not what was saved.
    pub fn copy_out(&self, object: Object, sink: impl Write) -> io::Result<()> {
        let lost = || io::Error::other("its copy is missing or damaged");
        let copy = File::open(self.folder.join(object.name())).map_err(|_| lost())?;
        if Object::of(copy, sink)? == object { Ok(()) } else { Err(lost()) }
    }
}
