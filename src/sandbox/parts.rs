//! Splits a command line into the programs that it runs, so that each can be approved and remembered on its own.

use tree_sitter::{Node, Parser};

use crate::approvals::Grant;

/// Longer lines are scripts, which nobody wants to have remembered.
const LONGEST_LINE: usize = 4_000;

/// Programs that run whatever their arguments say, change what later words mean, or destroy what they are given.
const NEVER_REMEMBERED: &str = "sh bash zsh dash ksh fish csh tcsh busybox eval exec source . command builtin env sudo
    doas su xargs find time timeout nice ionice nohup setsid stdbuf watch flock chroot unshare nsenter strace script
    parallel ssh python pypy node nodejs deno perl ruby php lua awk gawk mawk sed osascript npx bunx uvx trap alias
    hash enable set shopt read printf let test pushd rm mv cp ln dd tee chmod chown truncate shred tar rsync curl wget";

/// Programs that only read, whatever their arguments.
const READERS: &str = "ls cat head tail wc grep echo pwd which true false diff stat du df nl cut tr sleep";

/// Sub-commands that run what the next word names.
const RUNNERS: &str = "run exec x dlx";

/// The grant that each part of `line` needs, or `None` when the line does more than its words show.
pub fn grants(line: &str) -> Option<Vec<Grant>> {
    // The grammar and bash disagree about what a backslash or an odd space joins.
    if line.len() > LONGEST_LINE || line.contains(|c: char| c == '\\' || (c.is_whitespace() && !" \t\n".contains(c))) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(line, None).filter(|tree| !tree.root_node().has_error())?;
    let (mut grants, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" => {
                pending.extend(children(node).into_iter().rev())
            }
            "comment" => {}
            "file_redirect" if touches_no_file(source(node, line)?) => {}
            "command" => {
                let words: Option<Vec<_>> = children(node).into_iter().map(|word| literal(word, line)).collect();
                let grant = Grant::Command(prefix(words?)?);
                if !grants.contains(&grant) {
                    grants.push(grant);
                }
            }
            _ => return None,
        }
    }
    Some(grants)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn source<'a>(node: Node<'_>, line: &'a str) -> Option<&'a str> {
    line.get(node.byte_range())
}

fn touches_no_file(redirect: &str) -> bool {
    let target = redirect.trim_start_matches(['1', '2', '&']).strip_prefix('>').map(str::trim);
    matches!(target, Some("&1" | "&2" | "/dev/null"))
}

/// The text of a word in which the shell substitutes nothing.
fn literal(node: Node<'_>, line: &str) -> Option<String> {
    let text = source(node, line)?;
    let is_word = matches!(node.kind(), "command_name" | "word" | "number" | "string" | "concatenation");
    if !(node.kind() == "raw_string" || (is_word && !text.contains(['$', '`', '(', '{']))) {
        return None;
    }
    let [word] = shlex::split(text)?.try_into().ok()?;
    Some(word)
}

/// The words that an approval remembers: the program, and its sub-command if it has one.
fn prefix(mut words: Vec<String>) -> Option<Vec<String>> {
    let listed = |list: &str, word: &str| list.split_whitespace().any(|entry| entry == word);
    let program = words.first().filter(|program| !program.contains(['*', '?', '[', '=']))?;
    let name = program.rsplit('/').next()?;
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if listed(NEVER_REMEMBERED, name) || listed(NEVER_REMEMBERED, unversioned) {
        return None;
    }
    let is_name = |index: usize| words.get(index).is_some_and(|word| word.starts_with(char::is_alphabetic));
    let length = match words.get(1) {
        _ if listed(READERS, program) => 1,
        // Every later `git ...` would start with these words.
        None if program == "git" => return None,
        Some(second) if listed(RUNNERS, second) && is_name(2) && program != "cargo" => 3,
        Some(second) if !listed(RUNNERS, second) && is_name(1) => 2,
        _ => words.len(),
    };
    words.truncate(length);
    let wraps_another =
        length == 3 && words.last().is_some_and(|last| listed(NEVER_REMEMBERED, last) && last != "test");
    (!wraps_another).then_some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn remembered(line: &str) -> Option<String> {
        grants(line).map(|grants| grants.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    }

    #[test]
    fn each_part_is_remembered_by_its_program_and_sub_command() {
        for (line, expected) in [
            ("cargo test -p 'a b' 2>&1 | tail -5", "run `cargo test`, run `tail`"),
            ("git status && git diff; git status # twice", "run `git status`, run `git diff`"),
            ("npm run test -- --watch >/dev/null", "run `npm run test`"),
            ("git -C other log", "run `git -C other log`"),
            ("cd web\nls \"a b\" *.rs", "run `cd web`, run `ls`"),
        ] {
            assert_eq!(remembered(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn a_line_that_does_more_than_its_words_show_is_never_remembered() {
        let lines = "ls $(id)|ls `id`|ls \"$(id)\"|ls $X|ls <(id)|ls > f|ls >> f|ls 2>/dev/null x|cat < f|A=1 ls|A=1|\
            export A=1|(ls)|ls 'open|bash -c ls|/usr/bin/env ls|python3.12 x.py|uv run python|rm -r x|l\\s|ls {a,b}|\
            f() { ls; }|for a in b; do ls; done|cat <<E\nx\nE|'sudo' ls|git";
        for line in lines.split('|') {
            assert_eq!(remembered(line), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_further_program_is_never_covered(noise in "[ a'\"#;&|<>$()é-]{0,6}", joint in "(;|&&|\\||&|\n)") {
            let found = remembered(&format!("ls {joint} touch x {noise}"));
            prop_assert!(found.is_none_or(|found| found.contains("touch")));
        }
    }
}
