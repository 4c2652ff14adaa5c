//! Finds JSON records in an answer as it streams in: among prose, in code fences, pretty-printed or in an array.
//!
//! What set out to be a finding, a stance or a ruling and cannot be parsed is reported, never skipped: it may be the one
//! that matters.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Follows a prompt whose answer is held to a schema, which needs one object.
pub const SCHEMA_NOTE: &str = "\nGive your records as the list `records` of one JSON object, and not one to a line.\n";

const LARGEST_RECORD: usize = 1 << 20;
const DEEPEST_NESTING: usize = 16;

#[derive(Debug, PartialEq)]
pub enum Found {
    Record(Value),
    Garbled(String),
}

#[derive(Default)]
pub struct RecordReader {
    text: String,
    /// Where the search for the next object goes on.
    from: usize,
    open: Option<Scan>,
    /// Text before this has been reported as garbled already.
    blamed: usize,
}

/// How far an object that has begun has been read.
#[derive(Clone, Copy, Default)]
struct Scan {
    length: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    broken: bool,
}

impl RecordReader {
    pub fn push(&mut self, chunk: &str) -> Vec<Found> {
        self.text.push_str(chunk);
        self.read(false)
    }

    /// The message has ended, so an object that is still open will stay so.
    pub fn finish(&mut self) -> Vec<Found> {
        let found = self.read(true);
        *self = Self::default();
        found
    }

    fn read(&mut self, at_end: bool) -> Vec<Found> {
        let mut found = Vec::new();
        loop {
            if self.open.is_none() {
                let Some(brace) = self.text[self.from..].find('{') else {
                    *self = Self::default();
                    return found;
                };
                self.from += brace;
            }
            let rest = &self.text[self.from..];
            let scan = self.open.get_or_insert_default();
            let is_closed = scan.advance(rest.as_bytes());
            let object = &rest[..rest.floor_char_boundary(scan.length)];
            if let Some(value) = is_closed.then(|| serde_json::from_str(object).ok()).flatten() {
                collect(value, &mut found);
                self.from += object.len();
            } else if is_closed || scan.broken || at_end {
                // The rest of the line tells what this was meant to be.
                let after = &rest[object.len()..];
                let after = &after[..after.floor_char_boundary(400)];
                let end = match after.find('\n') {
                    Some(end) => object.len() + end,
                    None if at_end || object.len() + after.len() < rest.len() => object.len() + after.len(),
                    None => {
                        scan.broken = true;
                        return found;
                    }
                };
                if self.from >= self.blamed && is_meant_as_record(&rest[..end]) {
                    found.push(Found::Garbled(rest[..end].to_owned()));
                    self.blamed = self.from + object.len().max(1);
                }
                // A record may begin inside a broken one. To look for it at each level of a bottomless one is slow.
                self.from += if scan.depth > DEEPEST_NESTING { object.len() } else { 1 };
            } else {
                return found;
            }
            self.open = None;
        }
    }
}

impl Scan {
    /// Reads on. Returns whether the object has closed, and stops at the first byte that JSON does not allow.
    fn advance(&mut self, bytes: &[u8]) -> bool {
        while let Some(&byte) = bytes.get(self.length).filter(|_| !self.broken) {
            match byte {
                b'\n' if self.in_string => self.broken = true,
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => self.broken = !byte.is_ascii_whitespace() && !b"0123456789+-.,:Etruefalsn".contains(&byte),
            }
            self.broken |= self.depth > DEEPEST_NESTING || self.length > LARGEST_RECORD;
            self.length += usize::from(!self.broken);
            if self.depth == 0 {
                return true;
            }
        }
        false
    }
}

/// A line such as "CRITICAL: a.py line 3 leaks", which must not pass for having found nothing.
pub fn finding_in_prose(message: &str) -> Option<Found> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?im)^[ \t\d.)#*_\[-]*(critical|warning|blocker|bug|high|major)[*_]*[ \t]*[:\]–—-].*\w\.[a-z]{1,5}\b.*";
        Regex::new(pattern).expect("the pattern is valid")
    });
    LINE.captures(message)
        .map(|found| Found::Garbled(format!("severity {}: {}", found[1].to_lowercase(), found[0].trim())))
}

fn is_meant_as_record(text: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)type["']?\s*:\s*["']?(?:finding|stance|ruling)|["'](?:claim|severity|quote|line_start|evidence)["']\s*:"#)
            .expect("the pattern is valid")
    });
    SIGNS.is_match(text)
}

