//! Answers the `Stop` hook of Claude Code or Codex, which fires after every turn of the agent.
//!
//! The agent is sent back only with news: findings on code that has changed, or a review that has
//! begun to fail. The user is told the result every time, unless it is an all-clear that they have
//! seen. So a turn that changed nothing ends at once, and still hides nothing.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::state::{LastTurn, TreeState};
use super::verdict::Verdict;
use super::{base, fingerprint, messages, review};
use crate::config::Folders;
use crate::engine::{Selection, Target};
use crate::git::Repo;
use crate::hook::kind::HookKind;
use crate::hook::registry::{InstalledHook, Registry};
use crate::hook::{agent_shell, files};
use crate::model::{Family, UserError};
use crate::sandbox::environment;
use crate::sandbox::process::CALL_VARIABLE;
use crate::store::Store;

const MAX_SEND_BACKS: usize = 3;
/// How long after the deadline we answer even if the review goes on. The agent waits longer.
const GRACE: Duration = Duration::from_secs(30);

/// What the agent writes to the hook.
#[derive(Deserialize)]
struct Input {
    #[serde(default)]
    session_id: String,
    cwd: Option<PathBuf>,
    /// Whether a hook has sent the agent back in this turn.
    #[serde(default)]
    stop_hook_active: bool,
    model: Option<String>,
}

/// What the hook writes to the agent. Codex refuses any other field.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    /// The agent's next order.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// For the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
}

impl Answer {
    fn tell_user(message: String) -> Self {
        Self {
            system_message: Some(message),
            ..Self::default()
        }
    }

    fn send_back(reason: String, message: String) -> Self {
        Self {
            decision: Some("block"),
            reason: Some(reason),
            system_message: Some(message),
        }
    }
}

/// Answers the JSON in `input`. It cannot fail: whatever goes wrong is in the answer.
pub fn after_turn(
    kind: HookKind,
    input: &[u8],
    cwd: &Path,
    folders: &Folders,
    timeout: Duration,
) -> Answer {
    if environment::value(CALL_VARIABLE).is_some() {
        return Answer::default();
    }
    let turn = match Turn::new(kind, input, cwd, folders, timeout) {
        Ok(Some(turn)) => turn,
        Ok(None) => return Answer::default(),
        Err(error) => return Answer::tell_user(messages::error_for_user(&error)),
    };
    let was_sent_back = turn.input.stop_hook_active;
    // Git, the disk or another hook's lock can hang, and the answer must still come in time.
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(turn.answer()).is_ok());
    let error = match receiver.recv_timeout(timeout + GRACE) {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => error,
        Err(mpsc::RecvTimeoutError::Timeout) => review::out_of_time(),
        Err(mpsc::RecvTimeoutError::Disconnected) => {
            UserError::new("the hook has crashed", "this is a bug in swisscheese")
        }
    };
    // Nothing could be counted, so only the agent's own flag keeps this from going on for ever.
    if was_sent_back {
        Answer::tell_user(messages::error_for_user(&error))
    } else {
        Answer::send_back(
            messages::error_for_agent(&error),
            messages::error_for_user(&error),
        )
    }
}

/// A turn of an agent in a repository that has the hook.
struct Turn {
    input: Input,
    folders: Folders,
    repo: Repo,
    hook: InstalledHook,
    deadline: Instant,
}

/// What is known of the work tree after a turn.
#[derive(Default)]
struct Check {
    /// `None` if there is nothing to review.
    verdict: Option<Verdict>,
    /// Whether the verdict is on other code than after the last turn.
    is_new: bool,
    /// The standing findings, if they are new.
    for_agent: Option<String>,
    /// Further sentences for the user.
    remarks: Vec<String>,
}

