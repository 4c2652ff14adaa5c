//! `:submit`: opening the preview, posting the review, and reporting how that went.

use crate::cockpit::app::App;
use crate::cockpit::overlays::{PostPreviewPage, PostResultPage};
use crate::engine::{Command, PostTargetAnswer};
use crate::forge::PostReceipt;
use crate::model::{UserError, Verdict};

pub fn open_preview(app: &mut App) {
    let state = &mut app.state;
    if state.model.review.info.pull.is_none() {
        state.inform("This change is not a pull request; open one by its number or URL to post");
    } else if state.model.review.run.is_none() && state.model.is_starting {
        state.inform("The pull request is still being opened; try again in a moment");
    } else if app.is_posting {
        state.inform("The review is still being posted");
    } else {
        app.overlays.open_page(PostPreviewPage::default());
        state.send(Command::ReadPostTarget);
    }
}

pub fn on_target(app: &mut App, answer: PostTargetAnswer) {
    if let Some(preview) = app.overlays.page_mut::<PostPreviewPage>() {
        preview.answer = Some(answer);
    }
}

/// Posts what is ticked in the preview. The preview stays open until the post has succeeded, so a
/// failure loses none of its choices.
pub fn submit(app: &mut App, verdict: Verdict) {
    if app.is_posting {
        return;
    }
    let Some(preview) = app.overlays.page::<PostPreviewPage>() else {
        return;
    };

    let submission = preview.choices.submission(&app.state.model.review, verdict);
    app.is_posting = true;
    app.state.send(Command::Post(submission));
    app.state.inform("Posting…");
}

pub fn on_posted(app: &mut App, result: Result<Box<PostReceipt>, UserError>) {
    app.is_posting = false;
    let text = match result {
        Ok(receipt) => {
            app.overlays.remove_page::<PostPreviewPage>();
            app.state.writes.forget_thread_steps();
            let summary = describe(&receipt);
            if receipt.notices.is_empty() {
                app.state.inform(summary);
                return;
            }
            format!("{summary}, but:\n\n{}", receipt.notices.join("\n\n"))
        }
        Err(error) => {
            // Some of it may have arrived, and the preview should show only the rest.
            app.state.send(Command::ReadPostTarget);
            format!(
                "The post failed: {}.\n\nNext: {}. All that you wrote is kept.",
                error.cause, error.hint
            )
        }
    };
    app.state.notice = None;
    app.overlays.open_page_below_editor(PostResultPage { text });
}

fn describe(receipt: &PostReceipt) -> String {
    let pull = &receipt.pull;
    if !receipt.is_on_server {
        format!("Posted {} to {pull}", receipt.describe())
    } else if receipt.verdict == Verdict::Approve {
        format!("The server has your approval of {pull}")
    } else {
        format!("The server no longer counts an approval of yours on {pull}")
    }
}
