//! `swisscheese review`

use super::args::{ChangeArgs, Format, PanelArgs, ReportArgs};
use super::{Context, Exit, Outcome, output};
use crate::cockpit::Signals;
use crate::engine::{Order, RunHandle, Start, Subject, Unconfirmed, Update};
use crate::model::{Category, Decision, Logged, ReviewerStatus, Severity, UserError};
use crate::report::{self, Filter};
use crate::review::Review;

#[derive(clap::Args)]
pub struct Args {
    /// Run only what is unfinished of an earlier run
    #[arg(long, value_name = "RUN", conflicts_with_all = ["change", "panel"])]
    resume: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    panel: PanelArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let config = context.config()?;
    let subject = match args.resume {
        Some(id) => Subject::Run {
            id: Some(id),
            resume: true,
        },
        None => Subject::Change {
            selection: args.change.resolve(context, &config)?,
            start: Start::Afresh,
        },
    };
    let (folders, panel) = (context.folders.clone(), args.panel.resolve(context));
    print(
        Order {
            subject,
            config,
            folders,
            panel,
            unconfirmed: Unconfirmed::Seat,
            on_screen: false,
        },
        &args.report,
    )
}

/// Follows `order` to its end, and prints the report.
pub fn print(order: Order, args: &ReportArgs) -> Outcome {
    let (format, filter) = (args.format.unwrap_or_default(), args.filter());
    if format == Format::Jsonl && filter != Filter::default() {
        return Err(UserError::new(
            "jsonl is the whole log of a run, and cannot be filtered",
            "use --format json",
        ));
    }
    let is_reviewing = !matches!(
        order.subject,
        Subject::Run { resume: false, .. } | Subject::Remote { .. }
    );
    // The failures that a resumed run begins with are no news.
    let since = if matches!(order.subject, Subject::Run { .. }) {
        crate::model::now()
    } else {
        0
    };
    let review = follow(order, |review, logged| {
        if format == Format::Jsonl {
            output::print(&report::json(logged, false))?;
        } else if is_reviewing && logged.at >= since {
            report::progress(review, &logged.event).inspect(|line| output::remark(line));
        }
        Ok(())
    })?;
    if review.run.is_none() {
        return Err(UserError::new(
            "stopped before the review began",
            "run it again",
        ));
    }
    for category in filter
        .categories
        .iter()
        .filter(|category| !review.knows_category(category.as_str()))
    {
        output::remark(&format!(
            "warning: no reviewer has the category `{category}`; the built-in ones are {}",
            Category::BUILT_IN.join(", ")
        ));
    }
    let shown = report::report(&review, &filter);
    output::print(&match format {
        Format::Text => report::text(&shown, output::is_coloured()),
        Format::Markdown => report::markdown(&shown),
        Format::Json => report::json(&shown, true),
        Format::Jsonl => String::new(),
        Format::Task => report::task(&shown)
            .unwrap_or_else(|| "Nothing is accepted, and there is no comment.\n".into()),
        Format::Sarif => report::json(&report::sarif(&shown), true),
        Format::Rdjson => report::json(&report::rdjson(&shown), true),
        Format::Codequality => report::json(&report::codequality(&shown), true),
    })?;
    Ok(exit(&review, args.gate(), is_reviewing))
}

/// A signal stops the reviewers, and what was found until then is still reported.
fn follow(
    order: Order,
    mut watch: impl FnMut(&Review, &Logged) -> Result<(), UserError>,
) -> Result<Review, UserError> {
    crate::cockpit::block_on(async {
        let mut signals = Signals::listen()?;
        let (mut handle, mut review) = (RunHandle::open(order), Review::default());
        loop {
            let update = tokio::select! {
                update = handle.updates.recv() => update,
                () = signals.next() => {
                    handle.close();
                    continue;
                }
            };
            match update {
                Some(Update::Failed(error)) => return Err(error),
                Some(Update::Idle) | None => break,
                Some(Update::Events(events)) => {
                    for logged in &events {
                        review.apply(logged);
                        watch(&review, logged)?;
                    }
                }
                Some(update) => update.apply_to(&mut review),
            }
        }
        review.settle();
        Ok(review)
    })
}

fn exit(review: &Review, gate: Option<Severity>, is_reviewing: bool) -> Exit {
    let has_failed = |seat| {
        matches!(
            review.roster.status(seat).0,
            ReviewerStatus::Failed | ReviewerStatus::OverBudget
        )
    };
    match gate {
        Some(least)
            if review
                .findings
                .all()
                .any(|finding| finding.is_standing() && finding.severity >= least) =>
        {
            Exit::Objection
        }
        // A comment that is marked as a bug has no severity.
        Some(Severity::Warning) if review.outcome().decision == Decision::RequestChanges => {
            Exit::Objection
        }
        Some(_) if !review.outcome().holes.is_empty() => Exit::Incomplete,
        None if is_reviewing && review.roster.seats.iter().any(has_failed) => Exit::Incomplete,
        _ => Exit::Success,
    }
}
