//! A chat-completions endpoint as a reviewer, played by a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{World, column, negative_total_finding};

/// Starts a server that gives these responses in turn, and makes it the only reviewer. Its requests
/// come out of the channel.
fn serve(world: &World, responses: Vec<String>) -> Receiver<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    world.configure(&format!(
        "[review]\ndebate = 'off'\n[[reviewer]]\nname = 'local'\nagent = 'openai'\n\
         model = 'llama3'\nbase_url = '{url}'\nenv = ['KEY']"
    ));

    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for (response, stream) in responses.iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            // Some tests drop the channel, and the client may hang up before the response ends.
            let _ = sender.send(read_request(&stream));
            let _ = stream.write_all(format!("HTTP/1.1 {response}").as_bytes());
        }
    });
    requests
}

/// Reads the head and the body of one request.
fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    // The head ends with a line that has only its line break.
    while reader.read_line(&mut request).unwrap() > 2 {}

    let length = request
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .unwrap();
    let mut body = reader.take(length.parse().unwrap());
    body.read_to_string(&mut request).unwrap();
    request
}

/// A response that streams `text` in small pieces, and ends with the reason `finish`.
fn streamed(text: &str, finish: Option<&str>) -> String {
    let mut response = String::from("200 OK\r\n\r\n: ping\r\n\r\n");
    let letters: Vec<char> = text.chars().collect();
    for piece in letters.chunks(9) {
        let event = json!({"choices": [{"delta": {"content": String::from_iter(piece)}}]});
        response += &format!("data: {event}\r\n\r\n");
    }

    let end = json!({
        "choices": [{"delta": {}, "finish_reason": finish}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 40},
    });
    format!("{response}data: {end}\r\n\r\ndata: [DONE]\r\n\r\n")
}

/// A change with the endpoint's key set, and the record that says all its hunks were read.
fn world_and_coverage() -> (World, Value) {
    let mut world = World::new();
    world.set_env("KEY", "a-dummy-key");
    let hunks = column(&world.json("review", 0), "hunks", "id");
    let coverage = json!({"type": "coverage", "hunks": hunks, "confidence": 0.9});
    (world, coverage)
}

#[test]
fn a_rate_limit_is_waited_out_and_the_answer_streams_in() {
    let (world, coverage) = world_and_coverage();
    let answer = streamed(
        &format!("{}\n{coverage}", negative_total_finding()),
        Some("stop"),
    );
    let requests = serve(
        &world,
        vec!["429 Slow down\r\nRetry-After: 0\r\n\r\n".into(), answer],
    );

    let report = world.json("review", 0);

    assert_eq!(column(&report, "hunks", "state"), ["flagged", "clear"]);
    assert_eq!(report["reviewers"][0]["usage"]["input_tokens"], 900);
    let request = requests.recv().unwrap();
    assert!(
        request.starts_with("POST /v1/chat/completions"),
        "{request}"
    );
    assert!(request.contains("Bearer a-dummy-key"), "{request}");
}

#[test]
fn a_correction_asks_for_a_schema_and_does_without_if_that_is_refused() {
    let (world, coverage) = world_and_coverage();
    let whole = json!({
        "choices": [{"message": {"content": coverage.to_string()}, "finish_reason": "stop"}],
    });
    let whole = format!("200 OK\r\nContent-Type: application/json\r\n\r\n{whole:#}");
    let requests = serve(
        &world,
        vec![
            streamed("Looks good", Some("stop")),
            "400 No\r\n\r\n".into(),
            whole,
        ],
    );

    let report = world.json("review", 0);

    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("refuses a JSON schema"), "{warnings}");
    let asked_for_schema: Vec<bool> = requests
        .try_iter()
        .map(|request| request.contains("json_schema"))
        .collect();
    assert_eq!(asked_for_schema, [false, true, false]);
}

#[test]
fn neither_reasoning_nor_a_finding_in_prose_passes_for_a_clean_review() {
    let (world, coverage) = world_and_coverage();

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

        let ran = world.run("review --check");

        assert_ne!(ran.code, 0, "{answer}");
    }
}

#[test]
fn a_model_that_starts_in_its_reasoning_is_approved_without_its_draft() {
    let (world, coverage) = world_and_coverage();
    let answer = format!(
        "{}\nNo, I misread that.\n</think>\n{coverage}",
        negative_total_finding()
    );
    let reply = "I withdrew it.\n</think>\n{\"records\":[{\"type\":\"nothing-more\"}]}";
    let requests = serve(
        &world,
        vec![
            streamed(&answer, Some("stop")),
            streamed(reply, Some("stop")),
        ],
    );

    let report = world.json("review --check", 0);

    assert_eq!(column(&report, "hunks", "state"), ["clear"; 2]);
    let second = requests.try_iter().nth(1).unwrap();
    assert!(second.contains("I misread that"));
}

