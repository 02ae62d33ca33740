//! A tool's result, as bounded text for the model.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::folders::create_private;
use crate::provider::ToolStatus;
use crate::text::{count, head, one_line};
use crate::tools::{Output, ToolContext};

const MOST_FILES: usize = 16;

pub(super) fn output(tool: &str, result: CallToolResult, cx: &ToolContext) -> Output {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut files = Files { cx, saved: 0 };
    let mut parts: Vec<_> = result.content.into_iter().map(|block| files.describe(block)).collect();
    // A server that sends both is meant to send the same in each.
    parts.extend(result.structured_content.filter(|_| !has_text).map(|content| content.to_string()));
    // Masked before the cut, which could halve a secret.
    let whole = cx.secrets.mask(&parts.join("\n")).into_owned();
    let (status, summary) = match result.is_error {
        Some(true) => (ToolStatus::Error, one_line(head(&whole, 200))),
        _ => (ToolStatus::Ok, count(whole.lines().count(), "line")),
    };
    let text = if whole.is_empty() { "The tool returned nothing.".into() } else { cx.fitted_and_marked(tool, &whole) };
    let text = if status == ToolStatus::Error { format!("Error: the tool failed.\n{text}") } else { text };
    Output { status, ..Output::ok(text, summary) }
}

/// Keeps what is not text in the workspace's temp folder, where the agent's tools can reach it.
struct Files<'a> {
    cx: &'a ToolContext,
    saved: usize,
}

impl Files<'_> {
    fn describe(&mut self, block: ContentBlock) -> String {
        match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image) => self.binary(&image.data, &image.mime_type),
            ContentBlock::Audio(audio) => self.binary(&audio.data, &audio.mime_type),
            ContentBlock::ResourceLink(link) => format!("[link to {}: {}]", link.name, link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
                ResourceContents::BlobResourceContents { uri, blob, mime_type, .. } => {
                    format!("[{uri}]\n{}", self.binary(&blob, mime_type.as_deref().unwrap_or("data")))
                }
                _ => "[a resource of an unknown kind]".into(),
            },
            _ => "[content of an unknown kind]".into(),
        }
    }

    fn binary(&mut self, encoded: &str, kind: &str) -> String {
        let Ok(bytes) = BASE64_STANDARD.decode(encoded) else { return format!("[{kind} that is not valid base64]") };
        let is_plain = |ending: &&str| (1..=4).contains(&ending.len()) && ending.chars().all(char::is_alphanumeric);
        let ending = kind.split_once('/').map(|(_, subtype)| subtype).filter(is_plain).unwrap_or("bin");
        self.saved += 1;
        let path = (self.saved <= MOST_FILES).then(|| self.save(&bytes, ending)).flatten();
        let place = path.map_or("not saved".into(), |path| format!("saved as {path}"));
        format!("[{kind}, {}, {place}]", count(bytes.len(), "byte"))
    }

    fn save(&self, bytes: &[u8], ending: &str) -> Option<String> {
        let (folder, ending) = (self.cx.policy.temp_folder(), format!(".{ending}"));
        create_private(&folder).ok()?;
        let mut file = tempfile::Builder::new().prefix("mcp-").suffix(&ending).tempfile_in(folder).ok()?;
        file.write_all(bytes).ok()?;
        file.keep().ok().map(|(_, path)| path.display().to_string())
    }
}
