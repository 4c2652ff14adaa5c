//! What gets reviewed.

use super::world::{World, column};

const BOTH: [&str; 2] = ["shop/cart.py", "shop/text.py"];

fn paths(world: &World, args: &str) -> Vec<String> {
    column(&world.json(&format!("review {args}"), 0), "files", "path")
}

#[test]
fn branches_commits_ranges_and_patches() {
    let world = World::new();
    std::fs::write(world.home.join("change.patch"), world.git("diff main")).unwrap();
    world.git("checkout -q main");
    world.commit(&[("later.txt", "x\n")]);
    for target in [
        "feature",
        "main...feature",
        "feature~1..feature",
        "feature^0",
        "--patch ../home/change.patch",
    ] {
        assert_eq!(paths(&world, target), BOTH, "{target}");
    }
    assert_eq!(paths(&world, "main..feature").len(), 3);
    assert_eq!(
        paths(&world, "-C shop feature -- text.py"),
        ["shop/text.py"]
    );
    let last = world.json("review", 0);
    assert_eq!(column(&last, "files", "path"), ["later.txt"]);
    assert!(
        last["change"]["scope"]
            .as_str()
            .unwrap()
            .starts_with("the last commit")
    );
}

#[test]
fn local_work_is_read_without_touching_the_index() {
    let world = World::new();
    world.write(&[("staged.txt", "a\n"), ("a-untracked.txt", "b")]);
    world.git("add staged.txt");
    // The same content with a new time makes porcelain commands rewrite the index.
    world.write(&[("shop/text.py", "GREETING = 'Welcome'\n")]);
    world.panel("", &[("ann", "cover")]);
    let index = || std::fs::read(world.repo.join(".git/index")).unwrap();
    let before = index();
    assert_eq!(
        paths(&world, "-C shop"),
        ["a-untracked.txt", BOTH[0], BOTH[1], "staged.txt"]
    );
    assert_eq!(paths(&world, "--base main").len(), 4);
    assert_eq!(
        paths(&world, "--uncommitted"),
        ["a-untracked.txt", "staged.txt"]
    );
    assert_eq!(paths(&world, "--staged"), ["staged.txt"]);
    assert_eq!(index(), before);
}

#[test]
fn the_remotes_default_branch_counts_where_it_is_further_on() {
    let world = World::new();
    world.git("update-ref refs/remotes/origin/main feature");
    world.commit(&[("mine.txt", "x\n")]);
    assert_eq!(paths(&world, ""), ["mine.txt"]);
}

#[test]
fn only_the_base_can_exclude_and_what_is_unreadable_is_a_hole() {
    let world = World::new();
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    world.commit(&[
        (".swisscheese.toml", "exclude = ['shop']"),
        (".gitattributes", "*.gen linguist-generated"),
    ]);
    assert!(
        column(&world.json("review", 0), "files", "skipped")
            .iter()
            .all(|why| why == "null")
    );
    world.commit(&[
        ("shop/cart.py", "new\n"),
        ("a.gen", "x\n"),
        ("yarn.lock", "x\n"),
        ("data.bin", "\0"),
        ("z.py", "x\n"),
    ]);
    let report = world.json("review HEAD --check", 3);
    assert_eq!(
        column(&report, "files", "skipped"),
        [
            "excluded: generated",
            "binary",
            "excluded: matches shop",
            "excluded: lock file",
            "null"
        ]
    );
}

#[test]
fn bad_input_gets_its_cause_and_a_next_step() {
    let world = World::new();
    std::fs::write(
        world.home.join("cut.patch"),
        world
            .git("diff main")
            .replace("+GREETING = 'Welcome'\n", ""),
    )
    .unwrap();
    for (args, cause) in [
        ("review nonesuch", "unknown revision `nonesuch`"),
        (
            "review -- shop/text.py shop/crat.py",
            "`shop/crat.py` is neither changed nor here",
        ),
        ("review -- shopp/*", "`shopp/*` is neither changed nor here"),
        ("review --author antropic", "no model family `antropic`"),
        ("-C ../home review", "is not in a git repository"),
        ("review --patch ../home/cut.patch", "cannot read the patch"),
        ("review --reviewer nobody", "no reviewer `nobody`"),
        ("show r000000", "no run `r000000`"),
        ("mark f000000 accept", "no finding `f000000`"),
    ] {
        let ran = world.run(args);
        assert!(
            ran.code == 2 && ran.stderr.contains(cause) && ran.stderr.contains("hint: "),
            "{args}: {}",
            ran.stderr
        );
    }
}

#[test]
fn code_that_is_moved_among_what_is_excluded_is_still_read() {
    let (world, code) = (World::new(), "one = 1\ntwo = 2\nthree = 3\nfour = 4\n");
    world.commit(&[
        (".gitattributes", "gen/** linguist-generated\n"),
        ("db.py", code),
        ("gen/old.py", "x = 1\n"),
    ]);
    world.git("mv db.py gen/db.py");
    world.commit(&[
        ("gen/db.py", &format!("{code}five = 5\n")),
        ("gen/old.py", "x = 2\n"),
    ]);
    assert_eq!(
        column(&world.json("review HEAD", 0), "files", "skipped"),
        ["null", "excluded: generated"]
    );
}

#[test]
fn a_clone_without_the_default_branch_says_so_and_a_logs_encoding_changes_nothing() {
    let world = World::new();
    world.git("clone -q --single-branch . ../lone");
    world.git("-C ../lone update-ref -d --no-deref refs/remotes/origin/HEAD");
    assert!(
        world
            .run("-C ../lone review --check")
            .stderr
            .contains("no default branch is known")
    );
    world.git("config i18n.logOutputEncoding UTF-16");
    assert_eq!(world.json("review HEAD", 0)["change"]["title"], "Simplify");
}

#[test]
fn the_work_tree_is_read_with_the_attributes_that_the_branch_adds() {
    let world = World::new();
    world.commit(&[(".gitattributes", "*.py text eol=crlf\n")]);
    world.write(&[(
        "shop/cart.py",
        "def total(amount, discount):\r\n    return amount - discount\r\n",
    )]);
    assert_eq!(
        column(&world.json("review", 0), "files", "added"),
        ["1", "1", "1"]
    );
}

#[test]
fn a_change_cannot_declare_its_own_text_binary() {
    let world = World::new();
    world.commit(&[(".gitattributes", "shop/* -diff\n")]);
    for target in ["", "feature"] {
        assert_eq!(
            column(
                &world.json(&format!("review {target} -- shop"), 0),
                "hunks",
                "path"
            ),
            BOTH
        );
    }
}

#[test]
fn a_change_cannot_have_its_own_submodule_ignored() {
    let world = World::new();
    world.commit(&[(
        ".gitmodules",
        "[submodule \"lib\"]\npath = lib\nurl = ./lib\nignore = all\n",
    )]);
    for digit in ["1", "2"] {
        world.git(&format!(
            "update-index --add --cacheinfo 160000,{},lib",
            digit.repeat(40)
        ));
        world.git("commit --allow-empty -qm Bump");
    }
    assert_eq!(paths(&world, "HEAD"), ["lib"]);
}
