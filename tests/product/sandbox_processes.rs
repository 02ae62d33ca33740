//! The helper's life, what commands can do to other processes, and the way to the parent engine.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use agentos::provider::ToolStatus;
use agentos::sandbox::{Backend, Posture, parent_engine, status};

use crate::sandbox_rig::{HELPER, Rig, is_running, probe as probe_command, unique_seconds, until};

/// Not a test: the small programs that other tests run as commands, so that they need no curl or Python.
#[test]
fn probe() {
    let Ok(action) = std::env::var("PROBE") else { return };
    let (verb, argument) = action.split_once(' ').unwrap_or((&action, ""));
    let result = act(verb, argument);
    io::stderr().write_all(result.as_ref().map_or_else(ToString::to_string, Clone::clone).as_bytes()).unwrap();
    std::process::exit(i32::from(result.is_err()));
}

fn act(verb: &str, argument: &str) -> io::Result<String> {
    let proxy = || TcpStream::connect(std::env::var("https_proxy").unwrap().trim_start_matches("http://"));
    match verb {
        "direct" => body(request(TcpStream::connect(argument)?, "GET /")?),
        "get" => body(request(proxy()?, &format!("GET http://{argument}/a?b"))?),
        "tunnel" => body(request(request(proxy()?, &format!("CONNECT {argument}"))?.into_inner(), "GET /")?),
        "serve" => {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            std::fs::write(argument, listener.local_addr()?.port().to_string())?;
            loop {
                let mut stream = BufReader::new(listener.accept()?.0);
                read_head(&mut stream)?;
                stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\ninside")?;
            }
        }
        "connect" => UnixStream::connect(argument).map(|_| String::new()),
        "own-socket" => UnixListener::bind(argument).and_then(|_listener| act("connect", argument)),
        #[cfg(target_os = "linux")]
        "connect-abstract" => UnixStream::connect_addr(&abstract_address(argument)).map(|_| String::new()),
        #[cfg(target_os = "linux")]
        "refused-calls" => {
            let errno = |result| nix::Error::result(result).unwrap_err();
            // SAFETY: both calls get null pointers, and the ioctl goes to `/dev/null`.
            let errors = unsafe {
                [errno(libc::syscall(libc::SYS_io_uring_setup, 0, 0)), errno(libc::ioctl(0, libc::TIOCSTI, 0).into())]
            };
            Ok(format!("{errors:?}"))
        }
        "engine" => body(parent_engine().unwrap().map_err(io::Error::other)?),
        "session" => tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let command = format!("setsid sleep {argument} & touch up; sleep {argument}");
            let rigs: Vec<_> = Rig::all().collect();
            futures_util::future::join_all(rigs.iter().map(|rig| rig.run(&command))).await;
            Ok(String::new())
        }),
        _ => panic!("no probe {verb}"),
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    Ok(head)
}

fn request(mut stream: TcpStream, line: &str) -> io::Result<BufReader<TcpStream>> {
    stream.write_all(format!("{line} HTTP/1.1\r\nHost: other.invalid\r\n\r\n").as_bytes())?;
    let mut stream = BufReader::new(stream);
    let head = read_head(&mut stream)?;
    if head.starts_with("HTTP/1.1 200") { Ok(stream) } else { Err(io::Error::other(head)) }
}

fn body(stream: impl Read) -> io::Result<String> {
    io::read_to_string(stream)
}

#[cfg(target_os = "linux")]
fn abstract_address(name: &str) -> std::os::unix::net::SocketAddr {
    use std::os::linux::net::SocketAddrExt;
    std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap()
}

fn note(rig: &Rig, name: &str) -> (bool, Option<String>) {
    let found = status(&rig.cx.policy, Path::new(HELPER)).protections.into_iter().find(|row| row.name.contains(name));
    found.map(|row| (row.enforced, row.note)).unwrap()
}

