//! Asks an installed CLI what it can do. The answer is kept until the binary changes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::join_all;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::VariantArray;

use super::agents::Cli;
use super::program::Program;
use super::{Failure, process};
use crate::config::Effort;

/// A version manager's shim stays the same while the program behind it changes.
pub const SHELF_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capabilities {
    pub version: Option<String>,
    /// Empty where it does not tell.
    pub models: Vec<Model>,
    /// All that it said of its options.
    pub(super) help: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub name: String,
    /// Empty where they do not depend on the model.
    pub efforts: Vec<Effort>,
}

impl Model {
    pub(super) fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            efforts: Vec::new(),
        }
    }
}

impl Capabilities {
    /// Whether its help has `words`, and not merely as part of a longer option.
    pub fn offers(&self, words: &str) -> bool {
        let is_in_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
        words.is_empty()
            || self.help.match_indices(words).any(|(at, _)| {
                !self.help[..at].ends_with(is_in_word)
                    && !self.help[at + words.len()..].starts_with(is_in_word)
            })
    }

    /// The efforts that `model` takes, or else those that the help of `flag` lists. Empty if
    /// neither tells.
    pub fn efforts(&self, flag: &str, model: Option<&str>) -> Vec<Effort> {
        let by_model = || self.models.iter().filter(|known| !known.efforts.is_empty());
        if by_model().next().is_some() {
            let is_known = by_model().any(|known| Some(&*known.name) == model);
            let meant = || by_model().filter(|known| !is_known || Some(&*known.name) == model);
            return Effort::VARIANTS
                .iter()
                .copied()
                .filter(|effort| meant().all(|it| it.efforts.contains(effort)))
                .collect();
        }
        let entry = self
            .help
            .split_once(&format!(" {flag} "))
            .and_then(|(_, rest)| rest.split(" --").next());
        let entry = entry
            .filter(|entry| !entry.contains("e.g."))
            .unwrap_or_default();
        entry
            .split(|c: char| !c.is_alphabetic())
            .filter_map(|word| word.parse().ok())
            .collect()
    }
}

pub struct Prober<'a> {
    pub cli: &'static Cli,
    pub program: &'a Program,
    /// Holds the answers, and is where the CLI is started.
    pub folder: &'a Path,
}

impl Prober<'_> {
    pub fn remembered(&self) -> Option<Capabilities> {
        let path = self.path()?;
        let is_fresh = path.metadata().ok()?.modified().ok()?.elapsed().ok()? < SHELF_LIFE;
        serde_json::from_slice(&std::fs::read(path).ok().filter(|_| is_fresh)?).ok()
    }

    pub async fn ask(&self) -> Result<Capabilities, Failure> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\d+\.\d+\.\d+(-[\w.]*\w)?").expect("the pattern is valid")
        });
        let ask = |words| process::ask(self.program.asking(words, self.folder));
        // Alone, since some unpack themselves at their first start.
        let (is_good, said) = ask("--version").await?;
        if !is_good {
            return Err(Failure::new(format!(
                "`--version` failed: {}",
                crate::model::one_line(&said, 200)
            )));
        }
        let version = VERSION.find(&said).map(|found| found.as_str().to_owned());
        let models = async {
            let (words, read) = self.cli.models?;
            ask(words)
                .await
                .ok()
                .filter(|(is_good, _)| *is_good)
                .map(|(_, said)| read(&said))
        };
        let empty = tempfile::tempdir_in(self.folder).map_err(|error| {
            Failure::new(format!("cannot write {}: {error}", self.folder.display()))
        })?;
        let logged_out = self.program.logged_out(self.cli, empty.path());
        let pages = self
            .cli
            .help
            .iter()
            .map(|words| process::ask(logged_out.asking(words, self.folder)));
        let (pages, models) = tokio::join!(join_all(pages), models);
        let help = pages
            .into_iter()
            .map(|page| Ok(page?.1))
            .collect::<Result<String, Failure>>()?;
        Ok(Capabilities {
            version,
            models: models.unwrap_or_default(),
            help,
        })
    }

    pub fn remember(&self, capabilities: &Capabilities) -> Option<()> {
        let draft = tempfile::NamedTempFile::new_in(self.folder).ok()?;
        std::fs::write(&draft, serde_json::to_vec(capabilities).ok()?).ok()?;
        draft.persist(self.path()?).ok().map(drop)
    }

    fn path(&self) -> Option<PathBuf> {
        let real = self.program.path.canonicalize().ok()?;
        let file = real.metadata().ok()?;
        // npm gives every file the same time of modification.
        let binary = (
            real,
            file.len(),
            file.ctime(),
            file.ctime_nsec(),
            &self.program.args,
            self.cli.help,
        );
        let digest = Sha256::digest(format!("{binary:?}{}", env!("CARGO_PKG_VERSION")));
        Some(self.folder.join(format!(
            "{}-{}.json",
            self.cli.agent,
            &format!("{digest:x}")[..16]
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Effort::{High, Low, Max};

    #[test]
    fn options_and_efforts_are_read_from_the_help() {
        let help = "  --safe-mode-ish  x\n  --effort <level>  How hard\n      (low, high)\n  --max  the max".into();
        let mut said = Capabilities {
            help,
            ..Capabilities::default()
        };
        assert!(said.offers("--effort") && !said.offers("--safe-mode") && !said.offers("-e"));
        assert_eq!(said.efforts("--effort", None), [Low, High]);
        said.models = vec![
            Model {
                name: "a".into(),
                efforts: vec![Low, Max],
            },
            Model {
                name: "b".into(),
                efforts: vec![Low],
            },
        ];
        assert_eq!(
            (said.efforts("-c", Some("a")), said.efforts("-c", None)),
            (vec![Low, Max], vec![Low])
        );
    }
}
