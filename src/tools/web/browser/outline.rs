//! A page as text, from the tree that screen readers use, with a number on each element that can be used.

use std::collections::HashMap;

use serde_json::Value;

use crate::text::{head, one_line};

/// The roles of elements that take a click or text.
const USABLE: &str = "link button checkbox radio switch textbox searchbox combobox listbox spinbutton slider tab \
    menuitem menuitemcheckbox menuitemradio option treeitem DisclosureTriangle";
/// The roles that do not start a line.
const INLINE: &str = "strong emphasis code mark time superscript subscript";
const STATES: [&str; 4] = ["checked", "selected", "expanded", "disabled"];

#[derive(Default)]
pub struct Outline {
    pub url: String,
    pub text: String,
    elements: Vec<Element>,
}

pub struct Element {
    /// The browser's id for it.
    pub node: u64,
    pub line: String,
}

enum Visit<'a> {
    Node { node: &'a Value, in_list: bool },
    Write(&'static str),
}

impl Outline {
    pub fn new(url: &str, nodes: &Value) -> Self {
        let nodes = nodes.as_array().map(Vec::as_slice).unwrap_or_default();
        let mut by_id: HashMap<_, _> = nodes.iter().map(|node| (node["nodeId"].as_str(), node)).collect();
        let mut outline = Self { url: url.into(), ..Self::default() };
        let mut pending: Vec<_> = nodes.first().map(|node| Visit::Node { node, in_list: false }).into_iter().collect();
        while let Some(visit) = pending.pop() {
            let (node, in_list) = match visit {
                Visit::Node { node, in_list } => (node, in_list),
                Visit::Write(ending) => {
                    outline.text += ending;
                    continue;
                }
            };
            let role = node["role"]["value"].as_str().filter(|_| node["ignored"] != true);
            let Some(ending) = role.map_or(Some(""), |role| outline.enter(node, role, in_list)) else { continue };
            pending.push(Visit::Write(ending));
            let in_list = in_list || role == Some("MenuListPopup");
            let children = node["childIds"].as_array().into_iter().flatten().rev();
            pending
                .extend(children.filter_map(|id| by_id.remove(&id.as_str())).map(|node| Visit::Node { node, in_list }));
        }
        let lines: Vec<_> = outline.text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        outline.text = lines.join("\n");
        outline
    }

    /// Numbers start at 1.
    pub fn element(&self, number: u64) -> Option<&Element> {
        self.elements.get(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    /// Writes what comes before the children of `node`. Returns what comes after them, or `None` to leave them out.
    fn enter(&mut self, node: &Value, role: &str, in_list: bool) -> Option<&'static str> {
        let is_among = |roles: &str| roles.split(' ').any(|known| known == role);
        let name = node["name"]["value"].as_str().unwrap_or_default();
        let (start, ending) = match role {
            "RootWebArea" => (format!("Title: {}\n", one_line(name)), Some("")),
            "StaticText" | "ListMarker" => (name.into(), None),
            "heading" => (
                format!("\n{} ", "#".repeat(property(node, "level").as_u64().unwrap_or(1).min(6) as usize)),
                Some("\n"),
            ),
            "image" if !name.is_empty() => (format!("[image: {}]", one_line(name)), None),
            "Iframe" => ("\n[a frame, whose content is not shown]\n".into(), None),
            "cell" | "columnheader" | "rowheader" | "gridcell" => (String::new(), Some(" | ")),
            // The browser's own lists are chosen from by typing, not by a click.
            "option" if in_list => (format!("\n  option: {}", one_line(name)), None),
            _ if is_among(USABLE)
                || (role == "generic"
                    && !property(node, "editable").is_null()
                    && *property(node, "focusable") == true) =>
            {
                let is_list =
                    matches!(role, "combobox" | "listbox" | "treeitem") && property(node, "editable").is_null();
                (self.number(node, role, name), is_list.then_some("\n"))
            }
            _ if is_among(INLINE) => (String::new(), Some("")),
            _ => ("\n".into(), Some("\n")),
        };
        self.text += &start;
        ending
    }

    fn number(&mut self, node: &Value, role: &str, name: &str) -> String {
        let mut line = format!("[{} {role} \"{}\"", self.elements.len() + 1, one_line(head(name, 300)));
        match &node["value"]["value"] {
            Value::String(text) if !text.is_empty() => line += &format!(" = {:?}", head(text, 1000)),
            Value::Number(number) => line += &format!(" = {number}"),
            _ => {}
        }
        for state in
            STATES.into_iter().filter(|state| [Value::Bool(true), "true".into()].contains(property(node, state)))
        {
            line += &format!(" {state}");
        }
        line.push(']');
        self.elements.push(Element { node: node["backendDOMNodeId"].as_u64().unwrap_or_default(), line: line.clone() });
        line
    }
}

fn property<'a>(node: &'a Value, name: &str) -> &'a Value {
    let found = node["properties"].as_array().into_iter().flatten().find(|property| property["name"] == name);
    found.map_or(&Value::Null, |property| &property["value"]["value"])
}
