//! Keeps a finding's identity apart from its wording.
//!
//! A claim is hashed into the fingerprint that is posted with a finding, and marks and mutes are
//! matched by it. So a built-in rule whose claim is reworded keeps its first wording as a key.
//! Otherwise, users would lose their verdicts on its findings.

/// The claim that is shown, and the key that identifies it.
const KEYS: [(&str, &str); 2] = [
    (
        "A linter or type checker warning is suppressed without a reason",
        "A checker's complaint is excused instead of fixed",
    ),
    (
        "All linter or type checker warnings are suppressed here",
        "A checker is silenced wholesale",
    ),
];

/// The text by which `claim` is hashed and compared. For nearly all claims, it is the claim itself.
pub fn claim_key(claim: &str) -> &str {
    for (shown, key) in KEYS {
        if claim == shown {
            return key;
        }
    }
    claim
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reworded_claim_and_its_stored_form_have_one_key() {
        let rules = include_str!("../../../packs/correctness/rules.toml");
        for (shown, stored) in KEYS {
            assert!(rules.contains(shown), "no rule claims {shown:?}");
            assert_eq!(claim_key(shown), stored);
            assert_eq!(claim_key(stored), stored);
        }
    }
}
