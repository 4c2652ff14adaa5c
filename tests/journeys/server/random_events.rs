//! Drives the server with random events. Whenever it is idle, the statuses, approvals and comments
//! on the forge are compared with what a simple model expects.
//!
//! `SWISSCHEESE_SEED=5 cargo test --test journeys random_events` runs another sequence.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::support::forge::{Forge, Kind, Pull, on_both_forges};
use crate::support::scenes::{INJECTION, coupons_source, injection_finding, reviewer_script};
use crate::support::server::{
    AUTHOR, MATE, READER, SECRET, SHARED, Server, allow_approval, webhook_body,
};
use crate::support::world::eventually;

const NUMBERS: [u64; 3] = [7, 8, 9];
const ROUNDS: usize = 12;
const STEPS_IN_A_ROUND: usize = 6;

/// What a head adds to `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Clean,
    /// The bug of the branch `side`, and a clean commit on top.
    Stacked,
    LockFile,
    /// The reviewer fails on it.
    Unreadable,
}

/// The status of a commit, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success,
    Pending,
    Failure,
}

/// The forge and the server under test, and what the test knows about their state.
struct Model<'a> {
    forge: &'a Forge,
    server: Server,
    random: Rng,
    /// The commit that has each content.
    commits: BTreeMap<Content, String>,
    /// The content of each pull request's head.
    contents: BTreeMap<u64, Content>,
    ignored: BTreeSet<u64>,
    is_bug_dismissed: bool,
    late_webhooks: Vec<String>,
    /// The pull requests that deserved no success when their webhook was delivered, each with the
    /// number of statuses then.
    must_not_succeed: BTreeMap<u64, usize>,
    /// The steps so far, for the message of a failure.
    history: Vec<String>,
}

impl<'a> Model<'a> {
    fn new(forge: &'a Forge, seed: u64) -> Self {
        let commit_on = |parent: &str, path: &str, text: &str| {
            forge.author_git(&format!("reset -q --hard {parent}"));
            forge.commit(path, text);
            forge.author_git("rev-parse HEAD")
        };
        let side = commit_on(
            "main",
            "shop/coupons.py",
            &coupons_source("code = 1", INJECTION),
        );
        forge.publish(&side, "refs/heads/side");
        let commits = BTreeMap::from([
            (
                Content::Stacked,
                commit_on(&side, "shop/tax.py", "RATE = 19\n"),
            ),
            (
                Content::LockFile,
                commit_on("main", "package-lock.json", "{}\n"),
            ),
            (
                Content::Unreadable,
                commit_on("main", "shop/odd.py", "UNREADABLE = 1\n"),
            ),
            (
                Content::Clean,
                commit_on("main", "shop/fee.py", "FEE = 2\n"),
            ),
        ]);

        forge.author_git(&format!("reset -q --hard {}", commits[&Content::Stacked]));
        for (number, target) in NUMBERS.into_iter().zip(["main", "side", "side"]) {
            forge.open(
                number,
                Pull {
                    author: "author",
                    target: Some(target),
                    ..Pull::default()
                },
            );
        }

        forge.state().writers.insert("author");
        allow_approval(forge, &reviewer_script(None, "still-present"));
        // Two reviews at once would each raise the bug, and one mark would then not cover both.
        forge.world.append_config("jobs = 1");

        Self {
            forge,
            server: Server::start(forge, "--post"),
            random: Rng::with_seed(seed),
            commits,
            contents: NUMBERS.map(|number| (number, Content::Stacked)).into(),
            ignored: BTreeSet::new(),
            is_bug_dismissed: false,
            late_webhooks: Vec::new(),
            must_not_succeed: BTreeMap::new(),
            history: vec![format!("seed {seed}")],
        }
    }

    fn pull(&self, number: u64) -> Pull {
        self.forge.state().pulls[&number].clone()
    }

    fn has_bug(&self, number: u64) -> bool {
        self.contents[&number] == Content::Stacked && self.pull(number).target_branch() == "main"
    }

    /// Whether the server holds back the review of a pull request.
    fn is_held(&self, number: u64) -> bool {
        self.pull(number).is_draft || self.ignored.contains(&number)
    }

    /// What this pull request alone deserves once it has been reviewed.
    fn deserved_status(&self, number: u64) -> Status {
        match self.contents[&number] {
            Content::Unreadable => Status::Failure,
            Content::LockFile if !self.has_owners_approval(number) => Status::Pending,
            _ if self.has_bug(number) && !self.is_bug_dismissed => Status::Failure,
            _ => Status::Success,
        }
    }

