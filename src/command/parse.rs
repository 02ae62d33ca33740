//! From words to a call: command lines, slash commands, and their help.

use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Args, FromArgMatches};

use super::registry::{self, NOUNS, VERBS, Verb};
use super::{Access, Call, Console, Reach};
use crate::error::{Code, Error, Result};
use crate::text::{did_you_mean, head, one_line};

const MOST_MENTIONS: usize = 50;
const HELP_WIDTH: usize = 80;
const LACKS_ARGUMENTS: &str = "lacksArguments";
const ROOT_USAGE: &str = "agentos                       open the workstation
       agentos -q TEXT               ask one question
       agentos COMMAND [OPTIONS]";

// What every verb takes. Not a doc comment, which would replace the verb's own summary.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Common options")]
pub struct Flags {
    /// Print the result as one JSON document.
    #[arg(long)]
    pub json: bool,
    /// Print the turn's events as JSON Lines.
    #[arg(long)]
    pub events: bool,
    /// Do not ask for confirmation.
    #[arg(long, short)]
    pub yes: bool,
    /// Use this config file.
    #[arg(long, value_name = "PATH")]
    pub config: Option<PathBuf>,
}

pub enum Parsed {
    Verb(Invocation),
    /// Help or the version: there is nothing to run.
    Text(String),
}

pub struct Invocation {
    pub verb: &'static Verb,
    pub flags: Flags,
    matches: ArgMatches,
}

impl Invocation {
    /// Completes the arguments from `console`.
    pub fn call(&self, console: &dyn Console) -> Result<Call> {
        Ok(Call { confirmed: self.flags.yes, ..(self.verb.call)(&self.matches, Some(console))? })
    }

    /// The call as the agent makes it. Nothing is gathered for a verb that will be refused, so that it is the refusal
    /// which the agent hears and the audit trail records.
    pub fn agent_call(&self, console: &dyn Console) -> Result<Call> {
        let console = (self.verb.spec.access == Access::Agent).then_some(console);
        Ok(Call { confirmed: self.flags.yes, ..(self.verb.call)(&self.matches, console)? })
    }
}

/// Builds the parser of just the verb that `words` name, so that start-up does not grow with the number of verbs.
pub fn parse(words: &[String]) -> Result<Parsed> {
    let parsed = match registry::by_words(words) {
        Some((verb, rest)) => command(verb).no_binary_name(true).try_get_matches_from(rest).and_then(|matches| {
            Ok(Parsed::Verb(Invocation { verb, flags: Flags::from_arg_matches(&matches)?, matches }))
        }),
        // No verb matches, so this can only end in help or an error.
        None => tree()
            .no_binary_name(true)
            .try_get_matches_from(words.iter().filter(|word| *word != "--json"))
            .map(|_| Parsed::Text(tree().render_help().to_string())),
    };
    parsed.or_else(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => Ok(Parsed::Text(error.render().to_string())),
        _ => Err(explain(&error, words)),
    })
}

/// Whether a command line failed only because it is not complete.
pub fn lacks_arguments(error: &Error) -> bool {
    error.details.as_ref().is_some_and(|details| details.contains_key(LACKS_ARGUMENTS))
}

fn explain(error: &clap::Error, words: &[String]) -> Error {
    let mut report = error.render().to_string();
    // One word too many, as in `env set NAME secret`, is most likely the secret.
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg)
        && error.kind() == ErrorKind::UnknownArgument
        && !word.starts_with('-')
        && registry::by_words(words).is_some_and(|(verb, _)| verb.spec.may_hold_secret())
    {
        report = "there are too many arguments".into();
    }
    let mut paragraphs = report.split("\n\n");
    let message = one_line(head(paragraphs.next().unwrap_or_default(), 1000));
    let tip = paragraphs.find_map(|text| text.trim().strip_prefix("tip: ")?.lines().next());
    let noun = || words.first().map(String::as_str).filter(|word| NOUNS.iter().any(|(noun, _)| noun == word));
    let known = registry::by_words(words).map(|(verb, _)| verb.spec.path).or_else(noun);
    let help = format!("see `agentos {}--help`", known.map(|path| format!("{path} ")).unwrap_or_default());
    let explained = Error::invalid(message.trim_start_matches("error: "))
        .hint(tip.map_or(help.clone(), |tip| format!("{tip}; {help}")));
    if error.kind() == ErrorKind::MissingRequiredArgument { explained.detail(LACKS_ARGUMENTS, true) } else { explained }
}

pub fn command(verb: &Verb) -> clap::Command {
    let spec = &verb.spec;
    let own =
        clap::Command::new(spec.path.rsplit(' ').next().unwrap_or_default()).bin_name(format!("agentos {}", spec.path));
    let full = Flags::augment_args((verb.arguments)(own)).max_term_width(HELP_WIDTH);
    full.mut_arg("yes", |yes| yes.hide(!spec.confirms)).mut_arg("events", |events| events.hide(!spec.streams))
}

