//! The transcript of one debate: its rounds, its messages and its rulings.
//!
//! A message is shown as soon as it arrives, but counts only when every task of its round has
//! succeeded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::{
    DebateMessage, DebateTranscript, FindingId, Panelist, Position, PresentedFinding,
    PresentedMessage, RawFinding, ReviewEvent, ReviewerName, Ruling, Severity, Stance, TaskId,
    TaskKind, TaskSpec,
};
use crate::review::state::panel::{TaskState, family_of};

pub struct Debate {
    pub id: FindingId,
    /// The source whose text is debated.
    pub lead: Arc<RawFinding>,
    /// The sources that the finding had when the debate was opened. Later ones were not debated.
    pub sources: Vec<FindingId>,
    pub debaters: Vec<ReviewerName>,
    /// Whether it is a sceptical check, in which one reviewer tries to refute the finding.
    pub is_self_check: bool,
    /// Whether a person asked for it.
    pub is_requested: bool,
    /// People's questions, each with the round that it was asked before.
    pub questions: Vec<(u32, String)>,
    /// The steps since it was last opened.
    pub steps: Vec<Step>,
    /// The last round that was planned.
    pub round: u32,
    /// The messages in round order, each with the task that wrote it, if that is a task of this
    /// run.
    messages: Vec<(Option<TaskId>, DebateMessage)>,
    /// The number in the id of the latest message.
    last_message_number: usize,
    /// The tasks of rounds that were never finished, from before it was opened again.
    abandoned_tasks: Vec<TaskId>,
}

/// One round, or one call to the judge.
pub struct Step {
    pub kind: TaskKind,
    pub round: u32,
    pub tasks: BTreeMap<TaskId, (ReviewerName, TaskState)>,
    ruling: Option<Ruling>,
}

/// What all debaters agree on.
#[derive(Clone, Copy, PartialEq)]
pub enum Consensus {
    /// Nobody supports the finding any more.
    Withdrawn,
    /// All support it at this severity.
    Agreed(Severity),
}

impl Step {
    fn new(kind: TaskKind, round: u32, ruling: Option<Ruling>) -> Self {
        Self {
            kind,
            round,
            tasks: BTreeMap::new(),
            ruling,
        }
    }

    /// Whether all its tasks have succeeded.
    fn is_complete(&self) -> bool {
        self.tasks
            .values()
            .all(|(_, state)| *state == TaskState::Done)
    }

    /// The judge's ruling, once its task has succeeded.
    pub fn ruling(&self) -> Option<&Ruling> {
        if self.is_complete() {
            self.ruling.as_ref()
        } else {
            None
        }
    }
}

impl Debate {
    pub fn new(id: FindingId, lead: Arc<RawFinding>) -> Self {
        Self {
            id,
            lead,
            sources: Vec::new(),
            debaters: Vec::new(),
            is_self_check: false,
            is_requested: false,
            questions: Vec::new(),
            steps: Vec::new(),
            round: 0,
            messages: Vec::new(),
            last_message_number: 0,
            abandoned_tasks: Vec::new(),
        }
    }

    /// Resumes a debate that an earlier run has carried over.
    pub fn from_transcript(transcript: DebateTranscript, lead: Arc<RawFinding>) -> Self {
        let mut messages = transcript.messages;
        // Earlier versions did not record which messages answer a check.
        for (kind, round, _) in &transcript.steps {
            for message in &mut messages {
                message.is_check |= *kind == TaskKind::SELF_CHECK && message.round == *round;
            }
        }
        let last_round = messages.iter().map(|message| message.round).max();
        // An id is `m` and a number.
        let numbers = messages
            .iter()
            .filter_map(|message| message.id.get(1..)?.parse().ok());
        let last_message_number = numbers.max().unwrap_or(0);
        let steps = transcript.steps.into_iter();
        Self {
            id: transcript.id,
            lead,
            sources: transcript.sources,
            debaters: transcript.debaters,
            is_self_check: transcript.is_self_check,
            is_requested: transcript.is_requested,
            questions: transcript.questions,
            steps: steps
                .map(|(kind, round, ruling)| Step::new(kind, round, ruling))
                .collect(),
            round: last_round.unwrap_or(0),
            messages: messages
                .into_iter()
                .map(|message| (None, message))
                .collect(),
            last_message_number,
            abandoned_tasks: Vec::new(),
        }
    }

