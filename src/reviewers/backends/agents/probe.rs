//! Asks an installed CLI what it can do. The answer is cached until the program's file changes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::join_all;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::VariantArray;

use super::Cli;
use crate::config::Effort;
use crate::model::one_line;
use crate::reviewers::Failure;
use crate::reviewers::failure::MAX_ERROR_CHARS;
use crate::sandbox::process::{ProbeOutput, Program, run_probe};

/// How long a probe result is cached. It must expire, because a version manager's shim stays the
/// same when the program behind it changes.
pub const CACHE_TTL: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capabilities {
    pub version: Option<String>,
    /// Empty if the CLI does not list its models.
    pub models: Vec<ModelInfo>,
    /// The output of all its help commands.
    help: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelInfo {
    pub name: String,
    /// Empty if the efforts do not depend on the model.
    pub efforts: Vec<Effort>,
}

impl ModelInfo {
    pub(super) fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            efforts: Vec::new(),
        }
    }
}

impl Capabilities {
    /// Whether the help has `option`, and not merely as part of a longer one.
    pub fn offers(&self, option: &str) -> bool {
        if option.is_empty() {
            return true;
        }
        let is_word_character = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        self.help.match_indices(option).any(|(start, _)| {
            let before = &self.help[..start];
            let after = &self.help[start + option.len()..];
            !before.ends_with(is_word_character) && !after.starts_with(is_word_character)
        })
    }

    /// Returns the efforts that `model` accepts, falling back to those listed in the help for
    /// `option`. Empty if neither is known.
    pub fn efforts(&self, option: &str, model: Option<&str>) -> Vec<Effort> {
        let mut models: Vec<&ModelInfo> = self.models.iter().collect();
        models.retain(|info| !info.efforts.is_empty());
        if models.is_empty() {
            return self.efforts_in_help(option);
        }
        // For a model that is not listed, only the efforts that all models take are safe.
        let is_chosen = |info: &&ModelInfo| Some(info.name.as_str()) == model;
        if models.iter().any(is_chosen) {
            models.retain(is_chosen);
        }
        let mut efforts = Effort::VARIANTS.to_vec();
        efforts.retain(|effort| models.iter().all(|info| info.efforts.contains(effort)));
        efforts
    }

    fn efforts_in_help(&self, option: &str) -> Vec<Effort> {
        let Some((_, rest)) = self.help.split_once(&format!(" {option} ")) else {
            return Vec::new();
        };
        let description = rest
            .split_once(" --")
            .map_or(rest, |(before_next, _)| before_next);
        // Examples are not a full list.
        if description.contains("e.g.") {
            return Vec::new();
        }
        description
            .split(|c: char| !c.is_alphabetic())
            .filter_map(|word| word.parse().ok())
            .collect()
    }
}

pub struct Prober<'a> {
    pub cli: &'static Cli,
    pub program: &'a Program,
    /// The folder that holds the cache, and in which the CLI is started.
    pub folder: &'a Path,
}

impl Prober<'_> {
    pub async fn probe(&self) -> Result<Capabilities, Failure> {
        // Run this before the other commands, since some CLIs unpack themselves on first start.
        let version = self.version().await?;
        let empty_folder = tempfile::tempdir_in(self.folder).map_err(|error| {
            Failure::new(format!("cannot write {}: {error}", self.folder.display()))
        })?;
        let logged_out = self.cli.without_login(self.program, empty_folder.path());
        let help_commands = self.cli.help_commands.iter();
        let help_pages = help_commands.map(|args| self.run(&logged_out, args));
        let (help_pages, models) = tokio::join!(join_all(help_pages), self.models());
        let mut help = String::new();
        for page in help_pages {
            help += &page?.text;
        }
        Ok(Capabilities {
            version,
            models,
            help,
        })
    }

    async fn run(&self, program: &Program, args: &str) -> Result<ProbeOutput, Failure> {
        Ok(run_probe(program.launch_with(args, self.folder)).await?)
    }

    async fn version(&self) -> Result<Option<String>, Failure> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\d+\.\d+\.\d+(-[\w.]*\w)?").expect("the pattern is valid")
        });
        let output = self.run(self.program, "--version").await?;
        if !output.has_succeeded {
            let error = one_line(&output.text, MAX_ERROR_CHARS);
            return Err(Failure::new(format!("`--version` failed: {error}")));
        }
        Ok(VERSION
            .find(&output.text)
            .map(|version| version.as_str().to_owned()))
    }

    /// Lists the CLI's models. The list is optional, so a failure returns an empty one.
    async fn models(&self) -> Vec<ModelInfo> {
        let Some((args, parse)) = self.cli.models_command else {
            return Vec::new();
        };
        match self.run(self.program, args).await {
            Ok(output) if output.has_succeeded => parse(&output.text),
            _ => {
                tracing::debug!(agent = %self.cli.agent, "cannot list an agent's models");
                Vec::new()
            }
        }
    }

    /// Returns None unless the cache has a fresh and readable entry.
    pub fn cached(&self) -> Option<Capabilities> {
        let path = self.cache_path().ok()?;
        let age = path.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        if age >= CACHE_TTL {
            return None;
        }
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    pub fn write_cache(&self, capabilities: &Capabilities) -> std::io::Result<()> {
        let temp_file = tempfile::NamedTempFile::new_in(self.folder)?;
        std::fs::write(&temp_file, serde_json::to_vec(capabilities)?)?;
        temp_file.persist(self.cache_path()?)?;
        Ok(())
    }

    fn cache_path(&self) -> std::io::Result<PathBuf> {
        let real_path = self.program.path.canonicalize()?;
        let metadata = real_path.metadata()?;
        // Use ctime rather than mtime, since npm gives every file the same mtime.
        let key = (
            real_path,
            metadata.len(),
            metadata.ctime(),
            metadata.ctime_nsec(),
            &self.program.args,
            self.cli.help_commands,
        );
        let digest = Sha256::digest(format!("{key:?}{}", env!("CARGO_PKG_VERSION")));
        let digest = format!("{digest:x}");
        Ok(self
            .folder
            .join(format!("{}-{}.json", self.cli.agent, &digest[..16])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Effort::{High, Low, Max};

    #[test]
    fn options_and_efforts_are_read_from_the_help() {
        let help = "  --safe-mode-ish  x\n  \
                    --effort <level>  How hard\n      (low, high)\n  --max  the max"
            .into();
        let mut capabilities = Capabilities {
            help,
            ..Capabilities::default()
        };
        assert!(
            capabilities.offers("--effort")
                && !capabilities.offers("--safe-mode")
                && !capabilities.offers("-e")
        );
        assert_eq!(capabilities.efforts("--effort", None), [Low, High]);
        capabilities.models = vec![
            ModelInfo {
                name: "a".into(),
                efforts: vec![Low, Max],
            },
            ModelInfo {
                name: "b".into(),
                efforts: vec![Low],
            },
        ];
        assert_eq!(capabilities.efforts("-c", Some("a")), [Low, Max]);
        assert_eq!(capabilities.efforts("-c", None), [Low]);
    }
}
