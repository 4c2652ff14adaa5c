//! Loading packs, and the quality of the shipped ones.

use serde::Deserialize;

use super::*;

fn load(files: &[(&str, &str)]) -> Packs {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Packs::load(folder.path(), Vec::new())
}

#[test]
fn every_shipped_pack_is_valid_and_complete() {
    let on_disk = PackFolder::all_in(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("packs"),
        Provenance::User,
    );
    let packs = Packs::from_folders(on_disk);
    assert_eq!((packs.all().count(), &packs.broken[..]), (12, &[][..]));
    for pack in packs.all() {
        let checks = pack
            .body
            .lines()
            .filter(|line| line.starts_with(|c: char| c.is_ascii_digit()))
            .count();
        assert!(
            checks >= 8 && pack.examples.len() >= 3 && pack.false_positives.len() >= 5,
            "{}",
            pack.id
        );
    }
}

#[test]
fn the_shipped_packs_share_one_scale_of_severity() {
    let packs = Packs::shipped();
    let scale = &packs.get(Pack::DEFAULT).unwrap().severity_ladder;
    assert_eq!(scale.len(), 4);
    for pack in packs.all() {
        assert_eq!(&pack.severity_ladder, scale, "{}", pack.id);
    }
}

#[test]
fn each_shipped_false_positive_mutes_its_fixture_and_spares_the_near_misses() {
    #[derive(Deserialize)]
    struct Case {
        muted: Option<String>,
        path: String,
        code: String,
        claim: String,
    }
    for pack in Packs::shipped().all() {
        let text = std::fs::read_to_string(format!(
            "{}/tests/packs/{}.toml",
            env!("CARGO_MANIFEST_DIR"),
            pack.id
        ));
        let cases: BTreeMap<String, Vec<Case>> = toml::from_str(&text.unwrap()).unwrap();
        for Case {
            muted,
            path,
            code,
            claim,
        } in &cases["case"]
        {
            let found = pack
                .false_positives
                .iter()
                .find(|known| known.matches(path, claim, code.trim_end()));
            assert_eq!(
                found.map(|known| &known.id),
                muted.as_ref(),
                "{}: {claim}",
                pack.id
            );
        }
        let has_fixture = |id: &String| {
            cases["case"]
                .iter()
                .any(|case| case.muted.as_ref() == Some(id))
        };
        assert!(
            pack.false_positives
                .iter()
                .all(|known| has_fixture(&known.id)),
            "{}",
            pack.id
        );
    }
}

#[test]
fn a_broken_pack_is_named_with_file_and_line_and_stops_no_other() {
    let cases = [
        (
            "PACK.md",
            "\n---\nname: A\ncatgories: [a]\n---\nBody",
            "PACK.md:4: unknown key `catgories`",
        ),
        (
            "PACK.md",
            "---\nname: A\napplies_to: [pyhton]\n---\nBody",
            "PACK.md:3: `pyhton` is not a known language",
        ),
        (
            "PACK.md",
            "---\napplies_to: [Pyhton]\n---\nBody",
            "`Pyhton` is not a known language",
        ),
        (
            "PACK.md",
            "---\napplies_to: ['!docs/']\n---\nBody",
            "cannot exclude files",
        ),
        (
            "PACK.md",
            "# A\n---\nname: A\ncategories: [a]\n---\nBody",
            "PACK.md:2: this front matter",
        ),
        (
            "PACK.md",
            "+++\ncategories = ['a']\n+++\nBody",
            "PACK.md:1: this front matter",
        ),
        (
            "PACK.md",
            "---\nname: A\nBody",
            "PACK.md:1: the front matter has no end",
        ),
        (
            "PACK.md",
            "---\ncategories: []\n---\nBody",
            "PACK.md:2: `categories` must",
        ),
        (
            "PACK.md",
            "---\nname: A\n---\n",
            "PACK.md:3: the pack has no instructions",
        ),
        (
            "PACK.md",
            "Body\n\nSee [this](gone.md).",
            "PACK.md:3: it links to gone.md",
        ),
        (
            "examples.toml",
            "[[example]]\nseverity = 'big'",
            "examples.toml:2: unknown value `big`",
        ),
        (
            "false-positives.toml",
            "\n[[false_positive]]\nid = 'a'\ntext = 'b'\nclaim = '('",
            "false-positives.toml:2: `(`",
        ),
        (
            "false-positives.toml",
            "[[false_positive]]\nid = 'a'\ntext = 'b'\nclaim = 'x|'",
            "matches every finding",
        ),
        (
            "rules.toml",
            "\n\n[[rule]]\nid = 'a'\nseverity = 'nit'\ncategory = 'style'\n\
             claim = 'c'\nevidence = 'e'\ncheck = [{pattern = '['}]",
            "rules.toml:3: `[`",
        ),
    ];
    for (file, text, expected) in cases {
        let packs = load(&[
            ("bad/PACK.md", "Body"),
            (&format!("bad/{file}"), text),
            ("good/PACK.md", "Body"),
        ]);
        let cause = packs.get("bad").unwrap_err().cause;
        assert!(
            cause.contains(expected) && packs.get("good").is_ok(),
            "{cause}"
        );
    }
}

#[test]
fn a_pack_in_place_of_a_shipped_one_keeps_its_rules_and_a_broken_one_gives_way() {
    let packs = load(&[("security/PACK.md", "Mine"), ("general/PACK.md", "---\n")]);
    assert_eq!(
        (&*packs.get("security").unwrap().body, packs.rules().len()),
        ("Mine", Packs::shipped().rules().len())
    );
    assert_eq!(
        packs.get("general").unwrap().provenance,
        Provenance::Shipped
    );
    assert!(
        packs
            .warnings()
            .next()
            .unwrap()
            .contains("so the shipped one is used")
    );
}

#[test]
fn a_rule_takes_the_place_of_one_in_its_own_pack_only() {
    let shipped = Packs::shipped();
    let (rule, _) = &shipped.rules()[0];
    let text = format!(
        "[[rule]]\nid = '{}'\nseverity = 'nit'\ncategory = 'style'\nclaim = 'c'\nevidence = 'e'",
        rule.id
    );
    let gained = |id: &str| {
        let packs = load(&[
            (&format!("{id}/PACK.md"), "Body"),
            (&format!("{id}/rules.toml"), &text),
        ]);
        packs.rules().len() - shipped.rules().len()
    };
    assert_eq!([gained(&rule.pack), gained("other")], [0, 1]);
}

#[test]
fn front_matter_limits_files_and_tools_and_linked_files_are_read() {
    let text = "---\napplies_to: [Python, './db/']\ntool_allowlist: [Read, Bash]\n---\n\
                See `money.md`, `main.py` and @../a/PACK.md.";
    let pack = load(&[("a/PACK.md", text), ("a/money.md", "Cents.\n")])
        .get("a")
        .unwrap();
    assert_eq!(
        ["x/a.py", "db/a.sql", "a.rs"].map(|path| pack.applies_to.matches(path)),
        [true, true, false]
    );
    assert_eq!(
        (&pack.withheld_tools[..], pack.notes.len()),
        (&[Tool::Grep, Tool::Glob][..], 1)
    );
    assert_eq!(pack.linked_files, [("money.md".into(), "Cents.".into())]);
}
