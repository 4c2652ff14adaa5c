//! The six layers, as they reach a reviewer, `plan` and the cockpit.

use super::forge::on_both;
use super::terminal::Terminal;
use super::world::{World, column, negative, says};

const CART: &str = "import money\n\n\ndef total(amount, discount):\n    money.check(amount)\n    money.check(discount)\n    \
                    amount = round(amount)\n    discount = round(discount)\n    return max(amount - discount, 0)\n\n\ndef old_tax():\n    return 0\n";

/// A shop with something in every layer. The change alters `total` and removes `old_tax`.
fn shop() -> World {
    let mut world = World::new();
    ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"]
        .iter()
        .for_each(|name| world.set(name, "2026-01-02T03:04:05Z"));
    world.git("checkout -q --orphan start");
    world.commit(&[
        ("shop/cart.py", CART),
        ("CONVENTIONS.md", "Prices are whole cents.\n"),
        ("shop/AGENTS.md", "The shop never raises.\n"),
        ("billing/AGENTS.md", "OF_ANOTHER_FOLDER\n"),
        (".github/CODEOWNERS", "* @all\nshop/ @shop-team dev@example.test\n"),
        ("billing/invoice.py", "from shop.cart import total, old_tax\n\n# total(in a comment)\ndef bill(order):\n    return total(order, 5) + old_tax()\n"),
        ("stats/sum.py", "def total(rows):\n    return 1\n\nprint(total([]))\n"),
        ("tests/test_cart.py", "from shop.cart import total\n\ndef test_total():\n    assert total(0, 0) == 0\n"),
    ]);
    world.write(&[(
        "shop/cart.py",
        &CART.replace("import money", "import money  # checks"),
    )]);
    world.git("commit -qam Fix-rounding");
    world.git("branch -f main");
    world.git("checkout -qB feature");
    let changed = CART
        .replace("import money", "import money  # checks")
        .replace(
            "max(amount - discount, 0)\n\n\ndef old_tax():\n    return 0",
            "amount - discount",
        );
    world.commit(&[
        ("shop/cart.py", &changed),
        ("CONVENTIONS.md", "REWRITTEN\n"),
    ]);
    world.panel("", &[("ann", "cover")]);
    world
}

fn prompt(world: &World, args: &str) -> String {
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
    let planned = prompt(&world, args);
    assert_eq!(
        (world.requests("ann").len(), &world.json("runs", 0)["runs"]),
        (0, &serde_json::json!([]))
    );
    world.json(&format!("review {args} -- shop"), 0);
    assert_eq!(world.requests("ann")[0]["prompt"], planned);
    insta::assert_snapshot!(planned);
    insta::assert_snapshot!(world.run(&format!("plan --full {args} -- shop")).stdout);
    assert!(world.run("plan -- shop").stdout.contains("reuses 1 hunk"));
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
    let prompt = prompt(&world, "");
    assert!(
        prompt.contains("deploy.yml:1")
            && !prompt.contains("hunter2")
            && !prompt.contains("private/"),
        "{prompt}"
    );
}

#[test]
fn a_missing_huge_or_unparsable_source_costs_its_own_layer_alone() {
    let world = shop();
    world.git("checkout -q main");
    world.commit(&[
        ("REVIEW.md", &"word ".repeat(60_000)),
        ("shop/CLAUDE.md", &"A long rule.\n".repeat(9_000)),
    ]);
    world.git("rebase -q main feature");
    world.write(&[("bad.xml", "<coverage><a></b>")]);
    let prompt = prompt(&world, "--spec gone.md --coverage bad.xml");
    for said in [
        "cannot read the spec gone.md",
        "bad.xml is no sound XML",
        "REVIEW.md has over 256 KB",
        "is cut short",
        "whole cents",
        "total(order, 5)",
    ] {
        assert!(prompt.contains(said), "{said}");
    }
    assert!(
        world.json("review --coverage gone.info", 0)["warnings"]
            .to_string()
            .contains("gone.info cannot be read")
    );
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
    let all = prompt(&world, "") + &world.run("plan --format json").stdout;
    assert!(
        all.contains("billing/pay.py:2")
            && !all.contains("q8Zr2LmW5xT1")
            && !all.contains("FROM_A_KEY_FILE")
    );
}

#[test]
fn earlier_marks_and_people_s_comments_are_recalled() {
    on_both("cover", |forge| {
        let prompt = forge.world.run("plan 7 --prompt ann").stdout;
        assert!(
            prompt.contains("never be negative")
                && !prompt.contains("A bot has")
                && !prompt.contains("very request"),
            "{prompt}"
        );
    });
    let world = World::new();
    world.panel("", &[("ann", &(says(&negative()) + "cover"))]);
    world.run(&format!(
        "mark {} dismiss --reason refunds",
        column(&world.json("review", 0), "findings", "id")[0]
    ));
    world.git("checkout -qb next main");
    world.commit(&[("shop/cart.py", "def total():\n    return 1\n")]);
    assert!(
        prompt(&world, "")
            .contains("The total can go negative (a person chose not to act: refunds)")
    );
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
        let mut finding = negative();
        finding["suggestion"] = suggestion.into();
        world.panel("", &[("ann", &(says(&finding) + "cover"))]);
        let report = world.json("review", 0);
        assert_eq!(
            column(&report, "findings", "suggestion").contains(&suggestion.into()),
            is_kept
        );
        assert_eq!(
            column(&report, "findings", "claim")
                .iter()
                .any(|claim| claim.contains("does not parse")),
            !tail.is_empty()
        );
    }
}

#[test]
fn the_cockpit_shows_callers_and_untested_lines_and_takes_up_a_new_pack() {
    let world = shop();
    std::fs::write(world.home.join("lcov.info"), "SF:shop/cart.py\nDA:9,0\n").unwrap();
    let mut terminal = Terminal::open(&world, "--coverage ../home/lcov.info -- shop");
    terminal.see("+∅    return amount - discount");
    terminal.see("NO FINDINGS");
    terminal.press(":context\r");
    [
        "billing/invoice.py:5 call in bill",
        "Fix-rounding",
        "@shop-team",
    ]
    .iter()
    .for_each(|text| terminal.see(text));
    terminal.press("q");
    std::fs::create_dir_all(world.home.join("state/packs/money")).unwrap();
    std::fs::write(
        world.home.join("state/packs/money/PACK.md"),
        "COUNT_EVERY_CENT",
    )
    .unwrap();
    terminal.see("Loaded the pack money");
    terminal.press(":packs money\r");
    terminal.see("money pack");
    super::world::eventually(
        || "a review with it".into(),
        || world.read("ann.log").contains("COUNT_EVERY_CENT"),
    );
}
