//! The rows above and below the panes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use super::{Pen, signs};
use crate::cockpit::actions::Action;
use crate::cockpit::app::{App, Pane};
use crate::cockpit::model::Model;
use crate::cockpit::overlay::{Overlay, Prompt, Question};
use crate::cockpit::text::{clip, width};
use crate::cockpit::theme::Role;
use crate::model::{Charge, HunkState, ReviewerStatus, Seat, count, rounded};
use crate::review::TaskState;

/// After this many seconds without a word, a reviewer is shown as quiet.
const QUIET: i64 = 20;

pub fn header(app: &App, buffer: &mut Buffer) {
    let (model, review, theme) = (&app.model, &app.model.review, &app.model.theme);
    let span = |text: String, role: Role| Span::styled(text, theme.style(role));
    let mut pen = Pen::new(buffer, app.areas.header);
    pen.wash(theme.style(Role::Bar));
    pen.skip(1);
    let mut right = vec![Span::raw(" ")];
    right.extend(
        review
            .info
            .pull
            .as_ref()
            .and_then(|pull| pull.check_state())
            .map(|state| span(format!("CI {state} "), signs::check(state))),
    );
    if let Some(outcome) = &model.outcome {
        let mut tally = [
            HunkState::Flagged,
            HunkState::Contested,
            HunkState::Unreviewed,
            HunkState::Clear,
        ]
        .map(|state| (state, 0));
        for state in review.reviewable().map(|hunk| review.heat(hunk).state()) {
            tally
                .iter_mut()
                .filter(|(own, _)| *own == state)
                .for_each(|(_, hunks)| *hunks += 1);
        }
        for (state, hunks) in tally.into_iter().filter(|(_, hunks)| *hunks > 0) {
            let word = if pen.room() >= 130 {
                format!(" {state}")
            } else {
                String::new()
            };
            right.push(span(
                format!(" {} {hunks}{word} ", signs::state(state)),
                state.into(),
            ));
        }
        let (word, role) = signs::decision(outcome.decision, review.roster.is_working());
        right.extend([
            Span::raw(" "),
            Span::styled(format!(" {word} "), theme.style(role).bold().reversed()),
        ]);
    } else {
        let files = review.index.files();
        let (added, removed) = files.iter().fold((0, 0), |(added, removed), file| {
            (
                added + u64::from(file.added),
                removed + u64::from(file.removed),
            )
        });
        let loading = if review.info.revision.is_empty() {
            "loading… "
        } else {
            ""
        };
        right.extend([
            span(
                format!("{loading}{} ", count(files.len(), "file")),
                Role::Dim,
            ),
            span(format!("+{added} "), Role::AddedSign),
            span(format!("-{removed} "), Role::RemovedSign),
        ]);
    }
    pen.spans_at_end(&right, 0);
    let authors: Vec<&str> = review
        .info
        .author_families
        .iter()
        .map(|family| family.as_str())
        .collect();
    let by = if authors.is_empty() {
        String::new()
    } else {
        format!(" · by {}", authors.join(", "))
    };
    let scope = if review.info.title.is_empty() {
        review.info.scope.clone()
    } else {
        format!(" · {}", review.info.scope)
    };
    pen.put(
        &clip(
            &review.info.title,
            pen.room().saturating_sub(width(&scope)).max(pen.room() / 3),
        ),
        theme.style(Role::Text).bold(),
    );
    pen.put_clipped(&(scope + &by), theme.style(Role::Dim));
}

/// What the user must know about the panel, whatever else they do.
pub fn banner_text(model: &Model) -> Option<String> {
    let (review, key) = (&model.review, |action| model.keymap.label(action));
    if model.is_superseded {
        let news = if review.info.pull.is_some() {
            "There is a new push"
        } else {
            "The code has changed"
        };
        let verb = if review.run.is_some() {
            "reviews what is new"
        } else {
            "opens the new one"
        };
        return Some(format!(
            "{news}: {} {verb}. This is the revision before it.",
            key(Action::Reload)
        ));
    }
    review.run.as_ref()?;
    if review.scripted {
        Some("DEMO: the voters are scripted. No model runs, and nothing is kept.".into())
    } else if !review.roster.seated().any(|seat| seat.voter) {
        Some(format!(
            "No voter: `swisscheese doctor` tells how to add one. {} plays a demo.",
            key(Action::Demo)
        ))
    } else if let Some(limit) = review.roster.stopped().map(|(_, limit)| limit).min() {
        let run = Charge {
            tokens: review.policy.run_tokens,
            usd: review.policy.run_usd,
        };
        Some(match limit.measure(run).filter(|_| limit.is_of_run()) {
            Some(cap) => format!(
                "The cap of {} left work undone. {} raises it and goes on.",
                limit.show(cap),
                key(Action::RaiseCap)
            ),
            None => format!("The budget {limit} left work undone. It is set in config.toml."),
        })
    } else if let Some(since) = crate::report::since(review) {
        let view = if model.filter.only_changes {
            "shows all"
        } else {
            "shows only the changes"
        };
        Some(format!("{} {view}. {since}", key(Action::Changes)))
    } else {
        let is_short = review.independent_families(review.roster.seated()) < review.policy.quorum;
        is_short.then(|| {
            format!(
                "This panel has too few model families to approve. {} says more.",
                key(Action::Summary)
            )
        })
    }
}

