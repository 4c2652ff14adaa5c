//! Redacts a text that is still arriving.
//!
//! The start of a secret may match no pattern. So the end of the text is held back for as long as
//! it could be such a start.

use super::{Redacted, Redactor};

const QUOTES: [char; 3] = ['"', '\'', '`'];

impl Redactor {
    /// Returns as much of `text` as can be shown before the rest is known.
    pub fn unfinished_text(&self, text: &str) -> Redacted<String> {
        let mut shown = self.text(text).into_inner();
        let line_start = shown.rfind('\n').map_or(0, |at| at + 1);
        let line = &shown[line_start..];
        let words = line.trim_end_matches(|c: char| !c.is_whitespace());

        let mut end = words.len();
        if let Some(quote) = unclosed_quote(words) {
            end = quote;
        }
        for phrase in self.known_phrases() {
            for (start, _) in line.char_indices() {
                if start < end && phrase.starts_with(&line[start..]) {
                    end = start;
                }
            }
        }
        shown.truncate(line_start + end);
        Redacted(shown)
    }
}

/// The position of a quotation mark that is not closed in `line`. An apostrophe is not one.
fn unclosed_quote(line: &str) -> Option<usize> {
    let mut open: Option<(usize, char)> = None;
    let mut previous = ' ';
    for (at, character) in line.char_indices() {
        match open {
            Some((_, quote)) if character == quote && previous != '\\' => open = None,
            None if QUOTES.contains(&character) && !previous.is_alphanumeric() => {
                open = Some((at, character));
            }
            _ => {}
        }
        previous = character;
    }
    open.map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_are_shown_at_once() {
        let shown = Redactor::default().unfinished_text("One line.\nIt's not clam");
        assert_eq!(*shown, "One line.\nIt's not ");
    }

    #[test]
    fn no_part_of_a_secret_is_shown_wherever_the_text_is_cut() {
        let redactor = Redactor::new(&[], ["zebra quilt mango".to_owned()]);
        let token = ["ghp", "Zq7Lw2Xc9Vb4Nm1Kj8Hg5Fd3Sa6Po0Iu2YtR"].join("_");
        let text =
            format!("Use {token} or zebra quilt mango, with password = \"q8Zr2LmW5xT1\" set.\n");
        for end in 0..=text.len() {
            let shown = redactor.unfinished_text(&text[..end]);
            for part in ["ghp", "zebra", "q8Z"] {
                assert!(!shown.contains(part), "{}", *shown);
            }
        }
        assert_eq!(*redactor.unfinished_text(&text), *redactor.text(&text));
    }
}
