//! The lists of a change's revisions and of its commits. Choosing from one shows its diff.

use crate::cockpit::actions::Action;
use crate::cockpit::details::history;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::page::{Page, PageKey, Scrolling};
use crate::cockpit::overlays::{Pick, Response};
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::engine::{HistoryPart, Revisions};
use crate::model::{UserError, pluralize, time_ago};

/// Returns a list once it has been read. Until then, or if it cannot be, says so.
fn loaded<'a, T>(list: &'a Option<Result<T, UserError>>, out: &mut TextBuilder) -> Option<&'a T> {
    match list {
        Some(Ok(list)) => return Some(list),
        Some(Err(error)) => out.text(&error.to_string(), Role::Warning),
        None => out.text("Reading…", Role::Dim),
    }
    None
}

/// Moves `selected` within `count` rows, if `key` is one that does.
fn move_selection(key: PageKey, selected: &mut usize, count: usize) -> Option<Response> {
    let action = key.action.filter(|action| action.moves_selection())?;
    let moved = selected.saturating_add_signed(action.rows(1)?);
    *selected = moved.min(count.saturating_sub(1));
    Some(Response::Stay)
}

fn pick(part: HistoryPart) -> Response {
    Response::Picked {
        pick: Pick::Part(part),
        arguments: Vec::new(),
    }
}

#[derive(Default)]
pub struct RevisionsPage {
    /// Until the user moves, it is the revision that they last looked at.
    selected: Option<usize>,
    /// The other side of the comparison, if that is not the revision that is open.
    other: Option<usize>,
}

impl RevisionsPage {
    fn selected(&self, revisions: &Revisions) -> usize {
        self.selected
            .or(revisions.previous)
            .unwrap_or(revisions.current)
    }

    fn write_row(&self, state: &State, revisions: &Revisions, index: usize, out: &mut TextBuilder) {
        let model = &state.model;
        let revision = &revisions.list[index];
        let is_selected = index == self.selected(revisions);
        let is_other = index == self.other.unwrap_or(revisions.current);
        let tip = revision.tip.as_deref().unwrap_or_default();
        let mut spans = vec![
            out.span(if is_selected { "▌" } else { " " }, Role::Accent),
            out.span(if is_other { "●" } else { " " }, Role::Key),
            out.span(format!("{:>2} ", index + 1), Role::Heading),
            out.span(format!("{tip:7.7} "), Role::Dim),
            out.span(
                format!("{:15}", time_ago(revision.at, state.now)),
                Role::Text,
            ),
        ];
        match model.history.details.get(&index) {
            Some(details) => {
                let files = pluralize(details.files, "file");
                let size = format!("{files} +{} -{} ", details.added, details.removed);
                spans.push(out.span(format!("{size:18}"), Role::Text));
                let (word, role) = match (details.decision, &model.outcome) {
                    (_, Some(outcome)) if index == revisions.current => {
                        signs::decision(outcome.decision, model.review.panel.is_working())
                    }
                    (Some(decision), _) => signs::decision(decision, false),
                    (None, _) => ("not reviewed".into(), Role::Dim),
                };
                spans.push(out.span(word, role));
            }
            None if revision.has_diff => spans.push(out.span("…", Role::Dim)),
            None => spans.push(out.span("no longer stored", Role::Dim)),
        }
        if index == revisions.current {
            spans.push(out.span(" · open", Role::Accent));
        } else if revision.looked_at.is_some() {
            spans.push(out.span(" · looked at", Role::Dim));
        }
        if is_selected {
            out.selection = out.lines.len()..out.lines.len() + 1;
        }
        out.line(spans);
    }
}

