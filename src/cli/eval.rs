//! `swisscheese eval`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::config::Document;
use crate::engine::{self, Order, PanelChoice, Start, Subject, Unconfirmed};
use crate::evaluation::{Standings, Tally, Trial, TrialCase};
use crate::model::{UserError, count, nearest, printable, rounded};
use crate::report;
use crate::review::{Experience, RecordedCase, metrics};

/// Merging is quadratic in the comments that have no location.
const MOST_COMMENTS: usize = 2_000;

#[derive(clap::Args)]
pub struct Args {
    /// JSON lines: recorded comments, or commits with known bugs
    file: PathBuf,
    /// Only these reviewers (repeatable)
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
    /// Labelled comments to learn from first, as from marks
    #[arg(long, value_name = "FILE")]
    train: Option<PathBuf>,
    /// Have the panel review the commits. Without this, only the cost is estimated
    #[arg(long, conflicts_with = "train")]
    live: bool,
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let path = context.cwd.join(&args.file);
    let document = read(&path)?;
    match rows::<Value>(&document)?
        .first()
        .is_some_and(|row| row.get("commit").is_some() && row.get("comments").is_none())
    {
        true => live(
            context,
            args,
            rows(&document)?,
            path.parent().unwrap_or(&context.cwd),
        ),
        false => recorded(context, args, &document),
    }
}

fn read(path: &Path) -> Result<Document, UserError> {
    Document::read(path)?.ok_or_else(|| {
        UserError::new(
            format!("there is no file {}", path.display()),
            "check the path",
        )
    })
}

fn rows<T: DeserializeOwned>(document: &Document) -> Result<Vec<T>, UserError> {
    let hint = "write one case to a line; docs/learning.md has the format";
    let rows = serde_json::Deserializer::from_str(&document.text)
        .into_iter()
        .collect::<Result<Vec<T>, _>>()
        .map_err(|error| {
            let offset = document
                .text
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            document.fault(
                offset,
                error
                    .to_string()
                    .split(" at line ")
                    .next()
                    .unwrap_or_default(),
                hint,
            )
        })?;
    if rows.is_empty() {
        Err(document.fault(0, "there is no case", hint).into())
    } else {
        Ok(rows)
    }
}

fn cases(document: &Document, reviewers: &[String]) -> Result<Vec<RecordedCase>, UserError> {
    let mut cases: Vec<RecordedCase> = rows(document)?;
    for case in &mut cases {
        case.comments
            .retain(|comment| reviewers.is_empty() || reviewers.contains(&comment.reviewer));
        let mut ids = HashSet::new();
        if let Some(twice) = case
            .comments
            .iter()
            .find(|comment| !ids.insert(&comment.id))
        {
            return Err(UserError::new(
                format!("case {} has two comments `{}`", case.id, twice.id),
                "give each its own id",
            ));
        } else if case.comments.len() > MOST_COMMENTS {
            return Err(UserError::new(
                format!("case {} has over {MOST_COMMENTS} comments", case.id),
                "split it by file",
            ));
        }
    }
    Ok(cases)
}

