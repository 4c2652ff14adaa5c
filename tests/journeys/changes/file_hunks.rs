//! Renames, modes, symlinks and empty files, each of which is a hunk of its own.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::forge::on_both_forges;
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, print_record};

const WORKFLOW: &str = "on: push\njobs:\n  test:\n    runs-on: linux\n    steps: []\n";

/// A new branch without changes, whose base also has `files`.
fn branch_from_base(files: &[(&str, &str)]) -> World {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(files);
    world.git("checkout -qB feature");
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);
    world
}

/// Changes only the mode of a file in the work tree.
fn make_executable(world: &World, path: &str) {
    std::fs::set_permissions(
        world.repo.join(path),
        std::fs::Permissions::from_mode(0o755),
    )
    .unwrap();
}

/// Runs a review, and returns the last line of each hunk that it sent to `ann`.
fn review_sends(world: &World, args: &str) -> Vec<String> {
    let before = world.requests("ann").len();
    world.json(&format!("review {args}"), 0);

    let mut last_lines = Vec::new();
    for request in &world.requests("ann")[before..] {
        for text in column(request, "hunks", "text") {
            let last_line = text.lines().last().unwrap();
            last_lines.push(last_line.trim_start_matches("\\ ").to_owned());
        }
    }
    last_lines
}

/// A critical with a suggestion, cited at the given place.
fn finding(path: &str, line: u32, quote: &str) -> Value {
    json!({
        "type": "finding",
        "severity": "critical",
        "category": "correctness",
        "path": path,
        "line_start": line,
        "quote": quote,
        "claim": "The tests no longer run",
        "suggestion": "on: pull",
    })
}

/// The workflow is moved away, and `ann` reports that.
fn rename_with_finding(record: &Value) -> World {
    let world = branch_from_base(&[("workflows/ci.yml", WORKFLOW)]);
    world.git("mv workflows/ci.yml ci.yml");
    let script = format!(
        "case $request in *'renamed from'*) {} esac; cover",
        print_record(record)
    );
    world.configure_panel("", &[("ann", &script), ("oli", "cover")]);
    world
}

#[test]
fn renames_modes_symlinks_and_empty_files_are_sent_from_the_index_a_commit_and_a_patch() {
    let world = branch_from_base(&[("ci.yml", WORKFLOW), ("gone", ""), ("run.sh", "true\n")]);
    world.git("mv ci.yml ci.off");
    world.git("rm -q gone");
    make_executable(&world, "run.sh");
    symlink("/etc/passwd", world.repo.join("users")).unwrap();
    world.git("add -A");
    let expected = [
        "renamed from ci.yml to ci.off",
        "deleted the empty file gone",
        "file mode: run.sh is now executable",
        "added users as a symlink to /etc/passwd",
        "No newline at end of file",
    ];

    assert_eq!(review_sends(&world, "--staged --full"), expected);

    world.commit(&[]);
    assert_eq!(review_sends(&world, "HEAD --full"), expected);

    std::fs::write(world.home.join("change.patch"), world.git("diff main")).unwrap();
    assert_eq!(
        review_sends(&world, "--patch ../home/change.patch --full"),
        expected
    );
    assert_eq!(
        column(&world.latest_report(), "files", "added"),
        ["0", "0", "0", "1"]
    );
}

#[test]
fn an_untracked_empty_file_and_symlink_are_sent() {
    let world = branch_from_base(&[("a", "a\n")]);
    world.write(&[("__init__.py", "")]);
    symlink("a", world.repo.join("b")).unwrap();

    assert_eq!(
        review_sends(&world, "")[..2],
        [
            "added the empty file __init__.py",
            "added b as a symlink to a"
        ]
    );
}

#[test]
fn a_moved_symlink_is_sent_with_its_target() {
    let world = branch_from_base(&[("a", "a\n")]);
    symlink("../key", world.repo.join("shop/link")).unwrap();
    world.commit(&[]);
    world.git("mv shop/link link");

    assert_eq!(
        review_sends(&world, "--staged"),
        ["renamed from shop/link to link; link is a symlink to ../key"]
    );
}

#[test]
fn a_rename_needs_coverage_beside_the_edits_of_its_file() {
    let world = branch_from_base(&[("ci.yml", WORKFLOW)]);
    world.git("mv ci.yml test.yml");
    world.commit(&[("test.yml", &format!("{WORKFLOW}name: test\n"))]);
    let only_the_edit = "ids=${ids#*,}; cover";
    world.configure_panel("", &[("ann", only_the_edit), ("oli", only_the_edit)]);

    let report = world.json("review --check", 3);

    assert_eq!(column(&report, "hunks", "state"), ["unreviewed", "clear"]);
}

#[test]
fn a_rename_sends_only_itself_and_again_when_its_target_differs() {
    let world = branch_from_base(&[("ci.yml", WORKFLOW)]);
    world.commit(&[("ci.yml", &format!("{WORKFLOW}name: test\n"))]);

    assert_eq!(review_sends(&world, ""), ["+name: test"]);

    world.git("mv ci.yml one.yml");
    assert_eq!(review_sends(&world, ""), ["renamed from ci.yml to one.yml"]);
    assert_eq!(review_sends(&world, ""), [""; 0]);

    world.git("mv one.yml two.yml");
    assert_eq!(review_sends(&world, ""), ["renamed from ci.yml to two.yml"]);
}

