//! How the agent's commands are confined.

use super::prelude::*;
use crate::engine::{Caller, Settings, own_binary};
use crate::sandbox::{self, Posture};

arguments! {
    /// Show the posture, and which protections this machine has or lacks.
    pub struct Status {}

    /// Run commands in the sandbox.
    pub struct On {}

    /// Run commands on the host without asking. File tools still keep out of secrets.
    pub struct Bypass {}

    /// Run commands on the host, with no gates at all.
    pub struct Full {}

    /// Return to the default, which is on.
    pub struct Reset {}
}

outputs! {
    pub struct Chosen {
        pub posture: Posture,
    }

    pub struct Report {
        pub posture: Posture,
        #[serde(flatten)]
        pub sandbox: sandbox::Status,
    }
}

pub fn describe(posture: Posture) -> &'static str {
    match posture {
        Posture::On => "on: commands run confined, without asking",
        Posture::Ask => "off: commands run on the host, and each one asks",
        Posture::Bypass => "bypass: commands run on the host without asking",
        Posture::Full => "full: no sandbox, no questions, and no path is off limits",
    }
}

impl Command for Status {
    const SPEC: Spec = Spec::new("sandbox status").reads().for_agent();
    type Output = Report;

    async fn run(self, cx: &Context) -> Result<Report> {
        let chosen = match &cx.caller {
            Caller::Agent { session_key, .. } => cx.engine.live_if_any(session_key).and_then(|live| live.permissions()),
            Caller::Operator => None,
        };
        let policy = cx.engine.policy(&cx.engine.config(None)?.settings, &cx.workspace(None)?, chosen)?;
        let (posture, helper) = (policy.posture, own_binary()?);
        let probe = tokio::task::spawn_blocking(move || sandbox::status(&policy, &helper));
        Ok(Report { posture, sandbox: probe.await.map_err(Error::internal)? })
    }
}

impl Present for Report {
    fn view(&self) -> View {
        let summary = View::fields([
            ("Sandbox", Some(describe(self.posture).into())),
            ("Backend", Some(self.sandbox.backend.clone())),
        ]);
        let lines = self.sandbox.protections.iter().map(|protection| {
            let mark =
                if protection.enforced { Span::new("✓ ", Role::Success) } else { Span::new("× ", Role::Warning) };
            let note = protection.note.iter().map(|note| Span::new(format!("\n  {note}"), Role::Muted));
            [mark, Span::new(&protection.name, Role::Text)].into_iter().chain(note).collect::<Vec<_>>()
        });
        View::Sections(vec![summary, View::Text(lines.collect::<Vec<_>>().join(&Span::new("\n", Role::Text)))])
    }
}

impl Present for Chosen {
    fn view(&self) -> View {
        View::done(format!("Sandbox {}", describe(self.posture)))
    }
}

/// Writes `sandbox.sandbox` and `permissions.default_mode`, or with `None` removes them.
fn choose(cx: &Context, values: Option<(&str, &str)>) -> Result<Chosen> {
    let (sandbox, mode) = values.unzip();
    crate::config::apply::<Settings>(
        cx.engine.folders(),
        &[("sandbox.sandbox", sandbox), ("permissions.default_mode", mode)],
    )?;
    Ok(Chosen { posture: cx.engine.config(None)?.settings.posture(None)? })
}

macro_rules! posture_verb {
    ($verb:ty, $path:literal, $values:expr) => {
        impl Command for $verb {
            const SPEC: Spec = Spec::new($path);
            type Output = Chosen;

            async fn run(self, cx: &Context) -> Result<Chosen> {
                choose(cx, $values)
            }
        }
    };
}

posture_verb!(On, "sandbox on", Some(("true", "off")));
posture_verb!(Bypass, "sandbox bypass", Some(("false", "bypass")));
posture_verb!(Full, "sandbox full", Some(("false", "full")));
posture_verb!(Reset, "sandbox reset", None);
