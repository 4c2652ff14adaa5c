//! Divides one message of a reviewer, as it streams in, into records, reasoning and leftover text.
//!
//! Every byte ends up in one of the three. Nothing here guesses what prose means: the engine asks
//! its reviewer.
//!
//! A chat template may write the opening reasoning tag itself, so that only a closing tag shows
//! that what came before it was a draft. A finding that has been given out cannot be taken back. So
//! findings stream only while the message holds nothing but records, and wait for its end once
//! there has been prose.

mod object;
mod tags;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use self::object::{ObjectScan, Progress};
use self::tags::{Tag, may_hold_answer, tag_at};
use super::records;

/// How far along a line the end of inline code, or of a broken record, is looked for.
const MAX_LOOKAHEAD: usize = 400;
const MIN_FENCE_LENGTH: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Found {
    Record(Value),
    /// An object that names itself a record and is no valid JSON. Its text is in the leftover too.
    Garbled(String),
    /// The records that have been given out so far turned out to precede a lone closing tag.
    Retracted,
    /// All that is neither a record nor reasoning. It comes once, at the end of the message.
    Leftover {
        text: String,
        /// Whether the message had nothing but prose and findings, as narration between tool calls
        /// does.
        may_be_narration: bool,
    },
}

#[derive(Default)]
pub struct MessageReader {
    /// Whether the newest finding waits for the next one, even without prose before it.
    is_cautious: bool,
    text: String,
    /// Everything before this has been read.
    position: usize,
    line_start: usize,
    /// Where the last record or tag ended.
    boundary: usize,
    /// The object that starts at `position`, while its end has yet to arrive.
    object: Option<ObjectScan>,
    /// Text before this has been reported as garbled already.
    garbled_until: usize,
    /// The marker and length of the fence that is open.
    fence: Option<(char, usize)>,
    inline_code_until: usize,
    answer: Section,
    /// The name of the reasoning tag that is open, and what has followed it.
    reasoning: Option<(String, Section)>,
    /// What was probably reasoning, but may have been the answer.
    drafts: Section,
    ready: Vec<Found>,
}

/// A stretch of a message whose fate depends on the tags that follow it.
#[derive(Default)]
struct Section {
    /// As it was written.
    whole: String,
    /// The same without its records.
    leftover: String,
    /// Whether `leftover` says anything.
    has_words: bool,
    /// Whether it holds JSON other than whole findings.
    has_other_json: bool,
    /// Its records and garbled records that have not been given out.
    held: Vec<Found>,
}

impl Section {
    fn add_prose(&mut self, text: &str) {
        self.whole.push_str(text);
        self.add_leftover(text);
    }

    fn add_leftover(&mut self, text: &str) {
        self.leftover.push_str(text);
        self.has_words |=
            text.contains(|c: char| !c.is_whitespace() && !"[]{},;.-*_=`~\u{feff}".contains(c));
    }

    /// A fence or a tag around the answer, which is kept for the sake of the text beside it.
    fn add_markup(&mut self, text: &str) {
        self.whole.push_str(text);
        self.leftover.push_str(text);
    }
}

impl MessageReader {
    /// A cautious reader is for a model that may start in the middle of its reasoning, even with a
    /// draft.
    pub fn new(is_cautious: bool) -> Self {
        Self {
            is_cautious,
            ..Self::default()
        }
    }

    /// Reads the lines that `piece` completes. Whether a tag is quoted shows only in its whole
    /// line.
    pub fn push(&mut self, piece: &str) -> Vec<Found> {
        let start = self.text.len();
        self.text.push_str(piece);
        if let Some(line_end) = piece.rfind('\n') {
            self.read(start + line_end + 1, false);
            self.release();
        }
        std::mem::take(&mut self.ready)
    }

    /// The message has ended. The reader is then ready for the next one.
    pub fn finish(&mut self) -> Vec<Found> {
        self.read(self.text.len(), true);
        let Self {
            mut answer,
            reasoning,
            drafts,
            mut ready,
            ..
        } = std::mem::replace(self, Self::new(self.is_cautious));
        // Nobody can tell where reasoning that was never closed gave way to the answer. Its
        // findings count, so that none is lost, and its other records do not, so that a draft
        // clears nothing.
        if let Some((_, unclosed)) = reasoning {
            answer.add_leftover(&unclosed.leftover);
            answer.has_other_json |= unclosed.has_other_json;
            for found in unclosed.held {
                match found {
                    Found::Record(record) if record["type"] != "finding" => {
                        answer.add_leftover(&record.to_string())
                    }
                    found => answer.held.push(found),
                }
            }
        }
        ready.append(&mut answer.held);
        if drafts.has_words || answer.has_words {
            let text = drafts.leftover
                + if answer.has_words {
                    &answer.leftover
                } else {
                    ""
                };
            let may_be_narration = !drafts.has_other_json && !answer.has_other_json;
            ready.push(Found::Leftover {
                text: text.trim().to_owned(),
                may_be_narration,
            });
        }
        ready
    }

    /// The message was cut short. Reasoning that is still open had not come to its answer, and is
    /// dropped.
    pub fn abandon(&mut self) -> Vec<Found> {
        self.read(self.text.len(), true);
        self.reasoning = None;
        self.finish()
    }

    /// The message under way is void, and will be sent again.
    pub fn restart(&mut self) {
        *self = Self::new(self.is_cautious);
    }

