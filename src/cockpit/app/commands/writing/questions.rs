//! Asking a reviewer about what is under the cursor, and finding the answers again.

use std::sync::Arc;

use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::app::commands::selection;
use crate::cockpit::overlays::{AnswerKeys, Choice, FindingPage, Pick, Picker};
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::{CardId, DiffPane, RowKey};
use crate::cockpit::state::State;
use crate::cockpit::view_model::ViewModel;
use crate::engine::QuestionSubject;
use crate::model::{
    Place, ReviewEvent, Side, StoredEvent, TopicId, UserError, one_line, random_id,
};

/// Asks about what is under the cursor, or follows up on the answer that has the focus. Without
/// `text`, the user types the question.
pub fn ask(app: &mut App, text: &str) {
    if !app.state.panes.answer.has_focus {
        let Some(mut subject) = subject_at_cursor(app) else {
            if !text.is_empty() {
                app.state.panes.answer.unsent = text.to_owned();
            }
            return;
        };
        for diff in app.state.model.history.diffs.values().flatten() {
            subject.history_files.extend_from_slice(diff.index.files());
        }
        app.overlays.remove_page::<FindingPage>();
        let topic = known_topic(&app.state.model, &subject);
        let panes = &mut app.state.panes;
        panes.diff.selection = None;
        panes.focus = PaneId::Diff;
        panes
            .answer
            .open(topic.unwrap_or_else(|| random_id('q').into()));
        panes.answer.subject = subject;
    }

    let state = &mut app.state;
    let mut keys = AnswerKeys::default();
    if text.is_empty() {
        keys.start_typing(state);
    } else {
        keys.send(state, text.to_owned());
    }
    app.overlays.remove::<AnswerKeys>();
    app.overlays.open(keys);
}

/// The topic of earlier questions about exactly this subject.
fn known_topic(model: &ViewModel, subject: &QuestionSubject) -> Option<TopicId> {
    let finding = subject.finding.as_ref();
    let finding = finding.and_then(|id| model.review.findings.get(id));
    let mut topics = model
        .review
        .dialogues
        .all()
        .iter()
        .map(|dialogue| &dialogue.topic);
    let topic = topics.rfind(|topic| {
        let is_same_finding = match (finding, &topic.finding) {
            (Some(finding), Some(text)) => text.contains(&finding.details().claim),
            (None, None) => true,
            _ => false,
        };
        is_same_finding
            && topic.revision == subject.revision
            && topic.place.as_slice() == subject.places
    })?;
    Some(topic.id.clone())
}

/// Gives the focus to the open pane. Otherwise it shows the only topic, or offers them all.
pub fn show_answers(app: &mut App) {
    let pane = &app.state.panes.answer;
    if pane.is_open() && !pane.has_focus {
        return app.overlays.open(AnswerKeys::default());
    }
    let model = &app.state.model;
    match model.review.dialogues.all() {
        [] => {
            let key = model.keymap.label(Action::Ask);
            app.state.inform(format!(
                "You have asked nothing yet; {key} asks about the code here"
            ));
        }
        [only] => show_topic(app, only.topic.id.clone()),
        several => {
            let mut choices = Vec::new();
            for dialogue in several.iter().rev() {
                let first = dialogue.exchanges.first();
                let question = first.map_or("", |exchange| &exchange.question);
                let pick = Pick::Topic(dialogue.topic.id.clone());
                choices.push(Choice::new(
                    one_line(question, 40),
                    dialogue.topic.describe(),
                    pick,
                ));
            }
            app.overlays.open(Picker::new(Action::Answers, choices));
        }
    }
}

/// Opens the pane on a topic, and goes to its code if the diff has that.
pub fn show_topic(app: &mut App, id: TopicId) {
    let state = &mut app.state;
    let model = &state.model;
    if let Some(dialogue) = model.review.dialogues.get(&id)
        && let Some(place) = &dialogue.topic.place
        && dialogue.topic.revision == model.review.info.revision
    {
        go_to_place(&mut state.panes.diff, model, place);
        state.panes.follow_cursor(model);
    }
    state.panes.focus = PaneId::Diff;
    state.panes.answer.open(id);
    app.overlays.remove::<AnswerKeys>();
    app.overlays.open(AnswerKeys::default());
}

fn go_to_place(diff: &mut DiffPane, model: &ViewModel, place: &Place) {
    let index = &model.review.index;
    let Some(file) = index
        .files()
        .iter()
        .position(|file| file.path == place.path)
    else {
        return;
    };
    let shown = model.shown();
    let has_line = |hunk: &usize| {
        index
            .hunk(*hunk)
            .range(place.side)
            .contains(&place.line_start)
    };
    let in_review = index.of_file(file).find(has_line);
    if let Some((hunk, here)) = in_review.and_then(|hunk| shown.locate(hunk, place)) {
        diff.go_to(model, hunk, &RowKey::Line(here.side, here.line_start, 0));
    } else if let Some(file) = shown.file_showing(file) {
        diff.go_to_file(model, file);
    }
}

/// Says why a question was not asked, and keeps its text for another try.
pub fn on_refused(state: &mut State, topic: &TopicId, error: &UserError) {
    let pane = &mut state.panes.answer;
    if let Some(sent) = pane.sent.take() {
        pane.unsent = format!("{}\n{}", sent.text, pane.unsent).trim().to_owned();
    }
    if pane.topic.as_ref() == Some(topic) {
        pane.refusal = Some(error.to_string());
    } else {
        state.warn(format!("Not asked: {error}"));
    }
}

