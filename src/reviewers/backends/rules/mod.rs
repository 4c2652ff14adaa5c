//! The reviewer that needs no model: patterns from the packs, aimed at what machine-written code
//! gets wrong.
//!
//! It is the one reviewer that sees secrets and excluded files. It can flag a hunk, and never clear
//! one.

mod finders;
mod hit;
mod hunk_side;
mod syntax_errors;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use self::finders::Search;
use self::hit::Hit;
use crate::change::WithheldFiles;
use crate::config::{Packs, Rule};
use crate::model::Change;
use crate::reviewers::{Call, Failure, Output, Reviewer};

/// A rule reports this many places in one file, and only counts the rest.
const MAX_FINDINGS_PER_FILE: usize = 5;

pub struct RulesReviewer {
    pub change: Arc<Change>,
    pub packs: Packs,
    /// Whether the change comes from the store, where a placeholder is all that is left of a
    /// secret.
    pub is_redacted: bool,
}

impl RulesReviewer {
    /// The id of a rule that reports something in the change, and the path that it does so in.
    pub fn first_hit(&self) -> Result<Option<(String, String)>, Failure> {
        let records = review(&self.change, &self.packs, self.is_redacted)?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Ok(records
            .first()
            .map(|it| (text(&it["rule"]), text(&it["path"]))))
    }
}

impl Reviewer for RulesReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        let change = Arc::clone(&self.change);
        let packs = self.packs.clone();
        let is_redacted = self.is_redacted;
        Box::pin(async move {
            let task = tokio::task::spawn_blocking(move || review(&change, &packs, is_redacted));
            let result = task
                .await
                .map_err(|error| Failure::new(error.to_string()))?;
            for record in result? {
                (call.out)(Output::Record(record));
            }
            Ok(())
        })
    }
}

fn review(change: &Change, packs: &Packs, is_redacted: bool) -> Result<Vec<Value>, Failure> {
    // Encrypted files are left out, since a finding quotes its line, and is stored and posted.
    let files = change
        .files
        .iter()
        .filter(|file| !file.is_encrypted())
        .cloned()
        .collect();
    let change = Change {
        info: change.info.clone(),
        files,
    };
    let search = Search::new(&change, packs.rules(), is_redacted);
    let withheld = WithheldFiles::new(&change.info, None);
    let mut records = Vec::new();
    for (rule, file_filter) in packs.rules() {
        let mut hits = search
            .hits(rule)
            .map_err(|error| Failure::new(format!("rule {}: {error}", rule.id)))?;
        hits.retain(|hit| file_filter.matches(&hit.place.path));
        let mut seen_lines = HashSet::new();
        hits.retain(|hit| seen_lines.insert((hit.place.path.clone(), hit.place.line_start)));
        // An excluded file is not quoted, since a debate would show the quote to a model.
        for hit in &mut hits {
            if withheld.is_excluded(&hit.place.path) {
                hit.quote.clear();
            }
        }
        for in_file in hits.chunk_by(|a, b| a.place.path == b.place.path) {
            let unreported = in_file.len().saturating_sub(MAX_FINDINGS_PER_FILE);
            for hit in in_file.iter().take(MAX_FINDINGS_PER_FILE) {
                records.push(to_record(rule, hit, unreported));
            }
        }
    }
    Ok(records)
}

/// Converts a hit to a finding record. The claim identifies the finding. It is hashed into the
/// fingerprint, and marks are matched by it. So a rule's claim can be reworded only with an entry
/// in `model::claim_key`.
fn to_record(rule: &Rule, hit: &Hit, unreported: usize) -> Value {
    let mut evidence = rule.evidence.replace("{}", &hit.subject);
    if unreported > 0 {
        evidence += &format!(" It occurs at {unreported} more places in this file.");
    }
    evidence += &format!(" (rule {})", rule.id);
    json!({
        "type": "finding",
        "rule": rule.id,
        "severity": hit.severity.unwrap_or(rule.severity),
        "category": rule.category,
        "path": hit.place.path,
        "side": hit.place.side,
        "line_start": hit.place.line_start,
        "line_end": hit.place.line_end,
        "quote": hit.quote,
        "claim": rule.claim.replace("{}", &hit.subject),
        "evidence": evidence,
        "confidence": 0.8,
    })
}
