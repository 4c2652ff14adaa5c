//! Keeps the store, the engine's fold and the handle in step. An event is stored before anyone sees it.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::Update;
use super::reuse::Readings;
use super::surroundings::Surroundings;
use crate::change::hidden_in;
use crate::contract::{Annotation, Change, Context, Finding, HunkId, Logged, ReviewEvent, RunId, Vote};
use crate::redact::{Redacted, Redactor};
use crate::report::{Filter, markdown, report};
use crate::store::{RunEntry, SeriesId, Store, StoreError};
use crate::synthesis::Review;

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
    pub review: Review,
    pub updates: UnboundedSender<Update>,
}

impl Journal {
    pub fn new(
        mut store: Store,
        change: Redacted<Change>,
        redactor: Redactor,
        updates: UnboundedSender<Update>,
    ) -> Result<Self, StoreError> {
        let (series, review) = (store.series(&change)?, Review::of(&change));
        Ok(Self {
            store,
            series,
            change: Arc::new(change),
            redactor: Arc::new(redactor),
            context: None,
            surroundings: Surroundings::default(),
            readings: Readings::new(),
            review,
            updates,
        })
    }

    pub fn context(&self) -> Arc<Redacted<Context>> {
        self.context.clone().unwrap_or_default()
    }

    pub fn take_context(&mut self, context: Arc<Redacted<Context>>) {
        (self.surroundings, self.context) = (Surroundings::new(&self.change, &context), Some(context));
    }

    /// As a finding records them. A part of a change does not show all of them.
    pub fn surroundings_of(&self, hunks: &[HunkId]) -> Option<String> {
        self.surroundings.of(hunks)
    }

    pub fn tell(&self, update: Update) {
        // A reader that has gone changes nothing about what must be stored.
        let _ = self.updates.send(update);
    }

    pub fn begin(&mut self, run: &RunId, panel: &str, events: Vec<ReviewEvent>) -> Result<(), StoreError> {
        let logged = self.store.create_run(run, self.series, panel, &self.change, self.redactor.value(events)?)?;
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
        self.store.annotate(self.series, &self.redactor.value(annotations)?)?;
        self.read_annotations()
    }

    /// Takes in what this and other processes have said since the last call.
    pub fn read_annotations(&mut self) -> Result<(), StoreError> {
        for signed in self.store.annotations(self.series, self.review.said.seq)? {
            self.pass_on(Update::Annotated(signed));
        }
        Ok(())
    }

    /// Takes in the events that other processes have added to `run`. Returns whether one of them is running it.
    pub fn read_events(&mut self, run: &RunId) -> Result<bool, StoreError> {
        let is_alive = self.store.folder(run).is_alive();
        self.show(self.store.events(run, self.review.seq)?);
        if !is_alive && self.review.roster.is_working() {
            self.pass_on(Update::Interrupted);
        }
        Ok(is_alive)
    }

    pub fn take_team_marks(&mut self) -> Result<(), StoreError> {
        self.read_annotations()?;
        self.review.settle();
        if super::pull::take_team_marks(&mut self.store, self.series, &self.review)? {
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

/// Stores what `signer`, or else this system's user, says of a stored run, and returns the run as it is then.
pub fn annotate(
    store: &mut Store,
    entry: &RunEntry,
    signer: Option<&str>,
    annotations: Vec<Annotation>,
) -> Result<Review, StoreError> {
    let annotations = redactor_of(&store.review(entry)?).value(annotations)?;
    match signer {
        Some(signer) => store.annotate_as(signer, entry.series, &annotations)?,
        None => store.annotate(entry.series, &annotations)?,
    }
    let review = store.review(entry)?;
    publish(store, &review).map(|()| review)
}

/// Brings a run's stored decision and `report.md` up to date with its fold.
pub fn publish(store: &mut Store, review: &Review) -> Result<(), StoreError> {
    let Some(run) = &review.run else { return Ok(()) };
    let absent = |finding: &Finding| {
        let heats: Vec<_> =
            finding.hunks.iter().filter_map(|hunk| Some(review.heat(review.index.number(*hunk)?))).collect();
        let is_absent = |nth: usize| {
            !heats.is_empty()
                && heats.iter().all(|heat| !matches!(heat.votes.get(nth), Some(Vote::Flagged | Vote::Cleared)))
        };
        review.roster.seated().enumerate().filter(|(nth, _)| is_absent(*nth)).map(|(_, seat)| &seat.name).collect()
    };
    store
        .note_absences(run, &review.findings.all().map(|finding| (&finding.id, absent(finding))).collect::<Vec<_>>())?;
    store.publish(run, review, &Redactor::default().text(&markdown(&report(review, &Filter::default()))))
}
