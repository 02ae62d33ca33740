//! Settings, proxies, listings and the catalogue.

use agentos::error::Code;

use super::*;

fn resolve<const N: usize>(values: Value, env: [(&str, &str); N]) -> Result<Endpoint> {
    Endpoint::resolve(&settings(values), &Env::from(env), None)
}

fn entry(provider: &str, model: &str) -> ModelInfo {
    let values = json!({"provider": provider, "model": model, "api_key": KEY, "base_url": "http://localhost:1"});
    catalogue_entry(&resolve(values, []).unwrap())
}

fn page(value: Value) -> Step {
    Step::raw(value.to_string())
}

#[test]
fn a_well_known_key_is_a_whole_set_up() {
    let env = [("GROQ_API_KEY", KEY), ("OPENAI_API_KEY", KEY), ("ANTHROPIC_API_KEY", " ")];
    let endpoint = resolve(json!({}), env).unwrap();
    assert_eq!(
        [endpoint.provider, endpoint.model, endpoint.base_url],
        ["openai", "gpt-6-sol", "https://api.openai.com/v1"]
    );
    assert_eq!(resolve(json!({"api_key_env": "GROQ_API_KEY"}), env).unwrap().provider, "groq");
    assert_eq!(Endpoint::resolve(&settings(json!({"model": "a"})), &env.into(), Some("b")).unwrap().model, "b");
}

#[test]
fn an_incomplete_set_up_is_valid_but_points_to_onboard() {
    assert_eq!(resolve(json!({}), []).unwrap_err().code, Code::NotConfigured);
    for values in [
        json!({"provider": "anthropic"}),
        json!({"provider": "ollama"}),
        json!({"provider": "vllm", "model": "m"}),
        json!({"api_key": KEY}),
        json!({"base_url": "http://localhost:1", "model": "m", "api_key_env": "UNSET"}),
    ] {
        settings(values.clone()).validate().unwrap();
        let error = resolve(values, [("OPENAI_API_KEY", KEY)]).unwrap_err();
        assert!(error.code == Code::NotConfigured && error.to_string().contains("agentos onboard"), "{error}");
    }
}

#[test]
fn bad_settings_are_named_without_quoting_secrets() {
    for (values, named) in [
        (json!({"provider": "antropic"}), "did you mean `anthropic`?"),
        (json!({"base_url": "localhost:8080"}), "llm.base_url"),
        (json!({"base_url": format!("https://me:{KEY}@model.test")}), "password"),
        (json!({"proxy": format!("ftp://me:{KEY}@proxy.test")}), "llm.proxy"),
        (json!({"api_key_env": KEY}), "llm.api_key_env"),
        (json!({"idle_timeout_seconds": u64::MAX}), "llm.idle_timeout_seconds"),
        (json!({"provider": "openai", "api_key": format!("{KEY}\nx")}), "llm.api_key"),
    ] {
        let error = resolve(values, []).unwrap_err();
        let shown = error.to_string();
        assert!(error.code == Code::InvalidConfig && shown.contains(named) && !shown.contains(KEY), "{shown}");
    }
}

