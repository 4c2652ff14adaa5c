//! Our server and its workers as processes, and a client that plays the forge and the team.

use std::fs::File;
use std::process::Child;

use hmac::{Hmac, Mac};
use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::forge::{Forge, Kind};
use super::world::{PROGRAM, World, eventually};

pub const SECRET: &str = "dummy-webhook-secret";
/// Tokens of the pull request's author and of someone else.
pub const AUTHOR: &str = "dummy-author-token";
pub const MATE: &str = "dummy-mate-token";

/// It is killed when it is dropped.
pub struct Daemon {
    child: Child,
    log: std::path::PathBuf,
}

impl Daemon {
    /// Returns once it has logged `ready`.
    pub fn start(world: &World, args: &str, env: &[(&str, &str)], ready: &str) -> Self {
        let log = world.home.join(format!("log{}", fastrand::u64(..)));
        let child =
            world.command(PROGRAM, args).envs(env.iter().copied()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        let daemon = Self { child, log };
        daemon.logs(ready);
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for the first line with this message.
    pub fn logs(&self, message: &str) -> Value {
        let find = || {
            self.log()
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .find(|line| line["message"] == message)
        };
        eventually(|| format!("{message} in {}", self.log()), || find().is_some());
        find().unwrap()
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.logs("draining; a second signal stops at once");
    }

    pub fn ends_well(mut self) {
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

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
            ("SWISSCHEESE_TEAM_TOKENS", &format!("author:{AUTHOR},mate:{MATE}")),
        ];
        let daemon = Daemon::start(
            &forge.world,
            &format!("serve --listen 127.0.0.1:0 --repo {repository} {args}"),
            &env,
            "listening",
        );
        let url = format!("http://{}", daemon.logs("listening")["address"].as_str().unwrap());
        Self { daemon, url, http: Client::builder().no_proxy().build().unwrap() }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url))
    }

    pub fn json(&self, path: &str) -> Value {
        self.get(path).bearer_auth(MATE).send().unwrap().json().unwrap()
    }

    /// Returns the status of the answer.
    pub fn deliver(&self, kind: Kind, secret: &str, body: &str) -> u16 {
        let signature = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize();
        let (route, header, proof) = match kind {
            Kind::GitHub => {
                ("github", "X-Hub-Signature-256", format!("sha256={}", hex::encode(signature.into_bytes())))
            }
            Kind::GitLab => ("gitlab", "X-Gitlab-Token", secret.into()),
        };
        let request = self.post(&format!("/webhooks/{route}")).header(header, proof);
        request.body(body.to_owned()).send().unwrap().status().as_u16()
    }

    /// Waits until the job of the author's present head is in `state`.
    pub fn job(&self, forge: &Forge, state: &str) -> Value {
        let (head, job) = (forge.author("rev-parse HEAD"), || self.json("/queue")["jobs"][0].clone());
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

/// What the forge delivers for the author's present head.
pub fn pushed(forge: &Forge) -> String {
    let (head, name) = (forge.author("rev-parse HEAD"), forge.state().repository);
    let body = match forge.kind {
        Kind::GitHub => json!({"action": "synchronize", "repository": {"full_name": name},
            "pull_request": {"number": 7, "state": "open", "head": {"sha": head}, "base": {"ref": "main"}}}),
        Kind::GitLab => json!({"object_kind": "merge_request", "project": {"path_with_namespace": name},
            "object_attributes": {"iid": 7, "state": "opened", "last_commit": {"id": head}, "target_branch": "main"}}),
    };
    body.to_string()
}
