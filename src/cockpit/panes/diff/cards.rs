//! Cards: findings, comments and threads as boxes under the lines that they are about.

use std::collections::HashMap;
use std::rc::Rc;

use ratatui::text::{Line, Span};

use crate::cockpit::details;
use crate::cockpit::render::text::{clip, paragraphs, spans_width};
use crate::cockpit::render::{markdown, signs};
use crate::cockpit::theme::{Role, Theme};
use crate::cockpit::view_model::{PlacedThread, ViewModel};
use crate::model::{
    Attachment, CommentId, Finding, FindingId, FindingState, OtherReport, Place, Position,
    PostablePart, ReviewerName, ThreadKey, Vote,
};
use crate::review::{PlacedComment, covers_finding};

const MAX_WIDTH: usize = 96;
/// The limit for each text in a card. Enter shows the rest.
const MAX_TEXT_ROWS: usize = 6;
const MAX_CLAIM_ROWS: usize = 3;
const MAX_EVIDENCE_ROWS: usize = 2;

/// What a card shows.
#[derive(Clone, Debug, PartialEq)]
pub enum CardId {
    Finding(FindingId),
    /// A pointer to a finding whose card is at another of its places. It takes no mark.
    OtherPlace(FindingId),
    Comment(CommentId),
    Thread(ThreadKey),
}

/// One row of a card.
pub struct CardRow {
    pub id: CardId,
    pub is_first: bool,
    pub is_last: bool,
    /// The further place or claim of a finding whose last row this is.
    pub ends_report: Option<Rc<OtherReport>>,
    pub content: Line<'static>,
    pub border: Role,
    pub indent: usize,
    pub width: usize,
}

/// The part of a row that cards may use.
#[derive(Clone, Copy)]
pub struct CardSpace {
    indent: usize,
    available: usize,
}

impl CardSpace {
    pub fn new(row_width: usize, indent: usize) -> Self {
        Self {
            indent,
            available: row_width.saturating_sub(indent),
        }
    }

    fn card_width(self) -> usize {
        self.available.saturating_sub(1).min(MAX_WIDTH)
    }

    fn text_width(self) -> usize {
        self.card_width().saturating_sub(4).max(8)
    }
}

/// The cards in a hunk, each with the lines that it is about.
pub fn of_hunk(model: &ViewModel, hunk: usize, space: CardSpace) -> Vec<(Place, Vec<CardRow>)> {
    let shown = model.shown();
    let file = shown.index.file_number(hunk);
    let mut cards = Vec::new();
    for finding in shown.findings_shown_in(hunk) {
        let place = shown.place_of(finding).clone();
        cards.push((place, finding_card(model, finding, space)));
    }
    cards.extend(pointers_in(model, hunk, space));
    for (placed, card) in shown.threads(file) {
        if card.hunk == Some(hunk) {
            cards.push((card.place, thread_card(model, &placed, space)));
        }
    }
    for (placed, card) in shown.comments(file) {
        if card.hunk == Some(hunk) {
            cards.push((card.place, comment_card(model, placed, space)));
        }
    }
    cards
}

/// The threads and comments whose line is not in the diff. They go under their file's header.
pub fn of_file(model: &ViewModel, file: usize, space: CardSpace) -> Vec<CardRow> {
    let shown = model.shown();
    let mut rows = Vec::new();
    for (placed, card) in shown.threads(file) {
        if card.hunk.is_none() {
            rows.extend(thread_card(model, &placed, space));
        }
    }
    for (placed, card) in shown.comments(file) {
        if card.hunk.is_none() {
            rows.extend(comment_card(model, placed, space));
        }
    }
    rows
}

