//! The schemas are true of what the program reads and writes, and its limits, completions and man
//! page work.

use serde_json::{Value, json};

use super::world::{World, negative, says};

/// Checks values against the schema of that name.
fn validator(world: &World, name: &str) -> impl Fn(&Value) -> Result<(), String> + use<> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler
        .add_resource("urn:schema", world.json(&format!("schema {name}"), 0))
        .unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |value| {
        schemas
            .validate(value, index)
            .map_err(|error| format!("{error:#}"))
    }
}

#[test]
fn what_is_printed_and_asked_fits_its_schema() {
    let world = World::new();
    world.panel(
        "",
        &[
            (
                "ann",
                &(says(&negative()) + &says(&json!({"type": "finding"})) + "cover"),
            ),
            ("oli", "exit 1"),
        ],
    );
    world.run("review");
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    let lines = |args| {
        world
            .run(args)
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>()
    };
    let events = [lines("review --format jsonl"), lines("demo --format jsonl")].concat();
    world.run(&format!(
        "mark {} accept",
        world.latest()["findings"][0]["id"].as_str().unwrap()
    ));
    let reports = vec![world.latest(), world.json("demo", 0)];
    for (name, values) in [
        ("report", reports),
        ("event", events),
        ("stats", vec![world.json("stats", 0)]),
        ("request", world.requests("ann")),
    ] {
        let check = validator(&world, name);
        assert!(!values.is_empty() && check(&json!({})).is_err(), "{name}");
        values.iter().for_each(|value| check(value).unwrap());
    }
}

#[test]
fn the_manuals_records_and_settings_fit_their_schemas() {
    let (world, mut checked) = (World::new(), [0, 0]);
    let [record, config, repository] =
        ["record", "config", "repository"].map(|name| validator(&world, name));
    for page in ["reviewers", "debate", "budgets", "server", "pull-requests"] {
        let text =
            std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        for line in text.lines().filter(|line| line.starts_with("{\"type\"")) {
            checked[0] += record(&serde_json::from_str(line).unwrap())
                .map(|()| 1)
                .unwrap();
        }
        for block in text
            .split("```toml\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next())
        {
            let settings: Value = toml::from_str(block).unwrap();
            checked[1] += repository(&settings)
                .or_else(|_| config(&settings))
                .map(|()| 1)
                .unwrap();
        }
    }
    let page = include_str!("../../docs/reviewers.md");
    let mut request =
        serde_json::Deserializer::from_str(&page[page.find("{\"protocol\"").unwrap()..])
            .into_iter();
    validator(&world, "request")(&request.next().unwrap().unwrap()).unwrap();
    assert!(checked[0] >= 3 && checked[1] >= 4, "{checked:?}");
    assert!(
        config(&json!({"review": {"qourum": 1}})).is_err()
            && record(&json!({"type": "finding"})).is_err()
    );
}

#[test]
fn completions_and_the_man_page_know_every_command() {
    let world = World::new();
    for args in ["bash", "zsh", "fish", "--man"] {
        let text = world
            .run(&format!("completions {args}"))
            .stdout
            .to_lowercase();
        assert!(
            ["escaped", "prune", "staged", "backlog"]
                .iter()
                .all(|word| text.contains(word)),
            "{args}"
        );
    }
}

#[test]
fn a_change_past_a_limit_is_refused_by_name() {
    let world = World::new();
    let files: String = (0..50_001)
        .map(|n| format!("diff --git a/{n} b/{n}\nold mode 100644\nnew mode 100755\n"))
        .collect();
    std::fs::write(world.home.join("patch"), files).unwrap();
    assert!(
        world
            .run("review --patch ../home/patch")
            .stderr
            .contains("the change has over 50000 files")
    );
    world.write(&[("long.txt", &"\n".repeat(2_000_001))]);
    assert!(
        world
            .run("review")
            .stderr
            .contains("the change has over 2000000 lines")
    );
    assert_eq!(world.run("review -- shop").code, 0);
}
