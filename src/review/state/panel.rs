//! The panel of a run, with each reviewer's tasks, status and usage, built from the run's events.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::{
    FailureReason, Family, Finding, HunkId, Limit, Opinion, Panelist, ReviewEvent, ReviewerName,
    ReviewerStatus, TaskId, TaskSpec, Usage, Vote,
};

#[derive(Clone, Debug, PartialEq)]
pub enum TaskState {
    Queued,
    Running,
    Done,
    Failed {
        reason: String,
        over_budget: Option<Limit>,
    },
}

impl TaskState {
    /// Whether the task has yet to end.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// Whether the task failed only because its run stopped.
    pub fn was_interrupted(&self) -> bool {
        match self {
            Self::Failed { reason, .. } => {
                FailureReason::from_stored(reason) == FailureReason::Interrupted
            }
            Self::Queued | Self::Running | Self::Done => false,
        }
    }
}

/// What the events of a run say about one task.
#[derive(Debug)]
pub struct RecordedTask {
    pub reviewer: ReviewerName,
    pub hunks: Vec<HunkId>,
    /// Its kind, and the findings that it is about. A task that reviews hunks has none.
    pub spec: Option<TaskSpec>,
    pub state: TaskState,
    /// How often it was started.
    pub attempts: u32,
    /// The hunks that the reviewer says it has read.
    pub covered: HashSet<HunkId>,
    /// The reviewer's confidence that it missed nothing in the covered hunks.
    pub confidence: Option<f64>,
}

impl RecordedTask {
    pub fn is_review(&self) -> bool {
        self.spec.is_none()
    }
}

/// What one reviewer has done in a run.
#[derive(Debug, Default)]
pub struct ReviewerActivity {
    /// How long it worked before its current or last stretch of work, which began at `started_at`.
    pub earlier_millis: i64,
    /// How often its model was called, for tasks of any kind and their corrections.
    pub calls: usize,
    pub usage: Usage,
    /// The tokens that were charged for calls, or parts of calls, that reported none.
    pub estimated_tokens: u64,
    /// The model, as the agent itself named it.
    pub model: Option<String>,
    /// When its current stretch of work began.
    pub started_at: Option<i64>,
    /// When one of its tasks last ended.
    pub ended_at: Option<i64>,
    /// The task in which it reviews each hunk.
    task_of_hunk: HashMap<HunkId, TaskId>,
    /// The hunks that its pack does not apply to.
    abstained: HashSet<HunkId>,
    /// The hunks that it has read in earlier runs, each with its confidence.
    reused: HashMap<HunkId, Option<f64>>,
}

#[derive(Default)]
pub struct PanelState {
    pub panelists: Vec<Panelist>,
    /// The tasks that the review needs.
    pub tasks: BTreeMap<TaskId, RecordedTask>,
    /// The tasks that the review is complete without. They are kept apart, so that no status, vote
    /// or decision can take them into account by mistake.
    pub optional_tasks: BTreeMap<TaskId, RecordedTask>,
    /// The tokens that count against the run's budget.
    pub charged_tokens: u64,
    /// No id is given out twice, even after its task has gone.
    pub next_task_id: u32,
    /// An estimate of the tokens that sending the reused hunks again would have cost.
    pub saved_tokens: u64,
    activity: HashMap<ReviewerName, ReviewerActivity>,
    /// The panelists of earlier runs that support or have rechecked a carried finding.
    earlier_panelists: Vec<Panelist>,
}

impl PanelState {
    /// Applies an event, and returns the hunks whose votes it may have changed.
    pub(super) fn apply(&mut self, event: &ReviewEvent, at: i64) -> &[HunkId] {
        match event {
            ReviewEvent::TaskPlanned {
                task,
                reviewer,
                hunks,
                spec,
            } => {
                self.plan_task(*task, reviewer, hunks, spec.as_ref());
                return self.set_state(*task, TaskState::Queued, at);
            }
            ReviewEvent::TaskStarted { task, .. } => {
                return self.set_state(*task, TaskState::Running, at);
            }
            ReviewEvent::TaskDone { task } => return self.set_state(*task, TaskState::Done, at),
            ReviewEvent::TaskFailed {
                task,
                reason,
                over_budget,
            } => {
                let state = TaskState::Failed {
                    reason: reason.clone(),
                    over_budget: *over_budget,
                };
                return self.set_state(*task, state, at);
            }
            ReviewEvent::PanelChosen { panelists } => {
                self.panelists.clone_from(panelists);
                for tasks in [&mut self.tasks, &mut self.optional_tasks] {
                    tasks.retain(|_, task| {
                        panelists
                            .iter()
                            .any(|panelist| panelist.name == task.reviewer)
                    });
                }
            }
            ReviewEvent::Degraded { reviewer, reason } => {
                if let Some(panelist) = self
                    .panelists
                    .iter_mut()
                    .find(|panelist| panelist.name == *reviewer)
                {
                    panelist.conditions.degradations.push(reason.clone());
                }
            }
            ReviewEvent::Abstained { reviewer, hunks } => {
                self.activity_mut(reviewer).abstained.extend(hunks);
            }
            ReviewEvent::Reused {
                reviewer,
                hunks,
                confidence,
                tokens,
            } => {
                self.saved_tokens += tokens;
                let reused = &mut self.activity_mut(reviewer).reused;
                reused.extend(hunks.iter().map(|hunk| (*hunk, *confidence)));
            }
            ReviewEvent::SeriesContinued { baseline } => {
                self.earlier_panelists
                    .clone_from(&baseline.earlier_panelists);
            }
            ReviewEvent::Coverage {
                task,
                hunks,
                confidence,
            } => {
                if let Some(task) = self.tasks.get_mut(task) {
                    task.covered.extend(hunks);
                    task.confidence = *confidence;
                }
            }
            ReviewEvent::Usage {
                task,
                model,
                usage,
                charged_tokens,
            } => {
                self.add_usage(*task, model.as_deref(), *usage, *charged_tokens);
            }
            _ => {}
        }
        &[]
    }

