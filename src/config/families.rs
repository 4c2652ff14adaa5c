//! Infers the family of a model from its name, since agreement is counted by family.

use crate::model::Family;

/// Pairs of a lowercase substring of a model name and the family that it indicates. "stral" matches
/// mistral, codestral and devstral.
const MODEL_FAMILIES: [(&str, &str); 16] = [
    ("claude", "anthropic"),
    ("sonnet", "anthropic"),
    ("opus", "anthropic"),
    ("haiku", "anthropic"),
    ("gpt", "openai"),
    ("codex", "openai"),
    ("gemini", "google"),
    ("gemma", "google"),
    ("deepseek", "deepseek"),
    ("qwen", "alibaba"),
    ("llama", "meta"),
    ("stral", "mistral"),
    ("mixtral", "mistral"),
    ("kimi", "moonshot"),
    ("glm", "zhipu"),
    ("grok", "xai"),
];

/// Infers the model's vendor from its name. Returns None if the name is not recognized.
pub fn family_of_model(model: &str) -> Option<Family> {
    // The part before a slash names the provider, and `ollama` must not be read as `llama`.
    let model = model.rsplit('/').next()?.to_lowercase();
    MODEL_FAMILIES
        .iter()
        .find(|(part, _)| model.contains(part))
        .map(|(_, family)| Family::from(*family))
}

/// Resolves a family name typed by the user. For example, "claude" gives anthropic.
pub fn family_named(word: &str) -> Family {
    family_of_model(word).unwrap_or_else(|| word.to_lowercase().into())
}

/// Whether `family` is a known vendor, or is "human".
pub fn is_known_family(family: &Family) -> bool {
    family.as_str() == "human"
        || MODEL_FAMILIES
            .iter()
            .any(|(_, known)| *known == family.as_str())
}

/// The known family that `word` is probably a misspelling of. A misspelt family would count as one
/// more towards the quorum.
///
/// This is stricter than `similar_name`, since any other new name is valid: "beta" is not "meta".
pub(super) fn misspelt_family(word: &str) -> Option<&'static str> {
    if is_known_family(&family_named(word)) {
        return None;
    }
    let mut typed = word.to_lowercase();
    typed.retain(char::is_alphanumeric);
    for (model, family) in MODEL_FAMILIES {
        // Short model names are too close to other words, as "gemma" is to "gamma".
        if is_near(&typed, family) || (model.len() > 5 && is_near(&typed, model)) {
            return Some(family);
        }
    }
    None
}

fn is_near(typed: &str, known: &str) -> bool {
    let distance = strsim::osa_distance(typed, known);
    match known.len() {
        0..=4 => {
            let has_same_letters = typed.chars().all(|c| known.contains(c))
                && known.chars().all(|c| typed.contains(c));
            distance <= 1 && has_same_letters
        }
        5..=7 => distance <= 1,
        _ => distance <= 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_goes_by_the_model_and_not_by_who_serves_it() {
        let families = ["ollama/mistral", "ollama/llama3", "ollama/phi4"].map(family_of_model);
        assert_eq!(
            families,
            [Some("mistral".into()), Some("meta".into()), None]
        );
    }

    #[test]
    fn a_near_miss_of_a_known_family_is_a_misspelling() {
        for (word, family) in [
            ("antropic", "anthropic"),
            ("Open-AI", "openai"),
            ("cluade", "anthropic"),
            ("mtea", "meta"),
            ("x.ai", "xai"),
        ] {
            assert_eq!(misspelt_family(word), Some(family), "{word}");
        }
    }

    #[test]
    fn known_and_new_families_are_no_misspellings() {
        for word in [
            "Anthropic",
            "claude",
            "ann",
            "oli",
            "alpha",
            "beta",
            "gamma",
            "a",
            "b",
            "x",
        ] {
            assert_eq!(misspelt_family(word), None, "{word}");
        }
    }
}
