//! The engine's access to the events of a run and to people's annotations.
//!
//! Three copies of a review must stay in step: the store's, the engine's own [`Review`], and the
//! one that the handle's owner builds from updates. Everything goes through here, where it is
//! redacted, then stored, and only then applied and shown.
//!
//! The log also holds what a new event is made from: the change, its context and cached results.
//!
//! A *draft* log is for the review of a patch that nobody has applied. It reads the store and pays
//! through the ledger like any other, but keeps its events in memory, so no other run sees them.

use std::collections::HashSet;
use std::sync::Arc;

use super::cache::{CachedResults, Dependencies, HunkKeys};
use super::fix::messages::FixUpdate;
use super::messages::{Update, UpdateSender};
use super::pull::team_marks;
use super::stored_run;
use crate::change::RepositoryContents;
use crate::model::{
    Annotation, Change, Context, EVENT_VERSION, ReviewEvent, ReviewerName, RunId, StoredEvent,
    TaskId, now_millis,
};
use crate::redact::{Redacted, Redactor};
use crate::review::{CodeHasher, Review};
use crate::store::{CachedResult, Ledger, SeriesId, Store, StoreError};

pub struct EventLog {
    store: Store,
    series: SeriesId,
    review: Review,
    updates: UpdateSender,
    /// The `seq` of each annotation that has been applied.
    applied_annotations: HashSet<i64>,

    change: Arc<Redacted<Change>>,
    redactor: Arc<Redactor>,
    contents: RepositoryContents,
    code_hasher: CodeHasher,
    /// The gathered context. `None` until a model or the user needs it.
    context: Option<Arc<Redacted<Context>>>,
    /// What each hunk depends on. Empty until the context has been gathered.
    dependencies: Dependencies,
    cached_results: CachedResults,
    draft: Option<Draft>,
}

/// What a draft log has in the place of the store.
#[derive(Default)]
pub struct Draft {
    pub events: Vec<StoredEvent>,
    /// The results that would have been cached, each with its key.
    pub results: Vec<(String, CachedResult)>,
}

/// Writing and reading the two logs.
impl EventLog {
    pub fn new(
        mut store: Store,
        change: Redacted<Change>,
        redactor: Redactor,
        updates: UpdateSender,
    ) -> Result<Self, StoreError> {
        let review = Review::from_change(&change);
        let redactor = Arc::new(redactor);
        Ok(Self {
            series: store.find_or_create_series(&change)?,
            store,
            updates,
            applied_annotations: HashSet::new(),
            contents: RepositoryContents::new(&change.info, Arc::clone(&redactor)),
            code_hasher: CodeHasher::new(&review),
            review,
            change: Arc::new(change),
            redactor,
            context: None,
            dependencies: Dependencies::default(),
            cached_results: CachedResults::default(),
            draft: None,
        })
    }

    /// Makes this a draft log, whose tasks are numbered from `first_task`.
    pub fn into_draft(mut self, first_task: TaskId) -> Self {
        self.review.panel.next_task_id = first_task.0;
        self.draft = Some(Draft::default());
        self
    }

    fn is_draft(&self) -> bool {
        self.draft.is_some()
    }

    pub fn into_review_and_draft(self) -> (Review, Draft) {
        (self.review, self.draft.unwrap_or_default())
    }

    /// Stores a new run with its first events.
    pub fn create_run(
        &mut self,
        run: &RunId,
        panel_digest: &str,
        events: Vec<ReviewEvent>,
    ) -> Result<(), StoreError> {
        let events = self.redactor.value(events)?;
        let stored = match &mut self.draft {
            Some(draft) => draft.append(events),
            None => {
                let store = &mut self.store;
                store.create_run(run, self.series, panel_digest, &self.change, events)?
            }
        };
        // Annotations on findings from another series have only now become visible. They are shown
        // before their findings are.
        self.read_annotations_after(0)?;
        self.apply_events(stored);
        Ok(())
    }

    /// Appends events to the run, in one transaction.
    pub fn record(&mut self, events: Vec<ReviewEvent>) -> Result<(), StoreError> {
        if let Some(run) = &self.review.run
            && !events.is_empty()
        {
            let events = self.redactor.value(events)?;
            let mut stored = match &mut self.draft {
                Some(draft) => draft.append(events),
                None => self.store.append(run, events)?,
            };
            // A fix adds its events beside whoever holds the run's lock.
            if stored
                .first()
                .is_some_and(|first| first.seq != self.review.seq + 1)
            {
                stored = self.store.events(run, self.review.seq)?;
            }
            self.apply_events(stored);
        }
        Ok(())
    }

    /// Stores and applies the user's annotations.
    pub fn annotate(&mut self, annotations: Vec<Annotation>) -> Result<(), StoreError> {
        self.store_annotations(None, annotations)?;
        self.read_annotations()
    }

    /// Stores annotations by `author`, or else by the user. They are applied at the next read.
    pub fn store_annotations(
        &mut self,
        author: Option<&str>,
        annotations: Vec<Annotation>,
    ) -> Result<(), StoreError> {
        if self.is_draft() {
            return Ok(());
        }
        let annotations = self.redactor.value(annotations)?;
        let store = &mut self.store;
        match author {
            Some(author) => store.annotate_as(author, self.series, &self.review, &annotations),
            None => store.annotate(self.series, &self.review, &annotations),
        }
    }

    /// Applies the annotations that this or any other process has stored since the last call.
    pub fn read_annotations(&mut self) -> Result<(), StoreError> {
        self.read_annotations_after(self.review.annotations.seq)
    }

