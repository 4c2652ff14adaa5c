//! The events that seat a panel, and that change it after a failure.

use super::journal::Journal;
use super::lineup::Lineup;
use super::seating;
use crate::config::CrossModel;
use crate::contract::*;
use crate::prompt;
use crate::reviewers::{Cause, Failure};
use crate::synthesis::{Review, TaskState};

/// The events that seat `seats`, and queue a task for each batch for those who have none yet.
pub fn seat_panel(journal: &Journal, lineup: &Lineup, seats: Vec<Seat>) -> Vec<ReviewEvent> {
    let (review, change) = (&journal.review, &journal.change);
    let idle: Vec<&Seat> = seats
        .iter()
        .filter(|seat| {
            seat.benched.is_none()
                && !seat.judge_only
                && review.roster.tasks_of(&seat.name).all(|(_, task)| task.hearing.is_some())
        })
        .collect();
    let everything: Vec<HunkId> = change.files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.id).collect();
    let flaggers = idle
        .iter()
        .filter(|seat| !seat.voter && !everything.is_empty())
        .map(|seat| (seat.name.clone(), everything.clone()));
    let (mut events, mut voters) = (Vec::new(), Vec::new());
    for seat in idle.iter().filter(|seat| seat.voter) {
        let reach = lineup.packs.get(&seat.pack).map(|pack| pack.applies_to.clone()).unwrap_or_default();
        let applies =
            |file: &FileDiff| reach.holds(&file.path) || file.old_path.as_ref().is_some_and(|old| reach.holds(old));
        let outside: Vec<HunkId> = change
            .reviewable()
            .filter(|file| !applies(file))
            .flat_map(|file| &file.hunks)
            .map(|hunk| hunk.id)
            .collect();
        events.extend(
            (!outside.is_empty()).then(|| ReviewEvent::Abstained { reviewer: seat.name.clone(), hunks: outside }),
        );
        let batches = prompt::batches(change, |file, _| applies(file)).into_iter().enumerate();
        voters.extend(batches.map(|(turn, batch)| (turn, (seat.name.clone(), batch))));
    }
    // Every seat reads its riskiest batch before any reads its second.
    voters.sort_by_key(|(turn, _)| *turn);
    let tasks = flaggers.chain(voters.into_iter().map(|(_, task)| task)).zip(review.roster.next_task..);
    let planned: Vec<_> = tasks
        .map(|((reviewer, hunks), id)| ReviewEvent::TaskPlanned { task: TaskId(id), reviewer, hunks, hearing: None })
        .collect();
    std::iter::once(ReviewEvent::PanelSeated { seats }).chain(events).chain(planned).collect()
}

/// The events that seat the bots which have commented since the run began, and the tasks of those that have said more.
pub fn late_bots(journal: &Journal, lineup: &Lineup) -> Result<(Vec<TaskId>, Vec<ReviewEvent>), UserError> {
    let review = &journal.review;
    let bots: Vec<Seat> = lineup.seats(&[])?.into_iter().filter(Seat::is_bot).collect();
    let (seated, new): (Vec<Seat>, Vec<Seat>) =
        bots.into_iter().partition(|bot| review.roster.seat(&bot.name).is_some());
    let has_more = |bot: &&Seat| {
        let known: Vec<_> = review.findings.raws.iter().filter(|raw| raw.origin.reviewer == bot.name).collect();
        let is_known = |record: &serde_json::Value| {
            known.iter().any(|raw| {
                record["path"] == raw.said.place.path
                    && record["claim"]
                        .as_str()
                        .is_some_and(|claim| one_line(claim, 60) == one_line(&raw.said.claim, 60))
            })
        };
        !lineup.bots.get(bot.name.as_str()).is_none_or(|recorded| recorded.0.iter().all(is_known))
    };
    let tasks =
        seated.iter().filter(has_more).flat_map(|bot| review.roster.tasks_of(&bot.name).map(|(id, _)| id)).collect();
    Ok((
        tasks,
        if new.is_empty() {
            Vec::new()
        } else {
            seat_panel(journal, lineup, [review.roster.seats.clone(), new].concat())
        },
    ))
}

/// After a failure, benched reviewers return, and a detected agent that never got past its login leaves.
pub fn reseat(
    journal: &Journal,
    lineup: &mut Lineup,
    cross_model: CrossModel,
    (reviewer, failure): (&ReviewerName, &Failure),
) -> Result<Vec<ReviewEvent>, UserError> {
    let review = &journal.review;
    let Some(agent) = review.roster.seat(reviewer).map(|seat| &seat.agent) else { return Ok(Vec::new()) };
    let (mut seats, mut events) = (review.roster.seats.clone(), Vec::new());
    let has_worked = |name: &ReviewerName| {
        review.roster.work(name).is_some_and(|work| work.usage.output_tokens > 0)
            || review.roster.tasks_of(name).any(|(_, task)| task.state == TaskState::Done)
            || review.findings.raws.iter().any(|raw| raw.origin.reviewer == *name)
            || review.findings.rejected.iter().any(|rejection| rejection.origin.reviewer == *name)
    };
    let leaves = failure.cause == Cause::Login
        && lineup.detected(agent).is_some()
        && !seats.iter().any(|seat| seat.agent == *agent && has_worked(&seat.name));
    if leaves {
        seats.retain(|seat| seat.agent != *agent);
        lineup.detected.retain(|found| seats.iter().any(|seat| seat.agent == found.settings.name));
        let newcomers = lineup.seats(&seats)?.into_iter().filter(|new| seats.iter().all(|seat| seat.name != new.name));
        seats.extend(newcomers.collect::<Vec<_>>());
        seats.sort_by_key(|seat| !seat.voter);
        events.push(ReviewEvent::Warning {
            message: format!("{agent} cannot log in, and was unseated: {}", failure.reason),
        });
    }
    seating::bench(&mut seats, &review.info.author_families, cross_model, std::slice::from_ref(reviewer));
    // Who has once been given work is not benched again.
    seats
        .iter_mut()
        .filter(|seat| review.roster.tasks_of(&seat.name).next().is_some())
        .for_each(|seat| seat.benched = None);
    if seats != review.roster.seats {
        events.extend(panel_warning(review, &seats, review.policy.quorum).filter(|_| leaves));
        events.extend(seat_panel(journal, lineup, seats));
    }
    Ok(events)
}

/// Says so if these seats can never approve.
pub fn panel_warning(review: &Review, seats: &[Seat], quorum: usize) -> Option<ReviewEvent> {
    let seated = seats.iter().filter(|seat| seat.benched.is_none());
    let families = review.independent_families(seated.clone());
    let message = if !seated.clone().any(|seat| seat.voter) {
        "No voter is seated, so no hunk can be cleared. Log in to an agent CLI, or add a [[reviewer]] to \
         config.toml; `swisscheese doctor` tells how. `swisscheese demo` shows a full panel at work."
            .to_owned()
    } else if families < quorum {
        format!(
            "This panel cannot approve: the quorum is {quorum} model families, other than the author's, that cover \
             correctness and security, and it has {families}."
        )
    } else {
        return None;
    };
    Some(ReviewEvent::Warning { message })
}