    /// The task with this id, whether it is required or optional.
    pub fn task(&self, id: TaskId) -> Option<&RecordedTask> {
        self.tasks.get(&id).or_else(|| self.optional_tasks.get(&id))
    }

    /// Whether an event that has been applied is about an optional task.
    pub(super) fn is_optional_work(&self, event: &ReviewEvent) -> bool {
        match event {
            ReviewEvent::Summarised { .. }
            | ReviewEvent::Fix { .. }
            | ReviewEvent::ReproductionWritten { .. }
            | ReviewEvent::ProofStarted { .. }
            | ReviewEvent::Proved { .. }
            | ReviewEvent::SuggestionTested { .. }
            | ReviewEvent::Replayed { .. }
            | ReviewEvent::ProvingStopped { .. }
            | ReviewEvent::Asked { .. }
            | ReviewEvent::Answered { .. } => true,
            ReviewEvent::TaskPlanned { task, .. }
            | ReviewEvent::TaskStarted { task, .. }
            | ReviewEvent::Usage { task, .. }
            | ReviewEvent::TaskDone { task }
            | ReviewEvent::TaskFailed { task, .. } => self.optional_tasks.contains_key(task),
            _ => false,
        }
    }

    /// How many hunks a reviewer's pack does not apply to.
    pub fn abstention_count(&self, name: &ReviewerName) -> usize {
        self.activity(name)
            .map_or(0, |activity| activity.abstained.len())
    }

    fn activity_mut(&mut self, reviewer: &ReviewerName) -> &mut ReviewerActivity {
        self.activity.entry(reviewer.clone()).or_default()
    }

    /// Adds a task. One that is planned again starts from scratch, and keeps only its count of
    /// attempts.
    fn plan_task(
        &mut self,
        id: TaskId,
        reviewer: &ReviewerName,
        hunks: &[HunkId],
        spec: Option<&TaskSpec>,
    ) {
        let is_optional = spec.is_some_and(|spec| spec.is_optional);
        let was_idle = self
            .tasks_of(reviewer)
            .all(|(_, task)| !task.state.is_open());
        let activity = self.activity_mut(reviewer);
        if spec.is_none() {
            activity
                .task_of_hunk
                .extend(hunks.iter().map(|hunk| (*hunk, id)));
        }
        if was_idle
            && !is_optional
            && let Some(start) = activity.started_at.take()
            && let Some(end) = activity.ended_at
        {
            activity.earlier_millis += (end - start).max(0);
        }
        let task = RecordedTask {
            reviewer: reviewer.clone(),
            hunks: hunks.to_vec(),
            spec: spec.cloned(),
            state: TaskState::Queued,
            attempts: self.tasks.get(&id).map_or(0, |task| task.attempts),
            covered: HashSet::new(),
            confidence: None,
        };
        if is_optional {
            self.optional_tasks.insert(id, task);
        } else {
            self.tasks.insert(id, task);
        }
        self.next_task_id = self.next_task_id.max(id.0 + 1);
    }

    /// Moves a task to `state`, and returns its hunks.
    fn set_state(&mut self, id: TaskId, state: TaskState, at: i64) -> &[HunkId] {
        if let Some(task) = self.optional_tasks.get_mut(&id) {
            task.state = state;
            return &[];
        }
        let Some(task) = self.tasks.get_mut(&id) else {
            return &[];
        };
        let activity = self.activity.entry(task.reviewer.clone()).or_default();
        if state == TaskState::Running {
            task.attempts += 1;
            activity.started_at.get_or_insert(at);
        } else if !state.is_open() {
            activity.ended_at = Some(at);
        }
        task.state = state;
        &task.hunks
    }

