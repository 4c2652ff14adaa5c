//! `swisscheese doctor`: shows which agents work on this machine, and how to fix the others.

use crate::cli::args::DataFormat;
use crate::cli::diagnosis::{
    Diagnosis, HookDiagnosis, Problem, ReviewerDiagnosis, SandboxDiagnosis,
};
use crate::cli::{CommandResult, Context, Exit, output};
use crate::model::printable;
use crate::proof::Survey;
use crate::{cockpit, report};

const MAX_MODELS_SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let mut diagnosis = Diagnosis::run(context, context.config())?;
    // Settings that cannot be read are among the problems already.
    if let Ok(config) = context.config()
        && let Err(error) = cockpit::check_settings(&config, &context.folders)
    {
        diagnosis.problems.push(Problem::from(error));
    }
    let text = match args.format {
        DataFormat::Json => report::json(&diagnosis),
        DataFormat::Text => printable(&render(&diagnosis)).into_owned(),
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

fn render(diagnosis: &Diagnosis) -> String {
    let mut out = format!("Settings  {}\n", diagnosis.config);
    for problem in &diagnosis.problems {
        out += &render_problem(problem);
    }
    out += &format!("Data      {}\n", diagnosis.data);
    out += &render_sandbox(&diagnosis.sandbox);
    out += &render_proof(&diagnosis.proof, diagnosis.sandbox.mechanism.is_some());
    let agents_title = if diagnosis.reviewers.is_empty() {
        "Agents"
    } else {
        "Agents (not used, because your settings list the reviewers)"
    };
    out += &render_section(agents_title, &diagnosis.agents);
    out += &render_section("Configured reviewers", &diagnosis.reviewers);
    out += &render_hooks(&diagnosis.hooks);
    out
}

fn render_hooks(hooks: &[HookDiagnosis]) -> String {
    if hooks.is_empty() {
        return String::new();
    }
    let mut out = String::from("\nHooks\n");
    for hook in hooks {
        let sign = if hook.problems.is_empty() {
            '✓'
        } else {
            '✗'
        };
        out += &format!("\n{sign} {}\n", hook.name);
        out += &format!(
            "  reviews   {}\n  file      {}\n",
            hook.repository, hook.file
        );
        for problem in &hook.problems {
            out += &render_problem(problem);
        }
    }
    out
}

fn render_sandbox(sandbox: &SandboxDiagnosis) -> String {
    let mode = &sandbox.mode;
    let mut out = match sandbox.mechanism {
        Some(name) => format!("Sandbox   {name} (setting: {mode})\n"),
        None => format!("Sandbox   none works here (setting: {mode})\n"),
    };
    for gap in &sandbox.leaves_open {
        out += &format!("  allows    {gap}\n");
    }
    for Problem { cause, fix } in &sandbox.passed_over {
        out += &format!("  not used  {cause}; {fix}\n");
    }
    if let Some(problem) = &sandbox.problem {
        out += &render_problem(problem);
    }
    out
}

fn render_proof(survey: &Survey, has_sandbox: bool) -> String {
    let state = if !has_sandbox {
        "no code is run without a sandbox"
    } else if survey.in_checkout {
        "reproductions run in the sandbox"
    } else {
        "run `doctor` in a checkout to see its toolchains"
    };
    let mut out = format!("Proof     {state} (setting: {})\n", survey.mode);
    for toolchain in &survey.toolchains {
        out += &format!("  found     {toolchain}\n");
    }
    for program in &survey.missing {
        out +=
            &format!("  missing   `{program}` is not on PATH, so code that needs it cannot run\n");
    }
    if !survey.setup.is_empty() {
        out += &format!("  setup     {}\n", survey.setup.join(" "));
    }
    if !survey.test.is_empty() {
        out += &format!("  tests     {}\n", survey.test.join(" "));
    } else if survey.in_checkout {
        out += "  tests     no command was found; `test` under [proof] can name one\n";
    }
    out
}

fn render_section(title: &str, reviewers: &[ReviewerDiagnosis]) -> String {
    if reviewers.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{title}\n");
    for reviewer in reviewers {
        out += &render_reviewer(reviewer);
    }
    out
}

fn render_reviewer(reviewer: &ReviewerDiagnosis) -> String {
    let sign = if reviewer.usable {
        '✓'
    } else if reviewer.installed {
        '✗'
    } else {
        '·'
    };
    let mut title = vec![reviewer.name.as_str()];
    if reviewer.agent != reviewer.name {
        title.push(&reviewer.agent);
    }
    if let Some(version) = &reviewer.version {
        title.push(version);
    }
    let mut out = format!("\n{sign} {}\n", title.join("  "));

    let mut row = |label: &str, value: &str| {
        if !value.is_empty() {
            out += &format!("  {label:10}{value}\n");
        }
    };
    if reviewer.usable && matches!(reviewer.agent.as_str(), "command" | "sarif") {
        row(
            "checked",
            "only that its program exists; it was not run, so its answers are untested",
        );
    }
    if let Some(destination) = &reviewer.destination {
        row("sent to", destination);
    }
    if let Some(billing) = &reviewer.billing {
        row(
            "billed to",
            &format!("{} ({})", billing.payer, billing.kind),
        );
    }
    if reviewer.installed
        && let Some(family) = &reviewer.family
    {
        row("family", family);
    }
    row("models", &list_models(reviewer));
    row("supports", &reviewer.capabilities.join(", "));
    row("lacks", &reviewer.lacks.join(", "));
    // A chat endpoint starts no process, so there is nothing to confine.
    if reviewer.installed && reviewer.agent != "openai" {
        row("sandbox", if reviewer.sandboxed { "yes" } else { "no" });
    }
    row("limits", &reviewer.degradations.join("; "));

    for problem in &reviewer.problems {
        out += &render_problem(problem);
    }
    out
}

fn list_models(reviewer: &ReviewerDiagnosis) -> String {
    let models = &reviewer.models;
    if models.is_empty() && reviewer.version.is_some() {
        "unknown: the agent does not list its models".into()
    } else if models.len() > MAX_MODELS_SHOWN {
        let (shown, hidden) = models.split_at(MAX_MODELS_SHOWN);
        format!("{}, and {} more", shown.join(", "), hidden.len())
    } else {
        models.join(", ")
    }
}

fn render_problem(Problem { cause, fix }: &Problem) -> String {
    format!("  problem   {cause}\n  fix       {fix}\n")
}
