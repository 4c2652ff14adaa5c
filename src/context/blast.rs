//! Who uses what the change alters or removes.
//!
//! One search finds the files that hold the names. Only those nearest to each symbol are read, and
//! only as many are parsed as it takes to fill its share. Names are not resolved, so a use far from
//! any sign of the symbol says so.

use std::collections::{BTreeMap, HashSet};

use super::checkout::{Checkout, distance, module_of};
use super::symbols::Survey;
use super::{Gathered, in_parallel};
use crate::git::{GitError, Objects};
use crate::model::{Alteration, Change, Clue, Layer, Symbol, count, one_line};
use crate::syntax::{Grammar, Language, Region, Tree, UseKind, is_test_path};

const MOST_SYMBOLS: usize = 400;
/// About as many uses as one prompt has room for. They are shared among the symbols, within the
/// bounds that follow.
const USES: usize = 200;
const FEWEST_USES: usize = 5;
const MOST_USES: usize = 60;
const MOST_IN_A_LINE: usize = 8;

/// How sure it is that a name in a file means the symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    /// The file names the symbol's type or module, or shares its package.
    Near,
    SameFile,
    NameOnly,
}

struct Use {
    line: u32,
    kind: UseKind,
    text: String,
    /// The function that it is in.
    within: Option<String>,
}

pub fn gather(change: &Change, checkout: &Checkout, survey: &Survey) -> Result<Gathered, GitError> {
    let is_sought = |symbol: &&Symbol| {
        symbol.alteration != Alteration::Added
            && symbol.name.len() > 1
            && symbol
                .name
                .starts_with(|c: char| c.is_alphabetic() || "_$".contains(c))
            && (symbol.alteration != Alteration::Body || !is_test_path(&symbol.path))
    };
    let mut symbols: Vec<&Symbol> = survey.symbols.iter().filter(is_sought).collect();
    symbols.sort_by_key(|symbol| (symbol.alteration, is_test_path(&symbol.path)));
    let mut gathered = Gathered::default();
    if symbols.len() > MOST_SYMBOLS {
        gathered.gaps.push(format!(
            "{} not looked for",
            count(symbols.split_off(MOST_SYMBOLS).len(), "further symbol")
        ));
    }
    let Some(judge) = change.info.judge().filter(|_| !symbols.is_empty()) else {
        return Ok(gathered);
    };
    let names: Vec<&str> = symbols.iter().map(|symbol| word(&symbol.name)).collect();
    let mut found = checkout
        .repo
        .occurrences(&change.info.head, judge, &names)?;
    gathered.gaps.extend(
        found
            .is_cut_short
            .then(|| "some names are so common that the search was cut short".into()),
    );
    // Git does not search what is untracked, and all of that is in the change.
    for file in change.files.iter().filter(|file| file.old_blob.is_none()) {
        for (name, text) in names
            .iter()
            .filter_map(|name| Some((name, survey.texts.get(&file.path)?)))
        {
            let times = Some(places(&text.text, name).count()).filter(|times| *times > 0);
            found
                .by_word
                .entry((*name).into())
                .or_default()
                .extend(times.map(|times| (file.path.clone(), times)));
        }
    }

    let share = (USES / symbols.len()).clamp(FEWEST_USES, MOST_USES);
    let read = |objects: &Objects, path: &str| {
        survey
            .texts
            .get(path)
            .map(|file| file.text.to_string())
            .or_else(|| checkout.read(objects, path))
    };
    let nowhere = BTreeMap::new();
    let files_of = |symbol: &Symbol| found.by_word.get(word(&symbol.name)).unwrap_or(&nowhere);
    let objects = || Objects::open(&checkout.repo);
    let chosen = in_parallel(&symbols, objects, |objects, symbol| {
        choose(symbol, files_of(symbol), share, |path| read(objects, path))
    });
    let mut wanted: BTreeMap<&str, Vec<(usize, Tie)>> = BTreeMap::new();
    for (number, (files, _)) in chosen.iter().enumerate() {
        files
            .iter()
            .for_each(|(tie, path)| wanted.entry(path).or_default().push((number, *tie)));
    }
    let wanted: Vec<_> = wanted.into_iter().collect();
    let examined = in_parallel(&wanted, objects, |objects, (path, sought)| {
        let text = read(objects, path).unwrap_or_default();
        let tree = Tree::parse(path, &text);
        let uses = |(number, tie): &(usize, Tie)| {
            (
                (*number, *path),
                uses(symbols[*number], *tie, path, &text, tree.as_ref()),
            )
        };
        sought.iter().map(uses).collect::<Vec<_>>()
    });
    let mut examined: BTreeMap<_, _> = examined.into_iter().flatten().collect();

    for (number, (symbol, (files, unread))) in symbols.iter().zip(&chosen).enumerate() {
        let mut all = Vec::new();
        for (tie, path) in files {
            let uses = examined.remove(&(number, *path)).unwrap_or_default();
            gathered.users.extend(
                (!uses.is_empty() && *tie == Tie::Near)
                    .then(|| (symbol.path.clone(), (*path).to_owned())),
            );
            all.extend(
                uses.into_iter()
                    .enumerate()
                    .map(|(nth, found)| (*tie, *path, nth, found)),
            );
        }
        // One use in each file tells more than all uses in one.
        all.sort_by_key(|(tie, path, nth, found)| {
            (*tie == Tie::NameOnly, found.kind, is_test_path(path), *nth)
        });
        let more = all.split_off(all.len().min(share)).len() + unread;
        gathered.clues.extend(clues(symbol, &all, more));
    }
    Ok(gathered)
}

