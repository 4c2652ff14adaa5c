//! The context around a change, as it reaches a reviewer, `plan` and the cockpit.

use crate::support::forge::on_both_forges;
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

const CART: &str = "\
import money


def total(amount, discount):
    money.check(amount)
    money.check(discount)
    amount = round(amount)
    discount = round(discount)
    return max(amount - discount, 0)


def old_tax():
    return 0
";

/// A shop with every layer of context. The change alters `total` and removes `old_tax`.
fn shop() -> World {
    let mut world = World::new();
    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        world.set_env(name, "2026-01-02T03:04:05Z");
    }
    world.git("checkout -q --orphan start");
    world.commit(&[
        ("shop/cart.py", CART),
        ("CONVENTIONS.md", "Prices are whole cents.\n"),
        ("shop/AGENTS.md", "The shop never raises.\n"),
        ("billing/AGENTS.md", "OF_ANOTHER_FOLDER\n"),
        (
            ".github/CODEOWNERS",
            "* @all\nshop/ @shop-team dev@example.test\n",
        ),
        (
            "billing/invoice.py",
            "from shop.cart import total, old_tax\n\n# total(in a comment)\n\
             def bill(order):\n    return total(order, 5) + old_tax()\n",
        ),
        (
            "stats/sum.py",
            "def total(rows):\n    return 1\n\nprint(total([]))\n",
        ),
        (
            "tests/test_cart.py",
            "from shop.cart import total\n\ndef test_total():\n    assert total(0, 0) == 0\n",
        ),
    ]);

    let base = CART.replace("import money", "import money  # checks");
    world.write(&[("shop/cart.py", &base)]);
    world.git("commit -qam Fix-rounding");
    world.git("branch -f main");

    world.git("checkout -qB feature");
    let changed = base.replace(
        "max(amount - discount, 0)\n\n\ndef old_tax():\n    return 0",
        "amount - discount",
    );
    world.commit(&[
        ("shop/cart.py", &changed),
        ("CONVENTIONS.md", "REWRITTEN\n"),
    ]);
    world.configure_panel("", &[("ann", "cover")]);
    world
}

/// The prompt that a review of `shop/` would send to `ann`.
fn prompt_for_shop(world: &World, args: &str) -> String {
    world
        .run(&format!("plan --prompt ann {args} -- shop"))
        .stdout
}

#[test]
fn the_whole_prompt_has_six_layers_and_plan_prints_what_is_sent() {
    let world = shop();
    std::fs::write(
        world.home.join("lcov.info"),
        "SF:/elsewhere/shop/cart.py\nDA:8,1\nDA:9,0\nend_of_record\n",
    )
    .unwrap();
    std::fs::write(world.home.join("spec.md"), "A total may be a refund.").unwrap();
    let args = "--intent Refunds --spec ../home/spec.md --coverage ../home/lcov.info";

    let planned = prompt_for_shop(&world, args);
    assert_eq!(world.requests("ann").len(), 0);
    assert_eq!(world.json("runs", 0)["runs"], serde_json::json!([]));

    world.json(&format!("review {args} -- shop"), 0);
    let request = &world.requests("ann")[0];
    let path = request["checkout"].as_str().unwrap();
    let with_path = format!("{planned}\nA copy of the code after the change is in {path}\n");
    assert_eq!(request["prompt"], with_path);
    insta::assert_snapshot!(planned);
    insta::assert_snapshot!(world.run(&format!("plan --full {args} -- shop")).stdout);

    let stdout = world.run("plan -- shop").stdout;
    assert!(
        stdout.contains("uses cached results for 1 hunk"),
        "{stdout}"
    );
}

