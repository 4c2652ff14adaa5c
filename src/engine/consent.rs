//! Nobody is billed in a way that the user has not agreed to, or at least been told of.

use super::lineup::Lineup;
use super::{Order, Proposal, Unconfirmed};
use crate::contract::{Policy, Seat};
use crate::reviewers::Candidate;
use crate::store::{Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

fn payer(candidate: &Candidate) -> &str {
    candidate.terms.billing.as_ref().map_or("", |billing| &billing.payer)
}

fn is_confirmed(store: &Store, found: &Candidate) -> Result<bool> {
    store.has_consent(&found.settings.name, payer(found))
}

/// Who paid for it last time, if that was someone else.
fn former_payer(store: &Store, candidate: &Candidate) -> Result<Option<String>> {
    let last = store.last_payer(&candidate.settings.name, &candidate.settings.agent.to_string())?;
    Ok(last.filter(|last| last != payer(candidate) && !payer(candidate).is_empty()))
}

/// Takes out the detected agents that may not run where nobody can be asked, and warns of each change of payer.
pub fn screen(store: &Store, order: &Order, lineup: &mut Lineup) -> Result<()> {
    let mut left_out = Vec::new();
    for found in &lineup.detected {
        let name = &found.settings.name;
        let why = match (order.unconfirmed, former_payer(store, found)?) {
            _ if is_confirmed(store, found)? => continue,
            (Unconfirmed::LeaveOut, _) => {
                "you have not agreed to run it; confirm it in the cockpit, or run `swisscheese review`".to_owned()
            }
            (Unconfirmed::Seat, Some(former)) if !order.panel.reviewers.contains(name) => format!(
                "it would now be billed to {}, and not to {former}; confirm that in the cockpit, or with --reviewer {name}",
                payer(found)
            ),
            _ => continue,
        };
        lineup.warnings.push(format!("{name} was not seated, since {why}"));
        left_out.push(name.clone());
    }
    lineup.detected.retain(|found| !left_out.contains(&found.settings.name));
    for candidate in lineup.configured.iter_mut().chain(&mut lineup.detected) {
        if let Some(former) = former_payer(store, candidate)? {
            let cause = format!("it is now billed to {}, and not to {former}", payer(candidate));
            candidate.warnings.push(crate::contract::UserError::new(cause, "`swisscheese doctor` shows each login"));
        }
    }
    Ok(())
}

/// Whether `seats` hold a detected agent that the user has yet to agree to.
pub fn is_needed(store: &Store, lineup: &Lineup, seats: &[Seat]) -> Result<bool> {
    let found = seats.iter().filter_map(|seat| lineup.detected(&seat.agent));
    Ok(found.map(|found| is_confirmed(store, found)).collect::<Result<Vec<_>>>()?.contains(&false))
}

pub fn proposal(lineup: &Lineup, seats: &[Seat], estimated_tokens: u64, policy: &Policy) -> Proposal {
    let seats = seats.iter().filter_map(|seat| {
        let duty = if seat.benched.is_some() { format!("{}, in reserve", seat.pack) } else { seat.pack.clone() };
        Some((seat.name.clone(), duty, payer(lineup.detected(&seat.agent)?).to_owned()))
    });
    Proposal { seats: seats.collect(), estimated_tokens, run_tokens: policy.run_tokens }
}

pub fn record(store: &mut Store, lineup: &Lineup, seats: &[Seat]) -> Result<()> {
    let mut found = seats.iter().filter_map(|seat| lineup.detected(&seat.agent));
    found.try_for_each(|found| store.give_consent(&found.settings.name, payer(found)))
}
