//! Divides one message of a reviewer, as it streams in, into records, reasoning and leftover text.
//!
//! Every byte ends up in one of the three. Nothing here guesses what prose means: the engine asks
//! its reviewer.
//!
//! A chat template may write the opening reasoning tag itself, so that only a closing tag shows
//! that what came before it was a draft. A finding that has been emitted cannot be taken back. So
//! findings stream only while the message holds nothing but records, and wait for its end once
//! there has been prose.

mod object;
pub(super) mod tags;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use self::object::{ObjectScanner, ScanResult};
use self::tags::{Tag, may_hold_answer, tag_at};
use super::records::{self, DeclaredTypes};

/// How far along a line the end of inline code, or of a broken record, is looked for.
const MAX_LOOKAHEAD: usize = 400;
const MIN_FENCE_LENGTH: usize = 3;
/// The characters that say nothing by themselves, such as those of a list around records.
const PUNCTUATION: &str = "[]{},;.-*_=`~\u{feff}";
/// The characters that can begin an object, a piece of code or a tag.
const SPECIAL_CHARACTERS: [char; 6] = ['{', '`', '~', '<', '[', '◁'];

#[derive(Debug, PartialEq)]
pub enum MessagePart {
    Record(Value),
    /// An object that has a record's `type` but is not valid JSON. Its text is in the leftover too.
    Garbled(String),
    /// The records emitted so far were drafts: a closing reasoning tag with no opening tag followed
    /// them.
    Retracted,
    /// All that is neither a record nor reasoning. It comes once, at the end of the message.
    Leftover {
        text: String,
        /// Whether the message had nothing but prose and findings, as narration between tool calls
        /// does.
        may_be_narration: bool,
    },
}

impl MessagePart {
    fn is_finding(&self) -> bool {
        matches!(self, Self::Record(record) if record["type"] == "finding")
    }
}

#[derive(Default)]
pub struct MessageReader {
    /// Whether the message may begin inside reasoning. If so, the newest finding is held back until
    /// the next one arrives, even without prose before it.
    may_start_in_reasoning: bool,
    declared_types: DeclaredTypes,
    /// All of the message that has arrived.
    text: String,
    /// Everything in `text` before this offset has been read.
    position: usize,
    /// Where the line that `position` is in starts.
    line_start: usize,
    /// Where the last record or tag ended.
    last_part_end: usize,
    /// The object that starts at `position`, while its end has yet to arrive.
    object: Option<ObjectScanner>,
    /// Text before this has been reported as garbled already.
    garbled_until: usize,
    /// The marker and length of the fence that is open.
    fence: Option<(char, usize)>,
    /// Text before this offset is inside inline code.
    inline_code_until: usize,
    /// What has come outside reasoning tags.
    answer: Section,
    /// The name of the reasoning tag that is open, and what has followed it.
    reasoning: Option<(String, Section)>,
    /// What was probably reasoning, but may have been the answer.
    drafts: Section,
    /// The parts that the next `push` or `finish` returns.
    ready: Vec<MessagePart>,
}

/// A stretch of a message. The tags that follow it decide whether it is answer or reasoning.
#[derive(Default)]
struct Section {
    /// The section as it was written.
    text: String,
    /// The same text without its records.
    leftover: String,
    /// Whether `leftover` has more than white space and punctuation.
    has_words: bool,
    /// Whether it holds JSON other than whole findings.
    has_other_json: bool,
    /// Its records and garbled records that have not been emitted.
    held: Vec<MessagePart>,
}

impl Section {
    fn add_prose(&mut self, text: &str) {
        self.text.push_str(text);
        self.add_leftover(text);
    }

    fn add_leftover(&mut self, text: &str) {
        self.leftover.push_str(text);
        self.has_words |= text.contains(|c: char| !c.is_whitespace() && !PUNCTUATION.contains(c));
    }

    /// Adds a fence or a tag around the answer, which is kept for the sake of the text beside it.
    fn add_markup(&mut self, text: &str) {
        self.text.push_str(text);
        self.leftover.push_str(text);
    }

