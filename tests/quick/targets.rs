//! What gets reviewed.

use crate::support::output::assert_contains;
use crate::support::world::{World, column};

/// The files that the branch `feature` changes.
const FEATURE_FILES: [&str; 2] = ["shop/cart.py", "shop/text.py"];

/// Runs a review, and returns the files of its change.
fn changed_files(world: &World, args: &str) -> Vec<String> {
    column(&world.json(&format!("review {args}"), 0), "files", "path")
}

#[test]
fn a_branch_a_commit_a_range_or_a_patch_can_be_reviewed() {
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
        assert_eq!(changed_files(&world, target), FEATURE_FILES, "{target}");
    }
    assert_eq!(changed_files(&world, "main..feature").len(), 3);
    assert_eq!(
        changed_files(&world, "-C shop feature -- text.py"),
        ["shop/text.py"]
    );

    // With no target on a clean default branch, the last commit is reviewed.
    let report = world.json("review", 0);
    assert_eq!(column(&report, "files", "path"), ["later.txt"]);
    let scope = report["change"]["scope"].as_str().unwrap();
    assert!(scope.starts_with("the last commit"), "{scope}");
}

#[test]
fn local_work_is_read_without_touching_the_index() {
    let world = World::new();
    world.write(&[("staged.txt", "a\n"), ("a-untracked.txt", "b")]);
    world.git("add staged.txt");
    // The same content with a new time makes porcelain commands rewrite the index.
    world.write(&[("shop/text.py", "GREETING = 'Welcome'\n")]);
    world.configure_panel("", &[("ann", "cover")]);
    let index = world.repo.join(".git/index");
    let index_before = std::fs::read(&index).unwrap();

    assert_eq!(
        changed_files(&world, "-C shop"),
        [
            "a-untracked.txt",
            "shop/cart.py",
            "shop/text.py",
            "staged.txt"
        ]
    );
    assert_eq!(changed_files(&world, "--base main").len(), 4);
    assert_eq!(
        changed_files(&world, "--uncommitted"),
        ["a-untracked.txt", "staged.txt"]
    );
    assert_eq!(changed_files(&world, "--staged"), ["staged.txt"]);

    assert_eq!(std::fs::read(&index).unwrap(), index_before);
}

#[test]
fn the_remote_default_branch_is_the_base_when_it_is_ahead() {
    let world = World::new();
    world.git("update-ref refs/remotes/origin/main feature");
    world.commit(&[("mine.txt", "x\n")]);

    assert_eq!(changed_files(&world, ""), ["mine.txt"]);
}

#[test]
fn only_the_base_can_exclude_files_and_a_binary_file_is_a_hole() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);
    world.commit(&[
        (".swisscheese.toml", "exclude = ['shop']"),
        (".gitattributes", "*.gen linguist-generated"),
    ]);

    // The exclusions are part of this change, so they do not apply to it.
    let report = world.json("review", 0);
    for reason in column(&report, "files", "skipped") {
        assert_eq!(reason, "null");
    }

    // They are in the base of the next commit.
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
    let cut_patch = world
        .git("diff main")
        .replace("+GREETING = 'Welcome'\n", "");
    std::fs::write(world.home.join("cut.patch"), cut_patch).unwrap();

    for (args, cause) in [
        ("review nonesuch", "unknown revision `nonesuch`"),
        (
            "review -- shop/text.py shop/crat.py",
            "`shop/crat.py` does not exist and matches no changed file",
        ),
        (
            "review -- shopp/*",
            "`shopp/*` does not exist and matches no changed file",
        ),
        ("review --author antropic", "no model family `antropic`"),
        ("-C ../home review", "is not in a git repository"),
        ("review --patch ../home/cut.patch", "cannot read the patch"),
        ("review --reviewer nobody", "no reviewer `nobody`"),
        ("show r000000", "no run `r000000`"),
        ("mark f000000 accept", "no finding `f000000`"),
    ] {
        let output = world.run(args);

        assert_eq!(output.code, 2, "{args}: {}", output.stderr);
        assert_contains(&output.stderr, cause);
        assert_contains(&output.stderr, "hint: ");
    }
}

#[test]
fn a_file_that_is_moved_into_an_excluded_folder_is_still_reviewed() {
    let world = World::new();
    let code = "one = 1\ntwo = 2\nthree = 3\nfour = 4\n";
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

    let report = world.json("review HEAD", 0);

    assert_eq!(
        column(&report, "files", "skipped"),
        ["null", "excluded: generated"]
    );
}

#[test]
fn a_clone_without_the_default_branch_says_so() {
    let world = World::new();
    world.git("clone -q --single-branch . ../lone");
    world.git("-C ../lone update-ref -d --no-deref refs/remotes/origin/HEAD");

    let output = world.run("-C ../lone review --check");

    assert_contains(&output.stderr, "found no default branch");
}

#[test]
fn the_title_is_read_whatever_the_encoding_of_the_git_log() {
    let world = World::new();
    world.git("config i18n.logOutputEncoding UTF-16");

    let report = world.json("review HEAD", 0);

    assert_eq!(report["change"]["title"], "Simplify");
}

#[test]
fn the_work_tree_is_read_with_the_attributes_that_the_branch_adds() {
    let world = World::new();
    world.commit(&[(".gitattributes", "*.py text eol=crlf\n")]);
    world.write(&[(
        "shop/cart.py",
        "def total(amount, discount):\r\n    return amount - discount\r\n",
    )]);

    let report = world.json("review", 0);

    assert_eq!(column(&report, "files", "added"), ["1", "1", "1"]);
}

#[test]
fn a_change_cannot_declare_its_own_text_binary() {
    let world = World::new();
    world.commit(&[(".gitattributes", "shop/* -diff\n")]);

    for target in ["", "feature"] {
        let report = world.json(&format!("review {target} -- shop"), 0);
        assert_eq!(column(&report, "hunks", "path"), FEATURE_FILES);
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
        let commit = digit.repeat(40);
        world.git(&format!(
            "update-index --add --cacheinfo 160000,{commit},lib"
        ));
        world.git("commit --allow-empty -qm Bump");
    }

    assert_eq!(changed_files(&world, "HEAD"), ["lib"]);
}

#[test]
fn a_change_of_only_excluded_files_says_so() {
    let world = World::new();
    world.configure_panel("exclude = ['*']", &[("ann", "cover")]);

    let report = world.json("review", 0);

    let reason = report["reasons"][0].as_str().unwrap();
    assert!(reason.ends_with("changed files are excluded"), "{reason}");
}

#[test]
fn a_mistyped_command_or_branch_gets_a_suggestion() {
    let world = World::new();
    for (args, suggestion) in [
        ("reveiw", "`swisscheese review`"),
        ("reveiw main", "`swisscheese review`"),
        ("review mian", "did you mean `main`?"),
    ] {
        let stderr = world.run(args).stderr;
        assert!(stderr.contains(suggestion), "{stderr}");
    }
}
