//! `swisscheese stats`: shows how each reviewer's findings have fared.

use strum::VariantNames;

use crate::cli::args::{enum_parser, parse_day};
use crate::cli::{CommandResult, Context, Exit, output};
use crate::model::{Dimension, UserError, printable};
use crate::report::{self, stats::Section};
use crate::store::StatsScope;

#[derive(clap::Args)]
pub struct Args {
    /// What to group by. The default is reviewer for text, and everything for CSV. JSON always has
    /// everything
    #[arg(
        long,
        value_name = "DIMENSION",
        value_parser = enum_parser::<Dimension>(Dimension::VARIANTS)
    )]
    by: Option<Dimension>,
    /// Count only runs since this day (2026-01-31), month (2026-01) or number of days ago (30d)
    #[arg(long, value_name = "WHEN", value_parser = parse_day)]
    since: Option<String>,
    /// Count only repositories with this in their path or name
    #[arg(long, value_name = "TEXT")]
    repo: Option<String>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let scope = StatsScope {
        since: args.since,
        repository: args.repo,
    };
    let stats = context.open_store()?.stats(&scope)?;
    let text = match args.format {
        Format::Text => {
            let sections = report::stats::sections(&stats, args.by.unwrap_or(Dimension::Reviewer));
            let rendered: Vec<String> = sections.iter().map(render_section).collect();
            rendered.join("\n")
        }
        Format::Json => report::json(&stats),
        Format::Csv => report::stats::csv(&stats, args.by).map_err(|error| {
            UserError::system("cannot write the CSV", error, "use --format json")
        })?,
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

fn render_section(section: &Section) -> String {
    let mut text = format!("{}\n", section.title);
    if section.has_rows() {
        text += &output::align_columns(&section.table);
    }
    for note in &section.notes {
        text += &format!("{}\n", printable(note));
    }
    text
}
