//! A list to choose from, narrowed by fuzzy search.

use std::cmp::Reverse;
use std::fmt::Display;

use crossterm::event::{KeyCode, KeyModifiers};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::text_field::{TextField, is_cancel};
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::actions::Action;
use crate::cockpit::bars::footer;
use crate::cockpit::keymap::{Hint, Key};
use crate::cockpit::navigator::Lookup;
use crate::cockpit::render::text::{clip_start, width};
use crate::cockpit::render::{Painter, draw_box, rows, scroll_to_show};
use crate::cockpit::state::{Effect, State};
use crate::cockpit::theme::{Role, Theme};
use crate::context::navigation::Location;
use crate::engine::HistoryPart;
use crate::model::{FindingId, ReviewerName, Severity, TopicId, Verdict};

const MAX_VISIBLE_CHOICES: usize = 16;
const PAGE_ROWS: usize = 10;

/// What a choice stands for. `app::commands::choices` acts on it.
#[derive(Clone, Debug)]
pub enum Pick {
    Action(Action),
    File(usize),
    /// A file that the change does not touch.
    Path(String),
    Name(Lookup),
    Location(Location),
    Part(HistoryPart),
    Theme(String),
    Filter(String),
    Pack(Option<String>),
    Severity(Vec<FindingId>, Severity),
    Split(FindingId),
    Log(ReviewerName),
    Cancel(ReviewerName),
    Rerun(ReviewerName),
    Topic(TopicId),
    Verdict(Verdict),
}

pub struct Choice {
    pub label: String,
    pub detail: String,
    pub pick: Pick,
}

impl Choice {
    pub fn new(label: impl Display, detail: impl Display, pick: Pick) -> Self {
        Self {
            label: label.to_string(),
            detail: detail.to_string(),
            pick,
        }
    }
}

pub struct Picker {
    /// The action that it was opened for.
    action: Action,
    title: String,
    query: TextField,
    choices: Vec<Choice>,
    /// The indices of the choices that match, best first.
    matches: Vec<usize>,
    selected: usize,
    /// The theme to go back to if nothing is chosen.
    original_theme: Option<String>,
}

impl Picker {
    pub fn new(action: Action, choices: Vec<Choice>) -> Self {
        Self {
            action,
            title: action.help().into(),
            query: TextField::new(),
            matches: (0..choices.len()).collect(),
            choices,
            selected: 0,
            original_theme: None,
        }
    }

    /// Makes a theme picker start on the current theme, and return to it when cancelled.
    pub fn with_current_theme(mut self, name: &str) -> Self {
        if self.action == Action::Theme {
            self.selected = self
                .choices
                .iter()
                .position(|choice| choice.label == name)
                .unwrap_or(0);
            self.original_theme = Some(name.to_owned());
        }
        self
    }

    /// Adds choices that have arrived late. Those that match go below the ones on screen, so that
    /// nothing moves until the user types again.
    pub(super) fn append(&mut self, title: Option<String>, choices: Vec<Choice>) {
        if let Some(title) = title {
            self.title = title;
        }
        let first = self.choices.len();
        self.choices.extend(choices);
        self.matches.extend(self.ranked_from(first));
    }

    pub(super) fn choice_count(&self) -> usize {
        self.choices.len()
    }

    pub(super) fn selected_pick(&self) -> Option<&Pick> {
        let index = self.matches.get(self.selected)?;
        Some(&self.choices[*index].pick)
    }

    pub fn selected_action(&self) -> Option<Action> {
        match self.selected_pick()? {
            Pick::Action(action) => Some(*action),
            _ => None,
        }
    }

    fn update_matches(&mut self) {
        self.matches = self.ranked_from(0);
        self.selected = 0;
    }

    /// The indices of the matching choices from `first` on, best first.
    fn ranked_from(&self, first: usize) -> Vec<usize> {
        let text = self.query.text();
        // On the command line, the words after the first are arguments.
        let query = if self.action == Action::Commands {
            text.split_whitespace().next().unwrap_or_default()
        } else {
            text.trim()
        };
        let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let mut buffer = Vec::new();

        let mut ranked = Vec::new();
        for (index, Choice { label, pick, .. }) in self.choices.iter().enumerate().skip(first) {
            if let Some(score) = pattern.score(Utf32Str::new(label, &mut buffer), &mut matcher) {
                let length = if query.is_empty() { 0 } else { label.len() };
                let is_unchanged = matches!(pick, Pick::Path(_));
                ranked.push((
                    !label.starts_with(query),
                    Reverse(score),
                    is_unchanged,
                    length,
                    index,
                ));
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., index)| index).collect()
    }

