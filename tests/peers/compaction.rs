//! Compaction against a real llama.cpp server: its tokenizer, its refusal and its model's summary.

use crate::home::Home;

#[test]
fn a_conversation_outgrows_a_real_window_and_goes_on() {
    let url = crate::peer("AGENTOS_PEER_LLAMA");
    let home = Home::new();
    home.configure(&format!(
        "[llm]\nprovider = \"llama_cpp\"\nbase_url = \"{url}\"\nmodel = \"smol\"\nmax_tokens = 24\n\
         [tools]\nprofile = \"minimal\"\n[compaction]\ntimeout_seconds = 900\n"
    ));
    assert!(home.json(&["context"])["contextWindow"].is_null());
    home.json(&["agent", "-m", "Hello."]);
    for day in 1..=8 {
        // Each digit is a token, so four bytes for each is far from true.
        let readings: String = (0..25).map(|n| format!("The gauge showed {}. ", day * 1_000_003 + n * 7919)).collect();
        home.json(&["agent", "-c", "-m", &format!("{readings}\nSay that you have noted day {day}.")]);
    }
    let session = home.json(&["sessions", "show", "Hello"]);
    let done = session["messages"].as_array().unwrap().iter().find(|entry| entry["role"] == "compaction").unwrap();
    assert!(done["problem"].is_null() && done["tokensAfter"].as_u64() < done["tokensBefore"].as_u64(), "{done}");
    assert_eq!(session["context"]["window"], 2048);
}
