//! The right pane: the findings, worst first, and under them the selected one or else the state of
//! the review.

use ratatui::buffer::Buffer;
use ratatui::text::Span;

use super::{Pen, rows, signs, title};
use crate::cockpit::actions::Action;
use crate::cockpit::app::{App, Pane};
use crate::cockpit::model::{Entry, Model};
use crate::cockpit::overlay::Writer;
use crate::cockpit::text::clip_start;
use crate::cockpit::theme::Role;
use crate::model::{FindingId, FindingState};

/// "3 open · 2 marked · 1 hidden".
pub fn counts(model: &Model) -> String {
    let open = model.open();
    let rest = model
        .listed
        .iter()
        .enumerate()
        .filter(|(at, _)| open.binary_search(at).is_err());
    let is_fixed = |id| {
        model
            .review
            .findings
            .get(id)
            .is_some_and(|finding| finding.fixed.is_some())
    };
    let (fixed, marked) = (
        rest.clone().filter(|(_, id)| is_fixed(id)).count(),
        rest.filter(|(_, id)| !is_fixed(id) && model.mark(id).is_some())
            .count(),
    );
    let open = open.len();
    let muted = model
        .review
        .findings
        .all()
        .filter(|finding| finding.muted.is_some() && !model.shows(finding))
        .count();
    let counts = [
        (open, "open"),
        (marked, "marked"),
        (fixed, "fixed"),
        (model.listed.len() - open - marked - fixed, "set aside"),
        (muted, "muted"),
        (model.hidden() - muted, "hidden"),
    ];
    counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"))
        .collect::<Vec<_>>()
        .join(" · ")
}

pub fn draw(app: &App, buffer: &mut Buffer) {
    let (area, model, theme) = (app.areas.findings, &app.model, &app.model.theme);
    if area.is_empty() {
        return;
    }
    title(app, buffer, area, Pane::Findings, "Findings").spans_at_end(
        &[Span::styled(
            format!("{} ", counts(model)),
            theme.style(Role::Dim),
        )],
        0,
    );
    let mut free = rows(area).skip(1);
    let shown = model
        .listed
        .iter()
        .skip(app.list_top)
        .take(app.areas.list_entries());
    for (line, id) in shown.clone().flat_map(|id| [(0, id), (1, id)]) {
        free.next()
            .into_iter()
            .for_each(|row| entry(app, &mut Pen::new(buffer, row), id, line));
    }
    if let Some(row) = free.next() {
        let mut notes = model.filter.facets();
        notes.extend(
            Some(model.listed.len() - shown.len())
                .filter(|more| *more > 0)
                .map(|more| format!("{more} more")),
        );
        notes.extend(
            (model.hidden() > 0)
                .then(|| format!("{} shows hidden", model.keymap.label(Action::ShowAll))),
        );
        let mut pen = Pen::new(buffer, row);
        pen.put_clipped(
            &notes
                .iter()
                .map(|note| format!(" {note} "))
                .collect::<String>(),
            theme.style(Role::Dim),
        );
        pen.fill("─", theme.style(Role::Border));
    }
    let mut writer = Writer::new(theme, usize::from(area.width.saturating_sub(2)));
    match app.selected.as_ref().and_then(|id| model.entry(id)) {
        Some(entry) => writer.entry(model, entry, false),
        None if app.is_starting => {}
        None => writer.summary(model),
    }
    for (line, row) in writer.lines.iter().zip(free) {
        let mut pen = Pen::new(buffer, row);
        pen.skip(1);
        pen.spans(&line.spans);
    }
}

fn entry(app: &App, pen: &mut Pen, id: &FindingId, line: usize) {
    let (model, theme, mark) = (&app.model, &app.model.theme, app.model.mark(id));
    let (severity, claim, place, support) = match model.entry(id) {
        Some(Entry::Finding(finding)) => {
            let (place, name) = (
                &finding.said().place,
                finding
                    .said()
                    .place
                    .path
                    .rsplit('/')
                    .next()
                    .unwrap_or_default(),
            );
            let support = format!(" {} ", "●".repeat(finding.backers.len().min(6)));
            let support = if finding.state() == FindingState::Open {
                support
            } else {
                format!(" {} ", finding.state())
            };
            let place = if place.is_whole_file() {
                name.to_owned()
            } else {
                format!("{name}:{}", place.line_start)
            };
            (
                finding.severity,
                finding.said().claim.as_str(),
                place,
                support,
            )
        }
        Some(Entry::Rejected(it)) => (
            it.fault.severity,
            it.fault.claim().unwrap_or(&it.fault.reason),
            "rejected".into(),
            " ".into(),
        ),
        None => return,
    };
    if app.selected.as_ref() == Some(id) {
        pen.wash(theme.style(if app.focus == Pane::Findings {
            Role::Selection
        } else {
            Role::Bar
        }));
        pen.put("▌", theme.style(Role::Accent));
    } else {
        pen.skip(1);
    }
    if line == 0 {
        pen.spans_at_end(
            &[Span::styled(
                support,
                theme.style(if mark.is_some() {
                    Role::Dim
                } else {
                    severity.into()
                }),
            )],
            0,
        );
        pen.spans(&signs::verdict(theme, severity, mark)[..1]);
        pen.skip(1);
        pen.put(&clip_start(&place, pen.room()), theme.style(Role::Dim));
        let finding = model
            .review
            .findings
            .get(id)
            .filter(|finding| finding.fixed.is_none() && finding.is_news);
        pen.spans(&Vec::from_iter(
            finding.and_then(|finding| signs::course(model, finding)),
        ));
    } else {
        pen.skip(2);
        pen.take_end(1);
        pen.put_clipped(
            claim.lines().next().unwrap_or_default(),
            theme.style(if mark.is_some() {
                Role::Dim
            } else {
                Role::Text
            }),
        );
    }
}
