//! What a forge's webhook delivers, and whether it is the forge that delivers it.

use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::json::Fields;
use crate::model::{ForgeKind, Project, PullId};

/// A delivery may be late or doubled, so it only says where to look. What is there is read from the
/// forge.
#[derive(Debug, PartialEq)]
pub enum Delivery {
    /// Something has happened in a pull request, which then had this head, if the delivery says.
    Pull {
        id: PullId,
        head: Option<String>,
    },
    /// A branch was pushed to, or a pipeline has started. That can bear on any pull request.
    Project(Project),
    Other,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Malformed,
    OtherRepository,
}

/// The header that holds the proof.
pub fn proof_header(kind: ForgeKind) -> &'static str {
    if kind == ForgeKind::Github {
        "x-hub-signature-256"
    } else {
        "x-gitlab-token"
    }
}

/// GitHub signs the body, and GitLab repeats the secret.
pub fn is_authentic(kind: ForgeKind, secret: &str, proof: &str, body: &[u8]) -> bool {
    if kind == ForgeKind::Gitlab {
        return is_same_secret(secret, proof);
    }
    let signature = proof
        .strip_prefix("sha256=")
        .and_then(|digits| hex::decode(digits).ok());
    let check = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
        .ok()
        .zip(signature);
    check.is_some_and(|(mac, signature)| mac.chain_update(body).verify_slice(&signature).is_ok())
}

/// Takes the same time wherever they differ, and whatever their lengths.
pub fn is_same_secret(one: &str, other: &str) -> bool {
    Sha256::digest(one).ct_eq(&Sha256::digest(other)).into()
}

/// The kind of event is read from the body, since no header is signed.
pub fn read(kind: ForgeKind, body: &[u8], projects: &[Project]) -> Result<Delivery, Refusal> {
    let said: Value = serde_json::from_slice(body)
        .ok()
        .filter(Value::is_object)
        .ok_or(Refusal::Malformed)?;
    match kind {
        ForgeKind::Github => read_github(&said, projects),
        ForgeKind::Gitlab => read_gitlab(&said, projects),
    }
}

fn read_github(said: &Value, projects: &[Project]) -> Result<Delivery, Refusal> {
    let name = said.text("/repository/full_name");
    let project = || {
        served(
            projects,
            ForgeKind::Github,
            &name,
            &said.text("/repository/html_url"),
        )
    };
    if said["pull_request"].is_object() {
        pull(
            project()?,
            said.number("/pull_request/number"),
            said.text("/pull_request/head/sha"),
        )
    } else if said["issue"]["pull_request"].is_object() {
        pull(project()?, said.number("/issue/number"), String::new())
    } else if said.text("/ref").starts_with("refs/heads/") {
        Ok(project().map_or(Delivery::Other, Delivery::Project))
    } else {
        Ok(Delivery::Other)
    }
}

fn read_gitlab(said: &Value, projects: &[Project]) -> Result<Delivery, Refusal> {
    let name = said.text("/project/path_with_namespace");
    let project = || {
        served(
            projects,
            ForgeKind::Gitlab,
            &name,
            &said.text("/project/web_url"),
        )
    };
    let request = match said["object_kind"].as_str() {
        Some("push" | "pipeline") => {
            return Ok(project().map_or(Delivery::Other, Delivery::Project));
        }
        Some("merge_request") => &said["object_attributes"],
        Some("note" | "emoji") if said["merge_request"].is_object() => &said["merge_request"],
        _ => return Ok(Delivery::Other),
    };
    pull(
        project()?,
        request.number("/iid"),
        request.text("/last_commit/id"),
    )
}

fn pull(project: Project, number: Option<u32>, head: String) -> Result<Delivery, Refusal> {
    let id = project.pull(number.ok_or(Refusal::Malformed)?);
    Ok(Delivery::Pull {
        id,
        head: if head.is_empty() { None } else { Some(head) },
    })
}

/// The address tells apart two hosts that have a repository of the same name.
fn served(
    projects: &[Project],
    kind: ForgeKind,
    name: &str,
    address: &str,
) -> Result<Project, Refusal> {
    let named = projects
        .iter()
        .filter(|project| project.forge == kind && project.repository.eq_ignore_ascii_case(name));
    named
        .max_by_key(|project| address.contains(&format!("//{}/", project.host)))
        .cloned()
        .ok_or(Refusal::OtherRepository)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_githubs_example() {
        let proof = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let holds = |proof: &str, body: &str| {
            is_authentic(
                ForgeKind::Github,
                "It's a Secret to Everybody",
                proof,
                body.as_bytes(),
            )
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
