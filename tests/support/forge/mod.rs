//! A forge on loopback that keeps state, has real git behind it, and enforces the rules that trip
//! clients up: a token for everything, short pages, ETags and anchors. Faults are staged by the
//! test.

mod github;
mod gitlab;
mod http;
mod repository;
mod routing;
mod state;

use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

pub use self::http::Response;
pub use self::state::{Fault, Kind, Note, Pull, State};

use self::repository::head_ref;
use self::state::{ACCOUNTS, Approval};
use super::world::World;

pub const TOKEN: &str = "dummy-forge-token";

/// A running fake forge, and a world that is configured to use it.
pub struct Forge {
    pub kind: Kind,
    pub world: World,
    state: Arc<Mutex<State>>,
}

impl Forge {
    /// The world's change is request 7, and its repository is a clone with `main` alone. `script`
    /// is the one reviewer.
    pub fn new(kind: Kind, script: &str) -> Self {
        let mut world = World::new();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap();
        let repository = if kind == Kind::GitHub {
            "acme/shop"
        } else {
            "acme/web/shop"
        };
        let url = format!("http://{host}");

        let bare = world.home.join("forge.git");
        world.git(&format!(
            "clone -q --bare --single-branch -b main . {}",
            bare.display()
        ));
        world.git(&format!("clone -q --no-local {} ../clone", bare.display()));
        world.git(&format!(
            "-C ../clone remote set-url origin {url}/{repository}.git"
        ));
        world.repo.set_file_name("clone");

        world.set_env("FORGE_TOKEN", TOKEN);
        world.configure_panel(
            "rules = false\nsandbox = 'off'\npoll = 1\nbots = ['helper']",
            &[("ann", script)],
        );
        let forge_settings = match kind {
            Kind::GitHub => format!("kind = 'github'\napi = '{url}/api/v3'"),
            Kind::GitLab => format!("kind = 'gitlab'\napi = '{url}/api/v4'"),
        };
        world.append_config(&format!(
            "[[forge]]\nhost = '{host}'\n{forge_settings}\n\
             token_env = 'FORGE_TOKEN'\nwrite_interval_ms = 10"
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
                routing::answer(&mut served.lock().unwrap(), kind, request)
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
    pub fn author_git(&self, args: &str) -> String {
        self.world
            .git(&format!("-C ../repo {args}"))
            .trim()
            .to_owned()
    }

    /// Opens a pull request whose head is the author's `HEAD`.
    pub fn open(&self, number: u64, pull: Pull) {
        self.publish("HEAD", &head_ref(self.kind, number));
        self.state().pulls.insert(number, pull);
    }

    /// Force-pushes a revision of the author's to the ref `name` on the forge.
    pub fn publish(&self, revision: &str, name: &str) {
        self.author_git(&format!("push -qf ../home/forge.git {revision}:{name}"));
    }

    /// Commits a file in the author's repository, without pushing it.
    pub fn commit(&self, path: &str, text: &str) {
        std::fs::write(self.world.repo.with_file_name("repo").join(path), text).unwrap();
        self.author_git("add -A");
        self.author_git("commit -qm More");
    }

    /// Adds a commit to request 7.
    pub fn push(&self, path: &str, text: &str) {
        self.commit(path, text);
        self.set_head(7, "HEAD");
    }

    /// Force-pushes a revision of the author's to a pull request.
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

    /// Changes a pull request, and advances its time of update.
    pub fn edit(&self, number: u64, edit: impl FnOnce(&mut Pull)) {
        edit(self.state().touch(number));
    }

    /// Records a person's approval of the current head, in place of their earlier one.
    pub fn approve(&self, number: u64, by: &'static str) {
        let mut state = self.state();
        let at = state.touch(number).updated_at;
        let head = state.head(self.kind, number);
        state.remove_approval(number, by);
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
        let latest_verdict = state
            .notes
            .iter()
            .rfind(|note| note.is_on(number) && !note.state.is_empty() && note.state != "COMMENT");
        state.has_our_approval(number) || latest_verdict.is_some_and(|note| note.state == "APPROVE")
    }

    /// The web address of pull request 7.
    pub fn link(&self) -> String {
        let state = self.state();
        match self.kind {
            Kind::GitHub => format!("{}/{}/pull/7", state.url, state.repository),
            Kind::GitLab => format!("{}/{}/-/merge_requests/7", state.url, state.repository),
        }
    }

    /// Builds a note on the changed line of `shop/cart.py`, without adding it.
    pub fn note(&self, author: &str, body: &str) -> Note {
        Note {
            author: author.into(),
            body: body.into(),
            path: "shop/cart.py".into(),
            new: Some(2),
            head: self.author_git("rev-parse HEAD"),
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

    /// Starts a thread on the changed line of `shop/cart.py`, and returns the index of its note.
    pub fn start_thread(&self, author: &str, body: &str) -> usize {
        let note = self.note(author, body);
        let mut state = self.state();
        state.touch(7);
        state.notes.push(note);
        state.notes.len() - 1
    }

    /// The texts that we have posted in answer to the note at `first`.
    pub fn replies_to(&self, first: usize) -> Vec<String> {
        let (on_diff, _) = self.posted();
        let replies = on_diff
            .into_iter()
            .filter(|note| note.answers == Some(first));
        replies.map(|note| note.body).collect()
    }

    /// The comments that we have posted on lines.
    pub fn line_comments(&self) -> Vec<Note> {
        let (line_comments, _) = self.posted();
        line_comments
    }

    /// What we have posted on the whole change.
    pub fn summaries(&self) -> Vec<Note> {
        let (_, summaries) = self.posted();
        summaries
    }

    /// Applies `fault` once, to the next request whose line contains `request`.
    pub fn stage_fault(&self, request: &'static str, fault: Fault) {
        self.state().faults.push((request, fault));
    }

    /// How many lines of the request log contain `text`.
    pub fn count_requests(&self, text: &str) -> usize {
        self.state()
            .log
            .iter()
            .filter(|line| line.contains(text))
            .count()
    }
}

/// Runs `test` against each kind of forge.
pub fn on_both_forges(script: &str, test: impl Fn(&mut Forge) + Sync) {
    std::thread::scope(|scope| {
        for kind in [Kind::GitHub, Kind::GitLab] {
            let thread = std::thread::Builder::new().name(format!("{kind:?}"));
            let test = &test;
            thread
                .spawn_scoped(scope, move || test(&mut Forge::new(kind, script)))
                .unwrap();
        }
    });
}