    /// GitLab does not say which commit was approved, so there every push ends an approval.
    fn has_owners_approval(&self, number: u64) -> bool {
        let pull = self.pull(number);
        let pushed_at = if self.forge.kind == Kind::GitLab {
            pull.pushed_at
        } else {
            0
        };
        self.forge.state().approvals.iter().any(|approval| {
            (approval.pull, approval.by) == (number, "owner")
                && approval.head == self.commits[&self.contents[&number]]
                && approval.at > pushed_at.max(pull.retargeted_at.unwrap_or_default())
        })
    }

    /// Does one random thing to a random pull request, and may deliver its webhook.
    fn step(&mut self) {
        let number = self.random.choice(NUMBERS).unwrap();
        self.check_successes();
        self.must_not_succeed.remove(&number);

        let action = match self.random.u8(..14) {
            0..=3 => self.push(number),
            4..=6 => {
                let target = if self.pull(number).target_branch() == "main" {
                    "side"
                } else {
                    "main"
                };
                self.forge.retarget(number, target);
                format!("retarget to {target}")
            }
            7 => {
                self.forge
                    .edit(number, |pull| pull.is_closed = !pull.is_closed);
                "close or reopen".into()
            }
            8 => {
                self.forge
                    .edit(number, |pull| pull.is_draft = !pull.is_draft);
                "draft or ready".into()
            }
            9 | 10 => {
                let by = self
                    .random
                    .choice(["owner", "owner", "author", "reader"])
                    .unwrap();
                self.forge.approve(number, by);
                format!("approval by {by}")
            }
            11 => self.mark(number),
            12 => {
                let output =
                    self.server
                        .run_watch_command(self.forge, MATE, &format!("ignore {number}"));
                if output.status.success() {
                    self.ignored.insert(number);
                }
                "ignore".into()
            }
            _ => {
                self.server.daemon.kill();
                self.server = Server::start(self.forge, "--post");
                "kill".into()
            }
        };

        let delivery = self.deliver(number);
        self.history.push(format!("{number}: {action}; {delivery}"));
    }

    fn push(&mut self, number: u64) -> String {
        let mut contents = vec![
            Content::Clean,
            Content::Stacked,
            Content::Stacked,
            Content::LockFile,
            Content::Unreadable,
        ];
        // Most can go wrong where pull requests share a head.
        contents.extend(
            self.contents
                .values()
                .filter(|content| **content != Content::Clean),
        );
        let content = self.random.choice(contents).unwrap();

        let previous = self.contents.insert(number, content);
        if previous != Some(content) {
            self.forge.set_head(number, &self.commits[&content]);
        }
        format!("push {content:?}")
    }

    /// Dismisses the findings of a pull request with a random token. Only a teammate's counts.
    fn mark(&mut self, number: u64) -> String {
        let token = self.random.choice([MATE, AUTHOR, READER, SHARED]).unwrap();
        if token == MATE {
            // The model has to know that the finding is there to be marked.
            self.expect_agreement();
            if !self.has_bug(number) || self.is_held(number) || !self.pull(number).is_open() {
                return "nothing".into();
            }
            self.is_bug_dismissed = true;
            self.must_not_succeed.clear();
        }
        self.server.dismiss_all(number, token);
        format!("mark with {token}")
    }

    /// Delivers the webhook once, twice, late or never, and returns which.
    fn deliver(&mut self, number: u64) -> &'static str {
        let body = webhook_body(self.forge, number);
        if self.random.bool()
            && let Some(late) = self.late_webhooks.pop()
        {
            self.server.deliver(self.forge.kind, SECRET, &late);
        }

        let (times, how) = self
            .random
            .choice([
                (0, "lost"),
                (0, "late"),
                (1, "told"),
                (1, "told"),
                (2, "doubled"),
            ])
            .unwrap();
        if how == "late" {
            self.late_webhooks.push(body);
        }
        for _ in 0..times {
            self.server.send_webhook(self.forge, number);
        }

