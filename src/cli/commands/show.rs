//! `swisscheese show`: reopens a stored run in the cockpit, or prints it.

use crate::cli::args::ReportArgs;
use crate::cli::{CommandResult, Context, headless, interactive};
use crate::config::Config;
use crate::engine::{ConsentMode, PanelOptions, RunOptions, ServerClient, Subject};

#[derive(clap::Args)]
pub struct Args {
    /// The id that `swisscheese runs` shows. The default is the latest run
    run: Option<String>,
    /// Show a run from this server. Put your token in SWISSCHEESE_SERVER_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let on_screen = args.report.wants_cockpit();
    let options = RunOptions {
        subject: match args.server {
            Some(url) => Subject::Remote {
                remote: ServerClient::new(&url)?,
                id: args.run,
                cwd: context.cwd.clone(),
            },
            None => Subject::Run {
                id: args.run,
                resume: false,
            },
        },
        // A stored run can be printed even if the settings are broken.
        config: if on_screen {
            context.config()?
        } else {
            Config::default()
        },
        folders: context.folders.clone(),
        panel: PanelOptions::default(),
        consent: ConsentMode::Ask,
        on_screen,
    };
    if on_screen {
        interactive::run(context, options, &args.report.filter())
    } else {
        headless::run(options, &args.report)
    }
}
