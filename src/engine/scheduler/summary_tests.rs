//! The summary in the real engine, on the demo's change, with reviewers that live in this process.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::json;
use tempfile::TempDir;

use crate::config::{Agent, Folders, FurtherTask, ReviewerSettings, SandboxMode};
use crate::engine::options::RemoteReviewers;
use crate::engine::{Command, RunHandle, RunOptions, Update, demo};
use crate::model::{ChangeInfo, DebateMode, Head, ReviewerStatus, TaskKind};
use crate::review::{Review, TaskState};
use crate::reviewers::{Call, Failure, Output, Reviewer};

/// What the fake reviewer does when it is asked for a summary.
#[derive(Clone, Copy, Debug)]
enum Reply {
    Summary,
    Failure,
    Silence,
}

#[derive(Clone, Debug)]
struct Fake {
    reply: Arc<Mutex<Reply>>,
    summary_calls: Arc<AtomicUsize>,
}

impl RemoteReviewers for Fake {
    fn reviewer(&self, _: &ReviewerSettings, _: &ChangeInfo) -> Arc<dyn Reviewer> {
        Arc::new(self.clone())
    }
}

impl Reviewer for Fake {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            if call.request.task != TaskKind::SUMMARISE {
                let hunks: Vec<_> = call.request.hunks.iter().map(|hunk| hunk.id).collect();
                let coverage = json!({"type": "coverage", "hunks": hunks, "confidence": 0.9});
                (call.out)(Output::Record(coverage));
                return Ok(());
            }
            self.summary_calls.fetch_add(1, Ordering::SeqCst);
            (call.out)(Output::Warning("Noise".into()));
            let reply = || *self.reply.lock().unwrap();
            while matches!(reply(), Reply::Silence) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            if matches!(reply(), Reply::Failure) {
                return Err(Failure::new("it crashed"));
            }
            (call.out)(Output::Record(
                json!({"type": "summary", "text": "Coupons."}),
            ));
            Ok(())
        })
    }
}

struct Scene {
    options: RunOptions,
    fake: Fake,
    _data: TempDir,
}

fn demo_options(data: &TempDir, on_screen: bool) -> RunOptions {
    let folders = Folders {
        config: data.path().into(),
        data: data.path().into(),
    };
    demo(&folders, data.path(), on_screen)
}

impl Scene {
    fn new(reply: Reply) -> Self {
        let data = tempfile::tempdir().unwrap();
        let fake = Fake {
            reply: Arc::new(Mutex::new(reply)),
            summary_calls: Arc::default(),
        };
        let mut options = demo_options(&data, true);
        options.panel.demo_step = None;
        options.panel.remote_reviewers = Some(Arc::new(fake.clone()));
        options.config.review.rules = false;
        options.config.review.debate = DebateMode::Off;
        options.config.review.sandbox = SandboxMode::Off;
        let ann = ReviewerSettings {
            tasks: vec![FurtherTask::Summarise],
            ..ReviewerSettings::new("ann".into(), Agent::Command)
        };
        options.config.reviewers = vec![toml::Spanned::new(0..0, ann)];
        Self {
            options,
            fake,
            _data: data,
        }
    }

    /// Runs the review, and its summary if there is one, to the end.
    fn run(&self) -> Review {
        let mut watcher = Watcher::open(&self.options);
        watcher.wait_for(|review| review.is_finished && !is_summarising(review));
        watcher.review
    }

    fn summary_calls(&self) -> usize {
        self.fake.summary_calls.load(Ordering::SeqCst)
    }
}

struct Watcher {
    handle: RunHandle,
    review: Review,
}

impl Watcher {
    fn open(options: &RunOptions) -> Self {
        Self {
            handle: RunHandle::open(options.clone()),
            review: Review::default(),
        }
    }

