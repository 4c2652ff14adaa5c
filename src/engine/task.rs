//! One attempt at one task: a call, the check, the corrections that are due, and at most one retry.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Notify, OnceCell, oneshot};

use super::answer::{Answer, CorrectionTask, MOST_FINDINGS};
use super::lineup::Member;
use super::meter::{Meter, Progress};
use super::minutes::{Docket, Minutes};
use super::treasury::Allowance;
use crate::change::write_snapshot;
use crate::config::Agent;
use crate::model::*;
use crate::prompt::{self, Brief};
use crate::redact::{Redacted, Redactor};
use crate::review::{Checker, HeadText};
use crate::reviewers::{Call, Caps, Cause, Failure, LONGEST_WAIT, Output, PauseSignal, Stamp};
use crate::store::RunFolder;

/// A reviewer that reads more files than this is still followed in its log.
const MOST_READS: usize = 200;

/// Before a retry, unless the server asks for another wait.
const USUAL_WAIT: Duration = Duration::from_secs(5);

/// What a task tells the runner.
#[derive(Debug)]
pub enum News {
    Model(String),
    /// Without words, this only says that the reviewer is alive.
    Activity(Option<String>),
    FileRead(String),
    /// It has reviewed although none of its tool calls worked. This is the first error.
    ToolsFailed(String),
    Finding {
        said: Observation,
        mends: Option<String>,
    },
    Correcting {
        problems: Vec<String>,
        leftover_bytes: usize,
    },
    Rejected(Fault),
    Coverage {
        hunks: Vec<HunkId>,
        confidence: Option<f64>,
    },
    Stance(FindingId, Stance),
    Ruling(FindingId, Option<Ruling>),
    Recheck(FindingId, Recheck),
    /// It wants to make a further call.
    Asks {
        tokens: u64,
        reply: oneshot::Sender<Result<Allowance, Failure>>,
    },
    /// What its present call has used so far.
    Using(Progress),
    Spent {
        usage: Usage,
        used: Charge,
        /// Whether that is all, and not merely the least.
        is_total: bool,
    },
    Retrying {
        reason: String,
        wait: Duration,
    },
    Warning(String),
    /// Always the last.
    Ended(Result<(), Failure>),
}

/// What the tasks of a run share.
pub struct Workshop {
    pub run: RunId,
    pub data: PathBuf,
    pub max_turns: u64,
    pub change: Arc<Redacted<Change>>,
    pub context: Arc<Redacted<Context>>,
    pub context_tokens: u64,
    pub head_text: HeadText,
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
            let written = tokio::task::spawn_blocking(move || {
                write_snapshot(&change, &redactor, &folder).map(|()| folder)
            })
            .await;
            let failed = |error: &dyn std::fmt::Display| {
                Failure::new(format!("cannot copy the code for it: {error}"))
            };
            written
                .map_err(|error| failed(&error))?
                .map_err(|error| failed(&error))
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
    /// None for a review.
    pub docket: Option<Docket>,
    /// That of its first call, which has been granted.
    pub allowance: Allowance,
    pub pause: PauseSignal,
}

/// The calls that an attempt has made.
#[derive(Default)]
struct History {
    calls: u32,
    /// Whether text was unsettled after the last of them that ended well. A call that failed has no
    /// final message.
    has_open_text: bool,
    has_retried: bool,
}

impl Attempt {
    /// Runs until it ends, or until `stop` gives a reason to.
    pub fn start(self, stop: oneshot::Receiver<Failure>) {
        let (task, news) = (self.task, self.workshop.news.clone());
        tokio::spawn(async move {
            // The runner waits for every task's end, so a bug in one must end it too.
            if let Err(error) = tokio::spawn(self.run(stop)).await {
                let _ = news.send((task, News::Ended(Err(Failure::new(error.to_string())))));
            }
        });
    }

