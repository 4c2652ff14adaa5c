//! The debates of a run. This file passes each event on to the debates that it concerns.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{DebateTranscript, FindingId, RawFinding, ReviewEvent, TaskId};
use crate::review::debate::transcript::Debate;

#[derive(Default)]
pub struct Debates {
    by_id: HashMap<FindingId, Debate>,
    /// The id of the debate on each source whose text was debated.
    by_lead: HashMap<FindingId, FindingId>,
    /// The ids of the debates that each task takes part in.
    by_task: HashMap<TaskId, Vec<FindingId>>,
}

impl Debates {
    pub fn get(&self, id: &FindingId) -> Option<&Debate> {
        self.by_id.get(id)
    }

    /// The latest debate on the text of any of these sources. So a source that was split off from
    /// the debated text is not affected by the debate.
    pub fn for_sources(&self, sources: &[Arc<RawFinding>]) -> Option<&Debate> {
        sources
            .iter()
            .filter_map(|source| self.by_id.get(self.by_lead.get(&source.id)?))
            .max_by_key(|debate| {
                let last_message = debate.messages().next_back();
                (last_message.map(|message| message.at), &debate.id)
            })
    }

    /// Applies an event, and returns the lead source of each debate that it may have changed.
    pub(super) fn apply(
        &mut self,
        event: &ReviewEvent,
        at: i64,
        find_source: impl Fn(&FindingId) -> Option<Arc<RawFinding>>,
    ) -> Vec<FindingId> {
        match event {
            ReviewEvent::DebateOpened {
                finding,
                lead,
                sources,
                debaters,
                is_self_check,
                is_requested,
                question,
            } => {
                if let Some(lead) = find_source(lead) {
                    let debate = self
                        .by_id
                        .entry(finding.clone())
                        .or_insert_with(|| Debate::new(finding.clone(), Arc::clone(&lead)));
                    for id in sources {
                        if !debate.sources.contains(id)
                            && let Some(source) = find_source(id)
                        {
                            debate.add_opening_message(&source, at);
                        }
                    }
                    debate.restart(question.clone());
                    debate.lead = lead;
                    debate.sources = sources.clone();
                    debate.debaters = debaters.clone();
                    debate.is_self_check = *is_self_check;
                    debate.is_requested = *is_requested;
                }
                self.by_lead.insert(lead.clone(), finding.clone());
                vec![lead.clone()]
            }
            ReviewEvent::DebateCarried { debate: transcript } => {
                let Some(lead) = find_source(&transcript.lead) else {
                    return Vec::new();
                };
                let debate = Debate::from_transcript(DebateTranscript::clone(transcript), lead);
                self.by_lead
                    .insert(transcript.lead.clone(), transcript.id.clone());
                self.by_id.insert(transcript.id.clone(), debate);
                vec![transcript.lead.clone()]
            }
            ReviewEvent::TaskPlanned {
                task,
                spec: Some(planned),
                ..
            } if planned.kind.is_debate_step() => {
                self.by_task
                    .insert(*task, planned.rounds.keys().cloned().collect());
                self.apply_task_event(event, *task, None, at)
            }
            ReviewEvent::Stance { task, finding, .. }
            | ReviewEvent::Ruling { task, finding, .. } => {
                self.apply_task_event(event, *task, Some(finding), at)
            }
            ReviewEvent::TaskDone { task } | ReviewEvent::TaskFailed { task, .. } => {
                self.apply_task_event(event, *task, None, at)
            }
            _ => Vec::new(),
        }
    }

    /// Applies an event to every debate that `task` takes part in, or to `only` that one of them.
    /// Returns their lead sources.
    fn apply_task_event(
        &mut self,
        event: &ReviewEvent,
        task: TaskId,
        only: Option<&FindingId>,
        at: i64,
    ) -> Vec<FindingId> {
        let Some(ids) = self.by_task.get(&task) else {
            return Vec::new();
        };
        let mut leads = Vec::new();
        for id in ids {
            if only.is_none_or(|only| only == id)
                && let Some(debate) = self.by_id.get_mut(id)
            {
                debate.apply(event, task, at);
                leads.push(debate.lead.id.clone());
            }
        }
        leads
    }
}
