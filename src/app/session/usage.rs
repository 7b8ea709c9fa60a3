//! What the open session has used, which takes reading its subagents' logs.

use std::sync::Arc;

use super::LoadedSession;
use crate::app::env::AppEnv;
use crate::app::errors::error_sentence;
use crate::app::job::Job;
use crate::text;
use crate::usage::{self, Prices, SessionUsage};

/// The line under a session's title.
#[derive(Default)]
pub struct UsageLine {
    pub text: String,
    /// The tokens by kind, what the cost is, and what the figures leave out.
    pub explanation: String,
}

#[derive(Default)]
pub struct UsageSummary {
    /// It is empty until the usage has been counted.
    pub line: UsageLine,
    is_requested: bool,
    job: Job<UsageLine>,
}

impl UsageSummary {
    /// Call it when the session has been read again. The old line stays until the new one is ready.
    pub fn invalidate(&mut self) {
        self.is_requested = false;
    }

    pub fn poll(&mut self, loaded: &Arc<LoadedSession>, env: &AppEnv) {
        if let Some(counted) = self.job.poll() {
            self.line = counted.unwrap_or_else(|error| UsageLine {
                text: format!("The usage cannot be shown. {}", error_sentence(&error)),
                explanation: String::new(),
            });
        }
        if !self.is_requested && !self.job.is_running() {
            self.is_requested = true;
            let loaded = Arc::clone(loaded);
            let roots = env.roots.clone();
            self.job.start(&env.workers, move |progress| {
                let prices = loaded.prices.as_ref().map_err(Clone::clone)?;
                let usage = SessionUsage::load(&loaded.conversation, prices, &roots, progress)?;
                Ok(UsageLine::new(&usage, prices, &loaded))
            });
        }
    }
}

impl UsageLine {
    fn new(usage: &SessionUsage, prices: &Prices, loaded: &LoadedSession) -> Self {
        let totals = &usage.totals;
        let is_priced = totals.unpriced_tokens < totals.tokens();
        let mut parts = Vec::new();
        if totals.tokens() > 0 {
            let requests = text::count(totals.requests as usize, "request");
            parts.push(format!("Used {} tokens in {requests}", text::tokens(totals.tokens())));
            parts.push(if is_priced { format!("{} at list prices", totals.cost_text()) } else { totals.cost_text() });
        }
        if totals.subagent_tokens > 0 && !loaded.conversation.is_subagent {
            let cost = totals.subagent_cost_usd;
            let cost = if cost > 0.0 { format!(" and {}", usage::dollars(cost)) } else { String::new() };
            parts.push(format!("of which subagents {}{cost}", text::tokens(totals.subagent_tokens)));
        }
        parts.extend(totals.charge_text().map(|charge| format!("{charge} charged")));
        if parts.is_empty() {
            return Self { text: "No usage is recorded".to_owned(), explanation: String::new() };
        }
        let mut sentences = vec![format!("{}.", totals.kinds_text()), prices.disclaimer()];
        sentences.extend(usage.gaps());
        sentences.extend(usage.warnings.iter().take(3).map(|warning| text::sentence(warning)));
        Self { text: parts.join(" · "), explanation: sentences.join("\n") }
    }
}
