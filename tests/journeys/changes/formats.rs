//! The schemas are true of what the program reads and writes, and its limits, completions and man
//! page work.

use serde_json::{Value, json};

use crate::support::world::{World, negative_total_finding, print_record};

/// One of the JSON schemas that the program prints.
struct Schema {
    compiled: boon::Schemas,
    index: boon::SchemaIndex,
}

impl Schema {
    fn load(world: &World, name: &str) -> Self {
        let source = world.json(&format!("schema {name}"), 0);
        let mut compiled = boon::Schemas::new();
        let mut compiler = boon::Compiler::new();
        compiler.add_resource("urn:schema", source).unwrap();
        let index = compiler.compile("urn:schema", &mut compiled).unwrap();
        Self { compiled, index }
    }

    fn validate(&self, value: &Value) -> Result<(), String> {
        self.compiled
            .validate(value, self.index)
            .map_err(|error| format!("{error:#}"))
    }
}

/// Runs a command that prints one JSON value to a line.
fn json_lines(world: &World, args: &str) -> Vec<Value> {
    let stdout = world.run(args).stdout;
    stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn what_is_printed_and_asked_fits_its_schema() {
    let world = World::new();
    let invalid_finding = print_record(&json!({"type": "finding"}));
    let ann = print_record(&negative_total_finding()) + &invalid_finding + "cover";
    world.configure_panel("", &[("ann", &ann), ("oli", "exit 1")]);

    world.run("review");
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);

    let mut events = json_lines(&world, "review --format jsonl");
    events.extend(json_lines(&world, "demo --format jsonl"));
    let report = world.latest_report();
    let id = report["findings"][0]["id"].as_str().unwrap();
    world.run(&format!("mark {id} accept"));
    let reports = vec![world.latest_report(), world.json("demo", 0)];

    for (name, values) in [
        ("report", reports),
        ("event", events),
        ("stats", vec![world.json("stats", 0)]),
        ("request", world.requests("ann")),
    ] {
        let schema = Schema::load(&world, name);

        assert!(!values.is_empty(), "{name}");
        assert!(schema.validate(&json!({})).is_err(), "{name}");

        for value in &values {
            schema.validate(value).unwrap();
        }
    }
}

#[test]
fn the_manuals_records_and_settings_fit_their_schemas() {
    let world = World::new();
    let record = Schema::load(&world, "record");
    let config = Schema::load(&world, "config");
    let repository = Schema::load(&world, "repository");

    let mut records_checked = 0;
    let mut settings_checked = 0;

    for page in ["reviewers", "debate", "budgets", "server", "pull-requests"] {
        let path = format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();

        for line in text.lines().filter(|line| line.starts_with("{\"type\"")) {
            record
                .validate(&serde_json::from_str(line).unwrap())
                .unwrap();
            records_checked += 1;
        }

        for rest in text.split("```toml\n").skip(1) {
            let block = rest.split("```").next().unwrap();
            let settings: Value = toml::from_str(block).unwrap();
            if repository.validate(&settings).is_err() {
                config.validate(&settings).unwrap();
            }
            settings_checked += 1;
        }
    }

    assert!(records_checked >= 3, "{records_checked}");
    assert!(settings_checked >= 4, "{settings_checked}");

    let page = include_str!("../../../docs/reviewers.md");
    let start = page.find("{\"protocol\"").unwrap();
    let mut values = serde_json::Deserializer::from_str(&page[start..]).into_iter();
    let request: Value = values.next().unwrap().unwrap();
    Schema::load(&world, "request").validate(&request).unwrap();

    assert!(config.validate(&json!({"review": {"qourum": 1}})).is_err());
    assert!(record.validate(&json!({"type": "finding"})).is_err());
}

#[test]
fn completions_and_the_man_page_know_every_command() {
    let world = World::new();
    for args in ["bash", "zsh", "fish", "--man"] {
        let text = world
            .run(&format!("completions {args}"))
            .stdout
            .to_lowercase();
        for word in ["escaped", "prune", "staged", "backlog"] {
            assert!(text.contains(word), "{args}: {word}");
        }
    }
}

#[test]
fn a_change_past_a_limit_is_refused_by_name() {
    let world = World::new();
    let files: String = (0..50_001)
        .map(|n| format!("diff --git a/{n} b/{n}\nold mode 100644\nnew mode 100755\n"))
        .collect();
    std::fs::write(world.home.join("patch"), files).unwrap();

    let stderr = world.run("review --patch ../home/patch").stderr;
    assert!(
        stderr.contains("the change has over 50000 files"),
        "{stderr}"
    );

    world.write(&[("long.txt", &"\n".repeat(2_000_001))]);
    let stderr = world.run("review").stderr;
    assert!(
        stderr.contains("the change has over 2000000 lines"),
        "{stderr}"
    );

    let ran = world.run("review -- shop");
    assert_eq!(ran.code, 0);
}
