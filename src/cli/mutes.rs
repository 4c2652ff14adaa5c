//! `swisscheese mutes`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::model::{UserError, one_line};
use crate::report;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(long, default_value = "text", global = true)]
    format: DataFormat,
}

#[derive(clap::Subcommand)]
enum Action {
    /// End a mute. Three new marks bring it back
    Lift { id: String },
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let mut store = Store::open(&context.folders.data)?;
    let all = store.all_mutes()?;
    let mutes = all.iter().flat_map(|(repository, mutes)| {
        mutes
            .all
            .iter()
            .map(move |mute| (repository.trim_end_matches("/.git"), mute))
    });
    output::print(&match (&args.action, args.format) {
        (Some(Action::Lift { id }), format) => {
            let mute = mutes
                .map(|(_, mute)| mute)
                .find(|mute| mute.id.as_str() == id);
            let mute = mute.ok_or_else(|| {
                UserError::new(
                    format!("there is no mute `{id}`"),
                    "`swisscheese mutes` lists them",
                )
            })?;
            store.lift(&mute.findings)?;
            match format {
                DataFormat::Json => report::json(&serde_json::json!({"lifted": mute}), true),
                DataFormat::Text => {
                    format!("Lifted {id}. The next review shows such findings again.\n")
                }
            }
        }
        (None, DataFormat::Json) => {
            let entries = mutes.map(|(repository, it)| serde_json::json!({"id": it.id, "repository": repository, "claim": it.claim, "findings": it.findings}));
            report::json(
                &serde_json::json!({"mutes": entries.collect::<Vec<_>>()}),
                true,
            )
        }
        (None, DataFormat::Text) if all.is_empty() => {
            "Nothing is muted. Three false-positive marks on similar findings make a mute.\n".into()
        }
        (None, DataFormat::Text) => {
            let rows = mutes.map(|(repository, it)| {
                [
                    it.id.to_string(),
                    it.findings.len().to_string(),
                    repository.into(),
                    one_line(&it.claim, 100),
                ]
            });
            output::table(
                &std::iter::once(["MUTE", "MARKS", "REPOSITORY", "CLAIM"].map(String::from))
                    .chain(rows)
                    .collect::<Vec<_>>(),
            )
        }
    })?;
    Ok(Exit::Success)
}
