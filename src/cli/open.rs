//! `swisscheese [TARGET]`

use super::args::{ChangeArgs, PanelArgs, ReportArgs};
use super::{Context, Exit, Outcome, demo, review};
use crate::cockpit::{self, Leave};
use crate::contract::UserError;
use crate::engine::{Order, RunHandle, Start, Subject, Unconfirmed};
use crate::report::Filter;

#[derive(clap::Args)]
pub struct Args {
    /// Show the diff alone
    #[arg(long, conflicts_with_all = ["full", "format", "check", "fail_on"])]
    no_review: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    panel: PanelArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let on_screen = args.report.wants_cockpit();
    let start = match (on_screen, args.no_review) {
        (false, true) => return Err(UserError::new("--no-review needs a terminal", "use `git diff` to print a diff")),
        (true, true) => Start::Never,
        (true, false) if !args.panel.full => Start::OrResume,
        _ => Start::Afresh,
    };
    let order = Order {
        config: context.config()?,
        subject: Subject::Change { selection: args.change.resolve(context)?, start },
        folders: context.folders.clone(),
        panel: args.panel.resolve(),
        unconfirmed: if on_screen { Unconfirmed::Ask } else { Unconfirmed::LeaveOut },
        on_screen,
    };
    if on_screen { in_cockpit(context, order, &args.report.filter()) } else { review::print(order, &args.report) }
}

/// Runs the cockpit until the user quits. After a visit to the demo, it comes back to where it was.
pub fn in_cockpit(context: &Context, mut order: Order, filter: &Filter) -> Outcome {
    loop {
        let keymap = cockpit::Keymap::new(&order.config)?;
        let setup =
            cockpit::Setup { config: order.config.clone(), folders: &context.folders, keymap, filter: filter.clone() };
        if cockpit::run(RunHandle::open(order.clone()), setup)? == Leave::Quit {
            return Ok(Exit::Success);
        }
        demo::play(context, &ReportArgs::default())?;
        if let Subject::Change { start: start @ Start::Afresh, .. } = &mut order.subject {
            *start = Start::OrResume;
        }
    }
}
