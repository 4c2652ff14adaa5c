//! `swisscheese plan`: shows who would review what, and at what cost, without calling a model.

use crate::cli::args::{ChangeArgs, DataFormat, PanelArgs, ProofArgs};
use crate::cli::{CommandResult, Context, Exit, output};
use crate::engine::{
    self, ConsentMode, Plan, PlannedPanelist, PlannedProofs, Risk, RiskLevel, RunOptions,
    StartMode, Subject,
};
use crate::model::{UserError, abbreviate_number, format_dollars, one_line, pluralize, printable};
use crate::report;
use crate::runtime::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// Print the prompts that this reviewer would get
    #[arg(long, value_name = "REVIEWER")]
    prompt: Option<String>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    panel: PanelArgs,
    #[command(flatten)]
    proof: ProofArgs,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let config = context.config()?;
    let options = RunOptions {
        subject: Subject::Change {
            selection: args.change.resolve(context, &config)?,
            start: StartMode::AlwaysNew,
        },
        config,
        folders: context.folders.clone(),
        panel: args.panel.resolve(context, &args.proof),
        consent: ConsentMode::Implied,
        on_screen: false,
    };
    let plan = block_on(engine::plan(&options))?;
    let text = match (args.prompt, args.format) {
        (None, DataFormat::Json) => report::json(&plan),
        (None, DataFormat::Text) => printable(&render(&plan)).into_owned(),
        (Some(name), DataFormat::Json) => {
            let prompts = prompts_of(&plan, &name)?;
            report::json(&serde_json::json!({"reviewer": name, "prompts": prompts}))
        }
        (Some(name), DataFormat::Text) => {
            let prompts = prompts_of(&plan, &name)?;
            printable(&prompts.join("\n════ next prompt ════\n\n")).into_owned()
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

/// Returns the prompts that the reviewer `name` would get, or an error if there are none.
fn prompts_of<'a>(plan: &'a Plan, name: &str) -> Result<&'a [String], UserError> {
    let reviewer = plan
        .reviewers
        .iter()
        .find(|planned| planned.panelist.name.as_str() == name);
    let cause = match reviewer {
        Some(planned) if !planned.prompts.is_empty() => return Ok(&planned.prompts),
        Some(planned) => format!("{name} would get no prompt: {}", describe_work(planned)),
        None => format!("there is no reviewer `{name}`"),
    };
    let with_prompts: Vec<&str> = plan
        .reviewers
        .iter()
        .filter(|planned| !planned.prompts.is_empty())
        .map(|planned| planned.panelist.name.as_str())
        .collect();
    let hint = if with_prompts.is_empty() {
        "`swisscheese plan` shows the panel".into()
    } else {
        format!("choose from: {}", with_prompts.join(", "))
    };
    Err(UserError::usage(cause, hint))
}

/// What a reviewer would do, or why it would do nothing.
fn describe_work(planned: &PlannedPanelist) -> String {
    let hunks = pluralize(planned.hunks, "hunk");
    let calls = pluralize(planned.calls, "call");
    if let Some(why) = &planned.panelist.skip_reason {
        format!("skipped: {why}")
    } else if let Some(error) = &planned.error {
        format!("would fail: {error}")
    } else if planned.panelist.judge_only {
        "only judges debates".into()
    } else if !planned.panelist.is_voter {
        format!("checks {hunks} without a model")
    } else {
        match (planned.calls, planned.reused) {
            (0, 0) => "has nothing to review".into(),
            (0, reused) => format!("uses cached results for {}", pluralize(reused, "hunk")),
            (_, 0) => format!("{hunks} in {calls}"),
            (_, reused) => format!("{hunks} in {calls}, {reused} cached"),
        }
    }
}

