//! `swisscheese [TARGET]`

use super::args::{ChangeArgs, PanelArgs, ReportArgs};
use super::{Context, Exit, Outcome, demo, review};
use crate::cockpit::{self, Leave};
use crate::engine::{Order, RunHandle, Start, Subject, Target, Unconfirmed, selection_of};
use crate::model::UserError;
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
        (false, true) => {
            return Err(UserError::new(
                "--no-review needs a terminal",
                "use `git diff` to print a diff",
            ));
        }
        (true, true) => Start::Never,
        (true, false) if !args.panel.full => Start::OrResume,
        _ => Start::Afresh,
    };
    let config = context.config()?;
    let order = Order {
        subject: Subject::Change {
            selection: args.change.resolve(context, &config)?,
            start,
        },
        config,
        folders: context.folders.clone(),
        panel: args.panel.resolve(context),
        unconfirmed: if on_screen {
            Unconfirmed::Ask
        } else {
            Unconfirmed::LeaveOut
        },
        on_screen,
    };
    if on_screen {
        in_cockpit(context, order, &args.report.filter())
    } else {
        review::print(order, &args.report)
    }
}

/// Runs the cockpit until the user quits. After a visit to the demo, it comes back to where it was.
pub fn in_cockpit(context: &Context, mut order: Order, filter: &Filter) -> Outcome {
    loop {
        let keymap = cockpit::Keymap::new(&order.config)?;
        let is_stored = !matches!(order.subject, Subject::Change { .. });
        let setup = cockpit::Setup {
            is_stored,
            config: order.config.clone(),
            folders: &context.folders,
            keymap,
            filter: filter.clone(),
        };
        match (
            cockpit::run(RunHandle::open(order.clone()), setup)?,
            &mut order.subject,
        ) {
            (Leave::Quit, _) => return Ok(Exit::Success),
            (Leave::ForDemo, _) => drop(demo::play(context, &ReportArgs::default())?),
            (Leave::WithPack(_) | Leave::Reload, Subject::Run { .. } | Subject::Remote { .. }) => {}
            (Leave::WithPack(pack), Subject::Change { start, .. }) => {
                (order.panel.packs, order.panel.council, *start) =
                    (pack.into_iter().collect(), false, Start::OrResume);
                order.panel.full = false;
            }
            (Leave::Reload, Subject::Change { selection, .. }) => {
                if let Target::Pull { pull, .. } = &selection.target {
                    let opened = context
                        .forges(&order.config)
                        .open(&pull.heading.id, &context.cwd)?;
                    *selection = selection_of(opened, selection.clone());
                }
            }
        }
        if let Subject::Change {
            start: start @ Start::Afresh,
            ..
        } = &mut order.subject
        {
            (*start, order.panel.full) = (Start::OrResume, false);
        }
    }
}
