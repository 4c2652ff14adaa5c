//! The names of model families.

use crate::model::Family;

/// Parts of model names, in lower case.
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

/// Who trained the model of this name, if the name tells.
pub fn family_of_model(model: &str) -> Option<Family> {
    // What comes before is who serves it, and `ollama` is no llama.
    let model = model.rsplit('/').next()?.to_lowercase();
    MODEL_FAMILIES
        .iter()
        .find(|(part, _)| model.contains(part))
        .map(|(_, family)| Family::from(*family))
}

/// The family that a person means by `word`: "claude" is anthropic.
pub fn family_named(word: &str) -> Family {
    family_of_model(word).unwrap_or_else(|| word.to_lowercase().into())
}

/// Whether this is a vendor's family, or says that no model was at work.
pub fn is_known_family(family: &Family) -> bool {
    family.as_str() == "human"
        || MODEL_FAMILIES
            .iter()
            .any(|(_, known)| *known == family.as_str())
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
}
