//! The middle pane: headers, cards, heat and scrollbar. The lines of code are in `code`.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Pen, code, rows, signs, title};
use crate::cockpit::actions::Action;
use crate::cockpit::app::{App, Pane};
use crate::cockpit::diff::{Block, Card, Item, Row, Visible};
use crate::cockpit::text::{clip_start, width};
use crate::cockpit::theme::Role;
use crate::model::{HunkState, Since, count};

pub fn draw(app: &App, buffer: &mut Buffer) {
    let (area, model, theme) = (app.areas.diff, &app.model, &app.model.theme);
    heading(app, buffer);
    let selected = app.diff.selected_rows();
    for (visible, row) in app.diff.visible.iter().zip(rows(area).skip(1)) {
        let mut pen = Pen::new(buffer, row);
        pen.take_end(1);
        let is_own = !matches!(visible.row(), Row::Code { .. })
            || visible
                .layout
                .codes(visible.at.row)
                .any(|code| code.is_in_hunk);
        let state = if let Block::Hunk(hunk) = visible.block {
            model.settled_state(hunk).filter(|_| is_own)
        } else {
            None
        };
        pen.put(
            state.map_or(" ", signs::heat),
            state.map_or(Style::new(), |state| theme.style(state)),
        );
        let is_selected = selected.contains(&visible.at);
        let (sign, role) = match (visible.at == app.diff.cursor, is_selected) {
            (true, _) => (
                "▸",
                if app.focus == Pane::Diff {
                    Role::Accent
                } else {
                    Role::Dim
                },
            ),
            (_, true) => ("▌", Role::Accent),
            _ => code::cited(app, visible).map_or((" ", Role::Text), |role| ("•", role)),
        };
        pen.put(sign, theme.style(role));
        match (visible.row(), visible.block) {
            (Row::Code { .. }, _) => code::draw(app, &mut pen, visible, is_selected),
            (Row::Card(card), _) => self::card(app, &mut pen, card),
            (Row::FileHeader, Block::File(file)) => file_header(app, &mut pen, file),
            (&Row::HunkHeader { skipped, is_folded }, Block::Hunk(hunk)) => {
                hunk_header(app, &mut pen, hunk, skipped, is_folded)
            }
            (Row::End(line), _) => end(app, &mut pen, *line),
            _ => {}
        }
    }
    scrollbar(
        app,
        buffer,
        Rect {
            x: area.right().saturating_sub(1),
            y: area.y + 1,
            width: area.width.min(1),
            height: area.height.saturating_sub(1),
        },
    );
}

/// Which file the cursor is in, and how far the reader has come.
fn heading(app: &App, buffer: &mut Buffer) {
    let (model, theme, files) = (&app.model, &app.model.theme, app.model.review.index.files());
    let (file, mut pen) = (
        app.diff.file(model),
        title(app, buffer, app.areas.diff, Pane::Diff, " "),
    );
    let progress = match &app.diff.outline.queue {
        Some(queue) => {
            let left = queue.iter().filter(|hunk| model.needs_me(**hunk)).count();
            let done = (10 * (queue.len() - left))
                .checked_div(queue.len())
                .unwrap_or(10);
            let bar = [
                ("━".repeat(done), Role::Clear),
                ("╌".repeat(10 - done), Role::Border),
                (
                    if queue.is_empty() {
                        " empty ".into()
                    } else {
                        format!(" {left} of {} left ", queue.len())
                    },
                    Role::Text,
                ),
            ];
            std::iter::once((" TRIAGE ".into(), Role::Accent))
                .chain(bar)
                .collect()
        }
        None if app.diff.outline.only.is_some() => vec![(" ONLY CHANGES ".into(), Role::Accent)],
        None => vec![(
            file.map(|file| format!(" {}/{} ", file + 1, files.len()))
                .unwrap_or_default(),
            Role::Dim,
        )],
    };
    pen.spans_at_end(
        &progress
            .into_iter()
            .map(|(text, role)| Span::styled(text, theme.style(role)))
            .collect::<Vec<_>>(),
        0,
    );
    if app.areas.findings.is_empty() {
        pen.spans_at_end(
            &[Span::styled(
                format!(" {} ", super::findings::counts(model)),
                theme.style(Role::Dim),
            )],
            16,
        );
    }
    let path = clip_start(file.map_or("", |file| &files[file].path), pen.room());
    pen.put(
        &path,
        theme.style(if app.focus == Pane::Diff {
            Role::Accent
        } else {
            Role::Dim
        }),
    );
}

