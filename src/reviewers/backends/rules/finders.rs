//! The ways in which a rule reads a change. There is one for each value of a rule's `finds`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::hit::Hit;
use super::hunk_side::HunkSide;
use super::syntax_errors;
use crate::config::{FileFilter, Finder, Rule, Tests};
use crate::model::{
    CellKind, Change, FileStatus, Hunk, HunkId, LineKind, Severity, Side, pluralize,
};
use crate::redact::{Basis, PLACEHOLDER};
use crate::syntax::Language;

/// Lines this long are assumed to be minified code or data. Language-specific checks skip them, but
/// they are still searched for secrets and by language-independent checks.
const MAX_CODE_LINE_BYTES: usize = 1_000;

type Result<T> = std::result::Result<T, regex::Error>;

/// A match of one of a rule's checks that touches a changed line.
struct Match {
    lines: Range<usize>,
    /// The first group that the pattern captured, or an empty string.
    name: String,
}

pub struct Search<'a> {
    change: &'a Change,
    rules: &'a [(Arc<Rule>, FileFilter)],
    is_redacted: bool,
    /// Maps each removed line's trimmed text to the number of times it is added, minus the number
    /// of times it is removed. Used to recognize moved lines.
    net_additions: HashMap<&'a str, i32>,
}

impl<'a> Search<'a> {
    pub fn new(
        change: &'a Change,
        rules: &'a [(Arc<Rule>, FileFilter)],
        is_redacted: bool,
    ) -> Self {
        let lines = || {
            change
                .files
                .iter()
                .flat_map(|file| &file.hunks)
                .flat_map(Hunk::lines)
        };
        let mut net_additions: HashMap<&str, i32> = HashMap::new();
        for line in lines().filter(|line| line.kind == LineKind::Removed) {
            *net_additions.entry(line.text.trim()).or_default() -= 1;
        }
        for line in lines().filter(|line| line.kind == LineKind::Added) {
            if let Some(net) = net_additions.get_mut(line.text.trim()) {
                *net += 1;
            }
        }
        Self {
            change,
            rules,
            is_redacted,
            net_additions,
        }
    }

    pub fn hits(&self, rule: &Rule) -> Result<Vec<Hit>> {
        match rule.finds {
            Finder::Added => self.find_added(rule),
            Finder::Removed => self.find_removed(rule),
            Finder::Fewer => self.find_fewer(rule),
            Finder::Syntax => Ok(syntax_errors::broken_files(self.change)),
            Finder::Secret => {
                let sides = self.hunk_sides(rule, Side::New);
                Ok(sides.flat_map(|side| self.find_secrets(&side)).collect())
            }
        }
    }

    /// One side of each hunk that the rule applies to.
    fn hunk_sides(&self, rule: &'a Rule, side: Side) -> impl Iterator<Item = HunkSide<'a>> {
        let has_check_for = |language| {
            rule.checks
                .iter()
                .any(|check| applies_to(&check.languages, language))
        };
        self.change
            .files
            .iter()
            .filter(move |file| {
                rule.finds == Finder::Secret || has_check_for(Language::of(&file.path))
            })
            .flat_map(move |file| {
                file.text_hunks()
                    .map(move |hunk| HunkSide::new(file, hunk, side))
            })
            .filter(|side| {
                rule.tests == Tests::Include || side.is_test() == (rule.tests == Tests::Only)
            })
    }

    /// Finds the matches that the change introduces.
    fn find_added(&self, rule: &Rule) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        for new_side in self.hunk_sides(rule, Side::New) {
            let new_matches = matches(rule, &new_side)?;
            if new_matches.is_empty() {
                continue;
            }
            // An edit beside a problem that was there before does not introduce it.
            let old_side = HunkSide::new(new_side.file, new_side.hunk, Side::Old);
            if new_matches.len() <= matches(rule, &old_side)?.len() {
                continue;
            }
            for found in new_matches {
                let is_new = |line| new_side.is_changed(line) && !self.is_moved(&new_side, line);
                if found.lines.clone().any(is_new) {
                    hits.push(hit_at(&new_side, found.lines, &found.name));
                }
            }
        }
        Ok(hits)
    }

    /// Whether the change removes this added line at least as often as it adds it.
    fn is_moved(&self, side: &HunkSide, line: usize) -> bool {
        let text = side.text_of(line..line + 1).trim();
        self.net_additions.get(text).is_some_and(|net| *net <= 0)
    }

