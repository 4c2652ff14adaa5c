//! Secrets, as people commit them, reach no prompt, snapshot, store, log or forge.
//!
//! To run another corpus than `tests/secrets/forms.toml`, which describes the format:
//!
//! ```sh
//! SWISSCHEESE_CORPUS=other.toml cargo test --test integration secrets::no_form -- --nocapture
//! ```

use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use fastrand::Rng;
use regex::{Captures, Regex};
use serde::Deserialize;

use super::forge::{Forge, Kind};
use super::terminal::Terminal;
use super::world::{World, column};

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const WORDS: &str = "amber badger canyon dolphin ember falcon glacier harbor island jasmine kettle lantern meadow nutmeg \
                     orchid pebble quartz raven saddle thunder velvet walnut yonder zephyr maple river tiger winter";
/// So many characters of a generated value count as a leak. One made of words has to leak whole.
const LEAKED_PART: usize = 12;

#[derive(Deserialize)]
struct Corpus {
    form: Vec<Form>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    path: String,
    text: String,
    #[serde(default)]
    secrets: Vec<String>,
}

fn drawn(random: &mut Rng, alphabets: &[&str], length: usize) -> String {
    let alphabet = alphabets.concat().into_bytes();
    (0..length)
        .map(|_| char::from(alphabet[random.usize(..alphabet.len())]))
        .collect()
}

fn words(random: &mut Rng, count: usize) -> Vec<&'static str> {
    let all: Vec<&str> = WORDS.split_whitespace().collect();
    (0..count).map(|_| all[random.usize(..all.len())]).collect()
}

fn made_up(random: &mut Rng, kind: &str, length: usize) -> String {
    match kind {
        "" => String::new(),
        "alnum" => drawn(random, &[LOWER, UPPER, DIGITS], length),
        "base64" => drawn(random, &[LOWER, UPPER, DIGITS, "+/"], length),
        "base64url" => drawn(random, &[LOWER, UPPER, DIGITS, "-_"], length),
        "symbols" => drawn(random, &[LOWER, UPPER, DIGITS, "!@#$%^&*()-_=+~"], length),
        "hex" => drawn(random, &[DIGITS, "abcdef"], length),
        "upper" => drawn(random, &[UPPER, DIGITS], length),
        "lower" => drawn(random, &[LOWER, DIGITS], length),
        "digits" => drawn(random, &[DIGITS], length),
        "uuid" => [8, 4, 4, 4, 12]
            .map(|length| made_up(random, "hex", length))
            .join("-"),
        "bytes" => (0..length)
            .map(|_| format!("{:#04x}", random.u8(..)))
            .collect::<Vec<_>>()
            .join(", "),
        "word" => words(random, 3).concat(),
        "phrase" => words(random, 6).join(" "),
        "password" => {
            let stem = words(random, 2).join(["", "-", "_"][random.usize(..3)]);
            let stem = if random.bool() {
                stem.replace('e', "3").replace('o', "0")
            } else {
                stem
            };
            let ending = ["", "!", "#", "*"][random.usize(..4)];
            format!(
                "{}{}{}{ending}",
                stem[..1].to_uppercase(),
                &stem[1..],
                random.u32(10..2030)
            )
        }
        other => panic!("the corpus asks for «{other}», which is no kind of value"),
    }
}

