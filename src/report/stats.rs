//! The statistics as tables with bars, for a terminal and the cockpit alike, and as CSV.

use serde_json::{Map, Value};
use strum::VariantArray;

use crate::model::{
    Dimension, Stats, StatsRow, abbreviate_number, format_dollars, one_line, pluralize, printable,
};

const BAR_WIDTH: usize = 8;
const TREND_MONTHS: usize = 6;
const TREND_LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MAX_CAUGHT_BUGS_LISTED: usize = 10;
const FINDINGS_LEGEND: &str =
    "IGNORED: neither marked nor fixed before the merge. TREND: precision in each recent month.";
const OVERLAP_LEGEND: &str = "OVERLAP: of the bugs that either missed, the share that both missed.";

/// A titled table, and the lines below it.
pub struct Section {
    pub title: String,
    /// The first row names the columns.
    pub table: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl Section {
    /// Whether the table has more than the names of its columns.
    pub fn has_rows(&self) -> bool {
        self.table.len() > 1
    }
}

/// Returns the sections that are not empty. `dimension` selects the rows of the first three.
pub fn sections(stats: &Stats, dimension: Dimension) -> Vec<Section> {
    if stats.reviewers.is_empty() {
        let note =
            "No saved review matches. Review a change and mark its findings to get statistics.";
        return vec![Section {
            title: "No statistics".into(),
            table: Vec::new(),
            notes: vec![note.into()],
        }];
    }
    let rows = stats.rows(dimension);
    let name = dimension.to_string().replace('-', " ");
    let mut sections = vec![
        findings_section(stats, rows, &name),
        proof_section(stats, rows, &name),
        known_bugs_section(stats, rows, &name),
        overlap_section(stats),
        calibration_section(stats),
        caught_section(stats),
    ];
    sections.retain(|section| section.has_rows() || !section.notes.is_empty());
    sections
}

fn findings_section(stats: &Stats, rows: &[StatsRow], name: &str) -> Section {
    let months: Vec<&String> = stats.panel.trend.keys().collect();
    let recent_months = &months[months.len().saturating_sub(TREND_MONTHS)..];
    let header = [
        name,
        "findings",
        "precision",
        "",
        "95% interval",
        "trend",
        "accepted",
        "dismissed",
        "ignored",
        "applied",
    ];
    let mut notes = vec![FINDINGS_LEGEND.to_owned()];
    if rows.iter().any(|row| row.too_few && row.sample > 0) {
        notes.push(
            "\"Too few\" means that under ten findings were accepted or marked false positive."
                .into(),
        );
    }
    Section {
        title: format!("Findings, by {name}"),
        table: table(
            header,
            rows.iter().map(|row| findings_row(row, recent_months)),
        ),
        notes,
    }
}

fn findings_row(row: &StatsRow, months: &[&String]) -> [String; 10] {
    let precision = match row.precision {
        Some(_) => format!("{} of {}", percent(row.precision), row.sample),
        None => "no marks".into(),
    };
    let interval = match row.precision_low.zip(row.precision_high) {
        Some(_) if row.too_few => "too few".into(),
        Some((low, high)) => percent_range(low, high),
        None => String::new(),
    };
    [
        row.name.clone(),
        row.raised.to_string(),
        bar(row.precision),
        precision,
        interval,
        months.iter().map(|month| trend_level(row, month)).collect(),
        percent(row.accepted_share),
        percent(row.dismissed_share),
        percent(row.ignored_share),
        row.applied.to_string(),
    ]
}

/// The precision in one month as the height of a block, or a dot if nothing was marked then.
fn trend_level(row: &StatsRow, month: &str) -> char {
    let Some(marks) = row.trend.get(month) else {
        return '·';
    };
    let marked = marks.accepted + marks.false_positive;
    // Scale the accepted share to an index into `TREND_LEVELS`, whose last index is 7.
    match (7 * marks.accepted).checked_div(marked) {
        Some(level) => TREND_LEVELS[level as usize],
        None => '·',
    }
}

/// What running code has shown about the findings. Empty until a reproduction has been asked for.
fn proof_section(stats: &Stats, rows: &[StatsRow], name: &str) -> Section {
    let header = [
        name,
        "reproduced",
        "",
        "pre-existing",
        "not reproduced",
        "inconclusive",
    ];
    let shown = if stats.panel.tested > 0 { rows } else { &[] };
    Section {
        title: format!("Findings that were tested, by {name}"),
        table: table(header, shown.iter().map(proof_row)),
        notes: Vec::new(),
    }
}

fn proof_row(row: &StatsRow) -> [String; 6] {
    let share = f64::from(row.reproduced) / f64::from(row.tested.max(1));
    let inconclusive = row.tested - row.reproduced - row.pre_existing - row.not_reproduced;
    [
        row.name.clone(),
        bar(Some(share)),
        format!("{} of {}", row.reproduced, row.tested),
        row.pre_existing.to_string(),
        row.not_reproduced.to_string(),
        inconclusive.to_string(),
    ]
}

fn known_bugs_section(stats: &Stats, rows: &[StatsRow], name: &str) -> Section {
    let header = [
        name,
        "caught",
        "",
        "caught alone",
        "tokens",
        "per accepted finding",
    ];
    Section {
        title: format!("Known bugs, by {name}"),
        table: table(header, rows.iter().map(known_bugs_row)),
        notes: stats.advice.clone(),
    }
}

fn known_bugs_row(row: &StatsRow) -> [String; 6] {
    let caught = match row.caught_share {
        Some(_) => format!("{} of {}", row.caught, row.known_bugs),
        None => row.caught.to_string(),
    };
    let tokens = if row.tokens > 0 {
        abbreviate_number(row.tokens)
    } else {
        String::new()
    };
    let mut cost_per_accepted = Vec::new();
    if let Some(usd) = row.usd_per_accepted {
        cost_per_accepted.push(format_dollars(usd));
    }
    if let Some(tokens) = row.tokens_per_accepted {
        cost_per_accepted.push(format!("{} tokens", abbreviate_number(tokens as u64)));
    }
    [
        row.name.clone(),
        bar(row.caught_share),
        caught,
        row.caught_alone.to_string(),
        tokens,
        cost_per_accepted.join(", "),
    ]
}

/// For each pair of reviewers, how often both have missed the same bug.
fn overlap_section(stats: &Stats) -> Section {
    let rows = stats.pairs.iter().map(|pair| {
        let overlap = if pair.too_few {
            "too few".into()
        } else {
            percent(pair.overlap)
        };
        [
            pair.reviewers.join(" and "),
            bar(pair.overlap),
            overlap,
            format!("{} of {}", pair.both_missed, pair.known_bugs),
            format!("{:.1}", pair.by_chance),
        ]
    });
    let mut notes = Vec::new();
    if !stats.pairs.is_empty() {
        notes.push(OVERLAP_LEGEND.to_owned());
    }
    Section {
        title: "Bugs that two reviewers both missed".into(),
        table: table(
            ["pair", "overlap", "", "both missed", "expected by chance"],
            rows,
        ),
        notes,
    }
}

fn calibration_section(stats: &Stats) -> Section {
    let calibration = &stats.calibration;
    let rows = calibration.bands.iter().map(|band| {
        let share = Some(band.accepted_share);
        [
            percent_range(band.from, band.to),
            bar(share),
            format!("{} of {}", percent(share), band.sample),
        ]
    });
    let mut notes = Vec::new();
    if calibration.too_few {
        let marks = pluralize(calibration.sample as usize, "mark");
        notes.push(format!("Too few marks to tell: only {marks} so far."));
    } else if calibration.auc.is_some() {
        notes.push(format!(
            "An accepted finding had more confidence than a false positive {} of the time. \
             Guessing would give 50%.",
            percent(calibration.auc)
        ));
    }
    Section {
        title: "Does confidence predict acceptance?".into(),
        table: table(["confidence", "accepted", ""], rows),
        notes,
    }
}

fn caught_section(stats: &Stats) -> Section {
    let caught = &stats.caught;
    let mut notes = vec![format!(
        "{} caught, and {} known to be missed.",
        pluralize(caught.count as usize, "bug"),
        caught.missed
    )];
    for bug in caught.findings.iter().take(MAX_CAUGHT_BUGS_LISTED) {
        notes.push(format!(
            "{} in {}: {} ({}, {})",
            bug.severity,
            bug.path,
            one_line(&bug.claim, 160),
            bug.reviewers.join(", "),
            bug.id
        ));
    }
    Section {
        title: format!("Since {}", caught.since),
        table: Vec::new(),
        notes,
    }
}

fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> Vec<Vec<String>> {
    let mut table = vec![Vec::from(header.map(str::to_uppercase))];
    table.extend(rows.map(Vec::from));
    table
}

fn percent(share: Option<f64>) -> String {
    match share {
        Some(share) => format!("{:.0}%", 100.0 * share),
        None => String::new(),
    }
}

fn percent_range(low: f64, high: f64) -> String {
    format!("{:.0}–{:.0}%", 100.0 * low, 100.0 * high)
}

fn bar(share: Option<f64>) -> String {
    let Some(share) = share else {
        return String::new();
    };
    let filled = ((share * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled)
}

/// The rows of the dimension `only`, or of every dimension, as CSV.
pub fn csv(stats: &Stats, only: Option<Dimension>) -> Result<String, csv::Error> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut header = vec!["dimension".to_owned(), "name".to_owned()];
    header.extend(csv_figures(&stats.panel).keys().cloned());
    writer.write_record(header)?;
    for &dimension in Dimension::VARIANTS {
        if only.is_some_and(|only| only != dimension) {
            continue;
        }
        for row in stats.rows(dimension) {
            let mut record = vec![dimension.to_string(), spreadsheet_text(&row.name)];
            for value in csv_figures(row).values() {
                record.push(if value.is_null() {
                    String::new()
                } else {
                    value.to_string()
                });
            }
            writer.write_record(record)?;
        }
    }
    let bytes = writer
        .into_inner()
        .map_err(csv::IntoInnerError::into_error)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The figures of a row that get a column, under their names in the JSON.
fn csv_figures(row: &StatsRow) -> Map<String, Value> {
    let Value::Object(mut fields) = serde_json::json!(row) else {
        return Map::new();
    };
    fields.retain(|name, _| name != "trend" && name != "name");
    fields
}

/// Prefixes an apostrophe to a cell that a spreadsheet would read as a formula, a number or a date,
/// such as `=SUM(A1)` or `2026-01`.
fn spreadsheet_text(cell: &str) -> String {
    const FORMULA_PREFIXES: &str = "=+-@";
    let cell = printable(cell);
    let needs_apostrophe = cell
        .trim_start()
        .starts_with(|c: char| FORMULA_PREFIXES.contains(c) || c.is_ascii_digit());
    if needs_apostrophe {
        format!("'{cell}")
    } else {
        cell.into_owned()
    }
}
