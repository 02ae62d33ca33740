//! The commands about commands.

use super::prelude::*;
use crate::command::registry::VERBS;
use crate::command::{Access, Reach, parse};
use crate::engine::Caller;

arguments! {
    /// List the commands that you may run, or explain one.
    pub struct Help {
        /// A command, such as `sessions list`.
        pub command: Vec<String>,
        /// List the slash commands of the workstation instead.
        #[arg(long)]
        pub slash: bool,
    }

    /// Print a completion script for a shell.
    pub struct Completions {
        /// The shell.
        #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
        pub shell: String,
    }
}

outputs! {
    #[serde(untagged)]
    pub enum Manual {
        List { commands: Vec<Summary> },
        Page { text: String },
    }

    pub struct Summary {
        pub command: String,
        pub summary: String,
    }
}

impl Command for Help {
    const SPEC: Spec = Spec::new("help").reads().for_agent().shortcuts(&[("help", "--slash {args}")]);
    type Output = Manual;

    async fn run(mut self, cx: &Context) -> Result<Manual> {
        if !self.command.is_empty() {
            self.command.push("--help".into());
            return match parse::parse(&self.command)? {
                parse::Parsed::Text(text) => Ok(Manual::Page { text }),
                parse::Parsed::Verb(_) => Err(Error::invalid("name a command without its arguments")),
            };
        }
        let named: Vec<_> = match self.slash {
            true => parse::slash_names().into_iter().map(|(name, verb)| (format!("/{name}"), verb)).collect(),
            false => VERBS
                .iter()
                .filter(|verb| verb.spec.reach == Reach::Everywhere)
                .map(|verb| (verb.spec.path.into(), verb))
                .collect(),
        };
        let allowed =
            named.into_iter().filter(|(_, verb)| cx.caller == Caller::Operator || verb.spec.access == Access::Agent);
        Ok(Manual::List {
            commands: allowed.map(|(command, verb)| Summary { command, summary: verb.summary() }).collect(),
        })
    }
}

impl Command for Completions {
    const SPEC: Spec = Spec::new("completions").reads();
    type Output = Manual;

    async fn run(self, _: &Context) -> Result<Manual> {
        let shell: clap_complete::Shell = self.shell.parse().map_err(Error::invalid)?;
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut parse::tree(), "agentos", &mut script);
        Ok(Manual::Page { text: String::from_utf8_lossy(&script).into() })
    }
}

impl Present for Manual {
    fn view(&self) -> View {
        match self {
            Self::Page { text } => View::Verbatim(text.clone()),
            Self::List { commands } => {
                View::Fields(commands.iter().map(|row| (row.command.clone(), row.summary.clone())).collect())
            }
        }
    }
}
