//! Brings the findings of earlier runs into a new run.
//!
//! Where each finding is now, and whether it is fixed, is worked out in `review::carry_over`. This
//! module reads what that needs from the store, and stores what follows from it.

use super::event_log::EventLog;
use crate::config::Packs;
use crate::model::{RawFinding, ReviewEvent, now_millis};
use crate::review::{Ancestry, CarryOver, CarryOverContext, Fixes, StoredRuns};
use crate::store::{RelatedRun, StoreError};

/// Returns the events that carry the findings, and drops the cached results that they contradict.
pub fn carry_findings(
    log: &mut EventLog,
    related_runs: &[RelatedRun],
    packs: &Packs,
) -> Result<Vec<ReviewEvent>, StoreError> {
    let store = log.store();
    let ancestry = store.ancestry(log.series(), log.change(), related_runs)?;
    let carried = follow_findings(log, &ancestry, store, packs)?;
    tracing::debug!(events = carried.events.len(), "carried findings over");

    let series = log.series();
    log.store_mut().retire_sources(series, &carried.retired)?;
    for (author, annotation) in carried.annotations {
        log.store_annotations(author.as_deref(), vec![annotation])?;
    }
    log.cached_results_mut().drop_incomplete(&carried.events);
    Ok(carried.events)
}

/// Works out what has become of the findings of the runs in `ancestry`. It stores nothing.
pub fn follow_findings(
    log: &EventLog,
    ancestry: &Ancestry,
    runs: &impl StoredRuns<Error = StoreError>,
    packs: &Packs,
) -> Result<CarryOver, StoreError> {
    let store = log.store();
    let mutes = store.mutes(log.series())?;
    let cached_findings = log.cached_results().findings();

    let apply_mutes = |finding: &mut RawFinding, code: &str| {
        finding.pack_mute = match packs.get(&finding.origin.pack) {
            Ok(pack) => pack.false_positive_reason(&finding.details, code),
            // A pack that is gone or broken mutes nothing.
            Err(_) => None,
        };
        finding.learned_mute = mutes.reason_for(&finding.details, code);
    };
    let context = CarryOverContext {
        current: log.review(),
        contents: log.contents(),
        hasher: log.code_hasher(),
        dependency_hash: &|hunks| log.dependencies().hash_of(hunks),
        is_in_reused_result: &|id| cached_findings.contains(id),
        apply_mutes: &apply_mutes,
        track_record: &store.track_record()?,
    };
    context.carry_over(ancestry, runs)
}

/// Returns the events that carry the fixes of the series' latest run. They also carry those of
/// `related` runs whose lines are in the change, since their fixer is an author here too.
pub fn carry_fixes(log: &EventLog, related: &[RelatedRun]) -> Result<Vec<ReviewEvent>, StoreError> {
    let store = log.store();
    let change = log.change();
    let mut own = Fixes::default();
    let mut is_same_revision = false;
    if let Some(latest) = store.run_at(log.series(), now_millis())? {
        own = Fixes::from_events(&store.fix_events(&latest.run)?);
        is_same_revision = own.latest().is_some()
            && store.change_info(&latest.run)?.revision == change.info.revision;
    }
    for relative in related {
        own.adopt(
            Fixes::from_events(&store.fix_events(&relative.run)?),
            change,
        );
    }
    Ok(own.into_carried_events(change, is_same_revision))
}