fn file_header(app: &App, pen: &mut Pen, number: usize) {
    let (review, theme) = (&app.model.review, &app.model.theme);
    let (file, hunks) = (&review.index.files()[number], review.index.of_file(number));
    let span = |text: String, role| Span::styled(text, theme.style(role));
    pen.wash(theme.style(Role::Bar));
    let lines = [
        (file.added, '+', Role::AddedSign),
        (file.removed, '-', Role::RemovedSign),
    ]
    .into_iter()
    .filter(|(lines, ..)| *lines > 0);
    pen.spans_at_end(
        &lines
            .map(|(lines, sign, role)| span(format!(" {sign}{lines}"), role))
            .chain([Span::raw(" ")])
            .collect::<Vec<_>>(),
        12,
    );
    let is_excluded = review.info.exclusion(file).is_some();
    let notes = [
        (!hunks.is_empty() && hunks.clone().all(|hunk| review.is_seen(hunk)))
            .then(|| span("  ✓ seen".into(), Role::Clear)),
        review.info.skipped(file).map(|why| {
            span(
                format!("  {why}"),
                if is_excluded {
                    Role::Dim
                } else {
                    Role::Unreviewed
                },
            )
        }),
        file.mode
            .as_ref()
            .map(|mode| span(format!("  {mode}"), Role::Warning)),
        file.encoding
            .as_ref()
            .map(|encoding| span(format!("  {encoding}"), Role::Dim)),
        file.old_path
            .as_ref()
            .map(|old| span(format!("  from {old}"), Role::Dim)),
    ];
    let notes: Vec<Span> = notes.into_iter().flatten().collect();
    let (letter, role) = signs::file(file.status);
    pen.put(
        if app.diff.outline.is_file_folded(&app.model, number) {
            " ▸ "
        } else {
            " ▾ "
        },
        theme.style(Role::Dim),
    );
    pen.put(&format!("{letter} "), theme.style(role));
    let for_notes = notes
        .iter()
        .map(|note| width(&note.content))
        .sum::<usize>()
        .min(pen.room() / 2);
    pen.put(
        &clip_start(&file.path, pen.room() - for_notes),
        theme.style(Role::Text).bold(),
    );
    pen.spans(&notes);
}

fn hunk_header(app: &App, pen: &mut Pen, hunk: usize, skipped: u32, is_folded: bool) {
    let (model, theme, heat) = (&app.model, &app.model.theme, app.model.review.heat(hunk));
    let span = |text: String, role: Role| Span::styled(text, theme.style(role));
    let mut verdict: Vec<Span> = model
        .review
        .is_seen(hunk)
        .then(|| span(" ✓ seen".into(), Role::Clear))
        .into_iter()
        .collect();
    let is_changed = |since: &Since| since.changed.contains(&model.review.index.hunk(hunk).id);
    verdict.extend(
        model
            .review
            .since
            .as_ref()
            .is_some_and(is_changed)
            .then(|| span(" changed ·".into(), Role::Heading)),
    );
    verdict.extend(
        heat.escalated
            .then(|| span(" needs you ·".into(), Role::Accent)),
    );
    verdict.extend(model.state(hunk).map(|state| match state {
        _ if model.settled_state(hunk).is_none() => span(" waiting ".into(), Role::Dim),
        HunkState::Unreviewed => span(" unreviewed ".into(), state.into()),
        HunkState::Clear => span(format!(" clear, read by {} ", heat.looked()), state.into()),
        HunkState::Flagged | HunkState::Contested => span(
            format!(" {state} {}/{} ", heat.flagging(), heat.looked()),
            state.into(),
        ),
    }));
    pen.spans_at_end(&verdict, 4);
    let own = model.review.index.hunk(hunk);
    let lines = match (is_folded, skipped) {
        (true, _) if own.is_file_hunk() => " ▸ folded ".into(),
        (true, _) => format!(
            " ▸ {} folded ",
            count(own.new_lines.max(own.old_lines) as usize, "line")
        ),
        (false, 0) => String::new(),
        (false, _) => format!(" {} ", count(skipped as usize, "line")),
    };
    pen.put("──", theme.style(Role::Border));
    pen.put(&lines, theme.style(Role::LineNumber));
    if !own.heading.is_empty() {
        pen.put(
            if lines.is_empty() { " " } else { "─ " },
            theme.style(Role::Border),
        );
        pen.put_clipped(&format!("{} ", own.heading), theme.style(Role::Dim));
    }
    pen.fill("─", theme.style(Role::Border));
}

