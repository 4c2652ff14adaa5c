//! `swisscheese fix`: has an agent fix the accepted findings in a copy.
//!
//! The patch goes to stdout, and everything else to stderr.

use serde_json::json;

use crate::change::work_tree_of;
use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::cockpit::Signals;
use crate::engine::{
    self, Command, ConsentMode, FixCommand, FixUpdate, PanelOptions, RunHandle, RunOptions,
    Subject, Update,
};
use crate::git::Repo;
use crate::model::{
    Fix, FixEvent, FixPlan, FixState, FixVerdict, Head, ReviewEvent, RunId, UserError,
    abbreviate_number, format_dollars, join_with_and, pluralize, printable,
};
use crate::report;
use crate::review::Review;
use crate::runtime::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// The id that `swisscheese runs` shows. The default is this repository's latest run
    run: Option<String>,
    /// Apply the patch to the work tree, if it fixes everything and breaks nothing
    #[arg(long)]
    apply: bool,
    /// Apply the last patch although it does not pass every check. The exit code still says that
    #[arg(long, requires_all = ["apply", "last"])]
    anyway: bool,
    /// The reviewer that makes the fix
    #[arg(long, value_name = "NAME")]
    fixer: Option<String>,
    /// Run reproductions and tests also in a change that is not your own
    #[arg(long)]
    prove: bool,
    /// Use the patch of the last fix, without calling a model
    #[arg(long, conflicts_with_all = ["fixer", "prove"])]
    last: bool,
    /// Take back the last patch that was applied
    #[arg(long, conflicts_with_all = ["apply", "fixer", "prove", "last", "format"])]
    undo: bool,
    /// What to print on stdout: the patch, or the whole result as json
    #[arg(long)]
    format: Option<DataFormat>,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let config = context.config()?;
    let run = choose_run(context, args.run.as_deref())?;
    let options = RunOptions {
        subject: Subject::Run {
            id: Some(run.to_string()),
            resume: false,
        },
        config,
        folders: context.folders.clone(),
        panel: PanelOptions {
            prove: args.prove,
            ..PanelOptions::default()
        },
        consent: ConsentMode::Implied,
        on_screen: false,
    };
    block_on(async {
        let mut follower = Follower::open(options.clone()).await?;
        if args.undo {
            let paths = follower.write(FixCommand::Undo).await?;
            say(&format!("Restored {}.", join_with_and(&paths)));
            return Ok(Exit::Success);
        }
        if args.apply {
            // Nothing is paid for a patch that cannot be applied.
            work_tree_of(&follower.review.info)?;
        }
        if args.last {
            follower.refresh().await?;
        } else {
            let fixer = args.fixer.clone();
            follower.ask(FixCommand::Start { fixer }).await?;
        }
        conclude(&mut follower, &options, &run, &args).await
    })
}

/// A run of another repository is fixed only if it is named.
fn choose_run(context: &Context, id: Option<&str>) -> Result<RunId, UserError> {
    let store = context.open_store()?;
    let named_or_latest = store.run(id)?.run;
    if id.is_some() {
        return Ok(named_or_latest);
    }
    let repo = Repo::discover(&context.cwd)?;
    for entry in store.runs()? {
        if store.change_info(&entry.run)?.root.as_deref() == Some(repo.root()) {
            return Ok(entry.run);
        }
    }
    Err(UserError::usage(
        "this repository has not been reviewed",
        "run `swisscheese review` first, or name a run that `swisscheese runs` lists",
    ))
}

/// Prints the latest fix, and applies it if that is wanted and it works.
async fn conclude(
    follower: &mut Follower,
    options: &RunOptions,
    run: &RunId,
    args: &Args,
) -> CommandResult {
    let fix = match follower.review.fixes.latest() {
        Some(fix) if !fix.is_for_earlier_revision => fix.clone(),
        Some(_) => {
            return Err(UserError::new(
                "the last fix was made for an earlier revision",
                "`swisscheese fix` makes one for what still stands",
            ));
        }
        None => {
            return Err(UserError::new(
                format!("no fix has been made for the review {run}"),
                "`swisscheese fix` makes one",
            ));
        }
    };
    output::print_stderr(&report::fix_text(&fix));
    let mut diff = Vec::new();
    if let Some(result) = &fix.result {
        let unified = engine::diff_of_fix(options, run, &result.patch)?;
        for note in &unified.notes {
            say(&format!("note: {note}"));
        }
        diff = unified.bytes;
    }
    let is_json = args.format == Some(DataFormat::Json);
    if !is_json {
        output::print_patch(&diff)?;
    }

    let verdict = match fix.state {
        FixState::Running => FixVerdict::Incomplete,
        _ => fix.verdict(),
    };
    let mut applied = Ok(Vec::new());
    if let Some(result) = &fix.result {
        if args.apply && (verdict == FixVerdict::Works || args.anyway) {
            applied = follower
                .write(FixCommand::Apply(result.patch.clone()))
                .await;
        } else if fix.has_patch_to_take() {
            say(&next_step(&follower.review, verdict, args));
        }
    }
    let paths = applied.as_deref().unwrap_or_default();
    if !paths.is_empty() {
        let paths = join_with_and(paths);
        say(&format!(
            "Applied to {paths}. `swisscheese fix --undo` takes it back."
        ));
        if follower.review.info.head == Head::Index {
            say("It is not staged, so `git add` it before you review or commit.");
        }
    }
    if is_json {
        output::print(&report::json(&as_json(run, &fix, verdict, &diff, paths)))?;
    }
    applied?;
    Ok(match verdict {
        FixVerdict::Works => Exit::Success,
        FixVerdict::Stands => Exit::ChangesNeeded,
        FixVerdict::Incomplete => Exit::Incomplete,
    })
}

