//! Errors, retries, timeouts and limits.

use agentos::error::Code;

use super::*;

fn retrying(steps: Vec<Step>) -> Rig {
    Rig::with(json!({"max_retries": 2}), steps)
}

#[tokio::test]
async fn retry_after_is_obeyed_as_seconds_or_a_date_and_attempts_are_capped() {
    let busy = |status, wait| refusal(status, "slow down").header("Retry-After", wait);
    let mut rig = retrying(vec![busy(429, "0.25"), busy(503, "Sun, 06 Nov 1994 08:49:37 GMT"), Step::text("ok")]);
    assert_eq!(rig.ask().await.reply.text, "ok");
    assert_eq!(rig.retries, [(1, 2, Duration::from_millis(250)), (2, 2, Duration::ZERO)]);

    let mut rig = retrying(vec![busy(429, "0"); 9]);
    assert_eq!(rig.fail().await.message, "openai-compatible answered HTTP 429: slow down");
    assert_eq!(rig.model.requests().len(), 3);
}

#[tokio::test]
async fn a_dropped_connection_is_retried_after_a_backoff() {
    for wire in WIRES {
        let steps = vec![Step::text("void").then_cut(), Step::text("ok")];
        let mut rig = Rig::with(json!({"provider": wire, "max_retries": 1}), steps);
        assert_eq!([rig.ask().await.reply.text, rig.text], ["ok", "ok"]);
        assert!((375..=500).contains(&rig.retries[0].2.as_millis()));
    }
}

