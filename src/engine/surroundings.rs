//! What the rest of a change does to the meaning of each hunk: the symbols and imports that it alters and the hunk names,
//! and the other edits in the hunk's own function.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::contract::{Change, Context, FileDiff, Hunk, HunkId, LineKind, Symbol};
use crate::syntax::Grammar;

#[derive(Default)]
pub struct Surroundings {
    digests: HashMap<HunkId, String>,
    /// The names of the definitions that each hunk edits.
    pub homes: HashMap<HunkId, BTreeSet<(Option<String>, String)>>,
}

impl Surroundings {
    pub fn new(change: &Change, context: &Context) -> Self {
        let (mut named, mut own) = (HashMap::<&str, Vec<&Symbol>>::new(), HashMap::<HunkId, Vec<&Symbol>>::new());
        for symbol in &context.symbols {
            named.entry(symbol.name.trim_end_matches(['?', '!', '='])).or_default().push(symbol);
            // A file that has got another name has no digest, and its own hunks do not mind.
            symbol
                .hunks
                .iter()
                .filter(|_| !symbol.digest.is_empty())
                .for_each(|hunk| own.entry(*hunk).or_default().push(symbol));
        }
        let mut all = Self::default();
        for file in change.reviewable() {
            let imports = imports(file);
            for hunk in &file.hunks {
                let (words, own) = (BTreeSet::from_iter(words(&hunk.body)), own.remove(&hunk.id).unwrap_or_default());
                let used = words.iter().filter_map(|word| named.get(word)).flatten();
                let used =
                    used.filter(|symbol| !symbol.hunks.contains(&hunk.id) && kin(&symbol.path) == kin(&file.path));
                let shared = own.iter().filter(|symbol| symbol.hunks.len() > 1);
                let symbols: BTreeSet<_> = used.chain(shared).map(|symbol| (&symbol.name, &symbol.digest)).collect();
                let imported: Vec<_> = imports.iter().filter(|((name, _), _)| words.contains(name)).collect();
                all.digests.insert(hunk.id, format!("{:.16x}", Sha256::digest(format!("{symbols:?}{imported:?}"))));
                all.homes
                    .insert(hunk.id, own.iter().map(|symbol| (symbol.owner.clone(), symbol.name.clone())).collect());
            }
        }
        all
    }

    /// None for hunks that no model gets.
    pub fn of(&self, hunks: &[HunkId]) -> Option<String> {
        hunks.iter().map(|hunk| self.digests.get(hunk).map(String::as_str)).collect()
    }
}

/// Each name that the file comes to import or ceases to, with where from, and which of the two.
fn imports(file: &FileDiff) -> BTreeMap<(&str, String), i32> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*(?:(?:pub )?use |import |from \S+ import |using |#include|require\b|(?:\w+ )?"[\w./-]+"\s*$)|= require\("#)
            .expect("the pattern is valid")
    });
    const KEYWORDS: [&str; 9] = ["pub", "use", "import", "from", "as", "self", "crate", "const", "type"];
    let mut imports = BTreeMap::new();
    for line in file
        .hunks
        .iter()
        .flat_map(Hunk::lines)
        .filter(|line| line.kind != LineKind::Context && IMPORT.is_match(line.text))
    {
        let source = match line.text.split_once('{').zip(line.text.rsplit_once('}')) {
            Some(((before, _), (_, after))) => format!("{before}{after}"),
            None => line.text.split(" import ").next().unwrap_or_default().to_owned(),
        };
        for name in words(line.text).filter(|word| !KEYWORDS.contains(word)) {
            *imports.entry((name, source.clone())).or_default() += if line.kind == LineKind::Added { 1 } else { -1 };
        }
    }
    imports.retain(|_, balance| *balance != 0);
    imports
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).filter(|word| !word.is_empty())
}

pub fn extension(path: &str) -> &str {
    path.rsplit(['.', '/']).next().unwrap_or_default()
}

fn kin(path: &str) -> &str {
    Grammar::of(path).map_or(extension(path), |grammar| grammar.kin)
}