    /// Finds the named things, such as tests, that the change removes and adds nowhere else.
    fn find_removed(&self, rule: &Rule) -> Result<Vec<Hit>> {
        let mut added_names = HashSet::new();
        for side in self.hunk_sides(rule, Side::New) {
            added_names.extend(matches(rule, &side)?.into_iter().map(|found| found.name));
        }
        let net_matches = self.count_matches(rule, &HashSet::new())?;
        let mut hits = Vec::new();
        for side in self.hunk_sides(rule, Side::Old) {
            if !net_matches.has_loss_in(&side) {
                continue;
            }
            let mut removed = matches(rule, &side)?;
            removed.retain(|found| !added_names.contains(&found.name));
            if let Some((first, others)) = removed.split_first() {
                let mut subject = format!("`{}`", first.name);
                if !others.is_empty() {
                    subject += &format!(" and {} more", others.len());
                }
                hits.push(hit_at(&side, first.lines.clone(), &subject));
            }
        }
        // A deleted file is one hit, however many hunks it has.
        hits.dedup_by(|next, first| {
            next.place.path == first.place.path && self.is_deleted(&first.place.path)
        });
        Ok(hits)
    }

    fn is_deleted(&self, path: &str) -> bool {
        let mut files = self.change.files.iter();
        files.any(|file| file.path == path && file.status == FileStatus::Deleted)
    }

    /// Finds the hunks that are left with fewer matches, such as assertions, than they had.
    fn find_fewer(&self, rule: &Rule) -> Result<Vec<Hit>> {
        let net_matches = self.count_matches(rule, &self.hunks_left_to_other_rule(rule)?)?;
        let mut hits = Vec::new();
        for side in self.hunk_sides(rule, Side::Old) {
            if !net_matches.has_loss_in(&side) || side.file.status == FileStatus::Deleted {
                continue;
            }
            let is_gone = |found: &Match| {
                let text = side.text_of(found.lines.clone()).trim();
                self.net_additions.get(text).is_none_or(|net| *net < 0)
            };
            if let Some(first) = matches(rule, &side)?.into_iter().find(is_gone) {
                let lost = net_matches.by_hunk[&side.hunk.id].unsigned_abs() as usize;
                hits.push(hit_at(&side, first.lines, &pluralize(lost, "line")));
            }
        }
        Ok(hits)
    }

    /// Returns the hunks that lose matches of the `apart_from` rule, which reports them instead.
    fn hunks_left_to_other_rule(&self, rule: &Rule) -> Result<HashSet<HunkId>> {
        let mut rules = self.rules.iter();
        let Some((other, _)) = rules.find(|(other, _)| Some(&other.id) == rule.apart_from.as_ref())
        else {
            return Ok(HashSet::new());
        };
        let mut by_hunk = self.count_matches(other, &HashSet::new())?.by_hunk;
        by_hunk.retain(|_, net| *net < 0);
        Ok(by_hunk.into_keys().collect())
    }

    /// How many matches the change gains or loses, outside the hunks in `skipped`.
    fn count_matches(&self, rule: &Rule, skipped: &HashSet<HunkId>) -> Result<NetMatches<'a>> {
        let mut net_matches = NetMatches::default();
        for file in &self.change.files {
            for hunk in file.text_hunks().filter(|hunk| !skipped.contains(&hunk.id)) {
                for (side, sign) in [(Side::Old, -1), (Side::New, 1)] {
                    let side = HunkSide::new(file, hunk, side);
                    if rule.tests == Tests::Only && !side.is_test() {
                        continue;
                    }
                    let difference = sign * matches(rule, &side)?.len() as i32;
                    *net_matches.by_hunk.entry(hunk.id).or_default() += difference;
                    *net_matches.by_file.entry(&file.path).or_default() += difference;
                    net_matches.total += difference;
                }
            }
        }
        Ok(net_matches)
    }

    fn find_secrets(&self, side: &HunkSide) -> Vec<Hit> {
        // Tests and prose are full of made-up secrets, so only a known format counts there.
        let may_hold_samples = side.is_test() || side.language == Language::Prose;
        let mut hits = Vec::new();
        for secret in side.secrets().iter().filter(|secret| secret.should_report) {
            let is_guess = secret.basis != Basis::Format;
            if is_guess && may_hold_samples {
                continue;
            }
            if let Some(hit) = secret_hit(side, secret.range.clone(), secret.name, is_guess) {
                hits.push(hit);
            }
        }
        if self.is_redacted {
            hits.extend(self.find_placeholders(side));
        }
        // An output of a notebook has a line only where a secret was found in it.
        let cell = side.file.cell_of(side.hunk);
        if hits.is_empty() && cell.is_some_and(|cell| cell.kind == CellKind::Output) {
            hits.extend(secret_hit(
                side,
                0..1,
                "an output with a likely secret",
                true,
            ));
        }
        hits
    }

    /// Finds redaction placeholders in a stored change. Each counts as a secret, unless it is known
    /// to replace a string that only looked random.
    fn find_placeholders(&self, side: &HunkSide) -> Vec<Hit> {
        let mut hits = Vec::new();
        for (start, _) in side.text.match_indices(PLACEHOLDER) {
            let bytes = start..start + 1;
            let place = side.place(side.lines_of(bytes.clone()));
            let mut random_strings = self.change.info.random_strings.iter();
            if random_strings.any(|random| random.distance(&place) == Some(0)) {
                continue;
            }
            if let Some(hit) = secret_hit(side, bytes, "a redacted secret", true) {
                hits.push(hit);
            }
        }
        hits
    }
}