/// The files to look into for `symbol`, best first, and how often the others have its name.
fn choose<'a>(
    symbol: &Symbol,
    files: &'a BTreeMap<String, usize>,
    share: usize,
    read: impl Fn(&str) -> Option<String>,
) -> (Vec<(Tie, &'a str)>, usize) {
    let mut candidates: Vec<(&str, usize)> = files
        .iter()
        .filter(|(path, _)| can_use(symbol, path))
        .map(|(path, times)| (path.as_str(), *times))
        .collect();
    candidates.sort_by_key(|(path, _)| (is_test_path(path), distance(path, &symbol.path)));
    let far: usize = candidates
        .split_off(candidates.len().min(4 * share))
        .iter()
        .map(|(_, times)| times)
        .sum();
    let tie = |path: &str| {
        let has_package = [".go", ".java"]
            .iter()
            .any(|extension| path.ends_with(extension));
        if path == symbol.path {
            return Some(Tie::SameFile);
        }
        let (text, mut signs) = (
            read(path)?,
            symbol
                .owner
                .iter()
                .map(String::as_str)
                .chain([module_of(&symbol.path)]),
        );
        let is_near = has_package && distance(path, &symbol.path) == 0
            || signs.any(|sign| places(&text, sign).next().is_some());
        Some(if is_near { Tie::Near } else { Tie::NameOnly })
    };
    let mut tied: Vec<_> = candidates
        .into_iter()
        .filter_map(|(path, times)| Some((tie(path)?, path, times)))
        .collect();
    tied.sort_by_key(|(tie, path, _)| (*tie == Tie::NameOnly, is_test_path(path)));
    // Some of the matches will turn out to be comments.
    let matches = tied.iter().take(share).scan(0, |sum, (.., times)| {
        Some(std::mem::replace(sum, *sum + times.min(&3)))
    });
    let enough = matches.take_while(|before| *before < 2 * share).count();
    let left: usize = tied.split_off(enough).iter().map(|(.., times)| times).sum();
    (
        tied.into_iter().map(|(tie, path, _)| (tie, path)).collect(),
        far + left,
    )
}

/// What has gone may also be named in a template or a setting.
fn can_use(symbol: &Symbol, path: &str) -> bool {
    let language = Language::of(path);
    match Grammar::of(&symbol.path).zip(Grammar::of(path)) {
        Some((own, other)) => own.kin == other.kin,
        None if language == Language::Prose || symbol.owner.as_deref() == Some(Symbol::MODULE) => {
            false
        }
        None if language != Language::Other && language == Language::of(&symbol.path) => true,
        None => {
            extension(path) == extension(&symbol.path)
                || symbol.alteration == Alteration::Removed && is_distinctive(&symbol.name)
        }
    }
}

fn is_source_beside(symbol: &Symbol, path: &str) -> bool {
    Grammar::of(path).is_some()
        || Language::of(path) != Language::Other
        || extension(path) == extension(&symbol.path)
}

fn extension(path: &str) -> Option<&str> {
    path.rsplit_once('.').map(|(_, it)| it)
}

/// Whether it is more than one word, and so no part of ordinary text.
fn is_distinctive(name: &str) -> bool {
    name.trim_matches('_').contains('_') || name.chars().skip(1).any(char::is_uppercase)
}

fn uses(symbol: &Symbol, tie: Tie, path: &str, text: &str, tree: Option<&Tree>) -> Vec<Use> {
    let (name, definitions) = (
        word(&symbol.name),
        tree.map(Tree::definitions).unwrap_or_default(),
    );
    if tie == Tie::NameOnly && definitions.iter().any(|own| own.name == symbol.name) {
        return Vec::new();
    }
    let mut lines = HashSet::new();
    // A minified line has thousands of them, and says nothing.
    let found = text.lines().zip(1..).flat_map(|(line, number)| {
        places(line, name)
            .take(MOST_IN_A_LINE)
            .map(move |at| (line, number, at))
    });
    let found = found.filter_map(|(line, number, at)| {
        let kind = match tree {
            Some(tree) => tree.use_at(number, at..at + name.len())?,
            None if Language::of(path).region_after(&line[..at]) == Region::Comment => return None,
            None => UseKind::Mention,
        };
        let is_meant = symbol.owner.as_deref() != Some(Symbol::MODULE) || kind == UseKind::Import;
        let within = definitions
            .iter()
            .rfind(|it| it.is_function && it.lines.contains(&number))
            .map(|it| it.name.clone());
        (is_meant && lines.insert(number)).then(|| Use {
            line: number,
            kind,
            text: line.trim().into(),
            within,
        })
    });
    found.collect()
}

fn clues(symbol: &Symbol, uses: &[(Tie, &str, usize, Use)], more: usize) -> Vec<Clue> {
    let what = match symbol.alteration {
        Alteration::Removed => "is gone from",
        Alteration::Head => "is declared differently in",
        Alteration::Body | Alteration::Added => "has changed in",
    };
    let name = match symbol.owner.as_deref() {
        Some(Symbol::MODULE) => format!("The module `{}`", symbol.name),
        Some(owner) => format!("`{}` of `{owner}`", symbol.name),
        None => format!("`{}`", symbol.name),
    };
    let rest = if more > 0 {
        format!(" (the name is in {} too)", count(more, "other place"))
    } else {
        String::new()
    };
    let topic = format!("{name} {what} {}. It is used here{rest}:", symbol.path);
    let clue = |(nth, (tie, path, _, found)): (usize, &(Tie, &str, usize, Use))| {
        let within = found
            .within
            .as_ref()
            .map(|function| format!(" in {function}"))
            .unwrap_or_default();
        let doubt = if *tie == Tie::NameOnly {
            ", by name only"
        } else {
            ""
        };
        // Cutting a line could leave part of a secret that no pattern knows, so a long one is only
        // pointed to. So is a line of a file of settings, where a value of any shape may be one.
        let is_quoted = found.text.len() <= 240 && is_source_beside(symbol, path);
        let text = if is_quoted {
            one_line(&found.text, 240)
        } else {
            "…".into()
        };
        let rank = (nth + 1)
            * (symbol.alteration as usize + 1)
            * if *tie == Tie::NameOnly { 4 } else { 1 };
        let text = format!(
            "{path}:{} {}{within}{doubt}: {text}",
            found.line, found.kind
        );
        Clue::new(Layer::BlastRadius, &topic, text, rank).about(symbol.hunks.iter().copied())
    };
    let clues = uses.iter().enumerate().map(clue);
    // A file that only gets another name has no hunk, and concerns every reviewer.
    clues
        .map(|clue| Clue {
            hunks: clue.hunks.filter(|hunks| !hunks.is_empty()),
            ..clue
        })
        .collect()
}

/// Ruby's names may end in a sign.
fn word(name: &str) -> &str {
    name.trim_end_matches(['?', '!', '='])
}

/// Where `word` stands alone in `text`.
fn places<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let starts = text.match_indices(word).map(|(at, _)| at);
    starts.filter(move |at| {
        !text[..*at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter)
    })
}
