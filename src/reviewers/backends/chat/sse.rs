//! Decodes server-sent events, of which only the `data` field matters here.
//!
//! By the standard, an event ends at an empty line, and its `data:` lines are joined by line
//! breaks. Some servers leave out the empty line. So an event also ends after a first `data:` line
//! that is whole JSON, which no further line could validly continue.
//!
//! The crate sse-stream is not used, because it keeps to the standard. It would join the events of
//! such a server, drop a last event that has no empty line after it, and give up at a byte that is
//! not UTF-8. Each of these could lose a finding.

use serde::de::IgnoredAny;

/// The data with which a chat-completions server ends its stream.
pub const DONE: &str = "[DONE]";

#[derive(Default)]
pub struct SseDecoder {
    /// The `data:` lines of the current event, joined.
    data: String,
}

impl SseDecoder {
    /// Takes whole lines, and returns the data of each event that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<String> {
        let mut events = Vec::new();
        for line in lines.lines() {
            let ends_event = self.read_line(line);
            if ends_event {
                events.extend(self.end_event());
            }
        }
        events
    }

    /// Returns whether `line` ends the current event.
    fn read_line(&mut self, line: &str) -> bool {
        let Some(data) = line.strip_prefix("data:") else {
            return line.is_empty();
        };
        let data = data.trim();
        if data == DONE {
            return true;
        }
        let is_first_line = self.data.is_empty();
        if !is_first_line {
            self.data.push('\n');
        }
        self.data.push_str(data);
        is_first_line && is_json(data)
    }

    /// Ends the current event, and returns its data. Also called at the end of the stream, to
    /// recover an unterminated event that the standard would drop.
    pub fn end_event(&mut self) -> Vec<String> {
        let data = std::mem::take(&mut self.data);
        if is_json(&data) {
            return vec![data];
        }
        // This may be several events without separators, the first of which is not JSON. Return
        // each line separately, so that the valid ones are not lost.
        data.lines().map(str::to_owned).collect()
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_lines_of_one_event_are_joined() {
        let stream = "event: chunk\r\ndata: {\r\n: ping\r\ndata:\"a\": 1\r\ndata: }\r\n\r\n";
        assert_eq!(SseDecoder::default().push(stream), ["{\n\"a\": 1\n}"]);
    }

    #[test]
    fn an_event_may_arrive_in_several_pieces() {
        let mut decoder = SseDecoder::default();
        assert!(decoder.push("data: {\"a\":\n").is_empty());
        assert_eq!(decoder.push("data: 1}\n\n"), ["{\"a\":\n1}"]);
    }

    #[test]
    fn whole_events_need_no_empty_line_between_them() {
        let stream = "data: {\"a\": 1}\ndata: {\"a\": 2}\ndata: [DONE]\n";
        assert_eq!(
            SseDecoder::default().push(stream),
            ["{\"a\": 1}", "{\"a\": 2}"]
        );
    }

    #[test]
    fn an_event_that_is_cut_short_is_not_lost() {
        let mut decoder = SseDecoder::default();
        assert!(decoder.push("data: {\"a\": \"It lea").is_empty());
        assert_eq!(decoder.end_event(), ["{\"a\": \"It lea"]);
    }

    #[test]
    fn a_line_that_is_not_json_costs_no_event_after_it() {
        let stream = "data: ping\ndata: {\"a\": 1}\ndata: [DONE]\n";
        assert_eq!(SseDecoder::default().push(stream), ["ping", "{\"a\": 1}"]);
    }
}
