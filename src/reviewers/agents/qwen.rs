//! Qwen Code. Its stream has the shape of Claude Code's.

use serde_json::Value;

use super::{ALWAYS, Cli, Feature, Job, claude, escape_at_signs, restore_at_signs};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};
use crate::reviewers::{Cause, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Qwen,
    vendor: None,
    homes: &[("QWEN_HOME", ".qwen")],
    token_files: &[],
    settings_files: &[],
    login_status: None,
    login_hint: "run `qwen` and log in",
    keys: &[],
    help: &["--help"],
    models: None,
    guard: "--output-format stream-json --safe-mode --approval-mode default --exclude-tools \
            agent,skill,web_fetch,enter_worktree,exit_worktree,cron_create,loop_wakeup,tool_search,tool_call,\
            record_artifact,send_message,report_findings",
    features: &[
        (Feature::Streaming, "--include-partial-messages"),
        (Feature::Schema, "--json-schema"),
        (Feature::TurnCap, "--max-session-turns"),
        (Feature::UsageReport, ALWAYS),
    ],
    reads_outside: false,
    own_sandbox: None,
    names_its_cost: false,
    prepare,
    call_settings: None,
    parser: |_| Box::<Stream>::default(),
};

/// Left alone, it retries without end.
const MOST_RETRIES: u32 = 3;

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    job.start_outside(launch)?;
    escape_at_signs(launch);
    let withheld = job.withheld(["read_file", "grep_search", "glob list_directory"]);
    launch.option(
        "--exclude-tools",
        withheld.first().map(|_| withheld.join(",")),
    );
    launch.option("--model", job.model());
    launch.option(
        "--include-directories",
        Some(job.call.request.checkout.display()),
    );
    launch.args(
        job.can(Feature::Streaming)
            .then_some("--include-partial-messages"),
    );
    launch.option("--max-session-turns", job.turn_cap());
    let schema = job
        .schema()
        .map(|schema| job.write("schema.json", schema))
        .transpose()?;
    launch.option("--json-schema", schema.map(|path| format!("@{path}")));
    launch.set("QWEN_USAGE_STATISTICS_ENABLED", "false");
    Ok(())
}

#[derive(Default)]
struct Stream {
    like_claude: claude::Stream,
    retries: u32,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/type"), text(event, "/subtype")) {
            ("system", "retry") if event["data"]["preserveText"] == true => Vec::new(),
            ("system", "retry") => self.retry(event),
            ("assistant", _) if event["message"]["stop_reason"] == "tool_use" => {
                self.retries = 0;
                let turn = Native::Turn(Some(usage(&event["message"])));
                self.like_claude
                    .parse(event)
                    .into_iter()
                    .chain([turn])
                    .collect()
            }
            ("result", _) => self.like_claude.result(event, usage(event)),
            _ => self
                .like_claude
                .parse(event)
                .into_iter()
                .filter(|meaning| !matches!(meaning, Native::Turn(_)))
                .collect(),
        }
    }

    fn restore(&self, answer: &mut Value) {
        restore_at_signs(answer);
    }
}

impl Stream {
    fn retry(&mut self, event: &Value) -> Vec<Native> {
        self.retries += 1;
        if self.retries > MOST_RETRIES {
            let reason = "its server keeps refusing it, or sending broken answers";
            return vec![Native::Hopeless(Failure::of(Cause::Passing(None), reason))];
        }
        self.like_claude.restart(format!(
            "retry in {} s",
            tokens(event, "/data/delayMs") / 1000
        ))
    }
}

fn usage(holder: &Value) -> Usage {
    Usage {
        input_tokens: tokens(holder, "/usage/input_tokens"),
        cached_input_tokens: tokens(holder, "/usage/cache_read_input_tokens"),
        output_tokens: tokens(holder, "/usage/output_tokens"),
        ..Usage::default()
    }
}
