//! Where the gate's commit status goes on GitLab.

use serde_json::{Value, json};

use super::forge::{Fault, Forge, Kind, Response};
use super::server::{Server, status_says};
use super::world::eventually;

/// Serves until the status is a success, and returns where that went.
fn place_of_success(forge: &mut Forge) -> String {
    let _server = Server::start(forge, "--post");
    let place = || {
        forge
            .state()
            .statuses
            .iter()
            .find(|it| it.state == "success")
            .map(|it| it.place.clone())
    };
    eventually(|| format!("{:?}", forge.state().log), || place().is_some());
    place().unwrap()
}

fn set_pipeline(forge: &Forge, pipeline: Value) {
    forge.state().pulls.get_mut(&7).unwrap().pipeline = Some(pipeline);
}

#[test]
fn it_goes_into_the_head_pipeline_in_a_fork_and_is_sent_again_after_a_conflict() {
    let mut forge = Forge::new(Kind::GitLab, "cover");
    forge.state().pulls.get_mut(&7).unwrap().is_from_fork = true;
    forge.state().writers.insert("author");
    for _ in 0..2 {
        forge.stage(
            "/statuses/",
            Fault::Instead(Response::error(409, "Another update is in progress")),
        );
    }
    assert_eq!(
        place_of_success(&mut forge),
        format!("6 {} feature 70", forge.author("rev-parse HEAD"))
    );
    assert_eq!(forge.state().statuses[0].state, "pending");
}

#[test]
fn it_stays_out_of_the_pipeline_of_another_push() {
    let mut forge = Forge::new(Kind::GitLab, "cover");
    set_pipeline(
        &forge,
        json!({"id": 69, "project_id": 5, "sha": forge.author("rev-parse HEAD~"), "ref": "feature"}),
    );
    assert_eq!(
        place_of_success(&mut forge),
        format!("5 {} feature null", forge.author("rev-parse HEAD"))
    );
}

#[test]
fn it_goes_on_the_merge_commit_of_a_merged_results_pipeline() {
    let mut forge = Forge::new(Kind::GitLab, "cover");
    let merge = forge.author("commit-tree HEAD^{tree} -p main -p HEAD -m Merge");
    forge.publish(&merge, "refs/merge-requests/7/merge");
    set_pipeline(
        &forge,
        json!({"id": 71, "project_id": 5, "sha": merge, "ref": "refs/merge-requests/7/merge"}),
    );
    assert_eq!(
        place_of_success(&mut forge),
        format!("5 {merge} refs/merge-requests/7/merge 71")
    );
}

#[test]
fn it_is_set_again_in_a_pipeline_that_starts_after_the_review() {
    let forge = Forge::new(Kind::GitLab, "cover");
    let _server = Server::start(&forge, "--post");
    status_says(&forge, "success");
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
