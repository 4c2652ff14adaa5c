//! What is kept of a reviewer's output: its native stream, and a log for people.
//!
//! A secret can arrive in pieces that no pattern matches. So text is held back until its pieces are
//! joined.

use serde_json::Value;

use super::Output;
use crate::model::{one_line, printable};
use crate::redact::Redactor;

/// Held text is given out at the next line break once there is this much.
const MOST_HELD: usize = 1 << 20;

pub struct Transcript<'a> {
    redactor: &'a Redactor,
    raw: String,
    log: String,
    /// Native lines that carry pieces of the message under way, and those pieces joined.
    held_lines: String,
    held_text: String,
    /// What the log has not had of the answer yet.
    unlogged: String,
}

impl<'a> Transcript<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        let (raw, log, held_lines, held_text, unlogged) = Default::default();
        Self {
            redactor,
            raw,
            log,
            held_lines,
            held_text,
            unlogged,
        }
    }

    /// Lines that are no events.
    pub fn plain(&mut self, lines: &str) {
        self.raw.push_str(lines);
    }

    /// A native event, which carries `piece` of a message.
    pub fn event(&mut self, line: &str, event: Value, piece: &str) {
        // Decoded, its strings show secrets that their escaped form may not.
        let hidden = self
            .redactor
            .value(event.clone())
            .map_or(Value::Null, |hidden| hidden.into_inner());
        let target = if piece.is_empty() && self.held_text.is_empty() {
            &mut self.raw
        } else {
            &mut self.held_lines
        };
        target.push_str(&if hidden == event {
            format!("{line}\n")
        } else {
            format!("{hidden}\n")
        });
        self.held_text.push_str(piece);
        if self.held_lines.len() > MOST_HELD && self.held_text.ends_with('\n') {
            self.end_message();
        }
    }

    /// A piece of the answer.
    pub fn answer(&mut self, piece: &str) {
        let whole = piece.rfind('\n').map(|end| self.unlogged.len() + end + 1);
        self.unlogged.push_str(piece);
        self.log.extend(self.unlogged.drain(..whole.unwrap_or(0)));
    }

    pub fn remark(&mut self, text: &str) {
        self.log
            .push_str(&format!("· {}\n", one_line(&self.redactor.text(text), 500)));
    }

    pub fn stderr(&mut self, lines: &str) {
        self.log.push_str(lines);
    }

    pub fn end_message(&mut self) {
        if !self.unlogged.is_empty() {
            self.answer("\n");
        }
        let (lines, text) = (
            std::mem::take(&mut self.held_lines),
            std::mem::take(&mut self.held_text),
        );
        let hidden = self.redactor.text(&text);
        if *hidden == text {
            self.raw.push_str(&lines);
        } else {
            self.raw.push_str(&format!(
                "{}\n",
                serde_json::json!({"type": "swisscheese.redacted", "text": *hidden})
            ));
        }
    }

    pub fn flush(&mut self, out: &mut dyn FnMut(Output)) {
        if !self.raw.is_empty() {
            out(Output::Raw(
                self.redactor.text(&std::mem::take(&mut self.raw)),
            ));
        }
        if !self.log.is_empty() {
            out(Output::Log(
                self.redactor
                    .text(&printable(&std::mem::take(&mut self.log))),
            ));
        }
    }
}
