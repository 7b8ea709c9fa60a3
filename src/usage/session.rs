//! What one session used, with its subagents.

use std::collections::BTreeSet;

use super::table::unpriced_sentence;
use super::{Prices, Totals, dedup};
use crate::model::Conversation;
use crate::model::usage::UsageLog;
use crate::{Progress, Result, Roots, catalog};

/// No other session is looked at, so this includes the requests that a fork's log repeats from its original's.
#[derive(Debug, Clone, Default)]
pub struct SessionUsage {
    pub totals: Totals,
    pub unpriced_models: Vec<String>,
    pub warnings: Vec<String>,
}

impl SessionUsage {
    pub fn load(session: &Conversation, prices: &Prices, roots: &Roots, progress: &Progress) -> Result<Self> {
        let mut usage = Self::default();
        let mut logs: Vec<UsageLog> = [&session.usage].into_iter().chain(session.subagent_usage()).cloned().collect();
        if !session.is_subagent {
            let side = catalog::side_usage_logs(session, roots, progress)?;
            logs.extend(side.logs);
            usage.warnings = side.warnings;
        }
        let starters = dedup::links(&logs, |log| log.started_by.clone());
        logs.retain(|log| dedup::chain(&log.session_id, &starters).any(|id| id == session.usage.session_id));
        dedup::remove_copies(&mut logs);

        let mut unpriced_models = BTreeSet::new();
        for log in &logs {
            let model_prices: Vec<_> = log.models.iter().map(|model| prices.of(model)).collect();
            for record in &log.records {
                let second = record.time.unwrap_or(log.modified);
                let cost = model_prices[record.model as usize].map(|prices| prices.cost(record, second).total());
                usage.totals.add(&Totals::of_record(record, cost));
                if cost.is_none() && record.tokens.total() > 0 {
                    unpriced_models.insert(log.model_of(record));
                }
            }
        }
        usage.unpriced_models = unpriced_models.into_iter().map(String::from).collect();
        Ok(usage)
    }

    /// A sentence for each thing that the figures leave out.
    pub fn gaps(&self) -> Vec<String> {
        unpriced_sentence(&self.unpriced_models).into_iter().chain(self.totals.gaps()).collect()
    }
}