#[tokio::test]
async fn a_custom_server_gets_a_well_known_key_only_when_it_is_named() {
    let env = [("OPENAI_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY)];
    for wire in [None, Some(WIRES[0]), Some(WIRES[1])] {
        for named in [None, Some("OPENAI_API_KEY")] {
            let model = MockModel::start(vec![]);
            let values = json!({"provider": wire, "base_url": model.url(), "model": "m", "api_key_env": named});
            Client::default().list_models(&resolve(values, env).unwrap()).await.unwrap();
            assert_eq!(format!("{:?}", model.heads()).contains(KEY), named.is_some());
        }
    }
}

#[tokio::test]
async fn base_urls_are_taken_as_people_paste_them() {
    for (provider, path, target) in [
        ("ollama", "", "/v1/chat/completions"),
        ("openai-compatible", "/v1/chat/completions/", "/v1/chat/completions"),
        ("openai-compatible", "/x/v1/?version=2", "/x/v1/chat/completions?version=2"),
        ("anthropic-compatible", "/anthropic", "/anthropic/v1/messages"),
    ] {
        let model = MockModel::start(vec![Step::text("ok")]);
        Rig::with(json!({"provider": provider, "base_url": model.root_url() + path}), vec![]).ask().await;
        assert_eq!(model.heads()[0].target(), target);
    }
}

#[tokio::test]
async fn the_proxy_carries_remote_calls_and_never_loopback_ones() {
    let (proxy, local) = (MockModel::start(vec![]), MockModel::start(vec![]));
    for base_url in ["http://model.invalid/v1".into(), local.url()] {
        let endpoint = resolve(json!({"base_url": base_url, "model": "m"}), [("http_proxy", &proxy.root_url())]);
        Client::default().list_models(&endpoint.unwrap()).await.unwrap();
    }
    assert_eq!(proxy.heads().iter().map(|head| head.target()).collect::<Vec<_>>(), ["http://model.invalid/v1/models"]);
    assert_eq!(local.heads().len(), 1);
}

#[tokio::test]
async fn listings_are_paged_and_give_windows_and_prices() {
    let pricing = json!({"prompt": "0.000003", "completion": "0.000015", "input_cache_read": "0.0000003"});
    let first = json!({"has_more": true, "last_id": "b", "data": [
        {"id": "a", "context_length": 1000, "top_provider": {"max_completion_tokens": 100}, "pricing": pricing},
        {"id": "b", "max_model_len": 2000, "pricing": {"prompt": "-1", "completion": "-1"}},
    ]});
    let second = page(json!({"has_more": true, "data": [
        {"id": "c", "max_input_tokens": 3000, "max_tokens": 300},
        {"id": "models/d", "owned_by": "google", "meta": {"n_ctx_train": 9}},
        {"nameless": true},
    ]}));
    let model = MockModel::start(vec![]).listing(vec![page(first), second.clone(), second]);
    let values = settings(json!({"provider": WIRES[1], "base_url": model.root_url()}));
    let endpoint = Endpoint::resolve_for_listing(&values, &Env::default()).unwrap();
    let models = sendable(Client::default().list_models(&endpoint)).await.unwrap();
    let limits: Vec<_> = models.iter().map(|model| (&*model.id, model.context_window, model.max_output)).collect();
    assert_eq!(
        limits,
        [("a", Some(1000), Some(100)), ("b", Some(2000), None), ("c", Some(3000), Some(300)), ("d", None, None)]
    );
    assert_eq!(models[0].cost(&tokens(1000, 100, 10_000, 0)).unwrap().to_string(), "0.0075");
    assert_eq!(models[1].prices, None);
    assert_eq!(model.heads()[1].target(), "/v1/models?after_id=b");
}

#[tokio::test]
async fn local_servers_are_found_and_other_programs_are_not() {
    let answers = [
        ("ollama", page(json!({"object": "list", "data": null}))),
        ("llama_cpp", page(json!({"data": [{"id": "smol"}]}))),
        ("lm_studio", page(json!({"status": "some other program"}))),
        ("ovms", Step::raw("").then_stall()),
        ("vllm", Step::http_error(404, "")),
    ];
    let servers = answers.map(|(id, answer)| (id, MockModel::start(vec![]).listing(vec![answer])));
    let urls: std::collections::BTreeMap<_, _> =
        servers.iter().map(|(id, model)| (id.to_string(), model.url())).collect();
    assert!(providers().iter().all(|provider| !provider.local || urls.contains_key(&provider.id)));
    let found = sendable(Client::default().find_local(&urls)).await;
    let summary: Vec<_> = found.iter().map(|server| (&*server.label, &server.base_url, server.models.len())).collect();
    assert_eq!(summary, [("Ollama", &urls["ollama"], 0), ("llama.cpp", &urls["llama_cpp"], 1)]);
}

#[test]
fn every_default_model_has_a_window_and_prices() {
    for provider in providers() {
        if let Some(model) = &provider.default_model {
            let info = entry(&provider.id, model);
            assert!(info.context_window.is_some() && info.prices.is_some(), "{} {model}", provider.id);
        }
    }
}

#[test]
fn each_kind_of_token_has_its_price_and_an_unknown_price_is_not_zero() {
    let cost = |info: ModelInfo, usage| info.cost(&usage).map(|cost| cost.to_string());
    let usage = tokens(1000, 100, 10_000, 2000);
    assert_eq!(cost(entry("anthropic", "claude-sonnet-4-5"), usage).unwrap(), "0.015");
    assert_eq!(cost(entry("openai", "gpt-6-sol"), tokens(272_000, 0, 0, 0)).unwrap(), "0.544");
    assert_eq!(cost(entry("openai", "gpt-6-sol"), tokens(300_000, 0, 0, 0)).unwrap(), "1.2");
    assert_eq!(cost(entry("ollama", "anything"), usage).unwrap(), "0");
    assert_eq!(entry("openai-compatible", "gpt-6-sol"), ModelInfo { id: "gpt-6-sol".into(), ..ModelInfo::default() });
    let resold = entry("openrouter", "anthropic/claude-sonnet-4.5:nitro");
    assert_eq!((resold.context_window, cost(resold, usage)), (Some(200_000), None));
}

#[test]
fn a_stored_listing_overrides_the_catalogue_field_by_field() {
    let bundled = entry("openai", "gpt-6-sol");
    let listed = ModelInfo { id: bundled.id.clone(), context_window: Some(5), ..ModelInfo::default() };
    let merged = listed.or(bundled.clone());
    assert_eq!(merged, ModelInfo { context_window: Some(5), ..bundled });
    assert_eq!(serde_json::from_str::<ModelInfo>(&serde_json::to_string(&merged).unwrap()).unwrap(), merged);
}
