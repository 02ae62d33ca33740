//! The `browser` tool with a real Chromium, on pages of our own.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::home::Home;
use crate::model::Step;
use crate::site::{Ending, Reply, Site};

const SHOP: &str = r#"<title>Shop</title><h2>Order</h2><p id=stock>Loading</p><p hidden>Unseen</p>
  <form action=/done><label>Name <input name=name value=old></label>
  <select name=size aria-label=Size><option>Small<option>Large</select>
  <input type=checkbox name=gift aria-label=Gift></form>
  <table><tr><th>Item<th>Price<tr><td>Tea<td>3</table>
  <div style="height: 3000px"></div>
  <button onclick="stock.textContent = confirm('Sure?') ? 'Cleared' : 'Kept'">Clear</button>
  <a href=/help target=_blank>Help</a>
  <script>fetch('/stock').then(r => r.text()).then(text => stock.textContent = text + '\ud800')</script>"#;

fn browser(arguments: Value) -> (&'static str, Value) {
    ("browser", arguments)
}

fn open(url: String) -> (&'static str, Value) {
    browser(json!({"action": "open", "url": url}))
}

/// A home whose temp folder shows what the browser leaves behind.
fn home() -> (Home, tempfile::TempDir) {
    let temp = tempfile::tempdir().unwrap();
    (Home::new().with_variable("TMPDIR", temp.path()), temp)
}

/// The live processes that were started with a profile in `temp`.
fn processes(temp: &tempfile::TempDir) -> usize {
    let profile = format!("--user-data-dir={}", temp.path().display());
    let lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(&profile)).count()
}

fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_scripted_page_is_read_filled_in_and_clicked_through() {
    let site = Site::start(|request| match request.target.as_str() {
        "/" => Reply::html(SHOP),
        "/stock" => {
            std::thread::sleep(Duration::from_millis(600));
            Reply::html("7 left")
        }
        other => Reply::html(&format!("<p>At {other}")),
    });
    let (home, temp) = home();
    let act = |action, number: u64, text| browser(json!({"action": action, "ref": number, "text": text}));
    let calls = [
        open(site.url("/")),
        act("click", 4, ""),
        act("click", 99, ""),
        act("type", 2, "Huge"),
        act("type", 2, "Large"),
        act("click", 3, ""),
        act("type", 1, "Ada 正"),
        act("press", 0, "Enter"),
        act("back", 0, ""),
        browser(json!({"action": "screenshot", "path": "shop.png"})),
        act("click", 5, ""),
    ];
    let [page, cleared, missing, no_option, chosen, ticked, typed, sent, back, shot, help] =
        home.call(&[&site.listed()], calls);
    page.assert(
        "ok",
        &["<untrusted", "Title: Shop\n## Order\n7 left", "[1 textbox \"Name\" = \"old\"]", "option: Large", "Tea | 3"],
    );
    assert!(!page.text.contains("Unseen") && !page.text.contains("blocked"), "{}", page.text);
    cleared.assert("ok", &["Dialog, accepted: Sure?", "Cleared"]);
    missing.assert("error", &["no element [99]"]);
    no_option.assert("error", &["list with that option"]);
    chosen.assert("ok", &["\"Size\" = \"Large\""]);
    ticked.assert("ok", &["\"Gift\" checked"]);
    typed.assert("ok", &["= \"Ada 正\""]);
    sent.assert("ok", &["At /done?name=Ada+%E6%AD%A3&size=Large&gift=on"]);
    back.assert("ok", &["Title: Shop"]);
    shot.assert("ok", &["shop.png"]);
    help.assert("ok", &["At /help"]);
    assert!(std::fs::read(home.workspace().join("shop.png")).unwrap().starts_with(b"\x89PNG"));
    eventually(|| processes(&temp) == 0);
    let left: Vec<_> = std::fs::read_dir(temp.path()).unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn no_kind_of_request_reaches_a_server_that_is_not_listed() {
    let inner = Site::start(|_| Reply::html("inside"));
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let (home, _temp) = home();
    let (to, stun, file) = (inner.address, datagrams.local_addr().unwrap(), home.write("mine.txt", "my own words"));
    let page = format!(
        "<a href='file://{}'>File</a><img src=//{to}/image><iframe src=//{to}/frame></iframe><script>
        fetch('//{to}/fetch'); new WebSocket('ws://{to}/socket'); navigator.sendBeacon('//{to}/beacon');
        new Worker(URL.createObjectURL(new Blob([`fetch('http://{to}/worker')`])));
        const call = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{stun}'}}]}});
        call.createDataChannel(''); call.setLocalDescription()</script>",
        file.display()
    );
    let site = Site::start(move |request| match request.target.as_str() {
        "/away" => Reply::redirect(302, &format!("http://{to}/redirect")),
        _ => Reply::html(&page),
    });
    let click = browser(json!({"action": "click", "ref": 1}));
    let calls = [
        open(site.url("/")),
        click,
        open(site.url("/away")),
        open(inner.url("/")),
        open(format!("file://{}", file.display())),
    ];
    let [page, clicked, away, direct, local] = home.call(&[&site.listed()], calls);
    let refusal = format!("{to} is a private address");
    page.assert("ok", &["Some requests were blocked", &refusal]);
    assert!(!clicked.text.contains("my own words") && away.text.contains(&refusal), "{clicked:?} {away:?}");
    direct.assert("denied", &[&refusal]);
    local.assert("error", &["not an http or https URL"]);
    datagrams.set_nonblocking(true).unwrap();
    assert!(inner.seen().is_empty() && datagrams.recv(&mut [0]).is_err(), "{:?}", inner.seen());

    // The same page does send all of them once it may.
    home.call(&[&site.listed(), &inner.listed()], [open(site.url("/"))]);
    for path in ["/image", "/frame", "/fetch", "/socket", "/beacon", "/worker"] {
        assert!(inner.seen().iter().any(|seen| seen.target == path), "{path}");
    }
}

#[test]
fn a_page_that_hangs_or_never_ends_costs_only_its_own_step() {
    let site = Site::start(|request| match request.target.as_str() {
        "/hang" => Reply::html("<script>while (true);</script>"),
        "/slow" => Reply::html(&format!("<p>So far</p><!--{}-->", " ".repeat(2000))).ending(Ending::Stall),
        _ => Reply::new("application/zip", "PK").header("content-disposition", "attachment"),
    });
    let (home, _temp) = home();
    home.set(&[("web.timeout_seconds", "15")]);
    let calls = [
        open(site.url("/hang")),
        open(site.url("/slow")),
        open(site.url("/zip")),
        browser(json!({"action": "press", "text": "Enter"})),
    ];
    let [hang, slow, download, press] = home.call(&[&site.listed(), "--mode=read-only"], calls);
    hang.assert("error", &["did not answer in time"]);
    slow.assert("ok", &["So far"]);
    download.assert("error", &["it is a download"]);
    press.assert("denied", &["read-only"]);
}

#[test]
fn a_tab_that_closes_itself_is_reported_and_the_next_one_opens() {
    let site =
        Site::start(|_| Reply::html("<a href=/new target=_blank>New</a><button onclick=window.close()>Done</button>"));
    let click = |number| browser(json!({"action": "click", "ref": number}));
    let [.., closed, again] =
        Home::new().call(&[&site.listed()], [open(site.url("/")), click(1), click(2), open(site.url("/"))]);
    closed.assert("error", &["closed itself"]);
    again.assert("ok", &["[1 link \"New\"]"]);
}

#[test]
fn the_browser_does_not_outlive_a_killed_agent() {
    let site = Site::start(|_| Reply::html("hello"));
    let (home, temp) = home();
    let model = home.script(vec![Step::calls([open(site.url("/"))]), Step::stall_after("")]);
    let mut agent = home.command(&["agent", "-m", "go", &site.listed()]).spawn().unwrap();
    eventually(|| model.requests().len() == 2);
    let running = processes(&temp);
    agent.kill().unwrap();
    agent.wait().unwrap();
    assert!(running > 0);
    eventually(|| processes(&temp) == 0);
}

#[test]
fn a_pdf_that_chromium_printed_is_read_back() {
    let (home, temp) = home();
    let page =
        home.write("page.html", "<meta charset=utf-8><h1>Année 2026</h1><p>Sales rose by <b>12%</b> in the spring.");
    let mut print = std::process::Command::new("chromium");
    print.args(["--headless", "--disable-gpu", "--print-to-pdf=out.pdf", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    print.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).arg("--user-data-dir=profile").arg(page);
    print.env_clear().envs(home.environment()).current_dir(&temp);
    print.envs(["DBUS_SYSTEM_BUS_ADDRESS", "DBUS_SESSION_BUS_ADDRESS"].map(|bus| (bus, "disabled:")));
    assert!(print.output().unwrap().status.success());
    let pdf = std::fs::read(temp.path().join("out.pdf")).unwrap();
    let site = Site::start(move |_| Reply::new("application/pdf", pdf.clone()));
    let [read] = home.call(&[&site.listed()], [("web_fetch", json!({"url": site.url("/")}))]);
    read.assert("ok", &["Année 2026", "Sales rose by 12% in the spring."]);
}
