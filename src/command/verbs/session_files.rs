//! Exporting a session, and mending the search index.

use super::Done;
use super::prelude::*;
use super::sessions::Transcript;
use crate::files;
use crate::sessions::export;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[value(alias = "markdown")]
    Md,
    Json,
}
crate::text::display_as_serialized!(Format);

arguments! {
    /// Write a session's whole transcript, tool calls included, to a file.
    pub struct Export {
        /// A key, a name or the start of either.
        pub session: String,
        /// Markdown, unless the file's name ends in .json.
        #[arg(long)]
        pub format: Option<Format>,
        /// The file, or - for standard output [default: KEY.md or KEY.json].
        #[arg(long, short, value_name = "PATH")]
        pub output: Option<PathBuf>,
    }

    /// Build the search index again from the transcripts.
    pub struct Reindex {}
}

outputs! {
    pub struct Exported {
        pub key: String,
        pub format: Format,
        pub path: Option<PathBuf>,
        /// The export itself, when it went to no file.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub content: Option<String>,
    }
}

impl Command for Export {
    const SPEC: Spec = Spec::new("sessions export").shortcuts(&[("save", "{session} --output={text}")]);
    type Output = Exported;

    async fn run(self, cx: &Context) -> Result<Exported> {
        let transcript = Transcript::read(cx, &self.session, None, None)?;
        let named_json = self.output.as_ref().and_then(|path| path.extension()).is_some_and(|ending| ending == "json");
        let format = self.format.unwrap_or(if named_json { Format::Json } else { Format::Md });
        let content = match format {
            Format::Md => export::markdown(&transcript.session, &transcript.messages),
            Format::Json => serde_json::to_string_pretty(&transcript).map_err(Error::internal)? + "\n",
        };
        // A value may have been said before it was known as a secret.
        let content = cx.engine.secrets().mask(&content).into_owned();
        let key = transcript.session.key;
        let output = self.output.unwrap_or_else(|| format!("{key}.{format}").into());
        if output.as_os_str() == "-" {
            return Ok(Exported { key, format, path: None, content: Some(content) });
        }
        let path = cx.path(&output);
        files::deliver(&path, content.as_bytes())?;
        Ok(Exported { key, format, path: Some(path), content: None })
    }
}

impl Present for Exported {
    fn view(&self) -> View {
        match &self.path {
            Some(path) => View::done(format!("Wrote {}", path.display())),
            None => View::Verbatim(self.content.clone().unwrap_or_default()),
        }
    }
}

impl Command for Reindex {
    const SPEC: Spec = Spec::new("sessions reindex");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        cx.engine.sessions()?.reindex()?;
        Done::new("Rebuilt the search index")
    }
}
