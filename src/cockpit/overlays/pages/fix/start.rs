//! Asks before an agent starts on a fix: who will work on what, and the most that it may cost.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{NARROW, Page, PageKey};
use crate::cockpit::overlays::reading_time::ReadingTime;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::engine::{Command, FixCommand};
use crate::model::{
    Fix, FixPlan, MAX_FIX_ROUNDS, ReviewerName, UserError, abbreviate_number, format_dollars,
    join_with_and, pluralize,
};
use crate::review::Review;

pub struct StartFixPage {
    /// `None` until the engine has answered.
    pub plan: Option<Result<Box<FixPlan>, UserError>>,
    reading_time: ReadingTime,
}

impl StartFixPage {
    /// Makes the page, and asks for a plan. Without a name, the engine chooses the agent.
    pub fn open(fixer: Option<&ReviewerName>, state: &mut State) -> Self {
        let fixer = fixer.map(ToString::to_string);
        state.send(Command::Fix(FixCommand::Plan { fixer }));
        Self {
            plan: None,
            reading_time: ReadingTime::default(),
        }
    }

    fn ready_plan(&self) -> Option<&FixPlan> {
        self.plan.as_ref()?.as_deref().ok()
    }
}

impl Page for StartFixPage {
    const MAX_WIDTH: u16 = NARROW;
    const DECIDES: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        match &self.plan {
            None => {
                out.text("Finding out what a fix would take…", Role::Dim);
                "Have an agent fix it?".into()
            }
            Some(Err(error)) => {
                out.text(&error.to_string(), Role::Warning);
                "No fix can start".into()
            }
            Some(Ok(plan)) => {
                self.reading_time.start(state.now);
                write_terms(out, &state.model.review, plan);
                write_work(out, &state.model.review, plan);
                format!("Have {} fix what you accepted?", plan.fixer)
            }
        }
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let Some(plan) = self.ready_plan() else {
            return vec![Hint::new("Esc", "close")];
        };
        let mut hints = vec![
            Hint::new("Enter", "pay, and start"),
            Hint::new("Esc", "not now"),
        ];
        if !plan.alternatives.is_empty() {
            hints.extend(keymap.hints(&[(Action::NextPane, "another agent")]));
        }
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.is_enter() && !matches!(self.plan, Some(Err(_))) {
            if !self.reading_time.allows_key(state) {
                return Some(Response::Stay);
            }
            let fixer = Some(self.ready_plan()?.fixer.to_string());
            state.send(Command::Fix(FixCommand::Start { fixer }));
            let key = state.model.keymap.label(Action::AgentFix);
            state.inform(format!(
                "Starting the fix. You can read on; {key} shows how it goes"
            ));
            return Some(Response::Done);
        }
        if key.action != Some(Action::NextPane) {
            return None;
        }
        let plan = self.ready_plan()?;
        let others = plan.alternatives.iter();
        let following = others.clone().filter(|name| **name > plan.fixer).min();
        let next = following.or(others.min())?.clone();
        *self = Self::open(Some(&next), state);
        Some(Response::Stay)
    }
}

/// These come first, so that a long list of findings cannot push the cost off the screen.
fn write_terms(out: &mut TextBuilder, review: &Review, plan: &FixPlan) {
    let names: Vec<&str> = plan.reviewers.iter().map(|name| name.as_str()).collect();
    let mut work = format!(
        "{} edits a copy, for {MAX_FIX_ROUNDS} rounds at most. ",
        plan.fixer
    );
    if !names.is_empty() {
        work += &format!("Its patch is reviewed by {}. ", join_with_and(&names));
    }
    work += "Your files do not change until you take it.";
    out.text(&work, Role::Text);
    out.blank_line();

    let mut cost = format!(
        "It costs at most {} tokens",
        abbreviate_number(plan.max_tokens)
    );
    if let Some(usd) = plan.max_usd {
        cost += &format!(" or {}", format_dollars(usd));
    }
    out.bold_text(&format!("{cost}."));
    let estimate = abbreviate_number(plan.estimated_tokens);
    let mut details = format!("One round takes {estimate} or more.");
    if let Some(payer) = &plan.payer {
        details += &format!(" {} is billed to {payer}.", plan.fixer);
    }
    out.text(&details, Role::Dim);

    for note in &plan.notes {
        out.item(out.span("! ", Role::Warning), note, Role::Warning);
    }
    let latest = review.fixes.latest();
    if latest.is_some_and(Fix::has_patch_to_take) {
        let note = "This takes the place of the last patch, which you have not applied.";
        out.item(out.span("! ", Role::Warning), note, Role::Warning);
    }
}

fn write_work(out: &mut TextBuilder, review: &Review, plan: &FixPlan) {
    let mut parts = vec![pluralize(plan.findings.len(), "finding")];
    if plan.comments > 0 {
        parts.push(format!("{} of yours", pluralize(plan.comments, "comment")));
    }
    out.heading(&format!("It gets {}", join_with_and(&parts)));
    for finding in plan
        .findings
        .iter()
        .filter_map(|id| review.findings.get(id))
    {
        let details = finding.details();
        let sign = format!("{} ", signs::severity(finding.severity));
        out.sentence(out.span(sign, finding.severity), &details.claim, Role::Text);
        let test = if finding.shows_defect() {
            "with its test"
        } else {
            "no test shows it"
        };
        out.indented(2, &format!("{}, {test}", details.place), Role::Dim);
    }
}
