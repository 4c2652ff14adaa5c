//! A change to a small repository, with reviewers and a runner that live in the test's process.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::config::{Agent, Config, Folders, FurtherTask, ProofSettings, ReviewerSettings};
use crate::engine::options::{RemoteReviewers, Runners};
use crate::engine::{
    Command, ConsentMode, PanelOptions, RunHandle, RunOptions, Selection, StartMode, Subject,
    Target, Update,
};
use crate::model::{
    Change, ChangeInfo, Execution, ExecutionResult, Finding, Patch, Proof, ProofOutcome,
    ReviewRequest, TaskKind, UserError,
};
use crate::proof::{Experiment, Runner, TestResults};
use crate::redact::Redacted;
use crate::review::Review;
use crate::reviewers::{Call, Failure, Output, Reviewer};

pub const BEFORE: &str = "    return max(0, amount - discount)";
pub const BUG: &str = "    return amount - discount";

/// What the fakes do, and what they have been asked.
#[derive(Debug, Default)]
pub struct Script {
    /// The records that each reviewer reports wherever their quote is added.
    pub findings: Vec<(&'static str, Value)>,
    /// The fields of a `reproduction` record. Without them, the call fails.
    pub answer: Option<Value>,
    /// The outcomes of the next runs. After them, a run is `reproduced`.
    pub outcomes: VecDeque<ProofOutcome>,
    pub with_suggestion: Option<ExecutionResult>,
    pub replay: Option<ExecutionResult>,
    pub cannot_prepare: bool,
    /// The reviewer whose review does not end, or "runner".
    pub held: Option<&'static str>,
    pub requests: Vec<ReviewRequest>,
    pub runs: usize,
}

#[derive(Clone, Debug, Default)]
struct Fake(Arc<Mutex<Script>>);

impl Fake {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    async fn wait_while_held(&self, name: &str) {
        while self.script().held == Some(name) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    fn records(&self, request: &ReviewRequest) -> Result<Vec<Value>, Failure> {
        let mut script = self.script();
        script.requests.push(request.clone());
        let mut records = Vec::new();
        if request.task == TaskKind::REVIEW {
            for (name, finding) in &script.findings {
                let line = format!("+    {}\n", finding["quote"].as_str().unwrap());
                let is_there = request.hunks.iter().any(|hunk| hunk.text.contains(&line));
                if *name == request.reviewer.as_str() && is_there {
                    records.push(finding.clone());
                }
            }
            let hunks: Vec<_> = request.hunks.iter().map(|hunk| hunk.id).collect();
            records.push(json!({"type": "coverage", "hunks": hunks, "confidence": 0.9}));
        }
        for finding in &request.findings {
            let mut record = if request.task == TaskKind::PROVE {
                script.answer.clone().ok_or(Failure::new("it crashed"))?
            } else if request.task == TaskKind::RECHECK {
                json!({"type": "recheck", "outcome": "still-present"})
            } else {
                json!({"type": "stance", "position": "agree", "argument": "It does."})
            };
            record["finding"] = json!(finding.id);
            records.push(record);
        }
        Ok(records)
    }
}

impl RemoteReviewers for Fake {
    fn reviewer(&self, _: &ReviewerSettings, _: &ChangeInfo) -> Arc<dyn Reviewer> {
        Arc::new(self.clone())
    }
}

impl Reviewer for Fake {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            if call.request.task == TaskKind::REVIEW {
                self.wait_while_held(call.request.reviewer.as_str()).await;
            }
            for record in self.records(call.request)? {
                (call.out)(Output::Record(record));
            }
            Ok(())
        })
    }
}

impl Runners for Fake {
    fn runner(&self, _: &Arc<Redacted<Change>>, _: &ProofSettings) -> Arc<dyn Runner> {
        Arc::new(self.clone())
    }
}

fn execution(result: ExecutionResult) -> Execution {
    Execution {
        result,
        output: format!("the output of a run that gave {result}"),
        detail: None,
    }
}

impl Runner for Fake {
    fn prepare(&self) -> BoxFuture<'_, Result<String, UserError>> {
        Box::pin(async {
            if self.script().cannot_prepare {
                return Err(UserError::new("setup failed", "mend it"));
            }
            Ok("Python 3 was found.".into())
        })
    }

    fn prove<'a>(&'a self, experiment: &'a Experiment) -> BoxFuture<'a, Proof> {
        Box::pin(async {
            self.wait_while_held("runner").await;
            let mut script = self.script();
            script.runs += 1;
            let outcome = script.outcomes.pop_front();
            let mut proof = Proof::inconclusive(experiment.reproduction.clone(), "a note");
            proof.outcome = outcome.unwrap_or(ProofOutcome::Reproduced);
            proof.head = Some(execution(match proof.outcome {
                ProofOutcome::Reproduced | ProofOutcome::PreExisting => ExecutionResult::Defect,
                ProofOutcome::NotReproduced => ExecutionResult::Passed,
                ProofOutcome::Inconclusive => ExecutionResult::Error,
            }));
            if experiment.suggestion.is_some() {
                proof.suggestion = script.with_suggestion.map(execution);
            }
            proof
        })
    }

    fn replay<'a>(&'a self, _: &'a Proof, _: &'a Patch) -> BoxFuture<'a, Execution> {
        Box::pin(async {
            self.wait_while_held("runner").await;
            let mut script = self.script();
            script.runs += 1;
            execution(script.replay.unwrap())
        })
    }

    fn run_tests<'a>(&'a self, _: &'a Patch) -> BoxFuture<'a, Option<TestResults>> {
        Box::pin(async { None })
    }
}

