//! Counts what has become of findings, in one pass over them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use strum::VariantArray;

use super::experience::{ENOUGH_MARKS, Experience};
use crate::model::*;

const BANDS: usize = 5;
const MOST_CAUGHT: usize = 50;
/// A reviewer earns its seat if at least this share of the known bugs would have been missed
/// without it.
const EARNS_A_SEAT: f64 = 0.05;

/// A run, as far as it is counted.
pub struct Sitting {
    pub repository: String,
    /// As 2026-01-31.
    pub day: String,
    pub is_merged: bool,
    pub members: Vec<Member>,
}

/// Who sat on a run or raised a finding, and under which conditions.
#[derive(Default)]
pub struct Member {
    pub reviewer: String,
    pub model: Option<String>,
    pub pack: String,
    pub prompt_version: String,
    pub is_voter: bool,
    pub tokens: u64,
    pub usd: Option<f64>,
}

pub struct Source {
    pub by: Member,
    pub run: RunId,
    pub severity: Severity,
    pub category: String,
    pub path: String,
    pub claim: String,
    /// With the annotation that gave it.
    pub mark: Option<(Mark, i64)>,
    pub fixed: Option<Remedy>,
    pub is_muted: bool,
    pub confidence: Option<f64>,
    /// Who sat on the run, and never read its hunks.
    pub absent: Vec<String>,
}

pub struct Counter<'a> {
    sittings: &'a HashMap<RunId, Sitting>,
    rows: BTreeMap<Key, Figures>,
    pairs: BTreeMap<[String; 2], Pair>,
    judged: Vec<(f64, bool)>,
    caught: Catch,
    days: Vec<String>,
    missed: HashMap<RunId, Vec<Place>>,
}

/// No dimension stands for the whole panel.
type Key = (Option<Dimension>, String);

impl Sitting {
    fn month(&self) -> &str {
        self.day.get(..7).unwrap_or_default()
    }

    fn keys(&self, member: Option<&Member>) -> Vec<Key> {
        let mut keys = vec![
            (None, "panel".into()),
            (Some(Dimension::Repository), self.repository.clone()),
            (Some(Dimension::Period), self.month().into()),
        ];
        if let Some(Member {
            reviewer,
            model,
            pack,
            prompt_version,
            ..
        }) = member
        {
            let model = model.clone().unwrap_or_else(|| format!("({reviewer})"));
            let own = [
                (Dimension::Reviewer, reviewer.clone()),
                (Dimension::Model, model),
                (Dimension::Pack, pack.clone()),
                (Dimension::PromptVersion, prompt_version.clone()),
            ];
            keys.extend(
                own.into_iter()
                    .filter(|(_, name)| !name.is_empty())
                    .map(|(dimension, name)| (Some(dimension), name)),
            );
        }
        keys
    }
}

impl<'a> Counter<'a> {
    /// What was caught is listed from the day `since`.
    pub fn new(sittings: &'a HashMap<RunId, Sitting>, since: &str) -> Self {
        let (rows, pairs, judged, days, missed) = Default::default();
        let mut counter = Self {
            sittings,
            rows,
            pairs,
            judged,
            days,
            missed,
            caught: Catch {
                since: since.into(),
                ..Catch::default()
            },
        };
        for (sitting, member) in sittings
            .values()
            .flat_map(|sitting| sitting.members.iter().map(move |member| (sitting, member)))
        {
            for key in sitting.keys(Some(member)) {
                let row = counter.rows.entry(key).or_default();
                row.cost_usd = match (row.tokens, member.tokens) {
                    (_, 0) => row.cost_usd,
                    (0, _) => member.usd,
                    _ => row.cost_usd.zip(member.usd).map(|(sum, more)| sum + more),
                };
                row.tokens += member.tokens;
            }
        }
        counter
    }