    /// The debate as the next run gets it. An unfinished round is left out, and so is held again.
    pub fn to_transcript(&self) -> DebateTranscript {
        let steps = self.steps.iter().filter(|step| step.is_complete());
        DebateTranscript {
            id: self.id.clone(),
            lead: self.lead.id.clone(),
            sources: self.sources.clone(),
            debaters: self.debaters.clone(),
            is_self_check: self.is_self_check,
            is_requested: self.is_requested,
            questions: self.questions.clone(),
            messages: self.counted_messages().cloned().collect(),
            steps: steps
                .map(|step| (step.kind.clone(), step.round, step.ruling.clone()))
                .collect(),
        }
    }

    /// Adds a source as its reviewer's message of round 0.
    pub fn add_opening_message(&mut self, source: &RawFinding, at: i64) {
        let details = &source.details;
        let mut argument = format!("{}\n{}", details.claim, details.evidence);
        // Debaters are told only the lead's place, and would test this claim against those lines.
        if !details.is_at_same_place(&self.lead.details) {
            argument = format!("At {}: {argument}", details.place);
        }
        let stance = Stance {
            position: Some(Position::Agree),
            severity: Some(details.severity),
            replies_to: None,
            argument: argument.trim_end().into(),
            confidence: details.confidence,
        };
        self.add_message(None, 0, source.origin.reviewer.clone(), stance, at);
    }

    /// Forgets the steps so far, and with them any ruling. The messages of finished rounds still
    /// count.
    pub fn restart(&mut self, question: Option<String>) {
        for step in self.steps.drain(..) {
            if !step.is_complete() {
                self.abandoned_tasks.extend(step.tasks.keys());
            }
        }
        if let Some(question) = question {
            self.questions.push((self.round + 1, question));
        }
    }

    /// Applies an event of a task that takes part in this debate.
    pub fn apply(&mut self, event: &ReviewEvent, task: TaskId, at: i64) {
        match event {
            ReviewEvent::TaskPlanned {
                reviewer,
                spec: Some(planned),
                ..
            } => {
                self.plan_task(task, reviewer, planned);
            }
            ReviewEvent::Stance { stance, .. } => self.set_stance(task, stance.clone(), at),
            ReviewEvent::Ruling { ruling, .. } => {
                if let Some(step) = self.step_of(task) {
                    step.ruling = ruling.clone();
                }
            }
            ReviewEvent::TaskFailed {
                reason,
                over_budget,
                ..
            } => {
                let state = TaskState::Failed {
                    reason: reason.clone(),
                    over_budget: *over_budget,
                };
                self.set_task_state(task, state);
                self.set_stance(task, Stance::missing(format!("it failed: {reason}")), at);
            }
            ReviewEvent::TaskDone { .. } => self.set_task_state(task, TaskState::Done),
            _ => {}
        }
    }

    fn plan_task(&mut self, task: TaskId, reviewer: &ReviewerName, planned: &TaskSpec) {
        let kind = planned.kind.clone();
        let round = planned.rounds.get(&self.id).copied().unwrap_or(0);
        let is_its_step = |step: &Step| step.kind == kind && step.round == round;
        // A task from before the debate was reopened does not belong to it, and starts no step.
        let judges_last_round =
            kind == TaskKind::JUDGE && !self.steps.is_empty() && round == self.round;
        if !self.steps.iter().any(is_its_step) && (round > self.round || judges_last_round) {
            self.steps.push(Step::new(kind.clone(), round, None));
            self.round = round;
        }
        if let Some(step) = self.steps.iter_mut().find(|step| is_its_step(step)) {
            step.tasks
                .insert(task, (reviewer.clone(), TaskState::Queued));
            step.ruling = None;
            self.remove_message_of(task);
        }
    }

    fn step_of(&mut self, task: TaskId) -> Option<&mut Step> {
        self.steps
            .iter_mut()
            .find(|step| step.tasks.contains_key(&task))
    }

    fn set_task_state(&mut self, task: TaskId, new_state: TaskState) {
        if let Some(step) = self.step_of(task)
            && let Some((_, state)) = step.tasks.get_mut(&task)
        {
            *state = new_state;
        }
    }

