//! Files and piped text that go to the model with a message.

use std::fs::File;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::error::{Error, IoContext, Result};
use crate::files::{decode_lossy, read_limited};
use crate::provider::Image;
use crate::sandbox::{Access, Policy, Verdict};
use crate::sessions::{Attachment, Content};

/// Several times what the largest context window holds.
pub const LIMIT: u64 = 32 << 20;

/// Larger text is left for the model to page through.
const MENTION_LIMIT: usize = 100_000;

/// The file that `@name` stands for. Pasted text can hold such words too, so only what the agent could read in the
/// workspace anyway is attached, and anything else stays a word.
pub fn mentioned(name: &str, policy: &Policy) -> Option<Attachment> {
    let path = policy.resolve(Path::new(name));
    let readable = path.starts_with(&policy.workspace) && policy.judge(&path, Access::Read, &[]) == Verdict::Allow;
    let attachment = (readable && path.is_file()).then(|| file(&path, Path::new(name)))?.ok()?;
    (!matches!(&attachment.content, Content::Text(text) if text.len() > MENTION_LIMIT)).then_some(attachment)
}

/// `typed` is the path as the user wrote it.
pub fn file(path: &Path, typed: &Path) -> Result<Attachment> {
    let name = typed.display().to_string();
    from_bytes(&read_limited(File::open(path).cannot("read", &name)?, LIMIT, &name)?, &name)
}

pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Attachment> {
    let content = match image_type(bytes) {
        Some(media_type) => {
            Content::Image(Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) })
        }
        None => Content::Text(decode_lossy(bytes).filter(|text| !text.starts_with("%PDF-")).ok_or_else(|| {
            Error::invalid(format!("{name} is neither text nor an image"))
                .hint("attach text, or a PNG, JPEG, GIF or WebP image")
        })?),
    };
    Ok(Attachment { name: name.into(), content })
}

/// The formats that both wire protocols accept.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
