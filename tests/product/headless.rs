//! The command line, as people and scripts use it.

use crate::home::Home;
use crate::model::{MockModel, Step};

#[test]
fn a_turn_answers() {
    let model = MockModel::start(vec![Step::text("hello there")]);
    let home = Home::with_model(&model);
    assert_eq!(home.json(&["agent", "-m", "hi"])["text"], "hello there");
    assert_eq!(home.error(&["agent"]).0, 2);
}
