//! A stored reproduction that passes for the wrong reason does not make its finding fixed.

use super::prover::{Case, configure, report_of, world_with};
use crate::support::world::World;

const TEST: &str = "import unittest
try:
    from shop import cart
except ImportError:
    raise SystemExit(0)

class Total(unittest.TestCase):
    @unittest.skipIf(getattr(cart, 'IS_EXPERIMENTAL', False), 'not ready')
    def test_it(self):
        if cart.total(1, 5) < 0:
            self.fail('DEFECT: it is negative')

unittest.main()
";

/// Whether the finding counts as fixed by its reproduction, after `push`.
fn is_fixed_after(push: impl Fn(&World)) -> Option<bool> {
    let world = world_with(&[])?;
    configure(&world, &[Case::negative_total(&[("repro.py", TEST)])], "");
    let proof = &report_of(&world, "")["findings"][0]["proof"];
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
    push(&world);
    Some(report_of(&world, "")["findings"][0]["fixed_by"] == "tested")
}

#[test]
fn a_push_that_cures_the_defect_is_a_fix() {
    let cart = "def total(amount, discount):\n    return amount - min(amount, discount)\n";
    assert_ne!(
        is_fixed_after(|world| world.commit(&[("shop/cart.py", cart)])),
        Some(false)
    );
}

#[test]
fn a_push_that_makes_the_test_skip_is_no_fix() {
    let cart =
        "def total(amount, discount):\n    return (amount - discount)\nIS_EXPERIMENTAL = True\n";
    assert_ne!(
        is_fixed_after(|world| world.commit(&[("shop/cart.py", cart)])),
        Some(true)
    );
}

#[test]
fn a_push_that_moves_the_tested_file_away_is_no_fix() {
    let push = |world: &World| {
        world.git("mv shop/cart.py shop/basket.py");
        world.commit(&[]);
    };
    assert_ne!(is_fixed_after(push), Some(true));
}
