//! What must hold whatever a reviewer prints. Property tests and the fuzzer share it.

use std::process::ExitStatus;

use super::message::{Found, MessageReader};
use super::process::Channel;
use super::stream::{Listener, Parser};
use super::{Output, acp, agents, openai};
use crate::model::Usage;
use crate::redact::Redactor;

/// `reader` is an agent, or else stands for the record reader. None panics, and how the text is
/// split changes nothing.
pub fn check(reader: &str, text: &str) {
    if parser(reader).is_none() {
        let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
        assert_eq!(read_message(&[text]), read_message(&[start, end]));
    }
    let whole = play(reader, [text]);
    let split = play(reader, text.split_inclusive('\n'));
    assert_eq!(
        (whole.tokens, whole.has_ended_well),
        (split.tokens, split.has_ended_well)
    );
    // Which findings have streamed before a lone closing tag does depend on the pieces.
    if !split.has_retracted {
        assert_eq!(whole.records, split.records);
    }
}

/// The leftover text of a message.
fn read_message(pieces: &[&str]) -> Option<String> {
    let mut reader = MessageReader::default();
    for piece in pieces {
        reader.push(piece);
    }
    match reader.finish().pop() {
        Some(Found::Leftover { text, .. }) => Some(text),
        _ => None,
    }
}

fn parser(reader: &str) -> Option<Box<dyn Parser>> {
    match reader {
        "acp" => Some(acp::parser()),
        "openai" => Some(Box::new(openai::Chunks::new("Review this"))),
        _ => agents::ALL
            .iter()
            .find(|cli| cli.agent.to_string() == reader)
            .map(|cli| (cli.parser)("/nowhere".as_ref())),
    }
}

struct Played {
    records: Vec<serde_json::Value>,
    has_retracted: bool,
    tokens: u64,
    has_ended_well: bool,
}

fn play<'a>(reader: &str, pieces: impl IntoIterator<Item = &'a str>) -> Played {
    let mut records = Vec::new();
    let mut has_retracted = false;
    let mut used = Usage::default();
    let redactor = Redactor::default();
    let mut out = |output| match output {
        Output::Record(record) => records.push(record),
        Output::Retracted => has_retracted = true,
        Output::Usage(usage) | Output::Turn(Some(usage)) => used += usage,
        _ => {}
    };
    let mut listener = Listener::new(parser(reader), &redactor, &mut out);
    let heard = pieces
        .into_iter()
        .try_for_each(|piece| listener.hear(Channel::Stdout, piece));
    let has_ended_well = listener
        .finish(heard.map(|()| ExitStatus::default()))
        .is_ok();
    Played {
        records,
        has_retracted,
        tokens: used.weighted(),
        has_ended_well,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    /// The recorded streams, each after its reader.
    fn streams() -> Vec<(String, String)> {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/streams");
        let mut paths: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "jsonl")
        });
        paths.sort();
        let read = |path: std::path::PathBuf| {
            let (agent, case) = path
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .split_once('-')
                .unwrap();
            let reader = if case == "acp" { case } else { agent }.to_owned();
            (reader, std::fs::read_to_string(&path).unwrap())
        };
        paths.into_iter().map(read).collect()
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(600))]

        #[test]
        fn a_stream_with_any_value_anywhere_is_read_alike_however_it_is_split(
            (reader, stream) in select(streams()),
            places: [Index; 4],
            value in select(&["null", "-1", "1e308", "18446744073709551615", "[]", "{}", "\"é\"", "true", "\n"]),
        ) {
            let (values, mut text) = (regex::Regex::new(r#":\s*("[^"\\]*"|[0-9.]+|true|false|null)"#).unwrap(), stream);
            for place in places {
                let spans: Vec<_> = values.captures_iter(&text).map(|found| found.get(1).unwrap().range()).collect();
                spans.get(place.index(spans.len().max(1))).into_iter().for_each(|span| text.replace_range(span.clone(), value));
            }
            super::check(&reader, &text);
            super::check("records", &text);
        }
    }
}
