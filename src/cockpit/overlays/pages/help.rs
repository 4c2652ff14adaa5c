//! The keys and the signs. The keys come from the keymap, so the page shows the user's own.

use ratatui::text::{Line, Span};

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::Keymap;
use crate::cockpit::overlays::page::{Page, WIDE};
use crate::cockpit::render::text::spans_width;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::{Role, Theme};
use crate::model::{HunkState, Vote};

const COLUMN_WIDTH: usize = 43;

/// A title and its rows.
type Section = Vec<Line<'static>>;

pub struct HelpPage;

impl Page for HelpPage {
    const MAX_WIDTH: u16 = WIDE;
    const TOGGLED_BY: Option<Action> = Some(Action::Help);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let model = &state.model;
        let mut sections = Vec::new();
        for actions in Action::ALL.chunk_by(|a, b| a.group() == b.group()) {
            sections.push(key_section(&model.theme, &model.keymap, actions));
        }
        sections.push(sign_section(&model.theme));
        write_in_columns(out, sections);
        "Keys".into()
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

fn sign_section(theme: &Theme) -> Section {
    let state = |state: HunkState| (signs::state(state), Role::from(state));
    let meanings = [
        (state(HunkState::Flagged), "all who looked flag it"),
        (state(HunkState::Contested), "some flag, some clear"),
        (state(HunkState::Unreviewed), "nobody has looked"),
        (state(HunkState::Clear), "nobody flags it"),
        (("!", Role::Accent), "it needs a person"),
        ((signs::UNTESTED, Role::Warning), "no test runs this line"),
        (signs::vote(Vote::Flagged), "this reviewer flags it"),
        (signs::vote(Vote::Cleared), "read it, found nothing"),
        (signs::vote(Vote::Abstained), "has no say here"),
        (signs::vote(Vote::Pending), "is still at work"),
        (signs::vote(Vote::Unseen), "never read it: a hole"),
    ];

    let mut lines = vec![title(theme, "Signs")];
    lines.extend(meanings.map(|(sign, meaning)| row(theme, sign, meaning)));
    lines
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
