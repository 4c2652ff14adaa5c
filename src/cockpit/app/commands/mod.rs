//! What each [`Action`] does. [`perform`] is the table, and the files here hold the longer entries.

pub mod agent_fix;
pub mod choices;
pub mod confirm;
mod export;
pub mod fix;
pub mod history;
pub mod leave;
mod marks;
pub mod navigate;
mod open_code;
pub mod proof;
pub mod selection;
pub mod threads;
mod triage;
pub mod view;
pub mod writing;

use self::writing::{comments, post, questions, replies};
use super::App;
use crate::cockpit::actions::Action;
use crate::cockpit::navigator::Goal;
use crate::cockpit::overlays::{
    DebatePrompt, HelpPage, SearchPrompt, StatsPage, SummaryPage, TradeOffsPage,
};
use crate::cockpit::panes::diff::Block;
use crate::cockpit::panes::{PaneId, PaneInput};
use crate::cockpit::state::{Effect, ExternalTask, Leave};
use crate::engine::{Command, FixCommand};
use crate::model::Mark;

pub fn perform(app: &mut App, action: Action) {
    tracing::debug!(%action, "performing an action");
    let state = &mut app.state;
    let diff = &mut state.panes.diff;
    let half_page = diff.height / 2;
    let page = diff.height.saturating_sub(2);

    match action {
        Action::Accept => marks::mark_finding(app, Some(Mark::Accept)),
        Action::Dismiss => marks::mark_finding(app, Some(Mark::Dismiss)),
        Action::FalsePositive => marks::mark_finding(app, Some(Mark::FalsePositive)),
        Action::Unmark => marks::mark_finding(app, None),
        Action::CausedBug => marks::mark_as_bug(app),
        Action::Reason => marks::ask_for_reason(app),
        Action::Undo => marks::undo(state),
        Action::FileSeen => marks::toggle_seen(app, None),
        Action::HunkSeen => {
            let hunk = diff.hunk();
            if !triage::acknowledge(app) {
                marks::toggle_seen(app, hunk);
            }
        }

        Action::Next => triage::go_to_next(app, true),
        Action::Previous => triage::go_to_next(app, false),
        Action::NextThread => threads::go_to_next(app),
        Action::Triage => triage::toggle(app),
        Action::Comment => comments::open_editor(app),
        Action::Reply => replies::reply(app),
        Action::ToggleResolved => replies::toggle_resolved(app),
        Action::Resolve => replies::set_resolved(app, true),
        Action::Reopen => replies::set_resolved(app, false),
        Action::Suggest => comments::suggest(app),
        Action::CommentFile => comments::comment_on_file(app),
        Action::Reword => comments::reword(app),
        Action::Debate => {
            if let Some(finding) = selection::finding_in_view(app) {
                app.overlays.open_prompt(DebatePrompt { finding });
            }
        }
        Action::Prove => proof::open(app),
        Action::Ask => questions::ask(app, ""),
        Action::Answers => questions::show_answers(app),
        Action::Apply => fix::preview_suggestion(app),
        Action::Fix => fix::copy_task(app),
        Action::AgentFix => agent_fix::open(app),
        Action::Patch => agent_fix::show_patch(app),
        Action::CancelFix => agent_fix::cancel(state),
        Action::UndoPatch => state.send(Command::Fix(FixCommand::Undo)),

        Action::Down => view::move_by(app, 1, true),
        Action::Up => view::move_by(app, 1, false),
        Action::HalfPageDown => view::move_by(app, half_page, true),
        Action::HalfPageUp => view::move_by(app, half_page, false),
        Action::PageDown => view::move_by(app, page, true),
        Action::PageUp => view::move_by(app, page, false),
        Action::Bottom => view::move_by(app, usize::MAX, true),
        Action::Top => view::move_by(app, usize::MAX, false),
        Action::Left => view::send_to_pane(app, PaneInput::Sideways { right: false }),
        Action::Right => view::send_to_pane(app, PaneInput::Sideways { right: true }),
        Action::Fold => view::send_to_pane(app, PaneInput::Fold),
        Action::NextHunk => view::jump(state, true, "hunk", Block::is_hunk),
        Action::PreviousHunk => view::jump(state, false, "hunk", Block::is_hunk),
        Action::NextFile => view::jump(state, true, "file", Block::is_file),
        Action::PreviousFile => view::jump(state, false, "file", Block::is_file),
        Action::NextPane => view::cycle_focus(app, true),
        Action::PreviousPane => view::cycle_focus(app, false),
        Action::Search => {
            diff.keep_search_folds();
            app.overlays.open_prompt(SearchPrompt {
                origin: diff.anchor(),
            });
            state.panes.focus = PaneId::Diff;
        }

        Action::Definition => navigate::follow(app, Goal::Definition),
        Action::Uses => navigate::follow(app, Goal::Uses),
        Action::JumpBack => navigate::jump_back(app),

        Action::Open => view::open(app),
        Action::Back => view::back(app),
        Action::Select => diff.toggle_selection(),
        Action::SideBySide => diff.toggle_split(&state.model),
        Action::Wrap => diff.toggle_wrap(&state.model),
        Action::Whitespace => view::cycle_whitespace(state),
        Action::Widen => view::show_more_lines(state, false),
        Action::WholeFile => view::show_more_lines(state, true),
        Action::Changes => history::toggle_changes(state),
        Action::NextCommit => history::step(state, true),
        Action::PreviousCommit => history::step(state, false),
        Action::Order => view::toggle_order(state),
        Action::Panes => state.panes.toggle_side_panes(),
        Action::ShowAll => {
            state.model.shows_all = !state.model.shows_all;
            state.apply_filter();
        }
        Action::Edit => open_code::open_in_editor(app),
        Action::Copy => export::copy(app),

        Action::Help => app.overlays.open_page(HelpPage),
        Action::Summary => app.overlays.open_page(SummaryPage),
        Action::TradeOffs => app.overlays.open_page(TradeOffsPage),
        Action::Context => view::show_context(app),
        Action::Stats => {
            app.overlays.open_page(StatsPage::new());
            state.send(Command::ReadStats);
        }
        Action::Pull if state.model.review.info.pull.is_none() => {
            state.inform("This change is not a pull request")
        }
        Action::Pull => threads::show_pull(app),

        Action::Files
        | Action::Commits
        | Action::Revisions
        | Action::Commands
        | Action::Theme
        | Action::Filter
        | Action::Severity
        | Action::Split
        | Action::Log
        | Action::Rerun
        | Action::Packs
        | Action::Cancel => choices::choose(app, action, &[]),

        Action::Submit => post::open_preview(app),
        Action::RaiseCap => state.send(Command::RaiseBudget),
        Action::Suspend => state.emit(Effect::RunExternal(ExternalTask::Suspend)),
        Action::Reload => leave::leave(app, Leave::Reload),
        Action::Demo if state.model.review.scripted => state.inform("You are already in the demo"),
        Action::Demo => leave::leave(app, Leave::ForDemo),
        Action::Quit => leave::leave(app, Leave::Quit),
    }
}
