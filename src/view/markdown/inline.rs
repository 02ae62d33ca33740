//! Turns the events inside a paragraph, heading or table cell into spans.

use std::sync::Arc;

use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use crate::text;
use crate::view::line::{Look, Role, Span};

/// Other addresses are shown, but a click must not hand them to whatever program claims the scheme.
const CLICKABLE: [&str; 3] = ["https://", "http://", "mailto:"];

#[derive(Default)]
pub struct Inline {
    is_open: bool,
    spans: Vec<Span>,
    look: Look,
    outer_looks: Vec<Look>,
    links: Vec<Link>,
}

struct Link {
    address: String,
    target: Option<Arc<str>>,
    label: String,
}

impl Inline {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Starts a run of text, which lasts until [`Self::take`].
    pub fn begin(&mut self, look: Look) {
        self.is_open = true;
        self.look = look;
    }

    pub fn take(&mut self) -> Vec<Span> {
        self.is_open = false;
        std::mem::take(&mut self.spans)
    }

    pub fn event(&mut self, event: Event) {
        let look = self.look;
        match event {
            Event::Text(text) => self.text(&text, look),
            Event::Code(code) => self.text(&code, Look { role: Role::Code, ..look }),
            Event::InlineHtml(html) => self.text(&html, look),
            Event::SoftBreak | Event::HardBreak => self.text("\n", look),
            Event::Start(Tag::Emphasis) => self.enter(Look { italic: true, ..look }),
            Event::Start(Tag::Strong) => self.enter(look.bold()),
            Event::Start(Tag::Strikethrough) => self.enter(Look { strike: true, ..look }),
            Event::Start(Tag::Link { link_type, dest_url, .. }) => self.open_link(link_type, &dest_url),
            Event::Start(Tag::Image { link_type, dest_url, .. }) => {
                self.text("image: ", Role::Muted.into());
                self.open_link(link_type, &dest_url);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.close_link(),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) => self.leave(),
            _ => {}
        }
    }

    pub fn text(&mut self, text: &str, look: Look) {
        let link = self.links.last_mut().and_then(|link| {
            link.label.push_str(text);
            link.target.clone()
        });
        match self.spans.last_mut() {
            // The parser splits text at `[`, and an escape sequence can only be dropped while it is in one piece.
            Some(last) if last.look == look && last.link == link => last.text.push_str(text),
            _ => self.spans.push(Span { link, ..Span::new(text, look) }),
        }
    }

    fn enter(&mut self, look: Look) {
        self.outer_looks.push(std::mem::replace(&mut self.look, look));
    }

    fn leave(&mut self) {
        self.look = self.outer_looks.pop().unwrap_or_default();
    }

    fn open_link(&mut self, kind: LinkType, address: &str) {
        let address = text::one_line(address);
        let scheme = if kind == LinkType::Email { "mailto:" } else { "" };
        let target = format!("{scheme}{}", address.replace(' ', "%20"));
        let target = CLICKABLE.iter().any(|scheme| target.starts_with(scheme)).then(|| target.into());
        self.links.push(Link { address, target, label: String::new() });
        self.enter(Look { role: Role::Link, ..self.look });
    }

    fn close_link(&mut self) {
        self.leave();
        let Some(Link { address, target, label }) = self.links.pop() else { return };
        if address != label && !address.is_empty() {
            let shown = if label.is_empty() { address } else { format!(" ({address})") };
            self.spans.push(Span { link: target, ..Span::new(shown, Role::Faint) });
        }
    }
}
