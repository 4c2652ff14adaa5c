//! `swisscheese schema`

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::{Exit, Outcome, output};
use crate::config::{Config, RepositorySettings};
use crate::model::{Logged, Report, ReviewRequest, Stats};
use crate::{prompt, report};

#[derive(clap::Args)]
pub struct Args {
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
    /// A line of what they print as jsonl
    Event,
    /// What `stats` prints as json
    Stats,
    /// What a `command` reviewer reads
    Request,
    /// A record of its answer
    Record,
    /// config.toml
    Config,
    /// .swisscheese.toml
    Repository,
}

pub fn run(args: &Args) -> Outcome {
    let schema = match args.name {
        Name::Report => written::<Report>(),
        Name::Event => written::<Logged>(),
        Name::Stats => written::<Stats>(),
        Name::Request => written::<ReviewRequest>(),
        Name::Record => prompt::record_schema(),
        Name::Config => schemars::schema_for!(Config),
        Name::Repository => schemars::schema_for!(RepositorySettings),
    };
    output::print(&report::json(&schema, true))?;
    Ok(Exit::Success)
}

fn written<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<T>()
}
