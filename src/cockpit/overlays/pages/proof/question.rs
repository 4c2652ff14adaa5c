//! Asks before a model is paid to write a test, and before someone else's change is run.

use crate::cockpit::actions::Action;
use crate::cockpit::details::proof;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{NARROW, Page, PageKey};
use crate::cockpit::overlays::reading_time::ReadingTime;
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::engine::{Command, ProofPlan};
use crate::model::{FindingId, ProofObstacle, abbreviate_number};
use crate::review::Review;

#[derive(Clone, Copy, PartialEq)]
pub enum ProofRequest {
    /// The finding has no test that can run.
    Write,
    /// Its test has shown nothing.
    Replace,
    RunAgain,
}

pub struct ProofQuestionPage {
    pub id: FindingId,
    /// `None` until the engine has answered.
    pub plan: Option<ProofPlan>,
    pub request: ProofRequest,
    reading_time: ReadingTime,
}

impl ProofQuestionPage {
    /// Makes the page, and asks the engine what the request would take.
    pub fn open(id: FindingId, request: ProofRequest, state: &mut State) -> Self {
        state.send(Command::PlanProof(id.clone()));
        Self {
            id,
            plan: None,
            request,
            reading_time: ReadingTime::default(),
        }
    }

    fn needs_agreement(&self) -> bool {
        let obstacle = self.plan.as_ref().and_then(|plan| plan.obstacle.as_ref());
        obstacle == Some(&ProofObstacle::NeedsAgreement)
    }

    /// What stands in the way, whatever the user answers.
    fn refusal(&self) -> Option<&ProofObstacle> {
        match self.plan.as_ref()?.obstacle.as_ref()? {
            ProofObstacle::NeedsAgreement | ProofObstacle::OnDemand => None,
            obstacle => Some(obstacle),
        }
    }

    fn is_open(&self) -> bool {
        self.plan.is_some() && self.refusal().is_none()
    }
}

impl Page for ProofQuestionPage {
    const MAX_WIDTH: u16 = NARROW;
    const TOGGLED_BY: Option<Action> = Some(Action::Prove);
    const DECIDES: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let review = &state.model.review;
        if let Some(finding) = review.findings.get(&self.id) {
            out.bold_sentence(&finding.details().claim);
            if self.request == ProofRequest::Write {
                for (text, role) in proof::remarks(finding) {
                    out.sentence("".into(), &text, role);
                }
            }
            out.blank_line();
        }
        let Some(plan) = &self.plan else {
            out.text("Finding out what a test would take…", Role::Dim);
            return "Test this finding?".into();
        };
        if let Some(obstacle) = self.refusal() {
            out.text(&obstacle.to_error().to_string(), Role::Warning);
            return "This finding cannot be tested".into();
        }

        self.reading_time.start(state.now);
        if self.needs_agreement() {
            write_agreement(out, review);
        }
        if self.request != ProofRequest::RunAgain {
            write_cost(out, review, plan);
        }
        if self.needs_agreement() {
            format!("Run {}'s code on this machine?", author(review))
        } else {
            "Have a test written?".into()
        }
    }

    fn hints(&self, _keymap: &Keymap) -> Vec<Hint> {
        if !self.is_open() {
            return vec![Hint::new("Esc", "close")];
        }
        let meaning = match self.request {
            ProofRequest::RunAgain => "agree, and run their code",
            _ if self.needs_agreement() => "agree, pay for tests, and run their code",
            _ => "pay for a test, and run it",
        };
        vec![Hint::new("Enter", meaning), Hint::new("Esc", "not now")]
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if !key.is_enter() || self.refusal().is_some() {
            return None;
        }
        if !self.reading_time.allows_key(state) {
            return Some(Response::Stay);
        }
        if self.needs_agreement() {
            state.send(Command::AgreeToRunCode);
        }
        let id = self.id.clone();
        state.send(match self.request {
            ProofRequest::Replace => Command::ProveAnew(id),
            ProofRequest::Write | ProofRequest::RunAgain => Command::Prove(id),
        });
        state.inform("Testing it. You can read on; its card will show the result");
        Some(Response::Done)
    }
}

fn author(review: &Review) -> &str {
    match &review.info.pull {
        Some(pull) if !pull.is_mine => &pull.summary.author,
        _ => "someone else",
    }
}

fn write_agreement(out: &mut TextBuilder, review: &Review) {
    let scope = if review.info.pull.is_some() {
        "this pull request, including whatever is pushed to it later"
    } else {
        "this change"
    };
    let author = author(review);
    let cap = abbreviate_number(review.policy.run_tokens);
    out.text(
        &format!("This is {author}'s change, and a test runs its code."),
        Role::Warning,
    );
    for term in [
        "It runs in a sandbox, in a copy: without your network, home folder or logins.".to_owned(),
        format!("You are asked once for {scope}."),
        format!(
            "Other findings may then get a test too, within this review's cap of {cap} tokens."
        ),
    ] {
        out.bullet(&term, Role::Dim);
    }
    out.blank_line();
}

fn write_cost(out: &mut TextBuilder, review: &Review, plan: &ProofPlan) {
    let Some(writer) = &plan.writer else {
        return;
    };
    out.text(
        &format!(
            "{writer} writes a small test. Swisscheese runs it in a sandbox, with the change and \
             without it."
        ),
        Role::Text,
    );
    let mut cost = format!(
        "That should take about {} tokens, and at most {}",
        abbreviate_number(plan.estimated_tokens),
        abbreviate_number(plan.max_tokens)
    );
    let panelist = review.panel.panelist(writer);
    if let Some(billing) = panelist.and_then(|writer| writer.conditions.billing.as_ref()) {
        cost += &format!(", billed to {}", billing.payer);
    }
    out.text(&format!("{cost}."), Role::Text);
}
