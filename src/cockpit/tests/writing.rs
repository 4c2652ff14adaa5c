//! Writing suggestions and summaries, and choosing what is posted.

use super::{Harness, MEDIUM, finding};
use crate::change::testing::change_of;
use crate::cockpit::app::Message;
use crate::cockpit::state::{Effect, ExternalTask};
use crate::engine::Command;
use crate::forge::Submission;
use crate::model::{
    Annotation, ForgeKind, PostablePart, Project, Pull, PullState, PullSummary, Verdict,
};

/// A reviewed pull request with one finding, which suggests `mended()`.
pub(super) fn pull_request() -> Harness {
    let project = Project {
        forge: ForgeKind::Gitlab,
        host: "forge.test".into(),
        repository: "acme/shop".into(),
    };
    let summary = PullSummary {
        id: project.pull(7),
        url: String::new(),
        title: "Totals".into(),
        author: "sam".into(),
        author_id: 1,
        may_be_from_stranger: false,
        labels: Vec::new(),
        state: PullState::Open,
        draft: false,
        head: "a".repeat(40),
        target_branch: "main".into(),
        reviewers: Vec::new(),
        updated_at: 0,
        created_at: None,
    };
    let mut change = change_of(&[("a.py", "+first()\n+second()\n")]);
    let pull = Pull::without_details(summary, String::new(), "totals".into(), String::new());
    change.info.pull = Some(Box::new(pull));
    let mut cockpit = Harness::of(&change, MEDIUM);
    cockpit
        .stage
        .raise(0, finding("warning", "a.py", 2, "It fails"));
    for reviewer in 0..3 {
        cockpit.stage.finish(reviewer);
    }
    cockpit.sync();
    cockpit
}

fn submissions(cockpit: &Harness) -> Vec<&Submission> {
    let mut submissions = Vec::new();
    for effect in &cockpit.effects {
        if let Effect::Engine(Command::Post(submission)) = effect {
            submissions.push(submission);
        }
    }
    submissions
}

#[test]
fn a_suggestion_that_is_left_as_it_began_is_not_kept() {
    let mut cockpit = pull_request();

    assert!(cockpit.press("] j m").screen().contains("```suggestion"));
    cockpit.press("x backspace esc");

    assert!(cockpit.stage.review.annotations.comments.is_empty());
}

#[test]
fn what_comes_back_from_the_users_editor_is_stored_at_once() {
    let mut cockpit = pull_request();
    cockpit.press("] j c Why ctrl-g");
    let compose = Effect::RunExternal(ExternalTask::Compose("Why".into()));
    assert!(cockpit.effects.contains(&compose));

    cockpit
        .app
        .update(Message::Composed("Why\r\n\tnot?\n".into()));
    cockpit.confirm_writes();

    let mut comments = cockpit.stage.review.annotations.comments.values();
    assert_eq!(comments.next().unwrap().comment.text, "Why\n\tnot?");
}

#[test]
fn the_preview_shows_a_text_as_the_forge_will_get_it() {
    let mut cockpit = pull_request();

    let screen = cockpit.press("n a : submit enter e /merge esc").screen();

    assert!(screen.contains(r"\/merge"), "{screen}");
    assert!(screen.contains("```suggestion:-0+0"), "{screen}");
}

#[test]
fn a_reworded_finding_is_posted_and_can_go_without_its_suggestion() {
    let mut cockpit = pull_request();
    cockpit.press("n : reword enter Mind_this esc : submit enter G");
    assert!(cockpit.screen().contains("mended()"));

    assert!(!cockpit.press("m").screen().contains("mended()"));
    cockpit.press("enter");
    assert!(submissions(&cockpit).is_empty());
    cockpit.press("approve enter");

    let submission = submissions(&cockpit)[0];
    assert_eq!(submission.verdict, Verdict::Approve);
    assert!(submission.parts.contains(&submission.without_suggestion[0]));
}

#[test]
fn an_unsent_summary_of_another_revision_can_be_taken_over() {
    let mut cockpit = pull_request();
    cockpit.stage.annotate(Annotation::EditedText {
        part: PostablePart::Introduction("0".into()),
        text: "Before the push".into(),
    });
    cockpit.sync();
    let screen = cockpit.press(": submit enter").screen();
    assert!(screen.contains("Your summary is empty"), "{screen}");

    cockpit.press("j space");

    let annotations = &cockpit.stage.review.annotations;
    assert_eq!(annotations.unsent_summary("1"), Some("Before the push"));
    assert_eq!(annotations.unsent_summary("0"), None);
}
