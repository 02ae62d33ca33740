//! `browser`: the user's Chromium, headless, for pages that need scripts or clicks.

mod devtools;
mod launch;
mod outline;
mod tab;

use std::sync::Arc;

pub use launch::installed;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use tab::{Key, Step, Tab};
use tokio::sync::Mutex;

use super::{PART_LIMIT, Part, Web, http, permit_change};
use crate::error::{Code, Error, Result};
use crate::sync::unless_cancelled;
use crate::text::{count, head};
use crate::tools::files::NewFile;
use crate::tools::{Output, Tool, ToolContext};

/// The room for what was blocked, in bytes.
const NOTES_LIMIT: usize = 2000;

pub struct Browser {
    web: Arc<Web>,
    /// The browser runs from the first `open` to the end of the turn.
    tab: Mutex<Option<Tab>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Open,
    Read,
    Click,
    Type,
    Press,
    Back,
    Screenshot,
    Close,
}
crate::text::display_as_serialized!(Action);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// For open.
    url: Option<String>,
    /// For click and type: the number before an element.
    #[serde(rename = "ref")]
    element: Option<u64>,
    /// For type: a field's new text, or an option to choose. For press: Enter, Tab, Escape, ArrowDown, PageDown...
    text: Option<String>,
    /// For read: where to go on in a long page.
    offset: Option<usize>,
    /// For screenshot: a new PNG file.
    path: Option<String>,
    /// Other hosts that the page needs. The user is asked about each.
    hosts: Option<Vec<String>>,
}

impl Tool for Browser {
    type Args = Args;
    const NAME: &'static str = "browser";
    const DESCRIPTION: &'static str = "Use a web page in a headless browser, when it needs scripts, clicks or forms; \
        otherwise prefer web_fetch. Each action returns the page's text with numbered elements. It has none of the \
        user's logins, and closes when your turn ends.";
    const READ_ONLY: bool = false;
    const NAMES_ITS_WRITES: bool = true;

    fn writes(args: &Args) -> Vec<String> {
        args.path.iter().filter(|path| matches!(args.action, Action::Screenshot) && !path.is_empty()).cloned().collect()
    }

    fn subject(args: &Args) -> String {
        let parts = [
            Some(args.action.to_string()),
            args.url.clone(),
            args.element.map(|n| format!("[{n}]")),
            args.text.clone(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let mut slot = self.tab.lock().await;
        if args.action == Action::Close {
            *slot = None;
            return Ok(Output::ok("The browser is closed.", "closed"));
        }
        let step = args.step()?;
        if slot.is_none() && args.action != Action::Open {
            return Err(Error::invalid("no page is open").hint("start with the action `open`"));
        }
        let file = unless_cancelled(&cx.cancel, self.permit(cx, &args, &step, slot.as_ref())).await?;
        let working = async {
            let tab = match &mut *slot {
                Some(tab) => tab,
                empty => empty.insert(Tab::start(&self.web, cx).await?),
            };
            match file {
                Some(file) => file.save(cx, tab.screenshot().await?).await,
                None => self.show(cx, &step, tab, args.offset.unwrap_or(0)).await,
            }
        };
        let limited = async {
            tokio::time::timeout(self.web.timeout(), working).await.unwrap_or_else(|_| {
                Err(Error::new(Code::Timeout, "the page did not answer in time, so the browser was closed")
                    .hint("open it again; `web.timeout_seconds` sets the limit"))
            })
        };
        let outcome = unless_cancelled(&cx.cancel, limited).await;
        // A browser that broke, or was left in the middle of a step, is of no more use.
        if outcome
            .as_ref()
            .is_err_and(|error| matches!(error.code, Code::Timeout | Code::Interrupted | Code::Io | Code::TooLarge))
        {
            *slot = None;
        }
        outcome
    }
}

impl Browser {
    pub fn new(web: Arc<Web>) -> Self {
        Self { web, tab: Mutex::default() }
    }

    /// Asks all that must be asked, before the step's clock starts. Returns the file for a screenshot.
    async fn permit(&self, cx: &ToolContext, args: &Args, step: &Step, tab: Option<&Tab>) -> Result<Option<NewFile>> {
        let opened = if let Step::Open(url) = step { Some(url) } else { None };
        let page = opened.map(Url::as_str).or(tab.map(Tab::url)).unwrap_or_default();
        let hosts: Vec<_> = args.hosts.iter().flatten().map(|host| http::parse_url(host)).collect::<Result<_>>()?;
        for url in opened.into_iter().chain(&hosts) {
            self.web.visit(cx).permit(&http::target(url)?, &format!("In a browser: {page}")).await?;
        }
        if matches!(step, Step::Click(_) | Step::Type(..) | Step::Press(_)) {
            let element = tab.zip(args.element).and_then(|(tab, number)| tab.line_of(number)).unwrap_or_default();
            permit_change(cx, format!("{page}\n{}\n{element}", Self::subject(args))).await?;
        }
        match args.action {
            Action::Screenshot => NewFile::at(cx, args.needs("path", args.path.as_ref())?).await.map(Some),
            _ => Ok(None),
        }
    }

    async fn show(&self, cx: &ToolContext, step: &Step, tab: &mut Tab, offset: usize) -> Result<Output> {
        let stepped = tab.take(step).await;
        let blocked: Vec<_> = self.web.visit(cx).take_blocked().into_iter().map(|refusal| refusal.message).collect();
        let advice = "To ask for a public host that the page needs, open it again with `hosts`.";
        // The page chose these names.
        let note = (!blocked.is_empty()).then(|| {
            let names = Part::of(cx, "blocked requests", &blocked.join("\n"), 0, NOTES_LIMIT).marked;
            format!("\nSome requests were blocked. {advice}\n{names}")
        });
        let note = note.unwrap_or_default();
        stepped.map_err(|error| Error { message: error.message + &note, ..error })?;
        let outline = tab.outline().await?;
        let part = Part::of(cx, head(tab.url(), 300), &outline, offset, PART_LIMIT - NOTES_LIMIT);
        let text = part.or_more(|next| format!("Use `read` with offset={next}.")) + &note;
        Ok(Output::ok(text, count(outline.lines().count(), "line")))
    }
}

impl Args {
    fn step(&self) -> Result<Step> {
        let (element, text) = (self.needs("ref", self.element), self.needs("text", self.text.as_deref()));
        Ok(match self.action {
            Action::Open => Step::Open(http::parse_url(self.needs("url", self.url.as_ref())?)?),
            Action::Click => Step::Click(element?),
            Action::Type => Step::Type(element?, text?.into()),
            Action::Press => Step::Press(Key::named(text?)?),
            Action::Back => Step::Back,
            Action::Read | Action::Screenshot | Action::Close => Step::Stay,
        })
    }

    fn needs<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| Error::invalid(format!("`{}` needs `{name}`", self.action)).hint("call it again with that"))
    }
}
