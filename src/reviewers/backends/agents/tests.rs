//! Replays streams that were recorded from the real CLIs against a scripted model.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::model::Usage;
use crate::redact::Redactor;
use crate::reviewers::stream::StreamReader;
use crate::reviewers::{Cause, Failure, Output};
use crate::sandbox::process::Channel;

fn recorded(name: &str, extension: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/tests/streams/{name}.{extension}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap_or_default()
}

fn run_stream(
    agent: &str,
    stdout: &str,
    stderr: &str,
    exit: i32,
) -> (Vec<Output>, Result<(), Failure>) {
    let mut outputs = Vec::new();
    let redactor = Redactor::default();
    let mut out = |output| outputs.push(output);
    let mut reader = StreamReader::new(
        Some((cli_of_agent(agent.parse().unwrap()).unwrap().new_parser)(
            "/nowhere".as_ref(),
        )),
        &redactor,
        &mut out,
    );
    let read = reader
        .read_lines(Channel::Stderr, stderr)
        .and_then(|()| reader.read_lines(Channel::Stdout, stdout));
    let result = reader.finish(read.map(|()| ExitStatus::from_raw(exit << 8)));
    (outputs, result)
}

fn replay(name: &str, exit: i32) -> (Vec<Output>, Result<(), Failure>) {
    run_stream(
        name.split('-').next().unwrap(),
        &recorded(name, "jsonl"),
        &recorded(name, "stderr"),
        exit,
    )
}