    /// It counts once in each row that any of its sources is in, and so does each mark.
    pub fn finding(&mut self, id: &FindingId, sources: &[Source]) {
        let sittings = self.sittings;
        let Some((first, sitting)) = sources
            .iter()
            .find_map(|source| Some((source, sittings.get(&source.run)?)))
        else {
            return;
        };
        let mut rows = BTreeMap::<Key, BTreeSet<(Mark, i64)>>::new();
        for source in sources {
            let own = [
                (Some(Dimension::Category), source.category.clone()),
                (Some(Dimension::Severity), source.severity.to_string()),
            ];
            sitting
                .keys(Some(&source.by))
                .into_iter()
                .chain(own)
                .for_each(|key| rows.entry(key).or_default().extend(source.mark));
        }
        let marks = || sources.iter().filter_map(|source| Some(source.mark?.0));
        let is_unmarked = marks().next().is_none();
        let is_applied = is_unmarked
            && sources
                .iter()
                .any(|source| source.fixed == Some(Remedy::Applied));
        let is_ignored = is_unmarked
            && sitting.is_merged
            && sources
                .iter()
                .any(|source| source.fixed.is_none() && !source.is_muted);
        for (key, marks) in &rows {
            let with = |holds: fn(Mark) -> bool| {
                marks.iter().filter(|(mark, _)| holds(*mark)).count() as u32
            };
            let (accepted, wrong) = (
                with(Mark::upholds),
                with(|mark| mark == Mark::FalsePositive),
            );
            let row = self.row(key);
            row.dismissed += with(|mark| mark == Mark::Dismiss);
            (row.raised, row.accepted, row.false_positive) = (
                row.raised + 1,
                row.accepted + accepted,
                row.false_positive + wrong,
            );
            (row.applied, row.ignored) = (
                row.applied + u32::from(is_applied),
                row.ignored + u32::from(is_ignored),
            );
            let month = row.trend.entry(sitting.month().into()).or_default();
            *month = Month {
                raised: month.raised + 1,
                accepted: month.accepted + accepted,
                false_positive: month.false_positive + wrong,
            };
        }
        let is_accepted = marks().any(Mark::upholds);
        self.judged.extend(
            first
                .confidence
                .filter(|_| marks().any(|mark| mark != Mark::Dismiss))
                .map(|sure| (sure, is_accepted)),
        );
        let severity = sources
            .iter()
            .map(|source| source.severity)
            .max()
            .unwrap_or(first.severity);
        if (is_accepted || is_applied) && severity.is_serious()
            || marks().any(|mark| mark == Mark::CausedBug)
        {
            let raisers: BTreeSet<&str> =
                sources.iter().map(|source| &*source.by.reviewer).collect();
            let present = sitting.members.iter().filter(|member| {
                !sources
                    .iter()
                    .any(|it| it.absent.contains(&member.reviewer))
            });
            self.bug(
                sitting,
                present.collect(),
                &raisers,
                rows.into_keys().collect(),
            );
            if sitting.day >= self.caught.since {
                let (repository, reviewers) = (
                    sitting.repository.clone(),
                    raisers.into_iter().map(String::from).collect(),
                );
                self.caught.findings.push(CaughtBug {
                    id: id.clone(),
                    severity,
                    repository,
                    path: first.path.clone(),
                    claim: first.claim.clone(),
                    reviewers,
                });
                self.days.push(sitting.day.clone());
            }
        }
    }

    pub fn miss(&mut self, miss: &Miss) {
        let Some(sitting) = self.sittings.get(&miss.run) else {
            return;
        };
        // A comment and a fix may both tell of one bug.
        let places = self.missed.entry(miss.run.clone()).or_default();
        if places
            .iter()
            .any(|place| place.distance(&miss.place) == Some(0))
        {
            return;
        }
        places.push(miss.place.clone());
        let cleared = sitting.members.iter().filter(|member| {
            miss.cleared_by
                .iter()
                .any(|name| name.as_str() == member.reviewer)
        });
        self.bug(
            sitting,
            cleared.collect(),
            &BTreeSet::new(),
            BTreeSet::new(),
        );
        self.caught.missed += u32::from(sitting.day >= self.caught.since);
    }