        if times > 0
            && self.pull(number).is_open()
            && self.deserved_status(number) != Status::Success
        {
            self.must_not_succeed
                .insert(number, self.forge.state().statuses.len());
        }
        how
    }

    /// Checks that no pull request got a success after the server learned that it deserves none.
    fn check_successes(&self) {
        for (number, since) in &self.must_not_succeed {
            let head = &self.commits[&self.contents[number]];
            let statuses = self.forge.state().statuses[*since..].to_vec();
            let of_head = statuses.iter().filter(|status| status.commit == *head);
            // One write may already have been on its way.
            for status in of_head.skip(1) {
                assert_ne!(
                    status.state, "success",
                    "{number}: {statuses:#?} {:#?}",
                    self.history
                );
            }
        }
    }

    /// Describes the first difference between the forge and the model.
    fn disagreement(&self) -> Option<String> {
        for number in self.open_numbers() {
            if let Err(difference) = self.compare(number) {
                return Some(difference);
            }
        }
        None
    }

    fn open_numbers(&self) -> Vec<u64> {
        NUMBERS
            .into_iter()
            .filter(|number| self.pull(*number).is_open())
            .collect()
    }

    /// The statuses that the head of a pull request may have.
    ///
    /// A commit has the worst status of the open pull requests that share it. One that is held back
    /// is pending, unless it was reviewed before that.
    fn allowed_statuses(&self, number: u64) -> RangeInclusive<Status> {
        let mut best = Status::Success;
        let mut worst = Status::Success;
        for other in self.open_numbers() {
            if self.contents[&other] != self.contents[&number] {
                continue;
            }
            let reviewed = self.deserved_status(other);
            let unreviewed = if self.is_held(other) {
                Status::Pending
            } else {
                reviewed
            };
            best = best.max(reviewed.min(unreviewed));
            worst = worst.max(reviewed.max(unreviewed));
        }
        best..=worst
    }

    /// Compares the status, the approval and the comments of one pull request with the model.
    fn compare(&self, number: u64) -> Result<(), String> {
        let text = self.forge.status(number);
        let status = match text.split(' ').next() {
            Some("success") => Status::Success,
            Some("pending") => Status::Pending,
            Some("failure" | "error") => Status::Failure,
            _ => return Err(format!("{number} has the status `{text}`")),
        };
        let allowed = self.allowed_statuses(number);
        if !allowed.contains(&status) {
            return Err(format!("{number} should be in {allowed:?}, and is {text}"));
        }

        let deserves_approval = self.deserved_status(number) == Status::Success
            && self.contents[&number] != Content::LockFile;
        let is_approved = self.forge.is_approved(number);
        if is_approved && !deserves_approval {
            return Err(format!("{number} should not be approved"));
        }
        if !is_approved && deserves_approval && !self.is_held(number) {
            return Err(format!("{number} should be approved"));
        }

        let comments = self.forge.line_comments();
        let count = comments.iter().filter(|note| note.is_on(number)).count();
        let needs_comment = self.has_bug(number) && !self.is_bug_dismissed && !self.is_held(number);
        if count > 1 || (needs_comment && count == 0) {
            return Err(format!("{number} has {count} comments"));
        }
        Ok(())
    }

    /// Waits until the server is idle and the forge agrees with the model.
    fn expect_agreement(&self) {
        eventually(
            || {
                format!(
                    "{:?} after {:#?}\n{}",
                    self.disagreement(),
                    self.history,
                    self.server.daemon.log()
                )
            },
            || {
                self.server.wait_until_idle();
                self.disagreement().is_none()
            },
        );
        self.check_successes();
    }

    /// Reopens every pull request, and lets the server review those that were held back.
    fn release_all(&mut self) {
        for number in NUMBERS {
            self.forge.edit(number, |pull| {
                pull.is_draft = false;
                pull.is_closed = false;
            });
            self.server.send_webhook(self.forge, number);
        }
        for number in std::mem::take(&mut self.ignored) {
            let output =
                self.server
                    .run_watch_command(self.forge, MATE, &format!("retry {number}"));
            assert!(output.status.success());
        }
    }
}

#[test]
fn after_random_events_the_forge_agrees_with_the_model() {
    let seed = std::env::var("SWISSCHEESE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let finds_the_bug = reviewer_script(Some(&injection_finding(INJECTION)), "still-present");
    let script = format!("case $request in *UNREADABLE*) exit 1 ;; esac\n{finds_the_bug}");
    on_both_forges(&script, |forge| {
        let mut model = Model::new(forge, 2 * seed + forge.kind as u64);
        model.expect_agreement();

        for _ in 0..ROUNDS {
            for _ in 0..STEPS_IN_A_ROUND {
                model.step();
            }
            model.expect_agreement();
        }

        model.release_all();
        model.expect_agreement();
    });
}
