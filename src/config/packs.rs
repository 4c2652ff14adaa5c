//! Packs: a persona, a severity ladder and checks for a model, and patterns for the `rules` reviewer.

use std::collections::BTreeMap;
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::rules::{Rule, RuleFile};
use super::{ConfigError, Document};
use crate::contract::{Category, Severity};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/packs");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pack {
    #[serde(skip)]
    pub id: String,
    pub name: String,
    /// None covers every category.
    pub categories: Option<Vec<Category>>,
    pub severity_ladder: BTreeMap<Severity, String>,
    #[serde(skip)]
    pub body: String,
}

impl Pack {
    pub const DEFAULT: &str = "general";

    fn parse(id: &str, document: &Document) -> Result<Self, ConfigError> {
        let parts = document.text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        let (front_matter, body) = parts.unwrap_or(("{}", &document.text));
        let pack: Self = serde_saphyr::from_str(front_matter)
            .map_err(|error| document.fault(0, error.to_string(), "mend the front matter"))?;
        Ok(Self { id: id.to_owned(), body: body.trim().to_owned(), ..pack })
    }
}

/// The shipped packs. Each is parsed when it is asked for, which keeps start-up free of it.
pub struct Packs;

impl Packs {
    pub fn ids() -> Vec<&'static str> {
        SHIPPED.dirs().filter_map(|folder| folder.path().to_str()).collect()
    }

    pub fn get(id: &str) -> Result<Option<Arc<Pack>>, ConfigError> {
        Self::document(id, "PACK.md").map(|document| Pack::parse(id, &document).map(Arc::new)).transpose()
    }

    /// The rules of every pack.
    pub fn rules() -> Result<Vec<Rule>, ConfigError> {
        let mut rules = Vec::new();
        for document in Self::ids().into_iter().filter_map(|id| Self::document(id, "rules.toml")) {
            rules.extend(document.toml::<RuleFile>()?.rule);
        }
        Ok(rules)
    }

    fn document(id: &str, name: &str) -> Option<Document> {
        let path = format!("{id}/{name}");
        SHIPPED.get_file(&path).map(|file| Document::new(format!("packs/{path}"), file.contents()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_pack_has_a_persona_and_a_whole_ladder() {
        assert_eq!(Packs::ids(), ["correctness", "general", "performance", "security"]);
        for id in Packs::ids() {
            let pack = Packs::get(id).unwrap().unwrap();
            assert!(pack.body.starts_with("You are"), "{id}");
            assert_eq!(pack.severity_ladder.len(), 4, "{id}");
        }
    }
}
