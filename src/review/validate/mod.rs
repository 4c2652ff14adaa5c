//! Validates each finding record that a reviewer writes, as it arrives.
//!
//! A mistake that can be read in only one way, such as a wrong line number beside the right quote,
//! is repaired here at no cost. Any other mistake is an error, worded so that the reviewer can
//! correct it.

mod category;
mod coverage;
mod fields;
mod locate;
mod suggestion;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;
use strum::VariantNames;

use self::locate::{Located, VisibleLines, locate};
use self::suggestion::Subject;
use crate::change::FileText;
use crate::model::{
    Category, FileDiff, FindingDetails, HunkId, Place, Severity, Side, ValidationError, one_line,
};

const MAX_CLAIM_CHARS: usize = 600;
const MAX_PATH_CHARS: usize = 200;
/// The limit for a quote, for evidence and for a suggestion.
const MAX_TEXT_BYTES: usize = 8_000;

/// Validates the records of one task.
pub struct Validator {
    /// The files as the reviewer saw them.
    pub files: Vec<Arc<FileDiff>>,
    /// The hunks of the reviewer's task.
    pub assigned_hunks: Vec<HunkId>,
    /// The categories that the reviewer's pack adds to the built-in ones.
    pub categories: Vec<Category>,
    /// False for a reviewer that is a program, which reads the line numbers off the code itself.
    pub needs_quote: bool,
    pub head_text: HeadText,
}

/// Returns the whole new version of a file, if that is available.
pub type HeadText = Arc<dyn Fn(&FileDiff) -> Option<FileText> + Send + Sync>;

impl Validator {
    pub fn validate(&self, record: &Value) -> Result<FindingDetails, ValidationError> {
        self.parse(record, self.needs_quote)
            .map_err(|reason| self.error(record.clone(), reason))
    }

    /// Validates a finding that was written without the diff at hand. If it has no quote, its line
    /// numbers alone place it.
    pub fn validate_without_diff(&self, record: &Value) -> Result<FindingDetails, ValidationError> {
        if fields::text(record, "quote").is_some() {
            return self.validate(record);
        }
        let mut details = self
            .parse(record, false)
            .map_err(|reason| self.error(record.clone(), reason))?;
        // Without a quote, there is no evidence that the reviewer knew what its suggestion would
        // replace.
        details.suggestion = None;
        Ok(details)
    }