    fn read_annotations_after(&mut self, seq: i64) -> Result<(), StoreError> {
        for stored in self.store.annotations(self.series, seq)? {
            if self.applied_annotations.insert(stored.seq) {
                self.apply(Update::Annotated(stored));
            }
        }
        Ok(())
    }

    /// Applies the events that other processes have added to `run`. Returns whether one of those
    /// processes is running it.
    pub fn read_events(&mut self, run: &RunId) -> Result<bool, StoreError> {
        let is_alive = self.store.run_folder(run).is_alive();
        if self.review.run.is_none() {
            self.read_annotations_after(0)?;
        }
        self.apply_events(self.store.events(run, self.review.seq)?);
        let has_open_task = self.review.panel.is_working()
            || self.review.dialogues.is_answering()
            || self.review.proofs.is_any_in_progress();
        if !is_alive && has_open_task {
            self.apply(Update::Interrupted);
        }
        Ok(is_alive)
    }

    /// Applies the events that a fix has added, and notices if its process has died.
    pub fn read_fix_events(&mut self) -> Result<(), StoreError> {
        let Some(run) = self.review.run.clone() else {
            return Ok(());
        };
        self.apply_events(self.store.events(&run, self.review.seq)?);
        let Some(fix) = self.review.fixes.running().map(|fix| fix.id.clone()) else {
            return Ok(());
        };
        if self.store.run_folder(&fix).is_alive() {
            return Ok(());
        }
        // It may have ended well since its events were read, and another may have begun.
        self.apply_events(self.store.events(&run, self.review.seq)?);
        if self.review.fixes.running().is_some_and(|it| it.id == fix) {
            self.apply(Update::Fix(FixUpdate::Interrupted));
        }
        Ok(())
    }

    /// Saves reviewers' results for later runs, each under its key.
    pub fn save_cached_results(
        &mut self,
        results: Vec<(String, CachedResult)>,
    ) -> Result<(), StoreError> {
        match &mut self.draft {
            Some(draft) => draft.results.extend(results),
            None => self.store.save_cached_results(self.series, &results)?,
        }
        Ok(())
    }

    /// Stores the team's answers on the pull request as marks, and applies them.
    pub fn import_team_marks(&mut self) -> Result<(), StoreError> {
        self.read_annotations()?;
        if !self.is_draft() && team_marks::import(&mut self.store, self.series, &self.review)? {
            self.read_annotations()?;
            self.publish()?;
        }
        Ok(())
    }

    /// Brings the run's stored decision and its `report.md` up to date.
    pub fn publish(&mut self) -> Result<(), StoreError> {
        if self.is_draft() {
            return Ok(());
        }
        stored_run::publish(&mut self.store, &self.review)
    }

    /// Shows what a reviewer is doing. Without a text, it only shows that the reviewer is alive.
    pub fn show_activity(&self, reviewer: &ReviewerName, text: Option<String>) {
        self.updates.send(Update::Activity {
            reviewer: reviewer.clone(),
            text,
        });
    }

    /// Shows the answer to a question as far as it has come. The text must be redacted already.
    pub fn show_answer(&mut self, task: TaskId, text: String) {
        self.apply(Update::Answering { task, text });
    }

    fn apply_events(&mut self, events: Vec<StoredEvent>) {
        if !events.is_empty() {
            self.apply(Update::Events(events));
        }
    }

    fn apply(&mut self, update: Update) {
        update.apply_to(&mut self.review);
        self.updates.send(update);
    }
}

impl Draft {
    fn append(&mut self, events: Redacted<Vec<ReviewEvent>>) -> Vec<StoredEvent> {
        let known = self.events.len();
        for event in events.into_inner() {
            self.events.push(StoredEvent {
                version: EVENT_VERSION,
                seq: self.events.len() as u32 + 1,
                at: now_millis(),
                event,
            });
        }
        self.events[known..].to_vec()
    }
}

/// What the rest of the engine works with.
impl EventLog {
    pub fn review(&self) -> &Review {
        &self.review
    }

    pub fn series(&self) -> SeriesId {
        self.series
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Gives access to the store, for data other than events and annotations, such as consent and
    /// bookmarks.
    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    pub fn store_mut_and_review(&mut self) -> (&mut Store, &Review) {
        (&mut self.store, &self.review)
    }

    /// Begins a transaction on what has been spent.
    pub fn ledger<'a>(&'a mut self, run: &'a RunId) -> Result<Ledger<'a>, StoreError> {
        self.store.ledger(run, self.series, &self.change.info)
    }

    pub fn change(&self) -> &Arc<Redacted<Change>> {
        &self.change
    }

    pub fn redactor(&self) -> &Arc<Redactor> {
        &self.redactor
    }

    pub fn contents(&self) -> &RepositoryContents {
        &self.contents
    }

    pub fn code_hasher(&self) -> &CodeHasher {
        &self.code_hasher
    }

    pub fn context(&self) -> Option<&Arc<Redacted<Context>>> {
        self.context.as_ref()
    }

    pub fn context_or_empty(&self) -> Arc<Redacted<Context>> {
        self.context.clone().unwrap_or_default()
    }

    pub fn set_context(&mut self, context: Arc<Redacted<Context>>) {
        self.dependencies = Dependencies::new(&self.change, &context);
        self.context = Some(context);
    }

    pub fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    pub fn cache_keys(&self) -> HunkKeys {
        HunkKeys::new(&self.change, &self.context_or_empty(), &self.dependencies)
    }

    pub fn cached_results(&self) -> &CachedResults {
        &self.cached_results
    }

    pub fn cached_results_mut(&mut self) -> &mut CachedResults {
        &mut self.cached_results
    }
}
