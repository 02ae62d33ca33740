//! `agent --schema`: valid JSON, or a failure.

use super::*;

const ASK: [&str; 5] = ["agent", "-m", "count", "--schema", "schema.json"];

fn with_schema(steps: impl IntoIterator<Item = Step>) -> (Home, MockModel) {
    let (home, model) = scripted(steps);
    let schema = json!({
        "type": "object", "required": ["count"], "additionalProperties": false,
        "properties": {"count": {"$ref": "#/$defs/natural"}, "note": {"type": "string"}, "on": {"format": "date"}},
        "$defs": {"natural": {"type": "integer", "minimum": 0}},
    });
    home.write("schema.json", format!("\u{feff}{schema:#}\r\n"));
    (home, model)
}

#[test]
fn standard_output_holds_the_valid_answer_and_nothing_else() {
    let answer = json!({"count": 2, "note": "```\u{1b}[1m \u{9b} \u{202e} 正"});
    let steps = [read("schema.json"), Step::text("Two."), Step::text(r#"{"count": -2}"#)];
    let (home, model) = with_schema(steps.into_iter().chain([Step::text(format!("Here:\n```json\n{answer:#}\n```"))]));
    let ran = home.run(&ASK);
    assert!(ran.stdout.lines().count() == 1 && !ran.stdout.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{ran:?}");
    assert_eq!(ran.json(), answer);
    assert_holds(&sent_by(&model, "system")[0], &["\"minimum\":0"]);
    assert_holds(&sent_by(&model, "user").concat(), &["it is not JSON", "'/count'"]);
}

#[test]
fn json_has_the_answer_as_a_value_and_the_schema_lasts_one_turn() {
    let (home, model) = with_schema([Step::text(" {\"count\": 7}\n"), Step::text("prose")]);
    let report = home.json(&ASK);
    assert_eq!((&report["output"], &report["text"]), (&json!({"count": 7}), &json!(r#"{"count":7}"#)));
    assert!(home.json(&["agent", "-c", "-m", "and now?"]).get("output").is_none());
    assert!(!sent_by(&model, "system")[0].contains("Schema"));
}

#[test]
fn a_third_wrong_answer_fails() {
    let wrong = [r#"{"count": 1} {"count": 2}"#, r#"{"count": 1, "extra": 1}"#, r#"{"count": 1, "on": "2027-02-30"}"#];
    let (home, _model) = with_schema(wrong.iter().cycle().take(6).map(|text| Step::text(*text)));
    let failure = home.error(&ASK);
    assert_error(&failure, (1, "SCHEMA_MISMATCH"), &["'/on'", "date"]);
    assert_eq!(failure.1["details"]["text"], wrong[2]);
    let ran = home.run(&ASK);
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(1), ""));
}

#[test]
fn a_schema_that_cannot_be_used_is_refused_before_the_model_is_called() {
    let (home, model) = agreeable();
    assert_error(&home.error(&ASK), (2, "NOT_FOUND"), &["schema.json"]);
    let remote = json!({"$ref": format!("{}/other.json", model.root_url())}).to_string();
    for (schema, words) in [
        ("", "is not JSON"),
        ("{\"type\": \"object\",}", "line 1 column 19"),
        (&"[".repeat(100_000), "is not JSON"),
        ("[]", "not a valid JSON Schema"),
        (r#"{"type": "integr"}"#, "'/type'"),
        (r#"{"pattern": "("}"#, "not a valid JSON Schema"),
        (r##"{"$ref": "#/$defs/none"}"##, "schema.json#/$defs/none"),
        (r#"{"$ref": "other.json"}"#, "another document, other.json"),
        (&remote, "nothing is fetched"),
    ] {
        home.write("schema.json", schema);
        assert_error(&home.error(&ASK), (2, "INVALID_ARGUMENT"), &[words]);
    }
    home.write("schema.json", " ".repeat(2 << 20));
    assert_error(&home.error(&ASK), (2, "TOO_LARGE"), &["1 MiB"]);
    assert!(model.heads().is_empty() && home.json(&["sessions", "list"])["sessions"] == json!([]));
}

#[test]
fn older_drafts_and_a_schema_that_refers_to_itself() {
    let model = MockModel::answering(|_| Step::text("[1]"));
    let home = Home::with_model(&model);
    home.write("schema.json", r#"{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"const": 1}]}"#);
    assert_eq!(home.json(&ASK)["output"], json!([1]));
    home.write("schema.json", r##"{"$ref": "#"}"##);
    assert_error(&home.error(&ASK), (1, "SCHEMA_MISMATCH"), &["cycle"]);
}
