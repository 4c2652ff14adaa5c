//! Where the gate's commit status goes on GitLab.

use serde_json::{Value, json};

use crate::support::forge::{Fault, Forge, Kind, Response};
use crate::support::server::{Server, wait_for_status};
use crate::support::world::eventually;

/// Serves until a status is a success, and returns where it went: "project commit ref pipeline".
fn serve_until_success(forge: &Forge) -> String {
    let _server = Server::start(forge, "--post");
    eventually(
        || format!("{:?}", forge.state().log),
        || place_of_success(forge).is_some(),
    );
    place_of_success(forge).unwrap()
}

fn place_of_success(forge: &Forge) -> Option<String> {
    let state = forge.state();
    let success = state
        .statuses
        .iter()
        .find(|status| status.state == "success")?;
    Some(success.place.clone())
}

/// Sets the head pipeline of merge request 7, without changing its time of update.
fn set_pipeline(forge: &Forge, pipeline: Value) {
    forge.state().pulls.get_mut(&7).unwrap().pipeline = Some(pipeline);
}

#[test]
fn the_status_goes_into_the_head_pipeline_in_a_fork_and_is_sent_again_after_a_conflict() {
    let forge = Forge::new(Kind::GitLab, "cover");
    forge.state().pulls.get_mut(&7).unwrap().is_from_fork = true;
    forge.state().writers.insert("author");
    for _ in 0..2 {
        forge.stage_fault(
            "/statuses/",
            Fault::Instead(Response::error(409, "Another update is in progress")),
        );
    }

    let place = serve_until_success(&forge);

    let head = forge.author_git("rev-parse HEAD");
    assert_eq!(place, format!("6 {head} feature 70"));
    assert_eq!(forge.state().statuses[0].state, "pending");
}

#[test]
fn the_status_stays_out_of_the_pipeline_of_another_push() {
    let forge = Forge::new(Kind::GitLab, "cover");
    let parent = forge.author_git("rev-parse HEAD~");
    set_pipeline(
        &forge,
        json!({"id": 69, "project_id": 5, "sha": parent, "ref": "feature"}),
    );

    let place = serve_until_success(&forge);

    let head = forge.author_git("rev-parse HEAD");
    assert_eq!(place, format!("5 {head} feature null"));
}

#[test]
fn the_status_goes_on_the_merge_commit_of_a_merged_results_pipeline() {
    let forge = Forge::new(Kind::GitLab, "cover");
    let merge = forge.author_git("commit-tree HEAD^{tree} -p main -p HEAD -m Merge");
    forge.publish(&merge, "refs/merge-requests/7/merge");
    set_pipeline(
        &forge,
        json!({"id": 71, "project_id": 5, "sha": merge, "ref": "refs/merge-requests/7/merge"}),
    );

    let place = serve_until_success(&forge);

    assert_eq!(place, format!("5 {merge} refs/merge-requests/7/merge 71"));
}

#[test]
fn the_status_is_set_again_in_a_pipeline_that_starts_after_the_review() {
    let forge = Forge::new(Kind::GitLab, "cover");
    let _server = Server::start(&forge, "--post");
    wait_for_status(&forge, "success");

    set_pipeline(
        &forge,
        json!({"id": 72, "project_id": 5, "sha": forge.head(7), "ref": "feature"}),
    );

    let latest = || forge.state().statuses.last().unwrap().clone();
    eventually(
        || format!("{:?}", latest()),
        || latest().place.ends_with(" 72") && latest().state == "success",
    );
}
