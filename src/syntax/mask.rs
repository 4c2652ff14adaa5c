//! Blanks out comments and strings, so that what is left can be searched for names and brackets as
//! plain text.
//!
//! A masked text has the same length and the same line breaks as its source, so a position holds in
//! both.

use super::Kin;

/// Stands for each byte of a string. A comment becomes spaces.
pub const STRING_FILLER: char = '"';

/// Masks `text` without a grammar. It may be a fragment, or in a language that is not known.
pub fn mask(kin: &Kin, text: &str) -> String {
    let mut masked = text.as_bytes().to_vec();
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        if !b"\"'`/#-".contains(&bytes[at]) {
            at += 1;
        } else if let Some(length) = comment_length(kin, text, at) {
            mask_comment(&mut masked[at..at + length]);
            at += length;
        } else if let Some(length) =
            raw_string_length(kin, text, at).or_else(|| string_length(kin, &text[at..]))
        {
            mask_string(&mut masked[at..at + length]);
            at += length;
        } else {
            at += 1;
        }
    }
    String::from_utf8(masked).expect("only whole characters were replaced, and by ASCII")
}

fn comment_length(kin: &Kin, text: &str, at: usize) -> Option<usize> {
    let rest = &text[at..];
    if kin.has_block_comments() && rest.starts_with("/*") {
        return rest[2..].find("*/").map(|end| end + 4);
    }
    // In a shell, `$#` and `${#list}` are code.
    let is_glued = rest.starts_with('#') && text[..at].ends_with(|c: char| !c.is_whitespace());
    if is_glued
        || !kin
            .line_comments()
            .iter()
            .any(|marker| rest.starts_with(marker))
    {
        return None;
    }
    Some(rest.find('\n').unwrap_or(rest.len()))
}

/// Of Rust's `r"…"` and `r#"…"#`, from after the `r`.
fn raw_string_length(kin: &Kin, text: &str, at: usize) -> Option<usize> {
    if *kin != Kin::Rust || !text[..at].ends_with('r') {
        return None;
    }
    let rest = &text[at..];
    let hashes = rest.len() - rest.trim_start_matches('#').len();
    let end = rest[hashes..]
        .strip_prefix('"')?
        .find(&format!("\"{}", &rest[..hashes]))?;
    Some(end + 2 * (hashes + 1))
}

/// None for a quote that is not closed, such as an apostrophe or a lifetime.
fn string_length(kin: &Kin, rest: &str) -> Option<usize> {
    for triple in ["\"\"\"", "'''"] {
        if let Some(inside) = rest.strip_prefix(triple) {
            return inside.find(triple).map(|end| end + 6);
        }
    }
    let bytes = rest.as_bytes();
    let quote = bytes[0];
    let is_quote = match quote {
        b'"' => true,
        b'\'' => *kin != Kin::Rust || bytes.get(1) == Some(&b'\\') || bytes.get(2) == Some(&b'\''),
        b'`' => matches!(kin, Kin::Javascript | Kin::Go),
        _ => false,
    };
    if !is_quote {
        return None;
    }
    let has_escapes = quote != b'`' || *kin != Kin::Go;
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if has_escapes => at += 2,
            b'\n' if quote != b'`' && *kin != Kin::Rust => return None,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn mask_comment(bytes: &mut [u8]) {
    for byte in bytes.iter_mut().filter(|byte| **byte != b'\n') {
        *byte = b' ';
    }
}

/// The names in `{a.b(c)}`, `$name` and `$(name)` stay, since they may be interpolated.
fn mask_string(bytes: &mut [u8]) {
    let mut is_in_braces = false;
    let mut follows_dollar = false;
    for byte in bytes {
        let is_name = byte.is_ascii_alphanumeric() || *byte == b'_';
        if is_name && (is_in_braces || follows_dollar) || *byte == b'.' && is_in_braces {
            continue;
        }
        is_in_braces = *byte == b'{' || is_in_braces && !b"}\n".contains(byte);
        follows_dollar = *byte == b'$' || follows_dollar && *byte == b'(';
        if *byte != b'\n' {
            *byte = STRING_FILLER as u8;
        }
    }
}

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// How many more brackets the masked `code` opens than it closes.
pub fn open_brackets(code: &str) -> i32 {
    let change = |byte| match byte {
        b'(' | b'[' | b'{' => 1,
        b')' | b']' | b'}' => -1,
        _ => 0,
    };
    code.bytes().map(change).sum()
}

pub fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn names_in(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c| !is_name_character(c))
        .filter(|word| word.starts_with(|c: char| !c.is_numeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(kin: Kin, text: &str) -> String {
        let masked = mask(&kin, text);
        assert_eq!(
            (masked.len(), masked.lines().count()),
            (text.len(), text.lines().count())
        );
        names_in(&masked).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn comments_and_strings_hold_no_names() {
        assert_eq!(
            names(Kin::Python, "a('b \\' é') # c\n'''d\ne''' + f"),
            "a f"
        );
        assert_eq!(names(Kin::Go, "a(`b\\`) /* c\nd */ e // f"), "a e");
    }

    #[test]
    fn lifetimes_and_interpolated_names_are_code() {
        assert_eq!(
            names(Kin::Rust, "fn f<'a>(x: &'a T) { g(\"{LIMIT} b\", 'c') }"),
            "fn f a x a T g LIMIT"
        );
        assert_eq!(
            names(Kin::Shell, "echo $# \"in $dir $(clean x)\" # c"),
            "echo dir clean"
        );
    }
}
