//! Sees whether an agent CLI works in the sandbox, and whether its own sandbox does, before a
//! review relies on either.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::agents::Cli;
use super::probe::{Capabilities, SHELF_LIFE};
use super::program::Program;
use crate::model::{UserError, one_line};

/// What becomes of the sandbox in which an agent runs its own tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnSandbox {
    /// It works, or the agent has none.
    Kept,
    /// It does not work inside ours, which holds the tools in its place.
    Replaced,
    /// It does not work, and nothing can take its place.
    Broken,
}

/// Fails if the agent does not start inside its sandbox, or has lost there the stored login that it
/// `uses_login` with.
pub async fn check(
    cli: &Cli,
    program: &Program,
    uses_login: bool,
    probes: &Path,
) -> Result<(), UserError> {
    let Some((sandbox, _)) = &program.sandbox else {
        return Ok(());
    };
    if let Err(said) = starts_inside(cli, program, probes).await {
        let cause = format!(
            "it does not start in {} ({})",
            sandbox.name(),
            one_line(&said, 200)
        );
        return Err(UserError::new(
            cause,
            "list the folders that it is installed in under `read`",
        ));
    }
    let Some(words) = cli.login_status else {
        return Ok(());
    };
    if !uses_login || program.try_out(words).await.is_ok() {
        return Ok(());
    }
    Err(UserError::new(
        format!(
            "it is not logged in inside {}, where a keychain is out of reach",
            sandbox.name()
        ),
        format!("set {}, and list that in its `env`", cli.keys.join(" or ")),
    ))
}

/// Some agents take seconds to start, so a success is remembered for as long as what the agent said
/// of itself.
async fn starts_inside(cli: &Cli, program: &Program, probes: &Path) -> Result<(), String> {
    let receipt = receipt_path(cli, program, probes);
    if receipt.as_deref().is_some_and(is_fresh) {
        return Ok(());
    }
    program.try_out("--version").await?;
    if let Some(Err(error)) = receipt.map(|path| std::fs::write(path, "it starts\n")) {
        tracing::debug!(%error, "cannot remember that an agent starts in the sandbox");
    }
    Ok(())
}

fn is_fresh(receipt: &Path) -> bool {
    let written_at = receipt.metadata().and_then(|metadata| metadata.modified());
    written_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < SHELF_LIFE))
}

fn receipt_path(cli: &Cli, program: &Program, probes: &Path) -> Option<PathBuf> {
    let (sandbox, needs) = program.sandbox.as_ref()?;
    let file = program.path.metadata().ok()?;
    let key = serde_json::to_vec(&(
        env!("CARGO_PKG_VERSION"),
        sandbox.name(),
        &program.path,
        &program.args,
        &needs.read,
        [file.ctime(), file.ctime_nsec()],
    ));
    let digest = hex::encode(Sha256::digest(key.ok()?));
    Some(probes.join(format!("{}-{}.confined", cli.agent, &digest[..16])))
}

/// Without its own sandbox, the agent's shell can use the agent's login and its hosts. So ours
/// takes its place only where the text that the model reads is the user's own.
pub async fn own_sandbox(
    cli: &Cli,
    program: &Program,
    capabilities: &Capabilities,
    is_foreign: bool,
) -> OwnSandbox {
    let Some(words) = cli.own_sandbox else {
        return OwnSandbox::Kept;
    };
    // A version that lacks the command would take its words for a prompt.
    let command = format!(
        "{} {}",
        cli.agent,
        words.split(' ').next().unwrap_or_default()
    );
    if !capabilities.offers(&command) || succeeds_without_refreshing(cli, program, words).await {
        OwnSandbox::Kept
    } else if program.sandbox.is_some() && !is_foreign {
        OwnSandbox::Replaced
    } else {
        OwnSandbox::Broken
    }
}

async fn succeeds_without_refreshing(cli: &Cli, program: &Program, words: &str) -> bool {
    if program.sandbox.is_some() {
        return program.try_out(words).await.is_ok();
    }
    let Ok(empty) = tempfile::tempdir() else {
        return false;
    };
    program
        .logged_out(cli, empty.path())
        .try_out(words)
        .await
        .is_ok()
}