fn recorded(context: &Context, args: &Args, document: &Document) -> Outcome {
    let all: Vec<RecordedCase> = rows(document)?;
    let names: HashSet<&str> = all
        .iter()
        .flat_map(|case| &case.comments)
        .map(|comment| &*comment.reviewer)
        .collect();
    if let Some(name) = args
        .reviewer
        .iter()
        .find(|name| !names.contains(name.as_str()))
    {
        let hint = format!(
            "did you mean `{}`?",
            nearest(name, names).unwrap_or_default()
        );
        return Err(UserError::new(format!("no comment is by `{name}`"), hint));
    }
    let mut experience = Experience::default();
    if let Some(path) = &args.train {
        let lessons: Vec<_> = cases(&read(&context.cwd.join(path))?, &args.reviewer)?
            .iter()
            .flat_map(RecordedCase::lessons)
            .collect();
        if lessons.is_empty() {
            return Err(UserError::new(
                format!("{} has no labelled comment of this panel", path.display()),
                "give its comments `matches`",
            ));
        }
        experience = lessons.into_iter().collect();
    }
    let merged = cases(document, &args.reviewer)?
        .into_iter()
        .map(|case| (case.cards(&experience), case));
    let merged: Vec<_> = merged.map(|(cards, case)| (case, cards)).collect();
    let metrics = metrics(&merged);
    output::print(&match args.format {
        DataFormat::Json => {
            let mut printed = json!({"cases": merged.iter().map(|(case, cards)| json!({"id": case.id, "groups": cards})).collect::<Vec<_>>()});
            metrics
                .into_iter()
                .for_each(|metrics| printed["metrics"] = json!(metrics));
            report::json(&printed, true)
        }
        DataFormat::Text => {
            let (comments, cards) = merged.iter().fold((0, 0), |sums, (case, cards)| {
                (sums.0 + case.comments.len(), sums.1 + cards.len())
            });
            let figures = metrics.map_or(
                "There are no labels to score against; --format json prints the groups.\n".into(),
                |it| {
                    let own = [
                        ("fewer cards", it.fewer_cards),
                        ("bugs kept", it.bugs_kept),
                        ("merge F1", it.merge_f1),
                        ("ranking AUC", it.ranking_auc),
                        ("panel F1", it.panel_f1),
                    ];
                    let members = it
                        .members_f1
                        .into_iter()
                        .map(|(name, f1)| (format!("F1 of {name} alone"), f1));
                    let rows = own
                        .map(|(name, figure)| (name.to_owned(), figure))
                        .into_iter()
                        .chain(members);
                    output::table(
                        &rows
                            .map(|(name, figure)| [name, format!("{figure:5.1}")])
                            .collect::<Vec<_>>(),
                    )
                },
            );
            format!(
                "{} in {} make {}.\n{figures}",
                count(comments, "comment"),
                count(merged.len(), "case"),
                count(cards, "card")
            )
        }
    })?;
    Ok(Exit::Success)
}

fn live(context: &Context, args: &Args, cases: Vec<TrialCase>, folder: &Path) -> Outcome {
    let trials = cases
        .into_iter()
        .map(|case| case.prepare(&context.cwd, folder))
        .collect::<Result<Vec<_>, _>>()?;
    let config = context.config()?;
    let order = |trial: &Trial| Order {
        subject: Subject::Change {
            selection: trial.selection.clone(),
            start: Start::AsTrial,
        },
        config: config.clone(),
        folders: context.folders.clone(),
        panel: PanelChoice {
            reviewers: args.reviewer.clone(),
            is_blind: true,
            ..PanelChoice::default()
        },
        unconfirmed: Unconfirmed::Seat,
        on_screen: false,
    };
    if !args.live {
        let plans = trials.iter().map(|trial| {
            crate::cockpit::block_on(engine::plan(&order(trial))).map(|plan| plan.estimated_tokens)
        });
        let tokens: u64 = plans.sum::<Result<_, _>>()?;
        output::print(&match args.format {
            DataFormat::Json => report::json(
                &json!({"commits": trials.len(), "estimated_tokens": tokens}),
                true,
            ),
            DataFormat::Text => format!(
                "To review {} takes about {} tokens. Add --live to do it.\n",
                count(trials.len(), "commit"),
                rounded(tokens)
            ),
        })?;
        return Ok(Exit::Success);
    }
    let mut standings = Standings::default();
    for (nth, trial) in trials.iter().enumerate() {
        output::remark(&printable(&format!(
            "Reviewing {}, {} of {}",
            trial.id,
            nth + 1,
            trials.len()
        )));
        standings.add(trial, &engine::review(order(trial))?);
    }
    let unfinished = standings
        .cases
        .iter()
        .filter(|case| !case.holes.is_empty())
        .count();
    let row = |name: &str, it: &Tally| {
        [
            name.into(),
            format!("{} of {}", it.caught, standings.known_bugs),
            it.findings.to_string(),
            format!("{:.1}", it.f1),
            rounded(it.tokens),
        ]
    };
    let head = [
        ["WHO", "CAUGHT", "FINDINGS", "F1", "TOKENS"].map(String::from),
        row("the panel", &standings.panel),
        row("the panel, from 50%", &standings.panel_confident),
    ];
    let rows: Vec<_> = head
        .into_iter()
        .chain(
            standings
                .members
                .iter()
                .map(|(name, tally)| row(&format!("{name} alone"), tally)),
        )
        .collect();
    let notes = [
        (standings.known_bugs < 30)
            .then(|| "So few bugs cannot tell a better panel from luck.\n".into()),
        (unfinished > 0).then(|| format!("{} had holes.\n", count(unfinished, "review"))),
    ];
    output::print(&match args.format {
        DataFormat::Json => report::json(&standings, true),
        DataFormat::Text => output::table(&rows) + &notes.into_iter().flatten().collect::<String>(),
    })?;
    Ok(if unfinished > 0 {
        Exit::Incomplete
    } else {
        Exit::Success
    })
}
