//! `swisscheese review`: reviews a change without the cockpit, and prints the report.

use crate::cli::args::{ChangeArgs, PanelArgs, ProofArgs, ReportArgs};
use crate::cli::{CommandResult, Context, headless};
use crate::engine::{ConsentMode, RunOptions, StartMode, Subject};

#[derive(clap::Args)]
pub struct Args {
    /// Finish an earlier run, repeating only the work that failed or was interrupted
    #[arg(long, value_name = "RUN", conflicts_with_all = ["change", "panel"])]
    resume: Option<String>,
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
    let config = context.config()?;
    let subject = match args.resume {
        Some(id) => Subject::Run {
            id: Some(id),
            resume: true,
        },
        None => Subject::Change {
            selection: args.change.resolve(context, &config)?,
            start: StartMode::AlwaysNew,
        },
    };
    let options = RunOptions {
        subject,
        config,
        folders: context.folders.clone(),
        panel: args.panel.resolve(context, &args.proof),
        consent: ConsentMode::Implied,
        on_screen: false,
    };
    headless::run(options, &args.report)
}
