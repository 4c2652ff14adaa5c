//! `swisscheese plan`

use std::fmt::Write;

use super::args::{ChangeArgs, DataFormat, PanelArgs};
use super::{Context, Exit, Outcome, output};
use crate::engine::{self, Order, Plan, PlannedSeat, Start, Subject, Unconfirmed};
use crate::model::{UserError, count, dollars, one_line, printable, rounded};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// Print what this reviewer would be asked
    #[arg(long, value_name = "REVIEWER")]
    prompt: Option<String>,
    #[arg(long, default_value = "text")]
    format: DataFormat,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    panel: PanelArgs,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let config = context.config()?;
    let subject = Subject::Change {
        selection: args.change.resolve(context, &config)?,
        start: Start::Afresh,
    };
    let (folders, panel) = (context.folders.clone(), args.panel.resolve(context));
    let order = Order {
        subject,
        config,
        folders,
        panel,
        unconfirmed: Unconfirmed::Seat,
        on_screen: false,
    };
    let plan = crate::cockpit::block_on(engine::plan(&order))?;
    output::print(&match (args.prompt, args.format) {
        (None, DataFormat::Json) => report::json(&plan, true),
        (None, DataFormat::Text) => printable(&text(&plan)).into_owned(),
        (Some(name), DataFormat::Json) => report::json(
            &serde_json::json!({"reviewer": name, "prompts": prompts(&plan, &name)?}),
            true,
        ),
        (Some(name), DataFormat::Text) => {
            printable(&prompts(&plan, &name)?.join("\n════ the next call ════\n\n")).into_owned()
        }
    })?;
    Ok(Exit::Success)
}

fn prompts<'a>(plan: &'a Plan, name: &str) -> Result<&'a [String], UserError> {
    let asked: Vec<&PlannedSeat> = plan
        .reviewers
        .iter()
        .filter(|planned| !planned.prompts.is_empty())
        .collect();
    let hint = match &asked[..] {
        [] => "`swisscheese plan` shows the panel".into(),
        _ => format!(
            "choose from: {}",
            asked
                .iter()
                .map(|it| it.seat.name.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    match plan
        .reviewers
        .iter()
        .find(|planned| planned.seat.name.as_str() == name)
    {
        Some(planned) if !planned.prompts.is_empty() => Ok(&planned.prompts),
        Some(planned) => Err(UserError::new(
            format!("{name} would get no prompt: {}", duty(planned)),
            hint,
        )),
        None => Err(UserError::new(
            format!("there is no reviewer `{name}`"),
            hint,
        )),
    }
}

fn duty(planned: &PlannedSeat) -> String {
    let PlannedSeat {
        seat,
        calls,
        hunks,
        fault,
        ..
    } = planned;
    match (&seat.benched, fault) {
        (Some(why), _) => format!("benched, since {why}"),
        (_, Some(fault)) => format!("would fail: {fault}"),
        _ if seat.judge_only => "only judges".into(),
        _ if !seat.voter => format!("checks {} without a model", count(*hunks, "hunk")),
        _ if *calls == 0 && planned.reused > 0 => {
            format!("reuses {}", count(planned.reused, "hunk"))
        }
        _ if *calls == 0 => "has no hunk to read".into(),
        _ if planned.reused > 0 => {
            format!(
                "{} in {}, {} reused",
                count(*hunks, "hunk"),
                count(*calls, "call"),
                planned.reused
            )
        }
        _ => format!("{} in {}", count(*hunks, "hunk"), count(*calls, "call")),
    }
}

fn text(plan: &Plan) -> String {
    let mut out = format!("{} ({})\n\n", one_line(&plan.title, 200), plan.scope);
    let row = |planned: &PlannedSeat| {
        let seat = &planned.seat;
        let usd = planned
            .estimated_usd
            .map(|usd| format!(", {}", dollars(usd)))
            .unwrap_or_default();
        [
            seat.name.to_string(),
            seat.model.clone().unwrap_or_else(|| seat.agent.clone()),
            seat.family
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            if seat.is_model() {
                seat.pack.clone()
            } else {
                String::new()
            },
            if planned.calls > 0 {
                rounded(planned.estimated_tokens) + &usd
            } else {
                String::new()
            },
            seat.terms.destination.clone().unwrap_or_default(),
            seat.terms
                .billing
                .as_ref()
                .map(|billing| billing.payer.clone())
                .unwrap_or_default(),
            duty(planned),
        ]
    };
    let header = [
        "SEAT",
        "MODEL",
        "FAMILY",
        "PACK",
        "TOKENS",
        "SENT TO",
        "BILLED TO",
        "DUTY",
    ]
    .map(String::from);
    out += &output::table(
        &std::iter::once(header)
            .chain(plan.reviewers.iter().map(row))
            .collect::<Vec<_>>(),
    );
    for PlannedSeat { seat, routed, .. } in &plan.reviewers {
        out.extend(routed.iter().map(|why| {
            format!(
                "{} leads with {} in this series: {why}.\n",
                seat.name, seat.pack
            )
        }));
    }
    for (number, batch) in plan.batches.iter().enumerate() {
        let size = format!(
            "{} in {}",
            count(batch.hunks.len(), "hunk"),
            count(batch.files.len(), "file")
        );
        let _ = writeln!(
            out,
            "\nBatch {} of {}: {size}\n  {}",
            number + 1,
            plan.batches.len(),
            one_line(&batch.files.join(" "), 300)
        );
        let layers = batch.layers.iter().map(|layer| {
            [
                format!("  {}", layer.layer.title()),
                rounded(layer.tokens),
                layer.given.to_string(),
                layer.gaps.join("; "),
            ]
        });
        let head = [
            ["  LAYER", "TOKENS", "ITEMS", "LEFT OUT"].map(String::from),
            [
                "  Hunks".into(),
                rounded(batch.diff_tokens),
                batch.hunks.len().to_string(),
                String::new(),
            ],
        ];
        out += &output::table(&head.into_iter().chain(layers).collect::<Vec<_>>());
    }
    out.extend(plan.skipped.first().map(|_| "\nNot sent to a model\n"));
    out.extend(
        plan.skipped
            .iter()
            .map(|file| format!("  {} ({})\n", file.path, file.reason)),
    );
    out.extend(plan.warnings.first().map(|_| "\nWarnings\n"));
    out.extend(plan.warnings.iter().map(|warning| format!("  {warning}\n")));
    let [estimate, cap] = [plan.estimated_tokens, plan.run_tokens].map(rounded);
    let fate = if plan.estimated_tokens > plan.run_tokens {
        ", which would leave part of it unread"
    } else {
        ""
    };
    out + &format!(
        "\nAbout {estimate} tokens, before corrections and debates. The cap is {cap}{fate}.\n"
    )
}
