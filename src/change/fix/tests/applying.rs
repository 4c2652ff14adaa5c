//! Applying a patch and undoing it.

use super::*;
use crate::change::fix::journal::Journal;

/// A patch that changes `a`, deletes `b` and adds `new/c`.
fn scene_with_patch() -> (Scene, Patch) {
    let scene = Scene::new(&[("a", &numbers()), ("b", "b\n")]);
    scene.agent_replaces("a", "line 10\n", "ten\n");
    std::fs::remove_file(scene.copied("b")).unwrap();
    write(scene.copied("new/c"), "c\n");
    let patch = scene.patch();
    (scene, patch)
}

#[track_caller]
fn assert_untouched(scene: &Scene) {
    assert_eq!(scene.git(&["status", "--porcelain"]), "?? changed.txt\n");
    assert!(!scene.real("new").exists());
}

#[test]
fn a_patch_changes_only_the_work_tree_and_undo_restores_it() {
    let (scene, patch) = scene_with_patch();
    assert_eq!(scene.apply(&patch).unwrap(), ["a", "b", "new/c"]);
    let status = scene.git(&["status", "--porcelain"]);
    assert_eq!(status, " M a\n D b\n?? changed.txt\n?? new/\n");
    assert_refused(scene.apply(&patch), "have this patch already");
    scene.undo().unwrap();
    assert_untouched(&scene);
    assert_refused(scene.undo(), "no patch has been applied");
}

#[test]
fn edits_elsewhere_outlast_applying_and_undoing() {
    let (scene, patch) = scene_with_patch();
    scene.user_replaces("a", "line 2\n", "two\nand more\n");
    scene.apply(&patch).unwrap();
    scene.user_replaces("a", "line 11\n", "");
    assert!(scene.text("a").contains("line 9\nten\nline 12\n"));
    scene.undo().unwrap();
    let expected = numbers()
        .replace("line 2\n", "two\nand more\n")
        .replace("line 11\n", "");
    assert_eq!(scene.text("a"), expected);
}

#[test]
fn a_line_that_was_changed_meanwhile_stops_the_whole_patch() {
    let (scene, patch) = scene_with_patch();
    scene.user_replaces("a", "line 10\n", "line 10 \n");
    assert_refused(scene.apply(&patch), "a:10 has changed");
    scene.user_replaces("a", "line 10 \n", "line 10\n");
    scene.user_replaces("b", "b", "mine");
    assert_refused(scene.apply(&patch), "b has changed");
    assert_eq!(scene.text("a"), numbers());
}

#[test]
fn undo_refuses_to_lose_a_later_edit() {
    let (scene, patch) = scene_with_patch();
    scene.apply(&patch).unwrap();
    scene.user_replaces("new/c", "c", "mine");
    assert_refused(scene.undo(), "new/c has changed");
    assert!(scene.text("a").contains("ten"));
}

#[test]
fn another_branch_gets_neither_the_patch_nor_its_undoing() {
    let (scene, patch) = scene_with_patch();
    scene.git(&["switch", "-qc", "other"]);
    assert_refused(scene.apply(&patch), "not checked out");
    scene.git(&["switch", "-q", "main"]);
    scene.apply(&patch).unwrap();
    scene.git(&["switch", "-q", "other"]);
    assert_refused(scene.undo(), "applied on the branch main");
}

#[test]
fn nothing_is_written_through_a_symlink() {
    let (scene, patch) = scene_with_patch();
    let outside = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(outside.path(), scene.real("new")).unwrap();
    assert_refused(scene.apply(&patch), "new is a symlink");
    assert_eq!(scene.text("a"), numbers());
}

#[test]
fn a_failure_half_way_takes_the_first_files_back() {
    let (scene, patch) = scene_with_patch();
    let key = HashKey::random();
    let folder = scene.folder.path().join("patches");
    let transaction = scene
        .patches
        .plan(&scene.change, &scene.redactor, &patch)
        .unwrap();
    scene.user_replaces("b", "b", "mine");
    let result = Journal::open(&folder, &key).unwrap().run(&transaction);
    assert_refused(
        result,
        "cannot write b: another program has just changed it",
    );
    scene.user_replaces("b", "mine", "b");
    assert_untouched(&scene);
    assert!(!scene.patches.can_undo(&scene.change.info));
}

#[test]
fn a_kill_at_any_step_is_rolled_back_at_the_next_start() {
    let (scene, patch) = scene_with_patch();
    let key = HashKey::random();
    let folder = scene.folder.path().join("patches");
    let patches = AppliedPatches::new(folder.clone(), key.clone());
    let transaction = patches
        .plan(&scene.change, &scene.redactor, &patch)
        .unwrap();
    for steps_done in 0..=6 {
        Journal::open(&folder, &key)
            .unwrap()
            .begin(&transaction)
            .unwrap();
        for step in 0..steps_done {
            let write = &transaction.writes[step % 3];
            let temporary = transaction.temporary(step % 3);
            if step < 3 {
                write.stage(&transaction.root, &temporary).unwrap();
            } else {
                write.commit(&transaction.root, &temporary).unwrap();
            }
        }
        assert_eq!(patches.recover(), Ok(Some(transaction.root.clone())));
        assert_untouched(&scene);
    }
}
