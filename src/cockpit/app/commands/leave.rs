//! Leaving the cockpit. It asks first only if leaving would waste work that was paid for.

use crate::cockpit::app::App;
use crate::cockpit::overlays::LeavePage;
use crate::cockpit::state::{Effect, Leave};

pub fn leave(app: &mut App, leave: Leave) {
    let review = &app.state.model.review;
    let is_paid = |name| {
        review
            .panel
            .panelist(name)
            .is_some_and(|panelist| panelist.takes_prompts())
    };
    let mut tasks = review.panel.tasks.values();
    let has_paid_work = tasks.any(|task| task.state.is_open() && is_paid(&task.reviewer));

    if has_paid_work && !review.scripted {
        app.overlays.open_page(LeavePage { leave });
    } else {
        app.state.emit(Effect::Leave(leave));
    }
}
