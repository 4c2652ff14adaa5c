//! `swisscheese show`

use super::args::ReportArgs;
use super::{Context, Outcome, open, review};
use crate::config::Config;
use crate::engine::{Order, PanelChoice, Remote, Subject, Unconfirmed};

#[derive(clap::Args)]
pub struct Args {
    /// The latest by default
    run: Option<String>,
    /// A run of this server, with the token in SWISSCHEESE_SERVER_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let on_screen = args.report.wants_cockpit();
    let order = Order {
        subject: match args.server {
            Some(url) => Subject::Remote {
                remote: Remote::new(&url)?,
                id: args.run,
                cwd: context.cwd.clone(),
            },
            None => Subject::Run {
                id: args.run,
                resume: false,
            },
        },
        // A stored run prints whatever state the settings are in.
        config: if on_screen {
            context.config()?
        } else {
            Config::default()
        },
        folders: context.folders.clone(),
        panel: PanelChoice::default(),
        unconfirmed: Unconfirmed::Ask,
        on_screen,
    };
    if on_screen {
        open::in_cockpit(context, order, &args.report.filter())
    } else {
        review::print(order, &args.report)
    }
}
