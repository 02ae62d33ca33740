//! What dispatch and the surfaces need to know of a verb.

/// Who may call a verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Operator,
    /// The operator, and the agent within its own workspace.
    Agent,
}

/// Where a verb is offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Everywhere,
    /// It means nothing outside a chat.
    Screen,
    /// A surface calls it for itself, and nobody types it.
    Internal,
}

/// A verb starts out with the safest declaration: operator only, and audited.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Its words, as in `sessions rename`.
    pub path: &'static str,
    pub access: Access,
    pub audited: bool,
    /// Arguments that stay out of the audit row, by their JSON names.
    pub private: &'static [&'static str],
    /// Arguments that are private, and that a form does not show as they are typed.
    pub secrets: &'static [&'static str],
    /// An argument that names a setting or variable. People type secrets there too, so only its start is recorded.
    pub name: Option<&'static str>,
    /// It may ask for confirmation, so it shows `--yes`.
    pub confirms: bool,
    /// It runs a turn, whose events are its output for people.
    pub streams: bool,
    /// Its output may be a message, which the surface sends. That turn is then its output.
    pub prompts: bool,
    pub reach: Reach,
    /// Short slash commands, each with the arguments that it stands for. `{session}` is the open session, `{text}`
    /// the rest of the line as one argument, and `{args}` the rest split as a shell would.
    pub shortcuts: &'static [(&'static str, &'static str)],
}

impl Spec {
    pub const fn new(path: &'static str) -> Self {
        let access = Access::Operator;
        Self {
            path,
            access,
            audited: true,
            private: &[],
            secrets: &[],
            name: None,
            confirms: false,
            streams: false,
            prompts: false,
            reach: Reach::Everywhere,
            shortcuts: &[],
        }
    }

    /// It changes nothing, so it leaves no audit row.
    pub const fn reads(self) -> Self {
        Self { audited: false, ..self }
    }

    pub const fn for_agent(self) -> Self {
        Self { access: Access::Agent, ..self }
    }

    pub const fn private(self, private: &'static [&'static str]) -> Self {
        Self { private, ..self }
    }

    pub const fn confirms(self) -> Self {
        Self { confirms: true, ..self }
    }

    pub const fn streams(self) -> Self {
        Self { streams: true, ..self }
    }

    pub const fn prompts(self) -> Self {
        Self { prompts: true, ..self.streams() }
    }

    pub const fn screen_only(self) -> Self {
        Self { reach: Reach::Screen, ..self }
    }

    pub const fn internal(self) -> Self {
        Self { reach: Reach::Internal, ..self }
    }

    pub const fn secrets(self, secrets: &'static [&'static str]) -> Self {
        Self { secrets, ..self }
    }

    pub const fn name(self, argument: &'static str) -> Self {
        Self { name: Some(argument), ..self }
    }

    pub const fn shortcuts(self, shortcuts: &'static [(&'static str, &'static str)]) -> Self {
        Self { shortcuts, ..self }
    }

    /// Whether a line that runs it must be neither shown nor remembered.
    pub const fn may_hold_secret(&self) -> bool {
        !self.secrets.is_empty() || self.name.is_some()
    }

    /// Its RPC method, as in `sessions.rename`.
    pub fn method(&self) -> String {
        self.path.replace(' ', ".")
    }
}
