//! Text as terminal cells. All that is drawn passes through here, so columns stay straight and text
//! stays text.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::model::{is_unprintable, stand_in};

const TAB: &str = "    ";
/// A longer cluster is a pile of accents, which would spill over other rows.
const LONGEST_CLUSTER: usize = 40;

pub struct Glyph<'a> {
    /// Its first byte in the text.
    pub at: usize,
    pub symbol: Cow<'a, str>,
    pub width: usize,
    /// Whether it stands for a character that cannot be shown.
    pub is_stand_in: bool,
}

pub fn glyphs(text: &str) -> impl Iterator<Item = Glyph<'_>> {
    let (mut next, mut column) = (0, 0);
    std::iter::from_fn(move || {
        let (at, rest) = (next, &text[next..]);
        let first = rest.chars().next()?;
        let alone = &rest[..first.len_utf8()];
        let is_plain = first.is_ascii() && rest.as_bytes().get(1).is_none_or(u8::is_ascii);
        let cluster = if is_plain {
            alone
        } else {
            rest[..rest.floor_char_boundary(2 * LONGEST_CLUSTER)]
                .graphemes(true)
                .next()
                .unwrap_or(alone)
        };
        // A joiner after a plain letter joins nothing, and only hides.
        let hides =
            |c| is_unprintable(c) || first.is_ascii() && matches!(c, '\u{200c}' | '\u{200d}');
        let cluster = if !is_plain && (cluster.len() > LONGEST_CLUSTER || cluster.contains(hides)) {
            alone
        } else {
            cluster
        };
        let width = if is_plain { 1 } else { cluster.width() };
        let is_stand_in = first != '\t' && (is_unprintable(first) || !(1..=2).contains(&width));
        let cluster = if is_stand_in { alone } else { cluster };
        let symbol: Cow<str> = match first {
            '\t' => TAB[column % TAB.len()..].into(),
            _ if is_stand_in => stand_in(first).into(),
            _ => cluster.into(),
        };
        let width = if is_stand_in || first == '\t' {
            symbol.len()
        } else {
            width
        };
        (next, column) = (at + cluster.len(), column + width);
        Some(Glyph {
            at,
            symbol,
            width,
            is_stand_in,
        })
    })
}

pub fn width(text: &str) -> usize {
    glyphs(text).map(|glyph| glyph.width).sum()
}

/// The bytes of each row that one line takes at `limit` columns. It breaks after a space where one
/// is near the end. Rows after the first are `hang` columns shorter.
pub fn wrap(line: &str, limit: usize, hang: usize) -> Vec<Range<usize>> {
    let (mut rows, mut start) = (Vec::new(), 0);
    loop {
        let limit = if start == 0 { limit } else { limit - hang };
        let (rest, mut used, mut after_space, mut end) = (&line[start..], 0, None, None);
        let surely_fits =
            rest.len() <= limit && rest.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        for glyph in glyphs(rest).take_while(|_| !surely_fits) {
            used += glyph.width;
            if used > limit && glyph.at > 0 {
                end = Some(start + after_space.unwrap_or(glyph.at));
                break;
            }
            if glyph.symbol == " " && used * 2 > limit {
                after_space = Some(glyph.at + 1);
            }
        }
        rows.push(start..end.unwrap_or(line.len()));
        match end {
            Some(end) => start = end,
            None => return rows,
        }
    }
}

/// The rows of a text of any number of lines.
pub fn paragraphs(text: &str, limit: usize) -> impl Iterator<Item = &str> {
    text.lines()
        .flat_map(move |line| wrap(line, limit, 0).into_iter().map(move |row| &line[row]))
}

/// `text` in at most `limit` columns, with its end cut off if need be.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let (mut used, mut cut) = (0, 0);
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
    let mut left = width(text);
    if left <= limit {
        return text.into();
    }
    let kept = glyphs(text).find(|glyph| {
        let fits = left < limit;
        left -= glyph.width;
        fits
    });
    format!("…{}", kept.map_or("", |glyph| &text[glyph.at..])).into()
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
    fn clipping_keeps_the_telling_end() {
        assert_eq!(
            (clip("日本語です", 6), clip("abc", 3)),
            ("日本…".into(), "abc".into())
        );
        assert_eq!(clip_start("src/cockpit/text.rs", 9), "…/text.rs");
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(500))]

        #[test]
        fn wrapping_loses_nothing_and_overflows_nowhere(line in "[a \t日🧀\u{301}\u{200d}\x1b\r]{0,80}", limit in 10..40usize) {
            let rows: Vec<&str> = wrap(&line, limit, 0).into_iter().map(|row| &line[row]).collect();
            prop_assert_eq!(rows.concat(), line.as_str());
            prop_assert!(rows.iter().all(|row| width(row) <= limit));
            prop_assert!(glyphs(&line).all(|glyph| !glyph.symbol.contains(is_unprintable)));
        }
    }
}
