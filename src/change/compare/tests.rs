//! Compares revisions in real repositories.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::*;
use crate::change::ChangedFileReader;
use crate::change::load::load_commits;
use crate::change::testing::{change_from, seeded};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, FileStatus, Hunk, LineKind, Place, Side};
use crate::redact::Redactor;

type Tree = BTreeMap<String, String>;

fn tree(files: &[(&str, &str)]) -> Tree {
    let owned = |(path, text): &(&str, &str)| ((*path).to_owned(), (*text).to_owned());
    files.iter().map(owned).collect()
}

struct Scene {
    _folder: tempfile::TempDir,
    writer: git2::Repository,
    repo: Repo,
    redactor: Redactor,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            writer: git2::Repository::init(folder.path()).unwrap(),
            repo: Repo::discover(folder.path()).unwrap(),
            redactor: Redactor::new(&[], []),
            _folder: folder,
        }
    }

    fn commit(&self, files: &Tree) -> String {
        let mut builder = self.writer.treebuilder(None).unwrap();
        for (path, text) in files {
            let blob = self.writer.blob(text.as_bytes()).unwrap();
            builder.insert(path, blob, 0o100_644).unwrap();
        }
        let tree = self.writer.find_tree(builder.write().unwrap()).unwrap();
        let time = git2::Time::new(0, 0);
        let author = git2::Signature::new("Dev", "dev@example.test", &time).unwrap();
        let id = self.writer.commit(None, &author, &author, "A", &tree, &[]);
        id.unwrap().to_string()
    }

    fn revision(&self, base: &Tree, head: &Tree) -> Version {
        let [base, head] = [base, head].map(|files| self.commit(files));
        let change = load_commits(&self.repo, &ChangeInfo::default(), &base, &head).unwrap();
        Version {
            fingerprints: fingerprints(&self.repo, &change, &self.redactor),
            ..version(change)
        }
    }

    fn stored(&self, revision: Version) -> Version {
        Version {
            change: self.redactor.change(&revision.change).unwrap().into_inner(),
            ..revision
        }
    }

    fn between(&self, earlier: &Version, later: &Version) -> Vec<ComparedFile> {
        between(Some(&self.repo), earlier, later, &self.redactor).unwrap()
    }
}

fn version(change: Change) -> Version {
    Version {
        change,
        name: "revision 1".into(),
        fingerprints: Fingerprints::new(),
    }
}

/// The added and removed lines, each with its marker.
fn edits(files: &[ComparedFile]) -> Vec<String> {
    let hunks = files.iter().flat_map(|file| &file.diff.hunks);
    hunks
        .flat_map(Hunk::lines)
        .filter(|line| line.kind != LineKind::Context)
        .map(|line| format!("{}{}", line.kind.marker(), line.text))
        .collect()
}

const FILES: usize = 3;
const SLOTS: usize = 4;

/// A file is a row of slots with fixed lines between them, so that two edits conflict exactly if
/// they are to the same slot. A slot holds one of a few variants, of none to three lines.
type Slots = [[u8; SLOTS]; FILES];
/// The variant that somebody has put into each slot, if they have touched it.
type Edits = [[Option<u8>; SLOTS]; FILES];

fn slot_lines(file: usize, slot: usize, variant: u8) -> Vec<String> {
    let line = |number| format!("file {file} slot {slot} variant {variant} line {number}");
    (0..variant % 4).map(line).collect()
}

fn edited(slots: &Slots, edits: &Edits) -> Slots {
    std::array::from_fn(|file| {
        std::array::from_fn(|slot| edits[file][slot].unwrap_or(slots[file][slot]))
    })
}

/// One revision: a base, and the author's edits on it.
#[derive(Clone, Debug)]
struct Round {
    base: Slots,
    edits: Edits,
    /// The variant of a file that the author adds, if they do.
    new_file: Option<u8>,
    /// Whether the base has renamed the first file.
    has_base_renamed: bool,
    /// Whether the author renames the last file.
    has_author_renamed: bool,
}

