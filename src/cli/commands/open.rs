//! `swisscheese open`: opens a change in the cockpit and starts the panel. It is the default
//! command, and prints a report where there is no terminal.

use crate::cli::args::{ChangeArgs, PanelArgs, ProofArgs, ReportArgs};
use crate::cli::{CommandResult, Context, headless, interactive};
use crate::engine::{ConsentMode, RunOptions, StartMode, Subject};
use crate::model::UserError;

#[derive(clap::Args)]
pub struct Args {
    /// Only show the diff, and start no reviewer
    #[arg(long, conflicts_with_all = ["full", "format", "check", "fail_on"])]
    no_review: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    panel: PanelArgs,
    #[command(flatten)]
    proof: ProofArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let on_screen = args.report.wants_cockpit();
    if args.no_review && !on_screen {
        return Err(UserError::usage(
            "--no-review needs a terminal",
            "use `git diff` to print a diff",
        ));
    }
    let start = if args.no_review {
        StartMode::OnRequest
    } else if on_screen && !args.panel.full {
        StartMode::ResumeOrNew
    } else {
        StartMode::AlwaysNew
    };
    let config = context.config()?;
    let selection = if on_screen {
        args.change.resolve_for_cockpit(context, &config)?
    } else {
        args.change.resolve(context, &config)?
    };
    let options = RunOptions {
        subject: Subject::Change { selection, start },
        config,
        folders: context.folders.clone(),
        panel: args.panel.resolve(context, &args.proof),
        consent: if on_screen {
            ConsentMode::Ask
        } else {
            ConsentMode::LeaveOut
        },
        on_screen,
    };
    if on_screen {
        interactive::run(context, options, &args.report.filter())
    } else {
        headless::run(options, &args.report)
    }
}