fn finding_card(model: &ViewModel, finding: &Finding, space: CardSpace) -> Vec<CardRow> {
    let theme = &model.theme;
    let mut title = signs::severity_and_mark(theme, finding.severity, finding.mark);
    title.extend(signs::proof_label(theme, finding));
    title.push(theme.span(format!(" · {}", finding.details().category), Role::Dim));
    // A mark covers every place, and the rows that name them may be below the edge of the screen.
    let place_count = finding.places().len();
    if place_count > 1 {
        title.push(theme.span(format!(" · {place_count} places"), Role::Text));
    }
    title.extend(signs::history(model, finding));
    if details::proof::has_tested_fix(model, finding) {
        title.push(theme.span(" · tested fix", Role::Clear));
    } else if model.review.best_suggestion(finding).is_some() {
        title.push(theme.span(" · has a fix", Role::Clear));
    }

    let is_dimmed = finding.mark.is_some_and(|mark| !mark.is_acceptance())
        || finding.state() != FindingState::Open;
    let border = if is_dimmed {
        Role::Border
    } else {
        finding.severity.into()
    };
    let claim_role = if is_dimmed { Role::Dim } else { Role::Text };

    let mut card = CardBuilder::new(theme, space, title);
    card.claim(&finding.details().claim, claim_role);
    if !is_dimmed {
        card.markdown(&finding.details().evidence, Role::Dim, MAX_EVIDENCE_ROWS);
        for (text, role) in details::proof::remarks(finding) {
            let rows = markdown::sentence(theme, &text, space.text_width() - 1, role);
            card.first_rows(rows, MAX_EVIDENCE_ROWS);
        }
    }
    add_other_reports(&mut card, finding, claim_role);
    if let Some(reason) = &finding.mute_reason {
        card.text(&format!("Muted as {reason}"), Role::Dim);
    }
    if let Some(reason) = model.why_reopened(finding) {
        card.text(&reason, Role::Warning);
    }
    if let Some(note) = model.review.joined_notes(finding) {
        card.text(&format!("✎ {note}"), Role::Comment);
    }
    add_debate(&mut card, model, finding);
    card.footer = for_and_against(model, finding, space.text_width());
    card.finish(CardId::Finding(finding.id.clone()), border)
}

/// A small card at each place in `hunk` of a finding that has its own card elsewhere.
fn pointers_in(model: &ViewModel, hunk: usize, space: CardSpace) -> Vec<(Place, Vec<CardRow>)> {
    let theme = &model.theme;
    let shown = model.shown();
    let mut findings = shown.findings_on(hunk);
    findings.retain(|finding| model.shows(finding));

    let mut cards = Vec::new();
    for finding in findings {
        for source in &finding.source_at_each_place()[1..] {
            let Some((its_hunk, place)) = shown.locate_report(&source.details) else {
                continue;
            };
            // A commit that lacks the finding's first place has its card at a further one.
            if its_hunk != hunk || place == *shown.place_of(finding) {
                continue;
            }
            let mut title = signs::severity_and_mark(theme, finding.severity, finding.mark);
            let pointer = format!(" · part of the finding at {}", finding.details().place);
            title.push(theme.span(pointer, Role::Dim));
            let mut card = CardBuilder::new(theme, space, title);
            card.claim(&source.details.claim, Role::Dim);
            let rows = card.finish(CardId::OtherPlace(finding.id.clone()), Role::Border);
            cards.push((place, rows));
        }
    }
    cards
}

/// Adds every further place and claim of a merged finding, since a mark covers them all.
fn add_other_reports(card: &mut CardBuilder, finding: &Finding, role: Role) {
    for other in finding.other_reports() {
        // A long path must not push the claim off the card.
        if other.place.is_some() {
            card.text(&format!("{}:", other.label()), Role::Dim);
            card.claim(&other.claim, role);
        } else {
            card.claim(&other.to_string(), role);
        }
        card.report_ends.insert(card.lines.len() - 1, other);
    }
}

/// Each model family's position on a finding, such as "● codex ● claude+claude-2 ○ gemini". If the
/// names do not fit in `width`, only the signs are shown.
fn for_and_against(model: &ViewModel, finding: &Finding, width: usize) -> Line<'static> {
    let review = &model.review;
    let mut positions = Vec::new();
    for name in finding.supporters.keys() {
        positions.push((Vote::Flagged, name));
    }
    let votes = model
        .hunk_of(finding)
        .map_or(&[][..], |hunk| &review.heat(hunk).votes);
    for (panelist, vote) in review.panel.active_panelists().zip(votes) {
        let name = &panelist.name;
        if !panelist.is_voter
            || review
                .panel
                .shares_opinion(panelist, finding.supporters.keys())
        {
            continue;
        }
        let position = match vote {
            _ if has_challenged(model, finding, name) => Vote::Cleared,
            // It flags something else in this hunk, and has said nothing about this finding.
            Vote::Flagged => Vote::Abstained,
            vote => *vote,
        };
        if position != Vote::Abstained || covers_finding(panelist, finding) {
            positions.push((position, name));
        }
    }

    let mut with_names = Vec::new();
    let mut signs_only = Vec::new();
    for (vote, name) in by_model_family(model, positions) {
        let (sign, role) = signs::vote(vote);
        let gap = if with_names.is_empty() { "" } else { "  " };
        with_names.push(model.theme.span(format!("{gap}{sign}"), role));
        with_names.push(model.theme.span(format!(" {name}"), Role::Dim));
        signs_only.push(model.theme.span(sign, role));
    }
    if spans_width(&with_names) <= width {
        with_names.into()
    } else {
        signs_only.into()
    }
}