fn stored_text(outputs: &[Output]) -> String {
    let texts = outputs.iter().filter_map(|output| match output {
        Output::Log(text) | Output::Raw(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

#[test]
fn every_agent_counts_usage_alike_and_says_its_answer_once() {
    for agent in ALL.map(|cli| cli.agent) {
        let (outputs, result) = replay(&format!("{agent}-read"), 0);
        assert_eq!(result, Ok(()));
        let counts = |usage: &Usage| {
            [
                usage.input_tokens,
                usage.cached_input_tokens,
                usage.output_tokens,
                usage.reasoning_tokens,
            ]
        };
        let totals: Vec<_> = outputs
            .iter()
            .filter_map(|output| {
                if let Output::Usage(usage) = output {
                    Some(counts(usage))
                } else {
                    None
                }
            })
            .collect();
        match agent {
            // It reports its usage only in a file.
            Agent::Copilot => assert!(totals.is_empty()),
            Agent::Qwen => assert_eq!(totals, [[2000, 800, 100, 0]]),
            _ => assert_eq!(totals, [[2000, 800, 100, 40]], "{agent}"),
        }
        let turns: Vec<_> = outputs
            .iter()
            .filter_map(|output| {
                if let Output::Turn(usage) = output {
                    Some(usage.map(|usage| usage.weighted_tokens()))
                } else {
                    None
                }
            })
            .collect();
        assert!(
            turns == [None] || turns == [Some(690)],
            "{agent}: {turns:?}"
        );
        assert_eq!(
            stored_text(&outputs)
                .matches("\nLine 2 can divide by zero.\n")
                .count(),
            1,
            "{agent}"
        );
        assert!(
            !outputs
                .iter()
                .any(|output| matches!(output, Output::Warning(_))),
            "{agent}"
        );
    }
}

fn leftovers(outputs: &[Output]) -> Vec<&str> {
    outputs
        .iter()
        .filter_map(|output| {
            if let Output::UnparsedText(text) = output {
                Some(text.as_str())
            } else {
                None
            }
        })
        .collect()
}

#[test]
fn the_final_message_of_every_agent_is_left_over_and_its_narration_is_not() {
    for agent in ALL.map(|cli| cli.agent) {
        assert!(
            recorded(&format!("{agent}-read"), "jsonl").contains("Reading the file."),
            "{agent}"
        );
        assert_eq!(
            leftovers(&replay(&format!("{agent}-read"), 0).0),
            ["Line 2 can divide by zero."],
            "{agent}"
        );
    }
}

/// The leftover text when Codex says each of these in turn. An empty one stands for a tool call.
fn leftovers_of_codex(messages: &[&str]) -> Vec<String> {
    let mut stream = String::new();
    for message in messages {
        let event = if message.is_empty() {
            json!({"type": "item.started", "item": {"type": "command_execution"}})
        } else {
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": message}})
        };
        stream += &format!("{event}\n");
    }
    let (outputs, _) = run_stream("codex", &(stream + r#"{"type":"turn.completed"}"#), "", 0);
    leftovers(&outputs).into_iter().map(str::to_owned).collect()
}

#[test]
fn prose_before_a_last_tool_call_is_the_final_message() {
    assert_eq!(
        leftovers_of_codex(&["Reading.", "", "It leaks.", ""]),
        ["It leaks."]
    );
}

#[test]
fn a_tool_call_after_the_coverage_record_makes_no_narration_of_the_answer() {
    let coverage = r#"{"type":"coverage","hunks":["1"]}"#;
    assert_eq!(
        leftovers_of_codex(&["It leaks.", coverage, "", "Done."]),
        ["It leaks.", "Done."]
    );
}

#[test]
fn an_event_that_cannot_be_read_is_left_over() {
    let broken = r#"{"type":"item.completed","item":{"type":"agent_message","text":"It leaks"#;
    assert_eq!(leftovers(&run_stream("codex", broken, "", 0).0), [broken]);
}

#[test]
fn a_stream_without_deltas_has_its_answer_too() {
    assert!(
        stored_text(&replay("claude-no-partial", 0).0)
            .contains("\nThe diff divides by b without a zero check.\n")
    );
}

#[test]
fn every_recorded_failure_has_a_readable_reason() {
    let login = Cause::Login;
    let transient = Cause::Transient(None);
    let other = Cause::Other;
    for (name, exit, reason, cause) in [
        ("claude-nokey", 1, "Not logged in", login),
        ("claude-http401", 1, "login was rejected", login),
        (
            "claude-limit",
            1,
            "until 2030-01-01 00:00 UTC: You've hit your 5-hour limit",
            Cause::UsageLimit,
        ),
        (
            "claude-credit",
            1,
            "Credit balance is too low",
            Cause::UsageLimit,
        ),
        (
            "codex-limit",
            1,
            "try again at Jan 1st, 2030",
            Cause::UsageLimit,
        ),
        (
            "gemini-limit",
            173,
            "will reset after 3h2m1s",
            Cause::UsageLimit,
        ),
        ("gemini-ineligible", 1, "no longer supported", login),
        (
            "opencode-limit",
            1,
            "exceeded your current quota",
            Cause::UsageLimit,
        ),
        ("copilot-limit", 1, "no quota", Cause::UsageLimit),
        ("claude-http429", 1, "Rate limit reached", transient),
        ("claude-truncated", 1, "output token maximum", other),
        ("claude-max-turns", 1, "maximum number of turns", other),
        ("claude-max-budget", 1, "maximum budget", Cause::SpendCap),
        ("claude-schema-invalid", 1, "structured output", other),
        (
            "claude-cut",
            0,
            "stopped before its answer was complete",
            transient,
        ),
        ("codex-nokey", 1, "401", login),
        ("codex-http401", 1, "401", login),
        ("codex-http429", 1, "429 Too Many Requests", transient),
        ("codex-truncated", 1, "max_output_tokens", other),
        ("codex-cut", 1, "stream disconnected", transient),
        (
            "codex-unreachable",
            0,
            "stopped before its answer was complete",
            transient,
        ),
        ("gemini-nokey", 41, "GEMINI_API_KEY", login),
        ("gemini-http401", 145, "Invalid API key", login),
        ("gemini-http429", 173, "Rate limit reached", transient),
        (
            "gemini-untrusted",
            55,
            "not running in a trusted directory",
            other,
        ),
        ("gemini-empty", 0, "empty response", other),
        ("gemini-cut", 0, "without a finish reason", transient),
        ("opencode-nokey", 1, "401", login),
        ("opencode-http401", 1, "Invalid API key", login),
        ("opencode-http429", 1, "Rate limit reached", transient),
        ("opencode-truncated", 0, "output limit", other),
        ("opencode-cut", 0, "cutting the answer short", transient),
        ("qwen-nokey", 1, "API key", login),
        ("qwen-http401", 1, "Invalid API key", login),
        ("qwen-http429", 0, "keeps refusing", transient),
        ("qwen-empty", 0, "broken answers", transient),
        ("qwen-cut", 0, "broken answers", transient),
        ("qwen-schema-ignored", 1, "structured_output", other),
        ("copilot-nokey", 1, "No authentication", login),
        ("copilot-http401", 1, "401", login),
        ("copilot-http429", 1, "Rate limit reached", transient),
        ("copilot-empty", 1, "No response", other),
        ("copilot-cut", 1, "Failed to get response", transient),
    ] {
        let failure = replay(name, exit).1.expect_err(name);
        assert!(
            failure.reason.contains(reason) && failure.cause == cause,
            "{name}: {failure:?}"
        );
        assert!(
            replay(name, 0).1.is_err(),
            "{name} fails whatever its exit status"
        );
    }
}

#[test]
fn a_word_in_the_stderr_of_a_crash_is_neither_a_failed_login_nor_a_usage_limit() {
    for agent in ALL.map(|cli| cli.agent.to_string()) {
        for stderr in [
            "TypeError at cli.js:401\n",
            "Error: invalid api key in authenticate()\n",
            "usage limit\n",
        ] {
            let failure = run_stream(&agent, "", stderr, 1).1.unwrap_err();
            assert_eq!(
                (failure.cause, failure.is_unbilled),
                (Cause::Other, false),
                "{agent}: {stderr}"
            );
        }
    }
}

#[test]
fn an_agent_that_has_begun_its_stream_is_not_judged_by_its_words_for_a_missing_login() {
    let begun = recorded("copilot-read", "jsonl")
        .lines()
        .next()
        .unwrap()
        .to_owned();
    assert_eq!(
        run_stream("copilot", &begun, &recorded("copilot-nokey", "stderr"), 1)
            .1
            .unwrap_err()
            .cause,
        Cause::Other
    );
}

#[test]
fn a_limit_that_claude_gets_past_is_no_failure() {
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}});
    assert_eq!(
        run_stream(
            "claude",
            &format!("{limit}\n{}", recorded("claude-read", "jsonl")),
            "",
            0
        )
        .1,
        Ok(())
    );
}

#[test]
fn claude_is_not_left_to_retry_at_its_usage_limit() {
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}});
    let retry = json!({"type": "system", "subtype": "api_retry", "error_status": 429});
    let stream = format!("{limit}\n{retry}\n{}", recorded("claude-read", "jsonl"));
    assert_eq!(
        run_stream("claude", &stream, "", 0).1.unwrap_err().cause,
        Cause::UsageLimit
    );
}

