//! The overview of a change: what it is for, its chapters, and what to look at first.
//!
//! The short form heads the diff. It has a fixed height, so that a summary which arrives late
//! moves nothing. The page that `i` opens has all of it.

use ratatui::text::{Line, Span};

use crate::change::Chapter;
use crate::cockpit::actions::Action;
use crate::cockpit::render::text::{file_name, spans_width};
use crate::cockpit::render::{TextBuilder, markdown, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{ChapterTotals, HeatLevel, ViewModel};
use crate::model::{ChangeSummary, ChapterSummary, pluralize};

/// How many files, findings or threads a list names before it counts the rest.
const MAX_LISTED: usize = 5;

/// The overview that heads the diff: one row of chapters, and `text_rows` rows on the intent.
pub fn short(model: &ViewModel, width: usize, text_rows: usize) -> Vec<Line<'static>> {
    let theme = &model.theme;
    let mut lines = vec![chapter_row(model, width)];
    let description = model
        .review
        .info
        .pull
        .as_ref()
        .map(|pull| pull.description.trim());
    let has_description = description.is_some_and(|text| !text.is_empty());
    if !has_description && !model.expects_summary && model.review.summary.is_none() {
        return lines;
    }

    let mut text = match (&model.review.summary, description) {
        (Some(summary), _) => {
            let label = format!("{}:", label(summary));
            markdown::labelled(theme, &label, &summary.text, width, Role::Text)
        }
        (None, Some(description)) if has_description => {
            markdown::lines(theme, description, width, Role::Dim)
        }
        (None, _) => {
            let mut out = TextBuilder::new(theme, width);
            out.text(&largest_files(model), Role::Dim);
            out.lines
        }
    };
    text.retain(|line| line.width() > 0);
    if text.len() > text_rows {
        text[text_rows - 1].push_span(theme.span("…", Role::Dim));
    }
    text.truncate(text_rows);
    if model.expects_summary {
        text.resize(text_rows, Line::default());
    }
    lines.extend(text);
    lines
}

/// Says whose words a summary is, so that nobody takes it for the author's or for a finding.
fn label(summary: &ChangeSummary) -> String {
    format!("AI summary by {}", summary.reviewer)
}

/// Such as "█ Code 5 · ─ Tests 3 · ─ Docs 25 files   i more".
fn chapter_row(model: &ViewModel, width: usize) -> Line<'static> {
    let theme = &model.theme;
    if !model.is_loaded() {
        return theme.span("Loading the change…", Role::Dim).into();
    }

    let mut spans = Vec::new();
    for (chapter, totals) in &model.totals.chapters {
        if !spans.is_empty() {
            spans.push(theme.span("   ", Role::Dim));
        }
        spans.push(theme.span(chapter.title(), Role::Heading));
        spans.push(theme.span(format!(" {}", totals.positions.len()), Role::Text));
        spans.extend(problem_sign(model, totals.heat));
    }
    let hint = [
        theme.span(
            format!("   {}", model.keymap.label(Action::Summary)),
            Role::Key,
        ),
        theme.span(" overview", Role::Dim),
    ];
    if spans_width(&spans) + spans_width(&hint) <= width {
        spans.extend(hint);
    }
    spans.into()
}

fn problem_sign(model: &ViewModel, heat: HeatLevel) -> Option<Span<'static>> {
    let state = heat.state()?;
    Some(model.theme.span(format!(" {}", signs::state(state)), state))
}

/// Says where most of the change is, for when nothing describes it.
fn largest_files(model: &ViewModel) -> String {
    let Some(first) = model.totals.chapters.keys().next() else {
        return String::new();
    };
    let mut files = Vec::new();
    for &number in model.order.files() {
        if model.is_loaded() && model.order.chapter(number) == *first {
            files.push(&model.review.index.files()[number]);
        }
    }
    files.sort_by_key(|file| std::cmp::Reverse(file.added + file.removed));

    let mut names = Vec::new();
    for file in files.iter().take(MAX_LISTED) {
        names.push(format!(
            "{} +{} -{}",
            file_name(&file.path),
            file.added,
            file.removed
        ));
    }
    if names.is_empty() {
        return String::new();
    }
    format!("Most changed: {}", names.join(", "))
}

