//! Markdown for a forge. Text from a model or a change is escaped so that it stays text: it
//! mentions nobody, loads nothing, hides nothing and runs no quick action.

use crate::model::printable;

/// Whether GitLab would run `line` as a command, as it does `/merge`.
pub fn is_quick_action(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('/')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

pub fn escape_quick_actions(text: &str) -> String {
    let mut escaped = String::new();
    for line in text.split_inclusive('\n') {
        if is_quick_action(line) {
            escaped.push_str(&line.replacen('/', "\\/", 1));
        } else {
            escaped.push_str(line);
        }
    }
    escaped
}

/// A fenced block that nothing in `code` can close.
pub fn code_block(tag: &str, code: &str) -> String {
    // A fence needs at least three backticks, and more than any run of them in the code.
    let fence = "`".repeat(longest_backtick_run(code).max(2) + 1);
    let code = code.strip_suffix('\n').unwrap_or(code);
    format!("{fence}{tag}\n{code}\n{fence}")
}

/// Inline code that nothing in `code` can close.
pub fn code_span(code: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(code) + 1);
    let code = printable(code).replace('\n', " ");
    let padding = if code.contains('`') { " " } else { "" };
    format!("{fence}{padding}{code}{padding}{fence}")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Escapes all markup except paragraphs, code spans and code blocks. Code blocks lose their
/// language tags.
pub fn escape(text: &str) -> String {
    let text = printable(&text.replace('\r', "")).into_owned();
    let lines: Vec<&str> = text.lines().collect();
    let sections = lines.split(|line| line.trim_start().starts_with("```"));
    let mut blocks = Vec::new();
    for (index, section) in sections.enumerate() {
        if section.is_empty() {
            continue;
        }
        let is_between_fences = index % 2 == 1;
        if is_between_fences {
            blocks.push(code_block("", &section.join("\n")));
        } else {
            let escaped: Vec<String> = section.iter().map(|line| escape_line(line)).collect();
            blocks.push(escaped.join("\n"));
        }
    }
    blocks.join("\n\n").trim().to_owned()
}

/// Puts `text` on one line, and escapes all markup but code spans.
pub fn escape_line(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let mut out = String::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        if let Some((code, after)) = split_off_code_span(rest) {
            push_code_span(&mut out, code);
            rest = after;
            continue;
        }
        let (word, after) = split_off_word(rest);
        // A link can swallow the escapes or the backtick that follow it, so it is shown as code.
        if is_autolinked(word) {
            push_code_span(&mut out, word);
        } else {
            for c in word.chars() {
                push_escaped(&mut out, c);
            }
        }
        rest = after;
    }
    out
}

/// If `text` starts with a code span, returns the code and the text after the span.
fn split_off_code_span(text: &str) -> Option<(&str, &str)> {
    let (code, after) = text.strip_prefix('`')?.split_once('`')?;
    if code.trim().is_empty() {
        return None;
    }
    Some((code, after))
}

/// Splits `text` before its first space, tab or backtick. The first part is never empty.
fn split_off_word(text: &str) -> (&str, &str) {
    let end = text.find([' ', '\t', '`']).unwrap_or(text.len());
    text.split_at(end.max(text.ceil_char_boundary(1)))
}

/// Whether a forge might turn `word` into a link or a mention by itself.
fn is_autolinked(word: &str) -> bool {
    word.contains('@') || word.contains("://") || word.to_lowercase().contains("www.")
}

fn push_code_span(out: &mut String, code: &str) {
    // Two spans that touch would have their backticks run together.
    if out.ends_with('`') {
        out.push(' ');
    }
    out.push_str(&code_span(code));
}

fn push_escaped(out: &mut String, c: char) {
    const MARKUP_ANYWHERE: &str = "\\*_[]>|&~$#";
    const MARKUP_AT_LINE_START: &str = "=:/";
    match c {
        '<' => out.push_str("&lt;"),
        '`' => out.push_str("&#96;"),
        _ => {
            if MARKUP_ANYWHERE.contains(c) || (out.is_empty() && MARKUP_AT_LINE_START.contains(c)) {
                out.push('\\');
            }
            out.push(c);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;
    use crate::forge::marker::{Marker, without_marker};

    const PIECES: &[&str] = &[
        "@all",
        "`",
        "``",
        "```",
        "\n",
        "\r",
        " ",
        "    ",
        "\\",
        "<img src=x>",
        "<!--",
        "-->",
        "![a](b)",
        "[a]: b",
        "&#64;all",
        "/merge",
        "http://a.test/",
        "a",
        "- ",
        "1. ",
        "~~~",
        "|",
        "\t",
        "é",
        "suggestion",
    ];

    #[test]
    fn code_is_kept_and_the_rest_is_text() {
        assert_eq!(
            escape("Ask @all about `a<b`: ![x](http://a.test/b)"),
            "Ask `@all` about `a<b`: `![x](http://a.test/b)`"
        );
        assert_eq!(
            escape("So:\n```suggestion\n@x\n```\n<img>"),
            "So:\n\n```\n@x\n```\n\n&lt;img\\>"
        );
    }

    fn assert_has_no_active_markup(text: &str) {
        assert!(!text.lines().any(is_quick_action), "{text}");
        let mut is_in_code = false;
        for event in Parser::new_ext(without_marker(text), Options::all()) {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    assert!(!format!("{kind:?}").contains("suggestion"), "{text}");
                    is_in_code = true;
                }
                Event::End(TagEnd::CodeBlock) => is_in_code = false,
                Event::Text(prose) if !is_in_code => {
                    assert!(!prose.contains('@') && !prose.contains("://"), "{text}");
                }
                Event::Html(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::Image { .. } | Tag::Link { .. }) => panic!("{text}"),
                _ => {}
            }
        }
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(3000))]

        #[test]
        fn a_models_text_has_no_active_markup(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14)
        ) {
            let input = pieces.concat();
            let text = format!("**Title** {}\n\n{}", escape_line(&input), escape(&input));
            assert_has_no_active_markup(&Marker::default().append_to(&text, true));
        }
    }
}
