//! Drives the server with random events, and compares the forge with a plain oracle whenever all is
//! quiet.
//!
//! `SWISSCHEESE_SEED=5 cargo test --test integration gate_model` runs another sequence.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::forge::{Forge, Kind, Pull, on_both};
use super::scenes::{INJECTION, coupons, injection, reviewer};
use super::server::{AUTHOR, MATE, READER, SECRET, SHARED, Server, delivery, may_approve};
use super::world::eventually;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Light {
    Green,
    Pending,
    Red,
}

struct Model<'a> {
    forge: &'a Forge,
    server: Server,
    random: Rng,
    commits: BTreeMap<Content, String>,
    contents: BTreeMap<u64, Content>,
    ignored: BTreeSet<u64>,
    is_bug_dismissed: bool,
    late_deliveries: Vec<String>,
    /// The pull requests that the server has been told of while they were not green, each with the
    /// number of statuses then.
    told_of: BTreeMap<u64, usize>,
    history: Vec<String>,
}

impl<'a> Model<'a> {
    fn new(forge: &'a Forge, seed: u64) -> Self {
        let commit_on = |parent: &str, path: &str, text: &str| {
            forge.author(&format!("reset -q --hard {parent}"));
            forge.commit(path, text);
            forge.author("rev-parse HEAD")
        };
        let side = commit_on("main", "shop/coupons.py", &coupons("code = 1", INJECTION));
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
        forge.author(&format!("reset -q --hard {}", commits[&Content::Stacked]));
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
        may_approve(forge, &reviewer(None, "still-present"));
        // Two reviews at once would each raise the bug, and one mark would then not cover both.
        forge.world.also("jobs = 1");
        Self {
            forge,
            server: Server::start(forge, "--post"),
            random: Rng::with_seed(seed),
            commits,
            contents: NUMBERS.map(|number| (number, Content::Stacked)).into(),
            ignored: BTreeSet::new(),
            is_bug_dismissed: false,
            late_deliveries: Vec::new(),
            told_of: BTreeMap::new(),
            history: vec![format!("seed {seed}")],
        }
    }

    fn pull(&self, number: u64) -> Pull {
        self.forge.state().pulls[&number].clone()
    }

    fn has_bug(&self, number: u64) -> bool {
        self.contents[&number] == Content::Stacked && self.pull(number).target_branch() == "main"
    }

    fn is_held(&self, number: u64) -> bool {
        self.pull(number).is_draft || self.ignored.contains(&number)
    }

