//! A reviewer that reports given lines, and answers with a given reproduction for each.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::world::World;

/// It runs in the sandbox, so all that it knows is in its argument.
const REVIEWER: &str = r#"
import json, sys
request, cases = json.load(sys.stdin), json.loads(sys.argv[1])
if request["task"] == "review":
    for finding, _ in cases:
        if any(finding["quote"] in hunk["text"] for hunk in request["hunks"]):
            print(json.dumps(finding))
    hunks = [hunk["id"] for hunk in request["hunks"]]
    print(json.dumps({"type": "coverage", "hunks": hunks, "confidence": 0.9}))
if request["task"] == "fix":
    for path, old, new in [("cart", "amount - discount", "max(0, amount - discount)"),
                           ("text", "Welcome", "Hi")]:
        path = f"{request['checkout']}/shop/{path}.py"
        text = open(path).read()
        open(path, "w").write(text.replace(old, new))
for asked in request.get("findings", []):
    if request["task"] == "recheck":
        print(json.dumps({"type": "recheck", "finding": asked["id"], "outcome": "still-present"}))
    for finding, reproduction in cases:
        if request["task"] == "prove" and finding["path"] == asked["path"]:
            print(json.dumps({"type": "reproduction", "finding": asked["id"], **reproduction}))
"#;

/// Shows the defect in `shop/cart.py` of a new world.
pub const SHOWS_NEGATIVE_TOTAL: &str = "from shop.cart import total
if total(1, 5) < 0:
    print('DEFECT: the total is', total(1, 5))
    raise SystemExit(1)
";

pub const MECHANISMS: &[&str] = if cfg!(target_os = "macos") {
    &["seatbelt"]
} else {
    &["bubblewrap", "landlock"]
};

/// A finding about the line of `path` that has `quote`, with its reproduction.
pub struct Case<'a> {
    pub path: &'a str,
    pub quote: &'a str,
    pub suggestion: Option<&'a str>,
    pub files: &'a [(&'a str, &'a str)],
    pub command: &'a [&'a str],
}

impl Case<'_> {
    pub fn negative_total<'a>(files: &'a [(&'a str, &'a str)]) -> Case<'a> {
        Case {
            path: "shop/cart.py",
            quote: "return amount - discount",
            suggestion: None,
            files,
            command: &["python3", "repro.py"],
        }
    }
}

fn skip(what: &str) {
    let is_required = std::env::var_os("SWISSCHEESE_REQUIRE_TOOLCHAINS").is_some();
    assert!(!is_required, "this machine lacks {what}");
    eprintln!("skipped: this machine lacks {what}");
}

/// The mechanisms that work on this machine. They are tried once, for all tests.
pub fn working_mechanisms() -> &'static [&'static str] {
    static WORKING: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let mut world = World::new();
        world.set_env(
            "PATH",
            &format!("{}/bin:/usr/bin:/bin", world.home.display()),
        );
        let mut working = Vec::new();
        for mechanism in MECHANISMS {
            world.set_env("SWISSCHEESE_SANDBOX", mechanism);
            if world.json("doctor", 0)["sandbox"]["fault"] == Value::Null {
                working.push(*mechanism);
            }
        }
        working
    });
    &WORKING
}

/// A world that has `programs` of this machine on its PATH, if the machine has them.
pub fn world_with(programs: &[&str]) -> Option<World> {
    let mut world = World::new();
    world.env.retain(|(name, _)| name != "SWISSCHEESE_SANDBOX");
    let mut folders = vec![world.home.join("bin"), "/usr/bin".into(), "/bin".into()];
    for program in programs {
        let own_path = std::env::var_os("PATH").unwrap();
        let mut own_folders = std::env::split_paths(&own_path);
        let Some(folder) = own_folders.find(|folder| folder.join(program).is_file()) else {
            skip(program);
            return None;
        };
        folders.push(folder);
    }
    let path = std::env::join_paths(folders).unwrap();
    world.set_env("PATH", path.to_str().unwrap());
    for (name, default) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        let default = std::env::home_dir().unwrap().join(default);
        let folder = std::env::var_os(name).map_or(default, PathBuf::from);
        world.set_env(name, folder.to_str().unwrap());
    }
    if working_mechanisms().is_empty() {
        skip("a sandbox");
        return None;
    }
    Some(world)
}

/// Makes `base` the state of `main`, and checks out a branch on which `head` follows.
pub fn branch(world: &World, base: &[(&str, &str)], head: &[(&str, &str)]) {
    world.git("checkout -q main");
    world.commit(base);
    world.git("checkout -qB feature");
    world.commit(head);
}

pub fn configure(world: &World, cases: &[Case], settings: &str) {
    let mut records = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let text = std::fs::read_to_string(world.repo.join(case.path)).unwrap();
        let line = text.lines().position(|line| line.contains(case.quote));
        let claims = ["The total is wrong", "Nobody gets greeted politely"];
        let finding = json!({
            "type": "finding",
            "severity": "warning",
            "category": "correctness",
            "path": case.path,
            "line_start": line.unwrap() + 1,
            "quote": case.quote,
            "claim": claims[number],
            "evidence": claims[number],
            "suggestion": case.suggestion,
        });
        let files = case.files.iter();
        let files: Value = files.map(|(path, text)| (*path, *text)).collect();
        records.push(json!([finding, {"files": files, "command": case.command}]));
    }
    let command = json!(["python3", "-Sc", REVIEWER, json!(records).to_string()]);
    world.configure(&format!(
        "[review]\nrules = false\ndebate = 'off'\n{settings}\n\
         [[reviewer]]\nname = 'ann'\nagent = 'command'\ntasks = ['prove', 'fix']\n\
         command = {command}\n"
    ));
}

/// Reviews the commits of the branch.
pub fn report(world: &World) -> Value {
    report_of(world, "main..feature")
}

pub fn report_of(world: &World, target: &str) -> Value {
    let ran = world.run(&format!("review --format json {target}"));
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr))
}

pub fn proof_of(world: &World, case: Case, settings: &str) -> Value {
    configure(world, &[case], settings);
    report(world)["findings"][0]["proof"].clone()
}

/// Calls `check` with the finding's proof under each mechanism that this machine has.
pub fn under_each_mechanism(world: &mut World, mut check: impl FnMut(&World, &Value)) {
    for mechanism in MECHANISMS {
        world.set_env("SWISSCHEESE_SANDBOX", mechanism);
        if !working_mechanisms().contains(mechanism) {
            skip(mechanism);
            continue;
        }
        // Without the store, the finding is new again. The saved builds stay.
        for entry in world.home.join("state").read_dir().unwrap() {
            let entry = entry.unwrap();
            if entry
                .file_name()
                .to_str()
                .unwrap()
                .starts_with("swisscheese.db")
            {
                std::fs::remove_file(entry.path()).unwrap();
            }
        }
        eprintln!("under {mechanism}");
        check(world, &report(world)["findings"][0]["proof"]);
    }
}

#[track_caller]
pub fn assert_inconclusive(proof: &Value, reason: &str) {
    let detail = proof["detail"].as_str().unwrap_or_default();
    assert!(
        proof["outcome"] == "inconclusive" && detail.contains(reason),
        "{proof:#}"
    );
}
