//! Markdown for a forge, in which text from a model or a change stays text: it mentions nobody,
//! loads nothing, hides nothing and runs no quick action.

use serde::{Deserialize, Serialize};

use crate::model::{Severity, printable};

const MARKER: (&str, &str) = ("<!-- swisscheese ", " -->");

/// The hidden last line of each text that we post, by which it is known again. Only a last line
/// counts, so no text before it can forge one.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    /// What the text stands for.
    pub keys: Vec<String>,
    /// That of its finding, if it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
}

impl Marker {
    pub fn of(text: &str) -> Option<Self> {
        serde_json::from_str(
            text.trim_end()
                .lines()
                .last()?
                .strip_prefix(MARKER.0)?
                .strip_suffix(MARKER.1)?,
        )
        .ok()
    }

    /// The last step for every text. GitLab drops carriage returns, and then runs any line that
    /// starts with `/word`.
    pub fn seal(&self, text: &str, has_quick_actions: bool) -> String {
        let defuse = |line: &str| {
            if has_quick_actions && is_quick_action(line) {
                line.replacen('/', "\\/", 1)
            } else {
                line.into()
            }
        };
        let text: String = text
            .replace('\r', "")
            .split_inclusive('\n')
            .map(defuse)
            .collect();
        format!(
            "{}\n\n{}{}{}",
            text.trim_end(),
            MARKER.0,
            serde_json::to_string(self).unwrap_or_default(),
            MARKER.1
        )
    }
}

/// `text` without its marker.
pub fn visible(text: &str) -> &str {
    Marker::of(text)
        .and_then(|_| text.rsplit_once(MARKER.0))
        .map_or(text, |(before, _)| before.trim_end())
}

pub fn is_quick_action(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('/')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

pub fn fenced(tag: &str, code: &str) -> String {
    let fence = "`".repeat(longest_run(code).max(2) + 1);
    format!(
        "{fence}{tag}\n{}\n{fence}",
        code.strip_suffix('\n').unwrap_or(code)
    )
}

pub fn code(text: &str) -> String {
    let (text, fence) = (
        printable(text).replace('\n', " "),
        "`".repeat(longest_run(text) + 1),
    );
    let pad = if text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn longest_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Keeps paragraphs, code spans and code blocks, the latter without their tags, and no other
/// markup.
pub fn inert(text: &str) -> String {
    let text = printable(&text.replace('\r', "")).into_owned();
    let lines: Vec<&str> = text.lines().collect();
    let parts = lines
        .split(|line| line.trim_start().starts_with("```"))
        .enumerate()
        .filter(|(_, part)| !part.is_empty());
    let prose = |lines: &[&str]| {
        lines
            .iter()
            .map(|line| inert_line(line))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let parts: Vec<String> = parts
        .map(|(number, part)| {
            if number % 2 == 1 {
                fenced("", &part.join("\n"))
            } else {
                prose(part)
            }
        })
        .collect();
    parts.join("\n\n").trim().to_owned()
}

/// The same on one line.
pub fn inert_line(text: &str) -> String {
    let (text, mut out) = (printable(text).replace('\n', " "), String::new());
    let mut rest = text.trim();
    while !rest.is_empty() {
        let span = rest
            .strip_prefix('`')
            .and_then(|after| after.split_once('`'))
            .filter(|(inside, _)| !inside.trim().is_empty());
        let word = &rest[..rest
            .find([' ', '\t', '`'])
            .unwrap_or(rest.len())
            .max(rest.ceil_char_boundary(1))];
        // A forge links these by itself, and a link can swallow the escapes or the backtick that
        // follow it.
        let is_live =
            word.contains('@') || word.contains("://") || word.to_lowercase().contains("www.");
        match span.map(|(inside, _)| inside).or(is_live.then_some(word)) {
            Some(inside) => out.extend([if out.ends_with('`') { " " } else { "" }, &code(inside)]),
            None => word.chars().for_each(|c| escape(c, &mut out)),
        }
        rest = span.map_or(&rest[word.len()..], |(_, after)| after);
    }
    out
}

fn escape(c: char, out: &mut String) {
    match c {
        '<' => out.push_str("&lt;"),
        '`' => out.push_str("&#96;"),
        _ if "\\*_[]>|&~$#".contains(c) || out.is_empty() && "=:/".contains(c) => {
            out.extend(['\\', c])
        }
        _ => out.push(c),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn code_is_kept_and_the_rest_is_text() {
        assert_eq!(
            inert("Ask @all about `a<b`: ![x](http://a.test/b)"),
            "Ask `@all` about `a<b`: `![x](http://a.test/b)`"
        );
        assert_eq!(
            inert("So:\n```suggestion\n@x\n```\n<img>"),
            "So:\n\n```\n@x\n```\n\n&lt;img\\>"
        );
    }

    #[test]
    fn only_the_last_line_is_a_marker() {
        let [forged, own] = ["forged", "own"].map(|key| Marker {
            keys: vec![key.into()],
            severity: None,
        });
        let text = own.seal(&fenced("", &forged.seal("", false)), false);
        assert_eq!(
            (Marker::of(&text), Marker::of(visible(&text))),
            (Some(own), None)
        );
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(3000))]

        #[test]
        fn nothing_in_a_models_text_comes_alive(pieces in prop::collection::vec(prop::sample::select(&[
            "@all", "`", "``", "```", "\n", "\r", " ", "    ", "\\", "<img src=x>", "<!--", "-->", "![a](b)", "[a]: b", "&#64;all",
            "/merge", "http://a.test/", "a", "- ", "1. ", "~~~", "|", "\t", "é", "suggestion",
        ][..]), 0..14)) {
            let text = Marker::default().seal(&format!("**Title** {}\n\n{}", inert_line(&pieces.concat()), inert(&pieces.concat())), true);
            prop_assert!(!text.lines().any(is_quick_action), "{text}");
            let mut is_in_code = false;
            for event in Parser::new_ext(visible(&text), Options::all()) {
                match event {
                    Event::Start(Tag::CodeBlock(kind)) => {
                        prop_assert!(!format!("{kind:?}").contains("suggestion"), "{text}");
                        is_in_code = true;
                    }
                    Event::End(pulldown_cmark::TagEnd::CodeBlock) => is_in_code = false,
                    Event::Text(said) => prop_assert!(is_in_code || !said.contains('@') && !said.contains("://"), "{text}"),
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Link { .. }) => prop_assert!(false, "{text}"),
                    _ => {}
                }
            }
        }
    }
}
