//! The answers of `show`, `check` and `clone`.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::Items;
use crate::catalog::SessionInfo;
use crate::clone::Cloned;
use crate::model::lineage::Lineage;
use crate::model::{Conversation, Step, TurnKind, TurnNumber};
use crate::tokens::{Breakdown, Category, Estimator, Ledger, StepTokens};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShowAnswer<'a> {
    pub session: SessionInfo,
    estimator: Estimator,
    context_tokens: u64,
    recorded_tokens: Option<u64>,
    fixed_tokens: u64,
    window_tokens: u64,
    window_stated: bool,
    compacts_at_tokens: Option<u64>,
    /// Prompts that a rewind left behind.
    rewound_prompts: usize,
    model: Option<&'a str>,
    pub lineage: Option<&'a Lineage>,
    /// What stands before the first prompt.
    preamble: Option<TokenCounts>,
    pub turns: Vec<ShownTurn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<ShownStep>>,
    #[serde(flatten)]
    pub items: Option<Items>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShownTurn {
    /// `None` for a cancelled request.
    pub turn: Option<TurnNumber>,
    pub prompt: String,
    pub cancelled: bool,
    pub in_context: bool,
    pub tool_calls: usize,
    pub tokens: TokenCounts,
    pub cumulative: TokenCounts,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShownStep {
    /// `None` before the first prompt.
    pub turn: Option<TurnNumber>,
    pub context_tokens: u64,
    pub recorded_tokens: Option<u64>,
}

pub fn steps(conversation: &Conversation, ledger: &Ledger) -> Vec<ShownStep> {
    let step = |(step, tokens): (&Step, &StepTokens)| ShownStep {
        // The block before it is in its turn even where it produced none.
        turn: conversation.turn_number_at(step.start.saturating_previous()),
        context_tokens: tokens.context.total(),
        recorded_tokens: tokens.recorded,
    };
    conversation.steps.iter().zip(&ledger.steps).map(step).collect()
}

/// The total is the sum of the four, without the fixed overhead.
#[derive(Clone, Copy, Serialize)]
pub struct TokenCounts {
    pub user: u64,
    /// The part of `user` that nobody typed.
    pub injected: u64,
    pub assistant: u64,
    pub thinking: u64,
    pub tool: u64,
    pub total: u64,
}

impl From<Breakdown> for TokenCounts {
    fn from(breakdown: Breakdown) -> Self {
        let [user, assistant, thinking, tool] = Category::ALL.map(|category| breakdown.get(category));
        Self {
            user,
            injected: breakdown.injected(),
            assistant,
            thinking,
            tool,
            total: breakdown.total() - breakdown.fixed(),
        }
    }
}

pub fn show<'a>(conversation: &'a Conversation, ledger: &Ledger) -> ShowAnswer<'a> {
    let mut turns = conversation.turns.iter().zip(&ledger.turns).peekable();
    let preamble = turns.next_if(|(turn, _)| turn.kind == TurnKind::Preamble).map(|(_, tokens)| tokens.own.into());
    let turns = turns.map(|(turn, tokens)| ShownTurn {
        turn: turn.turn_number(),
        prompt: conversation.prompt(turn),
        cancelled: turn.kind == TurnKind::Cancelled,
        in_context: conversation.in_context(turn),
        tool_calls: conversation.tool_calls(turn).count(),
        tokens: tokens.own.into(),
        cumulative: tokens.cumulative.into(),
    });
    ShowAnswer {
        session: SessionInfo::of(conversation),
        estimator: ledger.estimator,
        context_tokens: ledger.context.total(),
        recorded_tokens: ledger.recorded,
        fixed_tokens: ledger.context.fixed(),
        window_tokens: ledger.window,
        window_stated: ledger.window_stated,
        compacts_at_tokens: conversation.compacts_at,
        rewound_prompts: conversation.rewound_prompts,
        model: conversation.model.as_deref(),
        lineage: conversation.lineage.as_ref(),
        preamble,
        turns: turns.collect(),
        steps: None,
        items: None,
    }
}

pub fn check(conversation: &Conversation) -> Value {
    let problems = conversation.problems.iter();
    let problems =
        problems.map(|p| json!({"kind": p.kind, "message": p.to_string(), "count": p.count, "line": p.line}));
    json!({"ok": conversation.problems.is_empty(), "problems": problems.collect::<Vec<_>>()})
}

pub fn clone(cloned: &Cloned) -> Value {
    let forecast = &cloned.forecast;
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
    let savings: Vec<_> =
        forecast.savings.iter().map(|(rule, tokens)| json!({"rule": rule, "tokens": tokens})).collect();
    let stats = json!({
        "originalTurns": forecast.turns_before,
        "clonedTurns": forecast.turns_after,
        "removedTurns": forecast.turns_before - forecast.turns_after,
        "originalTokens": forecast.before.total(),
        "clonedTokens": forecast.after.total(),
        "removedTokens": forecast.removed(),
        "compressionRatio": forecast.percent_removed(),
        "compression": cloned.compression,
    });
    let mut answer = without_nulls(json!({
        "success": true,
        "session": {"sessionId": cloned.id, "customTitle": cloned.title},
        "stats": without_nulls(stats),
        "savings": savings,
        "mended": cloned.mended,
        "sessionPath": path(&cloned.path),
        "backupPath": path(&cloned.backup),
        "writtenToDisk": cloned.path.is_some(),
        "debugLogPath": path(&cloned.debug_log),
        "estimator": forecast.estimator,
        "resumeCommand": cloned.resume_command,
    }));
    let cuts = cloned.cuts.iter();
    answer["cutFolder"] = json!(path(&cloned.cut_folder));
    answer["cuts"] = cuts
        .map(|cut| json!({"number": cut.number, "item": cut.item, "tokens": cut.tokens, "path": path(&cut.path)}))
        .collect();
    answer["openUrl"] = json!(cloned.open_url);
    answer
}

/// These fields of a clone's answer are optional, not nullable.
fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
