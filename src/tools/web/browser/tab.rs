//! The one open tab, and what can be done in it.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Url;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::devtools::{DevTools, Page};
use super::launch::{Process, launch};
use super::outline::Outline;
use crate::error::{Code, Error, Result};
use crate::text::{head, one_line};
use crate::tools::ToolContext;
use crate::tools::web::Web;

/// Chooses an option of a list and returns true, or selects the text of a field and returns false.
const PREPARE_TYPING: &str = "function (text) {
    this.focus();
    if (this.options) {
        const option = [...this.options].find(option => option.label === text || option.value === text);
        if (!option) return null;
        option.selected = true;
        ['input', 'change'].forEach(name => this.dispatchEvent(new Event(name, {bubbles: true})));
        return true;
    }
    if (!this.matches(':read-write')) return null;
    this.select ? this.select() : getSelection().selectAllChildren(this);
    return false;
}";

pub enum Step {
    Open(Url),
    Click(u64),
    Type(u64, String),
    Press(Key),
    Back,
    Stay,
}

/// A key's name, and the code that pages know it by.
#[derive(Clone, Copy)]
pub struct Key(&'static str, u8);

const KEYS: [Key; 12] = [
    Key("Enter", 13),
    Key("Tab", 9),
    Key("Escape", 27),
    Key("Backspace", 8),
    Key("PageUp", 33),
    Key("PageDown", 34),
    Key("End", 35),
    Key("Home", 36),
    Key("ArrowLeft", 37),
    Key("ArrowUp", 38),
    Key("ArrowRight", 39),
    Key("ArrowDown", 40),
];

impl Key {
    pub fn named(typed: &str) -> Result<Self> {
        KEYS.into_iter().find(|key| key.0.eq_ignore_ascii_case(typed)).ok_or_else(|| {
            Error::invalid(format!("`{}` is not a key", head(typed, 40)))
                .hint(format!("use {}", KEYS.map(|key| key.0).join(", ")))
        })
    }
}

pub struct Tab {
    _process: Process,
    _proxy: AbortOnDropHandle<()>,
    devtools: DevTools,
    /// The browser context that holds our pages.
    context: Value,
    /// As the model last saw it.
    outline: Outline,
    /// After this, a page that is still loading is shown as it is.
    load_time: Duration,
}

impl Tab {
    pub async fn start(web: &Web, cx: &ToolContext) -> Result<Self> {
        let (port, _proxy) = web.visit(cx).serve_browser().await?;
        let (_process, mut devtools) = launch(web, cx)?;
        // Chromium would otherwise reach loopback and link-local addresses directly.
        let proxied = json!({"proxyServer": format!("127.0.0.1:{port}"), "proxyBypassList": "<-loopback>"});
        let context = devtools.call("Target.createBrowserContext", proxied).await?["browserContextId"].take();
        devtools.call("Browser.setDownloadBehavior", json!({"behavior": "deny", "browserContextId": context})).await?;
        let blank =
            devtools.call("Target.createTarget", json!({"url": "about:blank", "browserContextId": context})).await?;
        let mut tab =
            Self { _process, _proxy, devtools, context, outline: Outline::default(), load_time: web.timeout() / 3 };
        tab.attach(&blank["targetId"]).await.map(|()| tab)
    }

    pub fn url(&self) -> &str {
        &self.outline.url
    }

    pub fn line_of(&self, number: u64) -> Option<&str> {
        self.outline.element(number).map(|element| element.line.as_str())
    }

    pub async fn take(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Open(url) => self.open(url).await?,
            Step::Click(number) => self.click(*number).await?,
            Step::Type(number, text) => self.fill(*number, text).await?,
            Step::Press(key) => self.press(*key).await?,
            Step::Back => self.back().await?,
            Step::Stay => {}
        }
        self.devtools.settle(self.load_time).await?;
        self.follow_new_tab().await
    }

    pub async fn outline(&mut self) -> Result<String> {
        let tree = self.devtools.call("Accessibility.getFullAXTree", json!({})).await?;
        let about = self.devtools.call("Target.getTargetInfo", json!({"targetId": self.devtools.page.target})).await?;
        self.outline = Outline::new(about["targetInfo"]["url"].as_str().unwrap_or_default(), &tree["nodes"]);
        let dialogs = self.devtools.page.dialogs.drain(..).map(|message| format!("Dialog, accepted: {message}\n"));
        Ok(dialogs.collect::<String>() + &self.outline.text)
    }

    pub async fn screenshot(&mut self) -> Result<Vec<u8>> {
        let shot = self.devtools.call("Page.captureScreenshot", json!({})).await?;
        BASE64_STANDARD.decode(shot["data"].as_str().unwrap_or_default()).map_err(Error::internal)
    }

    async fn attach(&mut self, target: &Value) -> Result<()> {
        let attached =
            self.devtools.call("Target.attachToTarget", json!({"targetId": target, "flatten": true})).await?;
        let [target, session] = [target, &attached["sessionId"]].map(|id| id.as_str().unwrap_or_default());
        self.devtools.page = Page::new(target, session);
        for domain in ["Page.enable", "Network.enable"] {
            self.devtools.call(domain, json!({})).await?;
        }
        Ok(())
    }

    /// A link that opens a new tab leads there, and the others are closed.
    async fn follow_new_tab(&mut self) -> Result<()> {
        let listed = self.devtools.call("Target.getTargets", json!({})).await?;
        let is_ours = |tab: &&Value| tab["type"] == "page" && tab["browserContextId"] == self.context;
        let tabs = listed["targetInfos"].as_array().into_iter().flatten().filter(is_ours);
        let tabs: Vec<_> = tabs.map(|tab| &tab["targetId"]).collect();
        let Some(new) = tabs.iter().find(|tab| ***tab != self.devtools.page.target) else { return Ok(()) };
        self.attach(new).await?;
        for old in tabs.iter().filter(|tab| *tab != new) {
            self.devtools.call("Target.closeTarget", json!({"targetId": old})).await?;
        }
        self.devtools.settle(self.load_time).await
    }

    async fn open(&mut self, url: &Url) -> Result<()> {
        let opened = self.devtools.call("Page.navigate", json!({"url": url.as_str()})).await?;
        let Some(why) = opened["errorText"].as_str().filter(|why| !why.is_empty()) else { return Ok(()) };
        let hint = match opened["isDownload"] == true {
            true => "it is a download: use web_fetch or http_request",
            false => "check the address; web_fetch may say more about the cause",
        };
        Err(Error::new(Code::NotFound, format!("the page did not load: {}", one_line(why))).hint(hint))
    }

    async fn back(&mut self) -> Result<()> {
        let history = self.devtools.call("Page.getNavigationHistory", json!({})).await?;
        let before =
            history["currentIndex"].as_u64().and_then(|index| history["entries"].get(index.checked_sub(1)? as usize));
        let entry = before.filter(|entry| entry["url"] != "about:blank");
        let entry =
            entry.ok_or_else(|| Error::invalid("this tab has no earlier page").hint("`open` the one you want"))?;
        self.devtools.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await.map(drop)
    }

    async fn click(&mut self, number: u64) -> Result<()> {
        let node = self.node(number)?;
        self.devtools.call("DOM.scrollIntoViewIfNeeded", node.clone()).await?;
        let boxes = self.devtools.call("DOM.getContentQuads", node).await?;
        // A box is its four corners, and the middle lies between the first and the third.
        let middle =
            |axis: usize| Some(boxes["quads"][0][axis].as_f64()?.midpoint(boxes["quads"][0][axis + 4].as_f64()?));
        let (x, y) = middle(0).zip(middle(1)).ok_or_else(|| {
            Error::invalid(format!("[{number}] takes no room on the page")).hint("click another element")
        })?;
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let button = if kind == "mouseMoved" { "none" } else { "left" };
            let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
            self.devtools.call("Input.dispatchMouseEvent", event).await?;
        }
        Ok(())
    }

    async fn fill(&mut self, number: u64, text: &str) -> Result<()> {
        let found = self.devtools.call("DOM.resolveNode", self.node(number)?).await?;
        let (object, arguments) = (&found["object"]["objectId"], json!([{"value": text}]));
        let call = json!({"objectId": object, "functionDeclaration": PREPARE_TYPING, "arguments": arguments});
        match self.devtools.call("Runtime.callFunctionOn", call).await?["result"]["value"].as_bool() {
            Some(true) => Ok(()),
            Some(false) => self.devtools.call("Input.insertText", json!({"text": text})).await.map(drop),
            None => Err(Error::invalid(format!("[{number}] is not a text field, or a list with that option"))
                .hint("click it instead, or give an option as the page shows it")),
        }
    }

    async fn press(&mut self, Key(name, code): Key) -> Result<()> {
        for kind in ["keyDown", "keyUp"] {
            // Enter submits a form only when it also types its character.
            let text = if name == "Enter" && kind == "keyDown" { "\r" } else { "" };
            let event = json!({"type": kind, "key": name, "code": name, "windowsVirtualKeyCode": code, "text": text});
            self.devtools.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    fn node(&self, number: u64) -> Result<Value> {
        let element = self.outline.element(number).ok_or_else(|| {
            Error::new(Code::NotFound, format!("the page has no element [{number}]"))
                .hint("use a number from the last result")
        })?;
        Ok(json!({"backendNodeId": element.node}))
    }
}
