//! `swisscheese demo`

use super::args::ReportArgs;
use super::{Context, Exit, Outcome, review};
use crate::cockpit::{self, Keymap, Setup};
use crate::engine::{self, RunHandle};
use crate::model::UserError;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    play(context, &args.report)
}

/// The demo has a store of its own, which goes when it ends.
pub fn play(context: &Context, report: &ReportArgs) -> Outcome {
    let data = tempfile::Builder::new()
        .prefix("swisscheese-demo-")
        .tempdir();
    let data = data.map_err(|error| {
        UserError::new(
            format!("cannot make a folder for the demo: {error}"),
            "check TMPDIR",
        )
    })?;
    let order = engine::demo(&context.folders, data.path(), report.wants_cockpit());
    if order.on_screen {
        let config = context.config()?;
        let setup = Setup {
            is_stored: true,
            keymap: Keymap::new(&config)?,
            config,
            folders: &context.folders,
            filter: report.filter(),
        };
        return cockpit::run(RunHandle::open(order), setup).map(|_| Exit::Success);
    }
    // The reviewer that fails is part of the show.
    review::print(order, report).map(|exit| {
        if report.gate().is_some() {
            exit
        } else {
            Exit::Success
        }
    })
}