    /// Replaces the message of a debater's task. A judge has no messages.
    fn set_stance(&mut self, task: TaskId, stance: Stance, at: i64) {
        if let Some(step) = self.step_of(task)
            && step.kind != TaskKind::JUDGE
            && let Some((reviewer, _)) = step.tasks.get(&task)
        {
            let reviewer = reviewer.clone();
            let round = step.round;
            self.remove_message_of(task);
            self.add_message(Some(task), round, reviewer, stance, at);
        }
    }

    fn remove_message_of(&mut self, task: TaskId) {
        self.messages.retain(|(author, _)| *author != Some(task));
    }

    fn add_message(
        &mut self,
        task: Option<TaskId>,
        round: u32,
        reviewer: ReviewerName,
        stance: Stance,
        at: i64,
    ) {
        self.last_message_number += 1;
        let id = format!("m{}", self.last_message_number);
        let step = task.and_then(|task| self.step_of(task));
        let is_check = step.is_some_and(|step| step.kind == TaskKind::SELF_CHECK);
        let message = DebateMessage {
            id,
            round,
            reviewer,
            at,
            is_check,
            stance,
        };
        let position = self
            .messages
            .partition_point(|(_, earlier)| earlier.round <= round);
        self.messages.insert(position, (task, message));
    }

