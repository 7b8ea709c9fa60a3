//! The `usage` command.

use clap::Args;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Context;
use super::args::ScopeArgs;
use super::output::table;
use crate::report::UsageReport;
use crate::usage::{self, Filter, Grouping, History, Prices, Totals, UsageRow, UsageTable};
use crate::{Result, catalog, text};

pub const EXAMPLES: &str = "\
Examples:
  threadtrim usage --by project --since 2026-03-01
  threadtrim usage --by session --project .";

#[derive(Args)]
pub struct UsageArgs {
    /// What each row stands for
    #[arg(long, ignore_case = true, default_value = "day")]
    by: Grouping,
    /// The first local day, as YYYY-MM-DD
    #[arg(long, value_name = "DATE", value_parser = usage::parse_day)]
    since: Option<Date>,
    /// The last local day, as YYYY-MM-DD
    #[arg(long, value_name = "DATE", value_parser = usage::parse_day)]
    until: Option<Date>,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(context: &Context, args: &UsageArgs) -> Result<()> {
    let roots = context.setup.roots();
    let ScopeArgs { source, project } = &args.scope;
    let mut filter = Filter { since: args.since, until: args.until, ..Filter::default() };
    filter.check()?;
    if let Some(project) = project {
        filter.projects = Some(catalog::named_projects(&roots, *source, Some(project))?.items);
    }
    // Other projects are read all the same, since a session of this one may be a copy of one of theirs.
    let history = History::load(&roots, *source, &TimeZone::system(), &context.progress)?;
    let usage = history.table(args.by, &filter);
    let report = UsageReport::new(&usage, args.by, &history.prices);
    context.success(&report, &history.warnings, || {
        let mut lines = Vec::new();
        if usage.rows.is_empty() {
            lines.push("No usage.".to_owned());
        } else {
            lines.push(usage_table(&usage, args.by));
            lines.push(history.prices.disclaimer());
        }
        lines.extend(usage.gaps());
        if !usage.unpriced_models.is_empty() {
            lines.push(format!("You can add prices in {}.", Prices::own_path(&roots).display()));
        }
        lines.join("\n")
    })
}

fn usage_table(usage: &UsageTable, grouping: Grouping) -> String {
    let heading = match grouping {
        Grouping::Day => "DAY",
        Grouping::Month => "MONTH",
        Grouping::Project => "PROJECT",
        Grouping::Model => "MODEL",
        Grouping::Session => "SESSION",
    };
    let charged = if usage.totals.charge_text().is_some() { "CHARGED" } else { "" };
    let rows = usage.rows.iter().map(|row| cells(label(row), &row.totals));
    table(
        [heading, ">REQUESTS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">EST. COST", charged],
        rows.chain([cells("Total".to_owned(), &usage.totals)]),
    )
}

fn label(row: &UsageRow) -> String {
    match &row.session {
        Some(session) => format!("{}  {}", text::short_id(&session.id), text::one_line(&session.title, 40)),
        None => text::tail(&row.key, 60),
    }
}

fn cells(label: String, totals: &Totals) -> [String; 8] {
    [
        label,
        totals.requests.to_string(),
        text::tokens(totals.input),
        text::tokens(totals.cache_read),
        text::tokens(totals.cache_write),
        text::tokens(totals.output),
        totals.cost_text(),
        totals.charge_text().unwrap_or_default(),
    ]
}