/// Tells of the end of an answer that is not on screen. `events` have yet to be applied.
pub fn announce_answers(state: &mut State, events: &[StoredEvent]) {
    let dialogues = &state.model.review.dialogues;
    if !dialogues.is_answering() {
        return;
    }
    let shown = state.panes.answer.topic.as_ref();
    let shown = shown.and_then(|topic| dialogues.open_task(topic));
    let mut outcome = None;
    for stored in events {
        let (task, words) = match &stored.event {
            ReviewEvent::TaskDone { task } => (*task, "has been answered"),
            ReviewEvent::TaskFailed { task, .. } => (*task, "got no complete answer"),
            _ => continue,
        };
        if dialogues.is_open_task(task) && shown != Some(task) {
            outcome = Some(words);
        }
    }
    if let Some(outcome) = outcome {
        let key = state.model.keymap.label(Action::Answers);
        state.inform(format!("Your question {outcome}; {key} shows it"));
    }
}

/// Lays out the pane.
pub fn layout(app: &mut App) {
    let keys = app.overlays.get_mut::<AnswerKeys>();
    let state = &mut app.state;
    let pane = &mut state.panes.answer;
    pane.has_focus = keys.is_some();
    pane.input_rows = keys.map_or(0, |keys| keys.input_rows());
    pane.layout(&state.model, state.panes.areas.answer, state.now);
}

/// Returns `None` if there is nothing to ask about, and has then told the user why.
fn subject_at_cursor(app: &mut App) -> Option<QuestionSubject> {
    if let Some(view) = &app.state.navigation.view {
        let place = Place {
            path: view.file.path.clone(),
            side: view.side,
            line_start: view.position.line,
            line_end: view.position.line,
        };
        return Some(about_place(&app.state.model, place));
    }
    if app.is_on_finding() {
        let id = selection::finding_in_view(app)?;
        let model = &app.state.model;
        let Some(finding) = model.review.findings.get(&id) else {
            app.state
                .inform("A rejected finding has no place in the code; ask about lines instead");
            return None;
        };
        let mut subject = about_place(model, finding.details().place.clone());
        subject.finding = Some(id);
        return Some(subject);
    }
    match subject_in_diff(&mut app.state) {
        Ok(subject) => Some(subject),
        Err(message) => {
            app.state.inform(message);
            None
        }
    }
}

/// A subject at a place in the reviewed revision.
fn about_place(model: &ViewModel, place: Place) -> QuestionSubject {
    let mut files = model.review.index.files().iter();
    QuestionSubject {
        file: files.find(|file| file.path == place.path).cloned(),
        places: vec![place],
        revision: model.review.info.revision.clone(),
        ..QuestionSubject::default()
    }
}

/// The selected lines, or else the line, the hunk or the file at the cursor, or else the change.
fn subject_in_diff(state: &mut State) -> Result<QuestionSubject, &'static str> {
    let model = &state.model;
    let pane = &mut state.panes.diff;
    let shown = model.shown();
    let index = shown.index;
    if pane.selection.is_none()
        && let Some(CardId::Comment(id)) = pane.card_at_cursor()
        && let Some(placed) = model.review.annotations.comments.get(id)
        && placed.hunk.is_some()
    {
        return Ok(about_place(model, placed.place.clone()));
    }

    let mut files = Vec::new();
    let mut lines = Vec::new();
    pane.visit_selected_lines(model, |block, code| {
        if code.former_number.is_none() && !code.is_about_file() {
            files.extend(block.file(model));
            lines.push(code.address());
        }
    });
    if files.first() != files.last() {
        return Err("The selection spans several files; select lines in one file to ask");
    }
    if lines.is_empty()
        && let Some(hunk) = pane.hunk().map(|hunk| index.hunk(hunk))
        && !hunk.is_file_hunk()
    {
        for line in hunk.lines() {
            lines.extend(
                line.new
                    .map(|new| (Side::New, new))
                    .or(line.old.map(|old| (Side::Old, old))),
            );
        }
    }

    let mut subject = QuestionSubject {
        revision: model.review.info.revision.clone(),
        ..QuestionSubject::default()
    };
    let Some(number) = files.first().copied().or(pane.file(model)) else {
        return Ok(subject);
    };
    let file = &index.files()[number];
    subject.file = Some(Arc::clone(file));
    for side in [Side::New, Side::Old] {
        let numbers = lines
            .iter()
            .filter(|line| line.0 == side)
            .map(|line| line.1);
        if let (Some(line_start), Some(line_end)) = (numbers.clone().min(), numbers.max()) {
            subject.places.push(Place {
                path: file.path.clone(),
                side,
                line_start,
                line_end,
            });
        }
    }
    if subject.places.is_empty() {
        subject.places.push(Place::whole_file(file.path.clone()));
    }

    // Lines of a commit or of another revision count as the change's own, if it still has them.
    if let Some(history) = shown.history_diff() {
        let places = subject.places.iter();
        let in_review: Option<Vec<Place>> = places
            .map(|place| shown.place_in_review(number, place))
            .collect();
        match (in_review, shown.file_in_review(number)) {
            (Some(places), Some(file)) => {
                subject.places = places;
                subject.file = Some(Arc::clone(&model.review.index.files()[file]));
            }
            _ => {
                subject.revision = shown.revision_name();
                subject.old_text = history.file(number).compared.old_text.clone();
            }
        }
    }
    Ok(subject)
}
