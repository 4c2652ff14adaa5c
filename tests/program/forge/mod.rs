//! A forge on loopback that keeps state, has real git behind it, and enforces the rules that trip
//! clients up: a token for everything, short pages, ETags and anchors. Faults are staged by the
//! test.

mod github;
mod gitlab;
mod http;

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

pub use http::Response;

use self::http::Request;
use super::world::World;

pub const TOKEN: &str = "dummy-forge-token";
/// Line comments on `shop/cart.py`, each with its pull request and its author.
const PAST: [(u32, &str, &str); 3] = [
    (1, "owner", "Totals must never be negative"),
    (1, "lint[bot]", "A bot has said this"),
    (7, "owner", "Said on this very request"),
];
const TIME: &str = "2026-01-01T00:00:00Z";
/// An account's id is its place here, from 1. At first, the first three may write.
const ACCOUNTS: [&str; 6] = ["me", "owner", "mate", "author", "reader", "stranger"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub author: &'static str,
    pub description: String,
    pub reviewers: Vec<&'static str>,
    pub is_draft: bool,
    pub is_closed: bool,
    pub labels: Vec<&'static str>,
    /// A branch other than `main`.
    pub target: Option<&'static str>,
    /// The target's commit at the time.
    pub merged_onto: Option<String>,
    /// What the API claims, if that is not what git has.
    pub claimed_head: Option<String>,
    /// On GitLab, the fork is project 6, and the repository itself is project 5.
    pub is_from_fork: bool,
    /// On GitLab, in place of one for its head and branch.
    pub pipeline: Option<serde_json::Value>,
    /// By the forge's clock.
    pub updated_at: i64,
    pub pushed_at: i64,
    pub retargeted_at: Option<i64>,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        !self.is_closed && self.merged_onto.is_none()
    }

    pub fn target_branch(&self) -> &'static str {
        self.target.unwrap_or("main")
    }
}

/// Ours on GitHub are notes.
#[derive(Clone, Debug)]
pub struct Approval {
    pub pull: u64,
    pub by: &'static str,
    pub head: String,
    pub at: i64,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub commit: String,
    /// In GitHub's words. On GitLab an error is a failure too.
    pub state: String,
    pub description: String,
    /// On GitLab, "project commit ref pipeline".
    pub place: String,
}