pub fn banner(app: &App, buffer: &mut Buffer) {
    let mut pen = Pen::new(buffer, app.areas.banner);
    pen.wash(app.model.theme.style(Role::Bar));
    pen.put_clipped(
        &format!(" {}", banner_text(&app.model).unwrap_or_default()),
        app.model.theme.style(Role::Key),
    );
}

pub fn status(app: &App, buffer: &mut Buffer) {
    let (review, theme) = (&app.model.review, &app.model.theme);
    let mut pen = Pen::new(buffer, app.areas.status);
    pen.wash(theme.style(Role::Bar));
    if review.run.is_none() {
        return pen.put(" seating the panel…", theme.style(Role::Dim));
    }
    let seats = &review.roster.seats;
    let least: usize = seats.iter().map(|seat| seat.name.as_str().len() + 4).sum();
    let warnings = Some(review.warnings.len()).filter(|warnings| *warnings > 0 && !review.scripted);
    let spent = format!(
        " {} of {} tokens ",
        rounded(review.roster.charged),
        rounded(review.policy.run_tokens)
    );
    pen.spans_at_end(&[Span::styled(spent, theme.style(Role::Dim))], least + 24);
    pen.spans_at_end(
        &[Span::styled(
            warnings
                .map(|n| {
                    format!(
                        " {} ({}) ",
                        count(n, "notice"),
                        app.model.keymap.label(Action::Summary)
                    )
                })
                .unwrap_or_default(),
            theme.style(Role::Warning),
        )],
        least,
    );
    // The room is shared out so that short details are whole, and long ones are cut alike.
    let details: Vec<String> = seats.iter().map(|seat| detail(app, seat)).collect();
    let spare = pen.room().saturating_sub(least);
    let share = (0..=spare.min(120))
        .rev()
        .find(|share| {
            details
                .iter()
                .map(|detail| width(detail).min(*share))
                .sum::<usize>()
                <= spare
        })
        .unwrap_or(0);
    for (seat, detail) in seats.iter().zip(details) {
        let status = review.roster.status(seat).0;
        let (sign, role) = signs::status(status, app.now);
        let is_trouble = matches!(status, ReviewerStatus::Failed | ReviewerStatus::OverBudget);
        pen.put(&format!(" {sign} "), theme.style(role));
        pen.put(seat.name.as_str(), theme.style(Role::Text));
        pen.put(
            &clip(&detail, if share > 3 { share } else { 0 }),
            theme.style(if is_trouble { role } else { Role::Dim }),
        );
        pen.skip(1);
    }
}

fn detail(app: &App, seat: &Seat) -> String {
    let roster = &app.model.review.roster;
    let (work, tasks) = (
        roster.work(&seat.name),
        roster.tasks_of(&seat.name).map(|(_, task)| &task.state),
    );
    let seconds = |until: Option<i64>| match work
        .and_then(|work| Some((until? - work.started?).max(0) / 1000))
    {
        Some(seconds @ 60..) => format!(" {}m{:02}s", seconds / 60, seconds % 60),
        Some(seconds) if seat.voter => format!(" {seconds}s"),
        _ => String::new(),
    };
    match roster.status(seat) {
        (ReviewerStatus::Running, _)
            if !tasks.clone().any(|state| *state == TaskState::Running) =>
        {
            " waiting".into()
        }
        (ReviewerStatus::Running, _) => {
            let (ended, all) = (
                tasks.clone().filter(|state| !state.is_open()).count(),
                tasks.count(),
            );
            let pulse = app.pulses.get(&seat.name);
            let heard = pulse
                .map(|pulse| pulse.heard)
                .max(work.and_then(|work| work.started))
                .unwrap_or(app.now);
            let quiet = Some((app.now - heard) / 1000)
                .filter(|quiet| *quiet >= QUIET)
                .map(|quiet| format!(" quiet for {quiet}s"));
            let batches = if all > 1 {
                format!(" {ended}/{all}")
            } else {
                String::new()
            };
            format!(
                "{}{batches}{}{}",
                seconds(Some(app.now)),
                quiet.unwrap_or_default(),
                pulse
                    .map(|pulse| format!(" {}", pulse.doing))
                    .unwrap_or_default()
                    .trim_end()
            )
        }
        (ReviewerStatus::Done, _) => {
            let tokens = work
                .map(|work| work.usage.weighted())
                .filter(|tokens| *tokens > 0);
            seconds(work.and_then(|work| work.ended))
                + &tokens
                    .map(|tokens| format!(" {}", rounded(tokens)))
                    .unwrap_or_default()
        }
        (ReviewerStatus::Benched, _) => " benched".into(),
        (_, why) => format!(" {}", why.unwrap_or_default()),
    }
}

