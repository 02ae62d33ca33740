//! Adding, switching and removing MCP servers, and logging in to them.

use std::collections::BTreeMap;

use super::Done;
use super::prelude::*;
use crate::mcp::import::{self, Entry};
use crate::mcp::oauth::{self, Browser, Callback};
use crate::mcp::{Health, entries};
use crate::text::count;

arguments! {
    /// Add a server: a command after `--`, or an address.
    ///
    /// As in `agentos mcp add files -- npx -y some-server`, or `agentos mcp add docs https://example.com/mcp`. Any value
    /// may hold ${NAME}, a variable from `agentos env set`.
    pub struct Add {
        /// The start of its tools' names.
        #[arg(required_unless_present = "command")]
        pub name: Option<String>,
        /// The address of a streamable HTTP server, or a program.
        #[arg(required_unless_present_any = ["url", "command"])]
        pub target: Option<String>,
        /// The command and its arguments.
        // Only after `--`, or the `-y` of `npx -y` would be taken as ours.
        #[arg(last = true)]
        pub command: Vec<String>,
        /// The address, as an option.
        #[arg(long, conflicts_with_all = ["target", "command"])]
        pub url: Option<String>,
        /// A variable for the command.
        #[arg(long, short, value_name = "NAME=VALUE")]
        pub env: Vec<String>,
        /// The folder that the command runs in; `.` follows each session's workspace.
        #[arg(long, value_name = "DIR")]
        pub cwd: Option<String>,
        /// A header for every request.
        #[arg(long, short = 'H', value_name = "NAME:VALUE")]
        pub header: Vec<String>,
        /// A tool that runs without asking, or '*' for all.
        #[arg(long, value_name = "TOOL")]
        pub allow: Vec<String>,
        /// The OAuth client, for a service that does not register clients itself.
        #[arg(long, value_name = "ID")]
        pub client_id: Option<String>,
        /// That client's secret.
        #[arg(long, value_name = "SECRET", requires = "client_id")]
        pub client_secret: Option<String>,
        /// The port in that client's redirect address, http://127.0.0.1:PORT/callback.
        #[arg(long, value_name = "PORT")]
        pub callback_port: Option<u16>,
    }

    /// Add the servers of another client's mcpServers JSON file.
    pub struct Import {
        /// The file, such as .mcp.json.
        pub file: PathBuf,
    }

    /// Give the agent a server's tools again.
    pub struct Enable {
        /// The server.
        pub name: String,
    }

    /// Stop using a server, and keep its settings.
    pub struct Disable {
        /// The server.
        pub name: String,
    }

    /// Remove a server and its login.
    pub struct Remove {
        /// The server.
        pub name: String,
    }

    /// Log in to a server with OAuth.
    pub struct Login {
        /// The server.
        pub name: String,
        /// Print the address to visit, in place of opening a browser.
        #[arg(long)]
        pub no_browser: bool,
        /// End such a login with the address that the browser was sent to.
        #[arg(long, value_name = "URL", conflicts_with = "no_browser")]
        pub redirect: Option<String>,
    }

    /// Delete a server's tokens from this machine.
    pub struct Logout {
        /// The server.
        pub name: String,
    }
}

outputs! {
    pub struct Imported {
        pub servers: Vec<Outcome>,
    }

    pub struct Outcome {
        pub name: String,
        /// The command or address, if it was added.
        pub target: Option<String>,
        pub error: Option<Error>,
    }

    pub struct LoggedIn {
        pub name: String,
        /// Where to go, while the login is not finished.
        pub login_url: Option<String>,
    }
}

impl Command for Add {
    const SPEC: Spec =
        Spec::new("mcp add").private(&["target", "command", "url"]).secrets(&["env", "header", "clientSecret"]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let mut entry = Entry {
            url: self.url,
            env: pairs(&self.env, '=')?,
            headers: pairs(&self.header, ':')?,
            ..Entry::default()
        };
        // The name may follow `--` too, as it does when a form is sent.
        let mut words = self.name.into_iter().chain(self.target).chain(self.command);
        let name = words.next().unwrap_or_default();
        match words.collect::<Vec<_>>().as_slice() {
            [option, ..] if option.starts_with('-') => {
                return Err(Error::invalid("the server has no name").hint("write `mcp add NAME -- COMMAND`"));
            }
            [address] if address.contains("://") => entry.url = Some(address.clone()),
            [program, arguments @ ..] => (entry.command, entry.args) = (Some(program.clone()), arguments.into()),
            [] => {}
        }
        let follows_workspace = self.cwd.as_deref() == Some(".");
        let mut section = Entry { cwd: self.cwd, ..entry }.into_section(&name, &cx.workspace(None)?);
        let own_keys = [
            ("cwd", follows_workspace.then(|| ".".into())),
            ("allow", (!self.allow.is_empty()).then(|| self.allow.into())),
            ("client_id", self.client_id.map(toml::Value::from)),
            ("client_secret", self.client_secret.map(Into::into)),
            ("callback_port", self.callback_port.map(|port| i64::from(port).into())),
        ];
        section.retain(|(key, _)| !(follows_workspace && *key == "cwd"));
        section.extend(own_keys.into_iter().filter_map(|(key, value)| Some((key, value?))));
        let server = entries::add(cx.engine.folders(), section)?;
        cx.note("server", &cx.engine.secrets().mask(&server.target()));
        Done::new(format!("Added {0}. Check it with `agentos mcp doctor {0}`", server.name))
    }
}