    /// Gives out the records that need not wait any longer.
    fn release(&mut self) {
        if self.answer.has_words {
            return;
        }
        let held = &mut self.answer.held;
        let is_finding =
            |found: &Found| matches!(found, Found::Record(record) if record["type"] == "finding");
        let count = if self.is_cautious {
            held.iter().rposition(is_finding).unwrap_or(0)
        } else {
            held.len()
        };
        self.ready.extend(held.drain(..count));
    }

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
                        self.take_prose(&rest[..first.len_utf8()]);
                    }
                }
                _ => self.take_prose(
                    &rest[..rest
                        .find(['{', '`', '~', '<', '[', '◁'])
                        .unwrap_or(rest.len())],
                ),
            }
        }
        self.text = text;
    }

    fn section(&mut self) -> &mut Section {
        match &mut self.reasoning {
            Some((_, section)) => section,
            None => &mut self.answer,
        }
    }

    fn step_over(&mut self, text: &str) {
        if let Some(line_end) = text.rfind('\n') {
            self.line_start = self.position + line_end + 1;
        }
        self.position += text.len();
    }

    fn take_prose(&mut self, text: &str) {
        self.section().add_prose(text);
        self.step_over(text);
    }

    /// Returns false if more text must arrive first.
    fn read_object(&mut self, rest: &str, is_final: bool) -> bool {
        let mut scan = self.object.take().unwrap_or_default();
        match scan.advance(rest) {
            Progress::Open if !is_final => {
                self.object = Some(scan);
                return false;
            }
            Progress::Whole(value) => self.take_object(&rest[..scan.length], value),
            Progress::Open | Progress::Broken => self.take_broken_object(rest, &scan),
        }
        true
    }

    fn take_object(&mut self, text: &str, value: Value) {
        let mut records = Vec::new();
        let rest = records::extract(value, &mut records);
        let (usage, records): (Vec<_>, Vec<_>) = records
            .into_iter()
            .partition(|record| record["type"] == "usage");
        let is_foreign = records.is_empty() && usage.is_empty();
        // What a program has spent is no draft, and the budgets need it at once.
        self.ready.extend(usage.into_iter().map(Found::Record));
        let section = self.section();
        section.whole.push_str(text);
        section.has_other_json |=
            rest.is_some() || records.iter().any(|record| record["type"] != "finding");
        section.held.extend(records.into_iter().map(Found::Record));
        match rest {
            Some(_) if is_foreign => section.add_leftover(text),
            Some(rest) => section.add_leftover(&rest.to_string()),
            // It may be an empty object in a line of code.
            None if is_foreign => section.leftover.push_str(text),
            None => {}
        }
        self.step_over(text);
        self.boundary = self.position;
    }

    fn take_broken_object(&mut self, rest: &str, scan: &ObjectScan) {
        static RECORD_TYPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)^\{[^{]*\btype["']?\s*:\s*["']?(finding|stance|ruling|recheck)\b"#)
                .expect("the pattern is valid")
        });
        let scanned = rest.floor_char_boundary(scan.length);
        let text = &rest[..scanned + start_of_line(&rest[scanned..]).len()];
        if self.position >= self.garbled_until && RECORD_TYPE.is_match(text) {
            self.garbled_until = self.position + scanned;
            let section = self.section();
            section.has_other_json = true;
            section.held.push(Found::Garbled(text.to_owned()));
        }
        // A record may begin inside a broken one. To look for it at each level of a bottomless one
        // would be slow.
        self.take_prose(&rest[..if scan.is_too_deep() { scanned } else { 1 }]);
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
                && let Some(length) = start_of_line(after).find(run)
            {
                self.inline_code_until = self.position + run.len() + length + run.len();
            }
            return self.take_prose(run);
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
        self.section().add_markup(markup);
        self.step_over(markup);
    }

    /// Returns whether a tag that counts starts at the present position.
    fn read_tag(&mut self, lines: &str) -> bool {
        if self.fence.is_some() || self.position < self.inline_code_until {
            return false;
        }
        let Some((tag, length)) = tag_at(&lines[self.position..]) else {
            return false;
        };
        let (text, after) = lines[self.position..].split_at(length);
        let before = &lines[self.line_start..self.position];
        if ['"', '\'']
            .into_iter()
            .any(|quote| before.ends_with(quote) && after.starts_with(quote))
        {
            return false;
        }
        let is_indented_code = before.starts_with("    ") || before.starts_with('\t');
        // An opening tag in the middle of a sentence is being talked about, and must not hide what
        // follows.
        let starts_block = lines[self.line_start.max(self.boundary)..self.position]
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
            (Tag::Closing(_), None) => self.take_lone_closing_tag(),
            (Tag::Answer, None) => self.answer.add_markup(text),
        }
        self.step_over(text);
        self.boundary = self.position;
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

    /// What came before was probably reasoning, but may have been the answer. So it is leftover
    /// text, records and all.
    fn take_lone_closing_tag(&mut self) {
        let draft = std::mem::take(&mut self.answer);
        if draft.has_words || draft.whole.contains('{') {
            self.add_draft(&draft);
            self.ready.push(Found::Retracted);
        }
    }

    fn add_draft(&mut self, draft: &Section) {
        self.drafts.add_leftover(&draft.whole);
        self.drafts.add_leftover("\n");
        self.drafts.has_other_json |= draft.has_other_json || !draft.held.is_empty();
    }
}

/// `text` up to the end of its line, or as far as is worth looking.
fn start_of_line(text: &str) -> &str {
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
