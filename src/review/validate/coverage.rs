//! Reads which hunks a coverage record names.
//!
//! An entry is an id, or a range such as `3fa9c1d2..9b1c0d22`, which spares a model the copying of
//! every id. There is no word for "all": a range takes the ids at both of its ends, which only the
//! diff has. So an answer that echoes the instructions, or has seen half the diff, cannot clear it.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::HunkId;

/// `shown` has the hunks of the task, in the order of its prompt.
pub fn named_hunks(record: &Value, shown: &[HunkId]) -> HashSet<HunkId> {
    let mut named = HashSet::new();
    let entries = record["hunks"].as_array().into_iter().flatten();
    for entry in entries.filter_map(Value::as_str) {
        if let Ok(id) = entry.parse::<HunkId>() {
            named.insert(id);
        } else if let Some(hunks) = range(entry, shown) {
            named.extend(hunks);
        }
    }
    named
}

fn range<'a>(entry: &str, shown: &'a [HunkId]) -> Option<&'a [HunkId]> {
    let position = |id: &str| {
        let id: HunkId = id.parse().ok()?;
        shown.iter().position(|hunk| *hunk == id)
    };
    let (first, last) = entry.split_once("..")?;
    shown.get(position(first)?..=position(last)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn named(hunks: Value) -> Vec<u32> {
        let shown = [0xd, 0xa, 0xc, 0xb].map(HunkId);
        let named = named_hunks(&json!({"hunks": hunks}), &shown);
        let shown = shown.iter().filter(|id| named.contains(id));
        shown.map(|id| id.0).collect()
    }

    #[test]
    fn a_range_names_its_ends_and_the_hunks_shown_between_them() {
        assert_eq!(named(json!(["d..b"])), [0xd, 0xa, 0xc, 0xb]);
        assert_eq!(named(json!(["d..a", "b"])), [0xd, 0xa, 0xb]);
        assert_eq!(named(json!(["c..c"])), [0xc]);
    }

    #[test]
    fn a_range_that_is_open_reversed_or_made_up_names_nothing() {
        for entry in [
            "FIRST_ID..LAST_ID",
            "all",
            "..",
            "d..",
            "..b",
            "b..d",
            "d..f",
            "d...b",
        ] {
            assert!(named(json!([entry])).is_empty(), "{entry}");
        }
    }
}
