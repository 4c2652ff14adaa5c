//! A suggestion reaches the report, the work tree and the forge only as it can be applied.

use serde_json::{Value, json};

use super::forge::{Kind, on_both};
use super::terminal::Terminal;
use super::world::{World, negative, says};

const FIX: &str = "    return max(0, amount - discount)";
/// Fenced, and with the line above it.
const SLOPPY: &str =
    "```python\ndef total(amount, discount):\n    return max(0, amount - discount)\n```\n";

fn suggesting(code: &str) -> String {
    let mut finding = negative();
    finding["suggestion"] = code.into();
    says(&finding) + "cover"
}

#[test]
fn the_cockpit_applies_the_mended_suggestion() {
    let world = World::new();
    world.panel("", &[("ann", &suggesting(SLOPPY))]);
    let mut terminal = Terminal::open(&world, "");
    terminal.see("✓ ann");
    terminal.press("n:apply\r");
    terminal.see("Write this to shop/cart.py:2?");
    terminal.press("\r");
    terminal.see("Applied to the work tree");
    let text = std::fs::read_to_string(world.repo.join("shop/cart.py")).unwrap();
    assert_eq!(text, format!("def total(amount, discount):\n{FIX}\n"));
}

#[test]
fn a_finding_outlives_its_suggestion() {
    let world = World::new();
    world.panel(
        "",
        &[(
            "ann",
            &suggesting("    check(amount)\n    # ... rest unchanged"),
        )],
    );
    let finding = &world.json("review", 0)["findings"][0];
    assert_eq!(
        json!([finding["standing"], finding["suggestion"]]),
        json!([true, Value::Null])
    );
}

#[test]
fn a_forge_gets_the_mended_suggestion() {
    on_both(&suggesting(SLOPPY), |forge| {
        forge.world.json("review 7", 0);
        forge.world.json("post", 0);
        let tag = if forge.kind == Kind::GitHub {
            "suggestion"
        } else {
            "suggestion:-0+0"
        };
        let body = &forge.posted().0[0].body;
        assert!(body.contains(&format!("```{tag}\n{FIX}\n```\n")), "{body}");
    });
}
