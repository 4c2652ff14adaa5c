//! Keeps the store, the engine's fold and the handle in step. An event is stored before anyone sees
//! it.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::Update;
use super::reuse::Readings;
use super::surroundings::Surroundings;
use crate::change::{RepositoryContents, hidden_in};
use crate::model::{
    Annotation, Change, CodeHash, Context, Finding, HunkId, Logged, Observation, ReviewEvent,
    RunId, Vote,
};
use crate::redact::{Redacted, Redactor};
use crate::report::{Filter, markdown, report};
use crate::review::{CodeHasher, Review};
use crate::store::{RelatedRun, RunEntry, SeriesId, Store, StoreError};

pub struct Journal {
    pub store: Store,
    pub series: SeriesId,
    pub change: Arc<Redacted<Change>>,
    pub redactor: Arc<Redactor>,
    /// None until a model or the user needs it.
    pub context: Option<Arc<Redacted<Context>>>,
    /// Empty until there is a context.
    pub surroundings: Surroundings,
    /// Those of earlier runs that a new run may take over.
    pub readings: Readings,
    /// The runs of other series that this change has grown out of.
    pub related: Vec<RelatedRun>,
    pub contents: RepositoryContents,
    pub hasher: CodeHasher,
    pub review: Review,
    pub updates: UnboundedSender<Update>,
    /// The `seq` of each annotation that has been passed on.
    known_annotations: HashSet<i64>,
}

impl Journal {
    pub fn new(
        mut store: Store,
        change: Redacted<Change>,
        redactor: Redactor,
        updates: UnboundedSender<Update>,
    ) -> Result<Self, StoreError> {
        let series = store.series(&change)?;
        let review = Review::of(&change);
        let redactor = Arc::new(redactor);
        Ok(Self {
            store,
            series,
            related: Vec::new(),
            contents: RepositoryContents::new(&change.info, Arc::clone(&redactor)),
            hasher: CodeHasher::new(&review),
            change: Arc::new(change),
            redactor,
            context: None,
            surroundings: Surroundings::default(),
            readings: Readings::new(),
            review,
            updates,
            known_annotations: HashSet::new(),
        })
    }

    pub fn context(&self) -> Arc<Redacted<Context>> {
        self.context.clone().unwrap_or_default()
    }

    pub fn take_context(&mut self, context: Arc<Redacted<Context>>) {
        (self.surroundings, self.context) =
            (Surroundings::new(&self.change, &context), Some(context));
    }

    /// As a finding records them. A part of a change does not show all of them.
    pub fn surroundings_of(&self, hunks: &[HunkId]) -> Option<String> {
        self.surroundings.of(hunks)
    }

    /// The hashes of the code that `said` is about.
    pub fn code_of(&self, said: &Observation) -> CodeHash {
        self.hasher.hash(&self.review, &self.contents, said)
    }

    pub fn tell(&self, update: Update) {
        // A reader that has gone changes nothing about what must be stored.
        let _ = self.updates.send(update);
    }

    pub fn begin(
        &mut self,
        run: &RunId,
        panel: &str,
        events: Vec<ReviewEvent>,
    ) -> Result<(), StoreError> {
        let logged = self.store.create_run(
            run,
            self.series,
            panel,
            &self.change,
            self.redactor.value(events)?,
        )?;
        // What was said of a finding in another series has only now become visible, and is shown
        // before the finding is.
        self.read_annotations_after(0)?;
        self.show(logged);
        Ok(())
    }

    pub fn record(&mut self, events: Vec<ReviewEvent>) -> Result<(), StoreError> {
        if let Some(run) = self.review.run.as_ref().filter(|_| !events.is_empty()) {
            let logged = self.store.append(run, self.redactor.value(events)?)?;
            self.show(logged);
        }
        Ok(())
    }

