//! `swisscheese post`

use std::fmt::Write;

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::forge::{self, Forges, Receipt, Reference, Submission};
use crate::model::{Passage, RunId, UserError, Verdict, count, printable};
use crate::review::Review;
use crate::store::Store;
use crate::{engine, report};

#[derive(clap::Args)]
pub struct Args {
    /// A run, or a pull request for its latest run. The latest of all by default
    run: Option<String>,
    /// Every standing finding, and not only the accepted ones once there is a mark
    #[arg(long)]
    all: bool,
    /// Print what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let (forges, mut store, mut unmarked) = (
        context.forges(&context.config()?),
        Store::open(&context.folders.data)?,
        0,
    );
    let choose = |review: &Review| {
        let takes_all = args.all || !review.has_marks();
        let (chosen, left): (Vec<_>, Vec<_>) = forge::remarks(review)
            .into_iter()
            .partition(|remark| takes_all || remark.is_endorsed);
        unmarked = left.len();
        let message = Passage::Message(review.info.revision.clone());
        Submission {
            verdict: Verdict::Comment,
            passages: chosen
                .into_iter()
                .map(|remark| remark.passage)
                .chain([message])
                .collect(),
        }
    };
    let run = args
        .run
        .as_deref()
        .map(|name| run_named(name, context, &forges, &store))
        .transpose()?;
    let mut receipt = engine::post(
        &forges,
        &mut store,
        run.as_ref().map(RunId::as_str),
        choose,
        args.dry_run,
    )?;
    receipt.notices.extend((unmarked > 0).then(|| {
        format!(
            "{} without a mark left out; --all sends those too",
            count(unmarked, "standing finding")
        )
    }));
    output::print(&match args.format {
        DataFormat::Json => report::json(&receipt, true),
        DataFormat::Text => printable(&text(&receipt, args.dry_run)).into_owned(),
    })?;
    Ok(Exit::Success)
}

fn run_named(
    name: &str,
    context: &Context,
    forges: &Forges,
    store: &Store,
) -> Result<RunId, UserError> {
    let run = store.run(Some(name));
    let Some(reference) = Reference::parse(name).filter(|_| run.is_err()) else {
        return Ok(run?.run);
    };
    let pull = forges.find(&reference, &context.cwd)?.id;
    let unreviewed = || {
        UserError::new(
            format!("{pull} has not been reviewed"),
            format!("run `swisscheese review {name}`"),
        )
    };
    Ok(store.latest_run_of(&pull)?.ok_or_else(unreviewed)?.run)
}

fn text(receipt: &Receipt, is_dry_run: bool) -> String {
    let mut out = String::new();
    let comments = receipt
        .comments
        .iter()
        .map(|comment| (comment.place.to_string(), &comment.body));
    for (title, body) in receipt
        .summary
        .iter()
        .map(|body| ("Summary".into(), body))
        .chain(comments)
        .filter(|_| is_dry_run)
    {
        let _ = writeln!(out, "── {title}\n{body}\n");
    }
    let _ = writeln!(
        out,
        "{} {} to {}",
        if is_dry_run { "Would post" } else { "Posted" },
        receipt.contents(),
        receipt.url
    );
    let moved = (receipt.in_summary > 0).then(|| {
        format!(
            "the summary holds {} that could not go on a line",
            count(receipt.in_summary, "remark")
        )
    });
    out + &moved
        .iter()
        .chain(&receipt.notices)
        .map(|notice| format!("  {notice}\n"))
        .collect::<String>()
}
