//! One attempt at one task: a call, the check, and at most one correction.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OnceCell, oneshot};

use super::answer::{Answer, MOST_FINDINGS};
use super::lineup::Member;
use crate::change::write_snapshot;
use crate::contract::*;
use crate::prompt::{self, Brief};
use crate::redact::{Redacted, Redactor};
use crate::reviewers::{Call, Failure, Output};
use crate::store::RunFolder;
use crate::synthesis::Checker;

/// A reviewer that reads more files than this is still followed in its log.
const MOST_READS: usize = 200;

/// What a task tells the runner.
#[derive(Debug)]
pub enum News {
    Model(String),
    /// Without words, this only says that the reviewer is alive.
    Activity(Option<String>),
    FileRead(String),
    Finding {
        said: Observation,
        mends: Option<String>,
    },
    Correcting(Vec<String>),
    Rejected(Fault),
    Coverage {
        hunks: Vec<HunkId>,
        confidence: Option<f64>,
    },
    Spent {
        usage: Usage,
        charged: u64,
    },
    Warning(String),
    /// Always the last.
    Ended(Result<(), Failure>),
}

/// What the tasks of a run share.
pub struct Workshop {
    pub change: Arc<Redacted<Change>>,
    pub redactor: Arc<Redactor>,
    pub folder: RunFolder,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    pub snapshot: OnceCell<Result<PathBuf, Failure>>,
    pub news: UnboundedSender<(TaskId, News)>,
}

impl Workshop {
    /// The first task to ask writes it.
    async fn snapshot(&self) -> Result<PathBuf, Failure> {
        let write = || async {
            let (change, redactor) = (Arc::clone(&self.change), Arc::clone(&self.redactor));
            let folder = self.folder.scratch().join(random_id('s'));
            let written =
                tokio::task::spawn_blocking(move || write_snapshot(&change, &redactor, &folder).map(|()| folder)).await;
            let failed = |error: &dyn std::fmt::Display| Failure::new(format!("cannot copy the code for it: {error}"));
            written.map_err(|error| failed(&error))?.map_err(|error| failed(&error))
        };
        self.snapshot.get_or_init(write).await.clone()
    }
}

pub fn log_name(reviewer: &ReviewerName) -> String {
    format!("{reviewer}.log")
}

pub struct Attempt {
    pub workshop: Arc<Workshop>,
    pub task: TaskId,
    pub number: u32,
    pub seat: Seat,
    pub member: Member,
    pub hunks: Vec<HunkId>,
}

impl Attempt {
    /// Runs until it ends, or until `cancel` gives a reason to stop.
    pub fn start(self, cancel: oneshot::Receiver<String>) {
        let (task, news) = (self.task, self.workshop.news.clone());
        tokio::spawn(async move {
            // The runner waits for every task's end, so a bug in one must end it too.
            if let Err(error) = tokio::spawn(self.run(cancel)).await {
                let _ = news.send((task, News::Ended(Err(Failure::new(error.to_string())))));
            }
        });
    }

    async fn run(self, cancel: oneshot::Receiver<String>) {
        let change = &self.workshop.change;
        let mut answer = Answer::new(Checker {
            files: if self.seat.voter { change.reviewable().cloned().collect() } else { change.files.clone() },
            assigned: self.hunks.clone(),
            categories: self.member.pack.categories.clone().unwrap_or_default(),
            needs_quote: self.seat.voter,
        });
        let timeout = self.workshop.timeout;
        let result = tokio::select! {
            result = self.converse(&mut answer) => result,
            () = tokio::time::sleep(timeout) => Err(Failure::new(format!("no answer within {} s (timeout)", timeout.as_secs()))),
            reason = cancel => Err(Failure::new(reason.unwrap_or_default())),
        };
        answer.into_faults().into_iter().for_each(|fault| self.tell(News::Rejected(fault)));
        self.log(&result.as_ref().map_or_else(|failure| format!("failed: {}", failure.reason), |()| "done".into()));
        self.tell(News::Ended(result));
    }

    async fn converse(&self, answer: &mut Answer) -> Result<(), Failure> {
        self.call(answer, TaskKind::Review, &self.hunks, Vec::new()).await?;
        if !self.seat.voter {
            return Ok(());
        }
        if let Some((corrections, hunks)) = answer.ask_for_correction() {
            self.tell(News::Correcting(corrections.iter().map(|correction| correction.problem.clone()).collect()));
            // If this call fails so does the task, or a crash could turn a finding into a clearance.
            self.call(answer, TaskKind::Correct, &hunks, corrections).await?;
        }
        let missing = || Failure::new("it did not say which hunks it had read, even when asked again");
        self.tell(answer.coverage().ok_or_else(missing)?);
        Ok(())
    }