    fn wait_for(&mut self, condition: impl Fn(&Review) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !condition(&self.review) {
            assert!(Instant::now() < deadline, "{:?}", self.review.panel.tasks);
            match self.handle.updates.try_recv() {
                Ok(Update::Failed(error) | Update::Refused(error)) => panic!("{error}"),
                Ok(update) => update.apply_to(&mut self.review),
                Err(_) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
}

fn is_summarising(review: &Review) -> bool {
    let mut tasks = review.panel.optional_tasks.values();
    tasks.any(|task| task.state.is_open())
}

fn status(review: &Review) -> ReviewerStatus {
    review.panel.status(&review.panel.panelists[0]).0
}

#[test]
fn a_summary_is_paid_for_once() {
    let scene = Scene::new(Reply::Summary);
    let first = scene.run();
    let second = scene.run();

    assert_ne!(first.run, second.run);
    assert_eq!(first.summary.as_ref().unwrap().text, "Coupons.");
    assert_eq!(second.summary, first.summary);
    assert_eq!(scene.summary_calls(), 1);
    assert_eq!(second.panel.charged_tokens, 0);
}

#[test]
fn the_review_ends_and_can_be_rerun_while_the_summary_is_slow() {
    let scene = Scene::new(Reply::Silence);
    let mut watcher = Watcher::open(&scene.options);
    watcher.wait_for(|review| review.is_finished);
    assert!(is_summarising(&watcher.review));
    assert!(!watcher.review.panel.is_working());
    assert_eq!(status(&watcher.review), ReviewerStatus::Done);

    watcher.handle.send(Command::Rerun(Some("ann".into())));
    watcher.wait_for(|review| !review.is_finished);
    watcher.wait_for(|review| review.is_finished);
    let charged = watcher.review.panel.charged_tokens;

    *scene.fake.reply.lock().unwrap() = Reply::Summary;
    watcher.wait_for(|review| !is_summarising(review));
    assert!(watcher.review.summary.is_some() && watcher.review.is_finished);
    assert!(watcher.review.panel.charged_tokens > charged);
    assert_eq!(scene.summary_calls(), 1);
}

#[test]
fn quitting_stops_a_summary_and_leaves_the_run_finished() {
    let scene = Scene::new(Reply::Silence);
    let mut watcher = Watcher::open(&scene.options);
    watcher.wait_for(|review| review.is_finished);
    watcher.handle.close();
    watcher.wait_for(|review| !is_summarising(review));

    assert!(watcher.review.is_finished);
    assert_eq!(status(&watcher.review), ReviewerStatus::Done);
}

#[test]
fn a_failed_summary_changes_no_status_and_adds_no_warning() {
    let scene = Scene::new(Reply::Failure);
    let review = scene.run();

    assert_eq!(scene.summary_calls(), 1);
    assert_eq!(review.summary, None);
    assert_eq!(status(&review), ReviewerStatus::Done);
    assert!(!review.warnings.concat().contains("Noise"));
}

#[test]
fn a_tight_budget_goes_to_the_review() {
    let mut unlimited = Scene::new(Reply::Summary);
    unlimited.options.config.review.summary = false;
    let needed = unlimited.run().panel.charged_tokens;

    let mut scene = Scene::new(Reply::Summary);
    scene.options.config.budget.run_tokens.0 = needed + 500;
    let review = scene.run();
    assert_eq!(status(&review), ReviewerStatus::Done);
    assert_eq!(scene.summary_calls(), 0);

    // With a little more, the summary comes once the review has ended.
    let mut scene = Scene::new(Reply::Summary);
    scene.options.config.budget.run_tokens.0 = needed * 3;
    assert!(scene.run().summary.is_some());
}

#[test]
fn no_summary_is_asked_for_off_screen_when_turned_off_or_of_a_plain_command() {
    let edits: [fn(&mut RunOptions); 3] = [
        |options| options.on_screen = false,
        |options| options.config.review.summary = false,
        |options| options.config.reviewers[0].get_mut().tasks = vec![FurtherTask::Ask],
    ];
    for edit in edits {
        let mut scene = Scene::new(Reply::Summary);
        edit(&mut scene.options);
        assert!(!scene.options.wants_summary());
        assert!(scene.run().panel.optional_tasks.is_empty());
    }
}

#[test]
fn the_demo_reviews_a_commit_and_its_summary_comes_before_the_debates() {
    let data = tempfile::tempdir().unwrap();
    let mut options = demo_options(&data, true);
    options.panel.demo_step = Some(Duration::from_millis(50));
    let mut watcher = Watcher::open(&options);
    watcher.wait_for(|review| review.summary.is_some());
    assert!(
        watcher
            .review
            .panel
            .tasks
            .values()
            .all(|task| task.is_review())
    );
    watcher.wait_for(|review| review.is_finished);

    let review = &watcher.review;
    assert!(matches!(review.info.head, Head::Commit(_)));
    assert_eq!(review.info.title, "Add coupon codes to checkout");
    assert!(
        review
            .info
            .root
            .as_ref()
            .unwrap()
            .join("api/db.py")
            .exists()
    );
    assert_eq!(review.summary.as_ref().unwrap().chapters.len(), 5);
    assert!(review.findings.rejected.is_empty());
    let tasks = review.panel.tasks.values();
    let failed = tasks.filter(|task| matches!(task.state, TaskState::Failed { .. }));
    assert_eq!(failed.count(), 1);
}