#[test]
fn the_definitions_that_new_code_calls_are_given_unless_they_are_withheld() {
    let world = shop();
    world.git("checkout -q main");
    world.commit(&[
        (
            "rates.py",
            "def vat_rate():\n    password = 'q8Zr2LmW5xT1'\n    return OF_THE_CALLEE\n",
        ),
        (
            "private/fees.py",
            "def card_fee():\n    return OF_PRIVATE\n",
        ),
        ("other.py", "def vat_rate():\n    return OF_A_NAMESAKE\n"),
    ]);
    world.git("rebase -q main feature");
    let pay = "from rates import vat_rate\nfrom private.fees import card_fee\n\n\
               def tip():\n    return OF_THE_DIFF\n\n\
               def pay():\n    return vat_rate() + card_fee() + tip()\n";
    world.commit(&[("shop/pay.py", pay)]);
    world.edit(
        "state/config.toml",
        "[review]",
        "[review]\nexclude = ['./private']",
    );

    let prompt = prompt_for_shop(&world, "");

    assert!(prompt.contains("3     return OF_THE_CALLEE"), "{prompt}");
    assert_eq!(prompt.matches("OF_THE_DIFF").count(), 1, "{prompt}");
    for absent in ["q8Zr2LmW5xT1", "OF_PRIVATE", "OF_A_NAMESAKE"] {
        assert!(!prompt.contains(absent), "{prompt}");
    }
}

#[test]
fn reviewers_with_different_packs_share_the_prompt_up_to_the_end_of_the_diff() {
    let world = shop();
    let [one, other] =
        ["security", "performance"].map(|pack| prompt_for_shop(&world, &format!("--pack {pack}")));

    let (start, _) = one.split_once("# Your focus").unwrap();

    assert!(start.contains("+    return amount - discount"), "{start}");
    assert!(other.starts_with(start) && one != other);
}

#[test]
fn a_range_covers_the_hunks_in_the_order_of_the_prompt() {
    let world = World::new();
    // Batches go by folder, so the task has `z.py` first, and the prompt has it last.
    world.commit(&[("z.py", "pay()\n")]);
    let first_two = r#"ids=$(echo "$ids" | cut -d, -f1,2 | sed 's/","/../'); cover"#;
    world.configure_panel("", &[("ann", first_two)]);

    let report = world.json("review --check", 3);

    assert_eq!(
        column(&report, "hunks", "state"),
        ["clear", "clear", "unreviewed"]
    );
}

#[test]
fn settings_and_excluded_files_are_not_quoted() {
    let world = shop();
    world.git("checkout -q main");
    world.commit(&[
        ("deploy.yml", "old_tax: hunter2\n"),
        ("private/a.py", "old_tax('OF_PRIVATE')\n"),
    ]);
    world.git("rebase -q main feature");
    world.edit(
        "state/config.toml",
        "[review]",
        "[review]\nexclude = ['./private']",
    );

    let prompt = prompt_for_shop(&world, "");

    assert!(prompt.contains("deploy.yml:1"), "{prompt}");
    assert!(!prompt.contains("hunter2"), "{prompt}");
    assert!(!prompt.contains("private/"), "{prompt}");
}

#[test]
fn a_missing_huge_or_unparsable_source_leaves_the_other_context_intact() {
    let world = shop();
    world.git("checkout -q main");
    world.commit(&[
        ("REVIEW.md", &"word ".repeat(60_000)),
        ("shop/CLAUDE.md", &"A long rule.\n".repeat(9_000)),
    ]);
    world.git("rebase -q main feature");
    world.write(&[("bad.xml", "<coverage><a></b>")]);

    let prompt = prompt_for_shop(&world, "--spec gone.md --coverage bad.xml");
    for expected in [
        "cannot read the spec gone.md",
        "bad.xml is no sound XML",
        "REVIEW.md has over 256 KB",
        "is cut short",
        "whole cents",
        "total(order, 5)",
    ] {
        assert!(prompt.contains(expected), "{expected}");
    }

    let report = world.json("review --coverage gone.info", 0);
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("gone.info cannot be read"), "{warnings}");
}

