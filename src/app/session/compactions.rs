//! What each compaction of a session did: how much it saved, and what it lost.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::labels::BlockLabel;
use crate::model::{ActionKind, Block, BlockIndex, ClonePolicy, Content, Conversation};
use crate::plan::Label;
use crate::text;
use crate::tokens::Ledger;

/// Shorter words, such as "the" and "run", are in any summary.
const SHORTEST_TELLING_WORD: usize = 4;
/// A prompt is judged by its start, since a long one is mostly pasted material.
const JUDGED_CHARS: usize = 600;

pub struct Compaction {
    /// The context before and after, in `model` tokens.
    pub before: u64,
    pub after: u64,
    /// `None` for a summary that only the model can read.
    pub losses: Option<Vec<LossList>>,
}

/// Some of the blocks that a compaction replaced.
pub struct LossList {
    pub title: String,
    /// Each block with its line. There is at least one.
    pub entries: Vec<(BlockIndex, String)>,
}

/// The compactions by the block of their summary. This visits every block, so it belongs in a job.
pub fn find(conversation: &Conversation, labels: &[BlockLabel], ledger: &Ledger) -> HashMap<BlockIndex, Compaction> {
    let mut replaced = HashMap::<BlockIndex, Vec<BlockIndex>>::default();
    for (index, block) in conversation.indexed_blocks() {
        if let Some(summary) = block.compacted_by {
            replaced.entry(summary).or_default().push(index);
        }
    }
    let mut compactions = HashMap::default();
    let mut previous_turn = None;
    for (index, block) in conversation.indexed_blocks() {
        if !matches!(block.content, Content::Summary(_)) {
            continue;
        }
        let replaced = replaced.remove(&index).unwrap_or_default();
        let losses = if block.is_trim() {
            Some(cut_by_trim(conversation, labels, ledger, &replaced))
        } else if block.policy == ClonePolicy::Encrypted {
            None
        } else {
            Some(unmentioned(conversation, labels, &block.text().get(), &replaced))
        };
        let turn = conversation.turn_holding(index);
        let next_step = conversation.steps_begun_by(index);
        let last_request = || Some(ledger.steps.get(next_step.checked_sub(1)?)?.context);
        // The ledger has the exact size for the first compaction of each turn.
        let is_first_of_turn = previous_turn.replace(turn) != Some(turn);
        let before = ledger.turns[turn].before_compaction.filter(|_| is_first_of_turn).or_else(last_request);
        let after = ledger.steps.get(next_step).map_or(ledger.context, |step| step.context);
        compactions
            .insert(index, Compaction { before: before.unwrap_or_default().total(), after: after.total(), losses });
    }
    compactions
}

/// What a trim did not carry over as it was, the largest first.
fn cut_by_trim(
    conversation: &Conversation,
    labels: &[BlockLabel],
    ledger: &Ledger,
    replaced: &[BlockIndex],
) -> Vec<LossList> {
    let is_cut = |block: &Block| {
        let is_of_the_moment = matches!(block.policy, ClonePolicy::Transient | ClonePolicy::Regenerated);
        block.sent && block.inserted.is_none() && !is_of_the_moment && !matches!(block.content, Content::Thinking(_))
    };
    let mut cut: Vec<BlockIndex> =
        replaced.iter().copied().filter(|&index| is_cut(&conversation.blocks[index])).collect();
    if cut.is_empty() {
        return Vec::new();
    }
    cut.sort_by_key(|&index| Reverse(ledger.blocks[index]));
    let line =
        |index: BlockIndex| (index, format!("{} · {}", text::tokens(ledger.blocks[index]), labels[index].full()));
    let title = format!("{} cut or shortened, largest first", text::count(cut.len(), "item"));
    vec![LossList { title, entries: cut.into_iter().map(line).collect() }]
}

/// The prompts, edited files and failures of which a summary shows no trace.
fn unmentioned(
    conversation: &Conversation,
    labels: &[BlockLabel],
    summary: &str,
    replaced: &[BlockIndex],
) -> Vec<LossList> {
    let summary = summary.to_lowercase();
    let known: HashSet<&str> = telling_words(&summary).collect();
    let mut prompts = Vec::new();
    let mut files = Vec::new();
    let mut failures = Vec::new();
    let mut listed = HashSet::default();
    for &index in replaced {
        let block = &conversation.blocks[index];
        let subject = &labels[index].subject;
        let (list, line, is_mentioned) = match &block.content {
            _ if !block.is_history() => continue,
            Content::Prompt(said) | Content::Interjection(said) => {
                (&mut prompts, subject.clone(), has_most_words_of(&known, text::head(&said.get(), JUDGED_CHARS)))
            }
            Content::Tool(call) if call.failed => {
                let line = Label::of_block(conversation, index).line();
                let is_mentioned = has_most_words_of(&known, &line);
                (&mut failures, line, is_mentioned)
            }
            Content::Tool(call) if matches!(call.action().kind, ActionKind::Edit | ActionKind::Write) => {
                (&mut files, subject.clone(), summary.contains(&text::last_name(subject).to_lowercase()))
            }
            _ => continue,
        };
        if !is_mentioned && listed.insert(line.clone()) {
            list.push((index, line));
        }
    }
    let lists = [("prompt", prompts), ("edited file", files), ("failed call", failures)];
    let titled = |(noun, entries): (&str, Vec<_>)| LossList {
        title: format!("{} that the summary does not seem to mention", text::count(entries.len(), noun)),
        entries,
    };
    lists.into_iter().filter(|(_, entries)| !entries.is_empty()).map(titled).collect()
}

fn telling_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() >= SHORTEST_TELLING_WORD)
}

/// A text with no telling word, such as "yes", has nothing to lose.
fn has_most_words_of(known: &HashSet<&str>, text: &str) -> bool {
    let text = text.to_lowercase();
    let words: HashSet<&str> = telling_words(&text).collect();
    words.iter().filter(|word| known.contains(*word)).count() * 3 >= words.len() * 2
}
