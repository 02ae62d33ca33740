//! HTML as Markdown.

use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::node::{Node, Tree};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{HtmlToMarkdown, HtmlToMarkdownBuilder};
use reqwest::Url;

use crate::error::{Error, Result};
use crate::text::one_line;

const NOT_CONTENT: [&str; 8] = ["head", "script", "style", "template", "svg", "iframe", "canvas", "object"];
const CONTAINERS: [&str; 4] = ["main", "div", "section", "article"];
/// Where browsers stop, too.
const DEEPEST: usize = 512;

/// The title, what the page marks as its main content, and then the rest. With the page's `url`, links are whole
/// addresses; without it they become their text.
pub fn markdown(html: &str, url: Option<Url>) -> Result<String> {
    let tree = parse(html)?;
    let (root, tag) = (tree.root(), |name| move |node: &Node| node.tag_name() == Some(name));
    let in_head = |name| root.find(tag("head"))?.find(tag(name));
    let base = url.map(|url| in_head("base").and_then(|base| url.join(&base.attr("href")?).ok()).unwrap_or(url));
    let title = in_head("title").map(|title| format!("Title: {}", text_of(&title)));

    let unless_main = |handlers: &dyn Handlers, element: &Element| {
        if is_main(element.node) { None } else { handlers.fallback(element) }
    };
    let whole = converter(base.clone()).build();
    let around = converter(base).add_handler(CONTAINERS.into(), unless_main).build();
    let main = outermost(&root, is_main).into_iter().map(|main| whole.convert(&main));
    let parts: Vec<_> = main.chain([around.convert(&root)]).collect::<Result<_, _>>().map_err(Error::internal)?;
    let parts: Vec<_> = title.iter().chain(&parts).map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    Ok(parts.join("\n\n"))
}

pub fn parse(html: &str) -> Result<Tree> {
    // With scripts off, as they are here, `<noscript>` holds markup.
    HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html).map_err(Error::internal)
}

/// The nodes from `root` down that are `wanted` and not inside another such, in the order of the page.
pub fn outermost<'a>(root: &Node<'a>, wanted: impl Fn(&Node) -> bool) -> Vec<Node<'a>> {
    let (mut found, mut pending) = (Vec::new(), vec![root.clone()]);
    while let Some(node) = pending.pop() {
        if wanted(&node) {
            found.push(node);
        } else {
            pending.extend(std::iter::successors(node.last_child(), Node::prev_sibling));
        }
    }
    found
}

/// All the text in `node`, as one line.
pub fn text_of(node: &Node) -> String {
    let pieces = outermost(node, |node| node.text().is_some());
    one_line(&pieces.iter().filter_map(|piece| Some(piece.text()?.to_string())).collect::<String>())
}

fn is_main(node: &Node) -> bool {
    let has_role = || node.attr("role").is_some_and(|role| role == "main");
    node.tag_name().is_some_and(|tag| tag == "main" || (CONTAINERS.contains(&tag) && has_role()))
}

fn converter(base: Option<Url>) -> HtmlToMarkdownBuilder {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Omit(DEEPEST),
        ..Options::default()
    };
    let links = move |handlers: &dyn Handlers, element: &Element| link(base.as_ref(), handlers, element);
    HtmlToMarkdown::builder().options(options).skip_tags(NOT_CONTENT.into()).add_handler(vec!["a", "img"], links)
}

/// A link or picture, with an address that can be fetched as it stands or with none.
fn link(base: Option<&Url>, handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let (mark, attribute, label) = match element.tag {
        "img" => ("!", "src", one_line(&element.node.attr("alt")?)),
        _ => ("", "href", handlers.walk_children_content(element.node, element.context)),
    };
    let address = element.node.attr(attribute).filter(|address| !address.starts_with('#') && !element.context.literal);
    let url = address.and_then(|address| base?.join(&address).ok());
    let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto") && !label.trim().is_empty())
    else {
        return Some(label.into());
    };
    let space = |edge: Option<char>| if edge.is_some_and(char::is_whitespace) { " " } else { "" };
    let (before, after) = (space(label.chars().next()), space(label.chars().next_back()));
    let url = url.as_str().replace('(', "%28").replace(')', "%29");
    Some(format!("{before}{mark}[{}]({url}){after}", one_line(&label)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "<title>A &amp; B</title><base href=/v2/><style>p{}</style><nav><a href=/>Home</a></nav>\
        <main><h1><a href=#top>Guide</a></h1><script>run()</script><p>See<a href='next (2)'> more</a>.\
        <img src=a.png alt=Chart><img src='data:image/png;base64,AAAA' alt=''><ul><li>one<li>two</ul>\
        <pre>let <a href=x>a</a> = 1;\n  b</pre><table><tr><th>K<th>V<tr><td>a<td>1</table></main>";

    #[test]
    fn the_main_content_comes_first_and_links_are_whole() {
        let expected = "Title: A & B\n\n# Guide\n\n\
            See [more](https://a.test/v2/next%20%282%29).![Chart](https://a.test/v2/a.png)\n\n- one\n- two\n\n\
            ```\nlet a = 1;\n  b\n```\n\n| K | V |\n| - | - |\n| a | 1 |\n\n[Home](https://a.test/)";
        assert_eq!(markdown(PAGE, "https://a.test/docs/".parse().ok()).unwrap(), expected);
    }

    #[test]
    fn a_role_marks_the_main_content_too() {
        assert_eq!(markdown("<div>a</div><div>b</div><div role=main>c</div>", None).unwrap(), "c\n\na\n\nb");
    }

    #[test]
    fn without_an_address_links_become_their_text() {
        let text = markdown(PAGE, None).unwrap();
        assert!(text.contains("See more.") && !text.contains("]("), "{text}");
    }
}