/// Whether silence counts as idleness once the agent has sent this much of a stream.
fn can_be_idle(agent: Agent, stream: &str) -> bool {
    let redactor = Redactor::default();
    let mut out = drop;
    let mut reader = StreamReader::new(
        Some((cli_of_agent(agent).unwrap().new_parser)(
            "/nowhere".as_ref(),
        )),
        &redactor,
        &mut out,
    );
    reader.read_lines(Channel::Stdout, stream).unwrap();
    reader.max_silence(Duration::ZERO).is_zero()
}

#[test]
fn an_agent_that_waits_for_its_model_is_not_idle() {
    for agent in ALL.map(|cli| cli.agent) {
        let stream = recorded(&format!("{agent}-read"), "jsonl");
        let before_the_answer = stream
            .lines()
            .take_while(|line| !line.contains("Reading the file."));
        assert!(
            !can_be_idle(agent, &before_the_answer.collect::<Vec<_>>().join("\n")),
            "{agent}"
        );
        assert_eq!(can_be_idle(agent, ""), agent != Agent::Opencode, "{agent}");
    }
}

fn turns(name: &str) -> usize {
    replay(name, 0)
        .0
        .iter()
        .filter(|output| matches!(output, Output::Turn(_)))
        .count()
}

#[test]
fn parallel_tool_calls_are_one_turn() {
    // Each has two turns of three calls. Only their timing, which a replay lacks, would tell
    // Codex's two apart.
    assert_eq!(turns("gemini-parallel"), 2);
    assert!((1..=2).contains(&turns("codex-parallel")));
}

fn tool_error(agent: &str, stream: &str) -> Option<String> {
    let (outputs, result) = run_stream(agent, stream, "", 0);
    assert_eq!(result, Ok(()));
    outputs.into_iter().find_map(|output| {
        if let Output::ToolsFailed(error) = output {
            Some(error)
        } else {
            None
        }
    })
}

#[test]
fn every_agent_tells_when_all_its_tool_calls_have_failed() {
    for agent in ALL.map(|cli| cli.agent.to_string()) {
        let failed = recorded(&format!("{agent}-missing"), "jsonl");
        assert!(
            tool_error(&agent, &failed).is_some_and(|error| !error.is_empty()),
            "{agent}"
        );
        let worked = recorded(&format!("{agent}-read"), "jsonl");
        assert_eq!(tool_error(&agent, &worked), None, "{agent}");
        assert_eq!(tool_error(&agent, &(worked + &failed)), None, "{agent}");
    }
}

#[test]
fn codex_without_its_tool_host_has_no_tools_and_a_search_without_a_match_has_worked() {
    assert!(
        tool_error("codex", &recorded("codex-no-tools", "jsonl"))
            .unwrap()
            .contains("codex-code-mode-host")
    );
    assert_eq!(
        tool_error("codex", &recorded("codex-no-match", "jsonl")),
        None
    );
}

