//! Who would review what, and at what cost. Nothing is run, and no run is stored.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::mpsc::unbounded_channel;

use super::lineup::Lineup;
use super::{Order, briefing, consent, inheritance, opening, panel};
use crate::model::*;
use crate::prompt::{self, Fitted};

#[derive(Serialize)]
pub struct Plan {
    pub title: String,
    pub scope: String,
    pub reviewers: Vec<PlannedSeat>,
    /// The riskiest first.
    pub batches: Vec<Batch>,
    pub skipped: Vec<Skipped>,
    /// For the reviews. Corrections and debates come on top.
    pub estimated_tokens: u64,
    pub run_tokens: u64,
    pub warnings: Vec<String>,
    /// All that was found, whether a call has room for it or not.
    pub context: Vec<Clue>,
}

#[derive(Serialize)]
pub struct PlannedSeat {
    #[serde(flatten)]
    pub seat: Seat,
    pub calls: usize,
    pub hunks: usize,
    /// Hunks that it has read in an earlier run.
    pub reused: usize,
    pub estimated_tokens: u64,
    /// None without a price in the settings.
    pub estimated_usd: Option<f64>,
    /// Why it leads with its pack, if marks have decided that.
    pub routed: Option<String>,
    /// Why it would fail.
    pub fault: Option<String>,
    #[serde(skip)]
    pub prompts: Vec<String>,
}

#[derive(Serialize)]
pub struct Batch {
    pub hunks: Vec<HunkId>,
    pub files: Vec<String>,
    pub diff_tokens: u64,
    pub layers: Vec<Fitted<'static>>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

pub async fn plan(order: &Order) -> Result<Plan, UserError> {
    let opening::Opened {
        mut journal,
        change,
        ..
    } = opening::open(order, unbounded_channel().0)?;
    let mut lineup = Lineup::gather(order, Arc::clone(&change), false).await;
    consent::screen(&journal.store, order, &mut lineup)?;
    lineup.route(&journal)?;
    lineup.check_choice(order, &change.info.author_families)?;
    let seats = lineup.panel(order, &change.info)?;
    journal.take_context(Arc::new(briefing::gatherer(order, &journal)()));

    inheritance::take_readings(&mut journal, &lineup, &seats)?;
    let mut warnings = lineup.notices(&seats, order)?;
    if let Some(ReviewEvent::Warning { message }) =
        panel::panel_warning(&journal.review, &seats, order.config.policy().quorum)
    {
        warnings.push(message);
    }
    let events = panel::seat_panel(&journal, &lineup, seats.clone());
    let planned = |seat: Seat| {
        let tasks = events.iter().filter_map(|event| match event {
            ReviewEvent::TaskPlanned {
                reviewer, hunks, ..
            } if *reviewer == seat.name => Some(hunks),
            _ => None,
        });
        let (member, calls) = (lineup.member(&seat), tasks.clone().filter(|_| seat.voter));
        let prompts = calls
            .clone()
            .filter_map(|hunks| lineup.prompt(&journal, &seat, hunks));
        let prompts: Vec<String> = prompts
            .map(|prompt| journal.redactor.composed_text(&prompt).into_inner())
            .collect();
        let estimated_tokens = calls
            .map(|hunks| lineup.estimate(&journal, &seat, hunks, false))
            .sum();
        PlannedSeat {
            calls: prompts.len(),
            routed: lineup
                .leads
                .get(seat.name.as_str())
                .filter(|(pack, _)| *pack == seat.pack && lineup.deals_packs())
                .and_then(|(_, why)| why.clone()),
            hunks: tasks.map(Vec::len).sum(),
            reused: journal
                .readings
                .keys()
                .filter(|(name, _)| *name == seat.name)
                .count(),
            estimated_tokens,
            estimated_usd: member
                .as_ref()
                .ok()
                .and_then(|member| Some(member.price?.rate() * estimated_tokens as f64)),
            fault: member
                .err()
                .filter(|_| seat.benched.is_none())
                .map(|error| error.to_string()),
            prompts,
            seat,
        }
    };
    let reviewers: Vec<PlannedSeat> = seats.into_iter().map(planned).collect();
    let (context, index) = (journal.context(), &journal.review.index);
    let batch = |hunks: Vec<HunkId>| {
        let numbers = || hunks.iter().filter_map(|id| index.number(*id));
        let mut files: Vec<String> = numbers()
            .map(|hunk| index.file(hunk).path.clone())
            .collect();
        files.dedup();
        let layers = prompt::fit(&context, &hunks, order.config.review.context_tokens).into_iter();
        let layers = layers.map(
            |Fitted {
                 layer,
                 tokens,
                 given,
                 left_out,
                 gaps,
                 ..
             }| Fitted {
                layer,
                tokens,
                given,
                left_out,
                gaps,
                clues: Vec::new(),
            },
        );
        Batch {
            files,
            diff_tokens: prompt::estimate_diff(numbers().map(|hunk| index.hunk(hunk))),
            layers: layers.collect(),
            hunks,
        }
    };
    let info = &journal.change.info;
    let voters = || {
        reviewers
            .iter()
            .map(|planned| &planned.seat)
            .filter(|seat| seat.voter && seat.benched.is_none())
    };
    let is_reused =
        |hunk: &Hunk, seat: &Seat| journal.readings.contains_key(&(seat.name.clone(), hunk.id));
    let is_read =
        |hunk: &Hunk| voters().next().is_none() || !voters().all(|seat| is_reused(hunk, seat));
    let skipped = journal.change.files.iter().filter_map(|file| {
        Some(Skipped {
            path: file.path.clone(),
            reason: info.skipped(file)?,
        })
    });
    Ok(Plan {
        title: info.title.clone(),
        scope: info.scope.clone(),
        batches: prompt::batches(&journal.change, |_, hunk| is_read(hunk))
            .into_iter()
            .map(batch)
            .collect(),
        skipped: skipped.collect(),
        estimated_tokens: reviewers.iter().map(|seat| seat.estimated_tokens).sum(),
        run_tokens: order.config.policy().run_tokens,
        reviewers,
        warnings,
        context: context.clues.clone(),
    })
}