    async fn call(
        &self,
        answer: &mut Answer,
        kind: TaskKind,
        hunks: &[HunkId],
        corrections: Vec<Correction>,
    ) -> Result<(), Failure> {
        let Workshop { redactor, folder, idle_timeout, .. } = &*self.workshop;
        let name = format!("{}-{}.{}-{kind}", self.seat.name, self.task.0, self.number);
        let failed = |error: &dyn std::fmt::Display| Failure::new(error.to_string());
        let request = redactor.value(self.request(kind, hunks, corrections).await?).map_err(|error| failed(&error))?;
        let scratch = folder.scratch().join(&name);
        std::fs::create_dir_all(&scratch).map_err(|error| failed(&error))?;
        if self.seat.voter {
            folder
                .write(&format!("{name}.prompt.md"), &redactor.text(&request.prompt))
                .map_err(|error| failed(&error))?;
        }
        self.log(&format!("{kind} {}, attempt {}", count(hunks.len(), "hunk"), self.number));
        let estimate = prompt::estimate_tokens(request.prompt.len()) + self.member.reviewer.overhead_tokens();
        let mut bill = Bill { attempt: self, reported: None, estimate };
        let mut reads = 0;
        let mut out = |output| {
            let news = match output {
                // A reviewer that saw the change unredacted is checked against the text that is stored.
                Output::Record(record) => redactor.value(record).ok().and_then(|record| answer.record(&record)),
                Output::Garbled(text) => answer.garbled(&redactor.text(&text)),
                Output::Warning(message) => answer.warning(redactor.text(&message).into_inner()),
                Output::Model(model) => Some(News::Model(one_line(&model, 100))),
                Output::Activity(doing) => Some(News::Activity(Some(one_line(&redactor.text(&doing), 100)))),
                Output::FileRead(path) => {
                    reads += 1;
                    let inside =
                        Path::new(&path).strip_prefix(&request.checkout).map(|inside| inside.display().to_string());
                    (reads <= MOST_READS).then(|| News::FileRead(one_line(&inside.unwrap_or(path), 300)))
                }
                Output::Usage(usage) => {
                    *bill.reported.get_or_insert_default() += usage;
                    None
                }
                Output::Raw(lines) => self.keep(answer, &format!("{name}.stream"), &lines),
                Output::Log(lines) => self.keep(answer, &log_name(&self.seat.name), &lines),
            };
            news.into_iter().for_each(|news| self.tell(news));
        };
        let call = Call { request: &request, scratch: &scratch, idle_timeout: *idle_timeout, redactor, out: &mut out };
        let result = self.member.reviewer.answer(call).await;
        if result.as_ref().is_err_and(|failure| failure.is_login) {
            bill.estimate = 0;
        }
        result?;
        if answer.is_overflowing() {
            Err(Failure::new(format!("it reported more than {MOST_FINDINGS} findings")))
        } else {
            Ok(())
        }
    }

    async fn request(
        &self,
        task: TaskKind,
        hunks: &[HunkId],
        corrections: Vec<Correction>,
    ) -> Result<ReviewRequest, Failure> {
        let (reviewer, (checkout, prompt, shown)) = (self.seat.name.clone(), Default::default());
        let mut request =
            ReviewRequest { protocol: PROTOCOL, task, reviewer, checkout, prompt, hunks: shown, corrections };
        if self.seat.voter {
            request.checkout = self.workshop.snapshot().await?;
            let (change, pack) = (&*self.workshop.change, &*self.member.pack);
            let brief = Brief { change, seat: &self.seat, pack, hunks, corrections: &request.corrections };
            request.hunks = brief.hunks().map(|(file, hunk)| RequestHunk::new(file, hunk)).collect();
            request.prompt = prompt::compose(&brief);
        }
        Ok(request)
    }

    fn keep(&self, answer: &mut Answer, file: &str, lines: &Redacted<String>) -> Option<News> {
        match self.workshop.folder.append(file, lines) {
            Ok(()) => Some(News::Activity(None)),
            Err(error) => answer.warning(error.to_string()),
        }
    }

    fn log(&self, line: &str) {
        let line = self.workshop.redactor.text(&format!("── task {}: {}\n", self.task.0, printable(line)));
        // The log is for following along. How the task ended is stored as an event.
        let _ = self.workshop.folder.append(&log_name(&self.seat.name), &line);
    }

    fn tell(&self, news: News) {
        let _ = self.workshop.news.send((self.task, news));
    }
}

/// Charges a call however it ends. One that reported nothing is charged its estimate, since it may well have spent it.
struct Bill<'a> {
    attempt: &'a Attempt,
    reported: Option<Usage>,
    estimate: u64,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if self.attempt.seat.voter {
            let usage = self.reported.unwrap_or_default();
            let charged = Some(usage.weighted()).filter(|tokens| *tokens > 0).unwrap_or(self.estimate);
            self.attempt.tell(News::Spent { usage, charged });
        }
    }
}
