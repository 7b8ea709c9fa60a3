//! Remote summarisers, against a mock on loopback.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::bands::long;
use crate::support::claude::Log;
use crate::support::provider::{Provider, Reply};
use crate::support::{Home, answer_of, arg, files_below, invented_key, text};

const KEY: &str = "sk-test-0123456789";

/// A session with one long reply for each name, and the command that summarises them one at a time.
fn clone_command(home: &Home, names: &[&str], provider: &str, url: &str) -> Command {
    clone_command_with_model(home, names, provider, url, Some("small"))
}

fn clone_command_with_model(home: &Home, names: &[&str], provider: &str, url: &str, model: Option<&str>) -> Command {
    let path = names.iter().fold(Log::default(), |log, name| log.prompt("Go").reply(&long(name))).store(home);
    let mut command =
        home.command(&["clone", arg(&path), "--band", "0-100:compress", "--provider", provider, "--json"]);
    command.env("COMPRESSION_CONCURRENCY", "1").env("COMPRESSION_MAX_ATTEMPTS", "2");
    if let Some(model) = model {
        command.args(["--model", model]);
    }
    if !url.is_empty() {
        command.args(["--base-url", url]);
    }
    command
}

fn written(answer: &Value) -> String {
    std::fs::read_to_string(text(&answer["sessionPath"])).unwrap()
}

fn clones(home: &Home) -> Vec<PathBuf> {
    files_below(&home.roots().claude).into_keys().filter(|path| !arg(path).contains("c1a0de00")).collect()
}

fn error(status: u16, error: Value) -> Reply {
    Reply::status(status, json!({"error": error}))
}

fn ended(reason: &str) -> Reply {
    Reply::choice(json!({"message": {"content": "Bad one."}, "finish_reason": reason}))
}

fn anthropic(reason: &str) -> Reply {
    let content = json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Fixed"}, {"type": "text", "text": " it."}]);
    Reply::status(200, json!({"content": content, "stop_reason": reason}))
}

fn ollama() -> Reply {
    Reply::status(200, json!({"message": {"content": "Fixed it."}, "done_reason": "stop"}))
}

#[test]
fn passing_failures_are_tried_again() {
    let statuses =
        [408, 409, 429, 500, 503, 529].map(|status| error(status, "busy".into()).header("retry-after-ms: 1"));
    let others = [
        error(402, json!({"code": 402})).header("Retry-After: 0"),
        error(400, json!({"code": null})).header("x-should-retry: true"),
        error(200, json!({"code": 502, "message": "upstream"})),
        Reply::choice(json!({"error": {"code": 429}, "finish_reason": "error"})),
        Reply::Http { status: 502, headers: String::new(), body: "<html>Bad gateway</html>".into() },
        Reply::Dropped,
        Reply::Silent,
    ];
    for failure in statuses.into_iter().chain(others) {
        let home = Home::new();
        let provider = Provider::scripted(vec![failure.clone(), Reply::summary("Fixed it.")]);
        let mut command = clone_command(&home, &["a"], "openai", &provider.url);
        command.env("COMPRESSION_TIMEOUT_INITIAL", "1000").env("COMPRESSION_TIMEOUT_INCREMENT", "10");
        let answer = answer_of(&mut command);
        assert!(answer["success"] == true && written(&answer).contains("Fixed it."), "{failure:?}: {answer}");
        assert_eq!(provider.requests().len(), 2, "{failure:?}");
    }
}

