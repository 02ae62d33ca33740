//! The variables in the data folder's `.env`.

use super::prelude::*;
use super::{Done, piped_secret};
use crate::config::{Env, Source, conceal, env_file, name_part};
use crate::ops::variables::{self, Category, Variable};

arguments! {
    /// List the variables that agentos knows of, and whether each is set.
    pub struct List {
        /// Only those that are not set.
        #[arg(long)]
        pub missing: bool,
        /// Only those of this kind.
        #[arg(long)]
        pub category: Option<Category>,
    }

    /// Show one variable, with its value masked.
    pub struct Get {
        /// Its name, such as OPENAI_API_KEY.
        pub name: String,
        /// Show the whole value.
        #[arg(long)]
        pub reveal: bool,
    }

    /// Store a variable. With neither option, the value is asked for without being shown.
    pub struct Set {
        /// Its name, such as OPENAI_API_KEY.
        pub name: String,
        /// Read the value from standard input.
        #[arg(long)]
        pub stdin: bool,
        /// The value. It lands in your shell's history, so prefer --stdin.
        #[arg(long, conflicts_with = "stdin", allow_hyphen_values = true)]
        pub value: Option<String>,
    }

    /// Remove a stored variable.
    pub struct Unset {
        /// Its name, such as OPENAI_API_KEY.
        pub name: String,
    }

    /// Copy a token from a program that already holds it: GITHUB_TOKEN from gh.
    pub struct Import {
        /// Its name.
        pub name: String,
    }
}

outputs! {
    pub struct Listing {
        pub variables: Vec<Variable>,
    }

    pub struct Shown {
        #[serde(flatten)]
        pub variable: Variable,
        pub value: Option<String>,
    }
}

fn state(variable: &Variable) -> String {
    match (variable.source, &variable.importable_from) {
        (Some(Source::File), _) => "set in .env".into(),
        (Some(Source::Process), _) => "set in process env".into(),
        (None, Some(program)) => format!("importable from {program}"),
        (None, None) => "not set".into(),
    }
}

impl Command for List {
    const SPEC: Spec = Spec::new("env list").reads().for_agent();
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let mut variables = variables::list(&Env::load(cx.engine.folders())?);
        variables.retain(|found| {
            !(self.missing && found.source.is_some()) && self.category.is_none_or(|kind| kind == found.category)
        });
        Ok(Listing { variables })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        let rows = self.variables.iter().map(|variable| {
            let state = Cell::new(state(variable), if variable.source.is_some() { Role::Success } else { Role::Muted });
            [Cell::plain(&variable.name), state, Cell::muted(variable.category), Cell::muted(&variable.description)]
        });
        let columns =
            [Column::Whole("NAME"), Column::Whole("STATE"), Column::Whole("CATEGORY"), Column::Shrinks("FOR")];
        View::table(columns, rows, "No variables match.")
    }
}

impl Command for Get {
    const SPEC: Spec = Spec::new("env get").name("name").confirms();
    type Output = Shown;

    async fn run(self, cx: &Context) -> Result<Shown> {
        let env = Env::load(cx.engine.folders())?;
        let value = env.get(&self.name);
        let known = variables::list(&env);
        if value.is_none() && !known.iter().any(|known| known.name == self.name) {
            let hint =
                crate::text::did_you_mean(&self.name, known.iter().map(|known| &known.name), "see `agentos env list`");
            return Err(Error::new(Code::NotFound, format!("{} is not set", name_part(&self.name))).hint(hint));
        }
        if self.reveal && value.is_some() {
            cx.confirm(format!("Show the value of {} in the clear?", self.name))?;
        }
        let value = value.map(|value| if self.reveal { value.into() } else { conceal(value) });
        Ok(Shown { variable: variables::describe(&self.name, &env), value })
    }
}

impl Present for Shown {
    fn view(&self) -> View {
        let Variable { name, description, .. } = self.variable.clone();
        let about = Some(description).filter(|text| !text.is_empty());
        View::fields([
            ("Name", Some(name)),
            ("For", about),
            ("State", Some(state(&self.variable))),
            ("Value", self.value.clone()),
        ])
    }
}

fn store(cx: &Context, name: &str, value: &str) -> Result<Done> {
    if value.trim().is_empty() {
        return Err(
            Error::invalid(format!("the value for {name} is empty")).hint("to remove it, use `agentos env unset`")
        );
    }
    let folders = cx.engine.folders();
    env_file::write(folders, name, Some(value))?;
    let overridden = Env::load(folders)?.find(name).is_some_and(|(_, source)| source == Source::Process);
    Done::new(format!(
        "Stored {name}{}",
        if overridden { ", but the value in the process environment wins" } else { "" }
    ))
}

impl Command for Set {
    const SPEC: Spec = Spec::new("env set").name("name").secrets(&["value"]);
    type Output = Done;

    fn gather(&mut self, console: &dyn Console) -> Result<()> {
        env_file::check_name(&self.name)?;
        let prompt = format!("Value for {}: ", self.name);
        if self.value.is_none() {
            let value = if self.stdin { piped_secret(console, &prompt) } else { console.ask_secret(&prompt) };
            self.value = Some(value.map_err(|error| error.hint("pipe it in with --stdin, or pass --value"))?);
        }
        Ok(())
    }

    async fn run(self, cx: &Context) -> Result<Done> {
        env_file::check_name(&self.name)?;
        store(cx, &self.name, &self.value.unwrap_or_default())
    }
}

impl Command for Import {
    const SPEC: Spec = Spec::new("env import").name("name");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        store(cx, &self.name, &variables::fetch(&self.name).await?)
    }
}

impl Command for Unset {
    const SPEC: Spec = Spec::new("env unset").name("name").confirms();
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let env = Env::load(cx.engine.folders())?;
        if !env.stored().any(|(name, _)| name == self.name) {
            let hint =
                crate::text::did_you_mean(&self.name, env.stored().map(|(name, _)| name), "see `agentos env list`");
            return Err(Error::new(Code::NotFound, format!("{} is not in .env", name_part(&self.name))).hint(hint));
        }
        cx.confirm(format!("Remove {} from .env?", self.name))?;
        env_file::write(cx.engine.folders(), &self.name, None)?;
        Done::new(format!("Removed {}", self.name))
    }
}
