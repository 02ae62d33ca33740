//! `image_generate`: a picture from a description, through OpenAI's Images API.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Web;
use super::http::BODY_LIMIT;
use super::service::{SLOW, Service};
use crate::error::{Error, Result};
use crate::sync::unless_cancelled;
use crate::tools::files::NewFile;
use crate::tools::{Output, Tool, ToolContext};

const PROMPT_LIMIT: usize = 32_000;

pub struct ImageGenerate(pub Arc<Web>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    prompt: String,
    /// A new file. Default: a PNG in the workspace, named by the time.
    path: Option<String>,
    /// Such as 1024x1024, 1536x1024 or 1024x1536.
    size: Option<String>,
    /// Only if the user named one.
    model: Option<String>,
}

impl Tool for ImageGenerate {
    type Args = Args;
    const NAME: &'static str = "image_generate";
    const DESCRIPTION: &'static str = "Generate an image from a description and save it. Each picture costs money.";
    const READ_ONLY: bool = false;

    fn writes(args: &Args) -> Vec<String> {
        args.path.iter().cloned().collect()
    }

    fn subject(args: &Args) -> String {
        args.prompt.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        if args.prompt.trim().is_empty() || args.prompt.len() > PROMPT_LIMIT {
            return Err(Error::invalid(format!("a prompt has 1 to {PROMPT_LIMIT} bytes")).hint("describe the picture"));
        }
        let by_time = || jiff::Timestamp::now().strftime("image-%Y%m%d-%H%M%S-%3f.png").to_string();
        let file = NewFile::at(cx, &args.path.unwrap_or_else(by_time)).await?;

        let (web, settings) = (&*self.0, &self.0.settings.image);
        let model = args.model.as_deref().unwrap_or(&settings.model);
        let mut request = json!({"model": model, "prompt": args.prompt});
        args.size.inspect(|size| request["size"] = size.as_str().into());
        // The GPT models always send the picture itself, and refuse to be told so.
        if !model.contains("gpt-image") {
            request["response_format"] = "b64_json".into();
        }
        let (label, base_url, key_variable) = ("the image service", &settings.base_url, Some(&*settings.api_key_env));
        let service =
            Service { web, label, section: "image", base_url, key_variable, timeout: SLOW, limit: BODY_LIMIT };
        let answer = unless_cancelled(&cx.cancel, service.post_json("images/generations", &request)).await?;

        let picture = answer["data"][0]["b64_json"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        let (format, picture) =
            picture.and_then(|bytes| Some((format_of(&bytes)?, bytes))).ok_or_else(|| service.unexpected())?;
        let saved = file.save(cx, picture).await?;
        Ok(Output { text: format!("{} It is a {format} image.", saved.text), ..saved })
    }
}

fn format_of(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("PNG"),
        [0xff, 0xd8, 0xff, ..] => Some("JPEG"),
        _ => (bytes.get(8..12) == Some(b"WEBP")).then_some("WebP"),
    }
}
