//! `publish_artifact`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Draft;
use super::preview::CHART;
use crate::error::{Error, Result};
use crate::sessions::Card;
use crate::tasks::Tasks;
use crate::tools::{Output, Tool, ToolContext};
use crate::view::Chart;

pub struct PublishTool(pub Tasks);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A file in the workspace or $TMPDIR.
    path: Option<PathBuf>,
    /// In place of a path. A .json file of this shape is drawn too.
    chart: Option<Chart>,
    /// The file name that the user sees.
    name: Option<String>,
    /// Default: by the name.
    mime: Option<String>,
}

impl Tool for PublishTool {
    type Args = Args;
    const NAME: &'static str = "publish_artifact";
    const DESCRIPTION: &'static str =
        "Hand the user a finished file, or draw a line, bar or sparkline chart. It shows as a card in the chat.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        let (path, title) = (args.path.as_ref(), args.chart.as_ref().map(|chart| chart.title.clone()));
        let subject = path.map(|path| path.display().to_string()).or(title).filter(|subject| !subject.is_empty());
        subject.unwrap_or_else(|| "chart".into())
    }

    async fn run(&self, Args { path, chart, name, mime }: Args, cx: &ToolContext) -> Result<Output> {
        let name = name.filter(|name| !name.is_empty());
        let draft = match (path.filter(|path| !path.as_os_str().is_empty()), chart) {
            (Some(path), None) => Draft::of_file(&path, name, mime, &cx.policy)?,
            (None, Some(chart)) => Draft {
                name: name.unwrap_or_else(|| "chart.json".into()),
                mime: Some(CHART.into()),
                content: serde_json::to_vec(&chart).map_err(Error::internal)?,
            },
            _ => return Err(Error::invalid("nothing was published").hint("give either `path` or `chart`")),
        };
        let shown = self.0.publish(draft, &cx.secrets)?;
        let (id, mime) = (shown.artifact.id, shown.artifact.mime.clone());
        self.0.show(Card::Artifact(shown.into()))?;
        let text =
            format!("The user now sees artifact {id} ({mime}), and can keep it with `agentos artifacts save {id}`.");
        Ok(Output::ok(text, "published"))
    }
}
