//! Redacts and passes on what is stored of a reviewer's output: its raw stream, and a log for
//! people.
//!
//! A secret can arrive in pieces that no pattern matches. So the lines that carry the pieces of a
//! message are held back until the pieces can be joined.

use serde_json::{Value, json};

use crate::model::{one_line, printable};
use crate::redact::Redactor;
use crate::reviewers::Output;

/// Once this much is held back, it is released at the message's next line break.
const MAX_HELD_BYTES: usize = 1 << 20;

pub struct Transcript<'a> {
    redactor: &'a Redactor,
    /// The lines of the raw stream that are ready for the next flush.
    raw: String,
    /// The lines of the log that are ready for the next flush.
    log: String,
    /// The raw lines since the current message began.
    held_lines: String,
    /// The pieces of that message, joined.
    held_text: String,
    /// The last line of the answer, which is logged once it is complete.
    partial_line: String,
}

impl<'a> Transcript<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self {
            redactor,
            raw: String::new(),
            log: String::new(),
            held_lines: String::new(),
            held_text: String::new(),
            partial_line: String::new(),
        }
    }

    /// Adds lines that are not events to the raw stream.
    pub fn add_raw_lines(&mut self, lines: &str) {
        self.raw.push_str(lines);
    }

    /// Adds an event to the raw stream. `piece` is the text from the model that it carries.
    pub fn add_raw_event(&mut self, line: &str, event: Value, piece: &str) {
        // Once they are decoded, its strings show secrets that their escaped form may not.
        let redacted = self
            .redactor
            .value(event.clone())
            .map_or(Value::Null, |redacted| redacted.into_inner());
        let line = if redacted == event {
            format!("{line}\n")
        } else {
            format!("{redacted}\n")
        };
        if piece.is_empty() && self.held_text.is_empty() {
            self.raw.push_str(&line);
        } else {
            self.held_lines.push_str(&line);
        }
        self.held_text.push_str(piece);
        if self.held_lines.len() > MAX_HELD_BYTES && self.held_text.ends_with('\n') {
            self.end_message();
        }
    }

    pub fn log_answer(&mut self, piece: &str) {
        match piece.rfind('\n') {
            Some(last_break) => {
                let (lines, rest) = piece.split_at(last_break + 1);
                self.log.push_str(&self.partial_line);
                self.log.push_str(lines);
                self.partial_line = rest.to_owned();
            }
            None => self.partial_line.push_str(piece),
        }
    }

    pub fn log_activity(&mut self, text: &str) {
        let line = one_line(&self.redactor.text(text), 500);
        self.log.push_str(&format!("· {line}\n"));
    }

    pub fn log_stderr(&mut self, lines: &str) {
        self.log.push_str(lines);
    }

    /// Releases the held lines. If their message holds a secret, one redacted event replaces them.
    pub fn end_message(&mut self) {
        if !self.partial_line.is_empty() {
            self.log_answer("\n");
        }
        let lines = std::mem::take(&mut self.held_lines);
        let text = std::mem::take(&mut self.held_text);
        let redacted = self.redactor.text(&text);
        if *redacted == text {
            self.raw.push_str(&lines);
        } else {
            let event = json!({"type": "swisscheese.redacted", "text": *redacted});
            self.raw.push_str(&format!("{event}\n"));
        }
    }

    pub fn flush(&mut self, out: &mut dyn FnMut(Output)) {
        if !self.raw.is_empty() {
            let raw = std::mem::take(&mut self.raw);
            out(Output::Raw(self.redactor.text(&raw)));
        }
        if !self.log.is_empty() {
            let log = std::mem::take(&mut self.log);
            out(Output::Log(self.redactor.text(&printable(&log))));
        }
    }
}
