//! What has happened to the changed files before: commits, findings and their marks, and people's
//! comments.

use std::sync::LazyLock;

use regex::Regex;

use super::{Gathered, hunks_of};
use crate::git::{GitError, PastCommit, Repo};
use crate::model::{Change, Clue, FileStatus, Layer, Mark, count, one_line};
use crate::redact::{Redactor, without_addresses};
use crate::store::PastFinding;

/// How many commits are looked through. Git would otherwise walk the whole history for a file that
/// seldom changes.
const DEPTH: usize = 1_500;
/// Of each kind, for one file.
const MOST: usize = 3;

/// What the store and the forge know of these files, newest first.
#[derive(Default)]
pub struct Recollection {
    pub findings: Vec<PastFinding>,
    pub comments: Vec<PastComment>,
    /// The claim of each learned mute.
    pub muted: Vec<String>,
    pub gaps: Vec<String>,
}

/// A person's remark in the review of another change.
pub struct PastComment {
    pub path: String,
    pub text: String,
}

pub fn commits(change: &Change, repo: &Repo, redactor: &Redactor) -> Result<Gathered, GitError> {
    let files: Vec<_> = change
        .reviewable()
        .filter(|file| file.status != FileStatus::Added && !file.hunks.is_empty())
        .collect();
    let Some(base) = change.info.base.as_ref().filter(|_| !files.is_empty()) else {
        return Ok(Gathered::default());
    };
    let commits = repo.commits_to(
        base,
        &files
            .iter()
            .map(|file| file.former_path())
            .collect::<Vec<_>>(),
        DEPTH,
    )?;
    let mut by_path = std::collections::HashMap::<&str, Vec<&PastCommit>>::new();
    for commit in &commits {
        commit
            .paths
            .iter()
            .for_each(|path| by_path.entry(path).or_default().push(commit));
    }
    let mut gathered = Gathered::default();
    gathered.gaps.extend(
        repo.is_shallow()
            .then(|| "the clone is shallow, so older commits are unknown".into()),
    );
    for (file, commits) in files
        .iter()
        .filter_map(|file| Some((file, by_path.get(file.former_path())?)))
    {
        let repairs = commits
            .iter()
            .filter(|commit| is_repair(&commit.subject))
            .count();
        let warning = if repairs >= 2 && repairs * 4 >= commits.len() {
            "; it is fragile"
        } else {
            ""
        };
        let mended = if repairs > 0 {
            format!(", {repairs} of them fixes or reverts{warning}")
        } else {
            String::new()
        };
        let topic = format!(
            "{} has {}{mended}:",
            file.path,
            count(commits.len(), "recent commit")
        );
        let mut taken = [0, 0];
        for commit in commits {
            let nth = &mut taken[usize::from(is_repair(&commit.subject))];
            *nth += 1;
            let rank = if is_repair(&commit.subject) {
                2 * *nth
            } else {
                3 * *nth
            };
            // Half a secret matches no pattern, so it is hidden before the text is cut.
            let subject = || one_line(&without_addresses(&redactor.text(&commit.subject)), 200);
            let text = || format!("{:.8} {} {}", commit.id, commit.date, subject());
            gathered
                .clues
                .extend((*nth <= MOST).then(|| {
                    Clue::new(Layer::History, &topic, text(), rank).about(hunks_of(file))
                }));
        }
    }
    Ok(gathered)
}

pub fn is_repair(subject: &str) -> bool {
    static WORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"\b(?:(?:hot|bug)?fix(?:e[sd])?|revert(?:s|ed)?|regression|roll ?back|bug|crash)\b",
            r"\b(?:typos?|spelling|lint\w*|docs?|format\w*|comments?)\b",
        ]
        .map(|words| Regex::new(&format!("(?i-u){words}")).expect("the pattern is valid"))
    });
    WORDS[0].is_match(subject) && !WORDS[1].is_match(subject)
}

pub fn recalled(
    change: &Change,
    Recollection {
        findings,
        comments,
        muted,
        gaps,
    }: Recollection,
) -> Gathered {
    let topic = "People here have found such findings wrong at least three times. Report one only if it is critical, more \
                 severe than these, or of another category:";
    let clues = muted
        .iter()
        .map(|claim| Clue::new(Layer::History, topic, one_line(claim, 240), 0))
        .collect();
    let mut gathered = Gathered {
        clues,
        gaps,
        ..Gathered::default()
    };
    for file in change.reviewable() {
        let is_here = |path: &str| path == file.path || path == file.former_path();
        let mut own: Vec<_> = findings
            .iter()
            .filter(|finding| is_here(&finding.path))
            .collect();
        own.sort_by_key(|finding| {
            (
                finding.mark != Some(Mark::CausedBug),
                finding.mark.is_none(),
            )
        });
        let mut seen = std::collections::HashSet::new();
        own.retain(|finding| seen.insert(&finding.claim));
        for (nth, finding) in own.into_iter().take(2 * MOST).enumerate() {
            let verdict = match finding.mark {
                Some(Mark::Accept) => "a person accepted it",
                Some(Mark::CausedBug) => "it went on to cause a bug",
                Some(Mark::Dismiss) => "a person chose not to act",
                Some(Mark::FalsePositive) => "a person found it wrong",
                None => "nobody judged it",
            };
            let reason = finding
                .reason
                .as_ref()
                .map(|reason| format!(": {}", one_line(reason, 200)))
                .unwrap_or_default();
            let text = format!(
                "{}: {} ({verdict}{reason})",
                finding.severity,
                one_line(&finding.claim, 240)
            );
            let rank = if finding.mark.is_some() { nth } else { nth + 6 };
            gathered.clues.push(
                Clue::new(
                    Layer::History,
                    format!("Earlier findings in {}:", file.path),
                    text,
                    rank,
                )
                .about(hunks_of(file)),
            );
        }
        for (nth, comment) in comments
            .iter()
            .filter(|comment| is_here(&comment.path))
            .take(MOST)
            .enumerate()
        {
            let (topic, text) = (
                format!("People's comments on {} in earlier reviews:", file.path),
                without_addresses(&comment.text),
            );
            gathered.clues.push(
                Clue::new(Layer::History, topic, one_line(&text, 400), 2 * nth + 1)
                    .about(hunks_of(file)),
            );
        }
    }
    gathered
}
