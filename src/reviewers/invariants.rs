//! Checks what must hold whatever a reviewer prints. The property tests and the fuzzer share it.

use std::process::ExitStatus;

use super::Output;
use super::backends::{acp, agents, chat};
use super::stream::message::{MessagePart, MessageReader};
use super::stream::{Parser, StreamReader};
use crate::model::Usage;
use crate::redact::Redactor;
use crate::sandbox::process::Channel;

/// Reads `text` whole and in pieces, and panics if that makes a difference. `format` is the name
/// of an agent, `acp` or `openai`. Any other name stands for a program that prints plain records.
pub fn check_stream(format: &str, text: &str) {
    if parser_for(format).is_none() {
        let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
        assert_eq!(leftover_of(&[text]), leftover_of(&[start, end]));
    }
    let whole = replay(format, [text]);
    let split = replay(format, text.split_inclusive('\n'));
    assert_eq!(whole.usage.weighted_tokens(), split.usage.weighted_tokens());
    assert_eq!(whole.has_succeeded, split.has_succeeded);
    // Which findings have streamed before a lone closing tag does depend on the pieces.
    if !split.has_retracted {
        assert_eq!(whole.records, split.records);
    }
}

/// The leftover text of a message.
fn leftover_of(pieces: &[&str]) -> Option<String> {
    let mut reader = MessageReader::default();
    for piece in pieces {
        reader.push(piece);
    }
    match reader.finish().pop() {
        Some(MessagePart::Leftover { text, .. }) => Some(text),
        _ => None,
    }
}

fn parser_for(format: &str) -> Option<Box<dyn Parser>> {
    match format {
        "acp" => Some(acp::test_parser()),
        "openai" => Some(Box::new(chat::ChunkParser::new("Review this"))),
        _ => {
            let cli = agents::ALL
                .iter()
                .find(|cli| cli.agent.to_string() == format)?;
            Some((cli.new_parser)("/nowhere".as_ref()))
        }
    }
}

#[derive(Default)]
struct Replay {
    records: Vec<serde_json::Value>,
    has_retracted: bool,
    usage: Usage,
    has_succeeded: bool,
}

fn replay<'a>(format: &str, pieces: impl IntoIterator<Item = &'a str>) -> Replay {
    let mut replay = Replay::default();
    let redactor = Redactor::default();
    let mut out = |output| match output {
        Output::Record(record) => replay.records.push(record),
        Output::Retracted => replay.has_retracted = true,
        Output::Usage(usage) | Output::Turn(Some(usage)) => replay.usage += usage,
        _ => {}
    };
    let mut reader = StreamReader::new(parser_for(format), &redactor, &mut out);
    let mut exit = Ok(ExitStatus::default());
    for piece in pieces {
        if let Err(failure) = reader.read_lines(Channel::Stdout, piece) {
            exit = Err(failure);
            break;
        }
    }
    replay.has_succeeded = reader.finish(exit).is_ok();
    replay
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use regex::Regex;

    use super::check_stream;

    const ODD_VALUES: &[&str] = &[
        "null",
        "-1",
        "1e308",
        "18446744073709551615",
        "[]",
        "{}",
        "\"é\"",
        "true",
        "\n",
    ];

    /// The format and the text of each recorded stream.
    fn recorded_streams() -> Vec<(String, String)> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/streams");
        let entries = folder.read_dir().unwrap();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension() == Some("jsonl".as_ref()));
        paths.sort();
        let mut streams = Vec::new();
        for path in paths {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let (agent, case) = name.split_once('-').unwrap();
            let format = if case == "acp" { case } else { agent };
            streams.push((format.to_owned(), std::fs::read_to_string(&path).unwrap()));
        }
        streams
    }

    /// Puts `replacement` in place of the JSON value that each of `places` picks.
    fn replace_values(mut text: String, places: &[Index], replacement: &str) -> String {
        let values = Regex::new(r#":\s*("[^"\\]*"|[0-9.]+|true|false|null)"#).unwrap();
        for place in places {
            let spans: Vec<_> = values
                .captures_iter(&text)
                .map(|captures| captures.get(1).unwrap().range())
                .collect();
            if !spans.is_empty() {
                text.replace_range(place.get(&spans).clone(), replacement);
            }
        }
        text
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(600))]

        #[test]
        fn a_stream_with_any_value_anywhere_is_read_alike_however_it_is_split(
            (format, stream) in select(recorded_streams()),
            places: [Index; 4],
            value in select(ODD_VALUES),
        ) {
            let text = replace_values(stream, &places, value);
            check_stream(&format, &text);
            check_stream("records", &text);
        }
    }
}
