//! `swisscheese eval`: scores the merge on recorded comments, or the live panel on commits with
//! known bugs. The first line of the file shows which is meant.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::config::{Config, Document};
use crate::engine::{self, ConsentMode, PanelOptions, RunOptions, StartMode, Subject};
use crate::evaluation::{
    Trial, TrialCase, TrialResults, TrialScore, deduct_spending, plain_options,
};
use crate::model::{
    UserError, abbreviate_number, join_with_and, pluralize, printable, similar_name,
};
use crate::report;
use crate::review::{RecordedCase, TrackRecord, metrics};
use crate::runtime::block_on;

/// The limit on comments in one case. Merging takes quadratic time for comments without a location.
const MAX_COMMENTS: usize = 2_000;
/// With fewer known bugs than this, the results carry a warning.
const MIN_BUGS_TO_COMPARE: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON Lines file of recorded comments, or of commits with known bugs
    file: PathBuf,
    /// Use only this reviewer (repeatable)
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
    /// A file of labelled comments to learn from first, as if they were your marks
    #[arg(long, value_name = "FILE")]
    train: Option<PathBuf>,
    /// Review the commits with the panel and with one plain request. Without this, only the cost is
    /// estimated
    #[arg(long, conflicts_with = "train")]
    live: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let path = context.cwd.join(&args.file);
    let document = read_file(&path)?;
    let is_commit = |row: &Value| row.get("commit").is_some() && row.get("comments").is_none();
    if parse_lines(&document)?.first().is_some_and(is_commit) {
        let folder = path.parent().unwrap_or(&context.cwd);
        run_trials(context, args, parse_lines(&document)?, folder)
    } else {
        score_recorded(context, args, &document)
    }
}

fn read_file(path: &Path) -> Result<Document, UserError> {
    Document::read(path)?.ok_or_else(|| {
        UserError::usage(
            format!("there is no file {}", path.display()),
            "check the path",
        )
    })
}

/// Parses JSON lines. A file without any is an error.
fn parse_lines<T: DeserializeOwned>(document: &Document) -> Result<Vec<T>, UserError> {
    let hint = "write one case on each line; docs/learning.md has the format";
    let mut rows = Vec::new();
    for row in serde_json::Deserializer::from_str(&document.text).into_iter() {
        match row {
            Ok(row) => rows.push(row),
            Err(error) => {
                let lines = document.text.split_inclusive('\n');
                let offset = lines
                    .take(error.line().saturating_sub(1))
                    .map(str::len)
                    .sum();
                // Strip serde's "at line N", because `error_at` adds the line itself.
                let message = error.to_string();
                let cause = message.split(" at line ").next().unwrap_or_default();
                return Err(document.error_at(offset, cause, hint).into());
            }
        }
    }
    if rows.is_empty() {
        return Err(document.error_at(0, "the file has no cases", hint).into());
    }
    Ok(rows)
}

/// The recorded cases, with only the comments of `reviewers` unless that is empty.
fn parse_cases(document: &Document, reviewers: &[String]) -> Result<Vec<RecordedCase>, UserError> {
    let mut cases: Vec<RecordedCase> = parse_lines(document)?;
    for case in &mut cases {
        case.comments
            .retain(|comment| reviewers.is_empty() || reviewers.contains(&comment.reviewer));
        let mut ids = HashSet::new();
        for comment in &case.comments {
            if !ids.insert(&comment.id) {
                return Err(UserError::usage(
                    format!(
                        "case {} has two comments with the id `{}`",
                        case.id, comment.id
                    ),
                    "give each its own id",
                ));
            }
        }
        if case.comments.len() > MAX_COMMENTS {
            return Err(UserError::usage(
                format!("case {} has more than {MAX_COMMENTS} comments", case.id),
                "split it by file",
            ));
        }
    }
    Ok(cases)
}