/// The records in `value`, which may be a wrapper such as `{"findings": [...]}`.
fn collect(value: Value, found: &mut Vec<Found>) {
    match value {
        // An echo of the request is not the reviewer's own answer.
        Value::Object(fields) if fields.contains_key("protocol") && fields.contains_key("prompt") => {}
        Value::Object(mut fields) => {
            let kind = fields.get("type").and_then(Value::as_str).map(|kind| kind.trim().to_lowercase());
            // A finding in a shape of the model's own goes back for correction, like any other fault.
            let has = |names: &[&str]| names.iter().any(|name| fields.contains_key(*name));
            let is_finding = has(&["claim", "severity", "level", "priority"])
                || has(&["path", "file"]) && has(&["line", "line_start"]);
            let is_in_debate = matches!(kind.as_deref(), Some("stance" | "ruling"));
            let kind = if is_finding && !is_in_debate { Some("finding".into()) } else { kind };
            let inner = |field: &Value| field.as_array().is_some_and(|items| items.iter().any(Value::is_object));
            match kind.filter(|kind| kind == "finding" || !fields.values().any(inner)) {
                Some(kind) => {
                    fields.insert("type".into(), kind.into());
                    found.push(Found::Record(fields.into()));
                }
                None => fields.into_iter().for_each(|(_, field)| collect(field, found)),
            }
        }
        Value::Array(items) => items.into_iter().for_each(|item| collect(item, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FINDING: &str = r#"{"type":"finding","claim":"a } in \"déjà\" {"}"#;
    const COVERAGE: &str = r#"{"type":"coverage","hunks":["1"]}"#;

    fn kinds<'a>(chunks: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let mut reader = RecordReader::default();
        let mut found: Vec<_> = chunks.into_iter().flat_map(|chunk| reader.push(chunk)).collect();
        found.extend(reader.finish());
        let kind = |found| {
            if let Found::Record(record) = found { record["type"].as_str().unwrap().into() } else { "garbled".into() }
        };
        found.into_iter().map(kind).collect()
    }

    #[test]
    fn a_record_is_given_out_as_soon_as_it_closes() {
        let mut reader = RecordReader::default();
        assert_eq!(reader.push(&FINDING[..20]), []);
        assert_eq!(reader.push(&FINDING[20..]).len(), 1);
    }

    #[test]
    fn records_are_found_however_they_are_wrapped() {
        for text in [
            format!("{FINDING}\n{COVERAGE}"),
            format!(r#"{{"findings":[{{"file":"a.py","line":5,"title":"Leak"}}]}} {COVERAGE}"#),
            format!("Look {{sic}} at \"this {{\":\n```json\n[\n  {FINDING},\n  {COVERAGE}\n]\n```"),
            format!(r#"{{"type":"review","records":[{FINDING},{COVERAGE}]}}"#),
            format!("{{\n  \"severity\": \"nit\"\n}} fn f() {{ {COVERAGE}"),
        ] {
            assert_eq!(kinds([text.as_str()]), ["finding", "coverage"], "{text}");
        }
    }

    #[test]
    fn a_broken_finding_is_reported_and_costs_no_other_record() {
        for broken in [
            r#"{"type":"finding","claim":"it says "hi" {"}"#,
            r#"{"type":"finding","claim":"cut off"#,
            r#"{"type":"finding","claim":"x","#,
            r#"{"type":"finding","claim":"x",}"#,
            "{'type': 'finding', 'claim': 'x'}",
            "{\n\"path\": \"a.py\",\n\"quote\": \"f(\"x\")\",\n\"severity\": \"critical\"\n}",
            "{\n  type: \"finding\",\n}",
        ] {
            assert_eq!(kinds([broken, "\n", COVERAGE]), ["garbled", "coverage"], "{broken}");
        }
    }

    #[test]
    fn an_echoed_request_holds_no_records() {
        let echo = format!(r#"{{"protocol":1,"prompt":"","corrections":[{{"finding":{FINDING}}}]}}"#);
        assert_eq!(kinds([echo.as_str()]), [""; 0]);
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(1000))]

        #[test]
        fn neither_noise_nor_chunking_hides_a_record(noise in r#"[{}\[\]":,\\ \nté1]{0,40}"#, size in 1..30usize) {
            let text = format!("{noise}\n{FINDING}\n{noise}\n{COVERAGE}\n");
            let chars: Vec<char> = text.chars().collect();
            let chunks: Vec<String> = chars.chunks(size).map(String::from_iter).collect();
            let whole = kinds([text.as_str()]);
            prop_assert_eq!(&kinds(chunks.iter().map(String::as_str)), &whole);
            prop_assert_eq!(whole.iter().filter(|kind| *kind != "garbled").collect::<Vec<_>>(), ["finding", "coverage"]);
        }
    }
}
