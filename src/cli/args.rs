//! The options that several commands share, and what they resolve to.
//!
//! The doc comments on clap's types are the text of `--help`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::context::Context;
use crate::config::{Config, family_named};
use crate::engine::{ContextInputs, PanelOptions, Selection, Target, select_pull};
use crate::forge::{ForgeError, Forges, OpenedPull};
use crate::model::{Project, PullId, Severity, UserError};
use crate::report::Filter;

const MAX_PATCH_BYTES: u64 = crate::change::MAX_DIFF_SIZE as u64;

#[derive(clap::Args)]
#[group(id = "change")]
#[command(next_help_heading = "What to review")]
pub struct ChangeArgs {
    /// A pull request (482, owner/repo#482 or a URL), a branch (against the default branch), a
    /// commit, A..B or A...B
    ///
    /// The default is everything since this branch left the default branch, including uncommitted
    /// and untracked files. If there is no such change, it is the last commit.
    #[arg(group = "source")]
    target: Option<String>,
    /// Review everything since the merge base with REV, including uncommitted and untracked files
    #[arg(long, value_name = "REV", group = "source")]
    base: Option<String>,
    /// Review everything since HEAD, including untracked files
    #[arg(long, group = "source")]
    uncommitted: bool,
    /// Review only the staged changes
    #[arg(long, group = "source")]
    staged: bool,
    /// Review a patch file, or - for standard input. This needs no repository
    #[arg(long, value_name = "FILE", group = "source")]
    patch: Option<PathBuf>,
    /// The model family that wrote the change, such as anthropic (repeatable)
    #[arg(long, value_name = "FAMILY")]
    author: Vec<String>,
    /// Review only these paths
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl ChangeArgs {
    /// Returns the selected change. If the target names a pull request, this fetches it.
    pub fn resolve(self, context: &Context, config: &Config) -> Result<Selection, UserError> {
        self.select(context, config, Forges::open)
    }

    /// Like [`Self::resolve`], but leaves a pull request's threads until its diff is on screen.
    pub fn resolve_for_cockpit(
        self,
        context: &Context,
        config: &Config,
    ) -> Result<Selection, UserError> {
        self.select(context, config, Forges::open_diff)
    }

    fn select(
        self,
        context: &Context,
        config: &Config,
        open_pull: fn(&Forges, &PullId, &Path) -> Result<OpenedPull, ForgeError>,
    ) -> Result<Selection, UserError> {
        let target = match (self.target, self.base, self.patch) {
            (Some(revision), ..) => Target::Revision(revision),
            (_, Some(revision), _) => Target::Since(revision),
            (.., Some(path)) => read_patch(context, &path)?,
            _ if self.uncommitted => Target::Uncommitted,
            _ if self.staged => Target::Staged,
            _ => Target::Default,
        };
        let authors = self.author.iter().map(|word| family_named(word)).collect();
        let selection = Selection {
            cwd: context.cwd.clone(),
            target,
            paths: self.paths,
            authors,
        };
        let forges = context.forges(config);
        let Target::Revision(text) = &selection.target else {
            return Ok(selection);
        };
        let Some(reference) = forges.parse_reference(text, &context.cwd) else {
            return Ok(selection);
        };
        let pull = forges.find(&reference, &context.cwd)?;
        let opened = open_pull(&forges, &pull.id, &context.cwd)?;
        Ok(select_pull(opened, selection))
    }
}

#[derive(clap::Args)]
pub struct RepositoryArgs {
    /// The repository, as owner/repo or a URL. The default is that of this clone (repeatable)
    #[arg(long)]
    repo: Vec<String>,
}

impl RepositoryArgs {
    pub fn is_empty(&self) -> bool {
        self.repo.is_empty()
    }

