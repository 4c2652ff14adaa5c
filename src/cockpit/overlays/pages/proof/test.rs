//! A finding's test beside its results. The keys that mark the finding work here too.

use crossterm::event::KeyCode;

use super::question::{ProofQuestionPage, ProofRequest};
use crate::cockpit::actions::Action;
use crate::cockpit::details::proof;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, Pager, WIDE};
use crate::cockpit::overlays::reading_time::ReadingTime;
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::{Effect, State};
use crate::cockpit::theme::Role;
use crate::engine::Command;
use crate::model::FindingId;
use crate::report;

/// On a narrower page the test would wrap beside its results, so it goes below them.
const MIN_WIDTH_FOR_TWO_COLUMNS: usize = 100;

const MARKS: [Action; 3] = [Action::Accept, Action::Dismiss, Action::FalsePositive];

pub struct ProofPage {
    id: FindingId,
    /// Whether running the test runs code that the user has not written.
    runs_others_code: bool,
    /// Whether the user has chosen the layout that does not go with the page's width.
    is_layout_switched: bool,
    can_run: bool,
    /// Whether the test has shown nothing, so that another may be written.
    may_be_replaced: bool,
    reading_time: ReadingTime,
}

impl ProofPage {
    pub fn new(id: FindingId) -> Self {
        Self {
            id,
            runs_others_code: false,
            is_layout_switched: false,
            can_run: false,
            may_be_replaced: false,
            reading_time: ReadingTime::default(),
        }
    }

    fn ask(&self, request: ProofRequest, state: &mut State) -> Response {
        let question = ProofQuestionPage::open(self.id.clone(), request, state);
        Response::Open(Box::new(Pager::new(question)))
    }

    fn run_again(&self, state: &mut State) -> Response {
        if self.runs_others_code {
            return self.ask(ProofRequest::RunAgain, state);
        }
        state.send(Command::Prove(self.id.clone()));
        Response::Stay
    }
}

impl Page for ProofPage {
    const MAX_WIDTH: u16 = WIDE;
    const TOGGLED_BY: Option<Action> = Some(Action::Prove);
    const DECIDES: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        self.reading_time.start(state.now);
        let model = &state.model;
        self.runs_others_code = model.review.info.may_have_other_authors && !model.review.scripted;
        let Some(finding) = model.review.findings.get(&self.id) else {
            return "This finding is gone".into();
        };
        let place = &finding.details().place;
        out.bold_sentence(&finding.details().claim);
        let Some(shown) = &finding.proof else {
            self.can_run = false;
            self.may_be_replaced = !finding.is_being_proved;
            if finding.is_being_proved {
                out.text("▹ Being tested now. The result will show here.", Role::Key);
            } else {
                out.text("It has no test.", Role::Dim);
            }
            return place.to_string();
        };
        self.can_run = shown.reproduction.can_run();
        self.may_be_replaced = !finding.shows_defect() && !finding.is_fixed();

        proof::write_outcome(out, finding, shown);
        if let Some(replay) = &finding.replay {
            out.blank_line();
            proof::write_execution(out, "On this revision", replay);
        }
        out.blank_line();
        if self.can_run {
            let is_wide = out.width >= MIN_WIDTH_FOR_TWO_COLUMNS;
            if is_wide == self.is_layout_switched {
                proof::write_stacked(out, shown);
            } else {
                proof::write_side_by_side(out, shown);
            }
        }
        let note = if finding.is_being_proved {
            " · ▹ being tested again"
        } else if model.review.scripted {
            " · scripted, nothing was run"
        } else {
            ""
        };
        format!("{place} · test by {}{note}", shown.reproduction.reviewer)
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let run = if self.runs_others_code {
            "run their code again"
        } else {
            "run again"
        };
        let mut hints = Vec::new();
        if self.can_run {
            hints.extend([Hint::new("r", run), Hint::new("K", "keep its files")]);
        }
        if self.may_be_replaced {
            hints.push(Hint::new("w", "write another…"));
        }
        hints.extend(keymap.hints(&[
            (Action::Accept, "accept"),
            (Action::Back, "close"),
            (Action::SideBySide, "layout"),
            (Action::Copy, "copy"),
            (Action::Down, "scroll"),
        ]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        let finding = state.model.review.findings.get(&self.id)?;
        let shown = finding.proof.clone();
        let is_busy = finding.is_being_proved;
        if let KeyCode::Char(letter @ ('r' | 'w' | 'K')) = key.code {
            if !self.reading_time.allows_key(state) {
                return Some(Response::Stay);
            }
            match letter {
                // Without a test, the engine would pay for one.
                'r' | 'K' if !self.can_run => state.inform("There is no test yet"),
                'K' => state.send(Command::KeepProof(self.id.clone())),
                _ if is_busy => state.inform("This finding is being tested already"),
                'r' => return Some(self.run_again(state)),
                _ if self.may_be_replaced => return Some(self.ask(ProofRequest::Replace, state)),
                _ => state.inform("This test has shown the defect, so it is kept; r runs it again"),
            }
            return Some(Response::Stay);
        }

        match key.action? {
            Action::SideBySide => self.is_layout_switched = !self.is_layout_switched,
            Action::Copy => {
                state.emit(Effect::Copy(report::reproduction_text(&*shown?)));
                state.inform("Copied the test and its results");
            }
            action if MARKS.contains(&action) => {
                // The selection moves on when an earlier mark is confirmed.
                state.panes.findings.selected = Some(state.model.current_id(&self.id));
                return Some(Response::DoneAndPerform(action));
            }
            _ => return None,
        }
        Some(Response::Stay)
    }
}
