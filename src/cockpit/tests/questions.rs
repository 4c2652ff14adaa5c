//! Asking a question, reading its answer, and opening the code in an editor.

use super::*;
use crate::cockpit::app::TypeAhead;
use crate::cockpit::state::ExternalTask;
use crate::engine::NewQuestion;

impl Harness {
    fn last_question(&self) -> NewQuestion {
        let mut effects = self.effects.iter().rev();
        let question = effects.find_map(|effect| match effect {
            Effect::Engine(Command::Ask(question)) => Some((**question).clone()),
            _ => None,
        });
        question.expect("a question was sent")
    }

    /// Plays the engine, which has `ann` answer the last question.
    fn answer(&mut self, text: &str) {
        let question = self.last_question();
        let task = TaskId(self.stage.review.panel.next_task_id);
        let topic = Topic {
            id: question.topic,
            place: question.subject.places.first().cloned(),
            revision: question.subject.revision,
            quote: String::new(),
            code: String::new(),
            finding: None,
        };
        for event in [
            ReviewEvent::TaskPlanned {
                task,
                reviewer: "ann".into(),
                hunks: Vec::new(),
                spec: Some(TaskSpec::optional(TaskKind::ASK)),
            },
            ReviewEvent::Asked {
                task,
                reviewer: "ann".into(),
                topic: Box::new(topic),
                question: question.text,
            },
            ReviewEvent::Answered {
                task,
                text: text.into(),
            },
            ReviewEvent::TaskDone { task },
        ] {
            self.stage.apply(event);
            self.sync();
        }
    }
}

fn two_lines() -> Harness {
    Harness::of(&change_of(&[("a.py", " keep\n-gone\n+added\n")]), NARROW)
}

#[test]
fn the_code_and_the_answer_are_both_in_view_on_a_small_screen() {
    let mut cockpit = Harness::reviewed(NARROW);
    cockpit.press("n A why? enter");
    assert!(cockpit.last_question().subject.finding.is_some());
    cockpit.answer("It is **pasted** in.\x1b[2J");
    let screen = cockpit.screen();
    for text in [
        "SQL injection through",
        "You: why?",
        "ann: It is pasted in.^[[2J",
    ] {
        assert!(screen.contains(text), "{text} in\n{screen}");
    }
}

#[test]
fn a_selection_is_asked_about_with_its_removed_lines() {
    let mut cockpit = two_lines();
    cockpit.press("/ gone enter v j A why? enter");
    let places = cockpit.last_question().subject.places;
    let places: Vec<String> = places.iter().map(Place::to_string).collect();
    assert_eq!(places, ["a.py:2", "a.py:2 (old)"]);
}

#[test]
fn a_refused_question_says_why_and_keeps_its_text() {
    let mut cockpit = two_lines();
    let topic = cockpit.press("A is_it_safe? enter").last_question().topic;
    let error = UserError::new("nobody is here", "wait");
    cockpit
        .app
        .update(Message::Engine(Update::QuestionRefused(topic, error)));
    assert!(
        cockpit
            .screen()
            .contains("Not asked: nobody is here; wait.")
    );
    assert!(cockpit.press("esc A").screen().contains("is it safe?"));
}

#[test]
fn a_mark_key_does_nothing_while_the_answer_has_the_focus() {
    let mut cockpit = Harness::reviewed(NARROW);
    cockpit.press("n A why? enter").answer("Because.");
    assert_eq!(cockpit.press("a x F").marks(), [None; 3]);
    assert!(cockpit.press("tab a").marks().contains(&Some(Mark::Accept)));
}

#[test]
fn an_answer_that_ends_out_of_sight_is_announced_and_found_again() {
    let mut cockpit = two_lines();
    cockpit.press("A why? enter esc").answer("Because.");
    assert!(
        cockpit
            .screen()
            .contains("Your question has been answered; Q shows it")
    );
    assert!(cockpit.press("Q").screen().contains("ann: Because."));
}

#[test]
fn the_editor_gets_the_old_version_for_a_removed_line() {
    for (keys, side) in [
        ("/ gone enter e", Side::Old),
        ("/ added enter e", Side::New),
    ] {
        let mut cockpit = two_lines();
        cockpit.press(keys);
        let code = cockpit.effects.iter().find_map(|effect| match effect {
            Effect::RunExternal(ExternalTask::Edit(code)) => Some((code.file.side, code.line)),
            _ => None,
        });
        assert_eq!(code, Some((side, 2)));
    }
}

#[test]
fn a_question_typed_while_the_change_loads_is_sent_only_if_code_was_on_screen() {
    for was_seen in [false, true] {
        let mut cockpit = two_lines();
        let mut type_ahead = TypeAhead::default();
        for Key(code, modifiers) in [":", "ask_why", "enter"].into_iter().flat_map(parse_keys) {
            type_ahead.hold(Event::Key(KeyEvent::new(code, modifiers)).into(), 0);
            if was_seen {
                type_ahead.note_code_was_seen();
            }
        }
        type_ahead.replay(&mut cockpit.app);
        let effects = cockpit.app.state.take_effects();
        let is_question = |effect: &Effect| matches!(effect, Effect::Engine(Command::Ask(_)));
        assert_eq!(effects.iter().any(is_question), was_seen);
    }
}
