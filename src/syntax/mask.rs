//! Blanks out comments and strings, so that what is left can be searched for names and brackets as
//! plain text.
//!
//! A masked text has the same length and the same line breaks as its source, so a position holds in
//! both.

use super::language_group::LanguageGroup;

/// The character that replaces each byte of a string. Comments are replaced by spaces.
pub const STRING_FILLER: char = '"';

/// The first bytes of everything that can start a comment or a string.
const OPENING_BYTES: &[u8] = b"\"'`/#-";

/// Masks `text` without a grammar. It may be a fragment, or in a language that is not known.
pub fn mask(group: &LanguageGroup, text: &str) -> String {
    let bytes = text.as_bytes();
    let mut masked = bytes.to_vec();
    let mut at = 0;
    while at < bytes.len() {
        if !OPENING_BYTES.contains(&bytes[at]) {
            at += 1;
        } else if let Some(length) = comment_length(group, text, at) {
            mask_comment(&mut masked[at..at + length]);
            at += length;
        } else if let Some(length) =
            raw_string_length(group, text, at).or_else(|| string_length(group, &text[at..]))
        {
            mask_string(&mut masked[at..at + length]);
            at += length;
        } else {
            at += 1;
        }
    }
    String::from_utf8(masked).expect("only whole characters were replaced, and by ASCII")
}

/// The lines of `text` without their comments, and without white space outside strings. Lines with
/// nothing left are dropped.
pub fn bare_lines(group: &LanguageGroup, text: &str) -> Vec<String> {
    let mut bare = String::with_capacity(text.len());
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        if let Some(length) =
            comment_length(group, text, at).or_else(|| other_comment_length(group, &text[at..]))
        {
            at += length;
        } else if *group != LanguageGroup::Prose
            && let Some(length) =
                raw_string_length(group, text, at).or_else(|| string_length(group, &text[at..]))
        {
            bare.push_str(&text[at..at + length]);
            at += length;
        } else {
            if c == '\n' || !c.is_whitespace() {
                bare.push(c);
            }
            at += c.len_utf8();
        }
    }
    let lines = bare.lines().filter(|line| !line.is_empty());
    lines.map(str::to_owned).collect()
}

/// The length of a comment at the start of `rest` that [`mask`] leaves in: one in markup or in a
/// settings file, or one that directly follows Python or Ruby code.
fn other_comment_length(group: &LanguageGroup, rest: &str) -> Option<usize> {
    if rest.starts_with("<!--") {
        return rest.find("-->").map(|end| end + "-->".len());
    }
    let is_comment = match group {
        LanguageGroup::Python | LanguageGroup::Ruby => rest.starts_with('#'),
        LanguageGroup::Data => rest.starts_with("# ") || rest.starts_with("// "),
        _ => false,
    };
    is_comment.then(|| rest.find('\n').unwrap_or(rest.len()))
}

/// The length of the comment that starts at `at`, if one does.
fn comment_length(group: &LanguageGroup, text: &str, at: usize) -> Option<usize> {
    let rest = &text[at..];
    if group.has_block_comments() && rest.starts_with("/*") {
        return rest[2..].find("*/").map(|length| length + "/**/".len());
    }

    // In a shell, `$#` and `${#list}` are code.
    let is_inside_word =
        rest.starts_with('#') && text[..at].ends_with(|c: char| !c.is_whitespace());
    if is_inside_word
        || !group
            .line_comments()
            .iter()
            .any(|marker| rest.starts_with(marker))
    {
        return None;
    }
    Some(rest.find('\n').unwrap_or(rest.len()))
}

/// The length of Rust's `r"…"` or `r#"…"#`, from after the `r`.
fn raw_string_length(group: &LanguageGroup, text: &str, at: usize) -> Option<usize> {
    if *group != LanguageGroup::Rust || !text[..at].ends_with('r') {
        return None;
    }
    let rest = &text[at..];
    let hashes = rest.len() - rest.trim_start_matches('#').len();
    let inside = rest[hashes..].strip_prefix('"')?;
    let closing = format!("\"{}", &rest[..hashes]);
    Some(inside.find(&closing)? + 2 * closing.len())
}

