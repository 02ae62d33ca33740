//! Questions, plans and subagents on the screen.

use agentos::command::verbs::screen::Recall;
use agentos::sessions::Subagent;
use agentos::tui::Event;
use serde_json::json;

use super::*;
use crate::model::{MockModel, Step};
use crate::pty::{AGENTOS, Pty};

fn spawn(tasks: &[&str]) -> Step {
    Step::call("sessions_spawn", json!({"tasks": tasks.iter().map(|task| json!({"task": task})).collect::<Vec<_>>()}))
}

fn ask_colour() -> Step {
    Step::call("ask_user", json!({"questions": [{"question": "Which colour?", "options": ["red", "blue"]}]}))
}

impl Rig {
    fn put(&mut self, reason: &str, subject: Subject) -> &mut Self {
        self.holds.push("approvals.answer");
        self.turn(TurnEvent::ApprovalAsked { id: 7, request: Request::once(reason, subject) }).wait(600)
    }

    /// Starts a subagent of the first session, whose turn the caller plays.
    fn start_subagent(&mut self, title: &str) -> Session {
        let sessions = self.engine.sessions().unwrap();
        let child = sessions.create_subagent(&self.session, &self.home.workspace(), Default::default(), title).unwrap();
        let (key, title, summary) = (child.key.clone(), title.into(), "waiting".into());
        self.turn(TurnEvent::Subagent { subagent: Subagent { key, title, status: Status::Running, summary } });
        self.turn_of(&child, TurnEvent::TurnStarted { session: child.clone() });
        child
    }

    fn turn_of(&mut self, session: &Session, event: TurnEvent) -> &mut Self {
        let session_key = session.key.clone();
        self.event(Event::Engine(agentos::engine::Event::Turn { event: event.into(), session_key }))
    }
}

#[test]
fn a_question_is_answered_by_digit_by_click_or_by_typing() {
    let mut rig = rig();
    rig.begin_turn("go").put("Which colour?", Subject::Choices(vec!["red".into(), "blue".into()]));
    assert_eq!(rig.state.next_wake(), None);
    assert_eq!(rig.keys("2").wait(600).last_call(), ("approvals.answer", &json!({"id": 7, "text": ["blue"]})));
    let red = rig.find("red");
    assert_eq!(rig.click(red).last_call().1["text"], json!(["red"]));
    assert_eq!(rig.keys("green 2<enter>").shows("Which colour?").last_call().1["text"], json!(["green 2"]));
}

#[test]
fn plan_init_and_review_act_in_the_open_chat() {
    let model = MockModel::answering(|_| Step::text("Looks fine."));
    let mut rig = Rig::new(Home::with_model(&model), 80, 40);
    rig.keys("/review the cart<enter>").shows("▌ Review the current changes").shows("Looks fine.");
    assert_eq!(rig.screen().matches("Looks fine.").count(), 1);
    rig.keys("/plan<enter>").shows("Plan mode is on").shows("plan mode · sandbox");
    rig.keys("/plan off<enter>").hides("plan mode · sandbox");
    rig.keys("/plan what's next<enter>").shows("▌ what's next").shows("plan mode · sandbox");
    assert_eq!(model.requests()[1]["messages"].as_array().unwrap().len(), 4);
    rig.begin_turn("busy").keys("/init<enter>").shows("queued  Draft an AGENTS.md");
}

#[test]
fn a_subagent_opens_from_its_row_by_click_and_by_key_also_after_a_restart() {
    let model = MockModel::per_task([
        ("go", vec![spawn(&["Check the cart", "Check the tax"]), Step::text("Both hold.")]),
        ("Check the cart", vec![Step::text("The cart is sound.")]),
        ("Check the tax", vec![Step::text("The tax is sound.")]),
    ]);
    let mut rig = Rig::new(Home::with_model(&model), 80, 24);
    let live = rig.keys("go<enter>").shows("✓ agent Check the tax · done").hides("is sound").screen();
    assert!(rig.notified.is_empty() && !live.contains('•'), "{live}");
    rig.restart(80, 24);
    assert_eq!(rig.screen(), live);

    let row = rig.find("Check the cart");
    rig.click(row).shows("The cart is sound.").shows("alt-u back").keys("<alt-u>").shows("Both hold.");
    rig.keys("<alt-a>tax<enter>").shows("The tax is sound.").keys("<alt-u>");
    rig.keys("<ctrl-s>Gkko").shows("The tax is sound.").keys("<alt-u><alt-2>").shows("Sessions · 1");
    assert_eq!(rig.call(&Recall::default()).unwrap().history, ["go"]);
}

#[test]
fn a_running_subagent_shows_its_work_takes_questions_and_never_rings() {
    let mut rig = rig();
    rig.begin_turn("go").start_tool("sessions_spawn", "1 subagent");
    let child = rig.start_subagent("Scout");
    let started = TurnEvent::ToolStarted { call_id: "1".into(), name: "read_file".into(), subject: "a.rs".into() };
    let row = rig.turn_of(&child, started).shows("Scout · read_file a.rs").find("Scout");
    rig.click(row).shows("read  a.rs").ask("ls").wait(600).shows("Needs approval");
    assert_eq!(rig.state.next_wake(), None);
    assert_eq!(rig.keys("o").wait(600).last_call().0, "approvals.approve");
    rig.turn(TurnEvent::ApprovalClosed { id: 7 }).keys("<alt-u>").event(Event::Focus(false));
    rig.turn_of(&child, TurnEvent::TurnEnded { session: child.clone() }).hides("•");
    assert_eq!(rig.notified, Vec::<String>::new());
}

#[test]
fn a_plan_a_subagents_question_and_an_interrupt_on_a_real_terminal() {
    let plan = Step::call("exit_plan_mode", json!({"plan": "1. Paint the **shed**"}));
    let model = MockModel::per_task([
        ("paint", vec![plan, spawn(&["Painter"])]),
        ("Painter", vec![ask_colour(), Step::stall_after("Painting it now")]),
    ]);
    let home = Home::with_model(&model);
    let mut pty = Pty::workstation(&home, &[]);
    pty.send("/plan paint\r").wait_for("Approve, and start").send("y");
    pty.wait_for("Subagent “Painter”: Which colour?").send("2").wait_for("sandbox on");
    assert!(!pty.screen().contains("plan mode · sandbox") && pty.screen().contains("1. Paint the shed"));
    pty.send("\x1ba").wait_for("Subagents").send("\r").wait_for("Painting it now");
    pty.send("\x1bu").wait_for("open a subagent").send("\x03").wait_for("⊘ agent Painter · interrupted");
    assert!(model.requests().pop().unwrap().to_string().contains("answer: blue"));
}

#[test]
fn the_screen_answers_a_question_that_another_process_asked() {
    let model = MockModel::start(vec![ask_colour(), Step::text("Red it is.")]);
    let home = Home::with_model(&model);
    let mut other = Pty::start(&home, &[AGENTOS, "agent", "-m", "go"]);
    other.wait_for("your own answer:");
    let mut pty = Pty::workstation(&home, &[]);
    pty.send("\x1bi").wait_for("Which colour?").send("\r").wait_for("1 red").send("1").wait_for("Red it is.");
    assert_eq!(other.wait_for("no longer waiting").exit_code(), 0);
}
