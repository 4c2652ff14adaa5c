//! Has the live panel review commits whose bugs are known, and compares it with each of its members
//! alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::escapes::{NEAR_LINES, culprits, load_commit, suspects};
use crate::engine::{Selection, Target};
use crate::git::Repo;
use crate::model::{Finding, Hunk, Observation, Place, RunId, Side, UserError};
use crate::review::stats::f1;
use crate::review::{Review, SHOWN_AT};

/// A commit that brought in bugs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrialCase {
    id: Option<String>,
    /// A clone, from the folder of the list. Without it, the repository here.
    repo: Option<PathBuf>,
    commit: String,
    #[serde(default)]
    bugs: Vec<KnownBug>,
    /// A commit that fixed or reverted it. The lines of `commit` that it changes are one bug.
    fix: Option<String>,
}

#[derive(Deserialize)]
struct KnownBug {
    path: String,
    line: u32,
    end_line: Option<u32>,
}

pub struct Trial {
    pub id: String,
    pub selection: Selection,
    /// Each with its places.
    bugs: Vec<Vec<Place>>,
}

#[derive(Default, Serialize)]
pub struct Standings {
    pub cases: Vec<TrialOutcome>,
    pub known_bugs: usize,
    /// Its standing findings, and those of them with a confidence of a half or more.
    pub panel: Tally,
    pub panel_confident: Tally,
    /// Each one's own warnings and criticals, before any merge or debate.
    pub members: BTreeMap<String, Tally>,
}

#[derive(Serialize)]
pub struct TrialOutcome {
    id: String,
    run: Option<RunId>,
    known_bugs: usize,
    caught: usize,
    pub holes: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub findings: usize,
    pub caught: usize,
    /// In percent.
    pub f1: f64,
    pub tokens: u64,
}

impl TrialCase {
    /// Fails before anything is spent, if the case cannot be scored.
    pub fn prepare(self, cwd: &Path, folder: &Path) -> Result<Trial, UserError> {
        let cwd = self.repo.map_or(cwd.to_owned(), |repo| folder.join(repo));
        let repo = Repo::discover(&cwd)?;
        let unknown = || {
            UserError::new(
                format!("unknown revision `{}`", self.commit),
                "fetch it, or name its clone as `repo`",
            )
        };
        let commit = repo.commit_id(&self.commit).ok_or_else(unknown)?;
        let place = |path: String, line_start: u32, end: u32| Place {
            path,
            side: Side::New,
            line_start,
            line_end: end.max(line_start),
        };
        let (change, mut bugs) = (load_commit(&cwd, &commit)?, Vec::new());
        for bug in self.bugs {
            let bug = place(
                bug.path.trim_start_matches("./").into(),
                bug.line,
                bug.end_line.unwrap_or(0),
            );
            let file = change.files.iter().find(|file| file.path == bug.path);
            let mut shown = file
                .iter()
                .flat_map(|file| &file.hunks)
                .flat_map(Hunk::lines)
                .filter_map(|line| line.new);
            if !shown.any(|line| (bug.line_start..=bug.line_end).contains(&line)) {
                return Err(UserError::new(
                    format!("{bug} is not in the diff of {}", self.commit),
                    "give its path from the root, and its line after that commit",
                ));
            }
            bugs.push(vec![bug]);
        }
        if let Some(fix) = self.fix.filter(|_| bugs.is_empty()) {
            let fix = load_commit(&cwd, &fix)?;
            let lines = culprits(&fix)
                .into_iter()
                .map(|file| suspects(&repo, &fix, file))
                .collect::<Result<Vec<_>, _>>()?
                .concat();
            let own: Vec<Place> = lines
                .into_iter()
                .filter(|it| it.commit == commit)
                .map(|it| place(it.path, it.line, 0))
                .collect();
            bugs.extend(Some(own).filter(|own| !own.is_empty()));
        }
        if bugs.is_empty() {
            return Err(UserError::new(
                format!("no bug of {} is known", self.commit),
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

impl Standings {
    pub fn add(&mut self, trial: &Trial, review: &Review) {
        let count = |tally: &mut Tally, said: Vec<&Observation>, tokens: u64| {
            let is_caught = |places: &&Vec<Place>| {
                places.iter().any(|bug| {
                    said.iter().any(|it| {
                        it.place
                            .distance(bug)
                            .is_some_and(|lines| lines <= NEAR_LINES)
                    })
                })
            };
            let caught = trial.bugs.iter().filter(is_caught).count();
            (tally.findings, tally.caught, tally.tokens) = (
                tally.findings + said.len(),
                tally.caught + caught,
                tally.tokens + tokens,
            );
            caught
        };
        // What people have since said of a finding is no merit of the panel.
        let stands = |it: &&Finding| {
            it.severity.is_serious() && it.state() == crate::model::FindingState::Open
        };
        let standing = |least: f64| {
            review
                .findings
                .all()
                .filter(stands)
                .filter(|it| it.confidence >= least)
                .map(Finding::said)
                .collect()
        };
        let caught = count(&mut self.panel, standing(0.0), review.roster.charged);
        count(
            &mut self.panel_confident,
            standing(SHOWN_AT),
            review.roster.charged,
        );
        for seat in review.roster.seated() {
            let own =
                review.findings.raws.iter().filter(|raw| {
                    raw.origin.reviewer == seat.name && raw.said.severity.is_serious()
                });
            let tokens = review
                .roster
                .work(&seat.name)
                .map_or(0, |work| work.usage.weighted() + work.estimated);
            count(
                self.members.entry(seat.name.to_string()).or_default(),
                own.map(|raw| &raw.said).collect(),
                tokens,
            );
        }
        self.known_bugs += trial.bugs.len();
        for tally in self
            .members
            .values_mut()
            .chain([&mut self.panel, &mut self.panel_confident])
        {
            tally.f1 = (1000.0 * f1(tally.caught, tally.findings, self.known_bugs)).round() / 10.0;
        }
        let holes = review.outcome().holes;
        self.cases.push(TrialOutcome {
            id: trial.id.clone(),
            run: review.run.clone(),
            known_bugs: trial.bugs.len(),
            caught,
            holes,
        });
    }
}
