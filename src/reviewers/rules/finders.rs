//! The ways in which a rule reads a change.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::view::View;
use crate::config::{Finder, Reach, Rule, Tests};
use crate::model::{Change, FileStatus, Hunk, LineKind, Place, Severity, Side, count};
use crate::redact::{Basis, PLACEHOLDER};
use crate::syntax::Language;

/// A longer line is minified or data. It is still searched for secrets, and by rules for any
/// language.
const LONGEST_CODE_LINE: usize = 1_000;

type Result<T> = std::result::Result<T, regex::Error>;

pub struct Hit {
    pub place: Place,
    pub quote: String,
    /// What stands for `{}` in the rule's claim.
    pub subject: String,
    /// In place of the rule's own.
    pub severity: Option<Severity>,
}

/// A match of one of a rule's checks that touches a changed line.
struct Match {
    lines: Range<usize>,
    name: String,
}

pub struct Search<'a> {
    change: &'a Change,
    rules: &'a [(Arc<Rule>, Reach)],
    is_redacted: bool,
    /// By their text without indentation, how many more lines the change adds than it removes.
    surplus: HashMap<&'a str, i32>,
}

impl<'a> Search<'a> {
    pub fn new(change: &'a Change, rules: &'a [(Arc<Rule>, Reach)], is_redacted: bool) -> Self {
        let lines = || {
            change
                .files
                .iter()
                .flat_map(|file| &file.hunks)
                .flat_map(Hunk::lines)
        };
        let mut surplus: HashMap<&str, i32> = HashMap::new();
        for line in lines().filter(|line| line.kind == LineKind::Removed) {
            *surplus.entry(line.text.trim()).or_default() -= 1;
        }
        for line in lines().filter(|line| line.kind == LineKind::Added) {
            surplus
                .entry(line.text.trim())
                .and_modify(|surplus| *surplus += 1);
        }
        Self {
            change,
            rules,
            is_redacted,
            surplus,
        }
    }

    pub fn hits(&self, rule: &Rule) -> Result<Vec<Hit>> {
        match rule.finds {
            Finder::Added => self.added(rule),
            Finder::Removed => self.removed(rule),
            Finder::Fewer => self.fewer(rule),
            Finder::Syntax => Ok(super::soundness::broken_files(self.change)),
            Finder::Secret => Ok(self
                .views(rule, Side::New)
                .flat_map(|view| self.secrets(&view))
                .collect()),
        }
    }

    fn views(&self, rule: &'a Rule, side: Side) -> impl Iterator<Item = View<'a>> {
        let speaks = |language| {
            rule.checks
                .iter()
                .any(|check| check.languages.is_empty() || check.languages.contains(&language))
        };
        let files =
            self.change.files.iter().filter(move |file| {
                rule.finds == Finder::Secret || speaks(Language::of(&file.path))
            });
        let views = files.flat_map(move |file| {
            file.text_hunks()
                .map(move |hunk| View::new(file, hunk, side))
        });
        views.filter(|view| {
            rule.tests == Tests::Include || view.is_test() == (rule.tests == Tests::Only)
        })
    }

    fn added(&self, rule: &Rule) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        for view in self.views(rule, Side::New) {
            let found = matches(rule, &view)?;
            if found.is_empty() {
                continue;
            }
            // An edit beside a fault that was there before does not introduce it.
            let before = matches(rule, &View::new(view.file, view.hunk, Side::Old))?;
            let is_moved = |line: usize| {
                self.surplus
                    .get(view.text_of(line..line + 1).trim())
                    .is_some_and(|more| *more <= 0)
            };
            let is_new = |found: &&Match| {
                found
                    .lines
                    .clone()
                    .any(|line| view.is_changed(line) && !is_moved(line))
            };
            let new = found
                .iter()
                .filter(|_| found.len() > before.len())
                .filter(is_new);
            hits.extend(new.map(|found| hit(&view, found.lines.clone(), &found.name)));
        }
        Ok(hits)
    }

    fn removed(&self, rule: &Rule) -> Result<Vec<Hit>> {
        let (mut arrived, mut hits) = (HashSet::new(), Vec::new());
        for view in self.views(rule, Side::New) {
            arrived.extend(matches(rule, &view)?.into_iter().map(|found| found.name));
        }
        let balance = self.balance(rule, &HashSet::new())?;
        for view in self
            .views(rule, Side::Old)
            .filter(|view| balance.has_lost(view))
        {
            let gone: Vec<Match> = matches(rule, &view)?
                .into_iter()
                .filter(|found| !arrived.contains(&found.name))
                .collect();
            if let Some((first, others)) = gone.split_first() {
                let more = if others.is_empty() {
                    String::new()
                } else {
                    format!(" and {} more", others.len())
                };
                hits.push(hit(
                    &view,
                    first.lines.clone(),
                    &format!("`{}`{more}", first.name),
                ));
            }
        }
        // A file that goes is one event, however many hunks it has.
        let is_deleted = |path: &str| {
            self.change
                .files
                .iter()
                .any(|file| file.path == path && file.status == FileStatus::Deleted)
        };
        hits.dedup_by(|next, first| {
            next.place.path == first.place.path && is_deleted(&first.place.path)
        });
        Ok(hits)
    }

