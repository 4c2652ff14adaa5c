//! The diff's title row, and the headers of its files and hunks.

use ratatui::buffer::Buffer;
use ratatui::text::Span;

use crate::change::is_pure_rename;
use crate::cockpit::details::history;
use crate::cockpit::panes::DrawContext;
use crate::cockpit::panes::diff::{DiffPane, Whitespace};
use crate::cockpit::render::text::{clip_start, spans_width};
use crate::cockpit::render::{Painter, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{ProofState, ViewModel};
use crate::model::{HunkState, pluralize};

const PROGRESS_BAR_WIDTH: usize = 10;

/// Shows which file the cursor is in, and how far the user has come.
pub fn draw_title(diff: &DiffPane, context: &DrawContext, buffer: &mut Buffer) {
    let model = context.model;
    let mut painter = context.draw_title(buffer, " ");
    painter.spans_at_end(&progress(diff, model), 0);
    if diff.outline.folds.whitespace == Whitespace::Hidden {
        painter.spans_at_end(&[model.theme.span(" SPACE HIDDEN ", Role::Accent)], 0);
    }
    if !context.is_findings_pane_shown {
        let counts = model
            .theme
            .span(format!(" {} ", model.finding_counts), Role::Dim);
        painter.spans_at_end(&[counts], 16);
    }

    let path = diff
        .file(model)
        .map_or("", |file| &model.shown().index.files()[file].path);
    painter.put(
        &clip_start(path, painter.remaining()),
        model.theme.style(context.title_role()),
    );
    if let Some(name) = diff.hunk().and_then(|hunk| model.hunk_name(hunk))
        && !name.is_empty()
    {
        painter.put_clipped(&format!(" · {name}"), model.theme.style(Role::Dim));
    }
}

fn progress(diff: &DiffPane, model: &ViewModel) -> Vec<Span<'static>> {
    let theme = &model.theme;
    if diff.is_in_triage() {
        let left = model.queue.needed().len();
        let total = left + model.queue.done_count;
        let filled = (PROGRESS_BAR_WIDTH * (total - left))
            .checked_div(total)
            .unwrap_or(PROGRESS_BAR_WIDTH);
        vec![
            theme.span(" TRIAGE ", Role::Accent),
            theme.span("━".repeat(filled), Role::Clear),
            theme.span("╌".repeat(PROGRESS_BAR_WIDTH - filled), Role::Border),
            theme.span(format!(" {left} left "), Role::Text),
        ]
    } else if diff.outline.only.is_some() {
        vec![theme.span(" ONLY CHANGES ", Role::Accent)]
    } else {
        let text = diff.file(model).and_then(|file| file_position(model, file));
        vec![theme.span(text.unwrap_or_default(), Role::Dim)]
    }
}

/// Such as " Code 2/5 · file 4/36 ".
fn file_position(model: &ViewModel, file: usize) -> Option<String> {
    let position = model.shown().order.position(file)?;
    let overall = format!(
        "file {}/{} ",
        position + 1,
        model.shown().index.files().len()
    );
    if model.shown().order.is_by_path() || model.shown().totals.chapters.len() < 2 {
        return Some(format!(" {overall}"));
    }
    let chapter = model.shown().order.chapter(file);
    let positions = &model.shown().totals.chapters.get(&chapter)?.positions;
    let within = position - positions.start + 1;
    Some(format!(
        " {} {within}/{} · {overall}",
        chapter.title(),
        positions.len()
    ))
}

pub fn draw_file(diff: &DiffPane, model: &ViewModel, painter: &mut Painter, number: usize) {
    let theme = &model.theme;
    let file = &model.shown().index.files()[number];
    painter.set_base_style(theme.style(Role::Bar));

    let mut size = Vec::new();
    if file.added > 0 {
        size.push(theme.span(format!(" +{}", file.added), Role::AddedSign));
    }
    if file.removed > 0 {
        size.push(theme.span(format!(" -{}", file.removed), Role::RemovedSign));
    }
    size.push(Span::raw(" "));
    painter.spans_at_end(&size, 12);

    let arrow = if diff.outline.is_file_folded(model, number) {
        " ▸ "
    } else {
        " ▾ "
    };
    let (letter, role) = signs::file(file.status);
    painter.put(arrow, theme.style(Role::Dim));
    painter.put(&format!("{letter} "), theme.style(role));

    let notes = file_notes(model, number);
    let path_width = painter.remaining() - spans_width(&notes).min(painter.remaining() / 2);
    painter.put(
        &clip_start(&file.path, path_width),
        theme.style(Role::Text).bold(),
    );
    painter.spans(&notes);
}