/// Merges the comments of each recorded case, and prints how well that went.
fn score_recorded(context: &Context, args: &Args, document: &Document) -> CommandResult {
    require_known_reviewers(document, &args.reviewer)?;
    let track_record = match &args.train {
        Some(path) => train(context, path, &args.reviewer)?,
        None => TrackRecord::default(),
    };
    let mut merged = Vec::new();
    for case in parse_cases(document, &args.reviewer)? {
        let groups = case.cards(&track_record);
        merged.push((case, groups));
    }
    let metrics = metrics(&merged);

    if args.format == DataFormat::Json {
        let cases: Vec<Value> = merged
            .iter()
            .map(|(case, groups)| json!({"id": case.id, "groups": groups}))
            .collect();
        let mut printed = json!({ "cases": cases });
        if let Some(metrics) = metrics {
            printed["metrics"] = json!(metrics);
        }
        output::print(&report::json(&printed))?;
        return Ok(Exit::Success);
    }

    let comments = merged.iter().map(|(case, _)| case.comments.len()).sum();
    let findings = merged.iter().map(|(_, groups)| groups.len()).sum();
    let mut text = format!(
        "{} in {} were merged into {}.\n",
        pluralize(comments, "comment"),
        pluralize(merged.len(), "case"),
        pluralize(findings, "finding")
    );
    if let Some(metrics) = metrics {
        let row = |name: &str, figure: f64| [name.to_owned(), format!("{figure:5.1}")];
        let mut rows = vec![
            row("fewer to read", metrics.fewer_cards),
            row("bugs kept", metrics.bugs_kept),
            row("merge F1", metrics.merge_f1),
            row("ranking AUC", metrics.ranking_auc),
            row("panel F1", metrics.panel_f1),
        ];
        for (name, f1) in metrics.members_f1 {
            rows.push(row(&format!("F1 of {name} alone"), f1));
        }
        text += &output::align_columns(&rows);
    } else {
        text += "There are no labels to score against; --format json prints the groups.\n";
    }
    output::print(&text)?;
    Ok(Exit::Success)
}

fn require_known_reviewers(document: &Document, reviewers: &[String]) -> Result<(), UserError> {
    let cases: Vec<RecordedCase> = parse_lines(document)?;
    let known: BTreeSet<&str> = cases
        .iter()
        .flat_map(|case| &case.comments)
        .map(|comment| &*comment.reviewer)
        .collect();
    for name in reviewers {
        if !known.contains(name.as_str()) {
            let hint = match similar_name(name, known.iter().copied()) {
                Some(similar) => format!("did you mean `{similar}`?"),
                None => format!(
                    "the reviewers in the file are: {}",
                    Vec::from_iter(known).join(", ")
                ),
            };
            return Err(UserError::usage(
                format!("the file has no comment by `{name}`"),
                hint,
            ));
        }
    }
    Ok(())
}

/// Learns from the labelled comments in the file at `path`, as from marks.
fn train(context: &Context, path: &Path, reviewers: &[String]) -> Result<TrackRecord, UserError> {
    let document = read_file(&context.cwd.join(path))?;
    let cases = parse_cases(&document, reviewers)?;
    let examples: Vec<_> = cases
        .iter()
        .flat_map(RecordedCase::training_examples)
        .collect();
    if examples.is_empty() {
        return Err(UserError::usage(
            format!(
                "{} has no labelled comment by these reviewers",
                path.display()
            ),
            "add a `matches` field to its comments; docs/learning.md has the format",
        ));
    }
    Ok(examples.into_iter().collect())
}