    fn add_usage(&mut self, task: TaskId, model: Option<&str>, usage: Usage, charged_tokens: u64) {
        self.charged_tokens = self.charged_tokens.saturating_add(charged_tokens);
        let Some(task) = self.tasks.get(&task).or(self.optional_tasks.get(&task)) else {
            return;
        };
        let Some(activity) = self.activity.get_mut(&task.reviewer) else {
            return;
        };
        activity.calls += 1;
        activity.usage += usage;
        let unreported = charged_tokens.saturating_sub(usage.weighted_tokens());
        activity.estimated_tokens = activity.estimated_tokens.saturating_add(unreported);
        // Tokens that were not reported have no price, so the total cost is unknown.
        if activity.estimated_tokens > 0 {
            activity.usage.cost_usd = None;
        }
        if let Some(model) = model {
            activity.model = Some(model.to_owned());
        }
    }

    pub fn panelist(&self, name: &ReviewerName) -> Option<&Panelist> {
        self.panelists
            .iter()
            .find(|panelist| panelist.name == *name)
    }

    /// The panelists that have a vote on each hunk: all that are neither skipped nor only judges.
    pub fn active_panelists(&self) -> impl Iterator<Item = &Panelist> + Clone {
        self.panelists
            .iter()
            .filter(|panelist| panelist.skip_reason.is_none() && !panelist.judge_only)
    }

    /// Whether this reviewer is one of the active panelists.
    pub fn is_active(&self, name: &ReviewerName) -> bool {
        self.active_panelists()
            .any(|panelist| panelist.name == *name)
    }

    /// The panel, and the panelists behind carried findings that have left it.
    pub fn known_panelists(&self) -> impl Iterator<Item = &Panelist> + Clone {
        let former = self
            .earlier_panelists
            .iter()
            .filter(|earlier| self.panelist(&earlier.name).is_none());
        self.panelists.iter().chain(former)
    }

    /// The opinion that a reviewer shares. One of which nothing is known has its own.
    pub fn opinion_of<'a>(&'a self, name: &'a ReviewerName) -> Opinion<'a> {
        let mut known = self.known_panelists();
        match known.find(|panelist| panelist.name == *name) {
            Some(panelist) => panelist.opinion(),
            None => Opinion::Program(name),
        }
    }