/// Joins the positions of each model family's reviewers, which are not independent.
fn by_model_family(
    model: &ViewModel,
    positions: Vec<(Vote, &ReviewerName)>,
) -> Vec<(Vote, String)> {
    let mut opinions = Vec::new();
    let mut joined: Vec<(Vote, String)> = Vec::new();
    for (vote, name) in positions {
        let opinion = model.review.panel.opinion_of(name);
        if let Some(index) = opinions.iter().position(|known| *known == opinion) {
            let (so_far, names) = &mut joined[index];
            *so_far = so_far.combined_with(vote);
            *names += &format!("+{name}");
        } else {
            opinions.push(opinion);
            joined.push((vote, name.to_string()));
        }
    }
    joined
}

/// Whether a reviewer's last word in the debate on a finding is against it.
fn has_challenged(model: &ViewModel, finding: &Finding, reviewer: &ReviewerName) -> bool {
    let debate = model.review.debate_of(finding);
    let last = debate.and_then(|debate| {
        debate
            .messages()
            .rfind(|message| message.reviewer == *reviewer && !message.is_check)
    });
    last.is_some_and(|message| message.stance.position == Some(Position::Challenge))
}

/// Adds each debater's last message on one line, and the outcome. Enter shows every round.
fn add_debate(card: &mut CardBuilder, model: &ViewModel, finding: &Finding) {
    let Some(debate) = model.review.debate_of(finding) else {
        return;
    };
    let Some(trade_off) = model.review.trade_off(finding) else {
        return;
    };

    for name in &debate.debaters {
        let last = debate
            .messages()
            .rfind(|message| message.reviewer == *name && message.round > 0);
        if let Some(message) = last {
            let (sign, _) = signs::debate_message(message);
            let verb = message.verb(finding.is_from(name));
            let label = if message.is_check {
                format!("§ {name}, as sceptic, {verb}: ")
            } else {
                format!("{sign} {name} {verb}: ")
            };
            let mut spans = vec![card.theme.span(label, Role::Dim)];
            spans.extend(markdown::one_line(
                card.theme,
                &message.stance.argument,
                Role::Dim,
            ));
            card.lines.push(spans.into());
        }
    }
    if trade_off.is_worth_listing() {
        card.text(
            &format!("§ {}", trade_off.outcome),
            signs::debate_outcome(trade_off.state),
        );
    }
}

/// A resolved thread takes one line. Any other shows its first post and its last.
fn thread_card(model: &ViewModel, placed: &PlacedThread, space: CardSpace) -> Vec<CardRow> {
    let theme = &model.theme;
    let thread = placed.thread;
    let Some(first) = thread.posts.first() else {
        return Vec::new();
    };
    let is_closed = thread.is_resolved;
    let author_role = if is_closed { Role::Dim } else { Role::Heading };
    let mut title = vec![
        theme.span(format!("» {}", first.author.name), author_role),
        theme.span(details::thread::status_suffix(thread), Role::Dim),
    ];
    if placed.hunk.is_none() && thread.attachment == Attachment::Lines {
        title.push(theme.span(format!(" · at line {}", thread.place.line_end), Role::Dim));
    }
    let drafts = &model.review.annotations.drafts;
    if model.awaits_answer(thread) && !drafts.has_unsent_answer(thread) {
        title.push(theme.span(" · waits for you", Role::Key));
    }
    let resolution = details::thread::resolution_suffix(&model.review, thread);
    title.push(theme.span(resolution, Role::Comment));

    let mut card = CardBuilder::new(theme, space, title);
    let repeats_finding = thread.ours.is_some() || thread.is_bot_finding;
    if is_closed || repeats_finding {
        card.markdown(&first.text, Role::Dim, 1);
    } else {
        card.markdown(&first.text, Role::Text, MAX_TEXT_ROWS);
    }
    if !is_closed && let [_, .., last] = &thread.posts[..] {
        card.text(&format!("» {}", last.author.name), Role::Heading);
        card.markdown(&last.text, Role::Comment, MAX_TEXT_ROWS);
    }
    if let Some(draft) = drafts.unsent_reply(thread) {
        card.text(details::thread::DRAFT_HEADING, Role::Comment);
        card.text(draft.text(), Role::Text);
    }
    card.finish(CardId::Thread(thread.key()), Role::Border)
}

