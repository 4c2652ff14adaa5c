//! Opens the cockpit on a review or on the demo, and reopens it when the user asks for that.

use super::args::ReportArgs;
use super::context::Context;
use super::{CommandResult, Exit, headless, logging};
use crate::cockpit::{self, Keymap, Leave, Setup};
use crate::engine::{self, RunHandle, RunOptions, StartMode, Subject, Target, select_pull};
use crate::hook;
use crate::model::UserError;
use crate::report::Filter;

/// Runs the cockpit until the user quits. After a visit to the demo, it comes back to where it was.
pub fn run(context: &Context, mut options: RunOptions, filter: &Filter) -> CommandResult {
    hook::refuse_agent(&options.folders, &context.cwd, "open the cockpit")?;
    loop {
        let setup = Setup {
            keymap: Keymap::new(&options.config)?,
            is_stored: !matches!(options.subject, Subject::Change { .. }),
            expects_summary: options.wants_summary(),
            config: options.config.clone(),
            folders: &context.folders,
            filter: filter.clone(),
        };
        logging::switch_to_file(context)?;
        match cockpit::run(RunHandle::open(options.clone()), setup)? {
            Leave::Quit => return Ok(Exit::Success),
            Leave::ForDemo => {
                run_demo(context, &ReportArgs::default())?;
            }
            Leave::WithPack(pack) => switch_pack(&mut options, pack),
            Leave::Reload => refetch_pull(context, &mut options)?,
        }
        // Only the first run starts afresh. When the cockpit reopens, it resumes.
        if let Subject::Change { start, .. } = &mut options.subject
            && matches!(start, StartMode::AlwaysNew)
        {
            *start = StartMode::ResumeOrNew;
            options.panel.ignore_cache = false;
        }
    }
}

/// Makes every voter use `pack`, or its own pack again if `pack` is None. This has no effect on a
/// stored or remote run.
fn switch_pack(options: &mut RunOptions, pack: Option<String>) {
    if let Subject::Change { start, .. } = &mut options.subject {
        *start = StartMode::ResumeOrNew;
        options.panel.packs = Vec::from_iter(pack);
        options.panel.council = false;
        options.panel.ignore_cache = false;
    }
}

/// If the change is a pull request, fetches its current head.
fn refetch_pull(context: &Context, options: &mut RunOptions) -> Result<(), UserError> {
    if let Subject::Change { selection, .. } = &mut options.subject
        && let Target::Pull { pull, .. } = &selection.target
    {
        let forges = context.forges(&options.config);
        let opened = forges.open_diff(&pull.summary.id, &context.cwd)?;
        *selection = select_pull(opened, selection.clone());
    }
    Ok(())
}

/// Plays the demo, in the cockpit unless a report is asked for. It has a store and a repository of
/// its own, which are deleted when it ends.
pub fn run_demo(context: &Context, report: &ReportArgs) -> CommandResult {
    let data = tempfile::Builder::new()
        .prefix("swisscheese-demo-")
        .tempdir()
        .map_err(|error| {
            UserError::system(
                "cannot create a temporary folder for the demo",
                error,
                "set TMPDIR to a folder that you can write to",
            )
        })?;
    let options = engine::demo(&context.folders, data.path(), report.wants_cockpit());
    if options.on_screen {
        let config = context.config()?;
        let setup = Setup {
            is_stored: true,
            expects_summary: options.wants_summary(),
            keymap: Keymap::new(&config)?,
            config,
            folders: &context.folders,
            filter: report.filter(),
        };
        logging::switch_to_file(context)?;
        cockpit::run(RunHandle::open(options), setup)?;
        return Ok(Exit::Success);
    }
    let exit = headless::run(options, report)?;
    // The reviewer that fails is part of the demo, so only a check changes the exit code.
    if report.fail_threshold().is_some() {
        Ok(exit)
    } else {
        Ok(Exit::Success)
    }
}