    fn fewer(&self, rule: &Rule) -> Result<Vec<Hit>> {
        let mut explained = HashSet::new();
        if let Some((other, _)) = self
            .rules
            .iter()
            .find(|(other, _)| Some(&other.id) == rule.apart_from.as_ref())
        {
            let balance = self.balance(other, &HashSet::new())?;
            explained.extend(
                balance
                    .by_hunk
                    .into_iter()
                    .filter(|(_, change)| *change < 0)
                    .map(|(hunk, _)| hunk),
            );
        }
        let (balance, mut hits) = (self.balance(rule, &explained)?, Vec::new());
        for view in self
            .views(rule, Side::Old)
            .filter(|view| balance.has_lost(view) && view.file.status != FileStatus::Deleted)
        {
            let is_gone = |found: &Match| {
                self.surplus
                    .get(view.text_of(found.lines.clone()).trim())
                    .is_none_or(|more| *more < 0)
            };
            let lost = balance.by_hunk[&view.hunk.id].unsigned_abs() as usize;
            hits.extend(
                matches(rule, &view)?
                    .into_iter()
                    .find(is_gone)
                    .map(|first| hit(&view, first.lines, &count(lost, "line"))),
            );
        }
        Ok(hits)
    }

    /// How many matches the change gains or loses, outside the hunks `apart`.
    fn balance(&self, rule: &Rule, apart: &HashSet<crate::model::HunkId>) -> Result<Balance<'a>> {
        let mut balance = Balance::default();
        for file in &self.change.files {
            for (hunk, (side, sign)) in file
                .text_hunks()
                .flat_map(|hunk| [(hunk, (Side::Old, -1)), (hunk, (Side::New, 1))])
            {
                let view = View::new(file, hunk, side);
                if !apart.contains(&hunk.id) && (rule.tests != Tests::Only || view.is_test()) {
                    let change = sign * matches(rule, &view)?.len() as i32;
                    *balance.by_hunk.entry(hunk.id).or_default() += change;
                    *balance.by_file.entry(&file.path).or_default() += change;
                    balance.whole += change;
                }
            }
        }
        Ok(balance)
    }

    fn secrets(&self, view: &View) -> Vec<Hit> {
        let is_sample_ground = view.is_test() || view.language == Language::Prose;
        let mut found = Vec::new();
        for secret in view.secrets().iter().filter(|secret| secret.is_plausible) {
            let is_guess = secret.basis != Basis::Format;
            if !(is_guess && is_sample_ground) {
                found.push((secret.range.clone(), secret.name, is_guess));
            }
        }
        if self.is_redacted {
            for (at, _) in view.text.match_indices(PLACEHOLDER) {
                let place = view.place(view.lines_of(at..at + 1));
                if !self
                    .change
                    .info
                    .random_strings
                    .iter()
                    .any(|random| random.distance(&place) == Some(0))
                {
                    found.push((at..at + 1, "a redacted secret", true));
                }
            }
        }
        let to_hit = |(range, name, is_guess): (Range<usize>, &str, bool)| {
            let line = view.lines_of(range).find(|line| view.is_changed(*line))?;
            let severity = (is_guess || view.is_test()).then_some(Severity::Warning);
            Some(Hit {
                severity,
                ..hit(view, line..line + 1, name)
            })
        };
        found.into_iter().filter_map(to_hit).collect()
    }
}

#[derive(Default)]
struct Balance<'a> {
    by_hunk: HashMap<crate::model::HunkId, i32>,
    by_file: HashMap<&'a str, i32>,
    whole: i32,
}

impl Balance<'_> {
    /// A loss that is made up for elsewhere is a move or a rewrite.
    fn has_lost(&self, view: &View) -> bool {
        let is_loss = |change: Option<&i32>| change.is_some_and(|change| *change < 0);
        self.whole < 0
            && is_loss(self.by_file.get(view.file.path.as_str()))
            && is_loss(self.by_hunk.get(&view.hunk.id))
    }
}

fn matches(rule: &Rule, view: &View) -> Result<Vec<Match>> {
    let mut matches = Vec::new();
    for check in rule
        .checks
        .iter()
        .filter(|check| check.languages.is_empty() || check.languages.contains(&view.language))
    {
        let pattern = check.pattern.regex()?;
        let [unless, unless_near] = [&check.unless, &check.unless_near]
            .map(|it| it.as_ref().map(|it| it.regex()).transpose());
        let (unless, unless_near) = (unless?, unless_near?);
        if !pattern.is_match(&view.text)
            || unless_near.is_some_and(|excuse| excuse.is_match(&view.text))
        {
            continue;
        }
        for found in pattern.captures_iter(&view.text) {
            let whole = found.get_match();
            let start = whole.end() - whole.as_str().trim_start_matches([' ', '\t']).len();
            let lines = view.lines_of(start..whole.end());
            let text = view.text_of(lines.clone());
            let region = || {
                view.language
                    .region_after(&view.text[view.start_of(lines.start).min(start)..start])
            };
            if lines.clone().any(|line| view.is_changed(line))
                && (check.languages.is_empty() || text.len() < LONGEST_CODE_LINE * lines.len())
                && (check.within.is_empty() || check.within.contains(&region()))
                && !unless.is_some_and(|excuse| excuse.is_match(text))
            {
                let name = found
                    .iter()
                    .skip(1)
                    .flatten()
                    .next()
                    .map_or("", |name| name.as_str())
                    .to_owned();
                matches.push(Match { lines, name });
            }
        }
    }
    matches.sort_by_key(|found| found.lines.start);
    Ok(matches)
}

fn hit(view: &View, lines: Range<usize>, subject: &str) -> Hit {
    let quote = view.text_of(lines.clone()).trim();
    // A secret may be known only by the lines around it, which a quote lacks.
    let bytes = view.start_of(lines.start)..view.start_of(lines.end);
    let has_secret = || {
        view.secrets()
            .iter()
            .any(|it| it.range.start < bytes.end && bytes.start < it.range.end)
    };
    let quote = if quote.len() < LONGEST_CODE_LINE && !has_secret() {
        quote
    } else {
        ""
    };
    Hit {
        quote: quote.to_owned(),
        place: view.place(lines),
        subject: subject.to_owned(),
        severity: None,
    }
}
