//! `swisscheese schema`: prints the JSON Schema of a format.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::cli::{CommandResult, Exit, output};
use crate::config::{Config, RepositorySettings};
use crate::model::{Report, ReviewRequest, Stats, StoredEvent};
use crate::{prompt, report};

#[derive(clap::Args)]
pub struct Args {
    /// The format to describe
    #[arg(default_value = "report")]
    name: Name,
    /// Accepted as on other commands; a schema is always JSON
    #[arg(long, value_parser = ["json"], hide = true)]
    format: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// What `review` and `show` print as json
    Report,
    /// One line of what `review` and `show` print as jsonl
    Event,
    /// What `stats` prints as json
    Stats,
    /// What a `command` reviewer reads
    Request,
    /// One record of a reviewer's answer
    Record,
    /// config.toml
    Config,
    /// .swisscheese.toml
    Repository,
}

pub fn run(args: &Args) -> CommandResult {
    let schema = match args.name {
        Name::Report => output_schema::<Report>(),
        Name::Event => output_schema::<StoredEvent>(),
        Name::Stats => output_schema::<Stats>(),
        Name::Request => output_schema::<ReviewRequest>(),
        Name::Record => prompt::record_schema(),
        Name::Config => schemars::schema_for!(Config),
        Name::Repository => schemars::schema_for!(RepositorySettings),
    };
    output::print(&report::json(&schema))?;
    Ok(Exit::Success)
}

/// The schema of `T` as this program writes it, in which fields with a default are required.
fn output_schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<T>()
}
