//! Text as terminal cells. All that is drawn passes through here, so columns stay straight and text
//! stays text.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::model::{is_unprintable, visible_escape};

const TAB: &str = "    ";
/// A longer cluster is a pile of accents, which would spill over other rows.
const MAX_CLUSTER_BYTES: usize = 40;

/// What one character, with any accents and joiners, looks like on screen.
pub struct Glyph<'a> {
    /// Its first byte in the text.
    pub at: usize,
    pub symbol: Cow<'a, str>,
    pub width: usize,
    /// Whether it stands for a character that cannot be shown.
    pub is_stand_in: bool,
}

pub fn glyphs(text: &str) -> impl Iterator<Item = Glyph<'_>> {
    let mut next = 0;
    let mut column = 0;
    std::iter::from_fn(move || {
        let at = next;
        let rest = &text[at..];
        let first = rest.chars().next()?;
        let (cluster, cluster_width) = first_cluster(rest, first);

        let is_stand_in =
            first != '\t' && (is_unprintable(first) || !(1..=2).contains(&cluster_width));
        let symbol: Cow<str> = match first {
            '\t' => TAB[column % TAB.len()..].into(),
            _ if is_stand_in => visible_escape(first).into(),
            _ => cluster.into(),
        };
        let width = if is_stand_in || first == '\t' {
            symbol.len()
        } else {
            cluster_width
        };

        next += if is_stand_in {
            first.len_utf8()
        } else {
            cluster.len()
        };
        column += width;
        Some(Glyph {
            at,
            symbol,
            width,
            is_stand_in,
        })
    })
}

/// The grapheme cluster at the start of `text`, and its width. If the cluster is too long or would
/// hide something, it is only `first`, the first character.
fn first_cluster(text: &str, first: char) -> (&str, usize) {
    let first_only = &text[..first.len_utf8()];
    let is_plain_ascii = first.is_ascii() && text.as_bytes().get(1).is_none_or(u8::is_ascii);
    if is_plain_ascii {
        return (first_only, 1);
    }

    let start = &text[..text.floor_char_boundary(2 * MAX_CLUSTER_BYTES)];
    let cluster = start.graphemes(true).next().unwrap_or(first_only);
    // A joiner after an ASCII letter joins nothing, and would only be invisible.
    let is_hidden =
        |c| is_unprintable(c) || (first.is_ascii() && matches!(c, '\u{200c}' | '\u{200d}'));
    if cluster.len() > MAX_CLUSTER_BYTES || cluster.contains(is_hidden) {
        return (first_only, first_only.width());
    }
    (cluster, cluster.width())
}

pub fn width(text: &str) -> usize {
    glyphs(text).map(|glyph| glyph.width).sum()
}

pub fn spans_width(spans: &[Span]) -> usize {
    spans.iter().map(|span| width(&span.content)).sum()
}

/// The last part of a path in a diff.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The bytes of each row that one line takes at `limit` columns. Rows after the first are `indent`
/// columns shorter.
pub fn wrap(line: &str, limit: usize, indent: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut columns = limit;
    while let Some(length) = find_break(&line[start..], columns) {
        rows.push(start..start + length);
        start += length;
        columns = limit - indent;
    }
    rows.push(start..line.len());
    rows
}

/// Where to break `text`, or `None` if it fits. It breaks after a space if one is in the second
/// half of the row.
fn find_break(text: &str, limit: usize) -> Option<usize> {
    if text.len() <= limit && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return None;
    }

    let mut used = 0;
    let mut after_space = None;
    for glyph in glyphs(text) {
        used += glyph.width;
        if used > limit && glyph.at > 0 {
            return Some(after_space.unwrap_or(glyph.at));
        }
        if glyph.symbol == " " && used * 2 > limit {
            after_space = Some(glyph.at + 1);
        }
    }
    None
}

/// The rows of a text of any number of lines.
pub fn paragraphs(text: &str, limit: usize) -> impl Iterator<Item = &str> {
    text.lines()
        .flat_map(move |line| wrap(line, limit, 0).into_iter().map(move |row| &line[row]))
}

/// `text` in at most `limit` columns, with its end cut off if need be.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut used = 0;
    let mut cut = 0;
    for glyph in glyphs(text) {
        if used < limit {
            cut = glyph.at;
        }
        used += glyph.width;
        if used > limit {
            return if limit == 0 {
                "".into()
            } else {
                format!("{}…", &text[..cut]).into()
            };
        }
    }
    text.into()
}

/// Like [`clip`], but it keeps the end, which is what tells paths apart.
pub fn clip_start(text: &str, limit: usize) -> Cow<'_, str> {
    let mut remaining = width(text);
    if remaining <= limit {
        return text.into();
    }
    for glyph in glyphs(text) {
        if remaining < limit {
            return format!("…{}", &text[glyph.at..]).into();
        }
        remaining -= glyph.width;
    }
    "…".into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_character_has_a_visible_form_and_a_width() {
        let text = "a\tb日👩‍👧e\u{301}\x1b\u{202e}x\u{200d}y";
        assert_eq!(
            glyphs(text).map(|glyph| glyph.symbol).collect::<String>(),
            "a   b日👩‍👧e\u{301}^[<U+202E>x<U+200D>y"
        );
        assert_eq!(width(text), 30);
    }

    #[test]
    fn clipping_keeps_the_start_of_text_and_the_end_of_a_path() {
        assert_eq!(clip("日本語です", 6), "日本…");
        assert_eq!(clip("abc", 3), "abc");
        assert_eq!(clip_start("src/cockpit/text.rs", 9), "…/text.rs");
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(500))]

        #[test]
        fn wrapping_loses_nothing_and_overflows_nowhere(
            line in "[a \t日🧀\u{301}\u{200d}\x1b\r]{0,80}",
            limit in 10..40usize,
        ) {
            let ranges = wrap(&line, limit, 0);
            let rows: Vec<&str> = ranges.into_iter().map(|row| &line[row]).collect();
            prop_assert_eq!(rows.concat(), line.as_str());
            prop_assert!(rows.iter().all(|row| width(row) <= limit));
            prop_assert!(glyphs(&line).all(|glyph| !glyph.symbol.contains(is_unprintable)));
        }
    }
}