    /// The error for text that claims to be a record and is not valid JSON.
    pub fn invalid_json_error(&self, text: &str) -> ValidationError {
        let severity = text.split_once("severity").and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_alphabetic())
                .find(|word| !word.is_empty())
        });
        let mut record = serde_json::json!({ "severity": severity, "text": truncate(text) });
        if let Some(claim) = claim_in_invalid_json(text) {
            record["claim"] = truncate(claim).into();
        }
        let reason = "the record is not valid JSON; write it on one line, properly escaped";
        self.error(record, reason.into())
    }

    /// The error for a record that is invalid for this `reason`.
    pub fn error(&self, record: Value, reason: String) -> ValidationError {
        ValidationError {
            reason,
            severity: fields::severity(&record).unwrap_or(Severity::Critical),
            hunks: self.possible_hunks(&record),
            record,
        }
    }

    /// The hunks of the task that a coverage record names, and the confidence that it states.
    pub fn coverage(&self, record: &Value) -> (Vec<HunkId>, Option<f64>) {
        // A prompt shows the hunks in the order of the files, which is not always that of the task.
        let assigned: HashSet<&HunkId> = self.assigned_hunks.iter().collect();
        let hunks = self.files.iter().flat_map(|file| &file.hunks);
        let mut shown: Vec<HunkId> = hunks.map(|hunk| hunk.id).collect();
        shown.retain(|id| assigned.contains(id));

        let named = coverage::named_hunks(record, &shown);
        let mut covered = self.assigned_hunks.clone();
        covered.retain(|id| named.contains(id));
        (covered, fields::confidence(record))
    }

    /// Reads a finding record, or says what is wrong with it.
    fn parse(&self, record: &Value, needs_quote: bool) -> Result<FindingDetails, String> {
        let Some(severity) = fields::severity(record) else {
            return Err(format!(
                "`severity` must be one of {}",
                Severity::VARIANTS.join(", ")
            ));
        };
        let claim = fields::text(record, "claim").ok_or("`claim` must say what is wrong")?;
        let path = fields::text(record, "path").ok_or("`path` must name a changed file")?;
        let Some(path) = self.resolve_path(path) else {
            let path = one_line(path, MAX_PATH_CHARS);
            return Err(format!("`{path}` is not a file of this change"));
        };
        let quote = fields::text(record, "quote");
        if needs_quote && quote.is_none() {
            return Err("`quote` must hold code copied from the cited lines".into());
        }

        let cited = fields::place(record, path);
        let lines_on = |side| VisibleLines::new(self.files_at(path), side);
        let located = locate(&cited, if needs_quote { quote } else { None }, lines_on)?;
        let quote = quote.unwrap_or_default();
        let offered = offered_suggestion(record, &located);
        let suggestion =
            offered.and_then(|code| self.repair_suggestion(code, &located.place, quote, claim));
        let category = fields::keyword(record, "category").unwrap_or_default();
        let evidence = fields::text(record, "evidence").unwrap_or_default();
        Ok(FindingDetails {
            severity,
            category: category::closest(&category, &self.categories).into(),
            place: located.place,
            hunks: located.hunks,
            quote: truncate(quote),
            claim: one_line(claim, MAX_CLAIM_CHARS),
            evidence: truncate(evidence.trim()),
            lost_suggestion: offered.is_some() && suggestion.is_none(),
            suggestion,
            confidence: fields::confidence(record),
        })
    }

    /// Returns `code` in a form that can be applied at `place`, if there is one.
    fn repair_suggestion(
        &self,
        code: &str,
        place: &Place,
        quote: &str,
        claim: &str,
    ) -> Option<String> {
        let file = self.files.iter().rfind(|file| file.path == place.path)?;
        let text = (self.head_text)(file);
        suggestion::repair(
            code,
            Subject {
                file,
                text: text.as_ref(),
                place,
                quote,
                claim,
            },
        )
    }

    /// Returns the diffs of `path`. There can be two, as when a file has become a symlink.
    fn files_at(&self, path: &str) -> impl Iterator<Item = &Arc<FileDiff>> {
        self.files.iter().filter(move |file| file.path == path)
    }

    /// The one changed file that `written` can mean, give or take a prefix and letter case.
    fn resolve_path(&self, written: &str) -> Option<&str> {
        let written = written.trim().replace('\\', "/");
        let paths = || self.files.iter().map(|file| file.path.as_str());
        if let Some(path) = paths().find(|path| *path == written) {
            return Some(path);
        }
        // Extra leading folders: "b/src/a.rs" for "src/a.rs".
        let suffixes = paths().filter(|path| ends_with_path(&written, path));
        if let Some(path) = suffixes.max_by_key(|path| path.len()) {
            return Some(path);
        }
        // The old name of a renamed file.
        if let Some(path) = self.only_path(|file| file.old_path.as_ref() == Some(&written)) {
            return Some(path);
        }
        // Missing folders or the wrong case: "a.rs" or "SRC/A.rs" for "src/a.rs".
        self.only_path(|file| {
            ends_with_path(&file.path, &written) || file.path.eq_ignore_ascii_case(&written)
        })
    }

    /// The path of the files that match, if they all have the same one.
    fn only_path(&self, is_match: impl Fn(&FileDiff) -> bool) -> Option<&str> {
        let mut matching = self.files.iter().filter(|file| is_match(file));
        let path = matching.next()?.path.as_str();
        if matching.any(|other| other.path != path) {
            return None;
        }
        Some(path)
    }

    /// The hunks that an invalid record may have meant: the one at its line, or else those of its
    /// file, or else those of the whole task.
    fn possible_hunks(&self, record: &Value) -> Vec<HunkId> {
        let path = fields::text(record, "path").and_then(|path| self.resolve_path(path));
        let Some(path) = path else {
            return self.assigned_hunks.clone();
        };
        let cited = fields::place(record, path);
        let hunks = || self.files_at(path).flat_map(|file| &file.hunks);
        match hunks().find(|hunk| hunk.range(cited.side).contains(&cited.line_start)) {
            Some(hunk) => vec![hunk.id],
            None => hunks().map(|hunk| hunk.id).collect(),
        }
    }
}

/// Returns the suggestion of a record, or `None` if it is unclear which lines it should replace.
fn offered_suggestion<'a>(record: &'a Value, located: &Located) -> Option<&'a str> {
    if !located.is_what_was_cited || located.place.side != Side::New {
        return None;
    }
    let code = record["suggestion"].as_str()?;
    if code.is_empty() || code.len() > MAX_TEXT_BYTES {
        return None;
    }
    Some(code)
}

/// Whether `path` is `suffix` inside some folder.
fn ends_with_path(path: &str, suffix: &str) -> bool {
    path.strip_suffix(suffix)
        .is_some_and(|folder| folder.ends_with('/'))
}

fn truncate(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    if kept.len() < text.len() {
        format!("{kept}…")
    } else {
        text.to_owned()
    }
}

/// The value of the `claim` key in a record that cannot be parsed. It may hold unescaped quotes, so
/// it runs to the next key or to the end of the record.
fn claim_in_invalid_json(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once("\"claim\"")?;
    let value = rest
        .trim_start()
        .strip_prefix(':')?
        .trim_start()
        .strip_prefix('"')?;
    let ends = ["\",\"", "\", \"", "\"}", "\",\n", "\"\n"];
    let end = ends.iter().filter_map(|end| value.find(end)).min();
    Some(&value[..end.unwrap_or(value.len())])
}