    /// `present` had the chance to raise it. It was caught in the rows `credited`.
    fn bug(
        &mut self,
        sitting: &Sitting,
        present: Vec<&Member>,
        raisers: &BTreeSet<&str>,
        credited: BTreeSet<Key>,
    ) {
        let keys = present
            .iter()
            .flat_map(|member| sitting.keys(Some(member)))
            .chain(sitting.keys(None));
        for key in keys
            .chain(credited.iter().cloned())
            .collect::<BTreeSet<_>>()
        {
            let (is_caught, row) = (credited.contains(&key), self.row(&key));
            row.known_bugs += 1;
            row.caught += u32::from(is_caught);
            row.caught_alone += u32::from(is_caught && raisers.len() == 1);
        }
        let voters = || {
            present
                .iter()
                .filter(|member| member.is_voter)
                .map(|member| &member.reviewer)
        };
        for names in voters().flat_map(|one| {
            voters()
                .filter(move |other| one < *other)
                .map(move |other| [one.clone(), other.clone()])
        }) {
            let missed = [0, 1].map(|side| u32::from(!raisers.contains(&*names[side])));
            let pair = self.pairs.entry(names).or_default();
            pair.known_bugs += 1;
            pair.missed = [pair.missed[0] + missed[0], pair.missed[1] + missed[1]];
            pair.both_missed += missed[0] * missed[1];
        }
    }

    fn row(&mut self, key: &Key) -> &mut Figures {
        self.rows.entry(key.clone()).or_default()
    }

    pub fn finish(self, experience: &Experience) -> Stats {
        let by = Dimension::VARIANTS[1..]
            .iter()
            .map(|dimension| (*dimension, Vec::new()))
            .collect();
        let mut stats = Stats {
            by,
            calibration: calibration(self.judged),
            caught: self.caught,
            ..Stats::default()
        };
        for ((dimension, name), row) in self.rows {
            let row = completed(
                Figures { name, ..row },
                !matches!(dimension, Some(Dimension::Category | Dimension::Severity)),
            );
            match dimension {
                None => stats.panel = row,
                Some(Dimension::Reviewer) => stats.reviewers.push(row),
                Some(other) => stats.by.entry(other).or_default().push(row),
            }
        }
        let pair = |(reviewers, pair): ([String; 2], Pair)| Pair {
            reviewers,
            by_chance: f64::from(pair.missed[0]) * f64::from(pair.missed[1])
                / f64::from(pair.known_bugs),
            overlap: share(
                pair.both_missed,
                pair.missed[0] + pair.missed[1] - pair.both_missed,
            ),
            too_few: pair.known_bugs < ENOUGH_MARKS,
            ..pair
        };
        stats.pairs = self.pairs.into_iter().map(pair).collect();
        let mut caught: Vec<_> = std::mem::take(&mut stats.caught.findings)
            .into_iter()
            .zip(self.days)
            .collect();
        caught.sort_by(|a, b| (b.0.severity, &b.1).cmp(&(a.0.severity, &a.1)));
        stats.caught.count = caught.len() as u32;
        stats.caught.findings = caught
            .into_iter()
            .take(MOST_CAUGHT)
            .map(|(bug, _)| bug)
            .collect();
        let names: Vec<&str> = stats.reviewers.iter().map(|row| &*row.name).collect();
        let leaders = experience.leaders(&names, &Category::BUILT_IN).into_iter();
        let leaders = leaders
            .map(|(name, category, why)| format!("{name} should lead on {category}: {why}."));
        stats.advice = stats
            .reviewers
            .iter()
            .filter(|row| row.tokens > 0)
            .map(seat_advice)
            .chain(leaders)
            .collect();
        stats
    }
}

fn seat_advice(row: &Figures) -> String {
    let Figures {
        name,
        caught_alone,
        known_bugs,
        ..
    } = row;
    let evidence = format!(
        "it alone caught {caught_alone} of {}, for {} tokens",
        count(*known_bugs as usize, "known bug"),
        rounded(row.tokens)
    );
    // The interval says whether the share could as well lie on the other side.
    match wilson(*caught_alone, *known_bugs).filter(|_| *known_bugs >= ENOUGH_MARKS) {
        Some((low, _)) if low >= EARNS_A_SEAT => format!("{name} earns its seat: {evidence}."),
        Some((_, high)) if high < EARNS_A_SEAT => {
            format!("{name} does not earn its seat: {evidence}.")
        }
        Some(_) if f64::from(*caught_alone) >= EARNS_A_SEAT * f64::from(*known_bugs) => {
            format!("{name} seems to earn its seat: {evidence}.")
        }
        Some(_) => format!("{name} has not earned its seat so far: {evidence}."),
        None => format!("Too few bugs are known to judge {name}: {evidence}."),
    }
}

