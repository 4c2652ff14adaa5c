//! A trial: a commit whose bugs are known, for the live panel to review.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::fixes::{load_commit, suspect_files, suspect_lines};
use crate::engine::{Selection, Target};
use crate::git::Repo;
use crate::model::{Change, Hunk, Place, Side, UserError};

/// A line of the list of cases: a commit that brought in bugs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrialCase {
    id: Option<String>,
    /// A clone, relative to the folder of the list. Without it, the current repository is meant.
    repo: Option<PathBuf>,
    commit: String,
    #[serde(default)]
    bugs: Vec<KnownBug>,
    /// A commit that fixed or reverted `commit`. The lines of `commit` that it changes count as one
    /// bug.
    fix: Option<String>,
}

#[derive(Deserialize)]
struct KnownBug {
    path: String,
    line: u32,
    end_line: Option<u32>,
}

/// A case that has been checked, and is ready to be reviewed.
pub struct Trial {
    pub id: String,
    pub selection: Selection,
    /// The places of each known bug.
    pub(super) bugs: Vec<Vec<Place>>,
}

impl TrialCase {
    /// Validates the case and locates its bugs, so that no money is spent on a case that cannot be
    /// scored. `folder` is the folder that contains the list of cases.
    pub fn prepare(self, cwd: &Path, folder: &Path) -> Result<Trial, UserError> {
        let cwd = match &self.repo {
            Some(repo) => folder.join(repo),
            None => cwd.to_owned(),
        };
        let repo = Repo::discover(&cwd)?;
        let commit = repo.commit_id(&self.commit).ok_or_else(|| {
            UserError::usage(
                format!("unknown revision `{}`", self.commit),
                "fetch it, or set the case's `repo` to a clone that has it",
            )
        })?;
        let change = load_commit(&cwd, &commit)?;

        let mut bugs = Vec::new();
        for bug in &self.bugs {
            let place = bug.place();
            if !is_in_diff(&place, &change) {
                return Err(UserError::usage(
                    format!("{place} is not in the diff of {}", self.commit),
                    "give the path from the repository's root, and the line as of that commit",
                ));
            }
            bugs.push(vec![place]);
        }
        if bugs.is_empty()
            && let Some(fix) = &self.fix
        {
            let places = lines_fixed(&repo, &load_commit(&cwd, fix)?, &commit)?;
            if !places.is_empty() {
                bugs.push(places);
            }
        }
        if bugs.is_empty() {
            return Err(UserError::usage(
                format!("the case for {} has no known bug", self.commit),
                "list its `bugs`, or name a `fix` that changes its lines",
            ));
        }
        Ok(Trial {
            id: self.id.unwrap_or(self.commit),
            selection: Selection {
                cwd,
                target: Target::Revision(commit),
                ..Selection::default()
            },
            bugs,
        })
    }
}

impl KnownBug {
    fn place(&self) -> Place {
        Place {
            path: self.path.trim_start_matches("./").into(),
            side: Side::New,
            line_start: self.line,
            line_end: self.end_line.unwrap_or(self.line).max(self.line),
        }
    }
}

/// Whether the diff of `change` shows any line of `place`.
fn is_in_diff(place: &Place, change: &Change) -> bool {
    let Some(file) = change.files.iter().find(|file| file.path == place.path) else {
        return false;
    };
    file.hunks
        .iter()
        .flat_map(Hunk::lines)
        .filter_map(|line| line.new)
        .any(|number| (place.line_start..=place.line_end).contains(&number))
}

/// The lines that `commit` wrote and that `fix` changes.
fn lines_fixed(repo: &Repo, fix: &Change, commit: &str) -> Result<Vec<Place>, UserError> {
    let mut places = Vec::new();
    for file in suspect_files(fix) {
        for suspect in suspect_lines(repo, fix, file)? {
            if suspect.commit == commit {
                places.push(Place {
                    path: suspect.path,
                    side: Side::New,
                    line_start: suspect.line,
                    line_end: suspect.line,
                });
            }
        }
    }
    Ok(places)
}