impl Round {
    fn tree(&self, is_head: bool) -> Tree {
        let slots = if is_head {
            edited(&self.base, &self.edits)
        } else {
            self.base
        };
        let mut files = Tree::new();
        for (file, variants) in slots.iter().enumerate() {
            let mut lines = Vec::new();
            for (slot, variant) in variants.iter().enumerate() {
                lines.extend(slot_lines(file, slot, *variant));
                // Enough stays the same for git to recognise a renamed file.
                let fixed = |line| format!("{file}.{slot}.{line} {}", "stays ".repeat(9));
                lines.extend((0..4).map(fixed));
            }
            let is_renamed = (file == 0 && self.has_base_renamed)
                || (file == FILES - 1 && is_head && self.has_author_renamed);
            let name = if is_renamed { "moved" } else { "file" };
            files.insert(format!("{name}{file}"), lines.join("\n") + "\n");
        }
        if is_head && let Some(variant) = self.new_file {
            files.insert(
                "new".into(),
                slot_lines(FILES, 0, variant).join("\n") + "\n",
            );
        }
        files
    }
}

fn rounds() -> impl Strategy<Value = (Round, Round)> {
    let edits = |share| {
        let slot = proptest::option::weighted(share, 0..8_u8);
        proptest::array::uniform3(proptest::array::uniform4(slot))
    };
    let new_file = || proptest::option::of(1..4_u8);
    let kept = proptest::array::uniform3(proptest::array::uniform4(prop::bool::weighted(0.7)));
    let first = (edits(0.9), edits(0.4), new_file(), any::<bool>());
    let rebase = proptest::option::weighted(0.8, (edits(0.3), any::<bool>()));
    let second = (rebase, kept, edits(0.15), new_file(), any::<bool>());
    (first, second).prop_map(|(first, (rebase, kept, mut edits, new_file, renames))| {
        let earlier = Round {
            base: edited(&Slots::default(), &first.0),
            edits: first.1,
            new_file: first.2,
            has_base_renamed: false,
            has_author_renamed: first.3,
        };
        for file in 0..FILES {
            for slot in 0..SLOTS {
                if kept[file][slot] {
                    edits[file][slot] = edits[file][slot].or(earlier.edits[file][slot]);
                }
            }
        }
        let (upstream, has_base_renamed) = rebase.unwrap_or_default();
        let later = Round {
            base: edited(&earlier.base, &upstream),
            edits,
            new_file,
            has_base_renamed,
            has_author_renamed: renames,
        };
        (earlier, later)
    })
}

/// The oracle. It works slot by slot, with no diff and no merge, and returns the lines that must
/// show as edits, and the number of conflicts.
fn expected_edits(earlier: &Round, later: &Round) -> (BTreeSet<String>, usize) {
    let earlier_head = edited(&earlier.base, &earlier.edits);
    let later_head = edited(&later.base, &later.edits);
    let mut old = BTreeSet::new();
    let mut new = BTreeSet::new();
    let mut conflicts = 0;
    for file in 0..FILES {
        for slot in 0..SLOTS {
            let lines = |slots: &Slots| slot_lines(file, slot, slots[file][slot]);
            let ancestor = lines(&earlier.base);
            let authors = lines(&earlier_head);
            let upstream = lines(&later.base);
            if authors == ancestor {
                old.extend(upstream);
            } else if upstream == ancestor || upstream == authors {
                old.extend(authors);
            } else {
                conflicts += 1;
                old.extend(authors.into_iter().chain(upstream));
            }
            new.extend(lines(&later_head));
        }
    }
    old.extend(slot_lines(FILES, 0, earlier.new_file.unwrap_or(0)));
    new.extend(slot_lines(FILES, 0, later.new_file.unwrap_or(0)));

    let removed = old.difference(&new).map(|line| format!("-{line}"));
    let added = new.difference(&old).map(|line| format!("+{line}"));
    (removed.chain(added).collect(), conflicts)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_diff_between_revisions_has_just_what_the_author_changed((earlier, later) in rounds()) {
        let scene = Scene::new();
        let head = later.tree(true);
        let files = scene.between(
            &scene.revision(&earlier.tree(false), &earlier.tree(true)),
            &scene.revision(&later.tree(false), &head),
        );

        let (markers, lines): (Vec<_>, Vec<_>) = edits(&files).into_iter().partition(|line| {
            ["-<<<<<<<", "-=======", "->>>>>>>"].iter().any(|marker| line.starts_with(marker))
        });
        let (expected, conflicts) = expected_edits(&earlier, &later);
        prop_assert_eq!(lines.len(), expected.len());
        prop_assert_eq!(BTreeSet::from_iter(lines), expected);
        prop_assert_eq!(markers.len(), 3 * conflicts);

        let renames = files.iter().filter(|file| file.diff.status == FileStatus::Renamed);
        let is_renamed = earlier.has_author_renamed != later.has_author_renamed;
        prop_assert_eq!(renames.count(), usize::from(is_renamed));
        let reader = ChangedFileReader::of(Some(&scene.repo));
        for file in &files {
            let text = file.read(&reader, Side::New).unwrap().text;
            prop_assert_eq!(&*text, head.get(&file.diff.path).map_or("", String::as_str));
        }
    }
}

