//! Suggests a known name for a mistyped one. A suggestion that is far off misleads, so the known
//! names are then listed instead.

use crate::model::similar_name;

/// Returns the hint to show for a key that is not in `known`.
pub fn unknown_key_hint(key: &str, known: &[&str]) -> String {
    match similar_name(key, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "remove it".to_owned(),
        None => format!("remove it, or use one of: {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 3] = ["quorum", "rounds", "timeout"];

    #[test]
    fn a_near_name_is_suggested() {
        assert_eq!(similar_name("qourum", KEYS), Some("quorum"));
        assert_eq!(similar_name("Rounds", KEYS), Some("rounds"));
        assert_eq!(similar_name("timeout_s", KEYS), Some("timeout"));
    }

    #[test]
    fn the_known_names_are_listed_if_none_is_near() {
        let hint = unknown_key_hint("colour", &KEYS);
        assert_eq!(hint, "remove it, or use one of: quorum, rounds, timeout");
    }
}