fn pairs(typed: &[String], separator: char) -> Result<BTreeMap<String, serde_json::Value>> {
    let pair = |text: &String| {
        let (name, value) = text.split_once(separator).ok_or_else(|| {
            Error::invalid(format!("a variable or header has no `{separator}`"))
                .hint(format!("write it as NAME{separator}VALUE"))
        })?;
        Ok((name.trim().into(), value.trim().into()))
    };
    typed.iter().map(pair).collect()
}

impl Command for Import {
    const SPEC: Spec = Spec::new("mcp import");
    type Output = Imported;

    async fn run(self, cx: &Context) -> Result<Imported> {
        let here = cx.workspace(None)?;
        let add = |(name, entry): (String, Result<Entry>)| {
            let added = entry.and_then(|entry| entries::add(cx.engine.folders(), entry.into_section(&name, &here)));
            let target = added.as_ref().ok().map(|server| cx.engine.secrets().mask(&server.target()).into_owned());
            Outcome { name, target, error: added.err() }
        };
        Ok(Imported { servers: import::read(&cx.path(&self.file))?.into_iter().map(add).collect() })
    }

    fn verdict(output: &crate::command::Output) -> Result<()> {
        // A name that is taken is what a second import meets, and that is no failure.
        let errors = output.decode::<Imported>()?.servers.into_iter().filter_map(|server| server.error);
        match errors.filter(|error| error.code != Code::Conflict).count() {
            0 => Ok(()),
            failed => Err(Error::new(Code::McpServer, format!("{} could not be imported", count(failed, "server")))),
        }
    }
}

impl Present for Imported {
    fn view(&self) -> View {
        let line = |Outcome { name, target, error }: &Outcome| match error {
            None => View::done(format!("{name}: {}", target.as_deref().unwrap_or_default())),
            Some(error) => View::warning(&format!("{name} was skipped: {error}")),
        };
        View::Lines(self.servers.iter().map(line).collect())
    }
}

impl Command for Enable {
    const SPEC: Spec = Spec::new("mcp enable");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        Done::new(format!("{} is on", entries::set_enabled(cx.engine.folders(), &self.name, true)?))
    }
}

impl Command for Disable {
    const SPEC: Spec = Spec::new("mcp disable");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let name = entries::set_enabled(cx.engine.folders(), &self.name, false)?;
        cx.engine.mcp().release(&name);
        Done::new(format!("{name} is off"))
    }
}

impl Command for Remove {
    const SPEC: Spec = Spec::new("mcp remove");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let name = entries::remove(cx.engine.folders(), &self.name)?;
        cx.engine.mcp().release(&name);
        oauth::forget(cx.engine.folders(), &name)?;
        Done::new(format!("Removed {name}"))
    }
}

impl Command for Login {
    const SPEC: Spec = Spec::new("mcp login").secrets(&["redirect"]);
    type Output = LoggedIn;

    async fn run(self, cx: &Context) -> Result<LoggedIn> {
        let (config, pool) = (cx.engine.config(None)?, cx.engine.mcp());
        let launch = cx.engine.mcp_launch(config.settings.mcp.find(&self.name)?, &config, &cx.workspace(None)?)?;
        let name = launch.settings.name.clone();
        if launch.settings.url.is_none() {
            return Err(Error::invalid(format!("`{name}` is a command, which has no login"))
                .hint("give it a key through its `env`"));
        }
        if launch.settings.unattended_issuer().is_some() {
            return Err(Error::invalid(format!("`{name}` logs in by itself, with the credentials in its settings"))
                .hint(format!("check them with `agentos mcp doctor {name}`")));
        }
        let redirect = match self.redirect {
            Some(pasted) => pasted,
            None => {
                // The server's refusal says where to log in.
                pool.release(&name);
                if let Health::Failed(error) = pool.start(launch.clone()).settled().await
                    && error.code != Code::McpLogin
                {
                    return Err(error);
                }
                let callback = Callback::listen(launch.settings.callback_port).await?;
                let address = oauth::begin(&launch, &callback).await?;
                if self.no_browser || !Browser::find().is_some_and(|browser| browser.open(&address)) {
                    return Ok(LoggedIn { name, login_url: Some(address.into()) });
                }
                cx.engine.warn(format!("waiting for your browser; if none opened, log in to {name} with --no-browser"));
                pool.unless_closing(callback.redirect(&address)).await?.into()
            }
        };
        oauth::finish(&launch, &redirect).await?;
        pool.release(&name);
        Ok(LoggedIn { name, login_url: None })
    }
}

impl Present for LoggedIn {
    fn view(&self) -> View {
        let Some(address) = &self.login_url else { return View::done(format!("Logged in to {}", self.name)) };
        View::Sections(vec![
            View::text("Open this address in any browser:"),
            View::Verbatim(address.clone()),
            View::text("It ends at a page on 127.0.0.1 that does not load. Copy that page's address, and run:"),
            View::Verbatim(format!("agentos mcp login {} --redirect 'ADDRESS'", self.name)),
        ])
    }
}

impl Command for Logout {
    const SPEC: Spec = Spec::new("mcp logout");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let name = cx.engine.config(None)?.settings.mcp.find(&self.name)?.name.clone();
        cx.engine.mcp().release(&name);
        Done::new(match oauth::forget(cx.engine.folders(), &name)? {
            true => format!("Logged out of {name}"),
            false => format!("There was no login to {name}"),
        })
    }
}
