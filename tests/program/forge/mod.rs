//! A forge on loopback that keeps state, has real git behind it, and enforces the rules that trip clients up: a token
//! for everything, short pages, ETags and anchors. Faults are staged by the test.

mod github;
mod gitlab;
mod http;

use std::collections::BTreeMap;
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
    /// A branch other than `main`, at the same commit.
    pub target: Option<&'static str>,
    /// The target's commit at the time.
    pub merged_onto: Option<String>,
    /// What the API claims, if that is not what git has.
    pub claimed_head: Option<String>,
    /// On GitLab, whether it comes from project 6 and not from project 5 itself.
    pub is_from_fork: bool,
    /// On GitLab, in place of one for its head and branch.
    pub pipeline: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Note {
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
    /// Who, and whether it is a thumb up.
    pub thumbs: Vec<(&'static str, bool)>,
    /// GitHub's, for a review.
    pub state: String,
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
    /// All on number 7.
    pub notes: Vec<Note>,
    pub is_approved: bool,
    /// "state description", in the order they were set.
    pub statuses: Vec<String>,
    /// On GitLab, "project commit ref pipeline" for each of them.
    pub status_places: Vec<String>,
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
    /// The world's change is request 7, and its repository is a clone with `main` alone. `script` is the one reviewer.
    pub fn new(kind: Kind, script: &str) -> Self {
        let (mut world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (host, repository) =
            (listener.local_addr().unwrap(), if kind == Kind::GitHub { "acme/shop" } else { "acme/web/shop" });
        let (url, bare) = (format!("http://{host}"), world.home.join("forge.git"));
        world.git(&format!("clone -q --bare --single-branch -b main . {}", bare.display()));
        world.git(&format!("clone -q --no-local {} ../clone", bare.display()));
        world.git(&format!("-C ../clone remote set-url origin {url}/{repository}.git"));
        world.repo.set_file_name("clone");
        world.set("FORGE_TOKEN", TOKEN);
        world.panel("rules = false\nsandbox = 'off'\npoll = 1\nbots = ['helper']", &[("ann", script)]);
        let (name, api) = if kind == Kind::GitHub { ("github", "v3") } else { ("gitlab", "v4") };
        world.also(&format!(
            "[[forge]]\nhost = '{host}'\nkind = '{name}'\napi = '{url}/api/{api}'\ntoken_env = 'FORGE_TOKEN'"
        ));
        let state = Arc::new(Mutex::new(State { url, repository, bare, env: world.env.clone(), ..State::default() }));
        let served = Arc::clone(&state);
        std::thread::spawn(move || http::serve(&listener, |request| served.lock().unwrap().answer(kind, request)));
        let forge = Self { kind, world, state };
        forge.open(
            7,
            Pull { author: "author", description: "Fixes #3, for dev@example.test".into(), ..Pull::default() },
        );
        forge
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Runs git in the author's repository.
    pub fn author(&self, args: &str) -> String {
        self.world.git(&format!("-C ../repo {args}")).trim().to_owned()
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
        self.publish("HEAD", &head_ref(self.kind, 7));
    }

    pub fn link(&self) -> String {
        let State { url, repository, .. } = &*self.state();
        format!("{url}/{repository}/{}/7", if self.kind == Kind::GitHub { "pull" } else { "-/merge_requests" })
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
        self.state().notes.iter().filter(|note| note.author == "me").cloned().partition(|note| !note.path.is_empty())
    }

    pub fn stage(&self, request: &'static str, fault: Fault) {
        self.state().faults.push((request, fault));
    }

    pub fn count(&self, text: &str) -> usize {
        self.state().log.iter().filter(|line| line.contains(text)).count()
    }
}

/// Runs `test` against each kind of forge.
pub fn on_both(script: &str, test: impl Fn(&mut Forge) + Sync) {
    std::thread::scope(|scope| {
        for kind in [Kind::GitHub, Kind::GitLab] {
            let (thread, test) = (std::thread::Builder::new().name(format!("{kind:?}")), &test);
            thread.spawn_scoped(scope, move || test(&mut Forge::new(kind, script))).unwrap();
        }
    });
}

fn head_ref(kind: Kind, number: u64) -> String {
    format!("refs/{}/{number}/head", if kind == Kind::GitHub { "pull" } else { "merge-requests" })
}

impl State {
    fn answer(&mut self, kind: Kind, request: &Request) -> Response {
        let line = format!("{} {}", request.method, request.path);
        let fault = self.faults.iter().position(|(text, _)| line.contains(text)).map(|at| self.faults.remove(at).1);
        let mut serve = || match (request.path.split_once(".git/"), kind) {
            (Some((_, rest)), _) => http::git(self.command(), &self.bare, rest, request),
            (_, Kind::GitHub) if request.path.contains("/installation") => github::app(request),
            _ if !request.headers.values().any(|value| value.trim_start_matches("Bearer ") == TOKEN) => {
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

    fn set_status(&mut self, sent: &serde_json::Value) -> Response {
        self.statuses.push(["state", "description"].map(|field| sent[field].as_str().unwrap()).join(" "));
        Response::json(201, sent.clone())
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.env_clear().envs(self.env.clone()).current_dir(&self.bare);
        command
    }

    fn git(&self, args: &str) -> String {
        String::from_utf8(self.command().args(args.split(' ')).output().unwrap().stdout).unwrap().trim_end().to_owned()
    }

    fn head(&self, kind: Kind, number: u64) -> String {
        self.pulls[&number]
            .claimed_head
            .clone()
            .unwrap_or_else(|| self.git(&format!("rev-parse {}", head_ref(kind, number))))
    }

    fn target(&self, number: u64) -> String {
        self.pulls[&number].merged_onto.clone().unwrap_or_else(|| self.git("rev-parse main"))
    }

    /// Each file's old path, new path and hunks.
    fn diff(&self, head: &str) -> Vec<[String; 3]> {
        let diff = format!("\n{}", self.git(&format!("diff -M main...{head}")));
        let file = |text: &str| {
            let (old, new) = text.lines().next().unwrap().split_once(" b/").unwrap();
            [old.into(), new.into(), text.find("@@").map_or("", |at| &text[at..]).into()]
        };
        diff.split("\ndiff --git a/").skip(1).map(file).collect()
    }

    /// The lines of a file that can be commented on, as their hunk, old number and new number.
    fn lines(&self, head: &str, path: &str) -> Vec<(usize, Option<u64>, Option<u64>)> {
        let (mut lines, mut hunk, mut next) = (Vec::new(), 0, [0, 0]);
        for line in self.diff(head).iter().filter(|file| file[1] == path).flat_map(|file| file[2].lines()) {
            if line.starts_with("@@") {
                next = ['-', '+']
                    .map(|sign| line.split(sign).nth(1).unwrap().split([',', ' ']).next().unwrap().parse().unwrap());
                hunk += 1;
            } else if !line.starts_with('\\') {
                let mut take =
                    |side: usize, absent| (!line.starts_with(absent)).then(|| (next[side], next[side] += 1).0);
                lines.push((hunk, take(0, '+'), take(1, '-')));
            }
        }
        lines
    }
}

/// Only `owner` and `me` may write.
fn account_id(name: &str) -> u64 {
    ["me", "owner"].iter().position(|own| *own == name).map_or(100 + name.len(), |at| at + 1) as u64
}
