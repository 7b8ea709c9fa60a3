//! The answer of `usage`.

use jiff::civil::Date;
use serde::Serialize;

use crate::model::SourceKind;
use crate::usage::{Grouping, Prices, Totals, UsageRow, UsageTable};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport<'a> {
    by: Grouping,
    totals: Figures,
    rows: Vec<Row<'a>>,
    unpriced_models: &'a [String],
    prices_date: Date,
    prices_file: Option<String>,
    missing: Missing,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    input_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    output_tokens: u64,
    requests: u64,
    cost_usd: f64,
    unpriced_tokens: u64,
    subagent_tokens: u64,
    credits: f64,
    premium_requests: f64,
}

#[derive(Serialize)]
struct Row<'a> {
    key: &'a str,
    #[serde(flatten)]
    figures: Figures,
    #[serde(flatten)]
    session: Option<RowSession<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RowSession<'a> {
    source: SourceKind,
    title: &'a str,
    project_path: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Missing {
    requests_with_early_output: u64,
    requests_without_input: u64,
    sessions_without_usage: usize,
}

impl<'a> UsageReport<'a> {
    pub fn new(table: &'a UsageTable, by: Grouping, prices: &Prices) -> Self {
        Self {
            by,
            totals: Figures::from(&table.totals),
            rows: table.rows.iter().map(Row::from).collect(),
            unpriced_models: &table.unpriced_models,
            prices_date: prices.date,
            prices_file: prices.own_file.as_ref().map(|path| path.display().to_string()),
            missing: Missing {
                requests_with_early_output: table.totals.early_output_requests,
                requests_without_input: table.totals.no_input_requests,
                sessions_without_usage: table.unrecorded_sessions,
            },
        }
    }
}

impl<'a> From<&'a UsageRow> for Row<'a> {
    fn from(row: &'a UsageRow) -> Self {
        let session = row.session.as_ref().map(|session| RowSession {
            source: session.source,
            title: &session.title,
            project_path: &session.project_path,
        });
        Self { key: &row.key, figures: Figures::from(&row.totals), session }
    }
}

impl From<&Totals> for Figures {
    fn from(totals: &Totals) -> Self {
        Self {
            input_tokens: totals.input,
            cache_read_tokens: totals.cache_read,
            cache_write_tokens: totals.cache_write,
            output_tokens: totals.output,
            requests: totals.requests,
            // The last digits of a sum depend on its order, and would differ from one grouping to the next.
            cost_usd: (totals.cost_usd * 1e9).round() / 1e9,
            unpriced_tokens: totals.unpriced_tokens,
            subagent_tokens: totals.subagent_tokens,
            credits: totals.credits(),
            premium_requests: totals.premium_requests(),
        }
    }
}