    /// Merges in reasoning whose tag was never closed, so that the start of the answer is unknown.
    /// Its findings count, so that none is lost. Its other records become leftover text, so that a
    /// draft clears nothing.
    fn add_unclosed_reasoning(&mut self, reasoning: Section) {
        self.add_leftover(&reasoning.leftover);
        self.has_other_json |= reasoning.has_other_json;
        for part in reasoning.held {
            match part {
                MessagePart::Record(record) if record["type"] != "finding" => {
                    self.add_leftover(&record.to_string());
                }
                part => self.held.push(part),
            }
        }
    }
}

impl MessageReader {
    /// `may_start_in_reasoning` is for a model whose message may begin in the middle of its
    /// reasoning, even with a draft of a finding.
    pub fn new(may_start_in_reasoning: bool) -> Self {
        Self {
            may_start_in_reasoning,
            ..Self::default()
        }
    }

    /// Makes the reader recognize these record types, in this message and all later ones.
    pub fn declare_types(&mut self, types: DeclaredTypes) {
        self.declared_types = types;
    }

    /// Returns a reader with the same settings that has read nothing yet.
    fn for_next_message(&self) -> Self {
        Self {
            declared_types: self.declared_types.clone(),
            ..Self::new(self.may_start_in_reasoning)
        }
    }

    /// Reads the lines that `piece` completes. Whether a tag is quoted shows only in its whole
    /// line.
    pub fn push(&mut self, piece: &str) -> Vec<MessagePart> {
        let start = self.text.len();
        self.text.push_str(piece);
        if let Some(line_end) = piece.rfind('\n') {
            self.read(start + line_end + 1, false);
            self.release();
        }
        std::mem::take(&mut self.ready)
    }

    /// Ends the message. The reader is then ready for the next one.
    pub fn finish(&mut self) -> Vec<MessagePart> {
        self.read(self.text.len(), true);
        let Self {
            mut answer,
            reasoning,
            drafts,
            mut ready,
            ..
        } = std::mem::replace(self, self.for_next_message());
        if let Some((_, unclosed)) = reasoning {
            answer.add_unclosed_reasoning(unclosed);
        }
        ready.append(&mut answer.held);
        if drafts.has_words || answer.has_words {
            let mut text = drafts.leftover;
            if answer.has_words {
                text.push_str(&answer.leftover);
            }
            let may_be_narration = !drafts.has_other_json && !answer.has_other_json;
            ready.push(MessagePart::Leftover {
                text: text.trim().to_owned(),
                may_be_narration,
            });
        }
        ready
    }

    /// Ends a message that was cut short. Reasoning that is still open had not come to its answer,
    /// and is dropped.
    pub fn abandon(&mut self) -> Vec<MessagePart> {
        self.read(self.text.len(), true);
        self.reasoning = None;
        self.finish()
    }

    /// Forgets the current message, which will be sent again.
    pub fn restart(&mut self) {
        *self = self.for_next_message();
    }

    /// Emits the held records that no later tag can turn into drafts.
    fn release(&mut self) {
        if self.answer.has_words {
            return;
        }
        let held = &mut self.answer.held;
        let count = if self.may_start_in_reasoning {
            held.iter().rposition(MessagePart::is_finding).unwrap_or(0)
        } else {
            held.len()
        };
        self.ready.extend(held.drain(..count));
    }

    /// Reads up to the offset `end`. `is_final` says that no more text will arrive.
    fn read(&mut self, end: usize, is_final: bool) {
        let text = std::mem::take(&mut self.text);
        let lines = &text[..end];
        while self.position < end {
            let rest = &lines[self.position..];
            match rest.chars().next() {
                Some('{') => {
                    if !self.read_object(rest, is_final) {
                        break;
                    }
                }
                Some(marker @ ('`' | '~')) => self.read_code_marker(rest, marker),
                Some(first @ ('<' | '[' | '◁')) => {
                    if !self.read_tag(lines) {
                        self.consume_prose(&rest[..first.len_utf8()]);
                    }
                }
                _ => {
                    let length = rest.find(SPECIAL_CHARACTERS).unwrap_or(rest.len());
                    self.consume_prose(&rest[..length]);
                }
            }
        }
        self.text = text;
    }

