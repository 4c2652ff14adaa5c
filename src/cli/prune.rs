//! `swisscheese prune`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::git::Repo;
use crate::model::count;
use crate::report;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Runs from before this day or month, as 2026-01-31 or 2026-01, or older than some days, as
    /// 90d
    #[arg(long, value_name = "WHEN", value_parser = super::stats::day)]
    before: String,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let mut store = Store::open(&context.folders.data)?;
    // Marks reach the next revision through the latest run, so a branch that is still there keeps
    // it, under any name.
    let mut branches = store.marked_branches()?;
    branches.retain(|branch| {
        let Ok(repo) = Repo::discover(&branch.git_folder) else {
            return false;
        };
        repo.commit_id(&branch.name).is_some()
            || branch
                .tip
                .as_ref()
                .is_some_and(|tip| repo.is_on_unmerged_branch(tip))
    });
    let runs = store.prunable(
        &args.before,
        &Vec::from_iter(branches.into_iter().map(|it| it.run)),
    )?;
    if !args.dry_run {
        store.prune(&runs)?;
    }
    output::print(&match args.format {
        DataFormat::Json => report::json(
            &serde_json::json!({"runs": runs, "pruned": !args.dry_run}),
            true,
        ),
        DataFormat::Text => {
            let verb = if args.dry_run {
                "Would prune"
            } else {
                "Pruned"
            };
            format!(
                "{verb} {} from before {}. Scores and mutes stay.\n",
                count(runs.len(), "run"),
                args.before
            )
        }
    })?;
    Ok(Exit::Success)
}