    async fn run(self, stop: oneshot::Receiver<Failure>) {
        let change = &self.workshop.change;
        let mut answer = Answer::new(Checker {
            files: if self.seat.is_model() {
                change.reviewable().cloned().collect()
            } else {
                change.files.clone()
            },
            assigned: self.hunks.clone(),
            categories: self.member.categories.clone(),
            head_text: Arc::clone(&self.workshop.head_text),
            needs_quote: self.seat.voter && self.docket.is_none(),
        });
        answer.minutes = self
            .docket
            .clone()
            .map(|docket| Minutes::new(docket, self.seat.name.clone()));
        let timeout = self.workshop.timeout;
        let stopped = async { stop.await.unwrap_or_else(|_| Failure::new("unseated")) };
        let mut history = History::default();
        let result = tokio::select! {
            result = self.converse(&mut answer, &mut history) => result,
            () = self.pause.clone().sleep(timeout) => Err(Failure::new(format!("no answer within {} s (timeout)", timeout.as_secs()))),
            failure = stopped => Err(failure),
        };
        let result = match result {
            Err(failure) if history.has_open_text => {
                // A debate or a recheck that fails is no hole in itself, so its text has to be made
                // one.
                if self.docket.is_some() {
                    answer.reject_leftover();
                }
                Err(self.with_leftover(failure, &answer))
            }
            result => result,
        };
        for fault in answer.into_faults() {
            self.tell(News::Rejected(fault));
        }
        self.log(&result.as_ref().map_or_else(
            |failure| format!("failed: {}", failure.reason),
            |()| "done".into(),
        ));
        self.tell(News::Ended(result));
    }

    async fn converse(&self, answer: &mut Answer, history: &mut History) -> Result<(), Failure> {
        if let Some(docket) = &self.docket {
            return self.hear(answer, history, docket).await;
        }
        self.ask(
            answer,
            history,
            self.request(TaskKind::Review, &self.hunks, Vec::new())
                .await?,
        )
        .await?;
        if !self.seat.voter {
            return answer.leftover.require_settled();
        }
        // If one of these calls fails so does the task, or a crash could turn a finding into a
        // clearance.
        while let Some(task) = answer.next_correction() {
            let request = match task {
                CorrectionTask::Mending(corrections, hunks) => {
                    self.request(TaskKind::Correct, &hunks, corrections).await?
                }
                CorrectionTask::FollowUp(correction) => {
                    self.follow_up(correction, &answer.recorded()).await?
                }
            };
            self.correct(answer, history, request).await?;
        }
        let missing =
            || Failure::new("it did not say which hunks it had read, even when asked again");
        let coverage = answer.coverage().ok_or_else(missing)?;
        answer.leftover.require_settled()?;
        self.tell(coverage);
        Ok(())
    }

    async fn hear(
        &self,
        answer: &mut Answer,
        history: &mut History,
        docket: &Docket,
    ) -> Result<(), Failure> {
        self.ask(
            answer,
            history,
            self.hearing(docket.kind, docket.cases.clone(), Vec::new())
                .await?,
        )
        .await?;
        let (cases, corrections) = answer
            .minutes
            .as_mut()
            .map(Minutes::ask_for_correction)
            .unwrap_or_default();
        if !cases.is_empty() {
            self.correct(
                answer,
                history,
                self.hearing(docket.kind, cases, corrections).await?,
            )
            .await?;
        }
        if let Some(correction) = answer.follow_up() {
            let request = self.follow_up(correction, &answer.recorded()).await?;
            self.correct(answer, history, request).await?;
        }
        answer.leftover.require_settled()?;
        for news in answer.minutes.iter().flat_map(Minutes::close) {
            self.tell(news);
        }
        Ok(())
    }

    async fn correct(
        &self,
        answer: &mut Answer,
        history: &mut History,
        request: ReviewRequest,
    ) -> Result<(), Failure> {
        self.tell(News::Correcting {
            problems: request
                .corrections
                .iter()
                .map(|correction| correction.problem.clone())
                .collect(),
            leftover_bytes: request
                .corrections
                .iter()
                .filter_map(Correction::leftover)
                .map(str::len)
                .sum(),
        });
        self.ask(answer, history, request).await
    }

