//! The transcript of each debate, folded from events.
//!
//! What a task has said is shown at once, but counts only when every task of its round has ended
//! well.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::findings::Findings;
use super::roster::TaskState;
use crate::model::*;

#[derive(Default)]
pub struct Debates {
    all: HashMap<FindingId, Debate>,
    /// By the source whose words were debated.
    by_lead: HashMap<FindingId, FindingId>,
    hearings: HashMap<TaskId, Vec<FindingId>>,
}

pub struct Debate {
    pub id: FindingId,
    pub lead: Arc<RawFinding>,
    /// As they were when it was opened. What came later has not been debated.
    pub sources: Vec<FindingId>,
    pub debaters: Vec<ReviewerName>,
    pub is_check: bool,
    /// Whether a person asked for it.
    pub is_asked: bool,
    /// Each with the round that it was asked before.
    pub questions: Vec<(u32, String)>,
    /// Those since it was last opened.
    pub steps: Vec<Step>,
    /// The last round that was planned.
    pub round: u32,
    messages: Vec<(Option<TaskId>, Message)>,
    numbered: usize,
    /// The tasks of rounds that were never finished, from before it was opened again.
    void: Vec<TaskId>,
}

/// One round, or one call to the judge.
pub struct Step {
    pub kind: HearingKind,
    pub round: u32,
    pub tasks: BTreeMap<TaskId, (ReviewerName, TaskState)>,
    ruling: Option<Ruling>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// Nobody is behind the finding any more.
    Withdrawn,
    /// All are, at this severity.
    At(Severity),
}

impl Step {
    pub fn is_whole(&self) -> bool {
        self.tasks
            .values()
            .all(|(_, state)| *state == TaskState::Done)
    }

    pub fn ruling(&self) -> Option<&Ruling> {
        self.ruling.as_ref().filter(|_| self.is_whole())
    }
}

impl Debates {
    pub fn get(&self, id: &FindingId) -> Option<&Debate> {
        self.all.get(id)
    }

    /// A part that was split off from the words that were debated has no share in their fate.
    pub fn of(&self, sources: &[Arc<RawFinding>]) -> Option<&Debate> {
        let debates = sources
            .iter()
            .filter_map(|source| self.all.get(self.by_lead.get(&source.id)?));
        debates.max_by_key(|debate| {
            (
                debate.messages.last().map(|(_, message)| message.at),
                &debate.id,
            )
        })
    }

    pub(super) fn apply(&mut self, event: &ReviewEvent, at: i64, findings: &mut Findings) {
        let (task, touched) = match event {
            ReviewEvent::DebateOpened { finding, lead, .. } => {
                self.open(event, at, findings);
                self.by_lead.insert(lead.clone(), finding.clone());
                return findings.touch(lead);
            }
            ReviewEvent::DebateCarried { debate } => {
                let Some(lead) = findings.raw(&debate.lead) else {
                    return;
                };
                self.by_lead.insert(debate.lead.clone(), debate.id.clone());
                self.all.insert(
                    debate.id.clone(),
                    Debate::resumed(Transcript::clone(debate), Arc::clone(lead)),
                );
                return findings.touch(&debate.lead);
            }
            ReviewEvent::TaskPlanned {
                task,
                hearing: Some(hearing),
                ..
            } if hearing.kind != HearingKind::Recheck => {
                self.hearings
                    .insert(*task, hearing.rounds.keys().cloned().collect());
                (task, None)
            }
            ReviewEvent::Stance { task, finding, .. }
            | ReviewEvent::Ruling { task, finding, .. } => (task, Some(finding)),
            ReviewEvent::TaskDone { task } | ReviewEvent::TaskFailed { task, .. } => (task, None),
            _ => return,
        };
        for id in self
            .hearings
            .get(task)
            .into_iter()
            .flatten()
            .filter(|id| touched.is_none_or(|own| own == *id))
        {
            if let Some(debate) = self.all.get_mut(id) {
                debate.apply(event, *task, at);
                findings.touch(&debate.lead.id);
            }
        }
    }

