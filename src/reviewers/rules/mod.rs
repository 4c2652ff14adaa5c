//! The reviewer that needs no model: patterns from the packs, aimed at what machine-written code
//! gets wrong.
//!
//! It is the one reviewer that sees secrets and excluded files. It can flag a hunk, and never clear
//! one.

mod finders;
mod soundness;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use self::finders::{Hit, Search};
use super::{Call, Failure, Output, Reviewer};
use crate::change::Withheld;
use crate::config::{Packs, Rule};
use crate::model::Change;

/// A rule says the same thing this often in one file, and counts the rest.
const MOST_IN_A_FILE: usize = 5;

pub struct Rules {
    pub change: Arc<Change>,
    pub packs: Packs,
    /// Whether the change comes from the store, where a placeholder is all that is left of a
    /// secret.
    pub is_redacted: bool,
}

impl Reviewer for Rules {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        let (change, packs, is_redacted) = (
            Arc::clone(&self.change),
            self.packs.clone(),
            self.is_redacted,
        );
        Box::pin(async move {
            let records =
                tokio::task::spawn_blocking(move || review(&change, &packs, is_redacted)).await;
            records
                .map_err(|error| Failure::new(error.to_string()))??
                .into_iter()
                .map(Output::Record)
                .for_each(call.out);
            Ok(())
        })
    }
}

fn review(change: &Change, packs: &Packs, is_redacted: bool) -> Result<Vec<Value>, Failure> {
    // A finding quotes its line, and is stored and posted.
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
    let withheld = Withheld::new(&change.info, None);
    let mut records = Vec::new();
    for (rule, reach) in packs.rules() {
        let mut hits = search
            .hits(rule)
            .map_err(|error| Failure::new(format!("rule {}: {error}", rule.id)))?;
        let mut places = HashSet::new();
        hits.retain(|hit| {
            reach.holds(&hit.place.path)
                && places.insert((hit.place.path.clone(), hit.place.line_start))
        });
        // A debate would show the quote to a model.
        for hit in hits
            .iter_mut()
            .filter(|hit| withheld.is_excluded(&hit.place.path))
        {
            hit.quote.clear();
        }
        for in_file in hits.chunk_by(|a, b| a.place.path == b.place.path) {
            let more = in_file.len().saturating_sub(MOST_IN_A_FILE);
            records.extend(
                in_file
                    .iter()
                    .take(MOST_IN_A_FILE)
                    .map(|hit| record(rule, hit, more)),
            );
        }
    }
    Ok(records)
}

fn record(rule: &Rule, hit: &Hit, more: usize) -> Value {
    let rest = if more > 0 {
        format!(" It occurs at {more} more places in this file.")
    } else {
        String::new()
    };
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
        "evidence": format!("{}{rest} (rule {})", rule.evidence.replace("{}", &hit.subject), rule.id),
        "confidence": 0.8,
    })
}
