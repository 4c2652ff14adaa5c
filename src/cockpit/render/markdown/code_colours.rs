//! Highlights code blocks on a thread of its own, because loading a grammar takes many frames.
//!
//! A block is first drawn plain. The event loop waits on [`changed`], and then draws it again.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::styled::{Colour, Look, StyledText};
use crate::cockpit::theme::Role;
use crate::syntax::highlight::{Grammars, Token, Tokens};

/// The lines of a block after this many stay plain.
const MAX_COLOURED_LINES: usize = 500;
/// Blocks after this many stay plain, which bounds the memory that the results take.
const MAX_KEPT_BLOCKS: usize = 2048;

/// A block's language and its code.
type Block = (String, String);
/// A block has `None` while it waits for its turn.
type Results = HashMap<Block, Option<Arc<Vec<Tokens>>>>;

static RESULTS: LazyLock<Mutex<Results>> = LazyLock::new(Mutex::default);
static FINISHED: AtomicU64 = AtomicU64::new(0);
static CHANGED: Notify = Notify::const_new();
static WORKER: LazyLock<Sender<Block>> = LazyLock::new(|| {
    let (sender, blocks) = channel();
    std::thread::spawn(move || serve(&blocks));
    sender
});

/// Waits until another block has its colours.
pub async fn changed() {
    CHANGED.notified().await;
}

/// How many blocks have been highlighted so far.
pub(super) fn finished_count() -> u64 {
    FINISHED.load(Ordering::SeqCst)
}

/// The lines of `code`, and whether their colours are still to come. It never waits for them.
pub(super) fn lines(language: &str, code: &str) -> (Vec<StyledText>, bool) {
    if matches!(language, "diff" | "patch") {
        return (code.lines().map(diff_line).collect(), false);
    }
    let tokens = if language.is_empty() {
        Some(Arc::default())
    } else {
        look_up((language.to_owned(), code.to_owned()))
    };

    let mut lines = Vec::new();
    for (number, line) in code.lines().enumerate() {
        let of_line = tokens.as_ref().and_then(|tokens| tokens.get(number));
        lines.push(coloured_line(line, of_line.map_or(&[], Vec::as_slice)));
    }
    (lines, tokens.is_none())
}

fn diff_line(line: &str) -> StyledText {
    let look = match line.chars().next() {
        Some('+') => Look::of(Role::AddedSign),
        Some('-') => Look::of(Role::RemovedSign),
        _ => Look::default(),
    };
    StyledText::new(line, look)
}

fn coloured_line(line: &str, tokens: &[(u32, Token)]) -> StyledText {
    let mut styled = StyledText::default();
    let mut start = 0;
    let mut look = Look::default();
    for (at, token) in tokens {
        let end = line.floor_char_boundary(*at as usize).max(start);
        styled.push(&line[start..end], look);
        start = end;
        look = look.coloured(Colour::Token(*token));
    }
    styled.push(&line[start..], look);
    styled
}

fn results() -> MutexGuard<'static, Results> {
    RESULTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The tokens of `block` if they are known. Otherwise the worker is asked for them, once.
fn look_up(block: Block) -> Option<Arc<Vec<Tokens>>> {
    let mut results = results();
    if let Some(known) = results.get(&block) {
        return known.clone();
    }
    if results.len() >= MAX_KEPT_BLOCKS {
        return Some(Arc::default());
    }
    results.insert(block.clone(), None);
    if WORKER.send(block).is_err() {
        tracing::debug!("the highlighter of code blocks has stopped");
    }
    None
}

fn serve(blocks: &Receiver<Block>) {
    let grammars = Grammars::load();
    for block in blocks {
        let (language, code) = &block;
        let mut tokens = Vec::new();
        if let Some(mut parse) = grammars.start_language(language) {
            for line in code.lines().take(MAX_COLOURED_LINES) {
                tokens.push(grammars.next_line(&mut parse, line));
            }
        }
        results().insert(block, Some(Arc::new(tokens)));
        FINISHED.fetch_add(1, Ordering::SeqCst);
        CHANGED.notify_one();
    }
}
