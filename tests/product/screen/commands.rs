//! The palette, forms, and the panes that are made of commands.

use agentos::command::registry;
use agentos::tui::{Event, Pointer};

use super::*;
use crate::model::{MockModel, Step};

#[test]
fn every_verb_has_a_row_and_a_form() {
    let mut rig = rig();
    for verb in registry::typed() {
        let path = verb.spec.path;
        rig.keys("<ctrl-p>").event(Event::Paste(path.into())).keys("<tab>").shows("[ Go ]");
        // A shortcut of the same name may stand for one of the verb's siblings.
        rig.shows(&format!("╭─ {path} ")).keys("<esc>");
    }
}

#[test]
fn a_form_checks_numbers_offers_choices_and_opens_the_output() {
    let mut rig = rig_showing("hello");
    rig.named_session("Kept");
    rig.keys("<ctrl-p>sessions list<tab><down><down><right><right>").shows("‹ done ›");
    rig.keys("<down><down><down>many<enter>").shows("invalid value 'many'").keys("<ctrl-u>1<enter>");
    rig.hides("[ Go ]").shows("TITLE").shows("Kept").keys("q").hides("TITLE");
}

#[test]
fn a_secret_is_never_shown_or_remembered() {
    let mut rig = rig();
    rig.keys("/env set MY_TOKEN<enter>hunter2-hunter2").hides("hunter2").keys("<enter>").shows("Stored MY_TOKEN");
    rig.keys("/env set OTHER --value swordfish-swordfish<enter>").shows("Stored OTHER").keys("<up>").hides("swordfish");
    rig.keys("<ctrl-c>/onbord --api-key swordfish<enter>").shows("did you mean").keys("<up>").hides("swordfish");
    assert_eq!(rig.home.json(&["env", "get", "MY_TOKEN", "--reveal", "-y"])["value"], "hunter2-hunter2");
}

#[test]
fn an_unknown_command_gets_a_suggestion() {
    rig().keys("/stauts<enter>").shows("did you mean `/status`?");
}

#[test]
fn sessions_are_searched_renamed_forked_exported_and_deleted() {
    let mut rig = rig();
    for (name, text) in [("Alpha", "about parsers"), ("Beta", "about carts")] {
        rig.store(&rig.named_session(name), [said(text)].into_iter());
    }
    rig.keys("<alt-2>").shows("▌ about carts").keys("pars").wait(100).hides("Beta").shows("▌ about parsers");
    rig.keys("<ctrl-r>Gamma<enter>").wait(20_000).hides("Alpha").keys("<ctrl-y>").shows("Wrote");
    rig.keys("<ctrl-g>").shows("[Chat]").shows("Gamma (fork)").shows("about parsers");
    rig.keys("<alt-2><esc>")
        .wait(100)
        .keys("<ctrl-x>")
        .shows("Delete “Gamma (fork)”")
        .keys("<enter>")
        .shows("Sessions · 3");
    // It was the open chat, so a new one takes its place.
    rig.keys("<ctrl-x>y").wait(20_000).hides("(fork)").keys("<alt-2>").shows("Sessions · 2");
    let beta = rig.find("Beta");
    rig.click(beta).click(beta).shows("[Chat]").shows("about carts");
}

#[test]
fn the_audit_trail_is_followed_and_filtered() {
    let mut rig = rig();
    rig.keys("<alt-3><tab>").shows("[Audit]").named_session("x");
    rig.event(Event::DataChanged).wait(200).shows("chat ok").keys("nothing").wait(100).shows("Nothing matches");
}

#[test]
fn the_split_is_dragged_and_remembered() {
    let mut rig = Rig::new(home(), 160, 40);
    let (x, y) = rig.keys("<ctrl-b>").find("╭─ Sessions");
    rig.drag((x, y + 3), (64, y + 3)).restart(160, 40);
    assert_eq!(rig.find("╭─ Sessions").0, 65);
    let tab = rig.find("Logs");
    rig.click(tab).shows("Ask anything").shows("[Log]").mouse(Pointer::Press, (5, 5)).keys("hi").shows("› hi");
    rig.event(Event::Resize((100, 40).into())).hides("[Log]");
}

#[test]
fn the_card_finds_a_local_server_and_proves_its_model() {
    let (model, home) =
        (MockModel::start(vec![Step::http_error(500, "no model is loaded"), Step::text("ready")]), Home::new());
    let config = home.root().join("config.toml");
    let local = std::fs::read_to_string(&config).unwrap().replacen(&format!("{}/v1", home.dead_url()), &model.url(), 1);
    home.write(config, format!("[llm]\nmax_retries = 0\n{local}"));
    let mut rig = Rig::new(home, 80, 24);

    rig.keys("<esc>/onboard<enter>").shows("running here, 1 model").keys("<enter>").shows("Choose a model");
    rig.keys("<enter>")
        .shows("no model is loaded")
        .keys("<esc><enter>")
        .shows("is now your model")
        .hides("Choose a model");
    assert_eq!(rig.home.json(&["config", "get", "llm.model"])["value"], "mock");
}

#[test]
fn help_lists_the_screens_own_actions_too() {
    rig().keys("/help<enter>").shows("/rename").keys("<ctrl-f>/theme").shows("Choose a theme");
}

#[test]
fn a_read_that_fails_is_not_repeated_for_the_log_line_that_it_wrote() {
    let mut rig = rig();
    rig.holds.push("logs");
    rig.keys("<alt-3>").answer(Err(agentos::error::Error::internal("broken"))).event(Event::DataChanged).wait(200);
    assert!(rig.held.is_empty());
}

#[test]
fn a_deleted_session_leaves_the_history() {
    let mut rig = rig_showing("done");
    rig.keys("/rename doomed<enter>/delete doomed<enter>y<ctrl-r>").shows("/delete doomed").hides(" go ");
}
