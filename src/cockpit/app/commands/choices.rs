//! The actions that need a choice. The user makes it in a picker, or names it after the command, as
//! in `:theme light`.

mod lists;

use std::sync::Arc;

use super::writing::{post, questions};
use super::{history, leave, marks, navigate, perform, selection};
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::navigator::Question;
use crate::cockpit::overlays::{Choice, LogPage, Pick, Picker};
use crate::cockpit::state::{Effect, Leave, State};
use crate::cockpit::view_model::Wanted;
use crate::config::Pack;
use crate::engine::Command;
use crate::model::ReviewerStatus;
use crate::review::Review;

/// Opens the picker for `action`, or makes the choices that `arguments` name.
pub fn choose(app: &mut App, action: Action, arguments: &[String]) {
    let mut finding = None;
    if matches!(action, Action::Severity | Action::Split) {
        let Some(id) = selection::finding_in_view(app) else {
            return;
        };
        finding = app.state.model.review.findings.get(&id);
    }

    let model = &app.state.model;
    let review = &model.review;
    let choices = match action {
        Action::Packs => return request_packs(app, arguments),
        Action::Commits => return history::choose_commit(app, arguments),
        Action::Revisions => return history::choose_revisions(app, arguments),
        Action::Rerun if review.run.is_none() => return app.state.send(Command::Rerun(None)),
        Action::Files if arguments.is_empty() => return navigate::choose_file(app),
        Action::Files => navigate::changed_files(model),
        Action::Theme => lists::themes(&app.theme_names),
        Action::Filter => lists::filters(model),
        Action::Severity => finding.map_or_else(Vec::new, lists::severities),
        Action::Split => finding.map_or_else(Vec::new, lists::sources),
        Action::Log => lists::reviewers(review, |_| true, Pick::Log),
        Action::Cancel => lists::reviewers(
            review,
            |status| status == ReviewerStatus::Running,
            Pick::Cancel,
        ),
        Action::Rerun => lists::reviewers(
            review,
            |status| status != ReviewerStatus::Running,
            Pick::Rerun,
        ),
        _ => lists::commands(&model.keymap),
    };
    if choices.is_empty() {
        app.state.inform(why_no_choice(action));
    } else {
        choose_from(app, action, choices, arguments);
    }
}

fn why_no_choice(action: Action) -> &'static str {
    match action {
        Action::Files => "This change has no files",
        Action::Severity => "A rejected finding has no severity to change",
        Action::Split => "This finding was not merged from several reports, so it cannot be split",
        Action::Log => "No reviewer has run, so there is no log",
        Action::Cancel => "No reviewer is running",
        Action::Rerun => "Every reviewer is still at work",
        _ => "There is nothing to choose from",
    }
}

/// The engine reads the packs anew each time. [`on_packs_listed`] continues from here.
fn request_packs(app: &mut App, arguments: &[String]) {
    if app.state.model.is_stored {
        app.state
            .inform("A saved run keeps its packs; open a change to review it with another");
    } else {
        app.pack_arguments = arguments.to_vec();
        app.state.send(Command::ListPacks);
    }
}

pub fn on_packs_listed(app: &mut App, packs: &[Arc<Pack>]) {
    let arguments = std::mem::take(&mut app.pack_arguments);
    if arguments.len() > 1 {
        app.state
            .warn(":packs takes one pack; to use several, start Swisscheese with --pack");
        return;
    }
    let choices = lists::packs(&app.state.model.review, packs);
    choose_from(app, Action::Packs, choices, &arguments);
}