    /// All messages, round by round.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &DebateMessage> + Clone {
        self.messages.iter().map(|(_, message)| message)
    }

    /// The messages of the rounds that have been finished.
    pub fn counted_messages(&self) -> impl Iterator<Item = &DebateMessage> {
        self.messages
            .iter()
            .filter(|(task, _)| !task.is_some_and(|task| self.is_in_unfinished_round(task)))
            .map(|(_, message)| message)
    }

    /// The answer to the latest sceptical check that has been finished.
    pub fn check(&self) -> Option<&DebateMessage> {
        let checks = self.counted_messages().filter(|message| message.is_check);
        checks.last()
    }

    /// What debaters have said in finished rounds: neither the reports, nor the answer to a check.
    pub fn arguments(&self) -> impl Iterator<Item = &DebateMessage> {
        self.counted_messages()
            .filter(|message| message.round > 0 && !message.is_check)
    }

    pub fn has_arguments(&self) -> bool {
        self.arguments().next().is_some()
    }

    /// Whether a debater has said that the finding is wrong, or has another severity.
    pub fn is_challenged(&self) -> bool {
        let severity = Some(self.lead.details.severity);
        self.arguments()
            .any(|message| takes_side(message) && self.supported_severity(message) != severity)
    }

    pub fn is_raised_by(&self, reviewer: &ReviewerName) -> bool {
        self.messages()
            .any(|message| message.round == 0 && message.reviewer == *reviewer)
    }

    /// Whether another debater has taken a different side in a message that `reviewer` has not
    /// been shown.
    pub fn has_news_for(&self, reviewer: &ReviewerName) -> bool {
        let own = self.arguments().filter(|own| own.reviewer == *reviewer);
        let last_turn = own.map(|message| message.round).max().unwrap_or(0);
        let sides = self.latest_sides();
        let own_side = sides.get(reviewer).map(|own| self.supported_severity(own));
        self.arguments().any(|message| {
            message.round >= last_turn
                && takes_side(message)
                && Some(self.supported_severity(message)) != own_side
        })
    }

    fn is_in_unfinished_round(&self, task: TaskId) -> bool {
        self.abandoned_tasks.contains(&task)
            || self
                .steps
                .iter()
                .any(|step| step.tasks.contains_key(&task) && !step.is_complete())
    }

    /// The last message in which each reviewer took a side, up to and including `round`. A pass
    /// leaves a reviewer on the side that it was on.
    pub fn sides_after(&self, round: u32) -> BTreeMap<&ReviewerName, &DebateMessage> {
        let mut sides = BTreeMap::new();
        for message in self.counted_messages() {
            if takes_side(message) && message.round <= round {
                sides.insert(&message.reviewer, message);
            }
        }
        sides
    }

    /// The last message in which each reviewer took a side.
    pub fn latest_sides(&self) -> BTreeMap<&ReviewerName, &DebateMessage> {
        self.sides_after(u32::MAX)
    }

    /// What the debaters agree on among themselves. The last step must be a finished round, and the
    /// last stance of each must be valid.
    pub fn consensus(&self) -> Option<Consensus> {
        let last = self.steps.last()?;
        if last.kind != TaskKind::DEBATE || !last.is_complete() {
            return None;
        }
        for name in &self.debaters {
            let last_message = self.arguments().filter(|own| own.reviewer == *name).last();
            if last_message.is_some_and(|message| message.stance.position.is_none()) {
                return None;
            }
        }
        let sides = self.sides_after(last.round);
        let severities: BTreeSet<Option<Severity>> = sides
            .values()
            .map(|message| self.supported_severity(message))
            .collect();
        let has_all_debaters = self.debaters.iter().all(|name| sides.contains_key(name));
        match Vec::from_iter(severities)[..] {
            [None] => Some(Consensus::Withdrawn),
            [Some(severity)] if has_all_debaters => Some(Consensus::Agreed(severity)),
            _ => None,
        }
    }

    /// The severity at which the author of `message` supports the finding, if it does.
    pub fn supported_severity(&self, message: &DebateMessage) -> Option<Severity> {
        match message.stance.position? {
            Position::Agree => Some(self.lead.details.severity),
            Position::Compromise => message.stance.severity,
            Position::Challenge | Position::Pass => None,
        }
    }

    /// Whether `judge` is biased for the finding or against it, going by its own stance or else by
    /// that of a reviewer of its model family. Returns `None` for an impartial judge.
    pub fn is_biased_for(&self, judge: &ReviewerName, panelists: &[Panelist]) -> Option<bool> {
        let sides = self.latest_sides();
        let message = match sides.get(judge) {
            Some(message) => message,
            None => {
                let family = family_of(panelists, judge)?;
                let mut messages = sides.values();
                messages.find(|message| family_of(panelists, &message.reviewer) == Some(family))?
            }
        };
        Some(self.supported_severity(message).is_some())
    }

    /// The rulings that count, oldest first, each with the round that it follows.
    pub fn rulings(&self) -> impl Iterator<Item = (u32, &Ruling)> {
        self.steps
            .iter()
            .filter_map(|step| Some((step.round, step.ruling()?)))
    }

    /// The ruling, if no further round has followed it.
    pub fn ruling(&self) -> Option<&Ruling> {
        self.steps.last()?.ruling()
    }

    /// Builds the view of the debate that `reviewer` gets in `round`. Everyone gets the same
    /// transcript, with letters in place of the reviewers' names. A debate does not show the
    /// answer to an earlier check, which would read as its model family changing sides.
    pub fn present_to(
        &self,
        reviewer: &ReviewerName,
        kind: &TaskKind,
        round: u32,
        panelists: &[Panelist],
    ) -> PresentedFinding {
        let mut messages = Vec::new();
        for message in self.messages() {
            let is_visible = message.round < round || *kind == TaskKind::JUDGE;
            if is_visible && message.stance.position.is_some() && !message.is_check {
                messages.push(PresentedMessage {
                    id: message.id.clone(),
                    round: message.round,
                    peer: letter_of(&message.reviewer, panelists),
                    stance: message.stance.clone(),
                });
            }
        }

        let mut questions = Vec::new();
        for (_, question) in &self.questions {
            questions.push(format!(
                "{}{question}",
                PresentedFinding::PERSON_QUESTION_PREFIX
            ));
        }
        for (_, ruling) in self.rulings() {
            if !ruling.root_cause.is_empty() {
                questions.push(format!("The judge is uncertain: {}", ruling.root_cause));
            }
        }

        let own_letter = if *kind == TaskKind::DEBATE {
            Some(letter_of(reviewer, panelists))
        } else {
            None
        };
        PresentedFinding {
            id: self.id.clone(),
            details: self.lead.details.clone(),
            original_lines: None,
            own_letter,
            questions,
            debate: messages,
        }
    }
}

fn takes_side(message: &DebateMessage) -> bool {
    !message.is_check && !matches!(message.stance.position, None | Some(Position::Pass))
}

/// Letters follow the order of the panel, so that they mean the same for every finding. Reviewers
/// of one model family share a letter, and do not look like a majority.
fn letter_of(reviewer: &ReviewerName, panelists: &[Panelist]) -> String {
    let own = panelists.iter().find(|panelist| panelist.name == *reviewer);
    let opinions = panelists.iter().map(Panelist::opinion);
    let earlier: BTreeSet<_> = opinions
        .take_while(|opinion| Some(*opinion) != own.map(Panelist::opinion))
        .collect();
    char::from(b'A' + (earlier.len() % 26) as u8).to_string()
}