/// Every verb under its noun, for help and completions.
pub fn tree() -> clap::Command {
    let root = clap::Command::new("agentos")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage(ROOT_USAGE)
        .disable_help_subcommand(true)
        .max_term_width(HELP_WIDTH);
    VERBS.iter().filter(|verb| verb.spec.reach == Reach::Everywhere).fold(root, |root, verb| {
        let Some((noun, _)) = verb.spec.path.split_once(' ') else { return root.subcommand(command(verb)) };
        let root = match NOUNS.iter().find(|(name, _)| *name == noun).filter(|_| root.find_subcommand(noun).is_none()) {
            Some((_, about)) => root.subcommand(clap::Command::new(noun).about(about).subcommand_required(true)),
            None => root,
        };
        let at = root.get_subcommands().position(|group| group.get_name() == noun).unwrap_or_default();
        root.mut_subcommand(noun, |group| group.display_order(at).subcommand(command(verb)))
    })
}

pub fn split(line: &str) -> Result<Vec<String>> {
    shlex::split(line)
        .ok_or_else(|| Error::invalid("a quote is not closed").hint("close it, or write \\' for an apostrophe"))
}

/// What follows the `/`, if `line` is a slash command rather than a message that starts with a path or has
/// several lines.
pub fn slash_command(line: &str) -> Option<&str> {
    line.strip_prefix('/')
        .filter(|rest| !rest.trim_end().contains('\n'))
        .filter(|rest| !rest.split(char::is_whitespace).next().unwrap_or_default().contains(['/', '.', '*']))
}

/// Parses what follows the `/` of a slash command, typed in the session `session_key`.
pub fn slash(line: &str, session_key: &str) -> Result<Parsed> {
    parse(&slash_words(line, session_key)?)
}

/// A slash command, spelled out as a command line.
pub fn slash_words(line: &str, session_key: &str) -> Result<Vec<String>> {
    let (name, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    let leading: Vec<_> = line.split_whitespace().take(3).map(str::to_owned).collect();
    let spelled_out = registry::by_words(&leading).is_some_and(|(verb, _)| verb.spec.path.contains(' '));
    let shortcut = shortcuts().find(|(shortcut, ..)| *shortcut == name).filter(|_| !spelled_out);
    let Some((_, template, verb)) = shortcut else {
        if !registry::typed().any(|verb| verb.spec.path.split(' ').next() == Some(name)) {
            let names = slash_names().into_iter().map(|(name, _)| format!("/{name}"));
            return Err(Error::new(Code::NotFound, format!("there is no command `/{}`", head(name, 100))).hint(
                did_you_mean(
                    &format!("/{name}"),
                    names,
                    "/help lists them; to send this as a message, start with a space",
                ),
            ));
        }
        return split(line);
    };
    let mut words: Vec<_> = verb.spec.path.split(' ').map(str::to_owned).collect();
    for word in template.split_whitespace() {
        match word {
            "{args}" => words.extend(split(rest)?),
            _ if word.contains("{text}") && rest.is_empty() => {}
            _ => words.push(word.replace("{session}", session_key).replace("{text}", rest.trim())),
        }
    }
    Ok(words)
}

fn shortcuts() -> impl Iterator<Item = (&'static str, &'static str, &'static Verb)> {
    VERBS.iter().flat_map(|verb| verb.spec.shortcuts.iter().map(move |(name, template)| (*name, *template, verb)))
}

/// All that can follow a `/`, shortcuts first.
pub fn slash_names() -> Vec<(&'static str, &'static Verb)> {
    let paths = registry::typed()
        .map(|verb| (verb.spec.path, verb))
        .filter(|(path, _)| !shortcuts().any(|(name, ..)| name == *path));
    shortcuts().map(|(name, _, verb)| (name, verb)).chain(paths).collect()
}

/// The words that may be `@file`. The engine attaches those that are.
pub fn mentions(message: &str) -> Vec<String> {
    let mut names = Vec::<String>::new();
    let starts = message.match_indices('@').filter_map(|(at, _)| message.split_at_checked(at));
    for (_, rest) in starts
        .filter(|(before, _)| before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '('))
        .take(MOST_MENTIONS)
    {
        let rest = head(rest.trim_start_matches('@'), 4096);
        let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
        let bare = || {
            rest.split(char::is_whitespace)
                .next()
                .unwrap_or_default()
                .trim_end_matches(['.', ',', ';', ':', '?', '!', ')'])
        };
        let name = quoted.unwrap_or_else(bare);
        if !name.is_empty() && !names.iter().any(|known| known == name) {
            names.push(name.into());
        }
    }
    names
}