fn choose_from(app: &mut App, action: Action, choices: Vec<Choice>, arguments: &[String]) {
    if arguments.is_empty() {
        let theme = &app.state.model.theme.name;
        app.overlays
            .open(Picker::new(action, choices).with_current_theme(theme));
        return;
    }

    for name in arguments {
        let pick = match find_by_name(&choices, name) {
            Some(choice) => choice.pick.clone(),
            None if action == Action::Files => Pick::Path(name.clone()),
            None if action == Action::Theme => Pick::Theme(name.clone()),
            None if action == Action::Filter
                && !names_unknown_value(&app.state.model.review, name) =>
            {
                Pick::Filter(name.clone())
            }
            None => {
                app.state.warn(format!(
                    "`{name}` is not one of the choices; :{action} lists them"
                ));
                return;
            }
        };
        apply(app, pick);
    }
}

/// The choice with exactly this label, or else the only one that starts with it.
fn find_by_name<'a>(choices: &'a [Choice], name: &str) -> Option<&'a Choice> {
    if let Some(exact) = choices.iter().find(|choice| choice.label == name) {
        return Some(exact);
    }
    let matches: Vec<_> = choices
        .iter()
        .filter(|choice| choice.label.starts_with(name))
        .collect();
    match matches[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// Whether a filter names an unknown category or reviewer. Such a typo would hide every finding.
fn names_unknown_value(review: &Review, filter: &str) -> bool {
    match filter.split_once([':', '=']) {
        Some(("category", name)) => !review.knows_category(name),
        Some(("reviewer", name)) => review
            .panel
            .panelists
            .iter()
            .all(|panelist| panelist.name.as_str() != name),
        _ => false,
    }
}

/// Acts on what was chosen in a picker. Only a command can have `arguments`.
pub fn on_picked(app: &mut App, pick: Pick, arguments: &[String]) {
    match pick {
        Pick::Action(Action::Ask) => questions::ask(app, &arguments.join(" ")),
        Pick::Action(action) if action.takes_arguments() => choose(app, action, arguments),
        Pick::Action(action) if !arguments.is_empty() => {
            app.state.warn(format!(":{action} takes no arguments"))
        }
        pick => apply(app, pick),
    }
}

fn apply(app: &mut App, pick: Pick) {
    let state = &mut app.state;
    match pick {
        Pick::Action(action) => perform(app, action),
        Pick::Topic(topic) => questions::show_topic(app, topic),
        Pick::Verdict(verdict) => post::submit(app, verdict),
        Pick::File(file) => {
            let shown = state.model.shown().file_showing(file);
            if shown.is_none() {
                state.leave_history_for("That file");
            }
            navigate::remember_place(app);
            let state = &mut app.state;
            let file = shown.unwrap_or(file);
            state.panes.diff.go_to_file(&state.model, file);
            state.panes.follow_cursor(&state.model);
        }
        Pick::Path(path) => navigate::open_path(app, path),
        Pick::Name(lookup) => navigate::ask(app, Question::Find(lookup), Vec::new()),
        Pick::Location(location) => navigate::go_to(app, location),
        Pick::Part(part) => history::want(state, Wanted::Part(part)),
        Pick::Theme(name) => state.emit(Effect::LoadTheme(name)),
        Pick::Filter(filter) => toggle_filter(state, &filter),
        Pick::Severity(sources, severity) => marks::set_severity(state, sources, severity),
        Pick::Pack(pack) => leave::leave(app, Leave::WithPack(pack)),
        Pick::Split(source) => marks::split(state, source),
        Pick::Log(reviewer) => {
            state.send(Command::ReadLog(reviewer.clone()));
            app.overlays.open_page(LogPage::new(reviewer));
        }
        Pick::Cancel(reviewer) => state.send(Command::Cancel(Some(reviewer))),
        Pick::Rerun(reviewer) => state.send(Command::Rerun(Some(reviewer))),
    }
}

fn toggle_filter(state: &mut State, filter: &str) {
    if !state.model.filter.toggle(filter) {
        state.warn(format!("Unknown filter `{filter}`; :filter lists them"));
        return;
    }
    state.model.shows_all = false;
    state.panes.diff.apply_only_changes(&state.model);
    state.apply_filter();
}