impl Turn {
    /// Returns `None` if the agent works in no repository that has the hook.
    fn new(
        kind: HookKind,
        input: &[u8],
        cwd: &Path,
        folders: &Folders,
        timeout: Duration,
    ) -> Result<Option<Self>, UserError> {
        let deadline = Instant::now() + timeout;
        let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
        let input: Input = serde_json::from_slice(input).map_err(|error| {
            let hint = "only the agent runs this command; use `swisscheese review`";
            UserError::system("cannot read the hook's input", error, hint)
        })?;
        let registry = Registry::load(folders)?;
        if registry.hooks.iter().all(|hook| hook.kind != kind) {
            return Err(UserError::config(
                format!("no repository is known to have the {kind} hook"),
                format!("run `swisscheese hook install {kind}`, or `hook remove {kind}`"),
            ));
        }

        let mut places = vec![input.cwd.clone().unwrap_or_else(|| cwd.to_owned())];
        // Claude Code's shell may have left the project.
        if kind == HookKind::Claude {
            places.extend(environment::value("CLAUDE_PROJECT_DIR").map(PathBuf::from));
        }
        for place in places.iter().filter(|place| place.is_dir()) {
            let repo = match Repo::discover(place) {
                Ok(repo) => repo,
                Err(error) if registry.covers(kind, place) => return Err(error.into()),
                Err(error) => {
                    tracing::debug!(%error, "the agent is in no repository with the hook");
                    continue;
                }
            };
            if let Some(hook) = registry.find(kind, &repo) {
                return Ok(Some(Self {
                    input,
                    folders: folders.clone(),
                    hook: hook.clone(),
                    repo,
                    deadline,
                }));
            }
        }
        Ok(None)
    }

    fn answer(&self) -> Result<Answer, UserError> {
        agent_shell::note_agent(&self.folders, self.hook.kind)?;
        let path = TreeState::path(&self.folders, self.repo.root());
        let _lock = files::lock_note(&path)?;
        let mut state = TreeState::load(&self.folders, &self.repo)?;
        if state.installed_at < self.hook.installed_at {
            state.note_install(&self.hook);
        }
        let check = self.check(&mut state);
        state.settle();
        let answer = self.respond(&mut state, check);
        files::write_note(&path, &state)?;
        Ok(answer)
    }

    fn check(&self, state: &mut TreeState) -> Result<Check, UserError> {
        // It is taken first, so that an edit during the review counts as a change the next time.
        let tree = fingerprint::take(&self.repo)?;
        if let Some(last) = &mut state.last
            && let Some(verdict) = &last.verdict
        {
            last.verdict = verdict.refreshed(&Store::open(&self.folders.data)?)?;
            if last.verdict.is_none() {
                state.last = None;
            }
        }
        if let Some(last) = &state.last
            && last.fingerprint == tree.digest
        {
            return Ok(Check {
                verdict: last.verdict.clone(),
                ..Check::default()
            });
        }
        // The user may have set the last findings aside since.
        state.settle();
        self.review_changes(state, tree)
    }

    fn review_changes(
        &self,
        state: &mut TreeState,
        tree: fingerprint::Fingerprint,
    ) -> Result<Check, UserError> {
        let repo = &self.repo;
        let fork = base::fork_point(repo);
        let base = base::choose(repo, fork.as_deref(), state)?;
        let mut check = Check::default();
        let mut turn = LastTurn {
            fingerprint: tree.digest,
            verdict: None,
            settles: None,
            changes_settings: false,
            branch: repo.branches().current,
            author: self.author(),
        };
        let mut has_work = !tree.uncommitted_paths.is_empty();
        if let Some(head) = repo.commit_id("HEAD") {
            let committed = base::changed_paths(repo, &base, &head)?;
            has_work |= !committed.is_empty();
            turn.changes_settings = base::changes_settings(repo, &base, &head)?;
            if has_work
                && tree.uncommitted_paths.is_empty()
                && base::are_all_by_others(repo, &base, &head)?
            {
                has_work = false;
                check.remarks.push(messages::WORK_OF_OTHERS.to_owned());
            } else if turn.changes_settings {
                // Settings are read from the base, so the agent's own must not become part of it.
                check
                    .remarks
                    .push(messages::settings_not_adopted(self.hook.kind));
            } else if !committed
                .iter()
                .any(|path| tree.uncommitted_paths.contains(path))
            {
                // An uncommitted edit could hide a defect in the commits, and then be thrown away.
                turn.settles = Some(head);
            }
        }

        if has_work {
            turn.verdict = Some(self.review_work(state, base, fork, &mut check)?);
        }
        if let Some(last) = &state.last
            && let Some(earlier) = &last.verdict
            && earlier.needs_work()
            && !turn.verdict.as_ref().is_some_and(Verdict::needs_work)
            && (!has_work || last.branch != turn.branch)
        {
            check.remarks.push(messages::work_out_of_view(earlier));
        }
        check.verdict.clone_from(&turn.verdict);
        state.last = Some(turn);
        Ok(check)
    }

