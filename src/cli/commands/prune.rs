//! `swisscheese prune`: deletes the diffs, prompts and logs of old runs.

use crate::cli::args::{DataFormat, parse_day};
use crate::cli::{CommandResult, Context, Exit, output};
use crate::git::Repo;
use crate::model::{RunId, pluralize};
use crate::report;
use crate::store::MarkedBranch;

#[derive(clap::Args)]
pub struct Args {
    /// Prune runs from before this day (2026-01-31), month (2026-01) or number of days ago (90d)
    #[arg(long, value_name = "WHEN", value_parser = parse_day)]
    before: String,
    /// Print what would be pruned, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let mut store = context.open_store()?;
    // Keep the latest run of each branch that still exists, because the next revision inherits its
    // marks from that run.
    let keep: Vec<RunId> = store
        .marked_branches()?
        .into_iter()
        .filter(still_exists)
        .map(|branch| branch.run)
        .collect();
    let runs = store.prunable(&args.before, &keep)?;
    if !args.dry_run {
        store.prune(&runs)?;
    }
    let text = match args.format {
        DataFormat::Json => {
            report::json(&serde_json::json!({"runs": runs, "pruned": !args.dry_run}))
        }
        DataFormat::Text => {
            let verb = if args.dry_run {
                "Would prune"
            } else {
                "Pruned"
            };
            format!(
                "{verb} {} from before {}. Statistics and mutes are kept.\n",
                pluralize(runs.len(), "run"),
                args.before
            )
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

/// Whether the branch is still in its repository, under any name.
fn still_exists(branch: &MarkedBranch) -> bool {
    let Ok(repo) = Repo::discover(&branch.git_folder) else {
        return false;
    };
    let is_renamed = || {
        branch
            .tip
            .as_ref()
            .is_some_and(|tip| repo.is_on_unmerged_branch(tip))
    };
    repo.commit_id(&branch.name).is_some() || is_renamed()
}