impl Page for RevisionsPage {
    const SCROLLING: Scrolling = Scrolling::FollowsSelection;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let Some(revisions) = loaded(&state.model.history.revisions, out) else {
            return "Revisions".into();
        };
        for index in (0..revisions.list.len()).rev() {
            self.write_row(state, revisions, index, out);
        }
        if revisions.list.len() == 1 {
            out.blank_line();
            out.text("There is no other revision to compare with.", Role::Dim);
        }
        "Revisions, latest first".into()
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = keymap.hints(&[(Action::Down, "select")]);
        hints.push(Hint::new("Enter", "compare with ●"));
        hints.extend(keymap.hints(&[(Action::Select, "put ● here"), (Action::Back, "close")]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        let revisions = state.model.history.revisions()?;
        let selected = self.selected(revisions);
        if key.action == Some(Action::Select) {
            self.other = Some(selected);
            return Some(Response::Stay);
        }
        if key.is_enter() {
            let other = self.other.unwrap_or(revisions.current);
            if other == selected {
                state.inform("Select another revision to compare this one with");
                return Some(Response::Stay);
            }
            // The revision that is open may be an old one that has come back.
            let is_later = |index| (index == revisions.current, index);
            let is_in_order = is_later(selected) < is_later(other);
            let [from, to] = if is_in_order {
                [selected, other]
            } else {
                [other, selected]
            };
            return Some(pick(HistoryPart::Revisions { from, to }));
        }

        let last = revisions.list.len() - 1;
        let mut row = last - selected;
        let response = move_selection(key, &mut row, last + 1)?;
        self.selected = Some(last - row);
        Some(response)
    }
}

pub struct CommitsPage {
    pub selected: usize,
}

impl CommitsPage {
    fn write_step(&self, state: &State, index: usize, out: &mut TextBuilder) {
        let model = &state.model;
        let part = HistoryPart::Commit(index);
        let commit = model.history.commit(part);
        let is_selected = index == self.selected;
        let start = out.lines.len();

        let bar = if is_selected { "▌" } else { " " };
        let number = out.span(format!("{bar}{:>2} ", index + 1), Role::Accent);
        let subject = commit.map_or("Uncommitted work", |commit| commit.subject());
        out.item(number, subject, Role::Heading);
        let mut about = Vec::new();
        if let Some(commit) = commit {
            about.push(format!("{} by {}", commit.short_id(), commit.author));
            about.push(time_ago(commit.at, state.now));
        }
        about.extend(model.history.diff(part).map(|diff| history::size(diff)));
        out.indented(4, &about.join(" · "), Role::Dim);
        write_findings(model, part, out);

        if is_selected {
            if let Some(commit) = commit {
                history::write_message_body(out, commit, 4);
            }
            out.selection = start..out.lines.len();
        }
    }
}

/// Lists the findings on the lines that a commit has brought.
fn write_findings(model: &ViewModel, part: HistoryPart, out: &mut TextBuilder) {
    let diff = match model.history.diffs.get(&part) {
        Some(Ok(diff)) => diff,
        Some(Err(error)) => return out.indented(4, &error.cause, Role::Warning),
        None => return,
    };
    let review = &model.review;
    for finding in model.listed.iter().filter_map(|id| review.findings.get(id)) {
        if !diff.locate_finding(&review.index, finding).is_empty() {
            let sign = match finding.mark {
                Some(mark) => signs::mark(mark).0,
                None => signs::severity(finding.severity),
            };
            let sign = out.span(format!("    {sign} "), finding.severity);
            out.sentence(sign, &finding.details().claim, Role::Text);
        }
    }
}

impl Page for CommitsPage {
    const SCROLLING: Scrolling = Scrolling::FollowsSelection;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let Some(commits) = loaded(&state.model.history.commits, out) else {
            return "Commits".into();
        };
        if commits.step_count() == 0 {
            out.text("This change has no commits.", Role::Dim);
        }
        if commits.is_cut_short {
            out.text("There are older commits than these.", Role::Warning);
        }
        for index in 0..commits.step_count() {
            self.write_step(state, index, out);
        }
        "Commits, oldest first".into()
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = keymap.hints(&[(Action::Down, "select")]);
        hints.push(Hint::new("Enter", "show it"));
        hints.extend(keymap.hints(&[(Action::Back, "close")]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        let count = state.model.history.commits()?.step_count();
        if key.is_enter() && count > 0 {
            return Some(pick(HistoryPart::Commit(self.selected)));
        }
        move_selection(key, &mut self.selected, count)
    }
}