    fn current_section(&mut self) -> &mut Section {
        match &mut self.reasoning {
            Some((_, section)) => section,
            None => &mut self.answer,
        }
    }

    fn advance_past(&mut self, text: &str) {
        if let Some(line_end) = text.rfind('\n') {
            self.line_start = self.position + line_end + 1;
        }
        self.position += text.len();
    }

    fn consume_prose(&mut self, text: &str) {
        self.current_section().add_prose(text);
        self.advance_past(text);
    }

    /// Reads the JSON object at the start of `rest`. Returns false if more text must arrive first.
    fn read_object(&mut self, rest: &str, is_final: bool) -> bool {
        let mut scanner = self.object.take().unwrap_or_default();
        match scanner.advance(rest) {
            ScanResult::Incomplete if !is_final => {
                self.object = Some(scanner);
                return false;
            }
            ScanResult::Complete(value) => self.consume_object(&rest[..scanner.length], value),
            ScanResult::Incomplete | ScanResult::Invalid => {
                self.consume_invalid_object(rest, &scanner)
            }
        }
        true
    }

    fn consume_object(&mut self, text: &str, value: Value) {
        let mut records = Vec::new();
        let rest = records::extract(value, &self.declared_types, &mut records);
        let (usage, records): (Vec<_>, Vec<_>) = records
            .into_iter()
            .partition(|record| record["type"] == "usage");
        let has_no_records = records.is_empty() && usage.is_empty();
        // Usage is never a draft, and the budgets need it at once.
        self.ready
            .extend(usage.into_iter().map(MessagePart::Record));
        let section = self.current_section();
        section.text.push_str(text);
        section.has_other_json |=
            rest.is_some() || records.iter().any(|record| record["type"] != "finding");
        section
            .held
            .extend(records.into_iter().map(MessagePart::Record));
        match rest {
            Some(_) if has_no_records => section.add_leftover(text),
            Some(rest) => section.add_leftover(&rest.to_string()),
            // It may be an empty object in a line of code.
            None if has_no_records => section.leftover.push_str(text),
            None => {}
        }
        self.advance_past(text);
        self.last_part_end = self.position;
    }

    /// Whether invalid JSON was meant as a record, as `{'type': 'finding', ...` is.
    fn names_record_type(&self, text: &str) -> bool {
        static CORE_TYPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)^\{[^{]*\btype["']?\s*:\s*["']?(finding|stance|ruling|recheck)\b"#)
                .expect("the pattern is valid")
        });
        static ANY_TYPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)^\{[^{]*?\btype["']?\s*:\s*["']?([a-z0-9_-]+)"#)
                .expect("the pattern is valid")
        });
        CORE_TYPE.is_match(text)
            || ANY_TYPE
                .captures(text)
                .is_some_and(|captures| self.declared_types.contains(&captures[1]))
    }

    fn consume_invalid_object(&mut self, rest: &str, scanner: &ObjectScanner) {
        let scanned = rest.floor_char_boundary(scanner.length);
        let text = &rest[..scanned + rest_of_line(&rest[scanned..]).len()];
        if self.position >= self.garbled_until && self.names_record_type(text) {
            self.garbled_until = self.position + scanned;
            let section = self.current_section();
            section.has_other_json = true;
            section.held.push(MessagePart::Garbled(text.to_owned()));
        }
        // A record may begin inside a broken one. To look for it at each level of a deeply nested
        // one would be slow.
        let length = if scanner.is_too_deep() { scanned } else { 1 };
        self.consume_prose(&rest[..length]);
    }

