//! Which messages the bands cover, and where their summaries go.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use rayon::prelude::*;

use super::draft::Draft;
use super::{Fate, Protection, Recipe, Rule, protect};
use crate::model::{BlockIndex, Content, Conversation, Text, TurnIndex, marks};
use crate::summarize::{Level, Outcome, Role, Task, extract};
use crate::{Result, tokens};

/// One side's prose in one turn.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BandTask {
    pub turn: TurnIndex,
    role: Role,
    level: Level,
    blocks: Vec<BlockIndex>,
}

impl BandTask {
    /// The turn as [`Task::turn`] gives it: its number less one.
    fn task_turn(&self, conversation: &Conversation) -> usize {
        conversation.turns[self.turn].number().map_or(0, |number| number - 1)
    }

    pub fn with_text(&self, conversation: &Conversation) -> Task {
        let texts: Vec<_> = self.blocks.iter().map(|&index| conversation.blocks[index].text().get()).collect();
        Task { turn: self.task_turn(conversation), role: self.role, level: self.level, text: texts.join("\n\n") }
    }
}

/// The summaries that a summariser wrote, by [`Task::turn`] and role.
pub(crate) struct Summaries(HashMap<(usize, Role), Text>);

impl Summaries {
    pub fn new(tasks: &[Task], outcomes: &[Outcome]) -> Self {
        let done =
            tasks.iter().zip(outcomes).filter_map(|(t, outcome)| Some(((t.turn, t.role), outcome.summary()?.into())));
        Self(done.collect())
    }
}

/// Offline summaries, each with the `chars` tokens of its message.
#[derive(Debug, Default)]
pub struct SummaryCache(Mutex<HashMap<BandTask, (u64, Option<Text>)>>);

/// The offline summary of each task, or `None` where its message is too short for one.
fn offline_summaries(draft: &Draft, tasks: &[BandTask], min_tokens: u64) -> Result<Vec<Option<Text>>> {
    let planner = draft.planner;
    let progress = draft.progress;
    let known = || planner.summary_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
    let missing: Vec<&BandTask> = {
        let known = known();
        tasks.iter().filter(|task| !known.contains_key(task)).collect()
    };
    let summarise = |task: &BandTask| {
        progress.check()?;
        let Task { text, role, level, .. } = task.with_text(&planner.conversation);
        let summary = extract(&text, role, planner.config.percent(level));
        Ok((task.clone(), (tokens::by_chars(&text), summary.map(Text::from))))
    };
    let made: Vec<_> = missing.into_par_iter().map(summarise).collect::<Result<_>>()?;
    let mut known = known();
    known.extend(made);
    Ok(tasks.iter().map(|task| known.get(task).filter(|(tokens, _)| *tokens >= min_tokens)?.1.clone()).collect())
}

/// Puts each summary in place of its message's last block, and returns the tasks.
pub fn apply(draft: &mut Draft, recipe: &Recipe, summaries: Option<&Summaries>) -> Result<Vec<BandTask>> {
    let tasks = tasks(draft, recipe);
    let texts = match summaries {
        Some(done) => {
            tasks.iter().map(|task| done.0.get(&(task.task_turn(draft.conversation), task.role)).cloned()).collect()
        }
        None => offline_summaries(draft, &tasks, recipe.min_tokens.unwrap_or(draft.planner.config.min_tokens))?,
    };
    for (task, summary) in tasks.iter().zip(texts) {
        let Some((summary, (&last, earlier))) = summary.zip(task.blocks.split_last()) else { continue };
        let mark = marks::labelled(draft.planner.cut_numbers.of_cut(last), "the full text, of which this is a summary");
        let text = format!("{}\n{mark}", summary.get()).into();
        let fate = Fate::Replace { text, rule: Rule::Summaries };
        if draft.size_as(last, &fate) < task.blocks.iter().map(|&index| draft.size(index)).sum() {
            draft.cut(last, fate);
            for &index in earlier {
                draft.set(index, Fate::Drop(Rule::Summaries));
            }
            draft.summarised_with.insert(last, earlier.to_vec());
        }
    }
    Ok(tasks)
}

fn tasks(draft: &Draft, recipe: &Recipe) -> Vec<BandTask> {
    let mut tasks = Vec::new();
    for turn in draft.turn_indexes() {
        let state = &draft.turns[turn];
        if state.ordinal.is_none() || state.pinned || state.dropped {
            continue;
        }
        let position = draft.position(turn);
        let Some(band) = recipe.bands.iter().find(|band| (band.start..band.end).contains(&position)) else { continue };
        for role in [Role::User, Role::Assistant] {
            let is_prose = |index: &BlockIndex| {
                let block = &draft.conversation.blocks[*index];
                let spoken = match &block.content {
                    Content::Prompt(text) => role == Role::User && !recipe.keep_prompts && !text.is_blank(),
                    _ => role == Role::Assistant && protect::is_prose(block),
                };
                let is_spared = match draft.protection[*index] {
                    Some(Protection::NewestReply) => recipe.keep_newest_reply,
                    other => other == Some(Protection::Pinned),
                };
                // The file of an earlier cut has the block's number already, so no summary of several blocks can take it.
                let is_saved = draft.inherited_cut(*index).is_some();
                spoken && !is_saved && block.sent && draft.is_whole(*index) && !is_spared
            };
            let blocks: Vec<BlockIndex> = draft.conversation.turns[turn].block_indexes().filter(is_prose).collect();
            if !blocks.is_empty() {
                tasks.push(BandTask { turn, role, level: band.level, blocks });
            }
        }
    }
    tasks
}
