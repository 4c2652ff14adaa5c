//! `setup` installs what reproductions need.

use super::prover::{Case, SHOWS_NEGATIVE_TOTAL, configure, proof_of, report_of, world_with};
use crate::support::output::assert_contains;

#[test]
fn what_it_installs_from_read_is_in_every_copy_but_its_build_is_not() {
    let Some(world) = world_with(&[]) else { return };
    std::fs::create_dir(world.home.join("sdk")).unwrap();
    std::fs::write(world.home.join("sdk/tool.py"), "").unwrap();
    let settings = "[proof]\nread = ['~/sdk']\n\
        setup = ['sh', '-c', 'mkdir deps dist && cp ~/sdk/tool.py deps && touch ~/installed']";
    let script = format!(
        "import os, deps.tool\nopen(os.path.expanduser('~/installed'))\n\
         assert not os.path.exists('dist')\n{SHOWS_NEGATIVE_TOTAL}"
    );
    let proof = proof_of(
        &world,
        Case::negative_total(&[("repro.py", &script)]),
        settings,
    );
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
}

#[test]
fn it_runs_on_the_base_of_someone_elses_change() {
    let Some(world) = world_with(&[]) else { return };
    world.git("commit -q --amend --no-edit --author=Eve<eve@example.test>");
    let settings = "[proof]\nsetup = ['cp', 'shop/text.py', 'seen.txt']";
    let script = format!("print(open('seen.txt').read())\n{SHOWS_NEGATIVE_TOTAL}");
    configure(
        &world,
        &[Case::negative_total(&[("repro.py", &script)])],
        settings,
    );
    let proof = &report_of(&world, "--prove")["findings"][0]["proof"];
    assert_contains(proof["head"]["output"].as_str().unwrap(), "Hello");
}

#[test]
fn its_failure_is_reported_with_its_last_words() {
    let Some(world) = world_with(&[]) else { return };
    let settings = "[proof]\nsetup = ['sh', '-c', 'echo no such package; exit 7']";
    let files = [("repro.py", SHOWS_NEGATIVE_TOTAL)];
    configure(&world, &[Case::negative_total(&files)], settings);
    let report = report_of(&world, "").to_string();
    assert_contains(&report, "exited with 7 (no such package)");
}
