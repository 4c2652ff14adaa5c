//! Our server and its workers as processes, and a client that plays the forge and the team.

use std::fs::File;
use std::process::Child;

use hmac::{Hmac, Mac};
use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::forge::{Forge, Kind};
use super::world::{PROGRAM, World, column, eventually};

pub const SECRET: &str = "dummy-webhook-secret";
/// The team token of the pull request's author.
pub const AUTHOR: &str = "dummy-author-token";
/// The team token of someone who may write to the repository.
pub const MATE: &str = "dummy-mate-token";
/// The team token of someone who may only read it.
pub const READER: &str = "dummy-reader-token";
/// The server's shared token, which belongs to no person.
pub const SHARED: &str = "dummy-shared-token";

/// A server or worker process. It is killed when it is dropped.
pub struct Daemon {
    child: Child,
    log: std::path::PathBuf,
}

impl Daemon {
    /// Returns once it has logged `ready`.
    pub fn start(world: &World, args: &str, env: &[(&str, &str)], ready: &str) -> Self {
        let log = world.home.join(format!("log{}", fastrand::u64(..)));
        let child = world
            .command(PROGRAM, args)
            .envs(env.iter().copied())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let daemon = Self { child, log };
        daemon.wait_for_log(ready);
        daemon
    }

    /// Everything that the process has logged so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for the first line with this message.
    pub fn wait_for_log(&self, message: &str) -> Value {
        let find = || {
            self.log()
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|line| line["message"] == message)
        };
        eventually(
            || format!("{message} in {}", self.log()),
            || find().is_some(),
        );
        find().unwrap()
    }

    /// Sends SIGTERM, and waits until the process has begun to drain.
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.wait_for_log("draining; a second signal stops at once");
    }

    /// Kills the process, unless it has ended already.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Waits until the process has exited, which must be with success.
    pub fn expect_clean_exit(mut self) {
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A running `swisscheese serve`, and a client for it.
pub struct Server {
    pub daemon: Daemon,
    pub url: String,
    http: Client,
}

impl Server {
    pub fn start(forge: &Forge, args: &str) -> Self {
        let repository = {
            let state = forge.state();
            format!("{}/{}", state.url, state.repository)
        };
        let env = [
            ("SWISSCHEESE_WEBHOOK_SECRET", SECRET),
            (
                "SWISSCHEESE_TEAM_TOKENS",
                &format!("author:{AUTHOR},mate:{MATE},reader:{READER}"),
            ),
            ("SWISSCHEESE_SERVER_TOKEN", SHARED),
        ];
        let daemon = Daemon::start(
            &forge.world,
            &format!("serve --listen 127.0.0.1:0 --repo {repository} {args}"),
            &env,
            "listening",
        );
        let url = format!(
            "http://{}",
            daemon.wait_for_log("listening")["address"]
                .as_str()
                .unwrap()
        );
        Self {
            daemon,
            url,
            http: Client::builder().no_proxy().build().unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url))
    }

    /// Fetches a route as a teammate.
    pub fn json(&self, path: &str) -> Value {
        self.get(path)
            .bearer_auth(MATE)
            .send()
            .unwrap()
            .json()
            .unwrap()
    }

    /// Sends a webhook that is authenticated with `secret`, and returns the HTTP status.
    pub fn deliver(&self, kind: Kind, secret: &str, body: &str) -> u16 {
        let request = match kind {
            Kind::GitHub => {
                let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
                let signature = hex::encode(mac.chain_update(body).finalize().into_bytes());
                self.post("/webhooks/github")
                    .header("X-Hub-Signature-256", format!("sha256={signature}"))
            }
            Kind::GitLab => self
                .post("/webhooks/gitlab")
                .header("X-Gitlab-Token", secret),
        };
        let response = request.body(body.to_owned()).send().unwrap();
        response.status().as_u16()
    }

    /// Delivers the present state of a request, as the forge would.
    pub fn send_webhook(&self, forge: &Forge, number: u64) {
        assert_eq!(
            self.deliver(forge.kind, SECRET, &webhook_body(forge, number)),
            202
        );
    }

    /// The job of a request, or null.
    pub fn job_of(&self, number: u64) -> Value {
        let queue = self.json("/queue");
        queue["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|job| job["number"] == number)
            .cloned()
            .unwrap_or_default()
    }

    /// Dismisses each finding in the run of a request's job.
    pub fn dismiss_all(&self, number: u64, token: &str) {
        let Some(run) = self.job_of(number)["run"].as_str().map(str::to_owned) else {
            return;
        };
        for id in column(&self.json(&format!("/runs/{run}")), "findings", "id") {
            let mark = json!([{"type": "mark", "sources": [id], "mark": "dismiss"}]);
            let request = self
                .post(&format!("/runs/{run}/annotations"))
                .bearer_auth(token)
                .json(&mark);
            request.send().unwrap().error_for_status().unwrap();
        }
    }

    /// Runs `swisscheese watch …` against this server, with `token`.
    pub fn run_watch_command(
        &self,
        forge: &Forge,
        token: &str,
        subcommand: &str,
    ) -> std::process::Output {
        let mut command = forge.world.command(
            PROGRAM,
            &format!("watch {subcommand} --server {}", self.url),
        );
        command
            .env_remove("FORGE_TOKEN")
            .env("SWISSCHEESE_SERVER_TOKEN", token)
            .current_dir("/")
            .output()
            .unwrap()
    }

    /// Waits until no job is running or due.
    pub fn wait_until_idle(&self) {
        let is_busy = |job: &Value| {
            job["state"] == "running" || job["state"] == "waiting" && job["ignored"] == false
        };
        let queue = || self.json("/queue");
        eventually(
            || format!("quiet: {}\n{}", queue(), self.daemon.log()),
            || !queue()["jobs"].as_array().unwrap().iter().any(is_busy),
        );
    }

    /// Waits until the job of the author's present head is in `state`.
    pub fn wait_for_job(&self, forge: &Forge, state: &str) -> Value {
        let head = forge.author_git("rev-parse HEAD");
        let job = || self.json("/queue")["jobs"][0].clone();
        eventually(
            || format!("{state}: {}\n{}", job(), self.daemon.log()),
            || {
                let job = job();
                job["state"] == state && job["head"] == head
            },
        );
        job()
    }
}

/// What the forge delivers for a request as it is now.
pub fn webhook_body(forge: &Forge, number: u64) -> String {
    let head = forge.head(number);
    let name = forge.state().repository;
    let target = forge.state().pulls[&number].target_branch();
    let body = match forge.kind {
        Kind::GitHub => json!({
            "action": "synchronize",
            "repository": {"full_name": name},
            "pull_request": {
                "number": number,
                "state": "open",
                "head": {"sha": head},
                "base": {"ref": target},
            },
        }),
        Kind::GitLab => json!({
            "object_kind": "merge_request",
            "project": {"path_with_namespace": name},
            "object_attributes": {
                "iid": number,
                "state": "opened",
                "last_commit": {"id": head},
                "target_branch": target,
            },
        }),
    };
    body.to_string()
}

/// Adds a second family, which an approval needs, and lets the gate approve.
pub fn allow_approval(forge: &Forge, script: &str) {
    let repository = forge.state().repository;
    forge.world.append_config(&format!(
        "{}[serve]\napprove = ['{repository}']",
        forge.world.reviewer("oli", script)
    ));
}

/// Waits until the status of request 7 has these words.
pub fn wait_for_status(forge: &Forge, words: &str) {
    eventually(
        || format!("{words} in {:?}", forge.state().statuses),
        || forge.status(7).contains(words),
    );
}

/// Waits until the reviewer `name` has received exactly this many tasks.
pub fn wait_for_calls(world: &World, name: &str, calls: usize) {
    eventually(
        || format!("{calls} calls to {name}"),
        || world.requests(name).len() == calls,
    );
}

/// A teammate's machine, which has no clone.
pub fn teammate(token: &str) -> World {
    let mut world = World::new();
    world.set_env("SWISSCHEESE_SERVER_TOKEN", token);
    world
}
