//! The keys and the signs. The keys come from the keymap, so the page shows the user's own.
//!
//! Its first screen, even at 80×24, has the ten keys that matter most and every sign. The other
//! keys follow below.

use ratatui::text::{Line, Span};

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::Keymap;
use crate::cockpit::overlays::page::{Page, WIDE};
use crate::cockpit::render::text::spans_width;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::{Role, Theme};
use crate::cockpit::view_model::{HeatLevel, ProofState};
use crate::model::{FileStatus, HunkState, Mark, ReviewerStatus, Severity, Vote};

const COLUMN_WIDTH: usize = 43;
const MAIN_KEY_COLUMN_WIDTH: usize = 37;

/// They are shown in two columns, of which the left one has the first five.
const MAIN_KEYS: [(Action, &str); 10] = [
    (Action::Next, "next thing that needs you"),
    (Action::Accept, "accept the finding"),
    (Action::Dismiss, "dismiss it"),
    (Action::FalsePositive, "it is a false positive"),
    (Action::Undo, "undo"),
    (Action::Open, "the finding in full"),
    (Action::Triage, "only what needs you"),
    (Action::Comment, "comment"),
    (Action::Summary, "overview and decision"),
    (Action::Quit, "quit; nothing is lost"),
];

/// A sign with its colour, and what it means.
type Meaning = ((&'static str, Role), &'static str);

/// A title and its rows.
type Section = Vec<Line<'static>>;

pub struct HelpPage;

impl Page for HelpPage {
    const MAX_WIDTH: u16 = WIDE;
    const TOGGLED_BY: Option<Action> = Some(Action::Help);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let model = &state.model;
        write_main_keys(out, &model.keymap);
        out.blank_line();
        for (label, meanings) in sign_rows() {
            write_signs(out, label, &meanings);
        }

        out.heading("All keys");
        let mut sections = Vec::new();
        for actions in Action::ALL.chunk_by(|a, b| a.group() == b.group()) {
            sections.push(key_section(&model.theme, &model.keymap, actions));
        }
        write_in_columns(out, sections);
        "Keys and signs".into()
    }
}

fn title(theme: &Theme, text: &str) -> Line<'static> {
    Line::from(theme.span(format!("{:13}{text}", ""), Role::Heading))
}

fn row(theme: &Theme, (label, role): (&str, Role), meaning: &str) -> Line<'static> {
    Line::from(vec![
        theme.span(format!("{label:>11}  "), role),
        theme.span(meaning, Role::Text),
    ])
}

fn key_section(theme: &Theme, keymap: &Keymap, actions: &[Action]) -> Section {
    let mut lines = vec![title(theme, actions[0].group())];
    for &action in actions {
        let keys: Vec<String> = keymap
            .keys(action)
            .take(2)
            .map(|key| key.to_string())
            .collect();
        let label = if keys.is_empty() {
            keymap.label(action)
        } else {
            keys.join(" ")
        };
        lines.push(row(theme, (&label, Role::Key), action.help()));
    }
    lines
}

fn write_main_keys(out: &mut TextBuilder, keymap: &Keymap) {
    let (left, right) = MAIN_KEYS.split_at(MAIN_KEYS.len() / 2);
    for pair in left.iter().zip(right) {
        let mut spans = Vec::new();
        for (action, meaning) in [pair.0, pair.1] {
            let width = MAIN_KEY_COLUMN_WIDTH - 9;
            spans.push(out.span(format!("{:>7}  ", keymap.label(*action)), Role::Key));
            spans.push(out.span(format!("{meaning:width$}"), Role::Text));
        }
        out.line(spans);
    }
}

/// Writes signs side by side after `label`, on as many rows as they need.
fn write_signs(out: &mut TextBuilder, label: &str, meanings: &[Meaning]) {
    let mut spans = vec![out.span(format!("{label:>7}"), Role::Heading)];
    for ((sign, role), meaning) in meanings {
        let entry = [
            out.span(format!("  {sign}"), *role),
            out.span(format!(" {meaning}"), Role::Text),
        ];
        if spans.len() > 1 && spans_width(&spans) + spans_width(&entry) > out.width {
            out.line(std::mem::replace(
                &mut spans,
                vec![Span::raw(" ".repeat(7))],
            ));
        }
        spans.extend(entry);
    }
    out.line(spans);
}

