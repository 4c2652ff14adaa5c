//! Tests how a message is divided into records, reasoning and leftover text.

use proptest::prelude::*;

use super::*;

const FINDING: &str = r#"{"type":"finding","claim":"a } in \"déjà\" {"}"#;
const DRAFT: &str = r#"{"type":"finding","claim":"draft"}"#;
const COVERAGE: &str = r#"{"type":"coverage","hunks":["1"]}"#;

/// The types of a message's records, with "draft" for that finding, and its leftover text.
#[derive(Debug, Default, PartialEq)]
struct Parts {
    records: Vec<String>,
    leftover: String,
}

fn read_in_pieces(text: &str, size: usize) -> Parts {
    let mut reader = MessageReader::new(true);
    let chars: Vec<char> = text.chars().collect();
    let mut found: Vec<MessagePart> = chars
        .chunks(size)
        .flat_map(|piece| reader.push(&String::from_iter(piece)))
        .collect();
    found.extend(reader.finish());
    let mut parts = Parts::default();
    for found in found {
        match found {
            MessagePart::Record(record) if record["claim"] == "draft" => {
                parts.records.push("draft".into())
            }
            MessagePart::Record(record) => {
                parts.records.push(record["type"].as_str().unwrap().into())
            }
            MessagePart::Garbled(_) => parts.records.push("garbled".into()),
            MessagePart::Leftover { text, .. } => parts.leftover = text,
            MessagePart::Retracted => {}
        }
    }
    parts
}

/// Also checks that it does not matter how the text is split.
fn read(text: &str) -> Parts {
    let whole = read_in_pieces(text, usize::MAX);
    for size in [1, 7] {
        assert_eq!(read_in_pieces(text, size), whole, "{text}");
    }
    whole
}

fn answer_with(leftover: &str) -> Parts {
    Parts {
        records: vec!["finding".into(), "coverage".into()],
        leftover: leftover.into(),
    }
}

#[test]
fn a_finding_is_given_out_with_its_line() {
    let mut reader = MessageReader::default();
    assert_eq!(reader.push(&FINDING[..20]), []);
    assert_eq!(reader.push(&format!("{}\n", &FINDING[20..])).len(), 1);
}

#[test]
fn a_finding_after_prose_waits_for_the_end_of_the_message() {
    let mut reader = MessageReader::default();
    assert_eq!(reader.push(&format!("Perhaps this:\n{FINDING}\n")), []);
    assert!(matches!(
        reader.finish()[..],
        [MessagePart::Record(_), MessagePart::Leftover { .. }]
    ));
}

#[test]
fn a_finding_that_may_be_a_draft_is_given_out_with_the_next_one() {
    let mut reader = MessageReader::new(true);
    assert_eq!(reader.push(&format!("{FINDING}\n")), []);
    assert_eq!(reader.push(&format!("{FINDING}\n")).len(), 1);
}

#[test]
fn fences_brackets_and_white_space_are_no_leftover() {
    for text in [
        format!("\u{feff}\r\n{FINDING}\r\n\r\n{COVERAGE}\r\n"),
        format!("```json\n[\n  {FINDING},\n  {COVERAGE}\n]\n```"),
        format!("~~~ JSON\n{FINDING}\n~~~\n---\n```jsonl{COVERAGE}```"),
        format!("- `{FINDING}`\n- `{COVERAGE}`"),
        format!("{{\"findings\": []}}\n{{\n  \"records\": [\n{FINDING},\n{COVERAGE}\n]\n}}"),
        format!("</think><answer>{FINDING}{COVERAGE}</answer>"),
    ] {
        assert_eq!(read(&text), answer_with(""), "{text}");
    }
}

#[test]
fn any_other_text_is_left_over_as_it_was_written() {
    for text in [
        "The total goes negative.",
        "总额会变成负数",
        "❌",
        "Look {sic} at \"this {\": fn f() {}",
        "```python\nleak()\n```",
        "```CRITICAL\n```",
        r#"{"type": "issue", "message": "It leaks"}"#,
        r#"["It leaks"]"#,
        r#"{"message": "It leaks", "message": ""}"#,
    ] {
        assert_eq!(
            read(&format!("{FINDING}\n{text}\n{COVERAGE}")),
            answer_with(text)
        );
    }
}

#[test]
fn text_on_the_line_of_a_record_is_left_over() {
    assert_eq!(
        read(&format!("{FINDING}\nIt leaks {COVERAGE} twice")),
        answer_with("It leaks  twice")
    );
}

