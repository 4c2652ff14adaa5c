//! Reads what a new run takes over from earlier ones: cached results, and findings.

use std::collections::{HashMap, HashSet};

use super::journal::Journal;
use super::lineup::Lineup;
use super::reuse;
use crate::model::{RawFinding, ReviewEvent, Seat};
use crate::review::{Carrier, CarryOver};
use crate::store::StoreError;

/// Finds the readings that still hold, unless the user wants none.
pub fn take_readings(
    journal: &mut Journal,
    lineup: &Lineup,
    seats: &[Seat],
) -> Result<(), StoreError> {
    journal.readings = if lineup.is_full() {
        Default::default()
    } else {
        reuse::readings(journal, lineup, seats)?
    };
    Ok(())
}

/// The events that carry earlier findings into a new run.
pub fn carry(journal: &mut Journal, lineup: &Lineup) -> Result<Vec<ReviewEvent>, StoreError> {
    let CarryOver {
        events,
        annotations,
        retired,
    } = carry_over(journal, lineup)?;
    journal.store.retire_sources(journal.series, &retired)?;
    for (author, annotation) in annotations {
        let annotations = journal.redactor.value(vec![annotation])?;
        match author {
            Some(author) => {
                journal
                    .store
                    .annotate_as(&author, journal.series, &journal.review, &annotations)?
            }
            None => journal
                .store
                .annotate(journal.series, &journal.review, &annotations)?,
        }
    }
    drop_incomplete_readings(journal, &events);
    Ok(events)
}

fn carry_over(journal: &Journal, lineup: &Lineup) -> Result<CarryOver, StoreError> {
    let ancestry = journal
        .store
        .ancestry(journal.series, &journal.change, &journal.related)?;
    let mutes = journal.store.mutes(journal.series)?;
    let needed: HashSet<_> = journal
        .readings
        .values()
        .flat_map(|receipt| &receipt.findings)
        .collect();
    let carrier = Carrier {
        now: &journal.review,
        contents: &journal.contents,
        hasher: &journal.hasher,
        surroundings: &|hunks| journal.surroundings_of(hunks),
        is_needed: &|id| needed.contains(id),
        mute: &|raw: &mut RawFinding, code| {
            raw.mute = lineup
                .packs
                .get(&raw.origin.pack)
                .ok()
                .and_then(|pack| pack.known_as_wrong(&raw.said, code));
            raw.learned_mute = mutes.of(&raw.said, code);
        },
        experience: &journal.store.experience()?,
    };
    carrier.carry(&ancestry, &journal.store)
}

/// A reading whose findings have not all arrived on its hunk is given up, so that no slip in
/// following them can turn into a clearance.
fn drop_incomplete_readings(journal: &mut Journal, events: &[ReviewEvent]) {
    let mut arrived = HashMap::new();
    for event in events {
        match event {
            ReviewEvent::FindingCarried { finding, .. } => {
                arrived.insert(&finding.id, &finding.said.hunks)
            }
            ReviewEvent::RejectionCarried { rejection } => {
                arrived.insert(&rejection.id, &rejection.fault.hunks)
            }
            _ => None,
        };
    }
    journal.readings.retain(|(_, hunk), receipt| {
        receipt
            .findings
            .iter()
            .all(|id| arrived.get(id).is_some_and(|hunks| hunks.contains(hunk)))
    });
}
