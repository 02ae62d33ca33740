//! Starting a helper, and our handles on it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::caches::Seed;
use super::network::Proxy;
use super::plan::{HELPER_ARGUMENT, Order, Plan, Reply, Rules, Setup};
use super::settings::Tier;
use super::wire::Channel;
use super::{Policy, Posture, ShellOptions, caches, environment, parent, seatbelt};
use crate::error::{Code, Error, IoContext, Result};
use crate::folders::create_private;

/// A helper that works answers in milliseconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Dropping it ends the helper and every process that its commands left behind.
pub struct Helper {
    pub tier: Tier,
    pub landlock_abi: i32,
    /// The stronger tiers that were tried, and why each failed.
    pub passed_over: Vec<String>,
    pub run_folder: PathBuf,
    pub proxy: Option<Arc<Proxy>>,
    keeper: Arc<Mutex<Channel>>,
    tasks: JoinSet<()>,
}

/// A helper process under one set of rules. Dropping it ends only a command that is still running.
pub struct Cell {
    pub channel: Channel,
    /// To be planted before the next command.
    pub seeds: Vec<Seed>,
}

impl Helper {
    /// Starts the strongest tier that the policy asks for and this machine allows.
    pub async fn start(policy: &Policy, options: &ShellOptions) -> Result<Self> {
        create_own_folders(policy)?;
        let wanted = if policy.posture == Posture::On { policy.settings.backend.tiers() } else { &[] };
        let mut passed_over = Vec::new();
        for &tier in wanted.iter().chain([&Tier::None]) {
            match answered(Self::start_tier(tier, policy, options)).await.map_err(failure)? {
                Ok(helper) => return Ok(Self { passed_over, ..helper }),
                Err(cause) => passed_over.push(format!("{tier}: {cause}")),
            }
        }
        Err(failure(passed_over.join("; ")))
    }

    async fn start_tier(tier: Tier, policy: &Policy, options: &ShellOptions) -> io::Result<Reply<Self>> {
        let ((mut keeper, control), (inherited, engine)) = (Channel::pair()?, Channel::pair()?);
        // The file may have been replaced since we started, even by a command when it lies in the workspace.
        let is_us = cfg!(target_os = "linux")
            && std::env::current_exe().is_ok_and(|us| {
                us.as_os_str().to_string_lossy().trim_end_matches(" (deleted)") == options.helper.to_string_lossy()
            });
        let mut process =
            tokio::process::Command::new(if is_us { Path::new("/proc/self/exe") } else { &options.helper })
                .arg0("agentos")
                .arg(HELPER_ARGUMENT)
                .env_clear()
                .current_dir("/")
                .stdin(control)
                .stdout(engine)
                .stderr(Stdio::null())
                .spawn()?;
        tokio::spawn(async move { process.wait().await });

        let run_folder = policy.own_folder().join(format!("run-{:08x}", fastrand::u32(..)));
        keeper
            .send(&Setup { tier, newest_landlock_abi: policy.newest_landlock_abi, run_folder: run_folder.clone() })
            .await?;
        let landlock_abi = match keeper.receive().await? {
            Ok(abi) => abi,
            Err(cause) => return Ok(Err(cause)),
        };
        std::fs::create_dir(&run_folder)?;
        std::os::unix::fs::symlink(&options.helper, run_folder.join("agentos"))?;

        let (keeper, mut tasks) = (Arc::new(Mutex::new(keeper)), JoinSet::new());
        tasks.spawn(parent::serve_descriptor(inherited, options.on_engine_connection.clone()));
        tasks.spawn(parent::serve_path(&run_folder, options.on_engine_connection.clone()));
        let temp_folder = policy.temp_folder();
        tasks.spawn_blocking(move || caches::sweep(&temp_folder));
        let mut helper = Self { tier, landlock_abi, passed_over: Vec::new(), run_folder, proxy: None, keeper, tasks };
        if matches!(tier, Tier::Namespaces | Tier::Seatbelt) {
            helper.start_proxy().await?;
        }
        Ok(Ok(helper))
    }

    async fn start_proxy(&mut self) -> io::Result<()> {
        let listener = std::net::TcpListener::from(fetch(&self.keeper, Order::Listener).await?);
        listener.set_nonblocking(true)?;
        let keeper = Arc::downgrade(&self.keeper);
        let inside = move |ipv6| -> futures_util::future::BoxFuture<'static, _> {
            let keeper = keeper.upgrade();
            Box::pin(async move { fetch(keeper.as_deref()?, Order::Socket { ipv6 }).await.ok() })
        };
        let inside = (self.tier == Tier::Namespaces).then(|| Box::new(inside) as _);
        let proxy = Arc::new(Proxy::new(listener.local_addr()?.port(), inside));
        self.tasks.spawn(proxy.clone().serve(tokio::net::TcpListener::from_std(listener)?));
        self.proxy = Some(proxy);
        Ok(())
    }

    pub async fn is_alive(&self) -> bool {
        self.keeper.lock().await.is_idle()
    }

    /// `rules` is `None` outside a sandbox.
    pub async fn open_cell(&self, policy: &Policy, rules: Option<&Rules>) -> Result<Cell> {
        let port = self.proxy.as_ref().map(|proxy| proxy.port);
        let mut launcher = Vec::new();
        if let Some(rules) = rules.filter(|_| self.tier == Tier::Seatbelt) {
            launcher.extend([seatbelt::PROGRAM.into(), "-p".into(), seatbelt::profile(rules, &self.run_folder, port)]);
        }
        launcher.extend(environment::shell(policy));
        let variables = environment::variables(policy, rules, &self.run_folder, port);
        let open = async {
            let mut channel = order(&self.keeper, Order::Cell).await?;
            channel.send(&Plan { rules: rules.cloned(), launcher, variables }).await?;
            channel.receive::<Reply<()>>().await?.map(|()| channel).map_err(io::Error::other)
        };
        let channel = answered(open).await.map_err(failure)?;
        Ok(Cell { channel, seeds: rules.map(|_| caches::settings(policy)).unwrap_or_default() })
    }
}

/// The config folder too, so that there is something to mount read-only.
pub fn create_own_folders(policy: &Policy) -> Result<()> {
    create_private(&policy.folders.config).ok();
    policy.workspace.metadata().cannot("enter the workspace", policy.workspace.display())?;
    [policy.temp_folder(), caches::folder(policy)].iter().try_for_each(|folder| create_private(folder))
}

async fn order(keeper: &Mutex<Channel>, order: Order) -> io::Result<Channel> {
    let (ours, theirs) = Channel::pair()?;
    let mut keeper = keeper.lock().await;
    keeper.send(&order).await?;
    keeper.send_descriptor(theirs).await?;
    Ok(ours)
}

async fn fetch(keeper: &Mutex<Channel>, wanted: Order) -> io::Result<OwnedFd> {
    order(keeper, wanted).await?.receive_descriptor().await
}

async fn answered<T>(exchange: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(ANSWER_TIMEOUT, exchange).await?
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Sandbox, format!("cannot start the shell: {cause}"))
        .hint("`agentos sandbox status` shows what this machine allows; `sandbox.backend` picks another sandbox")
}