/// The card that a verdict key would act on has a heavy frame.
fn card(app: &App, pen: &mut Pen, card: &Card) {
    let is_selected = match &card.item {
        Item::Finding(id) => app.selected.as_ref() == Some(id),
        item => app.diff.here().and_then(Visible::item) == Some(item),
    };
    let [left, line, right] = match (card.is_first, card.is_last, is_selected) {
        (true, _, true) => ["┏", "━", "┓"],
        (true, _, false) => ["╭", "─", "╮"],
        (_, true, true) => ["┗", "━", "┛"],
        (_, true, false) => ["╰", "─", "╯"],
        (.., true) => ["┃", " ", "┃"],
        (.., false) => ["│", " ", "│"],
    };
    let frame = app.model.theme.style(card.frame);
    pen.skip(card.indent);
    let mut pen = pen.take(card.width);
    pen.put(left, frame);
    pen.take_end(1).put(right, frame);
    if !card.is_last {
        pen.skip(1);
        pen.spans(&card.content.spans);
        pen.skip(1);
    }
    pen.fill(line, frame);
}

fn end(app: &App, pen: &mut Pen, line: usize) {
    let (model, theme) = (&app.model, &app.model.theme);
    let left = app
        .diff
        .outline
        .queue
        .as_ref()
        .map(|queue| queue.iter().filter(|hunk| model.needs_me(**hunk)).count());
    let (text, role) = match (line, left, &model.outcome) {
        (0, None, _) => ("There are no changes here.".into(), Role::Dim),
        (0, Some(0), _) if model.review.roster.is_working() => (
            "Nothing needs you yet. Reviewers are still at work.".into(),
            Role::Accent,
        ),
        (0, Some(0), _) => ("✓ Triage is done: no hunk needs you.".into(), Role::Clear),
        (0, Some(left), _) => (
            format!(
                "End of the queue, with {} above still open.",
                count(left, "hunk")
            ),
            Role::Accent,
        ),
        (1, Some(_), Some(outcome)) => {
            let (word, role) = signs::decision(outcome.decision, model.review.roster.is_working());
            (
                format!(
                    "{word}: {}",
                    outcome.reasons.first().map_or("", String::as_str)
                ),
                role,
            )
        }
        (2, Some(_), _) if !model.open().is_empty() => (
            format!(
                "{} without a verdict; {} goes there.",
                count(model.open().len(), "finding"),
                model.keymap.label(Action::Next)
            ),
            Role::Dim,
        ),
        (2, Some(_), _) => (
            format!(
                "{} shows all hunks, and {} all the reasons.",
                model.keymap.label(Action::Triage),
                model.keymap.label(Action::Summary)
            ),
            Role::Dim,
        ),
        _ => return,
    };
    pen.put_clipped(&format!(" {text}"), theme.style(role));
}

/// Each cell shows the worst state among the hunks that it stands for.
fn scrollbar(app: &App, buffer: &mut Buffer, area: Rect) {
    let (outline, theme, cells) = (
        &app.diff.outline,
        &app.model.theme,
        usize::from(area.height),
    );
    let (offsets, Some((first, last))) = (
        outline.offsets(),
        app.diff.visible.first().zip(app.diff.visible.last()),
    ) else {
        return;
    };
    let cell = |line: usize| {
        (line * cells / offsets.last().map_or(1, |total| *total.max(&1)))
            .min(cells.saturating_sub(1))
    };
    let mut states = vec![None; cells.max(1)];
    for (at, block) in outline
        .blocks()
        .iter()
        .enumerate()
        .filter(|_| app.model.review.run.is_some())
    {
        if let Block::Hunk(hunk) = block
            && let Some(state) = app
                .model
                .settled_state(*hunk)
                .filter(|state| *state != HunkState::Clear)
        {
            states[cell(offsets[at])..=cell(offsets[at + 1] - 1)]
                .iter_mut()
                .for_each(|worst| *worst = Some(state).max(*worst));
        }
    }
    let line = |row: &Visible, past: usize| {
        offsets[row.at.block]
            + (offsets[row.at.block + 1] - offsets[row.at.block]) * (row.at.row + past)
                / row.layout.rows.len()
    };
    let thumb = cell(line(first, 0))..=cell(line(last, 1));
    for ((at, state), row) in states.into_iter().enumerate().zip(rows(area)) {
        let sign = match (thumb.contains(&at), state) {
            (true, _) => "█",
            (false, state) => state.map_or(" ", signs::heat),
        };
        Pen::new(buffer, row).put(sign, theme.style(state.map_or(Role::Border, Role::from)));
    }
}
