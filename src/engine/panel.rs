//! The events that seat a panel, and that change it after a failure.

use super::journal::Journal;
use super::lineup::Lineup;
use super::seating;
use crate::change::Withheld;
use crate::config::{Agent, CrossModel};
use crate::model::*;
use crate::prompt;
use crate::review::{Review, TaskState};
use crate::reviewers::{Cause, Failure};

/// The events that seat `seats`, and queue a task for each batch for those who have none yet.
pub fn seat_panel(journal: &Journal, lineup: &Lineup, seats: Vec<Seat>) -> Vec<ReviewEvent> {
    let (review, change) = (&journal.review, &journal.change);
    let idle: Vec<&Seat> = seats
        .iter()
        .filter(|seat| {
            seat.benched.is_none() && !seat.judge_only && !review.roster.has_duty(&seat.name)
        })
        .collect();
    let flaggers = idle
        .iter()
        .filter(|seat| !seat.voter)
        .map(|seat| (seat.name.clone(), hunks_to_flag(change, seat)))
        .filter(|(_, hunks)| !hunks.is_empty());
    let (mut events, mut voters) = (Vec::new(), Vec::new());
    for seat in idle.iter().filter(|seat| seat.voter) {
        let applies = reach(lineup, seat);
        let outside: Vec<HunkId> = change
            .reviewable()
            .filter(|file| !applies(file))
            .flat_map(|file| &file.hunks)
            .map(|hunk| hunk.id)
            .collect();
        events.extend((!outside.is_empty()).then(|| ReviewEvent::Abstained {
            reviewer: seat.name.clone(),
            hunks: outside,
        }));
        let reading = |hunk: &Hunk| journal.readings.get(&(seat.name.clone(), hunk.id));
        let batches = prompt::batches(change, |file, hunk| {
            applies(file) && reading(hunk).is_none()
        });
        let own = change
            .reviewable()
            .filter(|file| applies(file))
            .flat_map(|file| &file.hunks);
        let reused: Vec<_> = own
            .filter_map(|hunk| Some((hunk, reading(hunk)?.confidence)))
            .collect();
        // A call that is not made at all saves its instructions too.
        let mut spared = (batches.is_empty() && !reused.is_empty())
            .then(|| lineup.estimate(journal, seat, &[], false));
        events.extend(
            reused
                .chunk_by(|a, b| a.1 == b.1)
                .map(|alike| ReviewEvent::Reused {
                    reviewer: seat.name.clone(),
                    hunks: alike.iter().map(|(hunk, _)| hunk.id).collect(),
                    confidence: alike[0].1,
                    tokens: prompt::estimate_diff(alike.iter().map(|(hunk, _)| *hunk))
                        + spared.take().unwrap_or(0),
                }),
        );
        let batches = batches.into_iter().enumerate();
        voters.extend(batches.map(|(turn, batch)| (turn, (seat.name.clone(), batch))));
    }
    // Every seat reads its riskiest batch before any reads its second.
    voters.sort_by_key(|(turn, _)| *turn);
    let tasks = flaggers
        .chain(voters.into_iter().map(|(_, task)| task))
        .zip(review.roster.next_task..);
    let planned: Vec<_> = tasks
        .map(|((reviewer, hunks), id)| ReviewEvent::TaskPlanned {
            task: TaskId(id),
            reviewer,
            hunks,
            hearing: None,
        })
        .collect();
    std::iter::once(ReviewEvent::PanelSeated { seats })
        .chain(events)
        .chain(planned)
        .collect()
}

/// A seat that does not vote also gets the files that voters are spared. A linter gets none that
/// the snapshot withholds.
fn hunks_to_flag(change: &Change, seat: &Seat) -> Vec<HunkId> {
    let withheld = Withheld::new(&change.info, None);
    let is_linter = seat.agent == Agent::Sarif.to_string();
    let files = change
        .files
        .iter()
        .filter(|file| !(is_linter && withheld.covers_changed(file)));
    files
        .flat_map(|file| &file.hunks)
        .map(|hunk| hunk.id)
        .collect()
}

/// Whether a seat's pack applies to a file.
fn reach(lineup: &Lineup, seat: &Seat) -> impl Fn(&FileDiff) -> bool + use<> {
    let reach = lineup
        .packs
        .get(&seat.pack)
        .map(|pack| pack.applies_to.clone())
        .unwrap_or_default();
    move |file| reach.holds(&file.path) || reach.holds(file.former_path())
}

/// Tasks for the hunks that a voter has none for: those that it has reused, or that its pack has
/// come to apply to.
pub fn further_tasks(
    journal: &Journal,
    lineup: &Lineup,
    name: &ReviewerName,
) -> Result<Vec<ReviewEvent>, UserError> {
    let roster = &journal.review.roster;
    let Some(seat) = roster
        .seated()
        .find(|seat| seat.name == *name && seat.voter)
    else {
        return Ok(Vec::new());
    };
    // Queueing a task voids what was reused, so first make sure that it can run.
    lineup.member(seat)?;
    let applies = reach(lineup, seat);
    let batches = prompt::batches(&journal.change, |file, hunk| {
        applies(file) && roster.task_for(name, hunk.id).is_none()
    });
    let planned = |(hunks, id)| ReviewEvent::TaskPlanned {
        task: TaskId(id),
        reviewer: name.clone(),
        hunks,
        hearing: None,
    };
    Ok(batches
        .into_iter()
        .zip(roster.next_task..)
        .map(planned)
        .collect())
}

