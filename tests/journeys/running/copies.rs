//! What a copy has, and what one run can do to the next.

use std::os::unix::fs::symlink;

use super::prover::{
    Case, SHOWS_NEGATIVE_TOTAL, assert_inconclusive, branch, configure, proof_of, report_of,
    world_with,
};
use crate::support::output::assert_contains;

const SECRET: &str = concat!("ghp_", "Zq8LmV3xKp7RtY2wNc5HbJ9dFg4SaE6uXo1i");

#[test]
fn uncommitted_work_keeps_its_bytes_modes_and_links_but_no_secret_or_key() {
    let Some(world) = world_with(&[]) else { return };
    world.write(&[
        ("settings.txt", &format!("token = {SECRET}\n")),
        (".env", "PASSWORD=mine\n"),
        ("private/notes.txt", "mine\n"),
        ("AGENTS.md", "windows\r\n"),
        ("run.sh", "#!/bin/sh\n"),
    ]);
    std::fs::write(world.repo.join("data.bin"), b"\0\xff").unwrap();
    std::fs::write(
        world.repo.join("users.db"),
        format!("\0\x01{}\0", SECRET.replace('Z', "B")),
    )
    .unwrap();
    std::fs::write(world.repo.join("latin.txt"), b"caf\xe9 cr\xe8me\n").unwrap();
    symlink("run.sh", world.repo.join("inside")).unwrap();
    symlink("../home", world.repo.join("outside")).unwrap();
    world.command("chmod", "+x run.sh").status().unwrap();

    let script = format!(
        "import os\nread = lambda path: open(path, 'rb').read()\n\
         print(sorted(set(os.listdir()) - {{'shop', 'repro.py'}}))\n\
         if os.path.exists('inside'):\n    \
         print(read('data.bin'), read('latin.txt'), read('AGENTS.md'), os.system('./inside'))\n    \
         print('has secret:', b'ghp_' in read('settings.txt'))\n{SHOWS_NEGATIVE_TOTAL}"
    );
    let files = [("repro.py", script.as_str())];
    configure(
        &world,
        &[Case::negative_total(&files)],
        "exclude = ['private/**']",
    );
    let proof = &report_of(&world, "")["findings"][0]["proof"];

    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
    let output = proof["head"]["output"].as_str().unwrap();
    let names = "['AGENTS.md', 'data.bin', 'inside', 'latin.txt', 'run.sh', 'settings.txt']";
    assert_contains(output, names);
    assert_contains(
        output,
        r"b'\x00\xff' b'caf\xe9 cr\xe8me\n' b'windows\r\n' 0",
    );
    assert_contains(output, "has secret: False");
    assert_eq!(proof["base"]["output"], "[]");
}

#[test]
fn a_failure_that_a_placeholder_causes_is_not_a_defect() {
    let Some(world) = world_with(&[]) else { return };
    let head = "from keys import TOKEN\ndef works():\n    return len(TOKEN) == 40\n";
    let base = [
        ("keys.py", &*format!("TOKEN = '{SECRET}'\n")),
        ("login.py", "def works():\n    return True\n"),
    ];
    branch(&world, &base, &[("login.py", head)]);
    let script = "import login\nassert login.works(), 'DEFECT: it fails'\n";
    let files = [("repro.py", script)];
    let case = Case {
        path: "login.py",
        quote: "return len(TOKEN) == 40",
        ..Case::negative_total(&files)
    };
    assert_inconclusive(&proof_of(&world, case, ""), "`TOKEN`");
}

#[test]
fn a_secret_elsewhere_in_a_new_file_does_not_matter() {
    let Some(world) = world_with(&[]) else { return };
    let gap = "\n".repeat(12);
    let text = format!("CASES = [('GET', '{SECRET}')]{gap}def works(method):\n    return False\n");
    world.commit(&[("login.py", &text)]);
    let files = [(
        "repro.py",
        "import login\nassert login.works('GET'), 'DEFECT: it fails'\n",
    )];
    let case = Case {
        path: "login.py",
        quote: "return False",
        ..Case::negative_total(&files)
    };
    let proof = proof_of(&world, case, "");
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
}

#[test]
fn a_link_named_node_modules_opens_no_folder_of_the_users() {
    let Some(world) = world_with(&["node"]) else {
        return;
    };
    let private = world.home.join("project/node_modules");
    std::fs::create_dir_all(&private).unwrap();
    std::fs::write(private.join("mine"), "").unwrap();
    symlink(&private, world.repo.join("node_modules")).unwrap();
    world.commit(&[("package.json", "{}"), ("index.js", "")]);
    let script = format!("open({:?})\n", private.join("mine"));
    let proof = proof_of(&world, Case::negative_total(&[("repro.py", &script)]), "");
    assert_inconclusive(&proof, "exited with 1");
}

#[test]
fn a_run_sees_nothing_that_an_earlier_one_has_left() {
    let Some(world) = world_with(&[]) else { return };
    let script = format!(
        "import os\nfor path in ['mark', '~/mark', '../mark', '$TMPDIR/mark']:\n    \
         open(os.path.expanduser(os.path.expandvars(path)), 'x')\n{SHOWS_NEGATIVE_TOTAL}"
    );
    let proof = proof_of(&world, Case::negative_total(&[("repro.py", &script)]), "");
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
}

#[test]
fn a_command_that_edits_the_code_and_puts_it_back_shows_nothing() {
    let Some(world) = world_with(&[]) else { return };
    let script = "text = open('shop/cart.py').read()\nopen('shop/cart.py', 'w').write(text)\n\
                  raise SystemExit('DEFECT: made up')\n";
    let proof = proof_of(&world, Case::negative_total(&[("repro.py", script)]), "");
    assert_inconclusive(&proof, "it changed shop/cart.py");
}

#[test]
fn a_base_that_lacks_the_tested_definition_counts_as_new_code() {
    let Some(world) = world_with(&[]) else { return };
    let cart = "def rebate(amount, discount):\n    return amount - discount\n";
    world.commit(&[("shop/cart.py", cart)]);
    let script = SHOWS_NEGATIVE_TOTAL.replace("total", "rebate");
    let proof = proof_of(&world, Case::negative_total(&[("repro.py", &script)]), "");
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
    assert_contains(proof["detail"].as_str().unwrap(), "`rebate` is new code");
}
