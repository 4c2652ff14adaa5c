//! The lines of one hunk of an agent's patch, with syntax colours and the changed words marked.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::change::PatchHunk;
use crate::cockpit::panes::diff::words;
use crate::cockpit::render::text::spans_width;
use crate::cockpit::render::{TextBuilder, markdown};
use crate::cockpit::theme::Role;
use crate::model::LineKind;

/// In a longer run of changed lines, the words are not compared.
const MAX_COMPARED_LINES: usize = 60;

/// The rows that one line of code takes.
type Rows = Vec<Line<'static>>;

/// Writes the lines after `edge`. A hunk that is not taken has no colours.
pub fn write_lines(out: &mut TextBuilder, hunk: &PatchHunk, edge: &Span<'static>, is_taken: bool) {
    let last_number = hunk.new_start.max(hunk.old_start) as usize + hunk.lines.len();
    let digits = last_number.to_string().len().max(3);
    let width = out.width.saturating_sub(digits + 4);
    let lines = coloured_lines(out, hunk, width);
    let changed_words = changed_words(hunk, &lines);

    let mut next_number = hunk.new_start;
    for (((kind, _), rows), changed) in hunk.lines.iter().zip(lines).zip(changed_words) {
        let (background, word, sign_role) = match kind {
            LineKind::Context => (Role::Text, Role::Text, Role::Text),
            LineKind::Added => (Role::Added, Role::AddedWord, Role::AddedSign),
            LineKind::Removed => (Role::Removed, Role::RemovedWord, Role::RemovedSign),
        };
        let mut number = String::new();
        if *kind != LineKind::Removed {
            number = next_number.to_string();
            next_number += 1;
        }

        let mut offset = 0;
        for row in rows {
            let padding = " ".repeat(width.saturating_sub(spans_width(&row.spans)));
            let mut code = vec![out.span(format!("{} ", kind.marker()), sign_role)];
            code.extend(emphasise(row, &mut offset, &changed, out.theme.style(word)));
            code.push(Span::raw(padding));

            let gutter = out.span(format!("{number:>digits$} "), Role::LineNumber);
            let mut spans = vec![edge.clone(), gutter];
            for span in code {
                let style = if is_taken {
                    out.theme.style(background).patch(span.style)
                } else {
                    out.theme.style(Role::Dim)
                };
                spans.push(span.style(style));
            }
            out.line(spans);
            number = "↪".into();
        }
    }
}

/// The rows of each line. Each side is highlighted by itself, since together they are no program.
fn coloured_lines(out: &TextBuilder, hunk: &PatchHunk, width: usize) -> Vec<Rows> {
    let side = |other_side: LineKind| {
        let mut code = String::new();
        for (kind, text) in &hunk.lines {
            if *kind != other_side {
                code += text.trim_end_matches('\n');
                code.push('\n');
            }
        }
        markdown::code_rows(out.theme, &hunk.path, &code, width).into_iter()
    };
    let mut old = side(LineKind::Added);
    let mut new = side(LineKind::Removed);

    let mut lines = Vec::new();
    for (kind, _) in &hunk.lines {
        let rows = match kind {
            LineKind::Removed => old.next(),
            LineKind::Added => new.next(),
            LineKind::Context => old.next().and(new.next()),
        };
        lines.push(rows.unwrap_or_default());
    }
    lines
}

/// For each line, the bytes of its text on screen that differ from the line that it is an edit of.
fn changed_words(hunk: &PatchHunk, lines: &[Rows]) -> Vec<Vec<Range<usize>>> {
    let mut changed = vec![Vec::new(); lines.len()];
    let is_context = |kind: LineKind| kind == LineKind::Context;
    let mut end = 0;
    for run in hunk
        .lines
        .chunk_by(|a, b| is_context(a.0) == is_context(b.0))
    {
        let start = end;
        end += run.len();
        let removed = run
            .iter()
            .take_while(|(kind, _)| *kind == LineKind::Removed)
            .count();
        if removed == 0 || run.len() > MAX_COMPARED_LINES {
            continue;
        }
        let texts: Vec<String> = lines[start..end].iter().map(|rows| text_of(rows)).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let (old, new) = texts.split_at(removed);
        for (from, to) in words::pair(old, new) {
            let [in_old, in_new] = words::changes(old[from], new[to]);
            changed[start + from] = in_old;
            changed[start + removed + to] = in_new;
        }
    }
    changed
}

fn text_of(rows: &[Line]) -> String {
    let spans = rows.iter().flat_map(|row| &row.spans);
    spans.map(|span| span.content.as_ref()).collect()
}

/// Lays `style` over the `changed` bytes of a row. `offset` is where the row starts in its line,
/// and is moved to its end.
fn emphasise(
    row: Line<'static>,
    offset: &mut usize,
    changed: &[Range<usize>],
    style: Style,
) -> Vec<Span<'static>> {
    if changed.is_empty() {
        return row.spans;
    }
    let mut spans: Vec<Span> = Vec::new();
    for span in row.spans {
        for letter in span.content.chars() {
            let mut look = span.style;
            if changed.iter().any(|bytes| bytes.contains(offset)) {
                look = look.patch(style);
            }
            match spans.last_mut() {
                Some(last) if last.style == look => last.content.to_mut().push(letter),
                _ => spans.push(Span::styled(letter.to_string(), look)),
            }
            *offset += letter.len_utf8();
        }
    }
    spans
}