fn comment_card(model: &ViewModel, placed: &PlacedComment, space: CardSpace) -> Vec<CardRow> {
    let theme = &model.theme;
    let Place {
        line_start,
        line_end,
        ..
    } = placed.place;
    let location = match placed.hunk {
        None if !placed.is_outdated => " · on the whole file".into(),
        None if placed.place.is_whole_file() => " · outdated".into(),
        None => format!(" · outdated, was at line {line_end}"),
        Some(_) if line_start < line_end => format!(" · lines {line_start}-{line_end}"),
        Some(_) => String::new(),
    };
    let mut title = vec![
        theme.span(format!("✎ {}", placed.author), Role::Comment),
        theme.span(location, Role::Dim),
    ];
    let part = PostablePart::Comment(placed.comment.id.clone());
    if model
        .review
        .annotations
        .drafts
        .was_sent(&part, &placed.comment.text)
    {
        title.push(theme.span(" · posted", Role::Dim));
    }
    if model.review.is_bug(&placed.comment) {
        title.push(theme.span(" · a bug", Role::Critical));
    }

    let mut card = CardBuilder::new(theme, space, title);
    card.text(&placed.comment.text, Role::Text);
    card.finish(CardId::Comment(placed.comment.id.clone()), Role::Comment)
}

struct CardBuilder<'a> {
    theme: &'a Theme,
    space: CardSpace,
    lines: Vec<Line<'static>>,
    /// What is written on the bottom border.
    footer: Line<'static>,
    /// A finding's further places and claims, by the index of their last line.
    report_ends: HashMap<usize, OtherReport>,
}

impl<'a> CardBuilder<'a> {
    fn new(theme: &'a Theme, space: CardSpace, title: Vec<Span<'static>>) -> Self {
        Self {
            theme,
            space,
            lines: vec![title.into()],
            footer: Line::default(),
            report_ends: HashMap::new(),
        }
    }

    fn text(&mut self, text: &str, role: Role) {
        let width = self.space.text_width();
        let mut rows: Vec<String> = paragraphs(text, width)
            .take(MAX_TEXT_ROWS + 1)
            .map(str::to_owned)
            .collect();
        if rows.len() > MAX_TEXT_ROWS {
            let rest = rows.split_off(MAX_TEXT_ROWS - 1).join(" ") + "…";
            rows.push(clip(&rest, width).into_owned());
        }
        for row in rows {
            self.lines.push(self.theme.span(row, role).into());
        }
    }

    /// Adds the first `max_rows` rows of `text`, without its empty ones.
    fn markdown(&mut self, text: &str, role: Role, max_rows: usize) {
        // One column is kept for the ellipsis.
        let rows = markdown::lines(self.theme, text, self.space.text_width() - 1, role);
        self.first_rows(rows, max_rows);
    }

    fn claim(&mut self, text: &str, role: Role) {
        let rows = markdown::sentence(self.theme, text, self.space.text_width() - 1, role);
        self.first_rows(rows, MAX_CLAIM_ROWS);
    }

    fn first_rows(&mut self, mut rows: Vec<Line<'static>>, max_rows: usize) {
        rows.retain(|row| row.width() > 0);
        if rows.len() > max_rows {
            rows.truncate(max_rows);
            rows[max_rows - 1].push_span(self.theme.span("…", Role::Dim));
        }
        self.lines.extend(rows);
    }

    fn finish(mut self, id: CardId, border: Role) -> Vec<CardRow> {
        // The bottom border has a row of its own.
        let last = self.lines.len();
        self.lines.push(self.footer);

        let mut rows = Vec::new();
        for (index, content) in self.lines.into_iter().enumerate() {
            rows.push(CardRow {
                id: id.clone(),
                is_first: index == 0,
                is_last: index == last,
                ends_report: self.report_ends.remove(&index).map(Rc::new),
                content,
                border,
                indent: self.space.indent,
                width: self.space.card_width(),
            });
        }
        rows
    }
}
