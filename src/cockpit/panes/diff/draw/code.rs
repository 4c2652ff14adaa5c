//! A row of code: its numbers, its sign, and its text with the diff, syntax and search colours.

use std::ops::Range;

use ratatui::style::Style;

use crate::cockpit::panes::diff::layout::{Row, Segment};
use crate::cockpit::panes::diff::line::CodeLine;
use crate::cockpit::panes::diff::{DiffPane, VisibleRow};
use crate::cockpit::render::text::glyphs;
use crate::cockpit::render::{Painter, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::{LineKind, Side};
use crate::syntax::highlight::Token;

pub fn draw(
    diff: &DiffPane,
    model: &ViewModel,
    painter: &mut Painter,
    visible: &VisibleRow,
    is_selected: bool,
) {
    let Row::Code { left, right, .. } = visible.row() else {
        return;
    };
    let Some(file) = visible.block.file(model) else {
        return;
    };
    let draw_side = |painter: &mut Painter, segment: &Option<Segment>, side: Side| {
        if let Some(segment) = segment {
            let code = &visible.layout.lines[segment.line];
            let half = HalfRow {
                diff,
                model,
                file,
                code,
                bytes: &segment.bytes,
                digits: visible.layout.digits,
            };
            half.draw_numbers(painter, side, is_selected);
            half.draw_sign(painter);
            half.draw_text(painter);
        }
    };

    if diff.geometry.is_split {
        let width = painter.remaining().saturating_sub(1) / 2;
        draw_side(&mut painter.take(width), left, Side::Old);
        painter.put("│", model.theme.style(Role::Border));
        draw_side(&mut painter.take(width), right, Side::New);
    } else {
        draw_side(painter, right, Side::New);
    }
}

struct LineRoles {
    line: Role,
    changed_word: Role,
    sign: Role,
}

impl LineRoles {
    fn of(kind: LineKind) -> Self {
        let (line, changed_word, sign) = match kind {
            LineKind::Added => (Role::Added, Role::AddedWord, Role::AddedSign),
            LineKind::Removed => (Role::Removed, Role::RemovedWord, Role::RemovedSign),
            LineKind::Context => (Role::Text, Role::Text, Role::Text),
        };
        Self {
            line,
            changed_word,
            sign,
        }
    }
}

/// One side of a split row, or the whole of a unified one.
struct HalfRow<'a> {
    diff: &'a DiffPane,
    model: &'a ViewModel,
    file: usize,
    code: &'a CodeLine,
    /// The part of the line that is in this row.
    bytes: &'a Range<usize>,
    digits: usize,
}

impl HalfRow<'_> {
    fn is_continuation(&self) -> bool {
        self.bytes.start > 0
    }

    fn draw_numbers(&self, painter: &mut Painter, side: Side, is_selected: bool) {
        let Self { code, digits, .. } = *self;
        let theme = &self.model.theme;
        let numbers = if self.diff.geometry.shows_both_numbers() {
            &[code.old, code.new][..]
        } else {
            &[code.number(side).or(code.old)]
        };
        let style = if is_selected {
            theme.style(Role::Selection).bold()
        } else {
            theme.style(Role::LineNumber)
        };

        for number in numbers {
            let text = match number {
                Some(number) if !self.is_continuation() && !code.is_about_file() => {
                    number.to_string()
                }
                _ => String::new(),
            };
            painter.put(&format!("{text:>digits$} "), style);
        }
    }

    fn draw_sign(&self, painter: &mut Painter) {
        let code = self.code;
        let theme = &self.model.theme;
        let roles = LineRoles::of(code.kind);
        painter.set_base_style(theme.style(roles.line));
        if self.is_continuation() {
            painter.put("↪ ", theme.style(Role::LineNumber));
            painter.skip(code.wrap_indent(self.diff.geometry.code_width(self.digits)));
            return;
        }

        let shown = self.model.shown();
        let is_untested = code.kind == LineKind::Added
            && code
                .new
                .is_some_and(|line| shown.is_untested(self.file, line));
        let coverage_sign = if is_untested { signs::UNTESTED } else { " " };
        painter.put(
            code.kind.marker().encode_utf8(&mut [0; 4]),
            theme.style(roles.sign),
        );
        painter.put(coverage_sign, theme.style(Role::Warning));
    }

    fn draw_text(&self, painter: &mut Painter) {
        let Self {
            diff, code, bytes, ..
        } = *self;
        let theme = &self.model.theme;
        let text = code.text();
        let tokens = self.syntax_tokens();
        let matches = match &diff.search {
            Some(search) => search.matches_near(text, bytes),
            None => Vec::new(),
        };

        let mut column = 0;
        for glyph in glyphs(&text[bytes.clone()]) {
            let is_scrolled_off = column < diff.scroll_x;
            column += glyph.width;
            if is_scrolled_off {
                painter.skip(column.saturating_sub(diff.scroll_x));
                continue;
            }

            // The last cell of a line that is cut off says so.
            let at = bytes.start + glyph.at;
            let has_more = at + glyph.symbol.len() < bytes.end;
            let needs_last_cell =
                !diff.geometry.wraps && has_more && glyph.width == painter.remaining();
            if glyph.width > painter.remaining() || needs_last_cell {
                painter.take_end(1).put("›", theme.style(Role::Accent));
                return;
            }

            let mut style = self.style_at(tokens, at);
            if glyph.is_stand_in {
                style = style.patch(theme.style(Role::Warning));
            }
            if matches.iter().any(|range| range.contains(&at)) {
                style = style.patch(theme.style(Role::Search));
            }
            painter.glyph(&glyph, style);
        }

        if !code.has_newline && bytes.end == text.len() {
            painter.put_clipped(
                "  no newline at end of file",
                theme.style(Role::LineNumber).italic(),
            );
        }
    }

    fn syntax_tokens(&self) -> &[(u32, Token)] {
        // A theme that colours changed lines whole has no place for syntax colours on them.
        let line_style = self.model.theme.style(LineRoles::of(self.code.kind).line);
        let is_coloured_whole = self.code.kind != LineKind::Context && line_style.fg.is_some();
        if is_coloured_whole || self.code.is_about_file() || self.code.former_number.is_some() {
            return &[];
        }
        self.diff
            .colours
            .tokens(self.model.shown().key_of(self.file), self.code)
    }

    /// The syntax and diff style of the byte at `at`.
    fn style_at(&self, tokens: &[(u32, Token)], at: usize) -> Style {
        let theme = &self.model.theme;
        let is_changed = self
            .code
            .changed_bytes
            .iter()
            .any(|range| range.contains(&at));
        let started = tokens.partition_point(|(start, _)| *start as usize <= at);
        let mut style = match tokens[..started].last() {
            // A comment's colour is too faint for the background of a changed word.
            Some((_, Token::Comment)) if is_changed => Style::new(),
            Some((_, token)) => theme.token(*token),
            None => Style::new(),
        };

        if self.code.is_about_file() {
            style = style.patch(theme.style(Role::Heading));
        }
        if is_changed {
            style = style.patch(theme.style(LineRoles::of(self.code.kind).changed_word));
        }
        style
    }
}
