//! A handle on a run that is in a server's store.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, WeakUnboundedSender};

use super::{Command, Rewrite, Update, briefing};
use crate::config::{BaseUrl, SERVER_TOKEN, variable};
use crate::forge::Receipt;
use crate::git::Repo;
use crate::model::{Change, Logged, PullHeading, RunId, Signed, UserError, Verdict};
use crate::tls;

const TIMEOUT: Duration = Duration::from_secs(40);
const RETRY: Duration = Duration::from_secs(2);

/// How much of a run its follower has.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub events: u32,
    pub annotations: i64,
    pub is_alive: bool,
    /// Whether the answer is to wait for news.
    pub waits: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RunNews {
    pub events: Vec<Logged>,
    pub annotations: Vec<Signed>,
    pub is_alive: bool,
}

/// A teammate's approval of the change that they had on screen, or its withdrawal.
#[derive(Serialize, Deserialize)]
pub struct CockpitVerdict {
    pub pull: PullHeading,
    /// The merge base of the run.
    pub base: Option<String>,
    pub approves: bool,
}

/// A server, and the user's token for it. Its calls block.
#[derive(Clone)]
pub struct Remote {
    url: String,
    token: String,
    http: reqwest::blocking::Client,
}

impl Remote {
    pub fn new(url: &str) -> Result<Self, UserError> {
        let url = BaseUrl::try_from(url.to_owned())
            .map_err(|fault| UserError::new(fault, "name the server as https://host:port"))?;
        let token = variable(SERVER_TOKEN).ok_or_else(|| {
            UserError::new(
                "there is no token for the server",
                format!("set {SERVER_TOKEN}"),
            )
        })?;
        let mut http = reqwest::blocking::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT);
        http = if url.endpoint.is_loopback() {
            http.no_proxy()
        } else {
            http
        };
        http = http.tls_backend_preconfigured(tls::client_config(&url.text));
        let http = http.build().map_err(|error| {
            UserError::new(error.to_string(), "check the system's certificates")
        })?;
        Ok(Self {
            url: url.text.trim_end_matches('/').into(),
            token,
            http,
        })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, UserError> {
        self.send(
            self.http
                .request(Method::GET, format!("{}{path}", self.url)),
        )
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, UserError> {
        self.send(
            self.http
                .request(Method::POST, format!("{}{path}", self.url))
                .json(body),
        )
    }

    fn send<T: DeserializeOwned>(
        &self,
        request: reqwest::blocking::RequestBuilder,
    ) -> Result<T, UserError> {
        let unreachable = |error: reqwest::Error| {
            if let Some(fault) = tls::certificate_fault(&error) {
                return UserError::new(format!("cannot trust {}: {fault}", self.url), tls::HINT);
            }
            UserError::new(
                format!("cannot reach {}: {}", self.url, error.without_url()),
                "check the address, and that the server runs",
            )
        };
        let answer = request
            .bearer_auth(&self.token)
            .send()
            .map_err(unreachable)?;
        let (status, body) = (answer.status(), answer.bytes().map_err(unreachable)?);
        if status.is_success() {
            let unknown = |error| {
                UserError::new(
                    format!("cannot read the answer of {}: {error}", self.url),
                    "use the same version as the server",
                )
            };
            return serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
                .map_err(unknown);
        }
        let said: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let hint = match status.as_u16() {
            401 => format!("check {SERVER_TOKEN}"),
            403 => "ask someone with write access, or whoever runs the server".into(),
            500.. => "try again in a moment".into(),
            _ => "`swisscheese inbox --server URL` lists its runs".into(),
        };
        Err(UserError::new(
            format!(
                "{} answered {status}: {}",
                self.url,
                said["error"].as_str().unwrap_or_default()
            ),
            hint,
        ))
    }
}

/// Passes each event and annotation on once, whichever of two threads has heard of it first.
#[derive(Clone)]
struct Follower {
    remote: Remote,
    run: RunId,
    cursor: Arc<Mutex<Cursor>>,
    /// A request under way must not keep the handle from closing.
    updates: WeakUnboundedSender<Update>,
}

impl Follower {
    fn catch_up(&self, waits: bool) -> Result<(), UserError> {
        let cursor = || self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let Cursor {
            events,
            annotations,
            is_alive,
            ..
        } = *cursor();
        let path = format!(
            "/runs/{}/news?events={events}&annotations={annotations}&is_alive={is_alive}&waits={waits}",
            self.run
        );
        let (news, mut cursor) = (self.remote.get::<RunNews>(&path)?, cursor());
        let is_current = cursor.events == events;
        let unseen: Vec<_> = news
            .events
            .into_iter()
            .filter(|logged| logged.seq > cursor.events)
            .collect();
        if let Some(last) = unseen.last() {
            cursor.events = last.seq;
            self.tell(Update::Events(unseen));
        }
        for signed in news.annotations {
            if signed.seq > cursor.annotations {
                cursor.annotations = signed.seq;
                self.tell(Update::Annotated(signed));
            }
        }
        if is_current {
            cursor.is_alive = news.is_alive;
            (!news.is_alive).then(|| self.tell(Update::Interrupted));
        }
        Ok(())
    }

