//! Makes sure that nobody is billed in a way that the user has not agreed to, or at least been told
//! about.
//!
//! Configuring a reviewer is consent. An agent that was only detected needs it once for each payer.

use super::Panel;
use super::available::AvailableReviewers;
use crate::engine::messages::{Proposal, ProposedPanelist};
use crate::engine::options::{ConsentMode, RunOptions};
use crate::model::{Panelist, UserError};
use crate::reviewers::Candidate;
use crate::store::{Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// Leaves out the detected agents that lack consent when nobody can be asked, and warns about each
/// change of payer.
pub(super) fn apply(
    store: &Store,
    options: &RunOptions,
    reviewers: &mut AvailableReviewers,
) -> Result<()> {
    for mut agent in std::mem::take(&mut reviewers.detected) {
        let name = &agent.settings.name;
        match reason_not_to_run(store, options, &agent)? {
            None => reviewers.detected.push(agent),
            Some(error) if reviewers.is_required(name) => {
                agent.reviewer = Err(error);
                reviewers.detected.push(agent);
            }
            Some(error) => {
                let warning = format!("{name} was skipped: {error}");
                reviewers.warnings.push(warning);
            }
        }
    }

    let candidates = reviewers.configured.iter_mut();
    for candidate in candidates.chain(&mut reviewers.detected) {
        if let Some(former) = former_payer(store, candidate)? {
            let payer = payer(candidate);
            let warning = UserError::new(
                format!("it is now billed to {payer}, and not to {former}"),
                "`swisscheese doctor` shows each login",
            );
            candidate.warnings.push(warning);
        }
    }
    Ok(())
}

/// Whether the panel has a detected agent that the user has yet to agree to.
pub fn is_needed(store: &Store, panel: &Panel) -> Result<bool> {
    for (_, agent) in runnable_agents(panel) {
        if !has_consent(store, agent)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What the user is asked to agree to.
pub fn proposal(panel: &Panel, estimated_tokens: u64, run_tokens: u64) -> Proposal {
    let mut panelists = Vec::new();
    for (panelist, agent) in runnable_agents(panel) {
        let role = match panelist.skip_reason {
            Some(_) => format!("{}, in reserve", panelist.pack),
            None => panelist.pack.clone(),
        };
        panelists.push(ProposedPanelist {
            name: panelist.name.clone(),
            role,
            destination: agent.terms.destination.clone().unwrap_or_default(),
            payer: payer(agent).to_owned(),
        });
    }
    Proposal {
        panelists,
        estimated_tokens,
        run_tokens,
    }
}

/// Stores that the user has agreed to this panel.
pub fn record(store: &mut Store, panel: &Panel) -> Result<()> {
    for (_, agent) in runnable_agents(panel) {
        store.give_consent(&agent.settings.name, payer(agent))?;
    }
    Ok(())
}

/// The panelists of detected agents that can run. Agreeing to a panel is no consent to run the
/// others.
fn runnable_agents(panel: &Panel) -> Vec<(&Panelist, &Candidate)> {
    let mut agents = Vec::new();
    for panelist in &panel.panelists {
        if let Some(agent) = panel.reviewers.find_detected(&panelist.agent)
            && agent.reviewer.is_ok()
        {
            agents.push((panelist, agent));
        }
    }
    agents
}

/// Why a detected agent may not run when nobody can be asked.
fn reason_not_to_run(
    store: &Store,
    options: &RunOptions,
    agent: &Candidate,
) -> Result<Option<UserError>> {
    if agent.reviewer.is_err() {
        return Ok(None);
    }
    let name = &agent.settings.name;
    let payer = payer(agent);
    if let Some(agreed_payers) = &options.panel.agreed_payers {
        let cause = match agreed_payers.get(name) {
            Some(agreed) if agreed == payer => return Ok(None),
            Some(agreed) => format!("it would now be billed to {payer}, and not to {agreed}"),
            None => "you have not agreed that this hook runs it".to_owned(),
        };
        let hint = "to agree, run `swisscheese hook install` again";
        return Ok(Some(UserError::new(cause, hint)));
    }
    if has_consent(store, agent)? {
        return Ok(None);
    }
    Ok(match (options.consent, former_payer(store, agent)?) {
        (ConsentMode::LeaveOut, _) => Some(UserError::new(
            "you have not agreed to run it",
            "confirm it in the cockpit, or run `swisscheese review`",
        )),
        (ConsentMode::Implied, Some(former)) if !options.panel.reviewers.contains(name) => {
            Some(UserError::new(
                format!("it would now be billed to {payer}, and not to {former}"),
                format!("confirm that in the cockpit, or with --reviewer {name}"),
            ))
        }
        _ => None,
    })
}

fn has_consent(store: &Store, agent: &Candidate) -> Result<bool> {
    store.has_consent(&agent.settings.name, payer(agent))
}

/// Returns who pays for the candidate's calls, or "" if that is unknown.
fn payer(candidate: &Candidate) -> &str {
    match &candidate.terms.billing {
        Some(billing) => &billing.payer,
        None => "",
    }
}

/// Who paid for this reviewer last time, if that was someone else.
fn former_payer(store: &Store, candidate: &Candidate) -> Result<Option<String>> {
    let payer = payer(candidate);
    if payer.is_empty() {
        return Ok(None);
    }
    let settings = &candidate.settings;
    let last = store.last_payer(&settings.name, &settings.agent.to_string())?;
    Ok(last.filter(|last| last != payer))
}
