//! Leaving the cockpit. It asks first only if leaving would waste work that was paid for.

use crate::cockpit::app::App;
use crate::cockpit::overlays::LeavePage;
use crate::cockpit::state::{Effect, Leave};
use crate::review::Review;

pub fn leave(app: &mut App, leave: Leave) {
    if has_paid_work(&app.state.model.review) {
        app.overlays.open_page(LeavePage { leave });
    } else {
        app.state.emit(Effect::Leave(leave));
    }
}

/// Does what the user had asked for, if the work that held it up has ended meanwhile.
pub fn on_idle(app: &mut App) {
    if let Some(page) = app.overlays.page::<LeavePage>()
        && !has_paid_work(&app.state.model.review)
    {
        app.state.emit(Effect::Leave(page.leave.clone()));
    }
}

fn has_paid_work(review: &Review) -> bool {
    let is_paid = |name| {
        review
            .panel
            .panelist(name)
            .is_some_and(|panelist| panelist.takes_prompts())
    };
    let mut tasks = review.panel.tasks.values();
    let is_reviewing = tasks.any(|task| task.state.is_open() && is_paid(&task.reviewer));
    let is_writing_test = review.proofs.is_any_being_written();
    !review.scripted && (is_reviewing || is_writing_test || review.fixes.running().is_some())
}