    /// Follows fences and inline code, in which a tag is only quoted. A record counts there as it
    /// does anywhere.
    fn read_code_marker(&mut self, rest: &str, marker: char) {
        let after = rest.trim_start_matches(marker);
        let run = &rest[..rest.len() - after.len()];
        let is_in_inline_code = self.position < self.inline_code_until;
        if run.len() < MIN_FENCE_LENGTH || is_in_inline_code {
            if marker == '`'
                && self.fence.is_none()
                && !is_in_inline_code
                && let Some(length) = rest_of_line(after).find(run)
            {
                self.inline_code_until = self.position + run.len() + length + run.len();
            }
            self.consume_prose(run);
            return;
        }
        let mut markup = run;
        match self.fence {
            Some((open, length)) if open == marker && run.len() >= length => self.fence = None,
            Some(_) => {}
            None => {
                self.fence = Some((marker, run.len()));
                markup = &rest[..run.len() + language_length(after)];
            }
        }
        self.current_section().add_markup(markup);
        self.advance_past(markup);
    }

    /// Consumes the reasoning or answer tag at the current position, and returns whether there was
    /// one. Tags that are quoted or inside code are ignored.
    fn read_tag(&mut self, lines: &str) -> bool {
        if self.fence.is_some() || self.position < self.inline_code_until {
            return false;
        }
        let Some((tag, length)) = tag_at(&lines[self.position..]) else {
            return false;
        };
        let (text, after) = lines[self.position..].split_at(length);
        let before = &lines[self.line_start..self.position];
        let is_quoted = ['"', '\'']
            .into_iter()
            .any(|quote| before.ends_with(quote) && after.starts_with(quote));
        if is_quoted {
            return false;
        }
        let is_indented_code = before.starts_with("    ") || before.starts_with('\t');
        // An opening tag in mid-sentence, as in "it strips <think> tags", is only being mentioned
        // and must not hide what follows.
        let starts_block = lines[self.line_start.max(self.last_part_end)..self.position]
            .trim_end()
            .is_empty();
        match (tag, &self.reasoning) {
            (Tag::Closing(name), Some((open, _))) if name == *open => self.close_reasoning(text),
            (_, Some(_)) => return false,
            _ if is_indented_code => return false,
            (Tag::Opening(_), None) if !starts_block => return false,
            (Tag::Opening(name), None) => {
                let mut section = Section::default();
                section.add_prose(text);
                self.reasoning = Some((name, section));
            }
            (Tag::Closing(_), None) => self.handle_lone_closing_tag(),
            (Tag::Answer, None) => self.answer.add_markup(text),
        }
        self.advance_past(text);
        self.last_part_end = self.position;
        true
    }

    fn close_reasoning(&mut self, closing_tag: &str) {
        if let Some((name, mut section)) = self.reasoning.take()
            && may_hold_answer(&name)
        {
            section.add_prose(closing_tag);
            self.add_draft(&section);
        }
    }

    /// Handles a closing tag that has no opening tag. The text before it was probably reasoning,
    /// but may have been the answer, so it becomes leftover text together with its records.
    fn handle_lone_closing_tag(&mut self) {
        let draft = std::mem::take(&mut self.answer);
        if draft.has_words || draft.text.contains('{') {
            self.add_draft(&draft);
            self.ready.push(MessagePart::Retracted);
        }
    }

    fn add_draft(&mut self, draft: &Section) {
        self.drafts.add_leftover(&draft.text);
        self.drafts.add_leftover("\n");
        self.drafts.has_other_json |= draft.has_other_json || !draft.held.is_empty();
    }
}

/// Returns `text` up to the end of its line, but at most `MAX_LOOKAHEAD` bytes.
fn rest_of_line(text: &str) -> &str {
    let near = &text[..text.floor_char_boundary(MAX_LOOKAHEAD)];
    near.split_once('\n').map_or(near, |(line, _)| line)
}

/// The length of the language's name that follows an opening fence, or 0 if something else does.
fn language_length(after_fence: &str) -> usize {
    static LANGUAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^ ?([a-z0-9]{1,12}|(?i:jsonl?))\b").expect("the pattern is valid")
    });
    LANGUAGE.find(after_fence).map_or(0, |name| name.len())
}
