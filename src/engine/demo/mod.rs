//! A sample change, and reviewers that play a script. All else about the demo is the real engine.

mod proof;
mod shop;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use self::proof::ScriptedRunner;
use super::options::{ConsentMode, PanelOptions, RunOptions, StartMode, Subject};
use crate::config::{Agent, Config, Folders, FurtherTask, ProofMode, ReviewerSettings};
use crate::model::{PresentedFinding, TaskKind, Usage};
use crate::prompt::estimate_tokens;
use crate::reviewers::{Call, Candidate, Failure, Output, Reviewer};

/// The length of one step of the script, for a person who is watching.
const STEP_LENGTH: Duration = Duration::from_millis(900);
/// How many steps the summary takes.
const SUMMARY_STEPS: f64 = 1.5;
/// How many steps each word of an answer takes.
const WORD_STEPS: f64 = 0.04;

static SCRIPT: LazyLock<Script> =
    LazyLock::new(|| toml::from_str(include_str!("script.toml")).expect("the script is valid"));

#[derive(Deserialize)]
struct Script {
    role: Vec<Role>,
    stance: Vec<Stances>,
    ruling: Vec<Value>,
    summary: Value,
    answer: Vec<ScriptedAnswer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedAnswer {
    /// The file that a question must be about. The last answer has none, and fits any question.
    path: Option<String>,
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stances {
    role: String,
    /// Words that identify the finding by its claim.
    about: String,
    /// The position and the argument in each round.
    rounds: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Role {
    name: String,
    family: String,
    pack: String,
    /// The files that the scripted reviewer leaves out of its coverage.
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

/// The options for a demo that keeps all it stores in `data`.
pub fn demo(folders: &Folders, data: &std::path::Path, on_screen: bool) -> RunOptions {
    let selection = shop::create(data);
    let mut config = Config::default();
    // One slot is to spare, so that the summary comes first.
    config.review.parallel.0 = SCRIPT.role.len() as u64 + 1;
    // The shop's commit is by nobody in particular, and its runner runs no code.
    config.proof.mode = Some(ProofMode::Always);
    let step_length = if on_screen {
        STEP_LENGTH
    } else {
        Duration::ZERO
    };
    RunOptions {
        subject: Subject::Change {
            selection,
            start: StartMode::AlwaysNew,
        },
        config,
        folders: Folders {
            data: data.to_owned(),
            ..folders.clone()
        },
        panel: PanelOptions {
            demo_step: Some(step_length),
            runners: Some(Arc::new(ScriptedRunner {
                run_time: step_length / 2,
            })),
            ..PanelOptions::default()
        },
        consent: ConsentMode::LeaveOut,
        on_screen,
    }
}

pub(super) fn scripted_reviewers(step_length: Duration) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for role in &SCRIPT.role {
        let mut tasks = vec![FurtherTask::Ask, FurtherTask::Summarise];
        if !role.review.iter().any(|step| matches!(step, Step::Fail(_))) {
            tasks.extend([FurtherTask::Prove, FurtherTask::Fix]);
        }
        let settings = ReviewerSettings {
            family: Some(role.family.clone()),
            pack: Some(role.pack.clone()),
            tasks,
            ..ReviewerSettings::new(role.name.clone(), Agent::Command)
        };
        let reviewer = ScriptedReviewer { role, step_length };
        candidates.push(Candidate::new(settings, Ok(Arc::new(reviewer))));
    }
    candidates
}

struct ScriptedReviewer {
    role: &'static Role,
    step_length: Duration,
}

impl Reviewer for ScriptedReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.play(call))
    }

    fn can_fix(&self) -> bool {
        true
    }
}