/// A miss has neither category nor severity, so those rows cannot say what share was caught.
fn completed(row: Figures, knows_misses: bool) -> Figures {
    let sample = row.accepted + row.false_positive;
    let (precision_low, precision_high) = wilson(row.accepted, sample).unzip();
    let per_accepted = |amount: f64| {
        (row.accepted > 0 && row.tokens > 0).then(|| amount / f64::from(row.accepted))
    };
    Figures {
        accepted_share: share(row.accepted, row.raised),
        dismissed_share: share(row.dismissed, row.raised),
        ignored_share: share(row.ignored, row.raised),
        precision: share(row.accepted, sample),
        precision_low,
        precision_high,
        sample,
        too_few: sample < ENOUGH_MARKS,
        caught_share: share(row.caught, row.known_bugs).filter(|_| knows_misses),
        tokens_per_accepted: per_accepted(row.tokens as f64),
        usd_per_accepted: row.cost_usd.and_then(per_accepted),
        ..row
    }
}

fn calibration(judged: Vec<(f64, bool)>) -> Calibration {
    let mut bands = [(0, 0); BANDS];
    for (confidence, is_accepted) in &judged {
        let (sample, accepted) = &mut bands[((confidence * BANDS as f64) as usize).min(BANDS - 1)];
        (*sample, *accepted) = (*sample + 1, *accepted + u32::from(*is_accepted));
    }
    let band = |(nth, (sample, accepted)): (usize, (u32, u32))| {
        Some(Band {
            from: nth as f64 / BANDS as f64,
            to: (nth + 1) as f64 / BANDS as f64,
            sample,
            accepted_share: share(accepted, sample)?,
        })
    };
    let error: f64 = judged
        .iter()
        .map(|(confidence, is_accepted)| (confidence - f64::from(u8::from(*is_accepted))).powi(2))
        .sum();
    let sample = judged.len() as u32;
    Calibration {
        sample,
        too_few: sample < ENOUGH_MARKS,
        brier: (sample > 0).then(|| error / f64::from(sample)),
        auc: ranking_auc(judged),
        bands: bands.into_iter().enumerate().filter_map(band).collect(),
    }
}

fn share(part: u32, whole: u32) -> Option<f64> {
    (whole > 0).then(|| f64::from(part) / f64::from(whole))
}

fn wilson(hits: u32, sample: u32) -> Option<(f64, f64)> {
    const Z: f64 = 1.96;
    let (share, sample) = (share(hits, sample)?, f64::from(sample));
    let (middle, spread) = (
        share + Z * Z / (2.0 * sample),
        Z * (share * (1.0 - share) / sample + (Z / (2.0 * sample)).powi(2)).sqrt(),
    );
    let scale = 1.0 + Z * Z / sample;
    Some((
        ((middle - spread) / scale).max(0.0),
        ((middle + spread) / scale).min(1.0),
    ))
}

pub fn f1(hits: usize, shown: usize, wanted: usize) -> f64 {
    2.0 * hits as f64 / (shown + wanted).max(1) as f64
}

/// The chance that a right one has a higher score than a wrong one. A tie counts half.
pub fn ranking_auc(mut scored: Vec<(f64, bool)>) -> Option<f64> {
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut wins, mut right, mut wrong) = (0.0, 0.0, 0.0);
    for tied in scored.chunk_by(|a, b| a.0 == b.0) {
        let own = tied.iter().filter(|(_, is_right)| *is_right).count() as f64;
        wins += own * (wrong + (tied.len() as f64 - own) / 2.0);
        (right, wrong) = (right + own, wrong + tied.len() as f64 - own);
    }
    (right * wrong > 0.0).then(|| wins / (right * wrong))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_and_auc_have_their_textbook_values() {
        assert_eq!(
            wilson(8, 10)
                .map(|(low, high)| format!("{low:.3} {high:.3}"))
                .unwrap(),
            "0.490 0.943"
        );
        assert_eq!(
            ranking_auc(vec![(0.9, true), (0.5, true), (0.5, false), (0.1, false)]),
            Some(0.875)
        );
    }
}
