//! Posting a finding together with the test that reproduces it.

use serde_json::Value;

use crate::support::forge::{Kind, on_both_forges};
use crate::support::output::assert_contains;
use crate::support::prover::add_prover;
use crate::support::world::{column, negative_total_finding, print_record};

#[test]
fn a_later_test_posts_nothing_twice_and_goes_folded_with_a_new_comment() {
    let script = print_record(&negative_total_finding()) + "cover";
    on_both_forges(&script, |forge| {
        add_prover(forge);
        let id = column(&forge.world.json("review 7", 0), "findings", "id").remove(0);
        forge.world.run("post");
        let world = &mut forge.world;
        world.edit("state/config.toml", "sandbox = 'off'", "");
        world.env.retain(|(name, _)| name != "SWISSCHEESE_SANDBOX");
        world.set_env("PATH", "/usr/bin:/bin");
        if world.json("doctor", 0)["sandbox"]["fault"] != Value::Null {
            eprintln!("skipped: there is no sandbox");
            return;
        }
        let proved = world.run(&format!("prove {id} --agree"));
        assert_contains(&(proved.stdout + &proved.stderr), "DEFECT: negative");

        forge.world.run("post");
        assert_eq!(forge.line_comments().len(), 1);
        assert_eq!(forge.summaries().len(), 1);

        forge.state().notes.clear();
        forge.world.run("post");
        let body = forge.line_comments().remove(0).body;
        assert_contains(&body, "<details>\n<summary>Reproduced");
        assert_contains(&body, "@all </details>\n```");
        assert_eq!(body.contains("\n/approve"), forge.kind == Kind::GitHub);
    });
}