impl ScriptedReviewer {
    async fn play(&self, call: Call<'_>) -> Result<(), Failure> {
        let request = call.request;
        let log_line = |line: &str| Output::Log(call.redactor.text(&format!("{line}\n")));

        if request.task == TaskKind::ASK {
            self.answer_question(call).await;
            return Ok(());
        }
        if request.task == TaskKind::SUMMARISE {
            self.wait(SUMMARY_STEPS).await;
            (call.out)(log_line(&SCRIPT.summary.to_string()));
            (call.out)(Output::Record(SCRIPT.summary.clone()));
            (call.out)(Output::Usage(Usage {
                input_tokens: estimate_tokens(request.prompt.len()),
                output_tokens: estimate_tokens(SCRIPT.summary.to_string().len()),
                ..Usage::default()
            }));
            return Ok(());
        }

        if request.task == TaskKind::FIX {
            return self.edit_copy(call).await;
        }

        for finding in &request.findings {
            self.wait(0.3 + fastrand::f64() / 2.0).await;
            let mut record = if request.task == TaskKind::JUDGE {
                ruling(finding)
            } else if request.task == TaskKind::PROVE {
                proof::reproduction(finding)
            } else if request.task == TaskKind::RECHECK {
                proof::recheck(finding, &request.checkout)
            } else {
                self.stance(finding)
            };
            record["finding"] = finding.id.as_str().into();
            (call.out)(log_line(&record.to_string()));
            (call.out)(Output::Record(record));
        }

        let is_patched = proof::is_patched(&request.checkout);
        let steps = if is_patched {
            &[]
        } else {
            self.steps(&request.task)
        };
        for step in steps {
            self.wait(0.6 + fastrand::f64()).await;
            let (line, output) = match step {
                Step::Read(path) => (format!("· reading {path}"), Output::FileRead(path.clone())),
                Step::Say(text) => (format!("· {text}"), Output::Activity(text.clone())),
                Step::Finding(fields) => {
                    let mut record = fields.clone();
                    record["type"] = "finding".into();
                    (record.to_string(), Output::Record(record))
                }
                Step::Fail(reason) => return Err(Failure::new(reason)),
            };
            (call.out)(log_line(&line));
            (call.out)(output);
        }

        let hunks = request.hunks.iter();
        let read = hunks.filter(|hunk| is_patched || !self.role.skips.contains(&hunk.path));
        let covered: Vec<_> = read.map(|hunk| hunk.id).collect();
        let coverage = json!({"type": "coverage", "hunks": covered, "confidence": 0.85});
        (call.out)(Output::Record(coverage));
        (call.out)(Output::Usage(Usage {
            input_tokens: estimate_tokens(request.prompt.len()),
            output_tokens: 120 * (steps.len() + request.findings.len()) as u64,
            ..Usage::default()
        }));
        Ok(())
    }

    async fn edit_copy(&self, call: Call<'_>) -> Result<(), Failure> {
        for finding in &call.request.findings {
            let path = &finding.details.place.path;
            (call.out)(Output::Activity(format!("editing {path}")));
            self.wait(2.0).await;
            proof::fix(finding, &call.request.checkout)
                .map_err(|error| Failure::new(format!("cannot edit {path}: {error}")))?;
        }
        (call.out)(Output::Usage(Usage {
            input_tokens: estimate_tokens(call.request.prompt.len()),
            output_tokens: 120 * call.request.findings.len() as u64,
            ..Usage::default()
        }));
        Ok(())
    }

    async fn answer_question(&self, call: Call<'_>) {
        let hunks = &call.request.hunks;
        let is_about = |path| !hunks.is_empty() && hunks.iter().all(|hunk| hunk.path == path);
        let mut answers = SCRIPT.answer.iter();
        let answer = answers.find(|answer| answer.path.as_deref().is_none_or(is_about));

        let mut text = String::new();
        self.wait(1.0).await;
        for word in answer
            .map_or("", |answer| &answer.text)
            .split_inclusive(' ')
        {
            text += word;
            (call.out)(Output::Answer(call.redactor.text(&text)));
            self.wait(WORD_STEPS).await;
        }
        (call.out)(Output::Log(call.redactor.text(&format!("{text}\n"))));
        (call.out)(Output::Usage(Usage {
            input_tokens: estimate_tokens(call.request.prompt.len()),
            output_tokens: estimate_tokens(text.len()),
            ..Usage::default()
        }));
    }

    async fn wait(&self, steps: f64) {
        tokio::time::sleep(self.step_length.mul_f64(steps)).await;
    }

    fn steps(&self, kind: &TaskKind) -> &[Step] {
        if *kind == TaskKind::REVIEW {
            &self.role.review
        } else if *kind == TaskKind::CORRECT {
            &self.role.correct
        } else {
            &[]
        }
    }

    fn stance(&self, finding: &PresentedFinding) -> Value {
        let scripted = SCRIPT.stance.iter().find(|stances| {
            stances.role == self.role.name && finding.details.claim.contains(&stances.about)
        });
        let round = finding
            .debate
            .last()
            .map_or(0, |message| message.round as usize);
        match scripted.and_then(|script| script.rounds.get(round).or(script.rounds.last())) {
            Some((position, argument)) => json!({
                "type": "stance", "position": position, "argument": argument, "confidence": 0.8,
            }),
            None => json!({
                "type": "stance", "position": "pass",
                "argument": "The script has no line for this.",
            }),
        }
    }
}

fn ruling(finding: &PresentedFinding) -> Value {
    let scripted = SCRIPT.ruling.iter().find(|ruling| {
        let about = ruling["about"].as_str();
        about.is_some_and(|about| finding.details.claim.contains(about))
    });
    let mut ruling = match scripted {
        Some(ruling) => ruling.clone(),
        None => json!({"outcome": "uncertain"}),
    };
    ruling["type"] = "ruling".into();
    ruling
}
