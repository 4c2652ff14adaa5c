//! Reviews in the repositories and workspaces of jj (Jujutsu).

use crate::support::output::assert_contains;
use crate::support::world::{World, column};

/// A colocated repository, with a second workspace in `.trees/two`.
fn world_with_workspace() -> World {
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
    let world = world_with_workspace();

    for args in [
        "-C .trees/two review --check",
        "-C .trees/two/shop review HEAD",
        "-C .trees/two plan",
    ] {
        let output = world.run(args);

        assert_eq!(output.code, 2, "{args}");
        assert_contains(&output.stderr, ".trees/two is a jj workspace");
        assert_contains(&output.stderr, "jj diff");
    }
}

#[test]
fn a_workspace_outside_any_checkout_is_recognized() {
    let world = world_with_workspace();
    std::fs::rename(world.repo.join(".trees/two"), world.home.join("two")).unwrap();

    let output = world.run("-C ../home/two review");

    assert_contains(&output.stderr, "is a jj workspace");
}

#[test]
fn a_patch_is_reviewed_in_a_workspace() {
    let world = world_with_workspace();
    let patch = world.git("diff main -- shop/text.py");
    world.write(&[(".trees/two/change.patch", &patch)]);

    let report = world.json("review -C .trees/two --patch change.patch", 0);

    assert_eq!(column(&report, "files", "path"), ["shop/text.py"]);
}

#[test]
fn a_colocated_repository_is_reviewed() {
    let world = world_with_workspace();

    let report = world.json("review -C shop", 0);

    assert_eq!(
        column(&report, "files", "path"),
        ["shop/cart.py", "shop/text.py"]
    );
}