#[test]
fn keeping_a_file_that_the_new_base_has_deleted_shows() {
    let scene = Scene::new();
    let edited = tree(&[("a", "one\ntwo\n")]);
    let files = scene.between(
        &scene.revision(&tree(&[("a", "one\n")]), &edited),
        &scene.revision(&tree(&[]), &edited),
    );

    assert_eq!(edits(&files), ["+one", "+two"]);
    assert_eq!(files[0].note, Some(FileNote::Conflict));
}

#[test]
fn a_hidden_secret_shows_as_an_edit_only_if_it_has_changed() {
    let scene = Scene::new();
    let secret = |end: &str| format!("password = \"hV3kq9ZpL2xWm8Rt{end}\"");
    let revision = |end: &str, last: &str| {
        let text = format!("{}\n{last}\n", secret(end));
        scene.revision(&tree(&[]), &tree(&[("a.py", &text)]))
    };
    let earlier = scene.stored(revision("A1", "x = 1"));

    let same = scene.between(&earlier, &revision("A1", "x = 2"));
    assert_eq!(edits(&same), ["-x = 1", "+x = 2"]);
    let changed = scene.between(&earlier, &scene.stored(revision("B2", "x = 1")));
    let hidden = "password = \"[REDACTED]\"";
    assert_eq!(
        edits(&changed),
        [format!("-{hidden}"), format!("+{hidden}")]
    );
}

#[test]
fn a_binary_file_shows_unless_it_is_known_to_be_the_same() {
    let scene = Scene::new();
    let revision = |bytes| scene.revision(&tree(&[]), &tree(&[("logo", bytes)]));
    let notes = |earlier: &Version, bytes| -> Vec<_> {
        let files = scene.between(earlier, &revision(bytes));
        files.iter().map(|file| file.note).collect()
    };
    let earlier = revision("\0one");

    assert_eq!(notes(&earlier, "\0one"), []);
    assert_eq!(notes(&earlier, "\0two"), [None]);
    assert_eq!(
        notes(&version(earlier.change), "\0one"),
        [Some(FileNote::MayHaveChanged)]
    );
}

#[test]
fn without_the_texts_whole_hunks_are_compared() {
    let same = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+1\n";
    let patch = |line: &str| version(change_from(&format!("{same}@@ -9 +9 @@\n-nine\n+{line}\n")));
    let files = between(None, &patch("9"), &patch("IX"), &Redactor::default()).unwrap();

    assert_eq!(edits(&files), ["-nine", "+IX", "-9", "+nine"]);
    assert_eq!(files[0].note, Some(FileNote::WholeHunks));
    assert_eq!(files[1].note, Some(FileNote::TakenBack));
}

#[test]
fn a_line_that_a_later_commit_rewrites_is_not_linked_to_the_change() {
    let scene = Scene::new();
    let base = tree(&[("a", "start\n")]);
    let first = scene.revision(&base, &tree(&[("a", "start\nkept\ndraft\n")]));
    let whole = scene.revision(&base, &tree(&[("a", "top\nstart\nkept\nfinal\n")]));
    let files = first.change.files.into_iter().map(ComparedFile::new);
    let linked = link_files(
        files.collect(),
        &whole.change,
        Some(&scene.repo),
        None,
        false,
    );
    let line = |number| Place::line("a".into(), Side::New, number);

    assert_eq!(linked[0].place_in_change(&line(2)), Some(line(3)));
    assert_eq!(linked[0].place_in_change(&line(3)), None);
    assert_eq!(linked[0].show(&line(3), true), Some((0, line(2))));
    assert_eq!(linked[0].show(&line(4), true), None);
    assert!(!linked[0].covers[0].is_complete);
}
