//! A reproduction that runs away is stopped. Each one here also ends by itself, in case it is not.

use serde_json::Value;

use super::prover::{
    Case, assert_inconclusive, configure, proof_of, under_each_mechanism, world_with,
};

fn proof_with_limits(script: &str, limits: &str) -> Option<Value> {
    let world = world_with(&[])?;
    let files = [("repro.py", script)];
    Some(proof_of(&world, Case::negative_total(&files), limits))
}

#[test]
fn one_that_hangs_times_out() {
    let script = "import time\ntime.sleep(30)\n";
    let Some(proof) = proof_with_limits(script, "[proof]\ntimeout = 1") else {
        return;
    };
    assert_inconclusive(&proof, "timed out after 1 s");
}

#[test]
fn one_that_fills_the_disk_is_stopped() {
    let script = "for number in range(20):\n    open(f'f{number}', 'w').write('x' * 2**20)\n";
    let Some(proof) = proof_with_limits(script, "[sandbox]\ndisk_mb = 5") else {
        return;
    };
    assert_inconclusive(&proof, "5 MB of disk");
}

#[test]
fn one_that_prints_without_end_is_stopped_and_little_is_kept() {
    let script = "for _ in range(40):\n    print('x' * 2**20)\n";
    let Some(proof) = proof_with_limits(script, "") else {
        return;
    };
    assert_inconclusive(&proof, "MB of output");
    assert!(proof["head"]["output"].as_str().unwrap().len() < 8000);
}

#[test]
fn one_that_keeps_forking_is_stopped() {
    let Some(mut world) = world_with(&[]) else {
        return;
    };
    let script = "import os, time\nfor _ in range(6):\n    os.fork()\ntime.sleep(30)\n";
    let files = [("repro.py", script)];
    configure(
        &world,
        &[Case::negative_total(&files)],
        "[sandbox]\nprocesses = 20",
    );
    under_each_mechanism(&mut world, |_, proof| {
        assert_inconclusive(proof, "20 processes")
    });
}
