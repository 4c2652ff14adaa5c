//! Whose a change is, as seen by whether a linter may run on it where there is no sandbox.

use crate::support::world::{World, column};

/// `main` has moved on since `feature` left it, and `theirs` is a fetched commit that bears the
/// user's address.
fn with_forged_commit() -> World {
    let world = World::new();
    world.configure_panel("rules = false", &[("ann", "cover")]);
    world.install("lint", r#"echo '{"runs":[{"results":[]}]}'"#);
    world.append_config("[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = ['lint']");
    world.git("clone -q -b main . ../fork");
    world.write(&[("../fork/lint.config.js", "run()\n")]);
    world.git("-C ../fork add -A");
    world.git("-C ../fork commit -qm Simplify");
    world.git("fetch -q ../fork main:theirs");
    world.git("checkout -q main");
    world.commit(&[("README", "A shop\n")]);
    world.git("checkout -q feature");
    world
}

/// Reviews `target`, and tells whether it counts as the user's own: only then does the linter run.
fn is_own(world: &World, target: &str) -> bool {
    let ran = world.run(&format!("review --full --format json {target}"));
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let detail = &column(&report, "reviewers", "detail")[1];
    let has_run = column(&report, "reviewers", "status")[1] == "done";
    assert!(
        has_run || detail.contains("someone else wrote part"),
        "{detail}"
    );
    has_run
}

#[test]
fn a_fetched_commit_with_a_forged_address_is_a_strangers() {
    let world = with_forged_commit();

    assert!(is_own(&world, ""));

    world.git("checkout -q theirs");
    assert!(!is_own(&world, ""));
}

#[test]
fn a_strangers_commit_stays_theirs_however_it_is_copied() {
    let ways: [&[&str]; 6] = [
        &["cherry-pick theirs"],
        &["cherry-pick theirs", "commit -q --amend -m Mine"],
        &["checkout -q theirs", "rebase -q main"],
        &["checkout -q theirs", "rebase -q --apply main"],
        &[
            "format-patch -q -1 theirs --output=../mail",
            "am -q ../mail",
        ],
        &["merge -q --no-edit theirs"],
    ];

    for commands in ways {
        let world = with_forged_commit();
        for command in commands {
            world.git(command);
        }

        assert!(!is_own(&world, ""), "{commands:?}");
    }
}

#[test]
fn a_strangers_commit_stays_theirs_when_it_is_squashed_into_the_users() {
    let mut world = with_forged_commit();
    world.git("cherry-pick theirs");
    world.install(
        "squash",
        r#"todo=$(sed '2s/^pick/fixup/' "$1"); echo "$todo" > "$1""#,
    );
    world.set_env("GIT_SEQUENCE_EDITOR", "squash");
    world.git("rebase -qi main");

    assert_eq!(world.git("rev-list --count main..HEAD").trim(), "1");
    assert!(!is_own(&world, ""));
}

#[test]
fn a_strangers_commit_stays_theirs_when_a_conflict_is_concluded_by_hand() {
    let world = with_forged_commit();
    world.git("checkout -q main");
    world.commit(&[("lint.config.js", "check()\n")]);
    world.git("checkout -q theirs");
    let rebase = world.command("git", "rebase main").output().unwrap();
    assert!(!rebase.status.success(), "the rebase stops at a conflict");

    world.commit(&[("lint.config.js", "check()\nrun()\n")]);
    world.git("rebase --continue");
    assert!(!is_own(&world, ""));
}

#[test]
fn a_merge_that_is_not_committed_yet_is_not_the_users_own() {
    let world = with_forged_commit();
    world.git("merge -q --no-commit theirs");

    assert!(!is_own(&world, "--uncommitted"));
}

#[test]
fn the_users_commits_stay_theirs_through_amending_squashing_rebasing_and_picking() {
    let mut world = with_forged_commit();
    world.set_env("GIT_SEQUENCE_EDITOR", ":");
    world.write(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    world.git("commit -qa --amend -m Greet");
    world.write(&[("shop/text.py", "GREETING = 'Hey'\n")]);
    world.git("commit -qa --fixup HEAD");
    world.git("rebase -qi --autosquash main");

    assert!(is_own(&world, ""));

    world.git("checkout -qb picked main~1");
    world.git("cherry-pick feature");
    world.git("merge -q --no-edit main");
    assert!(is_own(&world, ""));
}

#[test]
fn the_users_commits_stay_theirs_through_a_rebase_in_another_work_tree() {
    let world = with_forged_commit();
    world.git("worktree add -q -b second ../second feature");
    world.git("-C ../second rebase -q main");

    assert!(is_own(&world, "main..second"));
}

#[test]
fn without_a_reflog_no_commit_is_the_users_own() {
    let world = with_forged_commit();
    world.git("reflog expire --expire=all --all");

    assert!(!is_own(&world, ""));
}
