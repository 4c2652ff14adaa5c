//! The options that several commands share, and what they resolve to.

use std::io::Read;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::Context;
use crate::config::{Config, family_named};
use crate::engine::{PanelChoice, Selection, Sources, Target, selection_of};
use crate::forge::{ForgeError, Forges};
use crate::model::{Project, Severity, UserError};
use crate::report::Filter;

const LARGEST_PATCH: u64 = crate::change::LARGEST_DIFF as u64;

#[derive(clap::Args)]
#[group(id = "change")]
#[command(next_help_heading = "What to review")]
pub struct ChangeArgs {
    /// A pull request (482, owner/repo#482 or a URL), a branch (against the default branch), a
    /// commit, A..B or A...B
    ///
    /// Without one: everything since this branch left the default branch, with uncommitted and
    /// untracked work. If that is nothing, the last commit.
    #[arg(group = "source")]
    target: Option<String>,
    /// Everything since the merge base with REV, uncommitted and untracked work included
    #[arg(long, value_name = "REV", group = "source")]
    base: Option<String>,
    /// Everything since HEAD, untracked work included
    #[arg(long, group = "source")]
    uncommitted: bool,
    /// The index alone
    #[arg(long, group = "source")]
    staged: bool,
    /// A patch, or - for standard input; needs no repository
    #[arg(long, value_name = "FILE", group = "source")]
    patch: Option<PathBuf>,
    /// The model family that wrote the change, such as anthropic (repeatable)
    #[arg(long, value_name = "FAMILY")]
    author: Vec<String>,
    /// Only these paths
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl ChangeArgs {
    pub fn resolve(self, context: &Context, config: &Config) -> Result<Selection, UserError> {
        let target = match (self.target, self.base, self.patch) {
            (Some(revision), ..) => Target::Revision(revision),
            (_, Some(revision), _) => Target::Since(revision),
            (.., Some(path)) => read_patch(context, &path)?,
            _ if self.uncommitted => Target::Uncommitted,
            _ if self.staged => Target::Staged,
            _ => Target::Default,
        };
        let authors = self.author.iter().map(|word| family_named(word)).collect();
        let (selection, forges) = (
            Selection {
                cwd: context.cwd.clone(),
                target,
                paths: self.paths,
                authors,
            },
            context.forges(config),
        );
        let Target::Revision(text) = &selection.target else {
            return Ok(selection);
        };
        let Some(reference) = forges.reference(text, &context.cwd) else {
            return Ok(selection);
        };
        Ok(selection_of(
            forges.open(&forges.find(&reference, &context.cwd)?.id, &context.cwd)?,
            selection,
        ))
    }
}

#[derive(clap::Args)]
pub struct RepositoryArgs {
    /// owner/repo or a URL, in place of this clone's repository (repeatable)
    #[arg(long)]
    repo: Vec<String>,
}

impl RepositoryArgs {
    pub fn is_empty(&self) -> bool {
        self.repo.is_empty()
    }

    pub fn resolve(&self, context: &Context, forges: &Forges) -> Result<Vec<Project>, ForgeError> {
        match self.is_empty() {
            true => Ok(vec![forges.project_here(&context.cwd)?]),
            false => self
                .repo
                .iter()
                .map(|name| forges.project_named(name, &context.cwd))
                .collect(),
        }
    }
}

fn read_patch(context: &Context, path: &std::path::Path) -> Result<Target, UserError> {
    let is_stdin = path.as_os_str() == "-";
    let name = if is_stdin {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    let mut bytes = Vec::new();
    let read = match is_stdin {
        true => std::io::stdin().take(LARGEST_PATCH).read_to_end(&mut bytes),
        false => std::fs::File::open(context.cwd.join(path))
            .and_then(|file| file.take(LARGEST_PATCH).read_to_end(&mut bytes)),
    };
    match read {
        Err(error) => Err(UserError::new(
            format!("cannot read {name}: {error}"),
            "pass a patch file, or - for standard input",
        )),
        Ok(size) if size as u64 >= LARGEST_PATCH => Err(UserError::new(
            format!("the patch has {} MB or more", LARGEST_PATCH >> 20),
            "split it",
        )),
        Ok(_) => Ok(Target::Patch { name, bytes }),
    }
}

#[derive(clap::Args)]
#[group(id = "panel")]
#[command(next_help_heading = "Who reviews")]
pub struct PanelArgs {
    /// Seat only this reviewer (repeatable)
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
    /// Give the voters these packs, in turn, in place of their own (repeatable)
    #[arg(long, value_name = "ID")]
    pack: Vec<String>,
    /// Seat the five personas of the council, with the voters taking them in turn
    #[arg(long, conflicts_with = "pack")]
    council: bool,
    /// What the change is meant to do, in your words
    #[arg(long, value_name = "TEXT")]
    intent: Option<String>,
    /// A text file that says what the change must do
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// lcov or Cobertura data, measured on the change (repeatable)
    #[arg(long, value_name = "FILE")]
    coverage: Vec<PathBuf>,
    /// Have every hunk read afresh; earlier findings and marks still hold
    #[arg(long)]
    pub full: bool,
}

impl PanelArgs {
    pub fn resolve(self, context: &Context) -> PanelChoice {
        let (spec, coverage) = (
            self.spec.map(|path| context.cwd.join(path)),
            self.coverage.iter().map(|path| context.cwd.join(path)),
        );
        let sources = Sources {
            intent: self.intent,
            spec,
            coverage: coverage.collect(),
        };
        PanelChoice {
            reviewers: self.reviewer,
            packs: self.pack,
            council: self.council,
            full: self.full,
            sources,
            ..PanelChoice::default()
        }
    }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output")]
pub struct ReportArgs {
    /// How to print the report; jsonl is the run's events, as they happen
    #[arg(long)]
    pub format: Option<Format>,
    /// Show only findings that are at least this severe; the decision still counts all
    #[arg(long, value_name = "SEVERITY", value_parser = word::<Severity>(Severity::VARIANTS))]
    min_severity: Option<Severity>,
    /// Show only findings of this category (repeatable)
    #[arg(long)]
    category: Vec<String>,
    /// Show only findings that are new, unaddressed or newly fixed
    #[arg(long)]
    only_changes: bool,
    /// Exit with 1 if changes are needed, and with 3 if the review is incomplete
    #[arg(long)]
    check: bool,
    /// A check that fails only on findings of this severity or worse
    #[arg(long, value_name = "SEVERITY", value_parser = word::<Severity>(&["warning", "critical"]))]
    fail_on: Option<Severity>,
}

impl ReportArgs {
    pub fn filter(&self) -> Filter {
        let categories = self
            .category
            .iter()
            .map(|category| category.as_str().into())
            .collect();
        Filter {
            min_severity: self.min_severity,
            categories,
            only_changes: self.only_changes,
            ..Filter::default()
        }
    }

    /// The least severity that fails the check, if one was asked for.
    pub fn gate(&self) -> Option<Severity> {
        self.fail_on.or(self.check.then_some(Severity::Warning))
    }

    /// Whether the cockpit can and should take the place of a printed report.
    pub fn wants_cockpit(&self) -> bool {
        self.format.is_none() && self.gate().is_none() && super::output::is_terminal()
    }
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Json,
    Jsonl,
    Sarif,
    Rdjson,
    Codequality,
    Task,
}

/// The format of a command that prints no report.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DataFormat {
    Text,
    Json,
}

pub fn word<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