fn render(plan: &Plan) -> String {
    let mut out = format!("{} ({})\n\n", one_line(&plan.title, 200), plan.scope);
    let header = [
        "REVIEWER",
        "MODEL",
        "FAMILY",
        "PACK",
        "TOKENS",
        "SENT TO",
        "BILLED TO",
        "WORK",
    ];
    out += &output::table(header, plan.reviewers.iter().map(reviewer_row));
    for PlannedPanelist {
        panelist,
        pack_reason,
        ..
    } in &plan.reviewers
    {
        if let Some(why) = pack_reason {
            out += &format!(
                "{} uses the {} pack for this change: {why}.\n",
                panelist.name, panelist.pack
            );
        }
    }
    if let Some(risk) = &plan.risk {
        out += &describe_size(plan, risk);
    }
    out += &render_batches(plan);
    if !plan.skipped.is_empty() {
        out += "\nNot sent to a model\n";
        for file in &plan.skipped {
            out += &format!("  {} ({})\n", file.path, file.reason);
        }
    }
    if !plan.warnings.is_empty() {
        out += "\nWarnings\n";
        for warning in &plan.warnings {
            out += &format!("  {warning}\n");
        }
    }
    let estimate = abbreviate_number(plan.estimated_tokens);
    let cap = abbreviate_number(plan.run_tokens);
    let overrun = if plan.estimated_tokens > plan.run_tokens {
        ", so part of the change would go unreviewed; raise run_tokens under [budget]"
    } else {
        ""
    };
    out += &format!(
        "\nAbout {estimate} tokens, not counting follow-up calls and debates. The limit is \
         {cap}{overrun}.\n"
    );
    if plan.summary_tokens > 0 {
        let summary = abbreviate_number(plan.summary_tokens);
        out += &format!("In the cockpit, a summary of the change takes about {summary} more.\n");
    }
    out + &describe_proofs(&plan.proofs)
}

fn describe_proofs(proofs: &PlannedProofs) -> String {
    if let Some(obstacle) = &proofs.obstacle {
        return format!("No finding would be tested: {obstacle}.\n");
    }
    let names: Vec<&str> = proofs.writers.iter().map(|name| name.as_str()).collect();
    format!(
        "{} would write tests for up to {}, to be run in a sandbox. A call for {} of them takes \
         about {} tokens more.\n",
        names.join(" or "),
        pluralize(proofs.max_findings as usize, "serious finding"),
        proofs.max_findings.min(proofs.findings_per_call as u64),
        abbreviate_number(proofs.tokens_per_call)
    )
}

/// Why the panel is as large as it is.
fn describe_size(plan: &Plan, risk: &Risk) -> String {
    let reason = &risk.reason;
    let level = match risk.level {
        RiskLevel::High => return format!("The change gets the whole panel: {reason}.\n"),
        RiskLevel::Medium => "medium",
        RiskLevel::Low => "low",
    };
    let panelists = plan.reviewers.iter().map(|planned| &planned.panelist);
    let voters = panelists.filter(|panelist| panelist.is_voter && panelist.skip_reason.is_none());
    format!(
        "The change is of {level} risk, so it gets {}: {reason}.\n\
         To always use the whole panel, set size_by_risk = false under [review].\n",
        pluralize(voters.count(), "AI reviewer")
    )
}

fn reviewer_row(planned: &PlannedPanelist) -> [String; 8] {
    let panelist = &planned.panelist;
    let model = panelist.model.as_ref().unwrap_or(&panelist.agent);
    let family = panelist.family.as_ref().map(ToString::to_string);
    let pack = if panelist.takes_prompts() {
        panelist.pack.as_str()
    } else {
        ""
    };
    let mut cost = String::new();
    if planned.calls > 0 {
        cost = abbreviate_number(planned.estimated_tokens);
        if let Some(usd) = planned.estimated_usd {
            cost += &format!(", {}", format_dollars(usd));
        }
    }
    let payer = panelist
        .conditions
        .billing
        .as_ref()
        .map(|billing| billing.payer.clone());
    [
        panelist.name.to_string(),
        model.clone(),
        family.unwrap_or_default(),
        pack.to_owned(),
        cost,
        panelist.conditions.destination.clone().unwrap_or_default(),
        payer.unwrap_or_default(),
        describe_work(planned),
    ]
}

/// For each batch: its files, and the size of each layer of its context.
fn render_batches(plan: &Plan) -> String {
    let mut out = String::new();
    for (number, batch) in (1..).zip(&plan.batches) {
        let hunks = pluralize(batch.hunks.len(), "hunk");
        let files = pluralize(batch.files.len(), "file");
        out += &format!(
            "\nBatch {number} of {}: {hunks} in {files}\n",
            plan.batches.len()
        );
        out += &format!("  {}\n", one_line(&batch.files.join(" "), 300));
        let mut rows = vec![[
            "  Hunks".into(),
            abbreviate_number(batch.diff_tokens),
            batch.hunks.len().to_string(),
            String::new(),
        ]];
        for layer in &batch.layers {
            rows.push([
                format!("  {}", layer.layer.label()),
                abbreviate_number(layer.tokens),
                layer.given.to_string(),
                layer.gaps.join("; "),
            ]);
        }
        out += &output::table(["  CONTENT", "TOKENS", "ITEMS", "LEFT OUT"], rows);
    }
    out
}