/// Each tier with this kernel's Landlock, and with that of older ones.
fn kernels() -> impl Iterator<Item = Rig> {
    [i32::MAX, 6, 3].into_iter().flat_map(|abi| {
        Rig::tiers("work").map(move |mut rig| {
            rig.change_policy(|policy| policy.with_landlock_abi(abi));
            rig
        })
    })
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn host_sockets_are_out_of_reach_and_a_commands_own_work_where_status_says_so() {
    for rig in kernels() {
        let name = format!("agentos-test-{}", unique_seconds());
        let _abstract = UnixListener::bind_addr(&abstract_address(&name)).unwrap();
        let _named = ["outside/socket", "work/socket"].map(|path| UnixListener::bind(rig.root.join(path)).unwrap());
        for action in ["connect ../outside/socket", "connect socket", &format!("connect-abstract {name}")] {
            assert_ne!(rig.run(&probe_command(action)).await.status, ToolStatus::Ok, "{:?} {action}", rig.backend);
        }
        let own_works = rig.run(&probe_command("own-socket own")).await.status == ToolStatus::Ok;
        assert_eq!(own_works, note(&rig, "host sockets") == (true, None));
    }
}

#[tokio::test]
async fn commands_have_no_capabilities_and_no_hold_on_us() {
    for rig in kernels() {
        assert_eq!(rig.ok("grep -E 'Cap(Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq").await, "0000000000000000\n");
        assert_eq!(rig.ok(&probe_command("refused-calls")).await, "[EPERM, EPERM]");
        let us = std::process::id();
        assert_ne!(rig.run(&format!("cat /proc/{us}/environ")).await.status, ToolStatus::Ok);
        let can_signal = rig.run(&format!("kill -0 {us}")).await.status == ToolStatus::Ok;
        assert_eq!(can_signal, !note(&rig, "signalled").0);
    }
}

#[tokio::test]
async fn agentos_inside_is_on_the_path_and_reaches_the_parent_engine() {
    for rig in kernels().chain([Posture::Bypass, Posture::Full].map(|posture| Rig::new(posture, Backend::Auto, "work")))
    {
        assert_eq!(rig.ok("readlink $(command -v agentos)").await.trim(), HELPER);
        let engine = probe_command("engine");
        assert_eq!(rig.ok(&format!("{engine}; {engine}")).await, "hello from the engine".repeat(2));
        if note(&rig, "host sockets").1.is_none() {
            assert_eq!(rig.ok(&format!("{engine} 199>&-")).await, "hello from the engine");
        }
    }
}

#[tokio::test]
async fn an_equal_policy_reuses_the_helper_and_a_killed_one_is_replaced() {
    for mut rig in Rig::all() {
        let first = rig.ok("command -v agentos").await;
        rig.cx.policy = Arc::new(rig.cx.policy.as_ref().clone());
        assert_eq!(rig.ok("command -v agentos").await, first);
        assert!(rig.run("kill -9 $PPID; sleep 0.2").await.text.starts_with("exit_code=137"));
        assert_eq!(rig.ok("echo back").await, "back\n");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn everything_dies_with_us_even_on_kill_9() {
    let (seconds, temp) = (unique_seconds(), tempfile::tempdir().unwrap());
    let mut session = tokio::process::Command::new(std::env::current_exe().unwrap());
    session.args(["--exact", "sandbox_processes::probe"]).env("PROBE", format!("session {seconds}"));
    let mut session = session.env("TMPDIR", temp.path()).stdout(Stdio::null()).spawn().unwrap();
    let tiers = Rig::all().count();
    until("every tier runs", || {
        temp.path().read_dir().unwrap().flatten().filter(|rig| rig.path().join("work/up").exists()).count() == tiers
    })
    .await;
    assert!(is_running(&seconds));
    session.kill().await.unwrap();
    until("all of it ends", || !is_running(&seconds)).await;
}

#[test]
fn status_names_what_is_missing() {
    for rig in Rig::tiers("work") {
        let has_namespaces = rig.backend == Backend::Namespaces;
        assert_eq!(["git hooks", "each host", "loopback"].map(|name| note(&rig, name).0), [has_namespaces; 3]);
        assert!(note(&rig, "secrets").0 && note(&rig, "writes").0);
    }
    let mut too_old = Rig::new(Posture::On, Backend::Landlock, "work");
    too_old.change_policy(|policy| policy.with_landlock_abi(2));
    let (enforced, why) = note(&too_old, "commands are confined");
    assert!(
        cfg!(target_os = "macos")
            || (!enforced && why.unwrap().starts_with("every command asks. landlock: it needs Landlock ABI 3"))
    );
    let bypassed = status(&Rig::new(Posture::Bypass, Backend::Auto, "work").cx.policy, Path::new(HELPER));
    assert_eq!(
        (bypassed.backend.as_str(), bypassed.protections.iter().filter(|row| row.enforced).count()),
        ("none", 1)
    );
}
