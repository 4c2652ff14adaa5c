//! The six layers of context. The same repository, change and store always give the same clues.
//!
//! Each layer is gathered apart from the others, so a source that is missing, huge or unreadable
//! costs that layer alone. Clues are only ranked here. The prompt fits them to each call.

mod blast;
mod checkout;
mod conventions;
mod coverage;
mod definitions;
mod history;
mod intent;
mod owners;
mod related_tests;
mod symbols;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use history::{PastComment, Recollection, is_repair};
pub use owners::Owners;

use self::checkout::Checkout;
use crate::git::{GitError, Repo};
use crate::model::{Change, Clue, Context, FileDiff, HunkId, Layer, Supplied};
use crate::redact::Redactor;

/// What the user has named.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub intent: Option<String>,
    pub spec: Option<PathBuf>,
    pub coverage: Vec<PathBuf>,
}

/// Reads `sources`, and coverage data that lies in its usual place.
pub fn supply(change: &Change, sources: &Sources) -> Supplied {
    let mut supplied = Supplied::default();
    intent::supply(sources, &mut supplied);
    coverage::supply(change, &sources.coverage, &mut supplied);
    supplied
}

/// `recall` is called while the repository is being read, and may take its time.
pub fn gather(
    change: &Change,
    redactor: &Redactor,
    recall: impl FnOnce() -> Recollection + Send,
) -> Context {
    let info = &change.info;
    let repo = info
        .root
        .as_deref()
        .filter(|_| info.base.is_some())
        .and_then(|root| Repo::discover(root).ok());
    let mut context = Context {
        gaps: info.supplied.gaps.clone(),
        ..Context::default()
    };
    let layers = std::thread::scope(|scope| {
        let recalled = scope.spawn(|| Ok(history::recalled(change, recall())));
        let repo = repo.as_ref();
        let past = repo.map(|repo| scope.spawn(|| history::commits(change, repo, redactor)));
        let rules = repo.map(|repo| scope.spawn(|| conventions::gather(change, repo)));
        let listed = repo.map(|repo| scope.spawn(|| Checkout::open(change, repo)));
        let definitions = scope.spawn(move || definitions::digests(change, repo, redactor));
        let survey = symbols::survey(change, redactor);
        let checkout = listed.map(joined).transpose();
        let blast = match &checkout {
            Ok(Some(checkout)) => blast::gather(change, checkout, &survey),
            Ok(None) => Ok(Gathered::gap(
                "callers, history and conventions are not looked for in a patch, or without its repository",
            )),
            Err(error) => Ok(Gathered::gap(error)),
        };
        let users = blast
            .as_ref()
            .map(|blast| &blast.users[..])
            .unwrap_or_default();
        let tests = related_tests::gather(
            change,
            checkout.as_ref().ok().and_then(Option::as_ref),
            users,
            &survey,
        );
        context.symbols = survey.symbols;
        match definitions
            .join()
            .unwrap_or_else(|_| Err("this is a bug".into()))
        {
            Ok(digests) => context.definitions = digests,
            Err(why) => {
                let gap = format!(
                    "the definitions that the hunks use are unknown, so nothing is reused: {why}"
                );
                context.gaps.push((Layer::BlastRadius, gap));
            }
        }
        let or_nothing = |layer: Option<_>| layer.map_or(Ok(Gathered::default()), joined);
        [
            (Layer::Intent, Ok(intent::gather(change, repo))),
            (Layer::Rules, or_nothing(rules)),
            (Layer::History, joined(recalled)),
            (Layer::History, or_nothing(past)),
            (Layer::Coverage, Ok(tests)),
            (Layer::BlastRadius, blast),
            (Layer::Diff, Ok(survey.enclosing)),
        ]
    });
    for (layer, gathered) in layers {
        let gathered = gathered.unwrap_or_else(Gathered::gap);
        context.clues.extend(gathered.clues);
        context
            .gaps
            .extend(gathered.gaps.into_iter().map(|why| (layer, why)));
    }
    context
}

/// What one source has yielded.
#[derive(Default)]
struct Gathered {
    clues: Vec<Clue>,
    gaps: Vec<String>,
    /// Of the blast radius: changed files, each with a file that uses what changed in it.
    users: Vec<(String, String)>,
}

impl Gathered {
    fn gap(why: impl ToString) -> Self {
        Self {
            gaps: vec![why.to_string()],
            ..Self::default()
        }
    }
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<Result<T, GitError>>) -> Result<T, GitError> {
    thread
        .join()
        .unwrap_or_else(|_| Err(std::io::Error::other("reading its output failed").into()))
}

fn hunks_of(file: &FileDiff) -> impl Iterator<Item = HunkId> {
    file.hunks.iter().map(|hunk| hunk.id)
}

/// Maps `items` on every core, in order. Each thread begins with a `state` of its own.
fn in_parallel<T: Sync, S, R: Send>(
    items: &[T],
    state: impl Fn() -> S + Sync,
    map: impl Fn(&S, &T) -> R + Sync,
) -> Vec<R> {
    let (next, cores) = (
        AtomicUsize::new(0),
        std::thread::available_parallelism().map_or(1, usize::from),
    );
    let work = || {
        let (state, claimed) = (
            state(),
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)),
        );
        claimed
            .map_while(|at| Some((at, map(&state, items.get(at)?))))
            .collect::<Vec<_>>()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..cores.min(8).min(items.len()))
            .map(|_| scope.spawn(work))
            .collect();
        // With some results missing, the others would be taken for those of other items.
        threads
            .into_iter()
            .flat_map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
