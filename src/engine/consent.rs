//! Nobody is billed in a way that the user has not agreed to, or at least been told of.

use super::lineup::Lineup;
use super::{Order, Proposal, ProposedSeat, Unconfirmed};
use crate::model::{Policy, Seat, UserError};
use crate::reviewers::Candidate;
use crate::store::{Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

fn payer(candidate: &Candidate) -> &str {
    candidate
        .terms
        .billing
        .as_ref()
        .map_or("", |billing| &billing.payer)
}

fn is_confirmed(store: &Store, found: &Candidate) -> Result<bool> {
    store.has_consent(&found.settings.name, payer(found))
}

/// Who paid for it last time, if that was someone else.
fn former_payer(store: &Store, candidate: &Candidate) -> Result<Option<String>> {
    let last = store.last_payer(
        &candidate.settings.name,
        &candidate.settings.agent.to_string(),
    )?;
    Ok(last.filter(|last| last != payer(candidate) && !payer(candidate).is_empty()))
}

/// Why a detected agent may not run where nobody can be asked.
fn objection(store: &Store, order: &Order, found: &Candidate) -> Result<Option<UserError>> {
    if found.reviewer.is_err() || is_confirmed(store, found)? {
        return Ok(None);
    }
    let name = &found.settings.name;
    Ok(match (order.unconfirmed, former_payer(store, found)?) {
        (Unconfirmed::LeaveOut, _) => Some(UserError::new(
            "you have not agreed to run it",
            "confirm it in the cockpit, or run `swisscheese review`",
        )),
        (Unconfirmed::Seat, Some(former)) if !order.panel.reviewers.contains(name) => {
            Some(UserError::new(
                format!(
                    "it would now be billed to {}, and not to {former}",
                    payer(found)
                ),
                format!("confirm that in the cockpit, or with --reviewer {name}"),
            ))
        }
        _ => None,
    })
}

/// The detected agent behind a seat, unless it is refused. To seat a refused one is no consent to
/// run it.
fn runnable<'a>(lineup: &'a Lineup, seat: &Seat) -> Option<&'a Candidate> {
    lineup
        .detected(&seat.agent)
        .filter(|found| found.reviewer.is_ok())
}

/// Takes out the detected agents that may not run where nobody can be asked, and warns of each
/// change of payer.
pub fn screen(store: &Store, order: &Order, lineup: &mut Lineup) -> Result<()> {
    for mut found in std::mem::take(&mut lineup.detected) {
        let name = found.settings.name.clone();
        match objection(store, order, &found)? {
            None => lineup.detected.push(found),
            Some(objection) if lineup.is_required(&name) => {
                found.reviewer = Err(objection);
                lineup.detected.push(found);
            }
            Some(UserError { cause, hint }) => lineup
                .warnings
                .push(format!("{name} was not seated, since {cause}; {hint}")),
        }
    }
    for candidate in lineup.configured.iter_mut().chain(&mut lineup.detected) {
        if let Some(former) = former_payer(store, candidate)? {
            let cause = format!(
                "it is now billed to {}, and not to {former}",
                payer(candidate)
            );
            candidate.warnings.push(UserError::new(
                cause,
                "`swisscheese doctor` shows each login",
            ));
        }
    }
    Ok(())
}

/// Whether `seats` hold a detected agent that the user has yet to agree to.
pub fn is_needed(store: &Store, lineup: &Lineup, seats: &[Seat]) -> Result<bool> {
    let found = seats.iter().filter_map(|seat| runnable(lineup, seat));
    Ok(found
        .map(|found| is_confirmed(store, found))
        .collect::<Result<Vec<_>>>()?
        .contains(&false))
}

pub fn proposal(
    lineup: &Lineup,
    seats: &[Seat],
    estimated_tokens: u64,
    policy: &Policy,
) -> Proposal {
    let seats = seats.iter().filter_map(|seat| {
        let duty = if seat.benched.is_some() {
            format!("{}, in reserve", seat.pack)
        } else {
            seat.pack.clone()
        };
        let found = runnable(lineup, seat)?;
        let destination = found.terms.destination.clone().unwrap_or_default();
        Some(ProposedSeat {
            name: seat.name.clone(),
            duty,
            destination,
            payer: payer(found).to_owned(),
        })
    });
    Proposal {
        seats: seats.collect(),
        estimated_tokens,
        run_tokens: policy.run_tokens,
    }
}

pub fn record(store: &mut Store, lineup: &Lineup, seats: &[Seat]) -> Result<()> {
    let mut found = seats.iter().filter_map(|seat| runnable(lineup, seat));
    found.try_for_each(|found| store.give_consent(&found.settings.name, payer(found)))
}
