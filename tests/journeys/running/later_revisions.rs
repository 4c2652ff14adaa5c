//! A stored reproduction that passes for the wrong reason does not make its finding fixed.

use super::prover::{Case, configure, report_of, world_with};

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

#[test]
fn only_a_push_that_cures_the_defect_is_a_fix() {
    let Some(world) = world_with(&[]) else { return };
    configure(&world, &[Case::negative_total(&[("repro.py", TEST)])], "");
    let proof = &report_of(&world, "")["findings"][0]["proof"];
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
    let is_fixed = || report_of(&world, "")["findings"][0]["fixed_by"] == "tested";

    let cart =
        "def total(amount, discount):\n    return amount - discount\nIS_EXPERIMENTAL = True\n";
    world.commit(&[("shop/cart.py", cart)]);
    assert!(!is_fixed(), "the test is skipped");

    world.git("mv shop/cart.py shop/basket.py");
    world.commit(&[]);
    assert!(!is_fixed(), "the tested file has moved away");

    world.git("mv shop/basket.py shop/cart.py");
    let cart = "def total(amount, discount):\n    return amount - min(amount, discount)\n";
    world.commit(&[("shop/cart.py", cart)]);
    assert!(is_fixed());
}