    fn open(&mut self, event: &ReviewEvent, at: i64, findings: &Findings) {
        let ReviewEvent::DebateOpened {
            finding,
            lead,
            sources,
            debaters,
            is_check,
            is_asked,
            question,
        } = event
        else {
            return;
        };
        let Some(lead) = findings.raw(lead) else {
            return;
        };
        let debate = self.all.entry(finding.clone()).or_insert_with(|| {
            let (
                sources,
                debaters,
                is_check,
                is_asked,
                questions,
                steps,
                round,
                messages,
                numbered,
                void,
            ) = Default::default();
            Debate {
                id: finding.clone(),
                lead: Arc::clone(lead),
                sources,
                debaters,
                is_check,
                is_asked,
                questions,
                steps,
                round,
                messages,
                numbered,
                void,
            }
        });
        let new: Vec<_> = sources
            .iter()
            .filter(|id| !debate.sources.contains(id))
            .filter_map(|id| findings.raw(id))
            .collect();
        for RawFinding { origin, said, .. } in new.into_iter().map(|raw| &**raw) {
            let argument = format!("{}\n{}", said.claim, said.evidence)
                .trim_end()
                .into();
            let stance = Stance {
                position: Some(Position::Agree),
                severity: Some(said.severity),
                replies_to: None,
                argument,
                confidence: said.confidence,
            };
            debate.say(None, 0, &origin.reviewer, stance, at);
        }
        debate.void.extend(
            debate
                .steps
                .iter()
                .filter(|step| !step.is_whole())
                .flat_map(|step| step.tasks.keys()),
        );
        debate.questions.extend(
            question
                .clone()
                .map(|question| (debate.round + 1, question)),
        );
        (debate.lead, debate.sources, debate.debaters) =
            (Arc::clone(lead), sources.clone(), debaters.clone());
        (debate.is_check, debate.is_asked, debate.steps) = (*is_check, *is_asked, Vec::new());
    }
}

impl Debate {
    /// A round that was not finished is left out, and so is held again.
    pub(super) fn transcript(&self) -> Transcript {
        let steps = self.steps.iter().filter(|step| step.is_whole());
        Transcript {
            id: self.id.clone(),
            lead: self.lead.id.clone(),
            sources: self.sources.clone(),
            debaters: self.debaters.clone(),
            is_check: self.is_check,
            is_asked: self.is_asked,
            questions: self.questions.clone(),
            messages: self.counted().cloned().collect(),
            steps: steps
                .map(|step| (step.kind, step.round, step.ruling.clone()))
                .collect(),
        }
    }

    fn resumed(transcript: Transcript, lead: Arc<RawFinding>) -> Self {
        let Transcript {
            id,
            sources,
            debaters,
            is_check,
            is_asked,
            questions,
            messages,
            steps,
            ..
        } = transcript;
        let step = |(kind, round, ruling)| Step {
            kind,
            round,
            tasks: BTreeMap::new(),
            ruling,
        };
        Self {
            id,
            lead,
            sources,
            debaters,
            is_check,
            is_asked,
            questions,
            round: messages
                .iter()
                .map(|message| message.round)
                .max()
                .unwrap_or(0),
            numbered: messages
                .iter()
                .filter_map(|message| message.id.get(1..)?.parse().ok())
                .max()
                .unwrap_or(0),
            steps: steps.into_iter().map(step).collect(),
            messages: messages
                .into_iter()
                .map(|message| (None, message))
                .collect(),
            void: Vec::new(),
        }
    }

    fn apply(&mut self, event: &ReviewEvent, task: TaskId, at: i64) {
        if let ReviewEvent::TaskPlanned {
            reviewer,
            hearing: Some(Hearing { kind, rounds }),
            ..
        } = event
        {
            let round = rounds.get(&self.id).copied().unwrap_or_default();
            let is_own = |step: &Step| (step.kind, step.round) == (*kind, round);
            // A task from before the debate was opened again is no part of it.
            if !self.steps.iter().any(is_own)
                && (round > self.round
                    || *kind == HearingKind::Judge && !self.steps.is_empty() && round == self.round)
            {
                self.steps.push(Step {
                    kind: *kind,
                    round,
                    tasks: BTreeMap::new(),
                    ruling: None,
                });
                self.round = round;
            }
            if let Some(step) = self.steps.iter_mut().find(|step| is_own(step)) {
                step.tasks
                    .insert(task, (reviewer.clone(), TaskState::Queued));
                step.ruling = None;
                self.messages.retain(|(own, _)| *own != Some(task));
            }
            return;
        }
        let Some(step) = self
            .steps
            .iter_mut()
            .find(|step| step.tasks.contains_key(&task))
        else {
            return;
        };
        let Some((reviewer, state)) = step.tasks.get_mut(&task) else {
            return;
        };
        let stance = match event {
            ReviewEvent::Stance { stance, .. } => stance.clone(),
            ReviewEvent::Ruling { ruling, .. } => return step.ruling = ruling.clone(),
            ReviewEvent::TaskFailed {
                reason,
                over_budget,
                ..
            } => {
                *state = TaskState::Failed {
                    reason: reason.clone(),
                    over_budget: *over_budget,
                };
                Stance::none(format!("it failed: {reason}"))
            }
            _ => return *state = TaskState::Done,
        };
        let (reviewer, round) = (reviewer.clone(), step.round);
        if step.kind != HearingKind::Judge {
            self.messages.retain(|(own, _)| *own != Some(task));
            self.say(Some(task), round, &reviewer, stance, at);
        }
    }

    fn say(
        &mut self,
        task: Option<TaskId>,
        round: u32,
        reviewer: &ReviewerName,
        stance: Stance,
        at: i64,
    ) {
        self.numbered += 1;
        let place = self
            .messages
            .partition_point(|(_, message)| message.round <= round);
        self.messages.insert(
            place,
            (
                task,
                Message {
                    id: format!("m{}", self.numbered),
                    round,
                    reviewer: reviewer.clone(),
                    at,
                    stance,
                },
            ),
        );
    }