    /// Whether `panelist` is one of `reviewers`, or of the same model family as one.
    pub fn shares_opinion<'a>(
        &self,
        panelist: &Panelist,
        mut reviewers: impl Iterator<Item = &'a ReviewerName>,
    ) -> bool {
        reviewers.any(|name| self.opinion_of(name) == panelist.opinion())
    }

    /// Whether these are several reviewers, all of the same model family.
    pub fn are_one_family(&self, names: &[&str]) -> bool {
        let family_of = |name: &str| {
            let mut known = self.known_panelists();
            known.find(|it| it.name.as_str() == name)?.family.as_ref()
        };
        let [first, others @ ..] = names else {
            return false;
        };
        let family = family_of(first);
        family.is_some()
            && !others.is_empty()
            && others.iter().all(|other| family_of(other) == family)
    }

    pub fn cloned_known_panelists(&self) -> Vec<Panelist> {
        self.known_panelists().cloned().collect()
    }

    pub fn activity(&self, name: &ReviewerName) -> Option<&ReviewerActivity> {
        self.activity.get(name)
    }

    pub fn tasks_of<'a>(
        &'a self,
        name: &'a ReviewerName,
    ) -> impl Iterator<Item = (TaskId, &'a RecordedTask)> + Clone {
        self.tasks
            .iter()
            .filter(move |(_, task)| task.reviewer == *name)
            .map(|(id, task)| (*id, task))
    }

    /// The task in which this reviewer reviews this hunk.
    pub fn task_for(&self, name: &ReviewerName, hunk: HunkId) -> Option<&RecordedTask> {
        self.tasks
            .get(self.activity(name)?.task_of_hunk.get(&hunk)?)
    }

    /// Whether any task has yet to end.
    pub fn is_working(&self) -> bool {
        self.tasks.values().any(|task| task.state.is_open())
    }

    /// Whether a reviewer has been given hunks to read, in this run or in one that it reuses.
    pub fn has_hunks_to_review(&self, name: &ReviewerName) -> bool {
        self.tasks_of(name).any(|(_, task)| task.is_review())
            || self
                .activity(name)
                .is_some_and(|activity| !activity.reused.is_empty())
    }

    /// Counts each voter's hunks. Returns the total, and how many of them are reused from earlier
    /// runs.
    pub fn total_and_reused_hunks(&self) -> (usize, usize) {
        let mut planned = 0;
        let mut reused = 0;
        for panelist in self.active_panelists().filter(|panelist| panelist.is_voter) {
            if let Some(activity) = self.activity(&panelist.name) {
                let tasks = &activity.task_of_hunk;
                planned += tasks.len();
                reused += activity
                    .reused
                    .keys()
                    .filter(|hunk| !tasks.contains_key(hunk))
                    .count();
            }
        }
        (planned + reused, reused)
    }

    /// The tasks that a budget has stopped, each with that budget.
    pub fn over_budget_tasks(&self) -> impl Iterator<Item = (TaskId, Limit)> {
        self.tasks.iter().filter_map(|(id, task)| match task.state {
            TaskState::Failed { over_budget, .. } => Some((*id, over_budget?)),
            _ => None,
        })
    }

    /// A reviewer's status, and the reason for it.
    pub fn status<'a>(&'a self, panelist: &'a Panelist) -> (ReviewerStatus, Option<&'a str>) {
        let tasks = self.tasks_of(&panelist.name).map(|(_, task)| task);
        let (status, reason) = status_from_tasks(panelist, tasks);
        (
            status,
            reason.map(|reason| FailureReason::from_stored(reason).message()),
        )
    }

    /// Like [`Self::status`], but without the reviewer's debates, rulings and rechecks, and with
    /// the reason in its stored form.
    pub fn review_status<'a>(
        &'a self,
        panelist: &'a Panelist,
    ) -> (ReviewerStatus, Option<&'a str>) {
        let tasks = self.tasks_of(&panelist.name).map(|(_, task)| task);
        status_from_tasks(panelist, tasks.filter(|task| task.is_review()))
    }

    /// A voter's vote on a hunk, going only by what it has read and not by what it has found.
    pub fn vote_from_tasks(&self, name: &ReviewerName, hunk: HunkId) -> Vote {
        if let Some(task) = self.task_for(name, hunk) {
            return if task.state.is_open() {
                Vote::Pending
            } else if task.state == TaskState::Done && task.covered.contains(&hunk) {
                Vote::Cleared
            } else {
                Vote::Unseen
            };
        }
        match self.activity(name) {
            Some(activity) if activity.reused.contains_key(&hunk) => Vote::Cleared,
            Some(activity) if activity.abstained.contains(&hunk) => Vote::Abstained,
            _ => Vote::Unseen,
        }
    }

    /// Whether a voter has finished reading any of these hunks.
    pub fn has_read_any(&self, name: &ReviewerName, hunks: &[HunkId]) -> bool {
        hunks
            .iter()
            .any(|hunk| self.vote_from_tasks(name, *hunk) == Vote::Cleared)
    }

    /// The confidence that a voter stated when it read `hunk`, in this run or an earlier one.
    pub fn confidence_on(&self, name: &ReviewerName, hunk: HunkId) -> Option<f64> {
        match self.task_for(name, hunk) {
            Some(task) => task.confidence,
            None => *self.activity(name)?.reused.get(&hunk)?,
        }
    }
}

fn status_from_tasks<'a>(
    panelist: &'a Panelist,
    tasks: impl Iterator<Item = &'a RecordedTask>,
) -> (ReviewerStatus, Option<&'a str>) {
    if let Some(reason) = &panelist.skip_reason {
        return (ReviewerStatus::Skipped, Some(reason));
    }
    let mut is_running = false;
    let mut first_failure = None;
    let mut first_budget_stop = None;
    for task in tasks {
        match &task.state {
            TaskState::Queued | TaskState::Running => is_running = true,
            TaskState::Failed {
                reason,
                over_budget: None,
            } => {
                first_failure.get_or_insert(reason.as_str());
            }
            TaskState::Failed {
                reason,
                over_budget: Some(_),
            } => {
                first_budget_stop.get_or_insert(reason.as_str());
            }
            TaskState::Done => {}
        }
    }
    let status = if is_running {
        ReviewerStatus::Running
    } else if first_failure.is_some() {
        ReviewerStatus::Failed
    } else if first_budget_stop.is_some() {
        ReviewerStatus::OverBudget
    } else {
        ReviewerStatus::Done
    };
    (status, first_failure.or(first_budget_stop))
}

/// The model family of a reviewer. It is `None` for one that is not a model or is not among
/// `panelists`, so all of those compare as one family.
pub fn family_of<'a>(panelists: &'a [Panelist], reviewer: &ReviewerName) -> Option<&'a Family> {
    let panelist = panelists
        .iter()
        .find(|panelist| panelist.name == *reviewer)?;
    panelist.family.as_ref()
}

/// Whether `panelist` covers the category of any source of `finding`.
pub fn covers_finding(panelist: &Panelist, finding: &Finding) -> bool {
    finding
        .sources
        .iter()
        .any(|source| panelist.reviews_category(source.details.category.as_str()))
}
