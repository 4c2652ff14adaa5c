//! Shows a finding's test or offers to have one written, and reports what the engine answers.

use super::selection;
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::{ProofPage, ProofQuestionPage, ProofRequest};
use crate::cockpit::state::State;
use crate::engine::{Command, KeptProof, ProofPlan};
use crate::model::{FindingId, UserError, join_with_and, shell_line};

pub fn open(app: &mut App) {
    let Some(id) = selection::finding_in_view(app) else {
        return;
    };
    let state = &mut app.state;
    let Some(finding) = state.model.review.findings.get(&id) else {
        state.inform("A rejected finding cannot be tested, since its place is unknown");
        return;
    };
    let proof = finding.proof.as_ref();
    if finding.is_being_proved || proof.is_some_and(|proof| proof.reproduction.can_run()) {
        app.overlays.open_page(ProofPage::new(id));
    } else {
        let question = ProofQuestionPage::open(id, ProofRequest::Write, state);
        app.overlays.open_page(question);
    }
}

pub fn on_planned(app: &mut App, plan: ProofPlan) {
    let Some(page) = app.overlays.page_mut::<ProofQuestionPage>() else {
        return;
    };
    // The terms of a question must not change while the user is reading them.
    if page.id != plan.finding || page.plan.is_some() {
        return;
    }
    if page.request == ProofRequest::RunAgain && plan.obstacle.is_none() {
        // The user has agreed before, and this costs nothing.
        app.overlays.remove_page::<ProofQuestionPage>();
        app.state.send(Command::Prove(plan.finding));
    } else {
        page.plan = Some(plan);
    }
}

/// Closes a question that the engine has refused to plan, so that it does not wait for ever.
pub fn on_refused(app: &mut App) {
    let question = app.overlays.page::<ProofQuestionPage>();
    if question.is_some_and(|page| page.plan.is_none()) {
        app.overlays.remove_page::<ProofQuestionPage>();
    }
}

/// Says how a test that the user asked for has ended. It opens nothing, since they are reading.
pub fn on_ended(app: &mut App, id: &FindingId, result: Result<(), UserError>) {
    super::leave::on_idle(app);
    let is_on_page = app.overlays.page::<ProofPage>().is_some();
    let state = &mut app.state;
    if let Err(error) = result {
        // Agreeing to run a change may have started this test a moment before the request.
        let finding = state.model.review.findings.get(id);
        if !finding.is_some_and(|finding| finding.is_being_proved) {
            state.warn(format!("Not tested: {error}"));
        }
        return;
    }
    let Some(finding) = state.model.review.findings.get(id) else {
        return;
    };
    let Some(proof) = &finding.proof else {
        state.inform("The test was stopped before it had a result");
        return;
    };
    let place = &finding.details().place;
    let outcome = match &finding.replay {
        Some(replay) => format!("the test {}", replay.result.label()),
        None => proof.outcome.label().into(),
    };
    let mut message = format!("Tested the finding at {place}: {outcome}");
    if state.model.is_superseded {
        let key = state.model.keymap.label(Action::Reload);
        message += &format!(". That was on the code as reviewed; {key} takes up what is new");
    } else if !is_on_page {
        let key = state.model.keymap.label(Action::Prove);
        message += &format!(". {key} on its card shows more");
    }
    state.inform(message);
}

pub fn on_kept(state: &mut State, result: Result<KeptProof, UserError>) {
    match result {
        Ok(kept) => state.inform(format!(
            "Wrote {}. Read it before you run it, since `{}` has no sandbox",
            join_with_and(&kept.paths),
            shell_line(&kept.command)
        )),
        Err(error) => state.warn(format!("Nothing was written: {error}")),
    }
}
