//! Findings are proved by a test that runs in the real sandbox, through `review` and `prove`.

use serde_json::{Value, json};

use crate::support::output::assert_contains;
use crate::support::world::{World, negative_total_finding};

const TEST: &str = "from shop.cart import total
if total(1, 5) < 0:
    print('DEFECT: the total is', total(1, 5))
    raise SystemExit(1)
";

/// It runs in the sandbox, so its whole script is its argument.
const REVIEWER: &str = r#"
import json, sys
request = json.load(sys.stdin)
finding, reproduction = json.loads(sys.argv[1])
if request["task"] == "review":
    if any("+    " + finding["quote"] in hunk["text"] for hunk in request["hunks"]):
        print(json.dumps(finding))
    hunks = [hunk["id"] for hunk in request["hunks"]]
    print(json.dumps({"type": "coverage", "hunks": hunks, "confidence": 0.9}))
for asked in request["findings"]:
    assert request["task"] == "prove"
    print(json.dumps({"type": "reproduction", "finding": asked["id"], **reproduction}))
"#;

/// A world with one reviewer, which reports the negative total and writes a test for it.
fn world_without_sandbox() -> World {
    let mut world = World::new();
    let path = format!("{}:/usr/bin:/bin", world.home.join("bin").display());
    world.set_env("PATH", &path);
    world.configure(&settings());
    world
}

fn settings() -> String {
    let reproduction = json!({
        "expects": "The total is never negative",
        "basis": "The shop would pay the customer",
        "files": {"repro_total.py": TEST},
        "command": ["python3", "repro_total.py"],
    });
    let given = json!([negative_total_finding(), reproduction]).to_string();
    let command = json!(["python3", "-c", REVIEWER, given]);
    format!(
        "[review]\nrules = false\ndebate = 'off'\n\
         [[reviewer]]\nname = 'ann'\nagent = 'command'\ntasks = ['prove']\ncommand = {command}\n"
    )
}

/// `None` if the machine has no sandbox.
fn world() -> Option<World> {
    let mut world = world_without_sandbox();
    world.env.retain(|(name, _)| name != "SWISSCHEESE_SANDBOX");
    if world.json("doctor", 0)["sandbox"]["fault"] != Value::Null {
        eprintln!("skipped: there is no sandbox");
        return None;
    }
    Some(world)
}

fn finding(world: &World, args: &str) -> Value {
    world.json(args, 0)["findings"][0].clone()
}

#[test]
fn a_test_that_was_kept_in_the_work_tree_still_decides_whether_it_is_fixed() {
    let Some(world) = world() else { return };
    assert_contains(&world.run("plan").stdout, "ann would write tests");
    let found = finding(&world, "review");
    assert_eq!(found["proof"]["outcome"], "reproduced", "{found:#}");

    let id = found["id"].as_str().unwrap();
    let kept = world.run(&format!("prove {id} --keep"));
    assert_eq!((kept.code, kept.stderr.contains("writing")), (0, false));
    assert_contains(&kept.stdout, "DEFECT: the total is -4");
    assert_contains(&kept.stdout, "To test later edits, review again");
    assert_contains(&kept.stdout, "Wrote repro_total.py");
    assert_eq!(world.git("status --porcelain").trim(), "?? repro_total.py");

    let cart = "def total(amount, discount):\n    return amount - min(amount, discount)\n";
    world.write(&[("shop/cart.py", cart)]);
    assert_eq!(finding(&world, "review")["fixed_by"], "tested");
}

#[test]
fn a_commit_by_someone_else_is_run_only_on_an_explicit_request() {
    let Some(world) = world() else { return };
    world.git("commit -q --amend --no-edit --author=Eve<eve@example.test>");
    assert_contains(&world.run("plan").stdout, "you have not agreed");
    let found = finding(&world, "review");
    assert_eq!(found["proof"], Value::Null);

    let refused = world.run(&format!("prove {}", found["id"].as_str().unwrap()));
    assert_eq!(refused.code, 2);
    assert_contains(&refused.stderr, "--agree");
    assert_eq!(
        finding(&world, "review --prove")["proof"]["outcome"],
        "reproduced"
    );

    let shown = world.run(&format!("prove {}", found["id"].as_str().unwrap()));
    assert_eq!(shown.code, 2);
    assert_contains(&shown.stdout, "from shop.cart import total");
    assert_contains(&shown.stderr, "the test was not run again");
}

#[test]
fn a_test_that_the_budget_had_no_room_for_is_written_once_it_is_raised() {
    let Some(world) = world() else { return };
    world.append_config("[budget]\nrun_tokens = 3000\n");
    let proof = &finding(&world, "review")["proof"];
    assert_contains(proof["detail"].as_str().unwrap(), "raise it");

    world.configure(&settings());
    let proof = &finding(&world, "review")["proof"];
    assert_eq!(proof["outcome"], "reproduced");
    assert_eq!(proof["basis"], "The shop would pay the customer");
    assert_eq!(proof["detail"], Value::Null);
}

#[test]
fn without_a_sandbox_no_test_is_paid_for() {
    let world = world_without_sandbox();
    world.append_config("[proof]\nmode = 'always'\n");
    let review = world.run("review");
    assert_eq!(review.code, 0);
    assert_eq!(review.stderr.matches("No finding was tested").count(), 1);
    assert!(
        !review.stderr.contains("writing a test"),
        "{}",
        review.stderr
    );
}
