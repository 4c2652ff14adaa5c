//! Reads what a new run takes over from its series.

use super::journal::Journal;
use super::lineup::Lineup;
use super::reuse;
use crate::change::{FileText, Texts};
use crate::contract::{ChangeInfo, FileDiff, Head, RawFinding, ReviewEvent, Seat, Side};
use crate::git::Repo;
use crate::redact::Redactor;
use crate::store::StoreError;
use crate::synthesis::{Carrier, Contents};

/// Finds the readings that still hold, unless the user wants none.
pub fn take_readings(journal: &mut Journal, lineup: &Lineup, seats: &[Seat]) -> Result<(), StoreError> {
    journal.readings = if lineup.is_full() { Default::default() } else { reuse::readings(journal, lineup, seats)? };
    Ok(())
}

/// The events that carry the series' findings. A reading whose findings have not all arrived on its hunk is given up, so
/// that no slip in following them can turn into a clearance.
pub fn carry(journal: &mut Journal, lineup: &Lineup) -> Result<Vec<ReviewEvent>, StoreError> {
    let Some(ancestry) = journal.store.ancestry(journal.series, &journal.change.info)? else { return Ok(Vec::new()) };
    let (info, readings, mutes) = (&journal.change.info, &journal.readings, journal.store.mutes(journal.series)?);
    let carrier = Carrier {
        ancestry: &ancestry,
        now: &journal.review,
        contents: &Files { info, texts: Texts::open(info), redactor: &journal.redactor },
        surroundings: &|hunks| journal.surroundings_of(hunks),
        is_needed: &|id| readings.values().any(|receipt| receipt.findings.contains(id)),
        mute: &|raw: &mut RawFinding, code| {
            raw.mute = lineup.packs.get(&raw.origin.pack).ok().and_then(|pack| pack.known_as_wrong(&raw.said, code));
            raw.learned_mute = mutes.of(&raw.said);
        },
        experience: &journal.store.experience()?,
    };
    let events = carrier.events();
    let annotations: Vec<_> =
        carrier.annotations().into_iter().map(|(author, it)| (author.map(str::to_owned), it)).collect();
    for (author, annotation) in annotations {
        let annotations = journal.redactor.value(vec![annotation])?;
        match author {
            Some(author) => journal.store.annotate_as(&author, journal.series, &annotations)?,
            None => journal.store.annotate(journal.series, &annotations)?,
        }
    }
    let arrived = events.iter().filter_map(|event| match event {
        ReviewEvent::FindingCarried { finding, .. } => Some((&finding.id, &finding.said.hunks)),
        ReviewEvent::RejectionCarried { rejection } => Some((&rejection.id, &rejection.fault.hunks)),
        _ => None,
    });
    let arrived: std::collections::HashMap<_, _> = arrived.collect();
    journal.readings.retain(|(_, hunk), receipt| {
        receipt.findings.iter().all(|id| arrived.get(id).is_some_and(|hunks| hunks.contains(hunk)))
    });
    journal.read_annotations()?;
    Ok(events)
}

struct Files<'a> {
    info: &'a ChangeInfo,
    texts: Texts,
    redactor: &'a Redactor,
}

impl Files<'_> {
    fn redacted(&self, text: &str) -> FileText {
        FileText::new(self.redactor.text(text).into_inner())
    }
}

impl Contents for Files<'_> {
    fn version(&self, file: &FileDiff, side: Side) -> Option<FileText> {
        Some(self.redacted(&self.texts.read(file, side)?.text))
    }

    fn untouched(&self, path: &str) -> Option<FileText> {
        let root = self.info.root.as_ref()?;
        let bytes = Repo::discover(root).ok()?.file_at(self.info.base.as_ref()?, path).ok()?;
        // A file that git has been told to ignore is still there.
        if bytes.is_none() && self.info.head == Head::WorkTree && root.join(path).exists() {
            return None;
        }
        Some(self.redacted(&crate::encoding::decode(&bytes.unwrap_or_default(), None).text))
    }
}