    /// Where `key` moves the selection to, if it is a key that does.
    fn selection_after(&self, key: Key) -> Option<usize> {
        let last = self.matches.len().saturating_sub(1);
        match key {
            Key(KeyCode::Down | KeyCode::Tab, _)
            | Key(KeyCode::Char('n' | 'j'), KeyModifiers::CONTROL) => {
                Some((self.selected + 1) % (last + 1))
            }
            Key(KeyCode::Up | KeyCode::BackTab, _)
            | Key(KeyCode::Char('p' | 'k'), KeyModifiers::CONTROL) => {
                Some(self.selected.checked_sub(1).unwrap_or(last))
            }
            Key(KeyCode::PageDown, _) => Some(last.min(self.selected + PAGE_ROWS)),
            Key(KeyCode::PageUp, _) => Some(self.selected.saturating_sub(PAGE_ROWS)),
            _ => None,
        }
    }

    fn confirm(&self, state: &mut State) -> Response {
        let query = self.query.text();
        let Some(pick) = self.selected_pick() else {
            state.warn(format!("Nothing matches {query}"));
            return Response::Cancel;
        };
        let arguments = query
            .split_whitespace()
            .skip(1)
            .map(str::to_owned)
            .collect();
        Response::Picked {
            pick: pick.clone(),
            arguments,
        }
    }

    /// Draws the matches below the first row of `inside`, which is the query's.
    fn draw_matches(&self, theme: &Theme, buffer: &mut Buffer, inside: Rect) {
        let height = usize::from(inside.height);
        let top = scroll_to_show(
            0,
            self.selected,
            height.saturating_sub(1),
            self.matches.len(),
        );
        let choices = self.matches.iter().map(|index| &self.choices[*index]);
        let shown: Vec<_> = choices.enumerate().skip(top).take(height).collect();
        let widest = shown
            .iter()
            .map(|(_, choice)| width(&choice.label))
            .max()
            .unwrap_or(0);
        // Beside a location is its code, which matters as much.
        let detail_width = match self.selected_pick() {
            Some(Pick::Location(_)) => usize::from(inside.width) * 3 / 5,
            _ => 14,
        };
        let label_width = widest
            .max(16)
            .min(usize::from(inside.width).saturating_sub(detail_width));

        for ((index, choice), row) in shown.into_iter().zip(rows(inside).skip(1)) {
            let mut painter = Painter::new(buffer, row);
            if index == self.selected {
                painter.set_base_style(theme.style(Role::Selection));
                painter.put("▌ ", theme.style(Role::Accent));
            } else {
                painter.put("  ", theme.style(Role::Accent));
            }
            let label = clip_start(&choice.label, label_width);
            painter
                .take(label_width + 2)
                .put(&label, theme.style(Role::Text));
            painter.put_clipped(&choice.detail, theme.style(Role::Dim));
        }
    }
}

impl Overlay for Picker {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        match event {
            OverlayEvent::Key(key) if is_cancel(key) => return Response::Cancel,
            OverlayEvent::Key(key) if key.code == KeyCode::Enter => return self.confirm(state),
            OverlayEvent::Key(key) => {
                if let Some(selected) = self.selection_after(Key::from(key)) {
                    self.selected = selected;
                } else if self.query.type_key(key) {
                    self.update_matches();
                } else {
                    return Response::Stay;
                }
            }
            OverlayEvent::Paste(text) => {
                if !self.query.paste(text) {
                    return Response::Stay;
                }
                self.update_matches();
            }
            _ => return Response::Stay,
        }

        // A theme is shown as soon as it is selected.
        if let Some(Pick::Theme(name)) = self.selected_pick() {
            state.emit(Effect::LoadTheme(name.clone()));
        }
        Response::Stay
    }

    fn draw(&self, state: &State, buffer: &mut Buffer) {
        let theme = &state.model.theme;
        let screen = buffer.area;
        let width = screen.width.saturating_sub(4).min(90);
        // More files may arrive, and the box must not move when they do.
        let choice_rows = match self.action {
            Action::Files => MAX_VISIBLE_CHOICES,
            _ => self.choices.len().min(MAX_VISIBLE_CHOICES),
        };
        let wanted_height = choice_rows as u16 + 3;
        let height = wanted_height.min(screen.height.saturating_sub(2));
        let area = Rect::new(
            (screen.width - width) / 2,
            (screen.height - height) / 3,
            width,
            height,
        );
        let note = format!(" {}/{} ", self.matches.len(), self.choices.len());
        let inside = draw_box(theme, buffer, area, &self.title, &note);

        if let Some(row) = rows(inside).next()
            && row.width > 2
        {
            Painter::new(buffer, row).put("› ", theme.style(Role::Accent));
            self.query.draw(
                Rect {
                    x: row.x + 2,
                    width: row.width - 2,
                    ..row
                },
                buffer,
            );
        }
        self.draw_matches(theme, buffer, inside);
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        let hints = [
            Hint::new("↑↓", "select"),
            Hint::new("Enter", "choose"),
            Hint::new("Esc", "cancel"),
        ];
        footer::draw(state, buffer, &hints);
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn on_cancel(&mut self, state: &mut State) {
        if let Some(name) = self.original_theme.take() {
            state.emit(Effect::LoadTheme(name));
        }
    }
}
