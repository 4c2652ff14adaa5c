//! Following the code in the cockpit, in a real pseudo-terminal.

use crate::support::terminal::Terminal;
use crate::support::world::World;

const CTRL_BRACKET: &str = "\x1d";
const CTRL_O: &str = "\x0f";
const CTRL_P: &str = "\x10";

#[test]
fn code_is_followed_in_a_commit_that_is_not_checked_out() {
    let world = World::new();
    world.configure_panel("rules = false", &[("ann", "cover")]);
    world.commit(&[
        ("shop/tax.py", "def vat():\n    return RATE_OF_THE_COMMIT\n"),
        ("shop/rates.py", "RATE_OF_THE_COMMIT = 19\n"),
    ]);
    world.commit(&[("shop/bill.py", "vat()\n")]);
    let commit = world.git("rev-parse HEAD");
    world.git("checkout -q main");
    world.commit(&[("shop/tax.py", "def vat():\n    return RATE_ON_DISK\n")]);

    let mut terminal = Terminal::open(&world, commit.trim());
    terminal.wait_for_text("vat()");
    terminal.press("/vat(\r");
    terminal.press(CTRL_BRACKET);
    terminal.wait_for_text("return RATE_OF_THE_COMMIT");
    terminal.wait_for_text(&format!("read-only · at {}", &commit[..7]));

    terminal.press("j");
    terminal.press(CTRL_BRACKET);
    terminal.wait_for_text("RATE_OF_THE_COMMIT = 19");
    terminal.press(CTRL_O);
    terminal.wait_for_text("line 2/2");
    terminal.press(CTRL_O);
    terminal.wait_for_text("shop/bill.py");

    terminal.press(CTRL_P);
    terminal.press("text.py\r");
    terminal.wait_for_text("GREETING = 'Welcome'");
}