    /// Round by round.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> + Clone {
        self.messages.iter().map(|(_, message)| message)
    }

    /// The last message in which each reviewer took a side, up to and with `round`. A pass leaves
    /// it where it was.
    pub fn sides(&self, round: u32) -> BTreeMap<&ReviewerName, &Message> {
        let takes_side = |message: &&Message| {
            message.round <= round
                && message
                    .stance
                    .position
                    .is_some_and(|position| position != Position::Pass)
        };
        self.counted()
            .filter(takes_side)
            .map(|message| (&message.reviewer, message))
            .collect()
    }

    /// The messages of the rounds that have been finished.
    pub fn counted(&self) -> impl Iterator<Item = &Message> {
        let is_void = |task: &TaskId| {
            self.void.contains(task)
                || self
                    .steps
                    .iter()
                    .any(|step| step.tasks.contains_key(task) && !step.is_whole())
        };
        self.messages
            .iter()
            .filter(move |(task, _)| !task.as_ref().is_some_and(is_void))
            .map(|(_, message)| message)
    }

    /// What the debaters have settled among themselves, if the last word is a round in which each
    /// gave a valid stance.
    pub fn consent(&self) -> Option<Consent> {
        let last = self
            .steps
            .last()
            .filter(|step| step.kind == HearingKind::Debate && step.is_whole())?;
        if self
            .messages()
            .any(|message| message.round == last.round && message.stance.position.is_none())
        {
            return None;
        }
        let sides = self.sides(last.round);
        let severities: BTreeSet<_> = sides
            .values()
            .map(|message| self.accepted(message))
            .collect();
        match Vec::from_iter(severities)[..] {
            [None] => Some(Consent::Withdrawn),
            [Some(severity)] if self.debaters.iter().all(|name| sides.contains_key(name)) => {
                Some(Consent::At(severity))
            }
            _ => None,
        }
    }

    /// The severity at which the author of `message` is behind the finding.
    pub fn accepted(&self, message: &Message) -> Option<Severity> {
        match message.stance.position? {
            Position::Agree => Some(self.lead.said.severity),
            Position::Compromise => message.stance.severity,
            Position::Challenge | Position::Pass => None,
        }
    }

    /// Whether `judge` is for the finding, by its own stance or else by that of a reviewer of its
    /// family.
    pub fn leaning(&self, judge: &ReviewerName, seats: &[Seat]) -> Option<bool> {
        let family = |name: &ReviewerName| {
            seats
                .iter()
                .find(|seat| seat.name == *name)?
                .family
                .as_ref()
        };
        let sides = self.sides(u32::MAX);
        let of_kin = || {
            sides
                .values()
                .find(|it| family(judge).is_some() && family(&it.reviewer) == family(judge))
        };
        sides
            .get(judge)
            .or_else(of_kin)
            .map(|message| self.accepted(message).is_some())
    }

    /// Those that count, oldest first, each with the round that it follows.
    pub fn rulings(&self) -> impl Iterator<Item = (u32, &Ruling)> {
        self.steps
            .iter()
            .filter_map(|step| Some((step.round, step.ruling()?)))
    }

    /// The ruling, if it is the last word.
    pub fn ruling(&self) -> Option<&Ruling> {
        self.steps.last()?.ruling()
    }

    /// What `reviewer` is shown in `round`. Everyone gets the same transcript, which names nobody.
    pub fn case(&self, reviewer: &ReviewerName, kind: HearingKind, round: u32) -> Case {
        let mut peers: Vec<&ReviewerName> = self
            .messages()
            .filter(|message| message.round == 0)
            .map(|message| &message.reviewer)
            .collect();
        peers.extend(&self.debaters);
        let letter = |name: &ReviewerName| {
            let earlier: BTreeSet<_> = peers.iter().take_while(|peer| **peer != name).collect();
            char::from(b'A' + (earlier.len() % 26) as u8).to_string()
        };
        let is_shown = |message: &&Message| {
            message.stance.position.is_some()
                && (message.round < round || kind == HearingKind::Judge)
        };
        let shown = |message: &Message| CaseMessage {
            id: message.id.clone(),
            round: message.round,
            peer: letter(&message.reviewer),
            stance: message.stance.clone(),
        };
        let asked = self
            .questions
            .iter()
            .map(|(_, question)| format!("A person asks: {question}"));
        let doubts = self
            .rulings()
            .filter(|(_, ruling)| !ruling.root_cause.is_empty())
            .map(|(_, ruling)| format!("The judge is uncertain: {}", ruling.root_cause));
        Case {
            id: self.id.clone(),
            said: self.lead.said.clone(),
            was: None,
            you: (kind == HearingKind::Debate).then(|| letter(reviewer)),
            questions: asked.chain(doubts).collect(),
            debate: self.messages().filter(is_shown).map(shown).collect(),
        }
    }
}