#[test]
fn a_fatal_error_stops_the_run_and_writes_nothing() {
    let elsewhere = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    let upstream = json!({"error": {"message": "retired in May"}}).to_string();
    let fatal = [
        (error(401, json!({"message": format!("bad key {KEY}")})), "API key"),
        (error(402, "no credit".into()), "billing"),
        (error(403, "forbidden".into()), "403"),
        (error(403, json!({"metadata": {"error_type": "permission_denied"}})), "403"),
        (error(404, json!({"message": "Provider error", "metadata": {"raw": upstream}})), "upstream: retired in May"),
        (error(404, "no such model".into()), "model"),
        (error(429, json!({"type": "insufficient_quota"})), "billing"),
        (error(429, json!({"details": {"error_code": "enforced_spend_limit_reached"}})), "billing"),
        (error(429, "later".into()).header("Retry-After: 3600"), "3600"),
        (error(200, "Unexpected endpoint".into()), "/v1"),
        (error(307, "moved".into()).header(&format!("Location: {}/chat/completions", elsewhere.url)), "307"),
    ];
    for (failure, cause) in fatal {
        let home = Home::new();
        let provider = Provider::scripted(vec![failure]);
        let answer = answer_of(clone_command(&home, &["a", "b"], "openai", &provider.url).env("OPENAI_API_KEY", KEY));
        assert_eq!(answer["error"]["code"], "PROVIDER_FAILED");
        assert!(text(&answer["error"]["message"]).contains(cause) && !answer.to_string().contains(KEY), "{answer}");
        assert_eq!((provider.requests().len(), clones(&home)), (1, vec![]), "{answer}");
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn an_unusable_reply_leaves_its_message_whole() {
    let said = |message: Value| Reply::choice(json!({"message": message, "finish_reason": "stop"}));
    let truncated = json!({"choices": [{"message": {"content": "Bad one."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 20}});
    let endings =
        ["length", "content_filter", "error", "tool_calls", "new_kind"].map(|reason| ("openai", ended(reason)));
    let stops = [
        "max_tokens",
        "model_context_window_exceeded",
        "refusal",
        "tool_use",
        "pause_turn",
        "schema_enforcement_failed",
    ];
    let others = [
        error(400, "bad".into()),
        error(413, "large".into()),
        error(422, "odd".into()),
        error(403, json!({"metadata": {"reasons": ["flagged"]}})),
        error(403, json!({"metadata": {"patterns": ["ignore all previous"]}})),
        error(403, json!({"metadata": {"error_type": "refusal"}})),
        error(500, "broken".into()).header("x-should-retry: false"),
        said(json!({"content": null, "reasoning_content": "Hm."})),
        said(json!({"content": "Bad one.", "refusal": "No."})),
        Reply::summary(" "),
        Reply::summary("<think>Bad one."),
        Reply::summary(&long("bad")),
        Reply::summary("The fix is in src/invented.rs now."),
        Reply::status(200, truncated),
    ];
    let cases = endings.into_iter().chain(stops.map(|reason| ("anthropic", anthropic(reason))));
    for (name, failure) in cases.chain(others.map(|failure| ("openai", failure))) {
        let good = if name == "openai" { Reply::summary("<think>Hm.</think>Fixed it.") } else { anthropic("end_turn") };
        let home = Home::new();
        let shown = format!("{failure:?}");
        let provider = Provider::start(move |_, request| match request.body.to_string().contains("src/bad.rs") {
            true => failure.clone(),
            false => good.clone(),
        });
        let answer =
            answer_of(clone_command(&home, &["bad", "good"], name, &provider.url).env("ANTHROPIC_API_KEY", KEY));
        let stats = &answer["stats"]["compression"];
        assert_eq!([&stats["messagesCompressed"], &stats["messagesFailed"]], [1, 1], "{shown}: {answer}");
        assert_eq!(stats["tokensRemoved"], long("good").trim().len().div_ceil(4) - 3, "{shown}");
        assert!(
            written(&answer).contains(&long("bad")) && written(&answer).contains(r#""Fixed it.\n[Cut #"#),
            "{shown}"
        );
        assert!(answer["warnings"].to_string().contains("whole"), "{answer}");
    }
}

#[test]
fn a_run_fails_when_every_message_does_or_one_cause_repeats() {
    // The worker may have sent more by the time that the third failure stops the run.
    let cases = [(ended("content_filter"), 6..=6, false), (error(400, "unknown field".into()), 3..=6, true)];
    for (failure, requests, stops_early) in cases {
        let home = Home::new();
        let provider = Provider::scripted(vec![failure]);
        let mut command = clone_command(&home, &["a", "b", "c", "d", "e", "f"], "openai", &provider.url);
        let answer = answer_of(command.env("COMPRESSION_MAX_ATTEMPTS", "1"));
        assert_eq!(answer["error"]["code"], "PROVIDER_FAILED");
        assert_eq!(text(&answer["error"]["message"]).contains("3 messages in a row"), stops_early, "{answer}");
        assert!(requests.contains(&provider.requests().len()) && clones(&home).is_empty(), "{answer}");
    }
}

#[test]
fn each_provider_gets_its_own_request_and_the_key_reaches_no_file() {
    let cases = [
        ("openai", Reply::summary("Fixed it."), "/v1/chat/completions", "/max_tokens"),
        ("openrouter", Reply::summary("Fixed it."), "/v1/chat/completions", "/plugins/0/enabled"),
        ("anthropic", anthropic("stop_sequence"), "/v1/messages", "/system"),
        ("ollama", ollama(), "/api/chat", "/truncate"),
    ];
    for (name, reply, route, member) in cases {
        let home = Home::new();
        let provider = Provider::scripted(vec![reply]);
        let mut command = clone_command(&home, &["a"], name, &provider.url);
        let answer = answer_of(command.arg("--debug-log").env(format!("{}_API_KEY", name.to_uppercase()), KEY));
        assert!(written(&answer).contains("Fixed it."), "{name}");
        let request = &provider.requests()[0];
        assert!(
            request.head.starts_with(&format!("post {route} ")) && request.body.pointer(member).is_some(),
            "{request:?}"
        );
        assert_eq!(request.head.contains(KEY), name != "ollama");
        assert_eq!(request.head.contains("anthropic-version: "), name == "anthropic");
        assert!(request.body["model"] == "small" && request.body.get("temperature").is_none());
        assert!(files_below(home.path()).values().all(|bytes| !String::from_utf8_lossy(bytes).contains(KEY)));
    }
}

#[test]
fn the_other_cap_is_used_once_a_server_names_it() {
    let home = Home::new();
    let refusal = error(400, "Use 'max_completion_tokens' instead.".into());
    let provider = Provider::scripted(vec![refusal, Reply::summary("Fixed it.")]);
    assert_eq!(answer_of(&mut clone_command(&home, &["a", "b"], "openai", &provider.url))["success"], true);
    let switched = provider.requests().into_iter().map(|request| request.body.get("max_completion_tokens").is_some());
    assert_eq!(switched.collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn a_missing_key_is_named() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::Dropped]);
    let answer = answer_of(&mut clone_command(&home, &["a"], "openrouter", &provider.url));
    assert!(
        answer["error"]["code"] == "PROVIDER_FAILED" && answer.to_string().contains("OPENROUTER_API_KEY"),
        "{answer}"
    );
}

#[test]
fn a_missing_model_is_an_error_that_lists_the_models_and_ends_in_the_hint() {
    let provider = Provider::scripted(vec![Reply::status(200, json!({"data": [{"id": "one"}, {"id": "two"}]}))]);
    let answer = answer_of(&mut clone_command_with_model(&Home::new(), &["a"], "openai", &provider.url, None));
    assert!(text(&answer["error"]["message"]).ends_with("offers one, two; name one with --model"), "{answer}");
}

#[test]
fn a_workspace_id_goes_with_every_request_to_anthropic_and_to_no_other_provider() {
    let models = Reply::status(200, json!({"data": [{"id": "only"}]}));
    for (name, reply, id, expected) in [
        ("anthropic", anthropic("end_turn"), " wrkspc_01 ", Some("wrkspc_01")),
        ("anthropic", anthropic("end_turn"), "", None),
        ("openai", Reply::summary("Fixed it."), "wrkspc_01", None),
    ] {
        let home = Home::new();
        let provider = Provider::scripted(vec![models.clone(), reply]);
        let mut command = clone_command_with_model(&home, &["a"], name, &provider.url, None);
        let answer = answer_of(command.env("ANTHROPIC_WORKSPACE_ID", id));
        assert_eq!(answer["success"], true, "{answer}");
        let requests = provider.requests();
        let sent: Vec<Option<&str>> = requests
            .iter()
            .map(|request| request.head.lines().find_map(|line| line.strip_prefix("anthropic-workspace-id: ")))
            .collect();
        assert_eq!(sent, [expected; 2], "{name} with {id:?}");
    }
}

#[test]
fn a_missing_or_malformed_workspace_id_stops_the_run_and_names_its_variable() {
    for (id, expected_requests) in [("", 1), ("my workspace", 0)] {
        let home = Home::new();
        let refusal = error(400, json!({"message": "This API key is not scoped to a workspace."}));
        let provider = Provider::scripted(vec![refusal]);
        let mut command = clone_command(&home, &["a", "b"], "anthropic", &provider.url);
        let answer = answer_of(command.env("ANTHROPIC_WORKSPACE_ID", id));
        assert!(text(&answer["error"]["message"]).contains("ANTHROPIC_WORKSPACE_ID"), "{answer}");
        assert_eq!(provider.requests().len(), expected_requests, "{answer}");
    }
}

#[test]
fn gpt_oss_on_ollama_is_asked_to_think_little_and_other_models_not_at_all() {
    for (model, think) in [
        ("gpt-oss", json!("low")),
        ("gpt-oss:20b", json!("low")),
        ("hf.co/someone/GPT-OSS-20b-GGUF:Q4_K_M", json!("low")),
        ("qwen3:8b", json!(false)),
    ] {
        let home = Home::new();
        let provider = Provider::scripted(vec![ollama()]);
        let answer = answer_of(&mut clone_command_with_model(&home, &["a"], "ollama", &provider.url, Some(model)));
        assert_eq!(answer["success"], true, "{answer}");
        assert_eq!(provider.requests()[0].body["think"], think, "{model}");
    }
}

#[test]
fn a_saved_provider_is_not_used_without_its_address() {
    let home = Home::new();
    home.write("threadtrim/settings.json", json!({"summarizer": {"provider": "openai", "baseUrl": 8080}}).to_string());
    let path = Log::default().prompt("Go").reply(&long("a")).store(&home);
    let (answer, _) = home.clone_of(&path, &["--band", "0-100:compress"]);
    assert!(written(&answer).contains("[…]") && answer["warnings"].to_string().contains("baseUrl"), "{answer}");
}

#[test]
fn a_provider_can_be_tried_on_the_demo() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    let newest = home.json(&["--demo", "sessions"])["sessions"][0]["sessionId"].take();
    let mut command = home.command(&["--demo", "clone", text(&newest), "--band", "0-100:compress", "--json"]);
    command.args(["--model", "small", "--base-url", &provider.url]);
    let answer = answer_of(command.env("LLM_PROVIDER", "openai").env("OPENAI_API_KEY", KEY));
    assert!(answer["success"] == true && provider.requests()[0].head.contains(KEY), "{answer}");
}

#[test]
fn a_rerun_pays_only_for_what_is_missing() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    answer_of(&mut clone_command(&home, &["a", "b"], "openai", &provider.url));
    let answer = answer_of(&mut clone_command(&home, &["a", "b", "c"], "openai", &provider.url));
    assert_eq!((provider.requests().len(), &answer["stats"]["compression"]["messagesCompressed"]), (3, &json!(3)));
}

#[test]
fn a_long_message_goes_to_the_large_model_in_pieces() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    let mut command = clone_command(&home, &[], "openai", &provider.url);
    let parts: String = (0..40).map(|n| long(&format!("part{n}")) + "\n\n").collect();
    Log::default().prompt(&long("ask")).reply(&parts).store(&home);
    answer_of(command.args(["--large-model", "large"]));
    let requests = provider.requests();
    let sent = |model: &str| {
        requests.iter().filter(|r| r.body["model"] == model).map(|r| r.body.to_string()).collect::<Vec<_>>()
    };
    assert!(sent("small").len() == 1 && sent("small")[0].contains("src/ask.rs") && sent("large").len() > 1);
    assert!((0..40).all(|n| sent("large").concat().contains(&format!("src/part{n}.rs"))));
}

#[test]
#[cfg(unix)]
fn a_slow_message_holds_up_no_other_and_an_interrupt_writes_nothing() {
    let home = Home::new();
    let provider = Provider::start(|number, _| if number == 0 { Reply::Silent } else { Reply::summary("Fixed it.") });
    let mut command = clone_command(&home, &["a", "b", "c", "d", "e"], "openai", &provider.url);
    command.env("COMPRESSION_CONCURRENCY", "2").env("COMPRESSION_TIMEOUT_INITIAL", "600000");
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    crate::support::wait_until(|| provider.requests().len() == 5);
    crate::support::signal(&child, "INT");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), clones(&home)), (Some(130), vec![]), "{output:?}");
}