    pub fn annotate(&mut self, annotations: Vec<Annotation>) -> Result<(), StoreError> {
        self.store.annotate(
            self.series,
            &self.review,
            &self.redactor.value(annotations)?,
        )?;
        self.read_annotations()
    }

    /// Takes in what this and other processes have said since the last call.
    pub fn read_annotations(&mut self) -> Result<(), StoreError> {
        self.read_annotations_after(self.review.said.seq)
    }

    fn read_annotations_after(&mut self, seq: i64) -> Result<(), StoreError> {
        for signed in self.store.annotations(self.series, seq)? {
            if self.known_annotations.insert(signed.seq) {
                self.pass_on(Update::Annotated(signed));
            }
        }
        Ok(())
    }

    /// Takes in the events that other processes have added to `run`. Returns whether one of them is
    /// running it.
    pub fn read_events(&mut self, run: &RunId) -> Result<bool, StoreError> {
        let is_alive = self.store.folder(run).is_alive();
        if self.review.run.is_none() {
            self.read_annotations_after(0)?;
        }
        self.show(self.store.events(run, self.review.seq)?);
        if !is_alive && self.review.roster.is_working() {
            self.pass_on(Update::Interrupted);
        }
        Ok(is_alive)
    }

    pub fn take_team_marks(&mut self) -> Result<(), StoreError> {
        self.read_annotations()?;
        self.review.settle();
        if super::team_marks::take(&mut self.store, self.series, &self.review)? {
            self.read_annotations()?;
            self.publish()?;
        }
        Ok(())
    }

    pub fn publish(&mut self) -> Result<(), StoreError> {
        self.review.settle();
        publish(&mut self.store, &self.review)
    }

    fn show(&mut self, events: Vec<Logged>) {
        if !events.is_empty() {
            self.pass_on(Update::Events(events));
        }
    }

    fn pass_on(&mut self, update: Update) {
        update.apply_to(&mut self.review);
        self.tell(update);
    }
}

/// For what is said of a stored run, which may quote a secret that the run has hidden.
pub(super) fn redactor_of(review: &Review) -> Redactor {
    Redactor::new(&[], hidden_in(&review.info, review.index.files()))
}

/// Stores what `signer`, or else this system's user, says of a stored run, and returns the run as
/// it is then.
pub fn annotate(
    store: &mut Store,
    entry: &RunEntry,
    signer: Option<&str>,
    annotations: Vec<Annotation>,
) -> Result<Review, StoreError> {
    let shown = store.review(entry)?;
    let annotations = redactor_of(&shown).value(annotations)?;
    match signer {
        Some(signer) => store.annotate_as(signer, entry.series, &shown, &annotations)?,
        None => store.annotate(entry.series, &shown, &annotations)?,
    }
    let review = store.review(entry)?;
    publish(store, &review).map(|()| review)
}

/// Brings a run's stored decision and `report.md` up to date with its fold.
pub fn publish(store: &mut Store, review: &Review) -> Result<(), StoreError> {
    let Some(run) = &review.run else {
        return Ok(());
    };
    let absent = |finding: &Finding| {
        let heats: Vec<_> = finding
            .hunks
            .iter()
            .filter_map(|hunk| Some(review.heat(review.index.number(*hunk)?)))
            .collect();
        let is_absent = |nth: usize| {
            !heats.is_empty()
                && heats
                    .iter()
                    .all(|heat| !matches!(heat.votes.get(nth), Some(Vote::Flagged | Vote::Cleared)))
        };
        review
            .roster
            .seated()
            .enumerate()
            .filter(|(nth, _)| is_absent(*nth))
            .map(|(_, seat)| &seat.name)
            .collect()
    };
    store.note_absences(
        run,
        &review
            .findings
            .all()
            .map(|finding| (&finding.id, absent(finding)))
            .collect::<Vec<_>>(),
    )?;
    store.publish(
        run,
        review,
        &Redactor::default().composed_text(&markdown(&report(review, &Filter::default()))),
    )
}
