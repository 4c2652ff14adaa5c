//! Gathers the layers in parallel, and combines them in a fixed order.

use std::thread::{self, ScopedJoinHandle};

use super::blast_radius::{self, BlastRadius};
use super::changed_code::called;
use super::checkout::Checkout;
use super::layer::LayerContent;
use super::past_reviews::{self, PastReviews};
use super::{changed_code, conventions, definitions, history, intent, related_tests};
use crate::git::{GitError, Repo};
use crate::model::{Change, ChangeInfo, Context, Layer};
use crate::redact::Redactor;

const NO_REPOSITORY: &str =
    "callers, history and conventions are not looked for in a patch, or without its repository";

/// Gathers the context of `change`. `load_past_reviews` is called while the repository is being
/// read, so it may take its time.
pub fn gather(
    change: &Change,
    redactor: &Redactor,
    load_past_reviews: impl FnOnce() -> PastReviews + Send,
) -> Context {
    let repo = open_repository(&change.info);
    let repo = repo.as_ref();
    let mut context = Context {
        gaps: change.info.external_context.gaps.clone(),
        ..Context::default()
    };

    let layers = thread::scope(|scope| {
        let reviews = scope.spawn(|| Ok(past_reviews::gather(change, load_past_reviews())));
        let commits = repo.map(|repo| scope.spawn(|| history::gather(change, repo, redactor)));
        let conventions = repo.map(|repo| scope.spawn(|| conventions::gather(change, repo)));
        let checkout = repo.map(|repo| scope.spawn(|| Checkout::open(change, repo)));
        let used = scope.spawn(move || definitions::find(change, repo, redactor));

        let code = changed_code::read(change, redactor);
        let checkout = checkout.map(join).transpose();
        let callers = match &checkout {
            Ok(Some(checkout)) => {
                blast_radius::gather(change, checkout, &code).unwrap_or_else(BlastRadius::gap)
            }
            Ok(None) => BlastRadius::gap(NO_REPOSITORY),
            Err(error) => BlastRadius::gap(error),
        };
        // A failure to open the checkout was already recorded as a gap in the blast radius.
        let checkout = checkout.ok().flatten();
        let tests = related_tests::gather(change, checkout.as_ref(), &callers.dependents, &code);
        context.symbols = code.symbols;

        let mut related_code = code.enclosing_functions;
        match used.join().unwrap_or_else(|_| Err("this is a bug".into())) {
            Ok(used) => {
                context.definitions = used.digests;
                if let Some(checkout) = &checkout {
                    let called = called::items(change, checkout, &used.callees, redactor);
                    related_code.items.extend(called);
                }
            }
            Err(reason) => {
                let gap = format!(
                    "the definitions that the hunks use are unknown, so nothing is reused: {reason}"
                );
                context.gaps.push((Layer::BlastRadius, gap));
            }
        }

        [
            (Layer::Intent, intent::gather(change, repo)),
            (
                Layer::Rules,
                conventions.map(join_layer).unwrap_or_default(),
            ),
            (Layer::History, join_layer(reviews)),
            (Layer::History, commits.map(join_layer).unwrap_or_default()),
            (Layer::Coverage, tests),
            (Layer::BlastRadius, callers.content),
            (Layer::Diff, related_code),
        ]
    });

    for (layer, content) in layers {
        context.items.extend(content.items);
        for gap in content.gaps {
            context.gaps.push((layer, gap));
        }
    }
    tracing::debug!(
        items = context.items.len(),
        gaps = context.gaps.len(),
        symbols = context.symbols.len(),
        "gathered the context"
    );
    context
}

/// Opens the change's repository. Returns `None` for a patch, or if the repository is unavailable.
fn open_repository(info: &ChangeInfo) -> Option<Repo> {
    let (Some(root), Some(_)) = (&info.root, &info.base) else {
        return None;
    };
    match Repo::discover(root) {
        Ok(repo) => Some(repo),
        Err(error) => {
            tracing::debug!(%error, "cannot open the repository to gather context");
            None
        }
    }
}

/// Waits for a thread. A panic in it becomes an error, so that it costs only its own layer.
fn join<T>(thread: ScopedJoinHandle<Result<T, GitError>>) -> Result<T, GitError> {
    match thread.join() {
        Ok(result) => result,
        Err(_) => Err(std::io::Error::other("reading its output failed").into()),
    }
}

fn join_layer(thread: ScopedJoinHandle<Result<LayerContent, GitError>>) -> LayerContent {
    join(thread).unwrap_or_else(LayerContent::gap)
}