#[test]
fn an_excluded_name_hides_no_move_mode_or_symlink() {
    let world = branch_from_base(&[
        (".swisscheese.toml", "exclude = ['vendor']"),
        ("in.py", "moves = 'in'\n"),
        ("vendor/link.py", "becomes = 'a link'\n"),
        ("vendor/out.py", "moves = 'out'\n"),
        ("vendor/stays.py", "moves = 'within'\n"),
        ("yarn.lock", "x\n"),
    ]);
    world.git("mv in.py vendor/in.py");
    world.git("mv vendor/out.py out.py");
    world.git("mv vendor/stays.py vendor/within.py");
    make_executable(&world, "yarn.lock");
    std::fs::remove_file(world.repo.join("vendor/link.py")).unwrap();
    symlink("../.env", world.repo.join("vendor/link.py")).unwrap();
    world.commit(&[]);

    let report = world.json("review", 0);

    let files = report["files"].as_array().unwrap();
    let skipped: Vec<&Value> = files
        .iter()
        .filter(|file| !file["skipped"].is_null())
        .map(|file| &file["path"])
        .collect();
    assert_eq!(files.len(), 6);
    assert_eq!(
        skipped,
        ["vendor/link.py", "vendor/within.py"],
        "the text that the link replaces stays excluded"
    );
}

#[test]
fn a_renamed_key_file_stays_out_of_the_snapshot() {
    let world = branch_from_base(&[(".env", "WORD=swordfish\n")]);
    world.git("mv .env settings.txt");
    world.commit(&[("a.py", "a = 1\n")]);
    world.configure_panel(
        "",
        &[(
            "ann",
            r#"find "$(field checkout)" -type f > "$HOME/listing"; cover"#,
        )],
    );

    world.json("review", 0);

    assert!(world.read("listing").contains("a.py"));
    assert!(!world.read("listing").contains("settings.txt"));
}

#[test]
fn a_finding_on_a_rename_passes_the_check_however_it_is_cited() {
    for record in [
        finding("ci.yml", 0, "renamed from workflows/ci.yml to ci.yml"),
        finding("workflows/ci.yml", 1, "workflows/ci.yml"),
        finding("ci.yml", 1, "on: push"),
    ] {
        let world = rename_with_finding(&record);

        let report = world.json("review --check", 1);

        let found = &report["findings"][0];
        assert_eq!(found["path"], "ci.yml");
        assert_eq!(found["line_start"], 0);
        assert_eq!(found["suggestion"], Value::Null);
    }
}

#[test]
fn reports_do_not_cite_line_0_for_a_finding_on_a_rename() {
    let world = rename_with_finding(&finding("ci.yml", 0, "renamed"));

    world.json("review", 0);

    for format in ["text", "markdown"] {
        let text = world.run(&format!("show --format {format}")).stdout;

        assert!(text.contains("The tests no longer run"), "{text}");
        assert!(!text.contains("ci.yml:0"), "{text}");
    }

    let sarif: Value = serde_json::from_str(&world.run("show --format sarif").stdout).unwrap();
    let region = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"];
    assert_eq!(*region, json!({"startLine": 1, "endLine": 1}));
}

#[test]
fn an_accepted_finding_on_a_rename_outlasts_an_edit_and_ends_with_the_rename() {
    let world = rename_with_finding(&finding("ci.yml", 0, "renamed"));
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} accept"));
    world.commit(&[("ci.yml", &format!("name: test\n{WORKFLOW}"))]);

    let report = world.json("review --check", 1);

    assert_eq!(column(&report, "findings", "id"), [id]);
    assert_eq!(report["decision"], "block");
    assert_eq!(report["findings"][0]["line_end"], 0);

    world.git("reset -q --hard main");
    world.commit(&[("other.txt", "x\n")]);
    let report = world.json("review --check", 0);
    assert_eq!(column(&report, "findings", "status"), ["fixed"]);
}

#[test]
fn an_accepted_finding_on_a_rename_stands_when_git_no_longer_sees_a_rename() {
    let world = rename_with_finding(&finding("ci.yml", 0, "renamed"));
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} accept"));
    world.commit(&[("ci.yml", "name: rewritten\n")]);

    let report = world.json("review --check", 1);

    assert_eq!(report["decision"], "block");
}

#[test]
fn a_dismissal_of_a_rename_is_kept_through_an_edit_of_another_file() {
    let world = rename_with_finding(&finding("ci.yml", 0, "renamed"));
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} dismiss"));
    world.commit(&[("other.txt", "x\n")]);

    let report = world.json("review --check", 0);

    assert_eq!(column(&report, "findings", "mark"), ["dismiss"]);
}

#[test]
fn a_submodule_and_a_binary_file_are_holes() {
    let world = branch_from_base(&[("a", "a\n")]);
    world.commit(&[("tool.bin", "\0\u{1}")]);
    world.git(&format!(
        "update-index --add --cacheinfo 160000,{},library",
        "1".repeat(40)
    ));
    world.git("commit -qm Add");

    let report = world.json("review feature --check", 3);

    assert_eq!(column(&report, "files", "skipped"), ["submodule", "binary"]);
}

#[test]
fn the_cockpit_shows_a_rename_with_its_finding() {
    let world = rename_with_finding(&finding("ci.yml", 0, "renamed"));

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("renamed from workflows/ci.yml to ci.yml");
    terminal.wait_for_text("The tests no longer run");
    terminal.wait_for_text("✓ ann");
    terminal.wait_for_text("✓ oli");

    terminal.press("q");
    terminal.expect_clean_exit();
}

#[test]
fn a_finding_on_an_empty_file_is_posted_in_the_summary() {
    let script = print_record(&finding("skip-tests", 0, "added the empty file")) + "cover";
    on_both_forges(&script, |forge| {
        forge.push("skip-tests", "");

        forge.world.json("review 7", 0);
        let ran = forge.world.run("post");
        assert_eq!(ran.code, 0);
        let (lines, summaries) = forge.posted();
        assert!(lines.is_empty());
        assert!(summaries[0].body.contains("`skip-tests`"));
        assert!(summaries[0].body.contains("The tests no longer run"));
    });
}
