//! A sample change, and reviewers that play a script. All else about the demo is the real engine.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Order, PanelChoice, Selection, Start, Subject, Target, Unconfirmed};
use crate::config::{Agent, Config, Folders, ReviewerSettings};
use crate::model::{Case, TaskKind, Usage};
use crate::prompt::estimate_tokens;
use crate::reviewers::{Call, Candidate, Failure, Output, Reviewer};

/// The length of one step of the script, for a person who is watching.
const BEAT: Duration = Duration::from_millis(900);

static SCRIPT: LazyLock<Script> =
    LazyLock::new(|| toml::from_str(include_str!("script.toml")).expect("the script is valid"));

#[derive(Deserialize)]
struct Script {
    role: Vec<Role>,
    stance: Vec<Line>,
    ruling: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    role: String,
    about: String,
    rounds: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Role {
    name: String,
    family: String,
    pack: String,
    /// Files that it leaves out of its coverage.
    skips: Vec<String>,
    review: Vec<Step>,
    #[serde(default)]
    correct: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Step {
    Read(String),
    Say(String),
    Finding(Value),
    Fail(String),
}

/// The order for a demo that keeps all it stores in `data`.
pub fn demo(folders: &Folders, data: &std::path::Path, on_screen: bool) -> Order {
    let target = Target::Patch {
        name: "sample".into(),
        bytes: include_bytes!("sample.patch").to_vec(),
    };
    let selection = Selection {
        cwd: data.to_owned(),
        target,
        ..Selection::default()
    };
    Order {
        subject: Subject::Change {
            selection,
            start: Start::Afresh,
        },
        config: Config::default(),
        folders: Folders {
            data: data.to_owned(),
            ..folders.clone()
        },
        panel: PanelChoice {
            scripted: Some(if on_screen { BEAT } else { Duration::ZERO }),
            ..PanelChoice::default()
        },
        unconfirmed: Unconfirmed::LeaveOut,
        on_screen,
    }
}

pub(super) fn cast(beat: Duration) -> Vec<Candidate> {
    let candidate = |role: &'static Role| {
        let (family, pack) = (Some(role.family.clone()), Some(role.pack.clone()));
        let settings = ReviewerSettings {
            family,
            pack,
            ..ReviewerSettings::new(role.name.clone(), Agent::Command)
        };
        Candidate::new(settings, Ok(Arc::new(Actor { role, beat })))
    };
    SCRIPT.role.iter().map(candidate).collect()
}

struct Actor {
    role: &'static Role,
    beat: Duration,
}

impl Actor {
    fn stance(&self, case: &Case) -> Value {
        let line = SCRIPT
            .stance
            .iter()
            .find(|line| line.role == self.role.name && case.said.claim.contains(&line.about));
        let round = case
            .debate
            .last()
            .map_or(0, |message| message.round as usize);
        match line.and_then(|line| line.rounds.get(round).or(line.rounds.last())) {
            Some((position, argument)) => {
                json!({"type": "stance", "position": position, "argument": argument, "confidence": 0.8})
            }
            None => {
                json!({"type": "stance", "position": "pass", "argument": "The script has no line for this."})
            }
        }
    }
}

fn ruling(case: &Case) -> Value {
    let scripted = SCRIPT.ruling.iter().find(|ruling| {
        ruling["about"]
            .as_str()
            .is_some_and(|about| case.said.claim.contains(about))
    });
    let mut ruling = scripted
        .cloned()
        .unwrap_or_else(|| json!({"outcome": "uncertain"}));
    ruling["type"] = "ruling".into();
    ruling
}

impl Reviewer for Actor {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let steps = match call.request.task {
                TaskKind::Review => &self.role.review[..],
                TaskKind::Correct => &self.role.correct,
                TaskKind::Debate | TaskKind::Judge | TaskKind::Recheck => &[],
            };
            for case in &call.request.findings {
                tokio::time::sleep(self.beat.mul_f64(0.3 + fastrand::f64() / 2.0)).await;
                let mut record = if call.request.task == TaskKind::Judge {
                    ruling(case)
                } else {
                    self.stance(case)
                };
                record["finding"] = case.id.as_str().into();
                (call.out)(Output::Log(call.redactor.text(&format!("{record}\n"))));
                (call.out)(Output::Record(record));
            }
            for step in steps {
                tokio::time::sleep(self.beat.mul_f64(0.6 + fastrand::f64())).await;
                let (line, output) = match step {
                    Step::Read(path) => {
                        (format!("· reading {path}"), Output::FileRead(path.clone()))
                    }
                    Step::Say(doing) => (format!("· {doing}"), Output::Activity(doing.clone())),
                    Step::Finding(fields) => {
                        let mut record = fields.clone();
                        record["type"] = "finding".into();
                        (record.to_string(), Output::Record(record))
                    }
                    Step::Fail(reason) => return Err(Failure::new(reason)),
                };
                (call.out)(Output::Log(call.redactor.text(&format!("{line}\n"))));
                (call.out)(output);
            }
            let read = call
                .request
                .hunks
                .iter()
                .filter(|hunk| !self.role.skips.contains(&hunk.path));
            let hunks: Vec<_> = read.map(|hunk| hunk.id).collect();
            (call.out)(Output::Record(
                json!({"type": "coverage", "hunks": hunks, "confidence": 0.85}),
            ));
            let input_tokens = estimate_tokens(call.request.prompt.len());
            (call.out)(Output::Usage(Usage {
                input_tokens,
                output_tokens: 120 * (steps.len() + call.request.findings.len()) as u64,
                ..Usage::default()
            }));
            Ok(())
        })
    }
}