/// A question, a notice, or the keys that matter where the focus is.
pub fn bottom(app: &App, buffer: &mut Buffer) {
    let (theme, area) = (&app.model.theme, app.areas.bottom.intersection(buffer.area));
    let mut pen = Pen::new(buffer, area);
    if let Some(Overlay::Prompt(Prompt { field, question })) = app.overlays.last() {
        let label = match question {
            Question::Search(_) => " /",
            Question::Reason(..) => " Reason: ",
            Question::Debate(_) => " Enter starts the debate. Your question, if any: ",
        };
        pen.put(label, theme.style(Role::Accent));
        pen.spans_at_end(
            &[Span::styled(
                if app.notice.is_some() {
                    "no match "
                } else {
                    ""
                },
                theme.style(Role::Warning),
            )],
            10,
        );
        let room = pen.room() as u16;
        return field.0.render(
            Rect {
                x: area.x + label.len() as u16,
                width: room,
                ..area
            }
            .intersection(area),
            buffer,
        );
    }
    if let Some((text, role)) = &app.notice {
        return pen.put_clipped(&format!(" {text}"), theme.style(*role));
    }
    let hint = |(key, what): &(String, &str)| {
        [
            Span::styled(format!(" {key}"), theme.style(Role::Key)),
            Span::styled(format!(" {what} "), theme.style(Role::Dim)),
        ]
    };
    if app.overlays.is_empty() {
        pen.spans_at_end(&hint(&(app.model.keymap.label(Action::Help), "help")), 0);
    }
    for spans in hints(app).iter().map(hint) {
        if spans.iter().map(|span| width(&span.content)).sum::<usize>() <= pen.room() {
            pen.spans(&spans);
        }
    }
}

fn hints(app: &App) -> Vec<(String, &'static str)> {
    use Action::*;
    let fixed = |hints: &[(&str, &'static str)]| {
        hints
            .iter()
            .map(|(key, what)| ((*key).to_owned(), *what))
            .collect()
    };
    let in_triage = app.diff.outline.queue.is_some();
    let hints: &[(Action, &str)] = match app.overlays.last() {
        Some(Overlay::Page(page)) => return page.hints.clone(),
        Some(Overlay::Editor(_)) => {
            return fixed(&[(
                "Esc",
                "done; it is saved as you type, and an empty text is deleted",
            )]);
        }
        Some(_) => return fixed(&[("↑↓", "select"), ("Enter", "choose"), ("Esc", "cancel")]),
        None if app.search.is_some() => &[
            (Next, "next match"),
            (Previous, "previous"),
            (Back, "end the search"),
        ],
        None if app.diff.selection.is_some() => &[
            (Down, "extend"),
            (Comment, "comment"),
            (Copy, "copy"),
            (Back, "cancel"),
        ],
        None if app.focus == Pane::Hunks => &[
            (Left, "fold"),
            (Right, "unfold"),
            (Open, "to the diff"),
            (FileSeen, "file seen"),
            (Files, "find a file"),
        ],
        None if app.selected.is_some() => &[
            (Accept, "accept"),
            (Dismiss, "dismiss"),
            (FalsePositive, "false positive"),
            (Next, "next"),
            (Open, "in full"),
            (Undo, "undo"),
            (Triage, if in_triage { "all hunks" } else { "triage" }),
            (
                Comment,
                if app.is_on_a_finding() {
                    "note"
                } else {
                    "comment"
                },
            ),
            (Debate, "debate"),
            (Severity, "severity"),
            (Filter, "filter"),
        ],
        None if in_triage && app.diff.file(&app.model).is_none() => &[
            (Triage, "all hunks"),
            (Summary, "reasons"),
            (Undo, "undo"),
            (Quit, "quit"),
        ],
        None if in_triage => &[
            (HunkSeen, "seen"),
            (NextHunk, "next hunk"),
            (Comment, "comment"),
            (Context, "context"),
            (Triage, "all hunks"),
        ],
        None if app.model.review.run.is_none() => &[
            (NextHunk, "hunk"),
            (NextFile, "file"),
            (Search, "search"),
            (SideBySide, "side by side"),
            (Context, "context"),
            (Comment, "comment"),
            (Rerun, "review"),
            (Quit, "quit"),
        ],
        None => &[
            (Next, "next finding"),
            (Triage, "triage"),
            (NextHunk, "hunk"),
            (Search, "search"),
            (Quit, "quit"),
            (SideBySide, "side by side"),
            (Comment, "comment"),
            (FileSeen, "seen"),
            (NextPane, "pane"),
            (Summary, "summary"),
            (Log, "logs"),
            (Commands, "commands"),
        ],
    };
    hints
        .iter()
        .map(|(action, what)| (app.model.keymap.label(*action), *what))
        .collect()
}