#[test]
fn a_broken_finding_is_left_over_and_costs_no_other_record() {
    for broken in [
        r#"{"type":"finding","claim":"it says "hi" {"}"#,
        r#"{"type":"finding","claim":"cut off"#,
        r#"{"type":"finding","claim":"x","#,
        r#"{"type":"finding","claim":"x",}"#,
        r#"{"type":"finding","claim":"one","claim":"two"}"#,
        "{'type': 'finding', 'claim': 'x'}",
        "{\n  type: \"finding\",\n}",
    ] {
        let parts = read(&format!("{broken}\n{COVERAGE}"));
        assert_eq!(parts.records, ["garbled", "coverage"], "{broken}");
        assert_eq!(parts.leftover, broken);
    }
}

#[test]
fn a_draft_between_reasoning_tags_of_any_spelling_is_dropped() {
    for (opening, closing) in [
        ("<think>", "</think>"),
        ("\n <Thinking>", "</THINKING>"),
        ("<thought>", "</thought>"),
        ("<reasoning effort=\"high\">", "</reasoning>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        (
            "<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
        ("<|channel>thought\n", "<channel|>"),
    ] {
        let reasoning = format!("{opening}Perhaps:\n{DRAFT}\n{COVERAGE}\nNo.{closing}");
        assert_eq!(
            read(&format!("{reasoning}{FINDING}\n{reasoning}\n{COVERAGE}")),
            answer_with(""),
            "{opening}"
        );
    }
}

#[test]
fn reasoning_ends_only_at_its_own_unquoted_closing_tag() {
    let quoting = r#"{"type":"finding","claim":"</think>"}"#;
    let text = format!(
        "<think>`</think>` {quoting}\n<reflection></reflection>\n{DRAFT}</think>{FINDING}{COVERAGE}"
    );
    assert_eq!(read(&text), answer_with(""));
}

#[test]
fn what_precedes_a_lone_closing_tag_is_left_over_with_its_records() {
    for draft in [
        format!("Perhaps:\n{DRAFT}\n{DRAFT}\nNo."),
        format!("{DRAFT}\n{COVERAGE}"),
    ] {
        assert_eq!(
            read(&format!("{draft}\n</think>\n{FINDING}\n{COVERAGE}")),
            answer_with(&draft)
        );
    }
}

#[test]
fn a_tag_that_may_hold_a_part_of_the_answer_is_left_over_with_its_records() {
    for block in [
        format!("<analysis>\n{DRAFT}\nNo.\n</analysis>"),
        "<reason>It leaks</reason>".into(),
    ] {
        assert_eq!(
            read(&format!("{FINDING}\n{block}\n{COVERAGE}")),
            answer_with(&block)
        );
    }
}

#[test]
fn a_quoted_tag_is_no_tag() {
    for quote in [
        "It drops `</think>`.",
        "``<think>`` and ``</think>``",
        "It drops \"</think>\".",
        "```\n<think>\nleak()\n</think>\n```",
        "As in:\n\n    <think>\n    leak()\n    </think>",
        "It drops the <think> tag.",
    ] {
        assert_eq!(
            read(&format!("{FINDING}\n{quote}\n{COVERAGE}")),
            answer_with(quote)
        );
    }
    for tag in ["<think>", "</think>"] {
        assert_eq!(
            read(&format!(
                "{{\"type\":\"finding\",\"quote\":\"{tag}\"}}\n{COVERAGE}"
            )),
            answer_with("")
        );
    }
}

#[test]
fn an_unclosed_opening_tag_loses_no_finding_and_clears_nothing() {
    let parts = read(&format!("<think>It leaks.\n{FINDING}\n{COVERAGE}"));
    assert_eq!(parts.records, ["finding"]);
    assert!(parts.leftover.starts_with("<think>It leaks."), "{parts:?}");
}

#[test]
fn a_message_that_is_cut_short_keeps_its_findings_but_not_its_drafts() {
    let mut reader = MessageReader::default();
    reader.push(&format!("Here:\n{FINDING}\n<think>{DRAFT}"));
    let found = reader.abandon();
    let [MessagePart::Record(record), MessagePart::Leftover { .. }] = &found[..] else {
        panic!("{found:?}")
    };
    assert!(record["claim"] != "draft");
}

#[test]
fn usage_is_given_out_at_once_even_after_prose() {
    assert_eq!(
        MessageReader::default()
            .push("Starting\n{\"type\":\"usage\"}\n")
            .len(),
        1
    );
}

proptest! {
    #![proptest_config(crate::change::testing::seeded(1000))]

    #[test]
    fn neither_noise_nor_splitting_hides_a_record_or_a_word(
        noise in r#"[{}\[\]":,\\ \nté1`~<]{0,40}"#,
        size in 1..30usize,
    ) {
        let text = format!("{noise}\n{FINDING}\n{noise}\nleak\n{noise}\n{COVERAGE}\n");
        let parts = read_in_pieces(&text, size);
        prop_assert_eq!(&parts, &read_in_pieces(&text, usize::MAX));
        prop_assert_eq!(parts.records, ["finding", "coverage"]);
        prop_assert!(parts.leftover.contains("leak"));
    }
}
