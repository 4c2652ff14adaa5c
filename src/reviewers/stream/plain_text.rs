//! Collects an answer that is text for a person, and not records.
//!
//! The text is kept as it was written, JSON and all. Only a model's reasoning is left out, and a
//! short remark before a tool call, once the answer has followed it.

use super::message::tags::{Tag, tag_at};

/// The rest of a longer answer is only in the reviewer's log.
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_NARRATION_BYTES: usize = 200;
/// The whole answer is redacted each time that it is passed on. So that happens only once it has
/// grown by one part in this many.
const GROWTH_SHARE: usize = 200;

#[derive(Default)]
pub struct PlainText {
    /// The messages that have ended, without their reasoning.
    messages: Vec<String>,
    /// Whether the last of those only announces a tool call.
    ends_in_narration: bool,
    /// The message that is arriving.
    current: String,
    /// The bytes that have arrived since the answer was last passed on.
    new_bytes: usize,
}

impl PlainText {
    pub fn push(&mut self, piece: &str) {
        if !piece.trim().is_empty() && std::mem::take(&mut self.ends_in_narration) {
            self.messages.pop();
        }
        self.current.push_str(piece);
        self.new_bytes += piece.len();
    }

    /// Forgets the current message, which will be sent again.
    pub fn restart(&mut self) {
        self.current.clear();
    }

    pub fn end_message(&mut self) {
        let message = std::mem::take(&mut self.current);
        let message = without_reasoning(&message).trim_end();
        if !message.is_empty() {
            self.messages.push(message.to_owned());
        }
    }

    pub fn note_tool_call(&mut self) {
        let last = self.messages.last();
        self.ends_in_narration = last.is_some_and(|last| last.len() <= MAX_NARRATION_BYTES);
    }

    /// Whether the answer should be passed on again now.
    pub fn take_growth(&mut self) -> bool {
        let has_grown = self.new_bytes > self.current.len() / GROWTH_SHARE;
        if has_grown {
            self.new_bytes = 0;
        }
        has_grown
    }

    /// The answer so far. It ends in a line break unless its last line is still arriving.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for message in &self.messages {
            text += &format!("{message}\n\n");
        }
        text += without_reasoning(&self.current);
        if text.len() > MAX_ANSWER_BYTES {
            let kept = &text[..text.floor_char_boundary(MAX_ANSWER_BYTES)];
            // Half a word may be half a secret.
            let kept = kept.trim_end_matches(|c: char| !c.is_whitespace());
            return format!("{kept}\n\n(The rest of this answer is in the reviewer's log.)\n");
        }
        text
    }
}

/// What follows the reasoning at the start of `message`. Some servers send only its closing tag.
fn without_reasoning(message: &str) -> &str {
    let message = message.trim_start_matches(['\n', '\r']);
    let start = message.trim_start();
    if let Some((Tag::Opening(name), _)) = tag_at(start) {
        for (at, _) in start.char_indices() {
            if let Some((Tag::Closing(closed), length)) = tag_at(&start[at..])
                && closed == name
            {
                return start[at + length..].trim_start();
            }
        }
        return "";
    }

    let mut offset = 0;
    for line in message.split_inclusive('\n') {
        offset += line.len();
        // After a fence, a tag may be code.
        if line.trim_start().starts_with("```") {
            break;
        }
        if let Some((Tag::Closing(_), length)) = tag_at(line)
            && line[length..].trim().is_empty()
        {
            return message[offset..].trim_start();
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_left_out_and_a_quoted_tag_is_not() {
        for (message, answer) in [
            ("<think>Maybe not.</think>\nYes.", "Yes."),
            ("<think>Maybe", ""),
            ("Maybe not.\n</think>\nYes.", "Yes."),
            ("It strips `</think>`.", "It strips `</think>`."),
            ("```\n</think>\n```", "```\n</think>\n```"),
        ] {
            assert_eq!(without_reasoning(message), answer);
        }
    }

    #[test]
    fn a_remark_before_a_tool_call_gives_way_to_the_answer() {
        let mut answer = PlainText::default();
        answer.push("Let me look.");
        answer.end_message();
        answer.note_tool_call();
        assert_eq!(answer.text().trim(), "Let me look.");
        answer.push("It can.");
        assert_eq!(answer.text(), "It can.");
    }

    #[test]
    fn an_endless_answer_is_cut_and_says_so() {
        let mut answer = PlainText::default();
        answer.push(&"word ".repeat(MAX_ANSWER_BYTES));
        assert!(answer.text().len() < MAX_ANSWER_BYTES + 100);
        assert!(answer.text().contains("The rest of this answer"));
    }
}
