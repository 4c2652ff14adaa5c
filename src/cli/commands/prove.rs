//! `swisscheese prove`: runs the test of one finding again, or has one written.

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::cockpit::Signals;
use crate::engine::{
    self, Command, ConsentMode, KeptProof, PanelOptions, RunHandle, RunOptions, Subject, Update,
};
use crate::model::{
    Execution, Finding, FindingId, ProofObstacle, UserError, printable, shell_line,
};
use crate::report;
use crate::review::Review;
use crate::runtime::block_on;
use crate::store::StoreError;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a finding, as the report shows it
    finding: String,
    /// Also write the test's files into the work tree, as the start of a regression test
    #[arg(long)]
    keep: bool,
    /// Have a new test written, in place of one that has shown nothing
    #[arg(long)]
    new: bool,
    /// Run the code although someone else wrote the change
    #[arg(long, alias = "prove")]
    agree: bool,
    /// The run whose revision is tested. By default, the latest that has the finding
    #[arg(long)]
    run: Option<String>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let id = FindingId::from(args.finding.as_str());
    let unknown = || StoreError::UnknownFinding(id.to_string());
    let store = context.open_store()?;
    let latest = store.run_with_finding(&id)?.ok_or_else(unknown)?;
    let entry = match &args.run {
        Some(run) => store.run(Some(run))?,
        None => latest,
    };
    let options = RunOptions {
        subject: Subject::Run {
            id: Some(entry.run.to_string()),
            resume: false,
        },
        config: context.config()?,
        folders: context.folders.clone(),
        panel: PanelOptions {
            prove: args.agree,
            ..PanelOptions::default()
        },
        consent: ConsentMode::Implied,
        on_screen: false,
    };
    let (review, ended) = block_on(prove(options, &id, args.new))?;
    let finding = review.findings.get(&id);
    if let Err(mut error) = ended {
        if error == ProofObstacle::NeedsAgreement.to_error() {
            error.hint = "add --agree to run it in the sandbox".into();
        }
        // A stored test can be read and kept even where it may not run.
        let proof = finding.and_then(|finding| finding.proof.as_ref());
        let has_test = proof.is_some_and(|proof| proof.reproduction.can_run());
        if args.new || !has_test {
            return Err(error);
        }
        if !args.keep {
            if let (DataFormat::Text, Some(finding)) = (&args.format, finding) {
                output::print(&printable(&render(&review, finding, None)))?;
            }
            error.cause = format!("the test was not run again: {}", error.cause);
            return Err(error);
        }
        let warning = format!("warning: the test was not run again: {error}");
        output::print_stderr(&printable(&warning));
    }
    let finding = finding.ok_or_else(unknown)?;

    // The result is printed even if the files cannot be kept.
    let mut kept = Ok(None);
    if args.keep {
        kept = engine::keep_proof(&review, &id).map(Some);
    }
    let files = kept.as_ref().ok().and_then(Option::as_ref);
    let text = match args.format {
        DataFormat::Json => report::json(&serde_json::json!({
            "finding": finding.id,
            "run": entry.run,
            "status": finding.state(),
            "proof": finding.proof,
            "replay": finding.replay,
            "kept": files.map(|files| &files.paths),
            "decision": review.outcome().decision,
        })),
        DataFormat::Text => printable(&render(&review, finding, files)).into_owned(),
    };
    output::print(&text)?;
    kept?;
    Ok(Exit::Success)
}

/// Asks for the proof once the run has been read, and returns the review with the engine's answer.
async fn prove(
    options: RunOptions,
    id: &FindingId,
    wants_new_test: bool,
) -> Result<(Review, Result<(), UserError>), UserError> {
    let mut signals = Signals::listen()?;
    let mut handle = RunHandle::open(options);
    let mut review = Review::default();
    loop {
        let update = tokio::select! {
            update = handle.updates.recv() => update,
            () = signals.next() => None,
        };
        match update {
            None => {
                return Err(UserError::new(
                    "stopped before the test had ended",
                    "run the command again",
                ));
            }
            Some(Update::Idle) if wants_new_test => handle.send(Command::ProveAnew(id.clone())),
            Some(Update::Idle) => handle.send(Command::Prove(id.clone())),
            Some(Update::ProofEnded(_, ended)) => return Ok((review, ended)),
            Some(Update::Failed(error) | Update::Refused(error)) => return Err(error),
            Some(update) => {
                update.apply_to(&mut review);
                print_progress(&review, &update);
            }
        }
    }
}

/// Says who is paid. The events that come before the request are the run's old ones.
fn print_progress(review: &Review, update: &Update) {
    if let Update::Events(events) = update
        && events.first().is_some_and(|first| first.seq > 1)
    {
        for stored in events {
            if let Some(line) = report::progress(review, &stored.event) {
                output::print_stderr(&line);
            }
        }
    }
}

fn render(review: &Review, finding: &Finding, kept: Option<&KeptProof>) -> String {
    let details = finding.details();
    let place = review.place_in_file(&details.place);
    let mut parts = vec![format!("{} at {place}: {}", finding.id, details.claim)];
    if finding.is_proof_from_earlier_revision {
        parts.push("The test was written for an earlier revision, where it gave this:".into());
    }
    if let Some(proof) = &finding.proof {
        parts.push(report::reproduction_text(proof).trim_end().to_owned());
    }
    if let Some(replay) = &finding.replay {
        parts.push(render_replay(finding, replay));
    }
    if finding.shows_defect() {
        parts.push(
            "The test is run on the code as it was reviewed. To test later edits, review again."
                .into(),
        );
    }
    if let Some(kept) = kept {
        parts.push(render_kept(kept));
    }
    parts.join("\n\n") + "\n"
}

fn render_replay(finding: &Finding, replay: &Execution) -> String {
    let mut text = format!("This time, the test {}", replay.result.label());
    if let Some(detail) = &replay.detail {
        text += &format!(" ({detail})");
    }
    text += &format!(". The finding is {}.", finding.state());
    for line in replay.output.lines() {
        text += &format!("\n    {line}");
    }
    text
}

fn render_kept(kept: &KeptProof) -> String {
    let done = if kept.paths.is_empty() {
        "The test is only a command, so there was no file to write".to_owned()
    } else {
        format!("Wrote {}", kept.paths.join(", "))
    };
    format!(
        "{done}. Read it, and then run it from the root of the repository:\n    {}",
        shell_line(&kept.command)
    )
}