    fn follow(&self) {
        let mut was_lost = false;
        while self.updates.strong_count() > 0 {
            let heard = self.catch_up(!was_lost);
            match (&heard, std::mem::replace(&mut was_lost, heard.is_err())) {
                (Err(error), false) => self.tell(Update::Refused(error.clone())),
                (Err(_), true) => std::thread::sleep(RETRY),
                (Ok(()), true) => self.tell(Update::Notice("The server is back".into())),
                (Ok(()), false) => {}
            }
        }
    }

    fn tell(&self, update: Update) {
        if let Some(updates) = self.updates.upgrade() {
            drop(updates.send(update));
        }
    }
}

/// The server posts the findings itself, so only the verdict goes to it.
fn give_verdict(remote: &Remote, change: &Change, verdict: Verdict) -> Result<Receipt, UserError> {
    let Some(pull) = change
        .info
        .pull
        .as_ref()
        .filter(|_| verdict != Verdict::Comment)
    else {
        return Err(UserError::new(
            "this run is on a server, which posts it",
            "give your marks, or approve it",
        ));
    };
    let approves = verdict == Verdict::Approve;
    remote.post::<()>(
        "/approvals",
        &CockpitVerdict {
            pull: pull.heading.clone(),
            base: change.info.base.clone(),
            approves,
        },
    )?;
    Ok(Receipt::of_verdict_on_server(&pull.heading, verdict))
}

/// A clone at `cwd` that has the run's commits gives it whole files, and `:apply`.
pub fn serve(
    remote: &Remote,
    id: Option<&str>,
    cwd: &Path,
    mut commands: UnboundedReceiver<Command>,
    updates: UnboundedSender<Update>,
) -> Result<(), UserError> {
    let (run, mut change): (RunId, Change) =
        remote.get(&format!("/runs/{}/change", id.unwrap_or("latest")))?;
    let has_base = |repo: &Repo| {
        change
            .info
            .base
            .as_ref()
            .is_some_and(|base| repo.commit_id(base).is_some())
    };
    change.info.root = Repo::discover(cwd)
        .ok()
        .filter(has_base)
        .map(|repo| repo.root().to_owned());
    let follower = Follower {
        remote: remote.clone(),
        run,
        cursor: Arc::default(),
        updates: updates.downgrade(),
    };
    follower.tell(Update::Opened(Box::new(change.info.clone()), Vec::new()));
    change
        .files
        .iter()
        .for_each(|file| follower.tell(Update::File(Arc::clone(file))));
    follower.tell(Update::Loaded(Box::new(change.info.clone())));
    follower.catch_up(false)?;
    follower.tell(Update::Idle);
    let in_background = follower.clone();
    std::thread::spawn(move || in_background.follow());
    while let Some(command) = commands.blocking_recv() {
        follower.tell(match command {
            Command::Annotate(annotations) => {
                let stored =
                    remote.post::<()>(&format!("/runs/{}/annotations", follower.run), &annotations);
                // It is stored even if this fails, and the other thread then brings it.
                let _ = stored.is_ok().then(|| follower.catch_up(false));
                Update::Stored(stored)
            }
            Command::Apply(place, code) => Update::Rewritten(
                Rewrite::of(&change, &place, &code)
                    .and_then(|it| it.perform())
                    .map(Some),
            ),
            Command::Undo(rewrite) => Update::Rewritten(rewrite.perform().map(|_| None)),
            Command::ReadContext => {
                Update::Context(Arc::new(briefing::without("this run is on a server")))
            }
            Command::Post(submission) => {
                Update::Posted(give_verdict(remote, &change, submission.verdict).map(Box::new))
            }
            Command::Bookmark(_) => continue,
            _ => Update::Refused(UserError::new(
                "this run is on a server",
                "you can read it, mark it and comment on it",
            )),
        });
    }
    Ok(())
}