#[test]
fn a_tight_budget_limits_the_answer_and_a_refusal_costs_nothing() {
    let (world, _) = world_and_coverage();
    let requests = serve(&world, vec!["404 No\r\n\r\n".into()]);
    world.append_config("[budget]\nrun_tokens = 9_000");

    let report = world.json("review", 3);

    assert_eq!(report["reviewers"][0]["estimated_tokens"], 0);
    let request = requests.recv().unwrap();
    assert!(request.contains(r#""max_completion_tokens":7"#));
}

#[test]
fn a_model_that_cannot_think_is_asked_again_without_its_effort_and_keeps_its_limit() {
    let (world, coverage) = world_and_coverage();
    let refusal = json!({"error": {"message": "\"llama3\" does not support thinking"}});
    let requests = serve(
        &world,
        vec![
            format!("400 No\r\n\r\n{refusal}"),
            streamed(&coverage.to_string(), Some("stop")),
        ],
    );
    world.append_config("effort = 'high'\n[budget]\nrun_tokens = 9_000");

    let report = world.json("review", 0);

    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("refuses `effort`"), "{warnings}");
    assert!(requests.recv().unwrap().contains("reasoning_effort"));
    let second = requests.recv().unwrap();
    assert!(!second.contains("reasoning_effort"), "{second}");
    assert!(second.contains(r#""max_tokens":7"#), "{second}");
}

#[test]
fn a_server_that_refuses_the_older_name_of_the_limit_gets_the_newer_alone() {
    let (world, coverage) = world_and_coverage();
    let message = "'max_tokens' is not supported. Use 'max_completion_tokens' instead.";
    let refusal = json!({"error": {"message": message}});
    let requests = serve(
        &world,
        vec![
            format!("400 No\r\n\r\n{refusal}"),
            streamed(&coverage.to_string(), Some("stop")),
        ],
    );
    world.append_config("effort = 'high'\n[budget]\nrun_tokens = 9_000");

    let report = world.json("review", 0);

    let warnings = report["warnings"].to_string();
    assert!(!warnings.contains("refuses"), "{warnings}");
    let second = requests.try_iter().nth(1).unwrap();
    assert!(second.contains("max_completion_tokens"), "{second}");
    assert!(second.contains("reasoning_effort"), "{second}");
    assert!(!second.contains(r#""max_tokens""#), "{second}");
}

#[test]
fn whatever_is_not_a_whole_answer_is_a_hole() {
    let (world, coverage) = world_and_coverage();
    let busy = || "503 Busy\r\nRetry-After: 0\r\n\r\n".to_owned();

    for (responses, reason) in [
        (
            vec![streamed(&coverage.to_string(), Some("length"))],
            "cut off",
        ),
        (
            vec![busy(), streamed(&coverage.to_string(), None)],
            "stopped before its answer was complete",
        ),
        (
            vec![busy(), "200 OK\r\n\r\n<html>Log in</html>".into()],
            "stopped before its answer was complete",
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

        let detail = &column(&report, "reviewers", "detail")[0];
        assert!(detail.contains(reason), "{detail}");
        assert_eq!(column(&report, "hunks", "state"), ["unreviewed"; 2]);
    }
}

#[test]
fn an_answer_to_a_question_is_text_without_its_reasoning_or_a_secret_that_came_in_pieces() {
    let (world, coverage) = world_and_coverage();
    let token = ["ghp", "Zq7Lw2Xc9Vb4Nm1Kj8Hg5Fd3Sa6Po0Iu2YtR"].join("_");
    let answer = format!("<think>Pondering.</think>Revoke {token} today.");
    let responses = [coverage.to_string(), answer].map(|text| streamed(&text, Some("stop")));
    let requests = serve(&world, responses.into());
    world.json("review", 0);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("of 2M tokens");
    terminal.press(":ask what now?\r");
    terminal.wait_for_text("local: Revoke [REDACTED] today.");
    assert!(!terminal.text().contains("Pondering"));
    let request = requests.iter().nth(1).unwrap();
    assert!(request.contains("what now?") && !request.contains("json_schema"));
}