fn sign_rows() -> Vec<(&'static str, Vec<Meaning>)> {
    let state = |state: HunkState| (signs::state(state), Role::from(state));
    let edge = |state: HunkState| (signs::state_bar(state), Role::from(state));
    let severity = |level: Severity| (signs::severity(level), Role::from(level));
    let status = |status| signs::status(status, 0);
    let mark = |mark: Mark| {
        let (sign, meaning, role) = signs::mark(mark);
        ((sign, role), meaning)
    };

    let hunk = vec![
        (state(HunkState::Flagged), "all flag it"),
        (state(HunkState::Contested), "some do"),
        (state(HunkState::Clear), "none does"),
        (state(HunkState::Unreviewed), "unread"),
        (("!", Role::Accent), "needs you"),
    ];
    let edges = vec![
        (edge(HunkState::Flagged), "all flag it"),
        (edge(HunkState::Contested), "some do"),
        (edge(HunkState::Clear), "none does"),
        (edge(HunkState::Unreviewed), "unread"),
        (("▐", Role::Border), "scrollbar"),
    ];
    let heat = vec![
        (signs::heat(HeatLevel::Flagged), "all flag it"),
        (signs::heat(HeatLevel::Contested), "some do"),
        (signs::heat(HeatLevel::Clear), "none does"),
        (signs::heat(HeatLevel::Unreviewed), "unread"),
        (signs::heat(HeatLevel::Waiting), "waiting"),
        (signs::heat(HeatLevel::NotSent), "not sent to reviewers"),
        (("[ ]", Role::Accent), "you are here"),
    ];
    let vote = vec![
        (signs::vote(Vote::Flagged), "flags it"),
        (signs::vote(Vote::Cleared), "does not"),
        (signs::vote(Vote::Abstained), "abstains"),
        (signs::vote(Vote::Pending), "at work"),
        (signs::vote(Vote::Unseen), "never read it"),
    ];
    let proof = [
        ProofState::Reproduced,
        ProofState::PreExisting,
        ProofState::NotReproduced,
        ProofState::Inconclusive,
        ProofState::UnderWay,
    ]
    .map(|state| (signs::proof(state), state.label()));
    let finding = vec![
        (severity(Severity::Critical), "critical"),
        (severity(Severity::Warning), "warning"),
        (severity(Severity::Nit), "nit"),
        (severity(Severity::Question), "question"),
        (("┏━┓", Role::Text), "keys act on it"),
    ];
    let marks = [
        Mark::Accept,
        Mark::Dismiss,
        Mark::FalsePositive,
        Mark::CausedBug,
    ]
    .map(mark);
    let card = vec![
        (("✎", Role::Comment), "comment"),
        (("»", Role::Heading), "thread"),
        (("§", Role::Dim), "result of a debate"),
        (("◐", Role::Contested), "partly agrees"),
    ];
    let line = vec![
        (("▸", Role::Accent), "cursor"),
        (("▌", Role::Accent), "selected"),
        (("•", Role::Warning), "cited"),
        (("↪", Role::LineNumber), "wrapped"),
        (("›", Role::Accent), "cut off"),
        ((signs::UNTESTED, Role::Warning), "untested"),
    ];
    let file = vec![
        (signs::file(FileStatus::Added), "added"),
        (signs::file(FileStatus::Modified), "changed"),
        (signs::file(FileStatus::Deleted), "deleted"),
        (signs::file(FileStatus::Renamed), "renamed"),
        (("✓", Role::Clear), "seen"),
        (("▸▾", Role::Dim), "fold"),
    ];
    let panel = vec![
        (status(ReviewerStatus::Running), "at work"),
        (status(ReviewerStatus::Done), "done"),
        (status(ReviewerStatus::Failed), "failed"),
        (status(ReviewerStatus::OverBudget), "over budget"),
        (status(ReviewerStatus::Skipped), "skipped"),
    ];
    vec![
        ("Hunk", hunk),
        ("Edge", edges),
        ("Heat", heat),
        ("Vote", vote),
        ("Proof", proof.into()),
        ("Finding", finding),
        ("Mark", marks.into()),
        ("Card", card),
        ("Line", line),
        ("File", file),
        ("Panel", panel),
    ]
}

/// Uses as many columns as fit, and puts each section in the shortest.
fn write_in_columns(out: &mut TextBuilder, sections: Vec<Section>) {
    let mut columns: Vec<Vec<Line>> = vec![Vec::new(); (out.width / COLUMN_WIDTH).max(1)];
    for section in sections {
        if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
            if !shortest.is_empty() {
                shortest.push(Line::default());
            }
            shortest.extend(section);
        }
    }

    let height = columns.iter().map(Vec::len).max().unwrap_or(0);
    for row in 0..height {
        let mut spans = Vec::new();
        for column in &columns {
            let cell = column.get(row).map_or(&[][..], |line| &line.spans);
            let padding = (COLUMN_WIDTH + 2).saturating_sub(spans_width(cell));
            spans.extend_from_slice(cell);
            spans.push(Span::raw(" ".repeat(padding)));
        }
        out.line(spans);
    }
}
