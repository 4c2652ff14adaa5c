//! Secrets, as people commit them, reach no prompt, snapshot, store, log or forge.
//!
//! To run another corpus than `tests/secrets/forms.toml`, which describes the format:
//!
//! ```sh
//! SWISSCHEESE_CORPUS=other.toml cargo test --test journeys secrets::no_form -- --nocapture
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use fastrand::Rng;
use regex::{Captures, Regex};
use serde::Deserialize;

use crate::support::forge::{Forge, Kind};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column};

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const WORDS: &str = "amber badger canyon dolphin ember falcon glacier harbor island jasmine \
                     kettle lantern meadow nutmeg orchid pebble quartz raven saddle thunder \
                     velvet walnut yonder zephyr maple river tiger winter";
/// So many characters of a generated value count as a leak. One made of words has to leak whole.
const LEAKED_PART: usize = 12;

#[derive(Deserialize)]
struct Corpus {
    form: Vec<Form>,
}

/// One way in which people commit a secret: a file, with placeholders for random values.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    path: String,
    text: String,
    #[serde(default)]
    secrets: Vec<String>,
}

/// A random string of `length` characters from the output alphabets.
fn random_string(random: &mut Rng, alphabets: &[&str], length: usize) -> String {
    let alphabet = alphabets.concat().into_bytes();
    (0..length)
        .map(|_| char::from(alphabet[random.usize(..alphabet.len())]))
        .collect()
}

/// Picks `count` of [`WORDS`] at random.
fn random_words(random: &mut Rng, count: usize) -> Vec<&'static str> {
    let all: Vec<&str> = WORDS.split_whitespace().collect();
    (0..count).map(|_| all[random.usize(..all.len())]).collect()
}

/// A random value of a kind that the corpus can ask for.
fn random_value(random: &mut Rng, kind: &str, length: usize) -> String {
    match kind {
        "" => String::new(),
        "alnum" => random_string(random, &[LOWER, UPPER, DIGITS], length),
        "base64" => random_string(random, &[LOWER, UPPER, DIGITS, "+/"], length),
        "base64url" => random_string(random, &[LOWER, UPPER, DIGITS, "-_"], length),
        "symbols" => random_string(random, &[LOWER, UPPER, DIGITS, "!@#$%^&*()-_=+~"], length),
        "hex" => random_string(random, &[DIGITS, "abcdef"], length),
        "upper" => random_string(random, &[UPPER, DIGITS], length),
        "lower" => random_string(random, &[LOWER, DIGITS], length),
        "digits" => random_string(random, &[DIGITS], length),
        "uuid" => [8, 4, 4, 4, 12]
            .map(|length| random_value(random, "hex", length))
            .join("-"),
        "bytes" => (0..length)
            .map(|_| format!("{:#04x}", random.u8(..)))
            .collect::<Vec<_>>()
            .join(", "),
        "word" => random_words(random, 3).concat(),
        "phrase" => random_words(random, 6).join(" "),
        "password" => random_password(random),
        other => panic!("the corpus asks for «{other}», which is no kind of value"),
    }
}

/// A password as a person makes one up: two words, a number and perhaps a symbol.
fn random_password(random: &mut Rng) -> String {
    let words = random_words(random, 2);
    let separator = ["", "-", "_"][random.usize(..3)];
    let mut stem = words.join(separator);
    if random.bool() {
        stem = stem.replace('e', "3").replace('o', "0");
    }

    let ending = ["", "!", "#", "*"][random.usize(..4)];
    let number = random.u32(10..2030);
    let (initial, rest) = stem.split_at(1);
    format!("{}{rest}{number}{ending}", initial.to_uppercase())
}

/// Puts values into the form, and lists as its secrets what must not leak.
fn fill_placeholders(form: &mut Form, random: &mut Rng) {
    let slot = Regex::new(r"«(\w*) ?(\d*)»").unwrap();
    let filled = slot.replace_all(&form.text, |found: &Captures| {
        let value = random_value(random, &found[1], found[2].parse().unwrap_or(32));
        let is_of_words = ["word", "phrase", "password"].contains(&&found[1]);
        if is_of_words || (6..LEAKED_PART).contains(&value.len()) {
            form.secrets.push(value.clone());
        } else {
            for part in value.as_bytes().windows(LEAKED_PART) {
                form.secrets.push(String::from_utf8_lossy(part).into());
            }
        }
        value
    });
    form.text = format!("{}\n", filled.trim_end());
    assert!(
        !form.secrets.is_empty(),
        "this form has no secret: {}",
        form.text
    );
}

/// Appends the content of a file, or of every file under a folder, to `bytes`.
fn read_all(path: &Path, bytes: &mut Vec<u8>) {
    if path.is_dir() {
        for entry in path.read_dir().unwrap() {
            read_all(&entry.unwrap().path(), bytes);
        }
    } else {
        bytes.extend(std::fs::read(path).unwrap());
    }
}

