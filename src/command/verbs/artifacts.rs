//! What the agent has handed over.

use jiff::Timestamp;

use super::prelude::*;
use super::process::own_or_named;
use crate::engine::Permissions;
use crate::files;
use crate::sessions::{Artifact, Card, Shown};
use crate::tasks::artifact::{self, Draft};
use crate::view::units;

arguments! {
    /// List the files and charts that the agent has published.
    pub struct List {
        /// Only this session's: a key, a name or the start of either.
        #[arg(long, short, value_name = "KEY")]
        pub session: Option<String>,
    }

    /// Draw a chart, or show a text artifact.
    pub struct Show {
        /// Its id, its name or the start of that.
        pub artifact: String,
    }

    /// Write an artifact to a file.
    pub struct Save {
        /// Its id, its name or the start of that.
        pub artifact: String,
        /// A file or a folder [default: its name].
        #[arg(long, short, value_name = "PATH")]
        pub output: Option<PathBuf>,
    }

    /// Publish a file to a session's chat, as a skill's script would.
    pub struct Publish {
        /// A file in the session's workspace or $TMPDIR. A relative path starts in the workspace.
        pub path: PathBuf,
        /// The session. The agent's commands always publish to their own.
        #[arg(long, short, value_name = "KEY")]
        pub session: Option<String>,
        /// The file name to show.
        #[arg(long)]
        pub name: Option<String>,
        /// Its media type [default: by its name].
        #[arg(long)]
        pub mime: Option<String>,
        /// Store it, but put no card in the chat.
        #[arg(long)]
        pub no_card: bool,
    }
}

outputs! {
    pub struct Listing {
        pub artifacts: Vec<Artifact>,
    }

    pub struct Saved {
        #[serde(flatten)]
        pub artifact: Artifact,
        pub path: PathBuf,
    }
}

impl Command for List {
    const SPEC: Spec =
        Spec::new("artifacts list").reads().for_agent().shortcuts(&[("artifacts", "--session={session}")]);
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let session = own_or_named(cx, self.session.as_deref())?;
        Ok(Listing { artifacts: artifact::list(&cx.engine.store()?, session.as_ref())? })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        let columns = [
            Column::Number("ID"),
            Column::Shrinks("NAME"),
            Column::Number("SIZE"),
            Column::Number("PUBLISHED"),
            Column::Whole("SESSION"),
        ];
        let row = |artifact: &Artifact| {
            [
                Cell::plain(artifact.id),
                Cell::plain(&artifact.name),
                Cell::muted(units::bytes(artifact.size.into())),
                Cell::muted(units::ago(artifact.created_at, Timestamp::now())),
                Cell::muted(&artifact.session_key),
            ]
        };
        View::table(columns, self.artifacts.iter().map(row), "The agent has published nothing.")
    }
}

impl Command for Show {
    const SPEC: Spec = Spec::new("artifacts show").reads().for_agent();
    type Output = Shown;

    async fn run(self, cx: &Context) -> Result<Shown> {
        let (found, content) = artifact::find(&cx.engine.store()?, own_or_named(cx, None)?.as_ref(), &self.artifact)?;
        artifact::shown(found, &content)
    }
}

impl Present for Shown {
    fn view(&self) -> View {
        self.view()
    }
}

impl Command for Save {
    const SPEC: Spec = Spec::new("artifacts save").confirms();
    type Output = Saved;

    async fn run(self, cx: &Context) -> Result<Saved> {
        let (artifact, content) = artifact::find(&cx.engine.store()?, None, &self.artifact)?;
        let named = cx.path(self.output.as_deref().unwrap_or(artifact.name.as_ref()));
        let path = if named.is_dir() { named.join(&artifact.name) } else { named };
        if path.symlink_metadata().is_ok() {
            cx.confirm(format!("Replace {}?", path.display()))?;
        }
        files::deliver(&path, &content)?;
        Ok(Saved { artifact, path })
    }
}

impl Present for Saved {
    fn view(&self) -> View {
        View::done(format!("Wrote {}", self.path.display()))
    }
}

impl Command for Publish {
    const SPEC: Spec = Spec::new("artifacts publish").for_agent();
    type Output = Artifact;

    async fn run(self, cx: &Context) -> Result<Artifact> {
        let session = own_or_named(cx, self.session.as_deref())?;
        let session = session.ok_or_else(|| Error::invalid("there is no chat to publish to").hint("pass --session"))?;
        let (config, tasks) = (cx.engine.config(Some(&session.workspace))?, cx.engine.tasks_of(&session)?);
        let policy = cx.engine.policy(&config.settings, &session.workspace, Some(Permissions::Restricted))?;
        let shown = tasks.publish(Draft::of_file(&self.path, self.name, self.mime, &policy)?, &config.secrets())?;
        let artifact = shown.artifact.clone();
        if !self.no_card {
            tasks.show(Card::Artifact(shown.into()))?;
        }
        Ok(artifact)
    }
}

impl Present for Artifact {
    fn view(&self) -> View {
        View::done(format!("Published {} as artifact {}", self.name, self.id))
    }
}