    /// Puts the unsettled text and the next step first, so that they survive where a long reason is
    /// shortened.
    fn with_leftover(&self, failure: Failure, answer: &Answer) -> Failure {
        let next_step = if self.seat.agent == Agent::Command.to_string() {
            "a `command` must log to stderr"
        } else {
            "read its log, and review again"
        };
        let quote = answer.leftover.quote();
        let reason = format!(
            "it wrote {quote}, which is no record ({next_step}), and then: {}",
            failure.reason
        );
        Failure { reason, ..failure }
    }

    /// The request that asks about leftover text alone. It has no hunks and no context.
    async fn follow_up(
        &self,
        correction: Correction,
        recorded: &[Observation],
    ) -> Result<ReviewRequest, Failure> {
        let corrections = vec![correction];
        Ok(ReviewRequest {
            protocol: PROTOCOL,
            task: TaskKind::Correct,
            reviewer: self.seat.name.clone(),
            checkout: self.checkout().await?,
            prompt: prompt::compose_follow_up(&self.brief(&self.hunks, &corrections), recorded),
            hunks: Vec::new(),
            corrections,
            findings: Vec::new(),
        })
    }

    async fn hearing(
        &self,
        kind: HearingKind,
        findings: Vec<Case>,
        corrections: Vec<Correction>,
    ) -> Result<ReviewRequest, Failure> {
        let task = match kind {
            HearingKind::Debate | HearingKind::Check => TaskKind::Debate,
            HearingKind::Judge => TaskKind::Judge,
            HearingKind::Recheck => TaskKind::Recheck,
        };
        let request = self.request(task, &self.hunks, corrections).await?;
        let brief = self.brief(&self.hunks, &request.corrections);
        Ok(ReviewRequest {
            prompt: prompt::compose_hearing(&brief, kind, &findings),
            findings,
            ..request
        })
    }

    /// Makes the call, and once in an attempt makes it again after a passing fault.
    async fn ask(
        &self,
        answer: &mut Answer,
        history: &mut History,
        request: ReviewRequest,
    ) -> Result<(), Failure> {
        let request = self
            .workshop
            .redactor
            .composed_value(request)
            .map_err(|error| Failure::new(error.to_string()))?;
        loop {
            let allowance = if history.calls == 0 {
                self.allowance
            } else {
                self.further_allowance(&request).await?
            };
            history.calls += 1;
            let name = format!(
                "{}-{}.{}-{}",
                self.seat.name, self.task.0, self.number, request.task
            );
            let name = if history.calls > 2
                || history.calls > 1 && (history.has_retried || self.docket.is_some())
            {
                format!("{name}-{}", history.calls)
            } else {
                name
            };
            let Err(failure) = self.call(answer, &name, &request, allowance).await else {
                answer.end_call();
                history.has_open_text = answer.leftover.is_open();
                return Ok(());
            };
            let wait = match (failure.cause, allowance.usd) {
                (Cause::Passing(asked), _) => asked.unwrap_or(USUAL_WAIT),
                (Cause::SpendCap, Some((limit, _))) => {
                    return Err(Failure::of(
                        Cause::Budget(limit),
                        format!("{}, its share of {limit}", failure.reason),
                    ));
                }
                _ => return Err(failure),
            };
            if wait > LONGEST_WAIT || std::mem::replace(&mut history.has_retried, true) {
                return Err(failure);
            }
            self.log(&format!(
                "retry in {} s: {}",
                wait.as_secs(),
                failure.reason
            ));
            self.tell(News::Retrying {
                reason: failure.reason,
                wait,
            });
            answer.retract();
            tokio::time::sleep(wait).await;
        }
    }

