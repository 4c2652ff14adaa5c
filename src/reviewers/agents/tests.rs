//! Replays streams that were recorded from the real CLIs against a scripted model.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::contract::Usage;
use crate::redact::Redactor;
use crate::reviewers::Output;
use crate::reviewers::process::Channel;
use crate::reviewers::stream::Listener;

fn recorded(name: &str, extension: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/streams/{name}.{extension}", env!("CARGO_MANIFEST_DIR")))
        .unwrap_or_default()
}

fn play(agent: &str, stdout: &str, stderr: &str, exit: i32) -> (Vec<Output>, Result<(), Failure>) {
    let (mut outputs, redactor) = (Vec::new(), Redactor::default());
    let mut out = |output| outputs.push(output);
    let mut listener = Listener::new(Some((cli(agent.parse().unwrap()).unwrap().parser)()), &redactor, &mut out);
    let heard = listener.hear(Channel::Stderr, stderr).and_then(|()| listener.hear(Channel::Stdout, stdout));
    let result = listener.finish(heard.map(|()| ExitStatus::from_raw(exit << 8)));
    (outputs, result)
}

fn replay(name: &str, exit: i32) -> (Vec<Output>, Result<(), Failure>) {
    play(name.split('-').next().unwrap(), &recorded(name, "jsonl"), &recorded(name, "stderr"), exit)
}

fn kept(outputs: &[Output]) -> String {
    let texts = outputs.iter().filter_map(|output| match output {
        Output::Log(text) | Output::Raw(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

#[test]
fn every_agent_counts_usage_alike_and_says_its_answer_once() {
    for agent in ["claude", "codex", "gemini"] {
        let (outputs, result) = replay(&format!("{agent}-read"), 0);
        assert_eq!(result, Ok(()));
        let usage: Vec<_> = outputs
            .iter()
            .filter_map(
                |it| if let Output::Usage(usage) = it { Some(Usage { cost_usd: None, ..*usage }) } else { None },
            )
            .collect();
        assert_eq!(
            usage,
            [Usage { input_tokens: 2000, cached_input_tokens: 800, output_tokens: 100, cost_usd: None }],
            "{agent}"
        );
        assert_eq!(kept(&outputs).matches("\nLine 2 can divide by zero.\n").count(), 1, "{agent}");
        assert!(!outputs.iter().any(|output| matches!(output, Output::Warning(_))), "{agent}");
    }
}

#[test]
fn a_stream_without_deltas_has_its_answer_too() {
    assert!(kept(&replay("claude-no-partial", 0).0).contains("\nThe diff divides by b without a zero check.\n"));
}

#[test]
fn every_recorded_failure_has_a_readable_reason() {
    for (name, exit, reason, is_login) in [
        ("claude-nokey", 1, "Not logged in", true),
        ("claude-http401", 1, "login was rejected", true),
        ("claude-http429", 1, "Rate limit reached", false),
        ("claude-truncated", 1, "output token maximum", false),
        ("claude-max-turns", 1, "maximum number of turns", false),
        ("claude-max-budget", 1, "maximum budget", false),
        ("claude-cut", 0, "stopped before the end", false),
        ("codex-nokey", 1, "401", true),
        ("codex-http401", 1, "401", true),
        ("codex-http429", 1, "429 Too Many Requests", false),
        ("codex-truncated", 1, "max_output_tokens", false),
        ("codex-cut", 1, "stream disconnected", false),
        ("codex-unreachable", 0, "stopped before the end", false),
        ("gemini-nokey", 41, "GEMINI_API_KEY", true),
        ("gemini-http401", 145, "Invalid API key", true),
        ("gemini-http429", 173, "Rate limit reached", false),
        ("gemini-untrusted", 55, "not running in a trusted directory", false),
        ("gemini-empty", 0, "empty response", false),
        ("gemini-cut", 0, "without a finish reason", false),
    ] {
        let failure = replay(name, exit).1.expect_err(name);
        assert!(failure.reason.contains(reason) && failure.is_login == is_login, "{name}: {failure:?}");
        assert!(replay(name, 0).1.is_err(), "{name} fails whatever its exit status");
    }
}

#[test]
fn a_good_stream_does_not_excuse_a_bad_exit() {
    assert_eq!(replay("codex-read", 3).1.unwrap_err().reason, "it ended with exit status 3");
}

#[test]
fn records_come_only_from_the_answer_and_usage_only_from_the_agent() {
    let record = json!({"type": "coverage", "hunks": ["1"]}).to_string();
    let lines = [
        json!({"type": "message", "role": "user", "content": record}),
        json!({"type": "tool_result", "output": record}),
        json!({"type": "message", "role": "assistant", "content": r#"{"type":"usage","input_tokens":1}"#}),
        json!({"type": "message", "role": "assistant", "content": r#"{"claim":"\\@Override"}"#}),
        json!({"type": "novelty"}),
    ];
    let (outputs, _) = play("gemini", &lines.map(|line| format!("{line}\n")).concat(), "", 0);
    let [Output::Record(record), Output::Warning(warning), Output::Log(_) | Output::Raw(_), ..] = &outputs[..] else {
        panic!("{outputs:?}")
    };
    assert_eq!((record["claim"].as_str(), warning.as_str()), (Some("@Override"), "unknown stream event `novelty`"));
}

#[test]
fn a_secret_that_comes_in_pieces_is_not_kept() {
    let pieces = ["the key is ghp_aB3dE6gH9", "aB3dE6gH9aB3dE6", "gH9aB3dE6gH9."];
    let lines = pieces.map(|piece| format!("{}\n", json!({"type": "message", "role": "assistant", "content": piece})));
    let kept = kept(&play("gemini", &lines.concat(), "", 0).0);
    assert!(kept.contains("the key is [REDACTED].") && !kept.contains("aB3d"), "{kept}");
}

#[test]
fn the_family_follows_the_model() {
    let family = |agent, model: &str, url: Option<&str>| {
        let (model, base_url) = (Some(model.to_owned()), url.map(str::to_owned));
        family_of(&ReviewerSettings { model, base_url, ..ReviewerSettings::new("a".into(), agent) }).to_string()
    };
    assert_eq!(family(Agent::Claude, "Qwen3-Coder", Some("http://localhost")), "alibaba");
    assert_eq!(family(Agent::Claude, "house-model", Some("http://localhost")), "unknown");
    assert_eq!(family(Agent::Claude, "fable", None), "anthropic");
}

proptest! {
    #![proptest_config(crate::change::testing::seeded(150))]

    #[test]
    fn a_stream_that_is_cut_anywhere_is_a_failure(agent in prop::sample::select(&["claude", "codex", "gemini"]), share in 0.0..1.0) {
        let stream = recorded(&format!("{agent}-read"), "jsonl");
        let cut = stream.floor_char_boundary((share * (stream.trim_end().len() - 1) as f64) as usize);
        prop_assert!(play(agent, &stream[..cut], "", 0).1.is_err());
    }
}