fn file_notes(model: &ViewModel, number: usize) -> Vec<Span<'static>> {
    let theme = &model.theme;
    let info = &model.review.info;
    let file = &model.shown().index.files()[number];

    let mut notes = Vec::new();
    let shown = model.shown();
    if shown.is_file_seen(number) {
        let mut hunks = shown.index.of_file(number);
        if hunks.all(|hunk| shown.is_seen_in_review(hunk)) {
            notes.push(theme.span("  ✓ seen", Role::Clear));
        } else {
            notes.push(theme.span("  ✓ read here", Role::Dim));
        }
    }
    if let Some(reason) = info.skip_reason(file) {
        let role = if info.exclusion_reason(file).is_some() && !info.is_unread(file) {
            Role::Dim
        } else {
            Role::Unreviewed
        };
        notes.push(theme.span(format!("  {reason}"), role));
    }
    if let Some(note) = model.shown().note(number) {
        let text = history::file_note(note);
        notes.push(theme.span(format!("  {text}"), Role::Warning));
    }
    if let Some(mode) = &file.mode {
        notes.push(theme.span(format!("  {mode}"), Role::Warning));
    }
    if let Some(notebook) = &file.notebook {
        notes.push(theme.span(format!("  {}", notebook.description()), Role::Dim));
    }
    if let Some(encoding) = &file.encoding {
        notes.push(theme.span(format!("  {encoding}"), Role::Dim));
    }
    if let Some(old_path) = &file.old_path {
        let verb = if is_pure_rename(file) {
            "only renamed from"
        } else {
            "from"
        };
        notes.push(theme.span(format!("  {verb} {old_path}"), Role::Dim));
    }
    notes
}

/// `skipped` is the number of unchanged lines that are left out above the hunk.
pub fn draw_hunk(
    model: &ViewModel,
    painter: &mut Painter,
    number: usize,
    skipped: u32,
    is_folded: bool,
) {
    let theme = &model.theme;
    let hunk = model.shown().index.hunk(number);
    painter.spans_at_end(&hunk_status(model, number), 4);

    let hidden = if is_folded && hunk.is_file_hunk() {
        " ▸ folded ".into()
    } else if is_folded {
        let lines = hunk.new_lines.max(hunk.old_lines) as usize;
        format!(" ▸ {} folded ", pluralize(lines, "line"))
    } else if skipped > 0 {
        format!(" {} ", pluralize(skipped as usize, "line"))
    } else {
        String::new()
    };
    painter.put("──", theme.style(Role::Border));
    painter.put(&hidden, theme.style(Role::LineNumber));

    if !hunk.heading.is_empty() {
        let separator = if hidden.is_empty() { " " } else { "─ " };
        painter.put(separator, theme.style(Role::Border));
        painter.put_clipped(&format!("{} ", hunk.heading), theme.style(Role::Dim));
    }
    painter.fill("─", theme.style(Role::Border));
}

fn hunk_status(model: &ViewModel, hunk: usize) -> Vec<Span<'static>> {
    let theme = &model.theme;
    let shown = model.shown();

    let mut spans = Vec::new();
    if shown.is_seen_in_review(hunk) {
        spans.push(theme.span(" ✓ seen", Role::Clear));
    } else if shown.is_seen(hunk) {
        spans.push(theme.span(" ✓ read here", Role::Dim));
    }
    let Some(votes) = shown.heat(hunk) else {
        let text = if shown.overlap(hunk).hunks.is_empty() {
            " not in the change as it is now "
        } else {
            " only partly in the change as it is now "
        };
        spans.push(theme.span(text, Role::Dim));
        return spans;
    };
    let id = shown.index.hunk(hunk).id;
    if model.shown_part().is_none() && model.totals.revised_hunks.contains(&id) {
        spans.push(theme.span(" changed ·", Role::Heading));
    }
    if let Some(state @ ProofState::Reproduced) = shown.proof_state(hunk) {
        let (sign, role) = signs::proof(state);
        spans.push(theme.span(format!(" {sign} {} ·", state.label()), role));
    }
    if votes.escalated {
        spans.push(theme.span(" needs you ·", Role::Accent));
    }

    if let Some(state) = model.shown().known_hunk_state(hunk) {
        let text = match state {
            HunkState::Unreviewed => " unreviewed ".into(),
            HunkState::Clear => format!(" clear, read by {} ", votes.reviewed_count()),
            HunkState::Flagged | HunkState::Contested => {
                format!(
                    " {state} {}/{} ",
                    votes.flagged_count(),
                    votes.reviewed_count()
                )
            }
        };
        spans.push(theme.span(text, state));
    } else if model.shown().hunk_state(hunk).is_some() {
        spans.push(theme.span(" waiting ", Role::Dim));
    }
    spans
}
