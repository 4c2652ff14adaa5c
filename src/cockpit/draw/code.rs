//! A row of code: numbers, sign, and text with its diff, syntax and search colours.

use ratatui::style::Style;

use super::Pen;
use crate::cockpit::app::App;
use crate::cockpit::diff::{Block, Piece, Row, Visible};
use crate::cockpit::text::glyphs;
use crate::cockpit::theme::Role;
use crate::model::{LineKind, Side};
use crate::syntax::highlight::Token;

pub fn draw(app: &App, pen: &mut Pen, visible: &Visible, is_selected: bool) {
    let Row::Code { left, right, .. } = visible.row() else {
        return;
    };
    let mut sides = vec![(right, Side::New)];
    if app.diff.geometry.is_split {
        sides.insert(0, (left, Side::Old));
    }
    let half = if sides.len() == 2 {
        pen.room().saturating_sub(1) / 2
    } else {
        pen.room()
    };
    for (piece, side) in sides {
        let mut own = pen.take(half);
        piece
            .iter()
            .for_each(|piece| line(app, &mut own, visible, piece, side, is_selected));
        pen.put(
            if side == Side::Old { "│" } else { "" },
            app.model.theme.style(Role::Border),
        );
    }
}

/// The colour of the worst open finding that cites this row.
pub fn cited(app: &App, visible: &Visible) -> Option<Role> {
    let (Block::Hunk(hunk), review) = (visible.block, &app.model.review) else {
        return None;
    };
    let open = review
        .findings
        .on(review.index.hunk(hunk).id)
        .filter(|it| it.mark.is_none_or(|mark| mark.upholds()) && app.model.shows(it));
    let citing = open.filter(|finding| {
        visible
            .layout
            .codes(visible.at.row)
            .any(|code| code.is_within(&finding.said().place))
    });
    citing.map(|finding| finding.severity).max().map(Role::from)
}

fn line(app: &App, pen: &mut Pen, visible: &Visible, piece: &Piece, side: Side, is_selected: bool) {
    let (theme, geometry, digits) = (&app.model.theme, app.diff.geometry, visible.layout.digits);
    let (code, is_first) = (&visible.layout.lines[piece.line], piece.bytes.start == 0);
    let (tint, word, sign) = match code.kind {
        LineKind::Added => (Role::Added, Role::AddedWord, Role::AddedSign),
        LineKind::Removed => (Role::Removed, Role::RemovedWord, Role::RemovedSign),
        LineKind::Context => (Role::Text, Role::Text, Role::Text),
    };
    let numbers = if geometry.shows_both_numbers() {
        &[code.old, code.new][..]
    } else {
        &[code.number(side).or(code.old)]
    };
    let number_style = if is_selected {
        theme.style(Role::Selection).bold()
    } else {
        theme.style(Role::LineNumber)
    };
    for number in numbers {
        let text = match number {
            Some(number) if is_first && !code.is_about_file() => number.to_string(),
            _ => String::new(),
        };
        pen.put(&format!("{text:>digits$} "), number_style);
    }
    pen.wash(theme.style(tint));
    match is_first {
        true => {
            let info = &app.model.review.info;
            let path = visible
                .block
                .file(&app.model)
                .map(|file| &app.model.review.index.files()[file].path);
            let is_untested = code.kind == LineKind::Added
                && path
                    .zip(code.new)
                    .is_some_and(|(path, line)| info.is_untested(path, line));
            pen.put(
                code.kind.marker().encode_utf8(&mut [0; 4]),
                theme.style(sign),
            );
            pen.put(
                if is_untested {
                    super::signs::UNTESTED
                } else {
                    " "
                },
                theme.style(Role::Warning),
            );
        }
        false => {
            pen.put("↪ ", theme.style(Role::LineNumber));
            pen.skip(code.hang(geometry.columns(digits).1));
        }
    }

    let (text, file) = (
        code.text(),
        visible.block.file(&app.model).unwrap_or_default(),
    );
    let tokens = if code.is_about_file() {
        &[]
    } else {
        app.colours.of(file, code)
    };
    // A theme that colours changed lines whole has no place for syntax colours on them.
    let has_syntax = theme.style(tint).fg.is_none() || code.kind == LineKind::Context;
    let found: Vec<_> = app
        .search
        .iter()
        .flat_map(|search| {
            let from =
                text.floor_char_boundary(piece.bytes.start.saturating_sub(4 * search.text.len()));
            search
                .pattern
                .find_iter(&text[from..])
                .map(move |found| from + found.start()..from + found.end())
                .take_while(|found| found.start < piece.bytes.end)
        })
        .take(500)
        .collect();
    let (mut column, mut last_cell) = (0, None);
    for glyph in glyphs(&text[piece.bytes.clone()]) {
        let (at, start) = (piece.bytes.start + glyph.at, column);
        column += glyph.width;
        if start < app.diff.left {
            pen.skip(column.saturating_sub(app.diff.left));
            continue;
        }
        let token = tokens[..tokens.partition_point(|(start, _)| *start as usize <= at)].last();
        let is_changed = code.emphasis.iter().any(|range| range.contains(&at));
        // A comment's colour is too faint for the tint of a changed word.
        let token =
            token.filter(|(_, token)| has_syntax && !(is_changed && *token == Token::Comment));
        let mut style = token.map_or(Style::new(), |(_, token)| theme.token(*token));
        let layers = [
            (code.is_about_file(), Role::Heading),
            (is_changed, word),
            (glyph.is_stand_in, Role::Warning),
            (found.iter().any(|range| range.contains(&at)), Role::Search),
        ];
        layers
            .into_iter()
            .filter(|(applies, _)| *applies)
            .for_each(|(_, role)| style = style.patch(theme.style(role)));
        let has_more = at + glyph.symbol.len() < piece.bytes.end;
        if glyph.width > pen.room() || !geometry.wraps && has_more && glyph.width == pen.room() {
            last_cell = Some("›");
            break;
        }
        pen.glyph(&glyph, style);
    }
    match last_cell {
        Some(sign) => pen.take_end(1).put(sign, theme.style(Role::Accent)),
        None if !code.is_terminated && piece.bytes.end == text.len() => pen.put_clipped(
            "  no newline at end of file",
            theme.style(Role::LineNumber).italic(),
        ),
        None => {}
    }
}