/// A finding on the line that the change has edited.
pub fn finding(severity: &str, claim: &str) -> Value {
    json!({
        "type": "finding", "severity": severity, "category": "correctness", "path": "cart.py",
        "line_start": 2, "quote": BUG.trim(), "claim": claim,
        "evidence": "A discount above the amount gives a total below zero.", "confidence": 0.8,
    })
}

pub struct Scene {
    pub options: RunOptions,
    fake: Fake,
    repository: TempDir,
    _data: TempDir,
}

impl Scene {
    /// Ann reports one finding of this severity. Bob, who is of another family, reports none.
    pub fn new(severity: &str) -> Self {
        let data = tempfile::tempdir().unwrap();
        let repository = tempfile::tempdir().unwrap();
        let fake = Fake::default();
        *fake.script() = Script {
            findings: vec![("ann", finding(severity, "The total can go negative"))],
            answer: Some(json!({
                "type": "reproduction", "expects": "The total is never negative",
                "files": {"repro.py": "check()\n"}, "command": ["python3", "repro.py"],
            })),
            ..Script::default()
        };
        let mut config = Config::default();
        config.review.rules = false;
        for (name, family) in [("ann", "anthropic"), ("bob", "openai")] {
            let settings = ReviewerSettings {
                tasks: vec![FurtherTask::Prove],
                family: Some(family.into()),
                ..ReviewerSettings::new(name.into(), Agent::Command)
            };
            config.reviewers.push(toml::Spanned::new(0..0, settings));
        }
        let options = RunOptions {
            subject: Subject::Run {
                id: None,
                resume: false,
            },
            config,
            folders: Folders {
                config: data.path().into(),
                data: data.path().into(),
            },
            panel: PanelOptions {
                remote_reviewers: Some(Arc::new(fake.clone())),
                runners: Some(Arc::new(fake.clone())),
                ..PanelOptions::default()
            },
            consent: ConsentMode::Implied,
            on_screen: false,
        };
        let mut scene = Self {
            options,
            fake,
            repository,
            _data: data,
        };
        scene.set_line(BEFORE);
        scene.git(&["init", "-q", "-b", "main"]);
        scene.git(&["add", "."]);
        scene.git(&["commit", "-q", "-m", "Add a cart"]);
        scene.git(&["checkout", "-q", "-b", "work"]);
        scene.set_line(BUG);
        scene.select(Target::Since("main".into()), StartMode::AlwaysNew);
        scene
    }

    pub fn git(&self, args: &[&str]) -> Vec<u8> {
        let output = std::process::Command::new("git")
            .current_dir(self.repository.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .args(["-c", "user.name=Dev", "-c", "user.email=dev@example.com"])
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    pub fn select(&mut self, target: Target, start: StartMode) {
        let selection = Selection {
            cwd: self.repository.path().into(),
            target,
            ..Selection::default()
        };
        self.options.subject = Subject::Change { selection, start };
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::write(self.repository.path().join(path), text).unwrap();
    }

    pub fn set_line(&self, line: &str) {
        self.write(
            "cart.py",
            &format!("def total(amount, discount):\n{line}\n"),
        );
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.fake.script()
    }

    /// Runs a review to its end. The requests of earlier ones are forgotten.
    pub fn review(&self) -> Review {
        self.script().requests.clear();
        crate::engine::review(self.options.clone()).unwrap()
    }

    /// The only finding of a new review.
    pub fn finding(&self) -> Finding {
        only_finding(&self.review()).clone()
    }

    /// The calls beside the reviews, such as "bob prove".
    pub fn calls(&self) -> Vec<String> {
        let script = self.script();
        let requests = script.requests.iter();
        requests
            .filter(|request| request.task != TaskKind::REVIEW)
            .map(|request| format!("{} {}", request.reviewer, request.task))
            .collect()
    }

    pub fn open(&self) -> Session {
        self.script().requests.clear();
        Session {
            handle: RunHandle::open(self.options.clone()),
            review: Review::default(),
            proof_result: None,
        }
    }
}

pub fn only_finding(review: &Review) -> &Finding {
    let findings = review.findings.ranked();
    assert_eq!(findings.len(), 1, "{findings:#?}");
    findings[0]
}

pub struct Session {
    pub handle: RunHandle,
    pub review: Review,
    proof_result: Option<Result<(), UserError>>,
}

impl Session {
    pub fn wait_for(&mut self, condition: impl Fn(&Review) -> bool) {
        self.wait_until(|session| condition(&session.review));
    }

    fn wait_until(&mut self, condition: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !condition(self) {
            assert!(Instant::now() < deadline, "{:?}", self.review.panel.tasks);
            match self.handle.updates.try_recv() {
                Ok(Update::Failed(error) | Update::Refused(error)) => panic!("{error}"),
                Ok(Update::ProofEnded(_, result)) => self.proof_result = Some(result),
                Ok(update) => update.apply_to(&mut self.review),
                Err(_) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    /// Asks for the proof of the only finding, once the review has ended.
    pub fn prove(&mut self) -> Result<(), UserError> {
        self.wait_for(|review| review.is_finished);
        let id = only_finding(&self.review).id.clone();
        self.handle.send(Command::Prove(id));
        self.wait_until(|session| session.proof_result.is_some());
        self.proof_result.take().unwrap()
    }

    /// Leaves, as a person does, and returns the review as that has left it.
    pub fn close(mut self) -> Review {
        self.handle.close();
        while let Some(update) = self.handle.updates.blocking_recv() {
            update.apply_to(&mut self.review);
        }
        self.review
    }
}
