//! What a forge's webhook delivers, and whether it is the forge that delivers it.

use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::json::Fields;
use crate::contract::{ForgeKind, Project, PullHeading, PullId, PullState, now};

#[derive(Debug, PartialEq)]
pub enum Delivery {
    /// It was opened, pushed to, edited or closed.
    Pull(Box<PullHeading>),
    /// Someone has answered a line comment, perhaps with a mark.
    Reply(PullId),
    Other,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Malformed,
    OtherRepository,
}

/// The header that holds the proof.
pub fn proof_header(kind: ForgeKind) -> &'static str {
    if kind == ForgeKind::Github { "x-hub-signature-256" } else { "x-gitlab-token" }
}

/// GitHub signs the body, and GitLab repeats the secret.
pub fn is_authentic(kind: ForgeKind, secret: &str, proof: &str, body: &[u8]) -> bool {
    if kind == ForgeKind::Gitlab {
        return is_same_secret(secret, proof);
    }
    let signature = proof.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    let check = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok().zip(signature);
    check.is_some_and(|(mac, signature)| mac.chain_update(body).verify_slice(&signature).is_ok())
}

/// Takes the same time wherever they differ, and whatever their lengths.
pub fn is_same_secret(one: &str, other: &str) -> bool {
    Sha256::digest(one).ct_eq(&Sha256::digest(other)).into()
}

/// The kind of event is read from the body, since no header is signed.
pub fn read(kind: ForgeKind, body: &[u8], projects: &[Project]) -> Result<Delivery, Refusal> {
    let said: Value = serde_json::from_slice(body).ok().filter(Value::is_object).ok_or(Refusal::Malformed)?;
    let (pull, is_reply, [name, address]) = match kind {
        ForgeKind::Github => (
            &said["pull_request"],
            said["comment"]["in_reply_to_id"].is_u64(),
            ["/repository/full_name", "/repository/html_url"],
        ),
        ForgeKind::Gitlab => {
            let is_own = said["object_kind"] == "merge_request";
            let is_reply = said["object_kind"] == "note" && said["object_attributes"]["type"] == "DiffNote";
            (
                &said[if is_own { "object_attributes" } else { "merge_request" }],
                is_reply,
                ["/project/path_with_namespace", "/project/web_url"],
            )
        }
    };
    let is_about_it = ["comment", "review", "thread"].iter().all(|key| said[key].is_null())
        && said["object_kind"].as_str().is_none_or(|own| own == "merge_request");
    if !pull.is_object() || !is_reply && !is_about_it {
        return Ok(Delivery::Other);
    }
    let named = projects
        .iter()
        .filter(|project| project.forge == kind && project.repository.eq_ignore_ascii_case(&said.text(name)));
    let project = named
        .max_by_key(|project| said.text(address).contains(&format!("//{}/", project.host)))
        .ok_or(Refusal::OtherRepository)?;
    let id = project
        .pull(pull.number(if kind == ForgeKind::Github { "/number" } else { "/iid" }).ok_or(Refusal::Malformed)?);
    if is_reply {
        return Ok(Delivery::Reply(id));
    }
    let either = |github, gitlab| pull.text(if kind == ForgeKind::Github { github } else { gitlab });
    let heading = PullHeading {
        id,
        url: either("/html_url", "/url"),
        title: pull.text("/title"),
        author: pull.text("/user/login"),
        state: if pull["merged_at"].is_string() {
            PullState::Merged
        } else {
            pull.text("/state").parse().unwrap_or(PullState::Open)
        },
        draft: pull["draft"] == true || pull["work_in_progress"] == true,
        head: either("/head/sha", "/last_commit/id"),
        target_branch: either("/base/ref", "/target_branch"),
        reviewers: pull.items("/requested_reviewers").map(|user| user.text("/login")).collect(),
        updated_at: Some(pull.time("/updated_at")).filter(|at| *at > 0).unwrap_or_else(now),
    };
    if heading.head.is_empty() { Err(Refusal::Malformed) } else { Ok(Delivery::Pull(Box::new(heading))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_githubs_example() {
        let proof = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let holds = |proof: &str, body: &str| {
            is_authentic(ForgeKind::Github, "It's a Secret to Everybody", proof, body.as_bytes())
        };
        assert_eq!(
            [
                holds(proof, "Hello, World!"),
                holds(proof, "Hello"),
                holds(&proof[..40], "Hello, World!"),
                holds("sha256=", "")
            ],
            [true, false, false, false]
        );
    }
}