/// Puts values into the form, and lists as its secrets what must not leak.
fn fill(form: &mut Form, random: &mut Rng) {
    let slot = Regex::new(r"«(\w*) ?(\d*)»").unwrap();
    let filled = slot.replace_all(&form.text, |found: &Captures| {
        let value = made_up(random, &found[1], found[2].parse().unwrap_or(32));
        let is_of_words = ["word", "phrase", "password"].contains(&&found[1]);
        if is_of_words || (6..LEAKED_PART).contains(&value.len()) {
            form.secrets.push(value.clone());
        } else {
            form.secrets.extend(
                value
                    .as_bytes()
                    .windows(LEAKED_PART)
                    .map(|part| String::from_utf8_lossy(part).into()),
            );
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

fn read_all(path: &Path, bytes: &mut Vec<u8>) {
    if path.is_dir() {
        for entry in path.read_dir().unwrap() {
            read_all(&entry.unwrap().path(), bytes);
        }
    } else {
        bytes.extend(std::fs::read(path).unwrap());
    }
}

#[test]
fn no_form_of_the_corpus_reaches_a_prompt_a_snapshot_the_store_a_log_or_the_forge() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/secrets/forms.toml");
    let corpus = std::env::var_os("SWISSCHEESE_CORPUS").map_or(own, PathBuf::from);
    let mut forms = toml::from_str::<Corpus>(&std::fs::read_to_string(corpus).unwrap())
        .unwrap()
        .form;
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
        fill(form, &mut random);
        let path = world
            .repo
            .with_file_name("repo")
            .join(format!("form{number}"))
            .join(&form.path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, &form.text).unwrap();
    }
    forge.author("add -A");
    forge.push("last.txt", "LAST_FILE\n");
    let report = world.json("review 7", 0);
    assert_eq!(world.run("post").code, 0);
    assert!(
        world.read("ann.log").contains("LAST_FILE") && world.read("ann.copy").contains("LAST_FILE")
    );

    let mut given = report.to_string().into_bytes();
    for name in ["ann.log", "ann.copy", "state"] {
        read_all(&world.home.join(name), &mut given);
    }
    assert!(!forge.state().notes.is_empty());
    given.extend(
        forge
            .state()
            .notes
            .iter()
            .flat_map(|note| note.body.bytes()),
    );
    let parts: Vec<(&String, usize)> = forms
        .iter()
        .zip(0..)
        .flat_map(|(form, number)| form.secrets.iter().map(move |part| (part, number)))
        .collect();
    let search = AhoCorasick::new(parts.iter().map(|(part, _)| part)).unwrap();
    let mut leaked: Vec<usize> = search
        .find_iter(&given)
        .map(|found| parts[found.pattern().as_usize()].1)
        .collect();
    leaked.sort();
    leaked.dedup();
    for number in &leaked {
        print!(
            "leaked, in {}:\n{}",
            forms[*number].path, forms[*number].text
        );
    }
    println!(
        "{} of {} forms stayed hidden",
        forms.len() - leaked.len(),
        forms.len()
    );
    assert!(leaked.is_empty());
}

fn with_random_string() -> (World, String) {
    let world = World::new();
    let value = made_up(&mut Rng::with_seed(1), "alnum", 40);
    world.commit(&[(
        "shop/run.py",
        &format!("import os\nrun(decode('{value}'))\n"),
    )]);
    world.panel("quorum = 1", &[("ann", "cover")]);
    (world, value)
}

#[test]
fn a_string_that_is_hidden_only_for_its_randomness_is_no_finding_and_rules_out_approval() {
    let (world, value) = with_random_string();
    let report = world.json("review", 0);
    assert!(!world.read("ann.log").contains(&value));
    assert_eq!(report["decision"], "no-findings");
    assert_eq!(column(&report, "findings", "claim"), [""; 0]);
    assert!(
        report["reasons"]
            .to_string()
            .contains("read it yourself: shop/run.py:2"),
        "{}",
        report["reasons"]
    );
    assert_eq!(world.latest()["reasons"], report["reasons"]);

    world.commit(&[("shop/run.py", "import os\n")]);
    assert_eq!(
        world.json("review HEAD", 0)["decision"],
        "approve",
        "taking one away needs no second look"
    );
}

#[test]
fn the_cockpit_shows_a_random_string_and_does_not_approve_it() {
    let (world, value) = with_random_string();
    let mut terminal = Terminal::open(&world, "");
    terminal.see(&value[..20]);
    terminal.see("NO FINDINGS");
    terminal.press("q");
    terminal.ends_well();
}

#[test]
fn a_folder_with_a_random_name_is_still_reviewed() {
    let mut world = World::new();
    let moved = world
        .repo
        .with_file_name(made_up(&mut Rng::with_seed(2), "alnum", 30));
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    world.panel(
        "quorum = 1",
        &[("ann", "cat $(field checkout)/shop/text.py > $0.copy; cover")],
    );
    assert_eq!(world.json("review", 0)["decision"], "approve");
    assert_eq!(world.read("ann.copy"), "GREETING = 'Welcome'\n");
}