/// The forms of the corpus that `SWISSCHEESE_CORPUS` names, or else of our own.
fn load_corpus() -> Vec<Form> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/secrets/forms.toml");
    let path = std::env::var_os("SWISSCHEESE_CORPUS").map_or(own, PathBuf::from);
    let text = std::fs::read_to_string(path).unwrap();
    let corpus: Corpus = toml::from_str(&text).unwrap();
    corpus.form
}

/// The indexes of the forms that have a secret in `output`.
fn leaked_forms(forms: &[Form], output: &[u8]) -> BTreeSet<usize> {
    let mut secrets = Vec::new();
    let mut form_of_secret = Vec::new();
    for (index, form) in forms.iter().enumerate() {
        for secret in &form.secrets {
            secrets.push(secret);
            form_of_secret.push(index);
        }
    }

    let search = AhoCorasick::new(secrets).unwrap();
    search
        .find_iter(output)
        .map(|found| form_of_secret[found.pattern().as_usize()])
        .collect()
}

#[test]
fn no_form_of_the_corpus_reaches_a_prompt_a_snapshot_the_store_a_log_or_the_forge() {
    let mut forms = load_corpus();
    let seed = std::env::var("SWISSCHEESE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);

    // The reviewer keeps its request and its snapshot, and writes the snapshot to its log as well.
    let forge = Forge::new(
        Kind::GitHub,
        "find $(field checkout) -type f -exec cat {} + > $0.copy; cat $0.copy >&2; cover",
    );
    let world = &forge.world;
    world.edit("state/config.toml", "rules = false", "rules = true");

    for (number, form) in forms.iter_mut().enumerate() {
        fill_placeholders(form, &mut random);
        let path = world
            .repo
            .with_file_name("repo")
            .join(format!("form{number}"))
            .join(&form.path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, &form.text).unwrap();
    }

    forge.author_git("add -A");
    forge.push("last.txt", "LAST_FILE\n");

    let report = world.json("review 7", 0);
    let ran = world.run("post");
    assert_eq!(ran.code, 0);
    assert!(world.read("ann.log").contains("LAST_FILE"));
    assert!(world.read("ann.copy").contains("LAST_FILE"));

    let mut output = report.to_string().into_bytes();
    for name in ["ann.log", "ann.copy", "state"] {
        read_all(&world.home.join(name), &mut output);
    }
    assert!(!forge.state().notes.is_empty());

    for note in &forge.state().notes {
        output.extend(note.body.bytes());
    }

    let leaked = leaked_forms(&forms, &output);
    for &index in &leaked {
        let form = &forms[index];
        print!("leaked, in {}:\n{}", form.path, form.text);
    }
    println!(
        "{} of {} forms stayed hidden",
        forms.len() - leaked.len(),
        forms.len()
    );
    assert!(leaked.is_empty());
}

/// A change that adds a random string which matches no known form of secret, and that string.
fn with_random_string() -> (World, String) {
    let world = World::new();
    let value = random_value(&mut Rng::with_seed(1), "alnum", 40);
    world.commit(&[(
        "shop/run.py",
        &format!("import os\nrun(decode('{value}'))\n"),
    )]);
    world.configure_panel("quorum = 1", &[("ann", "cover")]);
    (world, value)
}

#[test]
fn a_string_hidden_only_for_its_randomness_is_no_finding_and_rules_out_approval() {
    let (world, value) = with_random_string();

    let report = world.json("review", 0);
    assert!(!world.read("ann.log").contains(&value));
    assert_eq!(report["decision"], "no-findings");
    assert_eq!(column(&report, "findings", "claim"), [""; 0]);
    let reasons = report["reasons"].to_string();
    assert!(
        reasons.contains("read it yourself: shop/run.py:2"),
        "{reasons}"
    );
    assert_eq!(world.latest_report()["reasons"], report["reasons"]);

    world.commit(&[("shop/run.py", "import os\n")]);
    let report = world.json("review HEAD", 0);
    assert_eq!(
        report["decision"], "approve",
        "taking one away needs no second look"
    );
}

#[test]
fn the_cockpit_shows_a_random_string_and_does_not_approve_it() {
    let (world, value) = with_random_string();

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text(&value[..20]);
    terminal.wait_for_text("NO FINDINGS");

    terminal.press("q");
    terminal.expect_clean_exit();
}

#[test]
fn a_folder_with_a_random_name_is_still_reviewed() {
    let mut world = World::new();
    let moved = world
        .repo
        .with_file_name(random_value(&mut Rng::with_seed(2), "alnum", 30));
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    world.configure_panel(
        "quorum = 1",
        &[("ann", "cat $(field checkout)/shop/text.py > $0.copy; cover")],
    );

    let report = world.json("review", 0);

    assert_eq!(report["decision"], "approve");
    assert_eq!(world.read("ann.copy"), "GREETING = 'Welcome'\n");
}