/// The matches that a change adds, less those that it removes.
#[derive(Default)]
struct NetMatches<'a> {
    by_hunk: HashMap<HunkId, i32>,
    by_file: HashMap<&'a str, i32>,
    total: i32,
}

impl NetMatches<'_> {
    /// Whether the hunk, its file and the whole change all lose matches. A loss that is offset
    /// elsewhere is a move or a rewrite.
    fn has_loss_in(&self, side: &HunkSide) -> bool {
        let is_loss = |net: Option<&i32>| net.is_some_and(|net| *net < 0);
        self.total < 0
            && is_loss(self.by_file.get(side.file.path.as_str()))
            && is_loss(self.by_hunk.get(&side.hunk.id))
    }
}

/// Whether `language` is in `languages`. An empty list matches every language.
fn applies_to(languages: &[Language], language: Language) -> bool {
    languages.is_empty() || languages.contains(&language)
}

/// The matches of all the rule's checks, in the order of their lines.
fn matches(rule: &Rule, side: &HunkSide) -> Result<Vec<Match>> {
    let mut matches = Vec::new();
    for check in &rule.checks {
        if !applies_to(&check.languages, side.language) {
            continue;
        }
        let pattern = check.pattern.regex()?;
        let unless = check
            .unless
            .as_ref()
            .map(|unless| unless.regex())
            .transpose()?;
        let unless_near = check
            .unless_near
            .as_ref()
            .map(|unless| unless.regex())
            .transpose()?;
        if !pattern.is_match(&side.text)
            || unless_near.is_some_and(|unless| unless.is_match(&side.text))
        {
            continue;
        }
        for captures in pattern.captures_iter(&side.text) {
            let whole = captures.get_match();
            let start = whole.end() - whole.as_str().trim_start_matches([' ', '\t']).len();
            let lines = side.lines_of(start..whole.end());
            let text = side.text_of(lines.clone());
            let is_changed = lines.clone().any(|line| side.is_changed(line));
            let is_too_long =
                !check.languages.is_empty() && text.len() >= MAX_CODE_LINE_BYTES * lines.len();
            if !is_changed || is_too_long {
                continue;
            }
            if !check.within.is_empty() {
                let before = &side.text[side.start_of(lines.start).min(start)..start];
                if !check.within.contains(&side.language.region_after(before)) {
                    continue;
                }
            }
            if unless.is_some_and(|unless| unless.is_match(text)) {
                continue;
            }
            let first_group = captures.iter().skip(1).flatten().next();
            let name = first_group.map_or("", |group| group.as_str()).to_owned();
            matches.push(Match { lines, name });
        }
    }
    matches.sort_by_key(|found| found.lines.start);
    Ok(matches)
}

/// Builds the hit for a secret. Returns None if the secret is not on a changed line.
fn secret_hit(side: &HunkSide, bytes: Range<usize>, name: &str, is_guess: bool) -> Option<Hit> {
    let line = side.lines_of(bytes).find(|line| side.is_changed(*line))?;
    let mut hit = hit_at(side, line..line + 1, name);
    if is_guess || side.is_test() {
        hit.severity = Some(Severity::Warning);
    }
    Some(hit)
}

fn hit_at(side: &HunkSide, lines: Range<usize>, subject: &str) -> Hit {
    let mut quote = side.text_of(lines.clone()).trim();
    // Do not quote a line with a secret. Redaction may need the surrounding lines to recognize it.
    if quote.len() >= MAX_CODE_LINE_BYTES || has_secret(side, &lines) {
        quote = "";
    }
    Hit {
        quote: quote.to_owned(),
        place: side.place(lines),
        subject: subject.to_owned(),
        severity: None,
    }
}

fn has_secret(side: &HunkSide, lines: &Range<usize>) -> bool {
    let start = side.start_of(lines.start);
    let end = side.start_of(lines.end);
    let mut secrets = side.secrets().iter();
    secrets.any(|secret| secret.range.start < end && start < secret.range.end)
}