/// The length of the string that `rest` starts with.
/// None for a quote that is not closed, such as an apostrophe or a lifetime.
fn string_length(group: &LanguageGroup, rest: &str) -> Option<usize> {
    for triple in ["\"\"\"", "'''"] {
        if let Some(inside) = rest.strip_prefix(triple) {
            return inside.find(triple).map(|end| end + 6);
        }
    }
    let bytes = rest.as_bytes();
    let quote = bytes[0];
    let is_quote = match quote {
        b'"' => true,
        b'\'' => {
            // In Rust, `'\n'` and `'a'` are literals, but `'a` is a lifetime.
            *group != LanguageGroup::Rust
                || bytes.get(1) == Some(&b'\\')
                || bytes.get(2) == Some(&b'\'')
        }
        b'`' => matches!(group, LanguageGroup::Javascript | LanguageGroup::Go),
        _ => false,
    };
    if !is_quote {
        return None;
    }
    let has_escapes = quote != b'`' || *group != LanguageGroup::Go;
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if has_escapes => at += 2,
            b'\n' if quote != b'`' && *group != LanguageGroup::Rust => return None,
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

/// Masks a string. The names in `{a.b(c)}`, `$name` and `$(name)` stay, since they may be
/// interpolated.
fn mask_string(bytes: &mut [u8]) {
    let mut is_in_braces = false;
    let mut follows_dollar = false;
    for byte in bytes {
        let is_name = byte.is_ascii_alphanumeric() || *byte == b'_';
        if (is_name && (is_in_braces || follows_dollar)) || (*byte == b'.' && is_in_braces) {
            continue;
        }

        is_in_braces = *byte == b'{' || (is_in_braces && !b"}\n".contains(byte));
        follows_dollar = *byte == b'$' || (follows_dollar && *byte == b'(');
        if *byte != b'\n' {
            *byte = STRING_FILLER as u8;
        }
    }
}

/// The spaces and tabs that `line` starts with.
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

/// The identifiers and keywords in `code`.
pub fn names_in(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c| !is_name_character(c))
        .filter(|word| word.starts_with(|c: char| !c.is_numeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(group: LanguageGroup, text: &str) -> String {
        let masked = mask(&group, text);
        assert_eq!(
            (masked.len(), masked.lines().count()),
            (text.len(), text.lines().count())
        );
        names_in(&masked).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn comments_and_strings_hold_no_names() {
        assert_eq!(
            names(LanguageGroup::Python, "a('b \\' é') # c\n'''d\ne''' + f"),
            "a f"
        );
        assert_eq!(
            names(LanguageGroup::Go, "a(`b\\`) /* c\nd */ e // f"),
            "a e"
        );
    }

    #[test]
    fn lifetimes_and_interpolated_names_are_code() {
        assert_eq!(
            names(
                LanguageGroup::Rust,
                "fn f<'a>(x: &'a T) { g(\"{LIMIT} b\", 'c') }"
            ),
            "fn f a x a T g LIMIT"
        );
        assert_eq!(
            names(LanguageGroup::Shell, "echo $# \"in $dir $(clean x)\" # c"),
            "echo dir clean"
        );
    }

    #[test]
    fn bare_lines_keep_strings_and_drop_comments_and_spaces() {
        let python = "# a\nrun( 'b  # é' )# c\n\n";
        assert_eq!(
            bare_lines(&LanguageGroup::Python, python),
            ["run('b  # é')"]
        );
        let go = "a( /* b\nc */ d) // e";
        assert_eq!(bare_lines(&LanguageGroup::Go, go), ["a(d)"]);
    }
}
