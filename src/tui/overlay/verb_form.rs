//! A form for any verb, made from the schema of its arguments. The verb's own parser checks what is filled in.

use clap::{Arg, ArgAction, ArgMatches};

use super::form::{Field, Form};
use crate::command::parse;
use crate::command::registry::Verb;
use crate::error::Result;
use crate::tui::commands::Origin;
use crate::tui::state::State;

/// The verb's own arguments. There is no standard input here to read one from.
fn arguments(verb: &Verb) -> Vec<Arg> {
    let mut command = parse::command(verb).disable_help_flag(true);
    command.build();
    let own = command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_help_heading().is_none());
    own.filter(|arg| !arg.get_id().as_str().contains("stdin")).cloned().collect()
}

fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

fn field(verb: &Verb, arg: &Arg) -> Field {
    let id = arg.get_id().as_str();
    let (label, help) = (id.replace('_', " "), arg.get_help().map(ToString::to_string).unwrap_or_default());
    let is_secret = verb.spec.secrets.iter().any(|secret| secret.eq_ignore_ascii_case(&id.replace('_', "")));
    let options: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    let field = match () {
        () if !arg.get_action().takes_values() => Field::toggle(&label, &help),
        () if is_secret && is_list(arg) => {
            let shape = arg.get_value_names().unwrap_or_default().join(" ");
            Field::secret(&label, &format!("Each as '{shape}'. They are not shown, and stay out of the history"))
        }
        () if is_secret => Field::secret(&label, "It is not shown, and stays out of the history"),
        () if options.is_empty() || is_list(arg) => Field::text(&label, &help),
        () => Field::choice(
            &label,
            &help,
            (!arg.is_required_set()).then(String::new).into_iter().chain(options).collect(),
        ),
    };
    field.required(arg.is_required_set())
}

fn given_value(matches: &ArgMatches, arg: &Arg) -> Option<String> {
    let values: Vec<_> = matches.try_get_raw(arg.get_id().as_str()).ok()??.filter_map(|value| value.to_str()).collect();
    if is_list(arg) { shlex::try_join(values).ok() } else { Some(values.concat()) }
}

/// Options are joined to their values and the rest follows `--`, so that no value can be read as a flag.
fn command_line(verb: &Verb, values: Vec<String>) -> Result<Vec<String>> {
    let (mut words, mut positional) =
        (verb.spec.path.split(' ').map(String::from).collect::<Vec<_>>(), vec!["--".into()]);
    for (arg, value) in arguments(verb).iter().zip(values).filter(|(_, value)| !value.is_empty()) {
        let values = if is_list(arg) { parse::split(&value)? } else { vec![value] };
        match arg.get_long() {
            Some(long) if arg.get_action().takes_values() => {
                words.extend(values.iter().map(|value| format!("--{long}={value}")))
            }
            Some(long) => words.push(format!("--{long}")),
            None => positional.extend(values),
        }
    }
    Ok([words, positional].concat())
}

impl State {
    /// `given` are the words that came after the verb.
    pub(in crate::tui) fn open_form(&mut self, verb: &'static Verb, given: &[String]) {
        let matches = parse::command(verb).no_binary_name(true).ignore_errors(true).try_get_matches_from(given).ok();
        let filled = |arg: &Arg| {
            let open_session = || (arg.get_id() == "session" && arg.is_required_set()).then(|| self.chat.key.clone());
            let value = matches.as_ref().and_then(|matches| given_value(matches, arg)).or_else(open_session);
            (field(verb, arg).holding(value.as_deref().unwrap_or_default()), value.is_none_or(|value| value.is_empty()))
        };
        let (fields, gaps): (Vec<_>, Vec<_>) = arguments(verb).iter().map(filled).unzip();
        let title = verb.spec.path;
        let submit = move |state: &mut Self, values| {
            let ran =
                command_line(verb, values).and_then(|words| state.run_words(&words, title, Origin::Form(title.into())));
            ran.unwrap_or_else(|error| state.form_failed(title, &error));
        };
        let mut form = Form::new(title, &verb.summary(), fields, submit);
        form.focus = gaps.iter().position(|is_gap| *is_gap).unwrap_or(0);
        self.open(form);
    }
}
