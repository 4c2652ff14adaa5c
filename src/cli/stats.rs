//! `swisscheese stats`

use strum::VariantNames;

use super::args::word;
use super::{Context, Exit, Outcome, output};
use crate::model::{Dimension, UserError, printable};
use crate::report::{self, stats::Section};
use crate::store::{Scope, Store};

#[derive(clap::Args)]
pub struct Args {
    /// What the rows are. JSON always has them all, and so has CSV without this
    #[arg(long, value_name = "DIMENSION", value_parser = word::<Dimension>(Dimension::VARIANTS))]
    by: Option<Dimension>,
    /// Only runs from this day or month on, as 2026-01-31 or 2026-01, or of the last days, as 30d
    #[arg(long, value_name = "WHEN", value_parser = day)]
    since: Option<String>,
    /// Only repositories with this in their path or name
    #[arg(long, value_name = "TEXT")]
    repo: Option<String>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let stats = Store::open(&context.folders.data)?.stats(&Scope {
        since: args.since,
        repository: args.repo,
    })?;
    let text = |Section {
                    title,
                    table,
                    notes,
                }: Section| {
        let table = if table.len() > 1 {
            output::table(&table)
        } else {
            String::new()
        };
        format!(
            "{title}\n{table}{}",
            notes
                .iter()
                .map(|note| format!("{}\n", printable(note)))
                .collect::<String>()
        )
    };
    output::print(&match args.format {
        Format::Text => report::stats::sections(&stats, args.by.unwrap_or(Dimension::Reviewer))
            .into_iter()
            .map(text)
            .collect::<Vec<_>>()
            .join("\n"),
        Format::Json => report::json(&stats, true),
        Format::Csv => report::stats::csv(&stats, args.by)
            .map_err(|error| UserError::new(error.to_string(), "use --format json"))?,
    })?;
    Ok(Exit::Success)
}

pub fn day(text: &str) -> Result<String, &'static str> {
    let ago = || {
        let hours = i64::from(text.strip_suffix('d')?.parse::<u16>().ok()?) * 24;
        Some(
            jiff::Timestamp::now()
                .checked_sub(jiff::SignedDuration::from_hours(hours))
                .ok()?
                .to_zoned(jiff::tz::TimeZone::UTC)
                .date(),
        )
    };
    let day = ago()
        .or_else(|| text.parse().ok())
        .or_else(|| format!("{text}-01").parse().ok());
    day.map(|day| day.to_string())
        .ok_or("write it as 2026-01-31, 2026-01 or 30d")
}
