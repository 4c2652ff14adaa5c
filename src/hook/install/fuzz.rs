//! The rules that the fuzzer checks on the edits of an agent's settings.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::json::{Handler, add, position, remove};
use crate::hook::registry::Additions;

const SIGNATURE: &str = " hook run claude";

/// Panics unless `text` is either refused, or gets the hook and loses it again without harm.
pub fn check_settings(text: &str) {
    let handler = Handler {
        r#type: "command",
        command: format!("swisscheese{SIGNATURE}"),
        timeout: 9,
        status_message: "",
    };
    let Ok((added, additions)) = add(text, SIGNATURE, &handler) else {
        return;
    };
    check_harmless(text, &added);
    assert!(matches!(position(&added, SIGNATURE), Ok(Some(_))));
    let (added_twice, _) = add(&added, SIGNATURE, &handler).expect("our own edit can be read");
    assert_eq!(added_twice, added);

    if let Some(additions) = additions {
        let removed = remove(&added, SIGNATURE, &additions);
        assert_eq!(removed, Ok(Some(text.to_owned())));
        return;
    }
    // It had the hook already, so the user may have changed anything since that was installed.
    for existing_levels in 0..=3 {
        let additions = Additions {
            existing_levels,
            ..Additions::default()
        };
        let removed = remove(text, SIGNATURE, &additions).expect("it was read before");
        let removed = removed.expect("it has the hook");
        check_harmless(text, &removed);
        let is_left = matches!(position(&removed, SIGNATURE), Ok(Some(_)));
        assert!(!is_left, "the hook is still there");
    }
}

fn check_harmless(before: &str, after: &str) {
    let before = before.trim_start_matches('\u{feff}');
    let after = after.trim_start_matches('\u{feff}');
    assert!(after.is_empty() || serde_json::from_str::<IgnoredAny>(after).is_ok());
    // Valid JSON can be too deep for a `Value`, or have a number that is too large.
    if after.is_empty() || serde_json::from_str::<Value>(after).is_ok() {
        assert!(users_own(before).is_subset(&users_own(after)), "lost text");
    }
}

/// The settings, the other events and the other handlers in `text`.
fn users_own(text: &str) -> BTreeSet<String> {
    let settings: Value = serde_json::from_str(text).unwrap_or_default();
    let mut own = BTreeSet::new();
    for (object, shared_key) in [(&settings, "hooks"), (&settings["hooks"], "Stop")] {
        for (key, value) in object.as_object().into_iter().flatten() {
            if key != shared_key {
                own.insert(format!("{key}: {value}"));
            }
        }
    }
    for group in settings["hooks"]["Stop"].as_array().into_iter().flatten() {
        for handler in group["hooks"].as_array().into_iter().flatten() {
            if !handler["command"].to_string().contains(SIGNATURE) {
                own.insert(handler.to_string());
            }
        }
    }
    own
}