/// The events that seat the bots which have commented since the run began, and the tasks of those
/// that have said more.
pub fn late_bots(
    journal: &Journal,
    lineup: &Lineup,
) -> Result<(Vec<TaskId>, Vec<ReviewEvent>), UserError> {
    let review = &journal.review;
    let bots: Vec<Seat> = lineup
        .seats(&[])?
        .into_iter()
        .filter(Seat::is_bot)
        .collect();
    let (seated, new): (Vec<Seat>, Vec<Seat>) = bots
        .into_iter()
        .partition(|bot| review.roster.seat(&bot.name).is_some());
    let has_more = |bot: &&Seat| {
        let known: Vec<_> = review
            .findings
            .raws
            .iter()
            .filter(|raw| raw.origin.reviewer == bot.name)
            .collect();
        let is_known = |record: &serde_json::Value| {
            known.iter().any(|raw| {
                record["path"] == raw.said.place.path
                    && record["claim"]
                        .as_str()
                        .is_some_and(|claim| one_line(claim, 60) == one_line(&raw.said.claim, 60))
            })
        };
        !lineup
            .bots
            .get(bot.name.as_str())
            .is_none_or(|recorded| recorded.0.iter().all(is_known))
    };
    let tasks = seated
        .iter()
        .filter(has_more)
        .flat_map(|bot| review.roster.tasks_of(&bot.name).map(|(id, _)| id))
        .collect();
    Ok((
        tasks,
        if new.is_empty() {
            Vec::new()
        } else {
            seat_panel(journal, lineup, [review.roster.seats.clone(), new].concat())
        },
    ))
}

/// After a failure, benched reviewers return. A detected agent that cannot work, and has done
/// nothing yet, is replaced by the other detected ones. If there are none, or the user asked for
/// it, it stays as a hole that can be resumed.
pub fn reseat(
    journal: &Journal,
    lineup: &mut Lineup,
    cross_model: CrossModel,
    (reviewer, failure): (&ReviewerName, &Failure),
) -> Result<Vec<ReviewEvent>, UserError> {
    let review = &journal.review;
    let Some(agent) = review.roster.seat(reviewer).map(|seat| &seat.agent) else {
        return Ok(Vec::new());
    };
    let (mut seats, mut events) = (review.roster.seats.clone(), Vec::new());
    let has_worked =
        |name: &ReviewerName| {
            review
                .roster
                .work(name)
                .is_some_and(|work| work.usage.output_tokens > 0)
                || review
                    .roster
                    .tasks_of(name)
                    .any(|(_, task)| task.state == TaskState::Done)
                || review.findings.raws.iter().any(|raw| {
                    raw.origin.reviewer == *name && review.findings.past(&raw.id).is_none()
                })
                || review
                    .findings
                    .rejected
                    .iter()
                    .any(|rejection| rejection.origin.reviewer == *name)
        };
    let others = lineup
        .detected
        .iter()
        .filter(|found| found.reviewer.is_ok())
        .map(|found| found.settings.name.clone());
    let others: Vec<String> = others
        .filter(|name| name != agent && seats.iter().any(|seat| seat.agent == *name))
        .collect();
    let leaves = failure.cause.stops_the_agent()
        && lineup.detected(agent).is_some()
        && !others.is_empty()
        && !seats
            .iter()
            .any(|seat| seat.agent == *agent && lineup.is_required(seat.name.as_str()))
        && !seats
            .iter()
            .any(|seat| seat.agent == *agent && has_worked(&seat.name));
    if leaves {
        seats.retain(|seat| seat.agent != *agent);
        lineup
            .detected
            .retain(|found| seats.iter().any(|seat| seat.agent == found.settings.name));
        let newcomers = lineup
            .seats(&seats)?
            .into_iter()
            .filter(|new| seats.iter().all(|seat| seat.name != new.name));
        seats.extend(newcomers.collect::<Vec<_>>());
        seats.sort_by_key(|seat| !seat.voter);
        let trouble = if failure.cause == Cause::Login {
            "cannot log in"
        } else {
            "cannot work now"
        };
        events.push(ReviewEvent::Warning {
            message: format!(
                "{agent} {trouble}, and was replaced by {}: {}",
                others.join(" and "),
                failure.reason
            ),
        });
    }
    seating::bench(
        &mut seats,
        &review.info.author_families,
        cross_model,
        std::slice::from_ref(reviewer),
    );
    // Who has once been given work is not benched again.
    seats
        .iter_mut()
        .filter(|seat| {
            review.roster.tasks_of(&seat.name).next().is_some()
                || review.roster.has_duty(&seat.name)
        })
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
