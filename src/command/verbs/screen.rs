//! What only the workstation's screen asks of the engine.

use super::Done;
use super::prelude::*;
use crate::engine::ScreenSettings;
use crate::provider::ToolStatus;
use crate::sessions::{Prompt, unsent};

const HISTORY_LENGTH: u32 = 1000;
const MOST_FILES: usize = 200_000;

arguments! {
    /// Read the screen's settings.
    pub struct Settings {}

    /// Read earlier messages, and any draft that was left unsent.
    pub struct Recall {
        /// Take over the draft too.
        #[arg(long)]
        pub draft: bool,
    }

    /// Keep what is typed but not yet sent.
    pub struct KeepDraft {
        /// The whole draft.
        pub text: String,
    }

    /// Start what a chat's first turn would otherwise wait for.
    pub struct Prepare {
        /// The session that has been opened.
        pub session: String,
    }

    /// List the workspace's files, for completion.
    pub struct Files {}

    /// Pass a message to a running turn, before its next step.
    pub struct Steer {
        /// A key, a name or the start of either.
        pub session: String,
        /// What to say.
        pub message: String,
        /// Attach this workspace file, if there is one.
        #[arg(long, value_name = "PATH")]
        pub mention: Vec<String>,
    }

    /// Run a shell command yourself, outside the sandbox. The model is not shown it.
    pub struct Shell {
        /// The session in whose workspace it runs.
        pub session: String,
        /// The command.
        pub command: String,
    }
}

outputs! {
    pub struct Recalled {
        /// Oldest first.
        pub history: Vec<String>,
        pub draft: Option<String>,
    }

    pub struct Paths {
        pub files: Vec<String>,
    }

    pub struct Ran {
        pub status: ToolStatus,
        pub summary: String,
        pub output: String,
    }
}

impl Command for Settings {
    const SPEC: Spec = Spec::new("screen settings").reads().internal();
    type Output = ScreenSettings;

    async fn run(self, cx: &Context) -> Result<ScreenSettings> {
        Ok(cx.engine.config(None)?.settings.tui)
    }
}

impl Present for ScreenSettings {
    fn view(&self) -> View {
        View::fields([("Theme", Some(self.theme.clone())), ("Keymap", Some(self.keymap.clone()))])
    }
}

impl Command for Recall {
    const SPEC: Spec = Spec::new("screen recall").reads().internal();
    type Output = Recalled;

    async fn run(self, cx: &Context) -> Result<Recalled> {
        let store = cx.engine.store()?;
        Ok(Recalled {
            history: unsent::sent_before(&store, HISTORY_LENGTH)?,
            draft: if self.draft { unsent::adopt(&store, &cx.workspace(None)?)? } else { None },
        })
    }
}

impl Present for Recalled {
    fn view(&self) -> View {
        View::Lines(self.history.iter().map(View::text).collect())
    }
}

impl Command for Prepare {
    const SPEC: Spec = Spec::new("screen prepare").reads().internal();
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let config = cx.engine.config(None)?;
        cx.engine.start_mcp(config.settings.tools.profile, &config, &cx.session(&self.session)?.workspace)?;
        Done::new("The MCP servers are starting")
    }
}

impl Command for KeepDraft {
    const SPEC: Spec = Spec::new("screen draft").reads().internal();
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        unsent::keep(&cx.engine.store()?, &cx.workspace(None)?, &self.text)?;
        Done::new("Kept the draft")
    }
}

impl Command for Files {
    const SPEC: Spec = Spec::new("screen files").reads().internal();
    type Output = Paths;

    async fn run(self, cx: &Context) -> Result<Paths> {
        let workspace = cx.workspace(None)?;
        let walk = move || {
            let mut walk = ignore::WalkBuilder::new(&workspace);
            let found = walk
                .hidden(false)
                .require_git(false)
                .filter_entry(|entry| entry.file_name() != ".git")
                .build()
                .flatten();
            let files = found.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
            files
                .filter_map(|file| Some(file.path().strip_prefix(&workspace).ok()?.to_str()?.into()))
                .take(MOST_FILES)
                .collect()
        };
        Ok(Paths { files: tokio::task::spawn_blocking(walk).await.map_err(Error::internal)? })
    }
}

impl Present for Paths {
    fn view(&self) -> View {
        View::Verbatim(self.files.join("\n"))
    }
}

impl Command for Steer {
    const SPEC: Spec = Spec::new("screen steer").internal().private(&["message"]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let session = cx.session(&self.session)?;
        let attachments = super::agent::mentioned(cx, &session.workspace, &self.mention)?;
        cx.engine.live(&session)?.steer(Prompt { text: self.message, attachments }).await?;
        Done::new("The turn has the message")
    }
}

impl Command for Shell {
    const SPEC: Spec = Spec::new("screen shell").internal().private(&["command"]);
    type Output = Ran;

    async fn run(self, cx: &Context) -> Result<Ran> {
        let output = cx.engine.run_for_operator(&cx.session(&self.session)?, self.command).await?;
        Ok(Ran { status: output.status, summary: output.summary, output: output.text })
    }
}

impl Present for Ran {
    fn view(&self) -> View {
        View::Verbatim(self.output.clone())
    }
}