#[test]
fn an_answer_that_was_held_to_a_schema_is_read_once() {
    for agent in ["claude", "codex", "qwen"] {
        let (outputs, result) = replay(&format!("{agent}-schema"), 0);
        assert_eq!(result, Ok(()));
        // It was recorded with a schema other than the protocol's.
        assert_eq!(
            leftovers(&outputs)
                .concat()
                .matches("Division by zero")
                .count(),
            1,
            "{agent}"
        );
    }
}

#[test]
fn a_good_stream_does_not_excuse_a_bad_exit() {
    assert_eq!(
        replay("codex-read", 3).1.unwrap_err().reason,
        "it ended with exit status 3"
    );
}

#[test]
fn records_come_only_from_the_answer_and_usage_only_from_the_agent() {
    let record = json!({"type": "coverage", "hunks": ["1"]}).to_string();
    let assistant_message = |text| json!({"type": "message", "role": "assistant", "content": text});
    let lines = [
        json!({"type": "message", "role": "user", "content": record}),
        json!({"type": "tool_result", "output": record}),
        assistant_message(r#"{"type":"usage","input_tokens":1}"#),
        assistant_message(r#"{"claim":"\\@Override"}"#),
        json!({"type": "novelty"}),
    ];
    let (outputs, _) = run_stream(
        "gemini",
        &lines.map(|line| format!("{line}\n")).concat(),
        "",
        0,
    );
    let is_raw = |output: &Output| {
        matches!(
            output,
            Output::Streamed(_) | Output::Log(_) | Output::Raw(_)
        )
    };
    let outputs: Vec<_> = outputs
        .into_iter()
        .filter(|output| !is_raw(output))
        .collect();
    let [Output::Warning(warning), Output::Record(record)] = &outputs[..] else {
        panic!("{outputs:?}")
    };
    assert_eq!(
        (record["claim"].as_str(), warning.as_str()),
        (
            Some("@Override"),
            "skipped an unknown event in its output: `novelty`"
        )
    );
}

#[test]
fn a_tool_call_with_arguments_of_the_wrong_type_costs_no_text_beside_it() {
    let content = json!([
        {"type": "tool_use", "id": "a", "name": "Grep", "input": {"pattern": ["x"]}},
        {"type": "text", "text": "It leaks."},
    ]);
    let event = json!({"type": "assistant", "message": {"content": content, "usage": null}});
    let (outputs, _) = run_stream("claude", &event.to_string(), "", 0);
    assert_eq!(leftovers(&outputs), ["It leaks."]);
}

#[test]
fn a_secret_that_comes_in_pieces_is_not_kept() {
    let pieces = [
        "the key is ghp_aB3dE6gH9",
        "aB3dE6gH9aB3dE6",
        "gH9aB3dE6gH9.",
    ];
    let lines = pieces.map(|piece| {
        format!(
            "{}\n",
            json!({"type": "message", "role": "assistant", "content": piece})
        )
    });
    let stored_text = stored_text(&run_stream("gemini", &lines.concat(), "", 0).0);
    assert!(
        stored_text.contains("the key is [REDACTED].") && !stored_text.contains("aB3d"),
        "{stored_text}"
    );
}

#[test]
fn the_family_follows_the_model() {
    let family = |agent, model: &str, url: Option<&str>| {
        family_of(&ReviewerSettings {
            model: Some(model.to_owned()),
            base_url: url.map(|url| url.to_owned().try_into().unwrap()),
            ..ReviewerSettings::new("a".into(), agent)
        })
        .to_string()
    };
    assert_eq!(
        family(Agent::Claude, "Qwen3-Coder", Some("http://localhost")),
        "alibaba"
    );
    assert_eq!(
        family(Agent::Claude, "house-model", Some("http://localhost")),
        "unknown"
    );
    assert_eq!(family(Agent::Claude, "fable", None), "anthropic");
}

proptest! {
    #![proptest_config(crate::change::testing::seeded(150))]

    #[test]
    fn a_stream_that_is_cut_anywhere_is_a_failure(
        agent in select(&["claude", "codex", "gemini", "opencode", "qwen", "copilot"]),
        share in 0.0..1.0,
    ) {
        let stream = recorded(&format!("{agent}-read"), "jsonl");
        let last_byte = stream.trim_end().len() - 1;
        let cut = stream.floor_char_boundary((share * last_byte as f64) as usize);
        prop_assert!(run_stream(agent, &stream[..cut], "", 0).1.is_err());
    }
}