#[test]
fn no_secret_reaches_a_provider_or_the_cache() {
    let home = Home::new();
    let provider = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    let mut command = clone_command(&home, &[], "openai", &provider.url);
    // Longer than one request, so that a piece would hold only the middle of it.
    let lines = format!("{}\n", "FAKE".repeat(16)).repeat(300);
    let private_key = format!("-----BEGIN {0} KEY-----\n{lines}-----END {0} KEY-----", "PRIVATE");
    let prompt = format!("{} Use {}.", long("ask"), invented_key());
    Log::default().prompt(&prompt).reply(&format!("{}\n{private_key}", long("answer"))).store(&home);
    assert_eq!(answer_of(&mut command)["stats"]["compression"]["messagesCompressed"], 2);
    let sent = format!("{:?}", provider.requests());
    assert!(sent.contains("Use [REDACTED].") && !sent.contains("FAKE"), "{sent}");
    assert!(files_below(&home.roots().cache).values().all(|bytes| !String::from_utf8_lossy(bytes).contains("FAKE")));
}

#[test]
fn ollama_gets_time_to_load_and_one_request_at_a_time() {
    let arrived = AtomicUsize::new(0);
    let arrived_while_loading = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&arrived_while_loading);
    let provider = Provider::start(move |number, _| {
        arrived.fetch_add(1, Ordering::SeqCst);
        if number == 0 {
            std::thread::sleep(Duration::from_millis(600));
            seen.store(arrived.load(Ordering::SeqCst), Ordering::SeqCst);
        }
        ollama()
    });
    let home = Home::new();
    let mut command = clone_command(&home, &["a", "b", "c"], "ollama", &provider.url);
    command.env("COMPRESSION_TIMEOUT_INITIAL", "200").env("COMPRESSION_TIMEOUT_INCREMENT", "10");
    let answer = answer_of(command.env("COMPRESSION_CONCURRENCY", "3"));
    assert_eq!(answer["stats"]["compression"]["messagesCompressed"], 3);
    let bodies: Vec<Value> = provider.requests().into_iter().map(|request| request.body).collect();
    assert!(bodies.iter().all(|body| body["think"] == false));
    assert_eq!(bodies.iter().filter(|body| **body == bodies[0]).count(), 1);
    assert_eq!(arrived_while_loading.load(Ordering::SeqCst), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_proxy_is_never_bypassed() {
    let server = Provider::scripted(vec![Reply::summary("Fixed it.")]);
    let proxy = Provider::scripted(vec![Reply::Dropped]);
    // Our own mock, by an address that does not count as loopback.
    let url = server.url.replace("127.0.0.1", "0.0.0.0");
    let proxy_url = proxy.url.trim_end_matches("/v1");
    let home = Home::new();
    let mut command = clone_command(&home, &["a"], "openai", &url);
    command.env("all_proxy", proxy_url.replace("http", "socks5"));
    assert!(text(&answer_of(&mut command)["error"]["message"]).contains("all_proxy names a SOCKS proxy"));
    assert_eq!(answer_of(command.env("http_proxy", proxy_url))["error"]["code"], "PROVIDER_FAILED");
    assert!(proxy.requests()[0].head.starts_with("connect 0.0.0.0:") && server.requests().is_empty());
    assert_eq!(answer_of(command.env("no_proxy", "0.0.0.0"))["success"], true);
}

/// Summarises with a stand-in for `claude` that prints these outputs in turn. Returns the answer and what it was given.
#[cfg(unix)]
fn with_claude(names: &[&str], outputs: &[Value]) -> (Value, String) {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    for (number, output) in outputs.iter().enumerate() {
        home.write(&format!("outputs/{number}"), output.to_string());
    }
    let script = "#!/bin/sh\ncd \"$HOME\"\n{ echo \"$@\" \"$ANTHROPIC_API_KEY\"; /bin/cat; } >> seen\n\
                  set -- outputs/*\n/bin/cat \"$1\" && /bin/rm \"$1\"\n";
    let program = home.write("bin/claude", script);
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o700)).unwrap();
    let mut command = clone_command(&home, names, "claude-cli", "");
    let answer = answer_of(command.env("PATH", program.parent().unwrap()).env("ANTHROPIC_API_KEY", KEY));
    (answer, std::fs::read_to_string(home.path().join("seen")).unwrap())
}