    /// What this pull request alone deserves once it has been reviewed.
    fn light(&self, number: u64) -> Light {
        match self.contents[&number] {
            Content::Unreadable => Light::Red,
            Content::LockFile if !self.has_owners_approval(number) => Light::Pending,
            _ if self.has_bug(number) && !self.is_bug_dismissed => Light::Red,
            _ => Light::Green,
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

    fn step(&mut self) {
        let number = self.random.choice(NUMBERS).unwrap();
        self.check_successes();
        self.told_of.remove(&number);
        let what = match self.random.u8(..14) {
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
                if self
                    .server
                    .steer(self.forge, MATE, &format!("ignore {number}"))
                    .status
                    .success()
                {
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
        let how = self.deliver(number);
        self.history.push(format!("{number}: {what}; {how}"));
    }

    fn push(&mut self, number: u64) -> String {
        use Content::*;
        let mut contents = vec![Clean, Stacked, Stacked, LockFile, Unreadable];
        // Most can go wrong where pull requests share a head.
        contents.extend(self.contents.values().filter(|content| **content != Clean));
        let content = self.random.choice(contents).unwrap();
        if self.contents.insert(number, content) != Some(content) {
            self.forge.set_head(number, &self.commits[&content]);
        }
        format!("push {content:?}")
    }

    fn mark(&mut self, number: u64) -> String {
        let token = self.random.choice([MATE, AUTHOR, READER, SHARED]).unwrap();
        if token == MATE {
            // The oracle has to know that the finding is there to be marked.
            self.expect_agreement();
            if !self.has_bug(number) || self.is_held(number) || !self.pull(number).is_open() {
                return "nothing".into();
            }
            self.is_bug_dismissed = true;
            self.told_of.clear();
        }
        self.server.dismiss_all(number, token);
        format!("mark with {token}")
    }

    fn deliver(&mut self, number: u64) -> &'static str {
        let body = delivery(self.forge, number);
        if self.random.bool()
            && let Some(late) = self.late_deliveries.pop()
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
            self.late_deliveries.push(body);
        }
        for _ in 0..times {
            self.server.tell(self.forge, number);
        }
        if times > 0 && self.pull(number).is_open() && self.light(number) != Light::Green {
            self.told_of
                .insert(number, self.forge.state().statuses.len());
        }
        how
    }

    /// One write may have been on its way when the server was told.
    fn check_successes(&self) {
        for (number, since) in &self.told_of {
            let head = &self.commits[&self.contents[number]];
            let statuses = self.forge.state().statuses[*since..].to_vec();
            let mut later = statuses
                .iter()
                .filter(|status| status.commit == *head)
                .skip(1);
            assert!(
                later.all(|status| status.state != "success"),
                "{number}: {statuses:#?} {:#?}",
                self.history
            );
        }
    }

    /// Where the forge differs from the oracle. One that is held back is pending, unless it was
    /// reviewed before that.
    fn disagreement(&self) -> Option<String> {
        let open: Vec<u64> = NUMBERS
            .into_iter()
            .filter(|number| self.pull(*number).is_open())
            .collect();
        for number in open.iter().copied() {
            let twins = || {
                open.iter()
                    .copied()
                    .filter(|other| self.contents[other] == self.contents[&number])
            };
            let held_light = |other| {
                if self.is_held(other) {
                    Light::Pending
                } else {
                    self.light(other)
                }
            };
            let best = twins()
                .map(|other| self.light(other).min(held_light(other)))
                .max()?;
            let worst = twins()
                .map(|other| self.light(other).max(held_light(other)))
                .max()?;
            let status = self.forge.status(number);
            let light = match status.split(' ').next()? {
                "success" => Light::Green,
                "pending" => Light::Pending,
                "failure" | "error" => Light::Red,
                _ => return Some(format!("{number} has the status `{status}`")),
            };
            if !(best..=worst).contains(&light) {
                return Some(format!(
                    "{number} should be {best:?} to {worst:?}, and is {status}"
                ));
            }

            let deserves_approval =
                self.light(number) == Light::Green && self.contents[&number] != Content::LockFile;
            let is_approved = self.forge.is_approved(number);
            if is_approved != deserves_approval && (is_approved || !self.is_held(number)) {
                return Some(format!("{number} is approved: {is_approved}"));
            }
            let comments = self
                .forge
                .posted()
                .0
                .iter()
                .filter(|note| note.is_on(number))
                .count();
            let needs_comment =
                self.has_bug(number) && !self.is_bug_dismissed && !self.is_held(number);
            if comments > 1 || needs_comment && comments == 0 {
                return Some(format!("{number} has {comments} comments"));
            }
        }
        None
    }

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
                self.server.settle();
                self.disagreement().is_none()
            },
        );
        self.check_successes();
    }

    fn release_all(&mut self) {
        for number in NUMBERS {
            self.forge.edit(number, |pull| {
                pull.is_draft = false;
                pull.is_closed = false;
            });
            self.server.tell(self.forge, number);
        }
        for number in std::mem::take(&mut self.ignored) {
            assert!(
                self.server
                    .steer(self.forge, MATE, &format!("retry {number}"))
                    .status
                    .success()
            );
        }
    }
}

#[test]
fn whatever_happens_the_forge_ends_as_the_oracle_says() {
    let seed = std::env::var("SWISSCHEESE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let finds_the_bug = reviewer(Some(&injection(INJECTION)), "still-present");
    on_both(
        &format!("case $request in *UNREADABLE*) exit 1 ;; esac\n{finds_the_bug}"),
        |forge| {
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
        },
    );
}
