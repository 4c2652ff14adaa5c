//! Helpers that format text for people, and make untrusted text safe to print.

use std::borrow::Cow;

/// Whether a character could control a terminal, reorder the text around it or be invisible.
pub fn is_unprintable(c: char) -> bool {
    // Besides control characters: the soft hyphen, zero-width characters, bidirectional controls,
    // line separators, the byte order mark and tag characters.
    c.is_control()
        || matches!(
            c,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// The visible form of an unprintable character, such as `^[` or `<U+202E>`.
pub fn visible_escape(c: char) -> String {
    match u8::try_from(c) {
        Ok(byte @ (0..0x20 | 0x7f)) => format!("^{}", char::from(byte ^ 0x40)),
        _ => format!("<U+{:04X}>", u32::from(c)),
    }
}

/// `text` with every unprintable character but line feeds and tabs replaced by its visible form.
pub fn printable(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| is_unprintable(c) && c != '\n' && c != '\t';
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if needs_escape(c) {
            shown.push_str(&visible_escape(c))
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

/// A number with its noun, such as "1 hunk" or "2 hunks".
pub fn pluralize(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// How long before `now` a time was, such as "2 hours ago". Both are in milliseconds.
pub fn time_ago(then: i64, now: i64) -> String {
    let minutes = (now.saturating_sub(then).max(0) / 60_000) as usize;
    let length = match minutes {
        0 => return "a moment ago".into(),
        1..60 => pluralize(minutes, "minute"),
        60..2_880 => pluralize(minutes / 60, "hour"),
        _ => pluralize(minutes / 1_440, "day"),
    };
    format!("{length} ago")
}

/// A number in short form, such as "950", "61k" or "1.5M".
pub fn abbreviate_number(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_500 => format!("{}k", (number + 500) / 1_000),
        _ => format!("{:.1}M", number as f64 / 1e6).replace(".0M", "M"),
    }
}

/// A span of milliseconds in short form, such as "5m", "30h" or "3d".
pub fn abbreviate_age(milliseconds: i64) -> String {
    let minutes = milliseconds.max(0) / 60_000;
    let hours = minutes / 60;
    if minutes < 60 {
        format!("{minutes}m")
    } else if hours < 48 {
        format!("{hours}h")
    } else {
        format!("{}d", hours / 24)
    }
}

/// Joins names into a list such as "ann", "ann and oli" or "ann, gus and oli".
pub fn join_with_and(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.as_slice() {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

/// The Jaro-Winkler similarity from which two names count as near. Swapping two letters of a short
/// name stays above it.
const MIN_NAME_SIMILARITY: f64 = 0.85;

/// Returns the name in `known` that `typed` is probably a typo of. Returns `None` if no name is
/// close, since a bad suggestion would mislead.
pub fn similar_name<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let similarity = |name: &str| strsim::jaro_winkler(&typed, name);
    let closest = known
        .into_iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))?;
    let is_near =
        strsim::osa_distance(&typed, closest) <= 1 || similarity(closest) >= MIN_NAME_SIMILARITY;
    if is_near { Some(closest) } else { None }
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
            [950, 61_400, 999_700, 1_540_000].map(abbreviate_number),
            ["950", "61k", "1M", "1.5M"]
        );
    }
}