#[test]
fn secrets_and_key_files_stay_out_of_every_layer() {
    let world = shop();
    world.git("checkout -q main");
    let secret = "password = 'q8Zr2LmW5xT1'";
    world.commit(&[
        ("billing/pay.py", &format!("import cart\ntotal({secret})\n")),
        (".env", "old_tax=FROM_A_KEY_FILE\n"),
        ("REVIEW.md", secret),
    ]);
    world.git("rebase -q main feature");

    let prompt = prompt_for_shop(&world, "");
    let plan = world.run("plan --format json").stdout;

    let output = prompt + &plan;
    assert!(output.contains("billing/pay.py:2"));
    assert!(!output.contains("q8Zr2LmW5xT1"));
    assert!(!output.contains("FROM_A_KEY_FILE"));
}

#[test]
fn peoples_comments_on_a_pull_request_are_in_the_prompt() {
    on_both_forges("cover", |forge| {
        let prompt = forge.world.run("plan 7 --prompt ann").stdout;

        assert!(prompt.contains("never be negative"), "{prompt}");
        assert!(!prompt.contains("A bot has"), "{prompt}");
        assert!(!prompt.contains("very request"), "{prompt}");
    });
}

#[test]
fn an_earlier_mark_on_the_same_file_is_in_the_prompt() {
    let world = World::new();
    world.configure_panel(
        "",
        &[("ann", &(print_record(&negative_total_finding()) + "cover"))],
    );
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} dismiss --reason refunds"));
    world.git("checkout -qb next main");
    world.commit(&[("shop/cart.py", "def total():\n    return 1\n")]);

    let prompt = prompt_for_shop(&world, "");

    assert!(prompt.contains("The total can go negative (a person chose not to act: refunds)"));
}

#[test]
fn a_suggestion_must_leave_the_file_no_more_broken_than_it_was() {
    for (tail, suggestion, is_kept) in [
        ("", "    return max(amount", false),
        ("", "    return 0", true),
        ("\ndef broken(:\n    pass\n", "    return 0", true),
    ] {
        let world = World::new();
        world.write(&[(
            "shop/cart.py",
            &format!("def total(amount, discount):\n    return amount - discount\n{tail}"),
        )]);
        let mut finding = negative_total_finding();
        finding["suggestion"] = suggestion.into();
        world.configure_panel("", &[("ann", &(print_record(&finding) + "cover"))]);

        let report = world.json("review", 0);

        let suggestions = column(&report, "findings", "suggestion");
        assert_eq!(suggestions.contains(&suggestion.into()), is_kept);
        let claims = column(&report, "findings", "claim");
        let has_syntax_error = claims.iter().any(|claim| claim.contains("does not parse"));
        assert_eq!(has_syntax_error, !tail.is_empty());
    }
}

#[test]
fn the_cockpit_shows_callers_and_untested_lines_and_loads_a_new_pack() {
    let world = shop();
    std::fs::write(world.home.join("lcov.info"), "SF:shop/cart.py\nDA:9,0\n").unwrap();

    let mut terminal = Terminal::open(&world, "--coverage ../home/lcov.info -- shop");
    terminal.wait_for_text("+∅    return amount - discount");
    terminal.wait_for_text("NO FINDINGS");

    terminal.press(":context\r");
    for text in [
        "billing/invoice.py:5 call in bill",
        "Fix-rounding",
        "@shop-team",
    ] {
        terminal.wait_for_text(text);
    }

    terminal.press("q");
    std::fs::create_dir_all(world.home.join("state/packs/money")).unwrap();
    std::fs::write(
        world.home.join("state/packs/money/PACK.md"),
        "COUNT_EVERY_CENT",
    )
    .unwrap();
    terminal.wait_for_text("Loaded the pack money");

    terminal.press(":packs money\r");
    terminal.wait_for_text("money pack");
    eventually(
        || "a review with it".into(),
        || world.read("ann.log").contains("COUNT_EVERY_CENT"),
    );
}
