//! `swisscheese stats`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::report;
use crate::store::{Score, Store};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let scores = Store::open(&context.folders.data)?.scores()?;
    let row = |score: &Score| {
        let judged = score.accepted + score.false_positive;
        let precision = score.precision.map_or("-".into(), |share| format!("{:.0}% of {judged}", share * 100.0));
        let [raised, accepted, dismissed, wrong] =
            [score.raised, score.accepted, score.dismissed, score.false_positive].map(|n| n.to_string());
        [score.name.clone(), raised, accepted, dismissed, wrong, precision]
    };
    let names = ["REVIEWER", "RAISED", "ACCEPTED", "DISMISSED", "FALSE POSITIVE", "PRECISION"].map(String::from);
    output::print(&match args.format {
        DataFormat::Json => report::json(&serde_json::json!({ "reviewers": scores }), true),
        DataFormat::Text if scores.is_empty() => {
            "No reviews yet. Scores come from the marks that you give findings.\n".into()
        }
        DataFormat::Text => output::table(&std::iter::once(names).chain(scores.iter().map(row)).collect::<Vec<_>>()),
    })?;
    Ok(Exit::Success)
}