    pub fn resolve(&self, context: &Context, forges: &Forges) -> Result<Vec<Project>, ForgeError> {
        if self.is_empty() {
            return Ok(vec![forges.default_project(&context.cwd)?]);
        }
        self.repo
            .iter()
            .map(|name| forges.project_named(name, &context.cwd))
            .collect()
    }
}

fn read_patch(context: &Context, path: &Path) -> Result<Target, UserError> {
    let is_stdin = path.as_os_str() == "-";
    let name = if is_stdin {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    let mut bytes = Vec::new();
    let read = if is_stdin {
        std::io::stdin()
            .take(MAX_PATCH_BYTES)
            .read_to_end(&mut bytes)
    } else {
        std::fs::File::open(context.cwd.join(path))
            .and_then(|file| file.take(MAX_PATCH_BYTES).read_to_end(&mut bytes))
    };
    match read {
        Err(error) => Err(UserError::usage(
            format!("cannot read {name}: {error}"),
            "pass a patch file, or - for standard input",
        )
        .with_source(error)),
        Ok(size) if size as u64 >= MAX_PATCH_BYTES => Err(UserError::usage(
            format!(
                "the patch in {name} is too large: the limit is {} MB",
                MAX_PATCH_BYTES >> 20
            ),
            "split it into smaller patches",
        )),
        Ok(_) => Ok(Target::Patch { name, bytes }),
    }
}

#[derive(clap::Args)]
#[group(id = "panel")]
#[command(next_help_heading = "Who reviews")]
pub struct PanelArgs {
    /// Use only this reviewer (repeatable)
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
    /// Review with this pack, such as security. Several are shared out among the reviewers
    /// (repeatable)
    #[arg(long, value_name = "ID")]
    pack: Vec<String>,
    /// Review from five points of view, which are shared out among the reviewers
    #[arg(long, conflicts_with = "pack")]
    council: bool,
    /// What the change is meant to do, in your words
    #[arg(long, value_name = "TEXT")]
    intent: Option<String>,
    /// A text file that says what the change must do
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// A test coverage report for the change, in lcov or Cobertura format (repeatable)
    #[arg(long, value_name = "FILE")]
    coverage: Vec<PathBuf>,
    /// Review every hunk again, without cached results. Earlier findings and marks are kept
    #[arg(long)]
    pub full: bool,
}

impl PanelArgs {
    pub fn resolve(self, context: &Context, proof: &ProofArgs) -> PanelOptions {
        let in_cwd = |path: PathBuf| context.cwd.join(path);
        let sources = ContextInputs {
            intent: self.intent,
            spec: self.spec.map(in_cwd),
            coverage: self.coverage.into_iter().map(in_cwd).collect(),
        };
        PanelOptions {
            reviewers: self.reviewer,
            packs: self.pack,
            council: self.council,
            ignore_cache: self.full,
            prove: proof.prove,
            sources,
            ..PanelOptions::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running code")]
pub struct ProofArgs {
    /// Reproduce findings by running the code in a sandbox, even if someone else wrote it
    #[arg(long)]
    prove: bool,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output")]
pub struct ReportArgs {
    /// How to print the report. jsonl prints the run's events as they happen
    #[arg(long)]
    pub format: Option<Format>,
    /// Show only findings that are at least this severe. The decision still counts all of them
    #[arg(
        long,
        value_name = "SEVERITY",
        value_parser = enum_parser::<Severity>(Severity::VARIANTS)
    )]
    min_severity: Option<Severity>,
    /// Show only findings of this category (repeatable)
    #[arg(long)]
    category: Vec<String>,
    /// Show only findings that are new, newly fixed, or edited but not fixed
    #[arg(long)]
    only_changes: bool,
    /// Exit with 1 if changes are needed, and with 3 if the review is incomplete
    #[arg(long)]
    check: bool,
    /// Like --check, but exit with 1 only for findings of this severity or worse
    #[arg(
        long,
        value_name = "SEVERITY",
        value_parser = enum_parser::<Severity>(&["warning", "critical"])
    )]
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

    /// The lowest severity that fails the check, if a check was asked for.
    pub fn fail_threshold(&self) -> Option<Severity> {
        match self.fail_on {
            None if self.check => Some(Severity::Warning),
            severity => severity,
        }
    }

    /// Whether the cockpit can and should take the place of a printed report.
    pub fn wants_cockpit(&self) -> bool {
        self.format.is_none() && self.fail_threshold().is_none() && super::output::is_terminal()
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

/// Parses an enum, and offers `names` as its possible values.
pub fn enum_parser<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// Parses a day, a month or a number of days ago, and returns a day such as 2026-01-31.
pub fn parse_day(text: &str) -> Result<String, &'static str> {
    let day = days_ago(text)
        .or_else(|| text.parse().ok())
        .or_else(|| format!("{text}-01").parse().ok());
    day.map(|day| day.to_string())
        .ok_or("give a day (2026-01-31), a month (2026-01) or a number of days ago (30d)")
}

/// The day that a text such as `30d` stands for, in UTC.
fn days_ago(text: &str) -> Option<jiff::civil::Date> {
    let days: u16 = text.strip_suffix('d')?.parse().ok()?;
    let age = jiff::SignedDuration::from_hours(i64::from(days) * 24);
    let then = jiff::Timestamp::now().checked_sub(age).ok()?;
    Some(then.to_zoned(jiff::tz::TimeZone::UTC).date())
}
