//! Trusting a workspace's own settings.

use super::Done;
use super::prelude::*;
use crate::config::workspace::{ALLOWED_KEYS, WorkspaceFile};
use crate::engine::Settings;

arguments! {
    /// Use a workspace's agentos.toml, for as long as its content stays the same.
    pub struct Trust {
        /// The workspace, in place of the current folder.
        pub workspace: Option<PathBuf>,
    }

    /// Stop using a workspace's agentos.toml.
    pub struct Untrust {
        /// The workspace, in place of the current folder.
        pub workspace: Option<PathBuf>,
    }
}

outputs! {
    pub struct Trusted {
        pub path: PathBuf,
        /// The keys that it now sets, with their values.
        pub settings: std::collections::BTreeMap<String, toml::Value>,
        /// The keys in it that no workspace may set.
        pub ignored: Vec<String>,
    }
}

fn file(cx: &Context, named: Option<PathBuf>) -> Result<WorkspaceFile> {
    let workspace = cx.workspace(named.as_deref())?;
    WorkspaceFile::find(&workspace)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("{} has no agentos.toml", workspace.display()))
            .hint(format!("a workspace needs no trust without one; such a file may set {}", ALLOWED_KEYS.join(", ")))
    })
}

impl Command for Trust {
    const SPEC: Spec = Spec::new("workspace trust");
    type Output = Trusted;

    async fn run(self, cx: &Context) -> Result<Trusted> {
        let file = file(cx, self.workspace)?;
        let overrides = file.overrides::<Settings>()?;
        file.set_trusted(&cx.engine.store()?, true)?;
        Ok(Trusted { path: file.path, settings: overrides.allowed.into_iter().collect(), ignored: overrides.refused })
    }
}

impl Present for Trusted {
    fn view(&self) -> View {
        let settings =
            View::Fields(self.settings.iter().map(|(key, value)| (key.clone(), value.to_string())).collect());
        let ignored =
            self.ignored.iter().map(|key| View::warning(&format!("a workspace cannot set `{key}`, so it is ignored")));
        View::Sections(
            [View::done(format!("Trusted {}", self.path.display())), settings].into_iter().chain(ignored).collect(),
        )
    }
}

impl Command for Untrust {
    const SPEC: Spec = Spec::new("workspace untrust");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let file = file(cx, self.workspace)?;
        file.set_trusted(&cx.engine.store()?, false)?;
        Done::new(format!("{} is ignored", file.path.display()))
    }
}
