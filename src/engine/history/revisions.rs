//! Lists the revisions of a change, and picks the one that the user last looked at.

use super::messages::{Revision, Revisions};
use crate::change::Fingerprints;
use crate::model::{ChangeInfo, now_millis};
use crate::store::{SeriesId, Store, StoreError, StoredRevision};

pub struct Listing {
    pub revisions: Revisions,
    /// What the store has of each revision. It has nothing of a current one that is new.
    pub stored: Vec<Option<StoredRevision>>,
}

/// Lists the revisions of `series`. If it has no other than the current one, those of `related`
/// come first, as when a branch has become a pull request. `fingerprints` are the current
/// revision's, unless that is a stored one.
pub fn list(
    store: &Store,
    series: SeriesId,
    related: Option<SeriesId>,
    info: &ChangeInfo,
    fingerprints: Option<&Fingerprints>,
) -> Result<Listing, StoreError> {
    let mut stored = store.revisions(series, info)?;
    let mut all_series = vec![series];
    if let Some(related) = related
        && stored.iter().all(|other| other.digest == info.revision)
    {
        let mut earlier = store.revisions(related, info)?;
        earlier.retain(|other| stored.iter().all(|own| own.digest != other.digest));
        stored.splice(..0, earlier);
        all_series.push(related);
    }

    // The digest of a revision does not cover the content of a file such as an image.
    let is_current = |other: &StoredRevision| {
        let pair = other.fingerprints.as_ref().zip(fingerprints);
        other.digest == info.revision && pair.is_none_or(|(before, now)| before == now)
    };
    let current = stored.iter().position(is_current).unwrap_or(stored.len());
    let mut list = Vec::new();
    for (index, revision) in stored.iter().enumerate() {
        // This very visit may have opened a run of the current revision already.
        let opened_at = if index == current {
            None
        } else {
            revision.opened_at
        };
        list.push(Revision {
            at: revision.at,
            looked_at: revision.looked_at.or(opened_at),
            base: revision.base.clone(),
            tip: revision.tip.clone(),
            has_diff: index == current || revision.has_diff(),
        });
    }
    let mut stored: Vec<_> = stored.into_iter().map(Some).collect();
    if current == stored.len() {
        stored.push(None);
        list.push(Revision {
            at: now_millis(),
            looked_at: None,
            base: info.base.clone(),
            tip: info.tip.clone(),
            has_diff: true,
        });
    }

    // A stored run is not compared with what came after it.
    let candidates = if fingerprints.is_some() {
        list.len()
    } else {
        current
    };
    let previous = (0..candidates)
        .filter(|index| *index != current && list[*index].has_diff)
        .max_by_key(|index| (list[*index].looked_at, *index));
    let mut revisions = Revisions {
        list,
        current,
        previous,
        ..Revisions::default()
    };
    if let Some((_, time)) = revisions.last_look() {
        for series in all_series {
            let sources = store.sources_raised_by(series, time)?;
            revisions.known_sources.extend(sources);
        }
    }
    Ok(Listing { revisions, stored })
}