    async fn further_allowance(&self, request: &ReviewRequest) -> Result<Allowance, Failure> {
        let tokens =
            prompt::estimate_tokens(request.prompt.len()) + self.member.reviewer.overhead_tokens();
        let (reply, replied) = oneshot::channel();
        self.tell(News::Asks { tokens, reply });
        replied
            .await
            .unwrap_or_else(|_| Err(Failure::new("unseated")))
    }

    async fn call(
        &self,
        answer: &mut Answer,
        name: &str,
        request: &Redacted<ReviewRequest>,
        allowance: Allowance,
    ) -> Result<(), Failure> {
        let Workshop {
            redactor,
            folder,
            idle_timeout,
            max_turns,
            data,
            run,
            ..
        } = &*self.workshop;
        let failed = |error: &dyn std::fmt::Display| Failure::new(error.to_string());
        let scratch = tempfile::tempdir_in(folder.scratch()).map_err(|error| failed(&error))?;
        if self.seat.is_model() {
            folder
                .write(
                    &format!("{name}.prompt.md"),
                    &redactor.composed_text(&request.prompt),
                )
                .map_err(|error| failed(&error))?;
        }
        let hunks = if request.task == TaskKind::Review {
            self.hunks.len()
        } else {
            request.hunks.len()
        };
        self.log(&format!(
            "{} {}, attempt {}",
            request.task,
            count(hunks, "hunk"),
            self.number
        ));
        let meter = Meter::new(
            prompt::estimate_tokens(request.prompt.len()),
            self.member.reviewer.overhead_tokens(),
            self.member.price,
        );
        let (mut bill, out_of_turns) = (
            Bill {
                attempt: self,
                meter,
            },
            Notify::new(),
        );
        let mut reads = 0;
        let mut out = |output| {
            let news = match output {
                // A reviewer that saw the change unredacted is checked against the text that is
                // stored.
                Output::Record(record) => redactor
                    .value(record)
                    .ok()
                    .and_then(|record| answer.record(&record)),
                Output::Garbled(text) => {
                    answer.garbled(&redactor.text(&text));
                    None
                }
                Output::Leftover(text) => {
                    answer.leftover.add(&redactor.text(&text));
                    None
                }
                Output::Retracted => {
                    answer.retract();
                    None
                }
                Output::Warning(message) => answer.warning(redactor.text(&message).into_inner()),
                Output::Model(model) => Some(News::Model(one_line(&model, 100))),
                Output::Activity(doing) => {
                    Some(News::Activity(Some(one_line(&redactor.text(&doing), 100))))
                }
                Output::FileRead(path) => {
                    reads += 1;
                    let inside = Path::new(&path)
                        .strip_prefix(&request.checkout)
                        .map(|inside| inside.display().to_string());
                    (reads <= MOST_READS)
                        .then(|| News::FileRead(one_line(&inside.unwrap_or(path), 300)))
                }
                Output::ToolsFailed(error) => {
                    let needs_tools = request.task == TaskKind::Review
                        && self.member.pack.withheld_tools.is_empty();
                    needs_tools.then(|| News::ToolsFailed(one_line(&redactor.text(&error), 200)))
                }
                Output::Turn(usage) => {
                    bill.meter.turn(usage);
                    if bill.meter.turns > *max_turns {
                        out_of_turns.notify_one();
                    }
                    Some(News::Using(bill.meter.progress()))
                }
                Output::Streamed(bytes) => bill
                    .meter
                    .streamed(bytes)
                    .then(|| News::Using(bill.meter.progress())),
                Output::Usage(usage) => {
                    bill.meter.total(usage);
                    None
                }
                Output::Raw(lines) => self.keep(answer, &format!("{name}.stream"), &lines),
                Output::Log(lines) => self.keep(answer, &log_name(&self.seat.name), &lines),
            };
            news.into_iter().for_each(|news| self.tell(news));
        };
        let schema = prompt::schema(request.task, &self.member.pack);
        let call = Call {
            request,
            schema: schema.as_ref(),
            caps: Caps {
                turns: *max_turns,
                tokens: allowance.tokens,
                usd: allowance.usd.map(|(_, usd)| usd),
            },
            withheld_tools: &self.member.pack.withheld_tools,
            stamp: Stamp::new(data, run, &self.seat.name),
            scratch: scratch.path(),
            idle_timeout: *idle_timeout,
            pause: self.pause.clone(),
            redactor,
            out: &mut out,
        };
        let result = tokio::select! {
            biased;
            () = out_of_turns.notified() => Err(Failure::new(format!("it took more than {max_turns} turns (max_turns)"))),
            result = self.member.reviewer.answer(call) => result,
        };
        match &result {
            Ok(()) => bill.meter.close(),
            Err(failure) if failure.is_unbilled => bill.meter.void(),
            Err(_) => {}
        }
        result?;
        if answer.is_overflowing() {
            Err(Failure::new(format!(
                "it reported more than {MOST_FINDINGS} findings"
            )))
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
        let mut request = ReviewRequest {
            protocol: PROTOCOL,
            task,
            reviewer,
            checkout,
            prompt,
            hunks: shown,
            corrections,
            findings: Vec::new(),
        };
        if !self.seat.is_built_in() {
            request.checkout = self.checkout().await?;
            let brief = self.brief(hunks, &request.corrections);
            request.hunks = brief
                .hunks()
                .map(|(file, hunk)| RequestHunk::new(file, hunk))
                .collect();
            request.prompt = if self.seat.voter && self.docket.is_none() {
                prompt::compose(&brief)
            } else {
                String::new()
            };
        }
        Ok(request)
    }

    fn brief<'a>(&'a self, hunks: &'a [HunkId], corrections: &'a [Correction]) -> Brief<'a> {
        let Workshop {
            change,
            context,
            context_tokens,
            ..
        } = &*self.workshop;
        // To mend a citation takes no context. A first answer that has read nothing is made anew.
        let is_mending = !corrections.is_empty()
            && corrections
                .iter()
                .all(|it| it.finding != serde_json::json!({}));
        let context_tokens = if is_mending { 0 } else { *context_tokens };
        Brief {
            change,
            context,
            context_tokens,
            seat: &self.seat,
            pack: &self.member.pack,
            hunks,
            corrections,
        }
    }

    /// Where its pack takes tools from a reviewer that would keep them all the same, there is
    /// nothing to use them on.
    async fn checkout(&self) -> Result<PathBuf, Failure> {
        if self.member.reviewer.brings_its_own_copy() {
            return Ok(PathBuf::new());
        } else if self.member.pack.withheld_tools.is_empty()
            || self.member.reviewer.can_narrow_tools()
        {
            return self.workshop.snapshot().await;
        }
        let empty = self.workshop.folder.scratch().join("empty");
        std::fs::create_dir_all(&empty)
            .map(|()| empty)
            .map_err(|error| Failure::new(error.to_string()))
    }

    fn keep(&self, answer: &mut Answer, file: &str, lines: &Redacted<String>) -> Option<News> {
        match self.workshop.folder.append(file, lines) {
            Ok(()) => Some(News::Activity(None)),
            Err(error) => answer.warning(error.to_string()),
        }
    }

    fn log(&self, line: &str) {
        let line =
            self.workshop
                .redactor
                .text(&format!("── task {}: {}\n", self.task.0, printable(line)));
        // The log is for following along. How the task ended is stored as an event.
        let _ = self
            .workshop
            .folder
            .append(&log_name(&self.seat.name), &line);
    }

    fn tell(&self, news: News) {
        let _ = self.workshop.news.send((self.task, news));
    }
}

/// Charges a call however it ends. One that reported nothing is charged its estimate, since it may
/// well have spent it.
struct Bill<'a> {
    attempt: &'a Attempt,
    meter: Meter,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        self.attempt.tell(News::Spent {
            usage: self.meter.usage(),
            used: self.meter.charge(),
            is_total: self.meter.is_total(),
        });
    }
}
