//! `swisscheese post`: posts the findings and comments of a run to its pull request.

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::forge::{self, Forges, PostReceipt, PullReference, Submission};
use crate::model::{PostablePart, RunId, UserError, pluralize, printable};
use crate::review::Review;
use crate::store::Store;
use crate::{engine, report};

#[derive(clap::Args)]
pub struct Args {
    /// A run, or a pull request to post its latest run. The default is the latest run
    run: Option<String>,
    /// Post unmarked criticals and warnings too. By default, once you have marked any finding, only
    /// the accepted ones are posted
    #[arg(long)]
    all: bool,
    /// Leave out the report on the automated review
    #[arg(long)]
    no_report: bool,
    /// Print what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let forges = context.forges(&context.config()?);
    let mut store = context.open_store()?;
    let run = match &args.run {
        Some(name) => Some(find_run(name, context, &forges, &store)?),
        None => None,
    };
    let mut left_out = 0;
    let choose = |review: &Review| {
        let posts_all = args.all || !review.has_marks();
        let mut parts = Vec::new();
        for remark in forge::remarks(review) {
            if posts_all || remark.is_endorsed {
                parts.push(remark.part);
            } else {
                left_out += 1;
            }
        }
        parts.push(PostablePart::Introduction(review.info.revision.clone()));
        if !args.no_report {
            parts.push(PostablePart::Report);
        }
        for draft in review.annotations.drafts.unsent() {
            parts.push(PostablePart::ThreadDraft(draft.id.clone()));
        }
        Submission::comment(parts)
    };
    let run = run.as_ref().map(RunId::as_str);
    let mut posted = engine::post(&forges, &mut store, run, choose, args.dry_run)?;
    if left_out > 0 {
        posted.notices.push(format!(
            "left out {} that you have not marked; add --all to post them too",
            pluralize(left_out, "finding")
        ));
    }
    let text = match args.format {
        DataFormat::Json => report::json(&posted),
        DataFormat::Text => printable(&render(&posted, args.dry_run)).into_owned(),
    };
    output::print(&text)?;
    if posted.unsent_drafts > 0 && !args.dry_run {
        return Err(UserError::new(
            format!(
                "{} could not be sent",
                pluralize(posted.unsent_drafts, "draft")
            ),
            "nothing is lost; `:submit` in the cockpit shows what is left",
        ));
    }
    Ok(Exit::Success)
}

/// The run whose id is `name`, or else the latest run of the pull request that `name` refers to.
fn find_run(
    name: &str,
    context: &Context,
    forges: &Forges,
    store: &Store,
) -> Result<RunId, UserError> {
    let reference = match store.run(Some(name)) {
        Ok(entry) => return Ok(entry.run),
        Err(error) => PullReference::parse(name).ok_or(error)?,
    };
    let pull = forges.find(&reference, &context.cwd)?.id;
    match store.latest_run_of(&pull)? {
        Some(entry) => Ok(entry.run),
        None => Err(UserError::usage(
            format!("{pull} has not been reviewed"),
            format!("run `swisscheese review {name}`"),
        )),
    }
}

fn render(posted: &PostReceipt, is_dry_run: bool) -> String {
    let mut out = String::new();
    if is_dry_run {
        if let Some(body) = &posted.summary {
            out += &format!("── Summary\n{body}\n\n");
        }
        for comment in &posted.comments {
            out += &format!("── {}\n{}\n\n", comment.place, comment.body);
        }
        for reply in &posted.replies {
            out += &format!("── Reply {}\n{}\n\n", reply.place, reply.body);
        }
    }
    let verb = if is_dry_run { "Would post" } else { "Posted" };
    out += &format!("{verb} {} to {}\n", posted.describe(), posted.url);
    if posted.in_summary > 0 {
        let comments = pluralize(posted.in_summary, "comment");
        out +=
            &format!("  {comments} could not be attached to a line, and went into the summary\n");
    }
    for notice in &posted.notices {
        out += &format!("  {notice}\n");
    }
    out
}