    /// Reviews the work since `base`, and adds to `check` what there is to tell.
    fn review_work(
        &self,
        state: &mut TreeState,
        base: String,
        fork: Option<String>,
        check: &mut Check,
    ) -> Result<Verdict, UserError> {
        let has_default_commits = fork.as_ref() != Some(&base);
        if has_default_commits {
            state.unfinished_base = Some(base.clone());
        }
        let selection = Selection {
            cwd: self.repo.root().to_owned(),
            target: Target::WorkSince(base),
            paths: Vec::new(),
            authors: Vec::from_iter(self.author()),
        };
        let done = review::run(&self.folders, &self.hook, selection, self.deadline)?;
        let verdict = Verdict::new(done.run, &done.review);
        let earlier = state.last.as_ref().and_then(|last| last.verdict.as_ref());
        check.is_new = earlier.is_none_or(|earlier| earlier.run != verdict.run);
        if check.is_new && !verdict.standing.is_empty() {
            let store = Store::open(&self.folders.data)?;
            check.for_agent = Some(messages::findings_for_agent(
                &done.review,
                &verdict,
                &store,
            )?);
        }
        if done.has_timed_out {
            let remark = format!("It was stopped, since {}.", review::out_of_time());
            check.remarks.push(remark);
        } else if has_default_commits && !verdict.can_be_resumed {
            state.unfinished_base = None;
        }
        if verdict.holes.is_empty() {
            state.reviewed = fork;
        }
        Ok(verdict)
    }

    fn author(&self) -> Option<Family> {
        self.hook.kind.family(self.input.model.as_deref())
    }

    fn respond(&self, state: &mut TreeState, check: Result<Check, UserError>) -> Answer {
        let session = state.session(&self.input.session_id);
        // Another hook may send back an agent that we have let stop. That is still the same turn.
        if session.has_stopped && !self.input.stop_hook_active {
            session.send_backs = 0;
        }
        let may_send_back = session.send_backs < MAX_SEND_BACKS;
        let knew_of_failure = session.knows_of_failure;

        let mut reason = None;
        let mut message = None;
        let mut has_failed = false;
        match check {
            Err(error) => {
                has_failed = true;
                if !knew_of_failure {
                    reason = Some(messages::error_for_agent(&error));
                }
                message = Some(messages::error_for_user(&error));
            }
            Ok(Check {
                verdict: None,
                remarks,
                ..
            }) => {
                if !remarks.is_empty() {
                    message = Some(messages::nothing_reviewed(&remarks.join(" ")));
                }
            }
            Ok(Check {
                verdict: Some(verdict),
                is_new,
                for_agent,
                mut remarks,
            }) => {
                has_failed = !verdict.holes.is_empty();
                if for_agent.is_some() {
                    remarks.insert(0, send_back_remark(session.send_backs));
                    reason = for_agent;
                    if session.send_backs + 1 == MAX_SEND_BACKS {
                        reason = reason.map(|findings| findings + messages::LAST_TIME);
                    }
                } else if has_failed && is_new && !knew_of_failure {
                    reason = Some(messages::holes_for_agent(&verdict));
                }
                if is_new || !verdict.is_all_clear {
                    message = Some(messages::verdict_for_user(&verdict, &remarks.join(" ")));
                }
            }
        }

        session.has_stopped = reason.is_none() || !may_send_back;
        session.knows_of_failure = has_failed && (knew_of_failure || !session.has_stopped);
        match (reason, message) {
            (Some(reason), Some(message)) if may_send_back => {
                session.send_backs += 1;
                Answer::send_back(reason, message)
            }
            (_, Some(message)) => Answer::tell_user(message),
            (_, None) => Answer::default(),
        }
    }
}

/// Tells the user what becomes of new findings, after `earlier` send-backs in a row.
fn send_back_remark(earlier: usize) -> String {
    if earlier < MAX_SEND_BACKS {
        format!(
            "The agent is sent back ({} of {MAX_SEND_BACKS} times).",
            earlier + 1
        )
    } else {
        format!("The agent was sent back {MAX_SEND_BACKS} times, so the rest is up to you.")
    }
}