/// Has the panel review each case, or only estimates the cost without `--live`. `folder` is the
/// folder that contains the list of cases.
fn run_trials(
    context: &Context,
    args: &Args,
    cases: Vec<TrialCase>,
    folder: &Path,
) -> CommandResult {
    let mut trials = Vec::new();
    for case in cases {
        trials.push(case.prepare(&context.cwd, folder)?);
    }
    let config = context.config()?;
    if !args.live {
        return estimate_trials(context, args, &config, &trials);
    }

    let mut results = TrialResults::default();
    for (number, trial) in (1..).zip(&trials) {
        let progress = format!("Reviewing {}, {number} of {}", trial.id, trials.len());
        output::print_stderr(&printable(&progress));
        let options = trial_options(context, args, &config, trial);
        let review = engine::review(options.clone())?;
        let mut plain = None;
        if review.panel.active_panelists().any(|it| it.is_voter) {
            let mut options = plain_options(options);
            deduct_spending(&mut options, &review);
            plain = Some(engine::review(options)?);
        }
        results.add(trial, &review, plain.as_ref());
    }
    let text = match args.format {
        DataFormat::Json => report::json(&results),
        DataFormat::Text => printable(&render_results(&results)).into_owned(),
    };
    output::print(&text)?;
    if results.incomplete_reviews() > 0 || !results.plain_failures().is_empty() {
        Ok(Exit::Incomplete)
    } else {
        Ok(Exit::Success)
    }
}

fn estimate_trials(
    context: &Context,
    args: &Args,
    config: &Config,
    trials: &[Trial],
) -> CommandResult {
    let mut tokens = 0;
    let mut plain_tokens = 0;
    for trial in trials {
        let options = trial_options(context, args, config, trial);
        tokens += block_on(engine::plan(&options))?.estimated_tokens;
        plain_tokens += block_on(engine::plan(&plain_options(options)))?.estimated_tokens;
    }
    tokens += plain_tokens;
    let text = match args.format {
        DataFormat::Json => report::json(&json!({
            "commits": trials.len(),
            "estimated_tokens": tokens,
            "plain_tokens": plain_tokens,
        })),
        DataFormat::Text => format!(
            "Reviewing {} would take about {} tokens, of which {} are for the plain request that \
             the panel is compared with. Add --live to start.\n",
            pluralize(trials.len(), "commit"),
            abbreviate_number(tokens),
            abbreviate_number(plain_tokens)
        ),
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

fn trial_options(context: &Context, args: &Args, config: &Config, trial: &Trial) -> RunOptions {
    RunOptions {
        subject: Subject::Change {
            selection: trial.selection.clone(),
            start: StartMode::Trial,
        },
        config: config.clone(),
        folders: context.folders.clone(),
        panel: PanelOptions {
            reviewers: args.reviewer.clone(),
            is_blind: true,
            ..PanelOptions::default()
        },
        consent: ConsentMode::Implied,
        on_screen: false,
    }
}

fn render_results(results: &TrialResults) -> String {
    let row = |name: &str, score: &TrialScore| {
        [
            name.into(),
            format!("{} of {}", score.caught, results.known_bugs),
            score.false_findings.to_string(),
            score.findings.to_string(),
            format!("{:.1}", score.f1),
            score.calls.to_string(),
            abbreviate_number(score.tokens),
        ]
    };
    let mut rows = Vec::new();
    if let Some(score) = &results.plain {
        let names = join_with_and(&results.plain_reviewers());
        rows.push(row(&format!("one plain request to {names}"), score));
    }
    rows.push(row("the panel", &results.panel));
    rows.push(row(
        "the panel, confidence 50% or more",
        &results.panel_confident,
    ));
    for (name, score) in &results.members {
        rows.push(row(&format!("{name} alone"), score));
    }
    let header = [
        "REVIEWER",
        "DEFECTS FOUND",
        "FALSE",
        "FINDINGS",
        "F1",
        "CALLS",
        "TOKENS",
    ];
    let mut text = output::table(header, rows);
    text += "A finding counts as false if it is near no known bug. It may still be a real one.\n";
    for (case, reason) in results.plain_failures() {
        text += &format!("The plain request failed on {case}, so its score is too low: {reason}\n");
    }
    if results.known_bugs < MIN_BUGS_TO_COMPARE {
        text += &format!(
            "With fewer than {MIN_BUGS_TO_COMPARE} known bugs, these differences may be chance.\n"
        );
    }
    let incomplete = results.incomplete_reviews();
    if incomplete > 0 {
        text += &format!(
            "{} left part of the change unreviewed.\n",
            pluralize(incomplete, "review")
        );
    }
    text
}
