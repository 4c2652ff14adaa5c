//! The one-line questions: a search, the reason for a mark, and a question for a debate.

use super::prompt::Prompt;
use crate::cockpit::panes::diff::{Anchor, Search};
use crate::cockpit::state::{AfterWrite, State};
use crate::engine::Command;
use crate::model::{Annotation, FindingId, Mark};

/// Searches as the user types.
pub struct SearchPrompt {
    /// The view that each search starts from, and that cancelling returns to.
    pub origin: Option<Anchor>,
}

impl SearchPrompt {
    fn return_to_origin(&self, state: &mut State) {
        state.panes.diff.close_search_fold(&state.model);
        if let Some(origin) = &self.origin {
            state.panes.diff.return_to(&state.model, origin);
        }
    }
}

impl Prompt for SearchPrompt {
    const LABEL: &'static str = " /";

    fn on_change(&mut self, text: &str, state: &mut State) {
        self.return_to_origin(state);
        state.panes.diff.search = Search::new(text);
        state.go_to_match(true);
    }

    /// The cursor is already on the match, so this only has to report a search that found nothing.
    fn on_submit(&mut self, _text: &str, state: &mut State) {
        // Looking further would unfold the next match too.
        if state.panes.diff.is_on_match() {
            return state.panes.follow_cursor(&state.model);
        }
        let current = state.panes.diff.anchor();
        state.go_to_match(true);
        match current {
            Some(current) if state.notice.is_none() => {
                state.panes.diff.return_to(&state.model, &current)
            }
            _ => state.panes.diff.search = None,
        }
        state.panes.follow_cursor(&state.model);
    }

    fn on_cancel(&mut self, state: &mut State) {
        state.panes.diff.search = None;
        self.return_to_origin(state);
        state.panes.follow_cursor(&state.model);
    }

    fn warning(&self, state: &State) -> Option<&'static str> {
        if state.notice.is_some() {
            Some("no match ")
        } else {
            None
        }
    }
}

pub struct ReasonPrompt {
    pub sources: Vec<FindingId>,
    pub mark: Mark,
}

impl Prompt for ReasonPrompt {
    const LABEL: &'static str = " Reason: ";

    fn on_submit(&mut self, text: &str, state: &mut State) {
        let annotation = Annotation::Mark {
            sources: self.sources.clone(),
            mark: Some(self.mark),
            reason: non_blank(text),
        };
        state.store(
            vec![annotation],
            None,
            AfterWrite::Inform("Saved the reason".into()),
        );
    }
}

pub struct DebatePrompt {
    pub finding: FindingId,
}

impl Prompt for DebatePrompt {
    const LABEL: &'static str = " Enter starts the debate. Your question, if any: ";

    fn on_submit(&mut self, text: &str, state: &mut State) {
        state.send(Command::Debate(self.finding.clone(), non_blank(text)));
    }
}

fn non_blank(text: &str) -> Option<String> {
    match text.trim() {
        "" => None,
        text => Some(text.to_owned()),
    }
}
