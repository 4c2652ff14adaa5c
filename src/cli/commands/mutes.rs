//! `swisscheese mutes`: lists and lifts what false-positive marks have muted.

use serde_json::{Value, json};

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::model::{UserError, one_line};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// How to print the result
    #[arg(long, default_value = "text", global = true)]
    format: DataFormat,
}

#[derive(clap::Subcommand)]
enum Action {
    /// End a mute, so that such findings count again. Three new false-positive marks restore it
    Lift {
        /// The id that `swisscheese mutes` shows
        id: String,
    },
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let mut store = context.open_store()?;
    let by_repository = store.all_mutes()?;
    let mut mutes = Vec::new();
    for (repository, learned) in &by_repository {
        for mute in &learned.all {
            mutes.push((repository.trim_end_matches("/.git"), mute));
        }
    }

    let text = match (&args.action, args.format) {
        (Some(Action::Lift { id }), format) => {
            let Some((_, mute)) = mutes.iter().find(|(_, mute)| mute.id.as_str() == id) else {
                return Err(UserError::usage(
                    format!("there is no mute `{id}`"),
                    "`swisscheese mutes` lists them",
                ));
            };
            store.lift_mute(&mute.findings)?;
            match format {
                DataFormat::Json => report::json(&json!({"lifted": mute})),
                DataFormat::Text => {
                    format!("Lifted {id}. The next review shows such findings again.\n")
                }
            }
        }
        (None, DataFormat::Json) => {
            let mut entries: Vec<Value> = Vec::new();
            for (repository, mute) in &mutes {
                entries.push(json!({
                    "id": mute.id,
                    "repository": repository,
                    "claim": mute.claim,
                    "findings": mute.findings,
                }));
            }
            report::json(&json!({"mutes": entries}))
        }
        (None, DataFormat::Text) if mutes.is_empty() => {
            "Nothing is muted. A kind of finding is muted once you have marked three like it as \
             false positives.\n"
                .into()
        }
        (None, DataFormat::Text) => {
            let rows = mutes.iter().map(|(repository, mute)| {
                [
                    mute.id.to_string(),
                    mute.findings.len().to_string(),
                    (*repository).to_owned(),
                    one_line(&mute.claim, 100),
                ]
            });
            output::table(["MUTE", "MARKS", "REPOSITORY", "CLAIM"], rows)
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}