/// What the model has said about the files of `chapter`. It may have grouped them in its own way.
pub fn chapter_summaries(model: &ViewModel, chapter: Chapter) -> Vec<&ChapterSummary> {
    let Some(summary) = &model.review.summary else {
        return Vec::new();
    };
    let files = model.review.index.files();
    let chapter_of = |part: &ChapterSummary| {
        let is_named = |file: &&usize| part.paths.contains(&files[**file].path);
        let first = model.order.files().iter().find(is_named)?;
        Some(model.order.chapter(*first))
    };
    summary
        .chapters
        .iter()
        .filter(|part| chapter_of(part) == Some(chapter))
        .collect()
}

/// Such as "5 files +120 -30".
pub fn chapter_size(model: &ViewModel, totals: &ChapterTotals) -> [Span<'static>; 3] {
    let theme = &model.theme;
    [
        theme.span(
            format!(" {}", pluralize(totals.positions.len(), "file")),
            Role::Dim,
        ),
        theme.span(format!(" +{}", totals.added), Role::AddedSign),
        theme.span(format!(" -{}", totals.removed), Role::RemovedSign),
    ]
}

/// The title, CI and the model's summary.
pub fn write_intent(out: &mut TextBuilder, model: &ViewModel) {
    let info = &model.review.info;
    out.bold_text(&info.title);
    out.text(&info.scope, Role::Dim);
    if let Some(pull) = &info.pull {
        let role = pull.check_state().map_or(Role::Dim, signs::check);
        out.item(out.span("CI ", Role::Dim), &pull.check_summary(), role);
    }
    if let Some(summary) = &model.review.summary {
        out.heading(&label(summary));
        out.markdown(0, &summary.text, Role::Text);
    }
}

/// The chapters, the worst findings, the open threads and the author's description.
pub fn write_contents(out: &mut TextBuilder, model: &ViewModel) {
    write_chapters(out, model);
    write_worst_findings(out, model);
    if let Some(pull) = &model.review.info.pull {
        write_open_threads(out, model);
        if !pull.description.trim().is_empty() {
            out.heading(&format!("Description by {}", pull.summary.author));
            out.markdown(0, &pull.description, Role::Text);
        }
    }
}

fn write_chapters(out: &mut TextBuilder, model: &ViewModel) {
    if !model.totals.chapters.is_empty() {
        out.heading("Chapters, in reading order");
    }
    for (chapter, totals) in &model.totals.chapters {
        let mut spans = vec![out.span(format!("{:10}", chapter.title()), Role::Heading)];
        spans.extend(chapter_size(model, totals));
        if let Some(state) = totals.heat.state() {
            spans.push(out.span(format!("  {} {state}", signs::state(state)), state));
        }
        out.line(spans);
        for part in chapter_summaries(model, *chapter) {
            out.labelled_markdown(2, "AI:", &part.text, Role::Text);
        }
    }
}

fn write_worst_findings(out: &mut TextBuilder, model: &ViewModel) {
    let mut findings = model.review.findings.ranked();
    findings.retain(|finding| finding.is_outstanding());
    if !findings.is_empty() {
        out.heading("Worst findings");
    }
    for finding in findings.iter().take(MAX_LISTED) {
        let details = finding.details();
        let sign = out.span(
            format!("{} ", signs::severity(finding.severity)),
            finding.severity,
        );
        out.item(sign, &details.place.to_string(), Role::Dim);
        out.sentence("  ".into(), &details.claim, Role::Text);
    }
    write_rest_count(out, findings.len());
}

fn write_open_threads(out: &mut TextBuilder, model: &ViewModel) {
    let threads = model.open_threads();
    let mut open: Vec<_> = threads
        .map(|thread| (thread, model.awaits_answer(thread)))
        .collect();
    open.sort_by_key(|(_, waits)| !waits);

    if !open.is_empty() {
        out.heading("Open threads");
    }
    for (thread, waits) in open.iter().take(MAX_LISTED) {
        let author = thread.posts.first().map_or("", |post| &post.author.name);
        let note = if *waits { ", waits for you" } else { "" };
        let text = format!("{} by {author}{note}", super::thread::subject(thread));
        out.item(out.span("» ", Role::Heading), &text, Role::Text);
    }
    write_rest_count(out, open.len());
}

fn write_rest_count(out: &mut TextBuilder, total: usize) {
    if total > MAX_LISTED {
        out.indented(2, &format!("and {} more", total - MAX_LISTED), Role::Dim);
    }
}