#[derive(Clone, Debug, Default)]
pub struct Note {
    /// The number of its pull request, if that is not 7.
    pub pull: Option<u64>,
    pub author: String,
    pub body: String,
    /// Empty for one on the whole change.
    pub path: String,
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub start: Option<u64>,
    pub head: String,
    /// The number of the note that began its thread.
    pub answers: Option<usize>,
    pub is_resolved: bool,
    /// On GitHub, who has last edited it.
    pub editor: Option<&'static str>,
    /// Who, and whether it is a thumb up.
    pub thumbs: Vec<(&'static str, bool)>,
    /// On GitHub, the event of a review. One that has neither this nor a path is a plain comment.
    pub state: String,
}

impl Note {
    pub fn is_on(&self, number: u64) -> bool {
        self.pull.unwrap_or(7) == number
    }
}

pub enum Fault {
    Instead(Response),
    /// The request is carried out all the same.
    After(Response),
}

#[derive(Default)]
pub struct State {
    pub url: String,
    pub repository: &'static str,
    pub pulls: BTreeMap<u64, Pull>,
    pub notes: Vec<Note>,
    pub approvals: Vec<Approval>,
    /// In the order in which they were set.
    pub statuses: Vec<Status>,
    pub writers: BTreeSet<&'static str>,
    /// On GitLab, a line comment that has this text is always answered with 500.
    pub crashes_on: Option<&'static str>,
    /// Seconds since [`TIME`]. It advances with each thing that a person does.
    clock: i64,
    /// On GitHub, whether the token lacks write access to contents.
    pub cannot_resolve: bool,
    /// Who has been asked for a review.
    pub asked: Vec<String>,
    /// Each happens once, to the first request whose line contains its text.
    pub faults: Vec<(&'static str, Fault)>,
    /// "METHOD path status".
    pub log: Vec<String>,
    bare: PathBuf,
    env: Vec<(String, String)>,
}

pub struct Forge {
    pub kind: Kind,
    pub world: World,
    state: Arc<Mutex<State>>,
}

impl Forge {
    /// The world's change is request 7, and its repository is a clone with `main` alone. `script`
    /// is the one reviewer.
    pub fn new(kind: Kind, script: &str) -> Self {
        let (mut world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (host, repository) = (
            listener.local_addr().unwrap(),
            if kind == Kind::GitHub {
                "acme/shop"
            } else {
                "acme/web/shop"
            },
        );
        let (url, bare) = (format!("http://{host}"), world.home.join("forge.git"));
        world.git(&format!(
            "clone -q --bare --single-branch -b main . {}",
            bare.display()
        ));
        world.git(&format!("clone -q --no-local {} ../clone", bare.display()));
        world.git(&format!(
            "-C ../clone remote set-url origin {url}/{repository}.git"
        ));
        world.repo.set_file_name("clone");
        world.set("FORGE_TOKEN", TOKEN);
        world.panel(
            "rules = false\nsandbox = 'off'\npoll = 1\nbots = ['helper']",
            &[("ann", script)],
        );
        let (name, api) = if kind == Kind::GitHub {
            ("github", "v3")
        } else {
            ("gitlab", "v4")
        };
        world.also(&format!(
            "[[forge]]\nhost = '{host}'\nkind = '{name}'\napi = '{url}/api/{api}'\ntoken_env = 'FORGE_TOKEN'\n\
             write_interval_ms = 10"
        ));
        let writers = ACCOUNTS[..3].iter().copied().collect();
        let state = State {
            url,
            repository,
            bare,
            writers,
            env: world.env.clone(),
            ..State::default()
        };
        let state = Arc::new(Mutex::new(state));
        let served = Arc::clone(&state);
        std::thread::spawn(move || {
            http::serve(&listener, |request| {
                served.lock().unwrap().answer(kind, request)
            })
        });
        let forge = Self { kind, world, state };
        forge.open(
            7,
            Pull {
                author: "author",
                description: "Fixes #3, for dev@example.test".into(),
                ..Pull::default()
            },
        );
        forge
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Runs git in the author's repository.
    pub fn author(&self, args: &str) -> String {
        self.world
            .git(&format!("-C ../repo {args}"))
            .trim()
            .to_owned()
    }

    pub fn open(&self, number: u64, pull: Pull) {
        self.publish("HEAD", &head_ref(self.kind, number));
        self.state().pulls.insert(number, pull);
    }

    pub fn publish(&self, revision: &str, name: &str) {
        self.author(&format!("push -qf ../home/forge.git {revision}:{name}"));
    }

    pub fn commit(&self, path: &str, text: &str) {
        std::fs::write(self.world.repo.with_file_name("repo").join(path), text).unwrap();
        self.author("add -A");
        self.author("commit -qm More");
    }

    /// Adds a commit to request 7.
    pub fn push(&self, path: &str, text: &str) {
        self.commit(path, text);
        self.set_head(7, "HEAD");
    }

    pub fn set_head(&self, number: u64, revision: &str) {
        // No request sees the new head with the old times.
        let mut state = self.state();
        self.publish(revision, &head_ref(self.kind, number));
        let pull = state.touch(number);
        pull.pushed_at = pull.updated_at;
    }

    pub fn retarget(&self, number: u64, branch: &'static str) {
        self.edit(number, |pull| {
            pull.target = Some(branch);
            pull.retargeted_at = Some(pull.updated_at);
        });
    }

    pub fn edit(&self, number: u64, edit: impl FnOnce(&mut Pull)) {
        edit(self.state().touch(number));
    }

    pub fn approve(&self, number: u64, by: &'static str) {
        let mut state = self.state();
        let at = state.touch(number).updated_at;
        let head = state.head(self.kind, number);
        state
            .approvals
            .retain(|earlier| (earlier.pull, earlier.by) != (number, by));
        state.approvals.push(Approval {
            pull: number,
            by,
            head,
            at,
        });
    }

    /// Adds a comment on the whole of request 7.
    pub fn comment(&self, author: &str, body: &str) {
        let mut state = self.state();
        state.touch(7);
        state.notes.push(Note {
            author: author.into(),
            body: body.into(),
            ..Note::default()
        });
    }

    pub fn head(&self, number: u64) -> String {
        self.state().head(self.kind, number)
    }

    /// "state description" of the status that the head of a request has now.
    pub fn status(&self, number: u64) -> String {
        let head = self.head(number);
        let state = self.state();
        let latest = state.statuses.iter().rfind(|status| status.commit == head);
        latest
            .map(|status| format!("{} {}", status.state, status.description))
            .unwrap_or_default()
    }

    /// Whether our own approval stands.
    pub fn is_approved(&self, number: u64) -> bool {
        let state = self.state();
        let is_verdict =
            |note: &&Note| note.is_on(number) && !["", "COMMENT"].contains(&&*note.state);
        state.has_our_approval(number)
            || state
                .notes
                .iter()
                .rfind(is_verdict)
                .is_some_and(|it| it.state == "APPROVE")
    }

    pub fn link(&self) -> String {
        let State {
            url, repository, ..
        } = &*self.state();
        format!(
            "{url}/{repository}/{}/7",
            if self.kind == Kind::GitHub {
                "pull"
            } else {
                "-/merge_requests"
            }
        )
    }

    /// Adds a note on the changed line of `shop/cart.py`.
    pub fn note(&self, author: &str, body: &str) -> Note {
        Note {
            author: author.into(),
            body: body.into(),
            path: "shop/cart.py".into(),
            new: Some(2),
            head: self.author("rev-parse HEAD"),
            ..Note::default()
        }
    }

    /// What we have posted on lines, and on the whole change.
    pub fn posted(&self) -> (Vec<Note>, Vec<Note>) {
        self.state()
            .notes
            .iter()
            .filter(|note| note.author == "me")
            .cloned()
            .partition(|note| !note.path.is_empty())
    }

    pub fn stage(&self, request: &'static str, fault: Fault) {
        self.state().faults.push((request, fault));
    }

    pub fn count(&self, text: &str) -> usize {
        self.state()
            .log
            .iter()
            .filter(|line| line.contains(text))
            .count()
    }
}

/// Runs `test` against each kind of forge.
pub fn on_both(script: &str, test: impl Fn(&mut Forge) + Sync) {
    std::thread::scope(|scope| {
        for kind in [Kind::GitHub, Kind::GitLab] {
            let (thread, test) = (std::thread::Builder::new().name(format!("{kind:?}")), &test);
            thread
                .spawn_scoped(scope, move || test(&mut Forge::new(kind, script)))
                .unwrap();
        }
    });
}

fn head_ref(kind: Kind, number: u64) -> String {
    format!(
        "refs/{}/{number}/head",
        if kind == Kind::GitHub {
            "pull"
        } else {
            "merge-requests"
        }
    )
}

impl State {
    fn answer(&mut self, kind: Kind, request: &Request) -> Response {
        let line = format!("{} {}", request.method, request.path);
        let fault = self
            .faults
            .iter()
            .position(|(text, _)| line.contains(text))
            .map(|at| self.faults.remove(at).1);
        let mut serve = || match (request.path.split_once(".git/"), kind) {
            (Some((_, rest)), _) => http::git(self.command(), &self.bare, rest, request),
            (_, Kind::GitHub) if request.path.contains("/installation") => github::app(request),
            _ if !request
                .headers
                .values()
                .any(|value| value.trim_start_matches("Bearer ") == TOKEN) =>
            {
                Response::error(401, "Bad credentials")
            }
            (_, Kind::GitHub) => github::answer(self, request),
            (_, Kind::GitLab) => gitlab::answer(self, request),
        };
        let response = match fault {
            None => serve().conditional(request),
            Some(Fault::Instead(response)) => response,
            Some(Fault::After(response)) => (serve(), response).1,
        };
        self.log.push(format!("{line} {}", response.status));
        response
    }

    fn touch(&mut self, number: u64) -> &mut Pull {
        self.clock += 1;
        let pull = self.pulls.get_mut(&number).unwrap();
        pull.updated_at = self.clock;
        pull
    }

    fn has_our_approval(&self, number: u64) -> bool {
        self.approvals
            .iter()
            .any(|approval| (approval.pull, approval.by) == (number, "me"))
    }

    /// The commits that a request adds to its target, newest first.
    fn commits(&self, kind: Kind, number: u64) -> String {
        self.git(&format!(
            "rev-list {}..{}",
            self.pulls[&number].target_branch(),
            self.head(kind, number)
        ))
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(self.env.clone())
            .current_dir(&self.bare);
        command
    }

    fn git(&self, args: &str) -> String {
        String::from_utf8(
            self.command()
                .args(args.split(' '))
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
        .trim_end()
        .to_owned()
    }

    fn head(&self, kind: Kind, number: u64) -> String {
        self.pulls[&number]
            .claimed_head
            .clone()
            .unwrap_or_else(|| self.git(&format!("rev-parse {}", head_ref(kind, number))))
    }

    fn target(&self, number: u64) -> String {
        let branch = self.pulls[&number].target_branch();
        self.pulls[&number]
            .merged_onto
            .clone()
            .unwrap_or_else(|| self.git(&format!("rev-parse {branch}")))
    }

    /// Each file's old path, new path and hunks.
    fn diff(&self, number: u64, head: &str) -> Vec<[String; 3]> {
        let diff = format!(
            "\n{}",
            self.git(&format!(
                "diff -M {}...{head}",
                self.pulls[&number].target_branch()
            ))
        );
        let file = |text: &str| {
            let (old, new) = text.lines().next().unwrap().split_once(" b/").unwrap();
            [
                old.into(),
                new.into(),
                text.find("@@").map_or("", |at| &text[at..]).into(),
            ]
        };
        diff.split("\ndiff --git a/").skip(1).map(file).collect()
    }

    /// The lines of a file that can be commented on, as their hunk, old number and new number.
    fn lines(&self, number: u64, head: &str, path: &str) -> Vec<(usize, Option<u64>, Option<u64>)> {
        let (mut lines, mut hunk, mut next) = (Vec::new(), 0, [0, 0]);
        for line in self
            .diff(number, head)
            .iter()
            .filter(|file| file[1] == path)
            .flat_map(|file| file[2].lines())
        {
            if line.starts_with("@@") {
                next = ['-', '+'].map(|sign| {
                    line.split(sign)
                        .nth(1)
                        .unwrap()
                        .split([',', ' '])
                        .next()
                        .unwrap()
                        .parse()
                        .unwrap()
                });
                hunk += 1;
            } else if !line.starts_with('\\') {
                let mut take = |side: usize, absent| {
                    (!line.starts_with(absent)).then(|| (next[side], next[side] += 1).0)
                };
                lines.push((hunk, take(0, '+'), take(1, '-')));
            }
        }
        lines
    }
}

fn account_id(name: &str) -> u64 {
    ACCOUNTS
        .iter()
        .position(|own| *own == name)
        .map_or(100 + name.len(), |at| at + 1) as u64
}

fn time(clock: i64) -> String {
    (TIME.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(clock)).to_string()
}

/// The number in a path that has one after `name`.
fn number_after(name: &str, parts: &[&str]) -> Option<u64> {
    parts
        .iter()
        .skip_while(|part| **part != name)
        .nth(1)?
        .parse()
        .ok()
}