#[test]
#[cfg(unix)]
fn the_claude_program_gets_the_text_on_its_input_and_no_tools_or_key() {
    let (answer, seen) = with_claude(&["a"], &[json!({"result": "Fixed it.", "is_error": false})]);
    assert_eq!(answer["stats"]["compression"]["messagesCompressed"], 1);
    assert!(seen.starts_with("-p --tools  --no-session-persistence") && seen.contains("src/a.rs"), "{seen}");
    assert!(!seen.contains(KEY));
    let (answer, _) = with_claude(&["a"], &[json!({"result": "Not logged in", "is_error": true})]);
    assert!(text(&answer["error"]["message"]).contains("Not logged in"));
    assert!(
        text(&answer_of(&mut clone_command(&Home::new(), &["a"], "claude-cli", ""))["error"]["message"])
            .contains("PATH")
    );
}

#[test]
#[cfg(unix)]
fn the_claude_program_may_be_refused_throttled_and_verbose() {
    let failed = |result: &str| json!({"result": result, "is_error": true});
    let refusal = failed("API Error: This request appears to violate our Usage Policy.");
    let verbose = json!([{"type": "system"}, {"type": "assistant"}, {"type": "result", "result": "Fixed it."}]);
    let outputs = [refusal.clone(), refusal.clone(), refusal, failed("API Error: Rate limit reached"), verbose];
    let (answer, _) = with_claude(&["a", "b", "c", "d"], &outputs);
    let stats = &answer["stats"]["compression"];
    assert_eq!([&stats["messagesCompressed"], &stats["messagesFailed"]], [1, 3], "{answer}");
}
