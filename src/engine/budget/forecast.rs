//! Predicts what a task will cost, so that only tasks that can finish are started.
//!
//! A prompt's size says little: an agent that explores the code for fifty turns spends many times
//! that. So there are two predictions. The likely cost decides whether a task is worth starting at
//! all. The reserve errs high, and decides how many tasks run side by side. To err high there costs
//! only time, since a task that waits starts later.

use super::charge::{larger, scaled};
use super::meter::Progress;
use crate::model::Charge;
use crate::store::PastCall;

/// With no history, a call is taken to use this many turns. Each adds these tokens, and half of the
/// prompt again.
const ASSUMED_TURNS: u64 = 60;
const ASSUMED_TURN_TOKENS: u64 = 5_000;
/// About the smallest and the largest estimate of a review. The ledger does not say how large a
/// past prompt was.
const SMALL_TASK_TOKENS: u64 = 5_000;
const FULL_TASK_TOKENS: u64 = 35_000;
/// The reserve is this much above the costliest known call.
const RESERVE_MARGIN: f64 = 1.25;
/// An agent with no history is expected to need at least this share of what the cheapest other
/// agent has needed.
const PEER_SHARE: f64 = 0.25;
/// A call is projected to the end of its turns once it has taken this many, and to at most this
/// multiple of its use.
const MIN_TURNS_FOR_PROJECTION: u64 = 3;
const MAX_GROWTH: f64 = 8.0;
/// A call that reported nothing may have been cancelled early, so it takes this many of them to
/// show what the agent usually costs.
const MIN_UNREPORTED_CALLS: usize = 3;

/// What is known of a task before it starts.
#[derive(Clone, Debug)]
pub struct TaskSize {
    /// Panelists that run the same agent and model have the same key.
    pub agent_key: String,
    pub is_review: bool,
    /// The least that it takes: its prompt and the agent's overhead.
    pub tokens: u64,
    pub overhead_tokens: u64,
    /// How many more tokens the diff of the whole change has than the task's part of it.
    pub other_diff_tokens: u64,
    pub max_turns: u64,
}

/// A task that has finished in this run.
pub struct FinishedTask {
    pub size: TaskSize,
    pub cost: Charge,
    /// The most tokens that it reported at once. It could not have been stopped at less.
    pub largest_report: u64,
}

pub struct Evidence<'a> {
    pub finished: &'a [FinishedTask],
    /// The agent's latest reviews, from the ledger.
    pub history: &'a [PastCall],
}

#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    pub likely: Charge,
    /// The same, for a budget that other changes share. It does not count on this change being
    /// cheaper than they were.
    pub likely_in_month: Charge,
    pub reserve: Charge,
    /// Whether the reserve comes from what this agent has cost before.
    pub is_from_history: bool,
    /// Whether the likely cost comes from other agents, whose prices may differ.
    pub is_from_peers: bool,
}

pub fn forecast(task: &TaskSize, evidence: &Evidence) -> Forecast {
    let own: Vec<&FinishedTask> = evidence
        .finished
        .iter()
        .filter(|earlier| earlier.size.agent_key == task.agent_key)
        .collect();
    let relative_size = |earlier: &FinishedTask| ratio(task.tokens, earlier.size.tokens);

    let same_kind: Vec<Charge> = own
        .iter()
        .filter(|earlier| earlier.size.is_review == task.is_review)
        .map(|earlier| scaled(earlier.cost, relative_size(earlier).min(1.0)))
        .collect();
    let is_from_peers = same_kind.is_empty() && evidence.history.is_empty();
    let (likely, likely_in_month) = match median(same_kind) {
        Some(cost) => (cost, cost),
        None if !task.is_review => Default::default(),
        None => likely_cost_of_first_review(task, evidence),
    };

    let without_history = reserve_without_history(task);
    let in_this_run = own
        .iter()
        .map(|earlier| scaled(earlier.cost, relative_size(earlier).max(1.0)));
    let costliest = in_this_run
        .reduce(larger)
        .or_else(|| costliest_past_call(task, evidence.history, without_history));
    let reserve = costliest.map_or(without_history, |cost| scaled(cost, RESERVE_MARGIN));
    Forecast {
        likely,
        likely_in_month,
        reserve,
        is_from_history: costliest.is_some(),
        is_from_peers,
    }
}

/// The likely cost for the budgets of this change, and for those of the month.
fn likely_cost_of_first_review(task: &TaskSize, evidence: &Evidence) -> (Charge, Charge) {
    // A past prompt on this change was no larger than the whole change, and one on another may have
    // been a full batch.
    let full_task = FULL_TASK_TOKENS + task.overhead_tokens;
    let whole_change = full_task.min(task.tokens + task.other_diff_tokens);
    let of_this_change = evidence
        .history
        .iter()
        .filter(|call| call.is_of_this_change);
    if let Some(cost) = median(of_this_change.map(|call| call.cost).collect()) {
        let likely = scaled(cost, ratio(task.tokens, whole_change).min(1.0));
        return (likely, likely);
    }
    let of_peers = least_by_peers(task, evidence.finished);
    let Some(usual) = median(evidence.history.iter().map(|call| call.cost).collect()) else {
        return (of_peers, of_peers);
    };
    // One call that was stopped on another change may have run away, and must not keep the agent
    // from all further work.
    if matches!(evidence.history, [only] if !only.is_reported) {
        return (of_peers, usual);
    }
    let share = ratio(task.tokens, full_task).max(ratio(of_peers.tokens, usual.tokens));
    (scaled(usual, share.min(1.0)), usual)
}

