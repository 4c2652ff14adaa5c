//! Handles what the engine reports: files, review events, and the answers to commands.

use super::commands::writing::{post, questions};
use super::commands::{agent_fix, choices, confirm, fix, history, leave, proof, threads};
use super::{App, bookmark};
use crate::cockpit::overlays::{ConsentPage, OverlayEvent};
use crate::cockpit::state::Effect;
use crate::engine::{Command, Update};
use crate::model::Annotation;

pub fn handle_update(app: &mut App, update: Update) {
    if let Update::Conversation(newer) = &update {
        threads::announce(app, newer);
    }
    let state = &mut app.state;
    if let Update::Events(events) = &update {
        questions::announce_answers(state, events);
    }
    update.apply_to(&mut state.model.review);
    match update {
        Update::Opened(..) | Update::File(_) => app.stale.files = true,
        Update::Loaded(_) => {
            state.model.finish_loading();
            // A file that turns out to be excluded must not fold while the user is reading it.
            if app.has_user_acted
                && let Some(file) = state.panes.diff.file(&state.model)
            {
                state.panes.diff.outline.file_folds.insert(file, false);
            }
            state.emit(Effect::FindFolds);
            app.stale.files = true;
            app.stale.outline = true;
        }
        Update::Events(_) | Update::Interrupted => {
            app.stale.review = true;
            state.model.is_starting = false;
        }
        Update::Annotated(signed) => {
            app.stale.review = true;
            if matches!(signed.annotation, Annotation::Seen { .. }) {
                app.stale.outline = true;
            }
        }
        Update::Bookmark(saved) => {
            app.layout();
            if !app.has_user_acted {
                bookmark::restore(&mut app.state, &saved);
            }
        }
        Update::Stored(result) => confirm::on_stored(app, result),
        Update::Proposal(proposal) => app.overlays.open_page_at_bottom(ConsentPage::new(proposal)),
        Update::Activity {
            reviewer,
            text: doing,
        } => {
            let activity = state.model.activity.entry(reviewer).or_default();
            activity.last_seen = state.now;
            if let Some(doing) = doing {
                activity.description = doing;
            }
        }
        Update::Log { reviewer, text } => {
            app.overlays.notify(
                OverlayEvent::Log {
                    reviewer: &reviewer,
                    text: &text,
                },
                state,
            );
        }
        Update::Answering { .. } => {}
        Update::ProofPlan(plan) => proof::on_planned(app, plan),
        Update::ProofEnded(id, result) => proof::on_ended(app, &id, result),
        Update::ProofKept(result) => proof::on_kept(state, result),
        Update::QuestionRefused(topic, error) => questions::on_refused(state, &topic, &error),
        Update::Posted(result) => {
            state.send(Command::ReadConversation);
            post::on_posted(app, result);
        }
        Update::Conversation(_) => {
            app.stale.review = true;
            app.stale.outline = true;
        }
        Update::PostTarget(answer) => post::on_target(app, answer),
        Update::Context(context) => state.model.context = Some(context),
        Update::Packs(packs) => choices::on_packs_listed(app, &packs),
        Update::History(update) => history::on_update(app, update),
        Update::Stats(stats) => state.model.stats = Some(stats),
        Update::Notice(text) => state.inform(text),
        Update::Outdated(is_superseded) => state.model.is_superseded = is_superseded,
        Update::Applied(result) => fix::on_applied(state, result),
        Update::Undone(result) => fix::on_undone(state, result),
        Update::Fix(update) => agent_fix::on_update(app, update),
        Update::Refused(error) | Update::Failed(error) => {
            state.warn(error.to_string());
            proof::on_refused(app);
        }
        Update::Idle => {
            state.model.is_starting = false;
            state.model.activity.clear();
            // The ticks stop now, and an open log still needs its last lines.
            app.overlays.notify(OverlayEvent::Tick, state);
            leave::on_idle(app);
        }
    }
}
