//! Folders as jj lays them out.

use super::world::{World, column};

/// A colocated repository, with a second workspace in `.trees/two`.
fn with_workspace() -> World {
    let world = World::new();
    world.write(&[
        (".git/info/exclude", ".trees/\n"),
        (".jj/.gitignore", "/*\n"),
        (".jj/repo/store/git_target", "../../../.git"),
        (".trees/two/.jj/repo", "../../../.jj/repo"),
        (".trees/two/shop/refund.py", "LIMIT = None\n"),
    ]);
    world
}

#[test]
fn a_workspace_is_not_taken_for_the_checkout_around_it() {
    let world = with_workspace();
    for args in [
        "-C .trees/two review --check",
        "-C .trees/two/shop review HEAD",
        "-C .trees/two plan",
    ] {
        let ran = world.run(args);
        assert_eq!(ran.code, 2, "{args}");
        assert!(
            ran.stderr.contains(".trees/two is a jj workspace") && ran.stderr.contains("jj diff"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_workspace_outside_any_checkout_is_named_too() {
    let world = with_workspace();
    std::fs::rename(world.repo.join(".trees/two"), world.home.join("two")).unwrap();
    assert!(
        world
            .run("-C ../home/two review")
            .stderr
            .contains("is a jj workspace")
    );
}

#[test]
fn a_patch_is_reviewed_in_a_workspace() {
    let world = with_workspace();
    world.write(&[(
        ".trees/two/change.patch",
        &world.git("diff main -- shop/text.py"),
    )]);
    let report = world.json("review -C .trees/two --patch change.patch", 0);
    assert_eq!(column(&report, "files", "path"), ["shop/text.py"]);
}

#[test]
fn a_colocated_repository_is_reviewed() {
    let report = with_workspace().json("review -C shop", 0);
    assert_eq!(
        column(&report, "files", "path"),
        ["shop/cart.py", "shop/text.py"]
    );
}
