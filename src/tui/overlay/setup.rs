//! The set-up card: a provider, its key, a model, and one call to prove them. Esc goes back a step.

use std::rc::Rc;

use super::form::{Field, Form};
use super::{Dialog, Overlay, Picker};
use crate::command::Present;
use crate::command::verbs::onboard::{Models, Onboard, Options, Provider, Scan};
use crate::error::Code;
use crate::ops::onboard::Choice;
use crate::provider::ModelInfo;
use crate::text::count;
use crate::tui::state::{Pane, State};
use crate::tui::widgets::list::Item;
use crate::view::{Role, View, units};

const CARD: &str = "Set up a model";
const PROVING: &str = "Checking";

impl State {
    fn card(&mut self) -> Option<&mut Picker> {
        self.overlays.iter_mut().find_map(|overlay| match overlay {
            Overlay::Picker(picker) if picker.is_titled(CARD) => Some(picker.as_mut()),
            _ => None,
        })
    }

    pub(in crate::tui) fn open_setup(&mut self) {
        if self.card().is_some() {
            return;
        }
        self.open(Picker::step(CARD, "Looking for a model server on this machine…"));
        self.call(&Scan {}, |state, options| match options {
            Ok(options) => state.card().into_iter().for_each(|card| offer(card, &options)),
            Err(error) => {
                state.open_pane(Pane::Chat);
                state.complain(&error);
            }
        });
    }

    fn ask_for_key(&mut self, provider: Provider) {
        let key_help = match (&provider.key_variable, provider.has_key) {
            (Some(name), true) => format!("Leave it empty to use {name}"),
            _ if provider.needs_url => "Leave it empty if the server takes none".into(),
            _ => "It is stored in the data folder, which the agent cannot read".into(),
        };
        let key = Field::secret("API key", &key_help).required(!provider.has_key && !provider.needs_url);
        let address =
            provider.needs_url.then(|| Field::text("Address", "Such as http://localhost:8000/v1").required(true));
        let title = provider.label.clone();
        let submit = move |state: &mut Self, mut values: Vec<String>| {
            let mut last = || values.pop().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
            let choice =
                Choice { api_key: last(), base_url: last(), provider: Some(provider.id.clone()), api_key_env: None };
            let Provider { label, default_model, .. } = provider.clone();
            state.call(&Models { choice: choice.clone() }, move |state, listed| match listed {
                // A server that answers, but has no listing, can still be given a model by name.
                Err(error) if !matches!(error.code, Code::ProviderError | Code::NotFound) => {
                    state.form_failed(&label, &error)
                }
                _ if state.finished_form(&label).is_none() => {}
                listed => state.choose_model(
                    choice,
                    &listed.map(|listed| listed.models).unwrap_or_default(),
                    default_model.as_deref(),
                ),
            });
        };
        self.open(Form::new(&title, "", address.into_iter().chain([key]).collect(), submit));
    }

    fn choose_model(&mut self, choice: Choice, models: &[ModelInfo], usual: Option<&str>) {
        let mut picker = Picker::step("Choose a model", "It lists no models. Type the name of one.");
        for model in models {
            let window = model.context_window.map(|window| format!("{} context", units::tokens(window)));
            let (choice, id) = (choice.clone(), model.id.clone());
            picker.add(Item::new(&model.id, "").aside(window.unwrap_or_default(), Role::Muted), move |state| {
                state.prove(&choice, &id)
            });
        }
        picker.typed = Some(Rc::new(move |state, model| state.prove(&choice, model.trim())));
        self.open(picker.starting_at(models.iter().position(|model| Some(model.id.as_str()) == usual).unwrap_or(0)));
    }

    fn prove(&mut self, choice: &Choice, model: &str) {
        self.open(Dialog::page(PROVING, View::muted(format!("Asking {model} for one word…"))));
        self.call(
            &Onboard { choice: choice.clone(), model: Some(model.into()), ..Onboard::default() },
            |state, proved| {
                state
                    .overlays
                    .retain(|overlay| !matches!(overlay, Overlay::Dialog(dialog) if dialog.is_titled(PROVING)));
                match proved.map(|proved| proved.view()) {
                    Ok(View::Text(done)) => {
                        state.open_pane(Pane::Chat);
                        state.show_toast(done);
                        state.refresh_standing();
                    }
                    Ok(_) => {}
                    Err(error) => state.open(Dialog::page("That model did not answer", View::error(&error))),
                }
            },
        );
    }
}

fn offer(card: &mut Picker, options: &Options) {
    for server in options.servers.clone() {
        let item = Item::new(&server.label, "")
            .aside(format!("● running here, {}", count(server.models.len(), "model")), Role::Success);
        card.add(item, move |state| state.choose_model(Choice::local(&server), &server.models, None));
    }
    for provider in options.providers.clone() {
        let item = Item::new(&provider.label, "")
            .aside(provider.state(), if provider.has_key { Role::Success } else { Role::Muted });
        card.add(item, move |state| state.ask_for_key(provider.clone()));
    }
    if !card.query.is_empty() {
        card.search();
    }
}