/// How to take a patch that this command has not applied.
fn next_step(review: &Review, verdict: FixVerdict, args: &Args) -> String {
    let run = args.run.as_ref().map(|run| format!(" {run}"));
    let apply = format!("swisscheese fix{} --last --apply", run.unwrap_or_default());
    if work_tree_of(&review.info).is_err() {
        let mut text = format!("To apply it, check out the change, and then run `{apply}`.");
        if review.info.pull.is_some() {
            text += " To suggest it in your review, open the pull request and press I.";
        }
        text
    } else if verdict == FixVerdict::Works {
        format!("`{apply}` applies it.")
    } else {
        format!(
            "Nothing was applied. To take the patch all the same, read it, and then run \
             `{apply} --anyway`."
        )
    }
}

fn as_json(
    run: &RunId,
    fix: &Fix,
    verdict: FixVerdict,
    diff: &[u8],
    applied: &[String],
) -> serde_json::Value {
    let result = fix.result.as_ref();
    json!({
        "run": run,
        "verdict": verdict,
        "state": fix.state,
        "message": fix.message,
        "fixer": fix.plan.fixer,
        "rounds": fix.round,
        "cost": fix.cost,
        "warnings": result.map_or(&[][..], |it| &it.warnings),
        "findings": result.map_or(&[][..], |it| &it.findings),
        "new_findings": result.map_or(&[][..], |it| &it.new_findings),
        "tests": result.map(|it| &it.tests),
        "holes": result.map(|it| it.all_holes()).unwrap_or_default(),
        "notes": result.map_or(&[][..], |it| &it.notes),
        "explanation": result.map(|it| &it.explanation),
        "patch": String::from_utf8_lossy(diff),
        "applied": applied,
    })
}

fn say(line: &str) {
    output::print_stderr(&printable(line));
}

/// Holds the handle of the run, and keeps its review up to date.
struct Follower {
    handle: RunHandle,
    signals: Signals,
    review: Review,
}

impl Follower {
    async fn open(options: RunOptions) -> Result<Self, UserError> {
        let mut follower = Self {
            signals: Signals::listen()?,
            handle: RunHandle::open(options),
            review: Review::default(),
        };
        loop {
            match follower.next_update().await? {
                Update::Idle => return Ok(follower),
                update => update.apply_to(&mut follower.review),
            }
        }
    }

    async fn next_update(&mut self) -> Result<Update, UserError> {
        loop {
            let update = tokio::select! {
                update = self.handle.updates.recv() => update,
                () = self.signals.next() => {
                    self.handle.send(Command::Fix(FixCommand::Cancel));
                    self.handle.close();
                    continue;
                }
            };
            return match update {
                Some(Update::Failed(error)) => Err(error),
                Some(update) => Ok(update),
                None => Err(UserError::new("you stopped it", "nothing was written")),
            };
        }
    }

    /// Sends a command, prints its progress, and returns its answer.
    async fn ask(&mut self, command: FixCommand) -> Result<FixUpdate, UserError> {
        self.handle.send(Command::Fix(command));
        loop {
            match self.next_update().await? {
                Update::Events(events) => {
                    for stored in &events {
                        self.review.apply(stored);
                        self.print_progress(&stored.event);
                    }
                }
                Update::Refused(error) | Update::Fix(FixUpdate::Refused(error)) => {
                    return Err(error);
                }
                Update::Fix(
                    answer @ (FixUpdate::Ended
                    | FixUpdate::Refreshed(_)
                    | FixUpdate::Applied(_)
                    | FixUpdate::Undone(_)),
                ) => return Ok(answer),
                update => update.apply_to(&mut self.review),
            }
        }
    }

    async fn refresh(&mut self) -> Result<(), UserError> {
        match self.ask(FixCommand::Refresh).await? {
            FixUpdate::Refreshed(result) => result,
            _ => Ok(()),
        }
    }

    /// Applies or undoes a patch, and returns the paths that were written.
    async fn write(&mut self, command: FixCommand) -> Result<Vec<String>, UserError> {
        match self.ask(command).await? {
            FixUpdate::Applied(paths) | FixUpdate::Undone(paths) => paths,
            _ => Ok(Vec::new()),
        }
    }

    fn print_progress(&self, event: &ReviewEvent) {
        let ReviewEvent::Fix { event, .. } = event else {
            return;
        };
        match (event, self.review.fixes.latest()) {
            (FixEvent::Started { plan }, _) => say(&describe(plan)),
            (FixEvent::Progress { .. }, Some(fix)) => say(&fix.headline()),
            _ => {}
        }
    }
}

fn describe(plan: &FixPlan) -> String {
    let findings = pluralize(plan.findings.len(), "finding");
    let mut text = format!("Fixing {findings} with {}", plan.fixer);
    if let Some(payer) = &plan.payer {
        text += &format!(", billed to {payer}");
    }
    text += &format!(", within {} tokens", abbreviate_number(plan.max_tokens));
    if let Some(usd) = plan.max_usd {
        text += &format!(" and {}", format_dollars(usd));
    }
    text += " for all calls";
    for note in &plan.notes {
        text += &format!("\nnote: {note}");
    }
    text
}