/// What the other agents' reviews of this change suggest that the task needs at the least.
fn least_by_peers(task: &TaskSize, finished: &[FinishedTask]) -> Charge {
    if task.max_turns == 1 {
        return Charge::default();
    }
    let peers = finished
        .iter()
        .filter(|peer| peer.size.is_review && peer.size.max_turns > 1);
    let guesses = peers.map(|peer| {
        let share = ratio(peer.largest_report, peer.cost.tokens).clamp(PEER_SHARE, 1.0);
        scaled(
            peer.cost,
            share * ratio(task.tokens, peer.size.tokens).min(1.0),
        )
    });
    guesses.min_by_key(|guess| guess.tokens).unwrap_or_default()
}

fn reserve_without_history(task: &TaskSize) -> Charge {
    let prompt = task.tokens.saturating_sub(task.overhead_tokens);
    let turns = task.max_turns.min(ASSUMED_TURNS);
    Charge {
        tokens: task.tokens + turns * (ASSUMED_TURN_TOKENS + prompt / 2),
        usd: None,
    }
}

/// Past calls may have been small ones, so a large task is allowed more, up to what it would get
/// with no history.
fn costliest_past_call(
    task: &TaskSize,
    history: &[PastCall],
    without_history: Charge,
) -> Option<Charge> {
    if history.len() < MIN_UNREPORTED_CALLS && !history.iter().any(|call| call.is_reported) {
        return None;
    }
    let costliest = history.iter().map(|call| call.cost).reduce(larger)?;
    let growth = ratio(task.tokens, SMALL_TASK_TOKENS + task.overhead_tokens);
    let max_growth = ratio(without_history.tokens, costliest.tokens);
    Some(scaled(costliest, growth.min(max_growth).max(1.0)))
}

/// What a call will have used if it continues at its current pace.
pub fn projection(used: Charge, progress: &Progress, max_turns: u64) -> Charge {
    if progress.turns < MIN_TURNS_FOR_PROJECTION {
        return used;
    }
    let further = max_turns
        .saturating_sub(progress.turns)
        .saturating_mul(progress.last_turn_tokens);
    scaled(used, (1.0 + ratio(further, used.tokens)).min(MAX_GROWTH))
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Returns the median cost. With an even count, it is the lower of the two middle ones.
fn median(mut costs: Vec<Charge>) -> Option<Charge> {
    costs.sort_by_key(|cost| cost.tokens);
    costs.get(costs.len().checked_sub(1)? / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Policy;

    fn task(agent: &str, tokens: u64) -> TaskSize {
        let agent_key = agent.to_owned();
        TaskSize {
            agent_key,
            is_review: true,
            tokens,
            overhead_tokens: 0,
            other_diff_tokens: 0,
            max_turns: 60,
        }
    }

    fn tokens(tokens: u64) -> Charge {
        Charge { tokens, usd: None }
    }

    fn after_past_call(
        task: &TaskSize,
        cost: u64,
        is_of_this_change: bool,
        is_reported: bool,
    ) -> Forecast {
        let history = [PastCall {
            cost: tokens(cost),
            is_of_this_change,
            is_reported,
        }];
        forecast(
            task,
            &Evidence {
                finished: &[],
                history: &history,
            },
        )
    }

    #[test]
    fn with_no_history_the_default_budget_runs_four_small_tasks_or_one_full_batch() {
        let at_once = |size| {
            let forecast = forecast(
                &task("ann", size),
                &Evidence {
                    finished: &[],
                    history: &[],
                },
            );
            Policy::default().run_tokens / forecast.reserve.tokens
        };
        assert_eq!([at_once(6_000), at_once(33_000)], [4, 1]);
    }

    #[test]
    fn a_small_push_is_not_judged_by_what_the_whole_change_cost() {
        let push = TaskSize {
            other_diff_tokens: 27_000,
            ..task("ann", 3_000)
        };
        assert_eq!(
            after_past_call(&push, 600_000, true, true).likely.tokens,
            60_000
        );
        assert_eq!(
            after_past_call(&task("ann", 30_000), 600_000, true, true)
                .likely
                .tokens,
            600_000
        );
    }

    #[test]
    fn one_runaway_call_does_not_keep_an_agent_from_other_changes() {
        assert_eq!(
            after_past_call(&task("ann", 35_000), 2_050_000, false, false)
                .likely
                .tokens,
            0
        );
    }

    #[test]
    fn one_cancelled_call_does_not_show_that_an_agent_is_cheap() {
        assert!(!after_past_call(&task("ann", 3_000), 3_000, true, false).is_from_history);
        assert!(after_past_call(&task("ann", 3_000), 3_000, true, true).is_from_history);
    }

    #[test]
    fn a_peer_that_could_not_have_been_stopped_counts_in_full() {
        let likely = |largest_report| {
            let finished = [FinishedTask {
                size: task("ann", 3_000),
                cost: tokens(800_000),
                largest_report,
            }];
            forecast(
                &task("oli", 3_000),
                &Evidence {
                    finished: &finished,
                    history: &[],
                },
            )
            .likely
            .tokens
        };
        assert_eq!([likely(20_000), likely(800_000)], [200_000, 800_000]);
    }

    #[test]
    fn a_projection_ends_with_the_turns_that_are_left() {
        let progress = Progress {
            used: tokens(500_000),
            turns: 50,
            last_turn_tokens: 10_000,
        };
        assert_eq!(projection(progress.used, &progress, 60).tokens, 600_000);
    }
}
