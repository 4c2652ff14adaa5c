//! Answers git's `pre-push` hook. The push goes ahead only after a whole review with nothing
//! against it.

use std::path::Path;
use std::time::{Duration, Instant};

use super::pushed::{self, PushedRange};
use super::state::TreeState;
use super::verdict::Verdict;
use super::{messages, review};
use crate::config::Folders;
use crate::engine::{Selection, Target};
use crate::git::Repo;
use crate::hook::agent_shell::calling_agent;
use crate::hook::kind::HookKind;
use crate::hook::registry::Registry;
use crate::model::{Decision, Family, UserError};
use crate::sandbox::environment;
use crate::sandbox::process::CALL_VARIABLE;
use crate::store::Store;

/// Reviews the commits that git lists in `input`, and returns whether they may be pushed. `say`
/// gets the text for whoever is pushing.
pub fn before_push(
    input: &str,
    cwd: &Path,
    folders: &Folders,
    timeout: Duration,
    say: fn(&str),
) -> bool {
    if environment::value(CALL_VARIABLE).is_some() {
        return true;
    }
    let push = Push {
        folders,
        agent: calling_agent(folders),
        deadline: Instant::now() + timeout,
        say,
    };
    let is_allowed = push.review(input, cwd).unwrap_or_else(|error| {
        say(&messages::error_for_user(&error));
        false
    });
    if !is_allowed {
        say(match push.agent {
            Some(_) => "Nothing was pushed. Only the user may decide to push this as it is.",
            None => "Nothing was pushed. To push without a review, use `git push --no-verify`.",
        });
    }
    is_allowed
}

struct Push<'a> {
    folders: &'a Folders,
    /// The agent that is pushing, if it is not a person.
    agent: Option<HookKind>,
    deadline: Instant,
    say: fn(&str),
}

impl Push<'_> {
    fn review(&self, input: &str, cwd: &Path) -> Result<bool, UserError> {
        let repo = Repo::discover(cwd)?;
        let registry = Registry::load(self.folders)?;
        let Some(hook) = registry.find(HookKind::PrePush, &repo) else {
            // Other repositories or teammates may share a script. One in `.git` came with a move.
            if repo.common_dir.join("hooks/pre-push").exists() {
                (self.say)(
                    "Swisscheese has not reviewed this push. If you have moved the repository, run \
                     `swisscheese hook install pre-push` again.",
                );
            }
            return Ok(true);
        };

        let mut is_allowed = true;
        for mut range in pushed::ranges(&repo, input)? {
            if self.agent.is_some() {
                range.start_before_new_settings(&repo)?;
            }
            (self.say)(&format!(
                "Swisscheese is reviewing the commits for {}.",
                range.name
            ));
            let selection = Selection {
                cwd: repo.root().to_owned(),
                authors: self.authors(&repo, &range)?,
                paths: Vec::new(),
                target: Target::Pushed {
                    base: range.base,
                    head: range.head,
                    branch: range.branch,
                },
            };
            let done = review::run(self.folders, hook, selection, self.deadline)?;
            let verdict = Verdict::new(done.run, &done.review);
            if self.agent.is_some() && !verdict.standing.is_empty() {
                let store = Store::open(&self.folders.data)?;
                (self.say)(&messages::findings_for_agent(
                    &done.review,
                    &verdict,
                    &store,
                )?);
            } else if self.agent.is_some() && !verdict.holes.is_empty() {
                (self.say)(&messages::holes_for_agent(&verdict));
            } else {
                (self.say)(&messages::verdict_for_user(&verdict, ""));
            }
            if done.has_timed_out {
                return Err(review::out_of_time());
            }
            is_allowed &= !verdict.needs_work() && verdict.decision != Decision::RequestChanges;
        }
        Ok(is_allowed)
    }

    /// The agent that is pushing, and the one whose hook last fired on the pushed branch.
    fn authors(&self, repo: &Repo, range: &PushedRange) -> Result<Vec<Family>, UserError> {
        let state = TreeState::load(self.folders, repo)?;
        let mut authors = Vec::from_iter(self.agent.and_then(|agent| agent.family(None)));
        if let Some(last) = state.last
            && last.verdict.is_some()
            && last.branch == range.branch
        {
            authors.extend(last.author);
        }
        Ok(authors)
    }
}
