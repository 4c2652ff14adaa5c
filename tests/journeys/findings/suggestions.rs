//! A suggestion reaches the report, the work tree and the forge only as it can be applied.

use serde_json::Value;

use crate::support::forge::{Kind, on_both_forges};
use crate::support::terminal::Terminal;
use crate::support::world::{World, negative_total_finding, print_record};

const FIX: &str = "    return max(0, amount - discount)";
/// Fenced, and with the line above it.
const SLOPPY: &str =
    "```python\ndef total(amount, discount):\n    return max(0, amount - discount)\n```\n";

/// The script of a reviewer that reports a finding with `code` as its suggestion.
fn suggesting(code: &str) -> String {
    let mut finding = negative_total_finding();
    finding["suggestion"] = code.into();
    print_record(&finding) + "cover"
}

#[test]
fn the_cockpit_applies_the_repaired_suggestion() {
    let world = World::new();
    world.configure_panel("", &[("ann", &suggesting(SLOPPY))]);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("✓ ann");

    terminal.press("n:apply\r");
    terminal.wait_for_text("Write this to shop/cart.py:2?");

    terminal.press("\r");
    terminal.wait_for_text("Applied to the work tree");
    let text = std::fs::read_to_string(world.repo.join("shop/cart.py")).unwrap();
    assert_eq!(text, format!("def total(amount, discount):\n{FIX}\n"));
}

#[test]
fn a_finding_is_kept_when_its_suggestion_is_dropped() {
    let world = World::new();
    world.configure_panel(
        "",
        &[(
            "ann",
            &suggesting("    check(amount)\n    # ... rest unchanged"),
        )],
    );

    let finding = &world.json("review", 0)["findings"][0];

    assert_eq!(finding["standing"], true);
    assert_eq!(finding["suggestion"], Value::Null);
}

#[test]
fn a_forge_gets_the_repaired_suggestion() {
    on_both_forges(&suggesting(SLOPPY), |forge| {
        forge.world.json("review 7", 0);
        forge.world.json("post", 0);
        let tag = if forge.kind == Kind::GitHub {
            "suggestion"
        } else {
            "suggestion:-0+0"
        };
        let (line_comments, _) = forge.posted();
        let body = &line_comments[0].body;
        assert!(body.contains(&format!("```{tag}\n{FIX}\n```\n")), "{body}");
    });
}
