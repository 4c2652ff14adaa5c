//! Packs: a persona, a severity ladder and checks for a model, and patterns for the `rules` reviewer.

use std::collections::BTreeMap;
use std::path::PathBuf;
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
    pub const COUNCIL: [&str; 5] = ["security", "performance", "compatibility", "quality", "product"];

    fn parse(id: &str, document: &Document) -> Result<Self, ConfigError> {
        let text: String = document.text.trim_start().lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
        // Read as a persona, front matter would let the pack vote on categories that it does not look at.
        let unclosed = || document.fault(0, "the front matter has no end", "close it with a line of ---");
        let parts = text.strip_prefix("---").map(|rest| rest.split_once("\n---\n").ok_or_else(unclosed));
        let (front_matter, body) = parts.transpose()?.unwrap_or(("{}", &text));
        let pack: Self = serde_saphyr::from_str(front_matter)
            .map_err(|error| document.fault(0, error.to_string(), "mend the front matter"))?;
        if body.trim().is_empty() {
            return Err(document.fault(0, "the pack has no persona", "write it after the front matter"));
        }
        let name = if pack.name.is_empty() { id.to_owned() } else { pack.name };
        Ok(Self { id: id.to_owned(), name, body: body.trim().to_owned(), ..pack })
    }
}

/// The shipped packs and the user's, which go first. Each is parsed when it is asked for, which keeps start-up free of it.
#[derive(Clone, Debug, Default)]
pub struct Packs {
    pub(super) folder: Option<PathBuf>,
}

impl Packs {
    fn shipped() -> impl Iterator<Item = &'static str> {
        SHIPPED.dirs().filter_map(|folder| folder.path().to_str())
    }

    pub fn ids(&self) -> Vec<String> {
        let own = self.folder.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
        let own = own
            .filter(|entry| entry.path().join("PACK.md").is_file())
            .filter_map(|entry| entry.file_name().into_string().ok());
        own.chain(Self::shipped().map(String::from)).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Where one of the user's says nothing of a severity, the default pack's words hold.
    pub fn get(&self, id: &str) -> Result<Option<Arc<Pack>>, ConfigError> {
        let shipped = |id| Self::document(id, "PACK.md").map(|document| Pack::parse(id, &document)).transpose();
        let path = self.folder.as_ref().filter(|_| !id.contains('/')).map(|folder| folder.join(id).join("PACK.md"));
        let Some(document) = path.map(|path| Document::read(&path)).transpose()?.flatten() else {
            return Ok(shipped(id)?.map(Arc::new));
        };
        let (mut pack, mut ladder) =
            (Pack::parse(id, &document)?, shipped(Pack::DEFAULT)?.unwrap_or_default().severity_ladder);
        ladder.append(&mut pack.severity_ladder);
        Ok(Some(Arc::new(Pack { severity_ladder: ladder, ..pack })))
    }

    /// The rules of every shipped pack.
    pub fn rules() -> Result<Vec<Rule>, ConfigError> {
        let mut rules = Vec::new();
        for document in Self::shipped().filter_map(|id| Self::document(id, "rules.toml")) {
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
    fn front_matter_is_never_taken_for_the_persona() {
        let read = |text: &str| Pack::parse("own", &Document::new("PACK.md", text.as_bytes()));
        let pack = read("\n--- \r\ncategories: [security] \r\n---\t\r\nYou are careful.").unwrap();
        assert_eq!((pack.categories.unwrap().len(), &*pack.body), (1, "You are careful."));
        assert!(read("---\ncategories: [security]\nYou are careful.").is_err());
    }

    #[test]
    fn every_shipped_pack_has_a_persona_and_a_whole_ladder() {
        for id in Packs::shipped().chain(Pack::COUNCIL) {
            let pack = Packs::default().get(id).unwrap().unwrap();
            assert!(pack.body.starts_with("You are"), "{id}");
            assert_eq!(pack.severity_ladder.len(), 4, "{id}");
        }
    }
}
