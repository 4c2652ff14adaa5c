//! A chat-completions endpoint as a reviewer, played by a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::world::{World, column, negative};

/// Seats a server that gives these responses in turn. Its requests come out of the channel.
fn serve(world: &World, responses: Vec<String>) -> Receiver<String> {
    let (listener, (heard, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    world.configure(&format!(
        "[review]\ndebate = 'off'\n[[reviewer]]\nname = 'local'\nagent = 'openai'\nmodel = 'llama3'\nbase_url = '{url}'\nenv = ['KEY']"
    ));
    std::thread::spawn(move || {
        for (response, stream) in responses.iter().zip(listener.incoming()) {
            let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut request).unwrap() > 2 {}
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "))
                .unwrap();
            (&mut stream)
                .take(length.parse().unwrap())
                .read_to_string(&mut request)
                .unwrap();
            let _ = heard.send(request);
            let _ = stream
                .get_mut()
                .write_all(format!("HTTP/1.1 {response}").as_bytes());
        }
    });
    requests
}

fn streamed(text: &str, finish: Option<&str>) -> String {
    let letters: Vec<char> = text.chars().collect();
    let pieces = letters
        .chunks(9)
        .map(|piece| json!({"choices": [{"delta": {"content": String::from_iter(piece)}}]}));
    let end = json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": {"prompt_tokens": 900, "completion_tokens": 40}});
    format!(
        "200 OK\r\n\r\n: ping\r\n\r\n{}data: [DONE]\r\n\r\n",
        pieces
            .chain([end])
            .map(|it| format!("data: {it}\r\n\r\n"))
            .collect::<String>()
    )
}

fn world() -> (World, Value) {
    let mut world = World::new();
    world.set("KEY", "a-dummy-key");
    let hunks = column(&world.json("review", 0), "hunks", "id");
    (
        world,
        json!({"type": "coverage", "hunks": hunks, "confidence": 0.9}),
    )
}

#[test]
fn a_rate_limit_is_waited_out_and_the_answer_streams_in() {
    let (world, coverage) = world();
    let answer = streamed(&format!("{}\n{coverage}", negative()), Some("stop"));
    let requests = serve(
        &world,
        vec!["429 Slow down\r\nRetry-After: 0\r\n\r\n".into(), answer],
    );
    let report = world.json("review", 0);
    assert_eq!(column(&report, "hunks", "state"), ["flagged", "clear"]);
    assert_eq!(report["reviewers"][0]["usage"]["input_tokens"], 900);
    let request = requests.recv().unwrap();
    assert!(
        request.starts_with("POST /v1/chat/completions") && request.contains("Bearer a-dummy-key"),
        "{request}"
    );
}

#[test]
fn a_correction_asks_for_a_schema_and_does_without_if_that_is_refused() {
    let (world, coverage) = world();
    let whole = json!({"choices": [{"message": {"content": coverage.to_string()}, "finish_reason": "stop"}]});
    let whole = format!("200 OK\r\nContent-Type: application/json\r\n\r\n{whole:#}");
    let requests = serve(
        &world,
        vec![
            streamed("Looks good", Some("stop")),
            "400 No\r\n\r\n".into(),
            whole,
        ],
    );
    assert!(
        world.json("review", 0)["warnings"]
            .to_string()
            .contains("refuses a schema")
    );
    assert_eq!(
        requests
            .try_iter()
            .map(|request| request.contains("json_schema"))
            .collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[test]
fn neither_reasoning_nor_a_finding_in_prose_passes_for_a_clean_review() {
    let (world, coverage) = world();
    for answer in [
        format!("{coverage}</think>I cannot."),
        format!("**CRITICAL**: shop/cart.py goes negative\n{coverage}"),
    ] {
        serve(
            &world,
            vec![
                streamed(&answer, Some("stop")),
                streamed("No.", Some("stop")),
            ],
        );
        assert_ne!(world.run("review --check").code, 0, "{answer}");
    }
}

#[test]
fn a_model_that_starts_in_its_reasoning_is_approved_without_its_draft() {
    let (world, coverage) = world();
    let answer = format!("{}\nNo, I misread that.\n</think>\n{coverage}", negative());
    let reply = "I withdrew it.\n</think>\n{\"records\":[{\"type\":\"nothing-more\"}]}";
    let requests = serve(
        &world,
        vec![
            streamed(&answer, Some("stop")),
            streamed(reply, Some("stop")),
        ],
    );
    assert_eq!(
        column(&world.json("review --check", 0), "hunks", "state"),
        ["clear"; 2]
    );
    assert!(
        requests
            .try_iter()
            .nth(1)
            .unwrap()
            .contains("I misread that")
    );
}

#[test]
fn a_tight_budget_limits_the_answer_and_a_refusal_costs_nothing() {
    let (world, _) = world();
    let requests = serve(&world, vec!["404 No\r\n\r\n".into()]);
    world.also("[budget]\nrun_tokens = 9_000");
    assert_eq!(
        world.json("review", 3)["reviewers"][0]["estimated_tokens"],
        0
    );
    assert!(
        requests
            .recv()
            .unwrap()
            .contains(r#""max_completion_tokens":7"#)
    );
}

#[test]
fn a_model_that_cannot_think_is_asked_again_without_its_effort_and_keeps_its_limit() {
    let (world, coverage) = world();
    let refusal = json!({"error": {"message": "\"llama3\" does not support thinking"}});
    let requests = serve(
        &world,
        vec![
            format!("400 No\r\n\r\n{refusal}"),
            streamed(&coverage.to_string(), Some("stop")),
        ],
    );
    world.also("effort = 'high'\n[budget]\nrun_tokens = 9_000");
    assert!(
        world.json("review", 0)["warnings"]
            .to_string()
            .contains("refuses `effort`")
    );
    assert!(requests.recv().unwrap().contains("reasoning_effort"));
    let second = requests.recv().unwrap();
    assert!(
        !second.contains("reasoning_effort") && second.contains(r#""max_tokens":7"#),
        "{second}"
    );
}

#[test]
fn a_server_that_refuses_the_older_name_of_the_limit_gets_the_newer_alone() {
    let (world, coverage) = world();
    let refusal = json!({"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}});
    let requests = serve(
        &world,
        vec![
            format!("400 No\r\n\r\n{refusal}"),
            streamed(&coverage.to_string(), Some("stop")),
        ],
    );
    world.also("effort = 'high'\n[budget]\nrun_tokens = 9_000");
    assert!(
        !world.json("review", 0)["warnings"]
            .to_string()
            .contains("refuses")
    );
    let second = requests.try_iter().nth(1).unwrap();
    assert!(
        second.contains("max_completion_tokens") && second.contains("reasoning_effort"),
        "{second}"
    );
    assert!(!second.contains(r#""max_tokens""#), "{second}");
}

#[test]
fn whatever_is_not_a_whole_answer_is_a_hole() {
    let (world, coverage) = world();
    let busy = || "503 Busy\r\nRetry-After: 0\r\n\r\n".to_owned();
    for (responses, reason) in [
        (
            vec![streamed(&coverage.to_string(), Some("length"))],
            "cut off",
        ),
        (
            vec![busy(), streamed(&coverage.to_string(), None)],
            "stopped before the end",
        ),
        (
            vec![busy(), "200 OK\r\n\r\n<html>Log in</html>".into()],
            "stopped before the end",
        ),
        (
            vec!["401 No\r\n\r\n{\"error\":{\"message\":\"a-dummy-key is wrong\"}}".into()],
            "[REDACTED] is wrong",
        ),
        (
            vec!["307 There\r\nLocation: /elsewhere\r\n\r\n".into()],
            "check `model`, and `base_url`",
        ),
        (
            vec!["429 Later\r\nRetry-After: 3600\r\n\r\n".into()],
            "at its usage limit until",
        ),
    ] {
        serve(&world, responses);
        let report = world.json("review", 3);
        assert!(
            column(&report, "reviewers", "detail")[0].contains(reason),
            "{reason}: {}",
            report["reviewers"][0]
        );
        assert_eq!(column(&report, "hunks", "state"), ["unreviewed"; 2]);
    }
}