#[tokio::test]
async fn what_waiting_cannot_cure_fails_at_once_with_a_hint() {
    let gemini = r#"[{"error":{"code":400,"message":"API key not valid."}}]"#;
    for (step, code, hint) in [
        (refusal(401, "bad key"), Code::ProviderAuth, "llm.api_key"),
        (Step::http_error(400, gemini), Code::ProviderAuth, "llm.api_key"),
        (refusal(402, "pay"), Code::ProviderQuota, "add credit"),
        (refusal(400, "Your credit balance is too low"), Code::ProviderQuota, "add credit"),
        (Step::http_error(429, r#"{"error":{"code":"insufficient_quota"}}"#), Code::ProviderQuota, "add credit"),
        (refusal(429, "later").header("Retry-After", "7200"), Code::ProviderQuota, "try again after 20"),
        (
            refusal(429, "later").header("Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"),
            Code::ProviderQuota,
            "2100-01-01",
        ),
        (refusal(429, "later").header("Retry-After", "1e18"), Code::ProviderQuota, "9999"),
        (refusal(404, "no such model"), Code::ProviderError, "llm.model"),
        (Step::raw("<html>Welcome</html>"), Code::ProviderError, "llm.base_url"),
    ] {
        let mut rig = retrying(vec![step]);
        let error = rig.fail().await;
        assert_eq!((error.code, rig.model.requests().len()), (code, 1), "{error}");
        assert!(error.hint.as_ref().unwrap().contains(hint), "{error}");
    }
}

#[tokio::test]
async fn a_quota_that_refills_in_seconds_is_a_rate_limit() {
    let mut rig =
        retrying(vec![refusal(429, "You exceeded your current quota. Please retry in 0.4s."), Step::text("ok")]);
    rig.ask().await;
    assert_eq!(rig.retries, [(1, 2, Duration::from_secs(1))]);
}

#[tokio::test]
async fn overflow_is_recognised_in_every_wording_with_its_window() {
    let llama = r#"{"error":{"message":"the request exceeds the available context size","n_ctx": 4096}}"#;
    for (status, body, window) in [
        (400, r#"{"error":{"message":"Too long.","code":"context_length_exceeded"}}"#, None),
        (400, r#"{"error":{"message":"prompt is too long: 210000 tokens \u003e 200000 maximum"}}"#, Some(200_000)),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", Some(200_000)),
        (400, r#"{"message":"This model's maximum context length is 32,768 tokens. You sent 40000."}"#, Some(32_768)),
        (500, "request (9000 tokens) exceeds the available context size (8192 tokens)", Some(8192)),
        (400, llama, Some(4096)),
        (400, r#"{"error":"prompt too long; exceeded max context length by 12 tokens"}"#, None),
    ] {
        let mut rig = retrying(vec![Step::http_error(status, body)]);
        let error = rig.fail().await;
        assert_eq!((error.code, rig.model.requests().len()), (Code::ContextOverflow, 1), "{body}");
        assert_eq!(error.details.unwrap().get("contextWindow").and_then(Value::as_u64), window, "{body}");
    }
}

#[tokio::test]
async fn the_first_token_and_idle_timeouts_are_separate() {
    let fails = async |wire, setting: &str, step| {
        let mut rig = Rig::with(json!({"provider": wire, setting: 1}), vec![step]);
        let error = rig.fail().await;
        assert_eq!(error.code, Code::ProviderTimeout);
        assert!(error.hint.unwrap().contains(setting));
        rig.text
    };
    let cases = WIRES.map(async |wire| {
        let first = fails(wire, "first_token_timeout_seconds", Step::stall_after(""));
        let idle = fails(wire, "idle_timeout_seconds", Step::stall_after("half"));
        assert_eq!(tokio::join!(first, idle), ("".into(), "half".into()));
    });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn a_server_that_never_answers_times_out_and_a_dead_one_fails_at_once() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let mut rig = Rig::with(json!({"base_url": format!("http://{address}"), "first_token_timeout_seconds": 1}), vec![]);
    assert_eq!(rig.fail().await.code, Code::ProviderTimeout);

    // Bound but not listening, so that no other test can take the port.
    let dead = tokio::net::TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", dead.local_addr().unwrap());
    let mut rig = Rig::with(json!({"base_url": url, "max_retries": 3}), vec![]);
    let error = rig.fail().await;
    assert_eq!((error.code, rig.retries.len()), (Code::ProviderUnreachable, 0));
    assert!(error.message.contains(&url) && error.message.contains("refused"), "{error}");
}

#[tokio::test]
async fn keep_alives_extend_the_wait_but_not_forever() {
    let step = Step::raw("").then_repeat(": alive\n\n", Duration::from_millis(50));
    let mut rig = Rig::with(json!({"first_token_timeout_seconds": 1}), vec![step]);
    let started = std::time::Instant::now();
    assert_eq!(rig.fail().await.code, Code::ProviderTimeout);
    assert!(started.elapsed() > Duration::from_secs(2));
}

#[tokio::test]
async fn endless_lines_replies_and_calls_are_refused() {
    let long = "x".repeat(1 << 16);
    let call = json!([{"tool_calls": [{"function": {"name": "r", "arguments": "{}"}}]}]);
    for piece in [long.clone(), format!("data: {long}\n"), chunks(json!([{"content": long}])), chunks(call)] {
        let mut rig = retrying(vec![Step::raw("").then_repeat(piece, Duration::ZERO)]);
        let error = rig.fail().await;
        assert_eq!((error.code, rig.retries.len()), (Code::ProviderStream, 0));
        assert!(error.message.contains("more than 16 MiB"), "{error}");
    }
}

#[tokio::test]
async fn an_error_body_is_bounded_in_time_and_size_and_made_safe() {
    let denied = Step::http_error(401, "\x1b[2Jdenied\n");
    for step in [denied.clone().then_stall(), denied.then_repeat("界".repeat(9999), Duration::ZERO)] {
        let error = retrying(vec![step]).fail().await;
        assert!(error.message.starts_with("openai-compatible answered HTTP 401: denied") && error.message.len() < 700);
    }
}

#[tokio::test]
async fn the_key_is_never_shown_and_never_follows_a_redirect() {
    let elsewhere = MockModel::start(vec![]);
    let moved = Step::http_error(307, "").header("Location", &(elsewhere.url() + "/chat/completions"));
    let echoes = [format!("data: {{\"error\":\"{KEY}\"}}\n\n"), format!("data: {KEY}\n\n"), KEY.into()].map(Step::raw);
    for step in echoes.into_iter().chain([refusal(401, &format!("Incorrect key {KEY}")), moved]) {
        let mut rig = Rig::new("openai", vec![step]);
        let error = rig.fail().await;
        let shown = format!("{error:?} {:?} {:?}", rig.endpoint, settings(json!({"api_key": KEY})));
        assert!(!shown.contains(KEY), "{shown}");
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_connection_that_is_never_established_has_its_own_timeout() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5h://{}", silent.local_addr().unwrap());
    let changes = json!({"base_url": "http://model.invalid", "proxy": proxy, "connect_timeout_seconds": 1});
    let error = Rig::with(changes, vec![]).fail().await;
    assert_eq!(error.code, Code::ProviderTimeout, "{error}");
    assert!(error.hint.unwrap().contains("connect_timeout_seconds"));
}
