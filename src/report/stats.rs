//! The statistics as tables with bars, for a terminal and the cockpit alike, and as CSV.

use serde_json::Value;
use strum::VariantArray;

use crate::model::{Dimension, Figures, Stats, count, dollars, one_line, rounded};

const BAR: usize = 8;
const MONTHS: usize = 6;
const MOST_CAUGHT: usize = 10;

pub struct Section {
    pub title: String,
    /// The first row names the columns.
    pub table: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

pub fn sections(stats: &Stats, dimension: Dimension) -> Vec<Section> {
    if stats.reviewers.is_empty() {
        let notes = vec![
            "There is no such review. The figures come from the marks that you give findings."
                .into(),
        ];
        return vec![Section {
            title: "Nothing to count".into(),
            table: Vec::new(),
            notes,
        }];
    }
    let (rows, name) = (
        stats.rows(dimension),
        dimension.to_string().replace('-', " "),
    );
    let months: Vec<&String> = stats.panel.trend.keys().rev().take(MONTHS).rev().collect();
    let is_any_thin = rows.iter().any(|row| row.too_few && row.sample > 0);
    let marks = Section {
        title: format!("Findings, by {name}"),
        table: table(
            [
                &name,
                "raised",
                "precision",
                "",
                "95% interval",
                "trend",
                "accepted",
                "dismissed",
                "ignored",
                "applied",
            ],
            rows.iter().map(|row| marks(row, &months)),
        ),
        notes: Vec::from_iter(is_any_thin.then(|| {
            "Fewer than ten findings accepted or marked false are too few to go by.".into()
        })),
    };
    let bugs = Section {
        title: format!("Known bugs, by {name}"),
        table: table(
            [
                &name,
                "caught",
                "",
                "alone",
                "tokens",
                "per accepted finding",
            ],
            rows.iter().map(bugs),
        ),
        notes: stats.advice.clone(),
    };
    [marks, bugs, pairs(stats), calibration(stats), caught(stats)]
        .into_iter()
        .filter(|it| it.table.len() > 1 || !it.notes.is_empty())
        .collect()
}

fn marks(row: &Figures, months: &[&String]) -> [String; 10] {
    let interval = match row.precision_low.zip(row.precision_high) {
        Some(_) if row.too_few => "too few".into(),
        interval => interval
            .map(|(low, high)| format!("{:.0}–{:.0}%", 100.0 * low, 100.0 * high))
            .unwrap_or_default(),
    };
    let level = |month: &&String| match row
        .trend
        .get(*month)
        .filter(|own| own.accepted + own.false_positive > 0)
    {
        Some(own) => ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
            [(7 * own.accepted / (own.accepted + own.false_positive)) as usize],
        None => '·',
    };
    [
        row.name.clone(),
        row.raised.to_string(),
        bar(row.precision),
        row.precision.map_or("no marks".into(), |_| {
            format!("{} of {}", percent(row.precision), row.sample)
        }),
        interval,
        months.iter().map(level).collect(),
        percent(row.accepted_share),
        percent(row.dismissed_share),
        percent(row.ignored_share),
        row.applied.to_string(),
    ]
}

fn bugs(row: &Figures) -> [String; 6] {
    let tokens = row
        .tokens_per_accepted
        .map(|tokens| format!("{} tokens", rounded(tokens as u64)));
    [
        row.name.clone(),
        bar(row.caught_share),
        row.caught_share.map_or(row.caught.to_string(), |_| {
            format!("{} of {}", row.caught, row.known_bugs)
        }),
        row.caught_alone.to_string(),
        Some(row.tokens)
            .filter(|tokens| *tokens > 0)
            .map(rounded)
            .unwrap_or_default(),
        [row.usd_per_accepted.map(dollars), tokens]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "),
    ]
}

fn pairs(stats: &Stats) -> Section {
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
    Section {
        title: "Where the holes line up".into(),
        table: table(["pair", "overlap", "", "both missed", "by chance"], rows),
        notes: Vec::new(),
    }
}

fn calibration(stats: &Stats) -> Section {
    let own = &stats.calibration;
    let rows = own.bands.iter().map(|band| {
        let share = Some(band.accepted_share);
        [
            format!("{:.0}–{:.0}%", 100.0 * band.from, 100.0 * band.to),
            bar(share),
            format!("{} of {}", percent(share), band.sample),
        ]
    });
    let note = match own.auc {
        _ if own.too_few => Some(format!(
            "Too few to tell: {}.",
            count(own.sample as usize, "mark")
        )),
        auc => auc.map(|_| {
            format!(
                "An accepted finding outranked a false positive in {} of pairs; chance gives 50%.",
                percent(auc)
            )
        }),
    };
    Section {
        title: "Does confidence predict acceptance?".into(),
        table: table(["confidence", "accepted", ""], rows),
        notes: Vec::from_iter(note),
    }
}

fn caught(stats: &Stats) -> Section {
    let own = &stats.caught;
    let lines = own.findings.iter().take(MOST_CAUGHT).map(|bug| {
        format!(
            "{} in {}: {} ({}, {})",
            bug.severity,
            bug.path,
            one_line(&bug.claim, 160),
            bug.reviewers.join(", "),
            bug.id
        )
    });
    let summary = format!(
        "{} caught, and {} known to be missed.",
        count(own.count as usize, "bug"),
        own.missed
    );
    Section {
        title: format!("Since {}", own.since),
        table: Vec::new(),
        notes: std::iter::once(summary).chain(lines).collect(),
    }
}

fn table<const COLUMNS: usize>(
    names: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> Vec<Vec<String>> {
    std::iter::once(names.map(str::to_uppercase))
        .chain(rows)
        .map(Vec::from)
        .collect()
}

fn percent(share: Option<f64>) -> String {
    share
        .map(|share| format!("{:.0}%", 100.0 * share))
        .unwrap_or_default()
}

fn bar(share: Option<f64>) -> String {
    let full = share.map(|share| ((share * BAR as f64).round() as usize).min(BAR));
    full.map(|full| "█".repeat(full) + &"░".repeat(BAR - full))
        .unwrap_or_default()
}

/// A row for each name in `only`, or in every dimension.
pub fn csv(stats: &Stats, only: Option<Dimension>) -> Result<String, csv::Error> {
    let fields = |row: &Figures| {
        let Value::Object(mut fields) = serde_json::json!(row) else {
            return Default::default();
        };
        fields.retain(|name, _| name != "trend" && name != "name");
        fields
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(
        ["dimension".into(), "name".into()]
            .into_iter()
            .chain(fields(&stats.panel).into_iter().map(|(name, _)| name)),
    )?;
    for dimension in Dimension::VARIANTS
        .iter()
        .filter(|dimension| only.is_none_or(|only| only == **dimension))
    {
        for row in stats.rows(*dimension) {
            let figures = fields(row).into_iter().map(|(_, value)| {
                if value.is_null() {
                    String::new()
                } else {
                    value.to_string()
                }
            });
            writer.write_record(
                [dimension.to_string(), as_text(&row.name)]
                    .into_iter()
                    .chain(figures),
            )?;
        }
    }
    Ok(String::from_utf8_lossy(
        &writer
            .into_inner()
            .map_err(csv::IntoInnerError::into_error)?,
    )
    .into_owned())
}

/// A spreadsheet would take these for a formula, a number or a date. An apostrophe keeps them text.
fn as_text(cell: &str) -> String {
    let cell = crate::model::printable(cell);
    let is_taken_for_more = cell
        .trim_start()
        .starts_with(|c: char| "=+-@".contains(c) || c.is_ascii_digit());
    if is_taken_for_more {
        format!("'{cell}")
    } else {
        cell.into_owned()
    }
}
