//! How text from outside is made fit for people to read.

use std::borrow::Cow;

/// Whether a character could steer a terminal, reorder its neighbours or hide between them.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// The visible stand-in for an unprintable character.
pub fn stand_in(c: char) -> String {
    match u8::try_from(c) {
        Ok(byte @ (0..0x20 | 0x7f)) => format!("^{}", char::from(byte ^ 0x40)),
        _ => format!("<U+{:04X}>", u32::from(c)),
    }
}

/// `text` with every unprintable character but line feeds and tabs replaced by its stand-in.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| is_unprintable(c) && c != '\n' && c != '\t';
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if hidden(c) {
            shown.push_str(&stand_in(c))
        } else {
            shown.push(c)
        }
    }
    Cow::Owned(shown)
}

/// `text` on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut chars = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// "1 hunk", "2 hunks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "950", "61k", "1.5M".
pub fn rounded(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_500 => format!("{}k", (number + 500) / 1_000),
        _ => format!("{:.1}M", number as f64 / 1e6).replace(".0M", "M"),
    }
}

/// The name among `known` that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .max_by(|a, b| strsim::jaro_winkler(typed, a).total_cmp(&strsim::jaro_winkler(typed, b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_reordering_characters_become_visible() {
        assert_eq!(
            printable("a\x1b[2J\u{9b}\u{202e}b\r\n\tc"),
            "a^[[2J<U+009B><U+202E>b\n\tc"
        );
    }

    #[test]
    fn long_text_is_shortened_at_a_character() {
        assert_eq!(one_line(" déjà\n vu  again", 8), "déjà vu…");
        assert_eq!(one_line("short", 5), "short");
    }

    #[test]
    fn large_numbers_are_rounded() {
        assert_eq!(
            [950, 61_400, 999_700, 1_540_000].map(rounded),
            ["950", "61k", "1M", "1.5M"]
        );
    }
}
