//! Decides which blocks are spared. Nothing else does.

use super::draft::Draft;
use super::{Target, tasks};
use crate::model::{Block, BlockIndex, ClonePolicy, Content, ToolPurpose};
use crate::text;

/// So many of the newest turns have their closing reply protected. Older ones compete for a share of the budget.
const PROTECTED_CLOSING_REPLIES: usize = 3;

/// Why a block is spared, the strongest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Never cut.
    Pinned,
    /// The user's own words, which go only with their whole turn.
    UserWords,
    // The rest is the second tier, which gives way only when a budget leaves no choice.
    NewestReply,
    Summary,
    Plan,
    Todo,
    NewestResults,
    Report,
    Skill,
    /// The last reply of one of the newest turns. Only its start is spared.
    ClosingReply,
}

impl Protection {
    pub fn is_user_owned(self) -> bool {
        self <= Self::UserWords
    }

    /// What the block is, as a noun phrase.
    pub fn label(self) -> &'static str {
        match self {
            Self::Pinned => "what you pinned",
            Self::UserWords => "your own words",
            Self::NewestReply => "the newest reply",
            Self::Summary => "the compaction's summary",
            Self::Plan => "the latest plan",
            Self::Todo => "the latest todo list and the open tasks",
            Self::NewestResults => "the newest results",
            Self::Report => "the latest subagent report",
            Self::Skill => "the latest skill text",
            Self::ClosingReply => "the start of the last turns' closing replies",
        }
    }
}

/// Whether a block is prose that the model wrote.
pub fn is_prose(block: &Block) -> bool {
    matches!(block.content, Content::Reply(_)) && block.policy == ClonePolicy::Ordinary && block.inserted.is_none()
}

/// Protects the user's words, and what the work that is left needs most.
pub fn apply(draft: &mut Draft) {
    let sent: Vec<BlockIndex> = draft.sent().collect();
    protect_user_words_and_summaries(draft, &sent);
    for index in closing_replies(draft).into_iter().rev().take(PROTECTED_CLOSING_REPLIES) {
        protect(draft, index, Protection::ClosingReply);
    }
    for task in tasks::histories(draft).iter().filter(|task| !task.is_finished) {
        for index in task.current_calls() {
            protect(draft, index, Protection::Todo);
        }
    }
    protect_newest_work(draft, &sent);
    protect_latest_by_purpose(draft, &sent);
    if draft.planner.target == Target::History {
        protect_skills_in_use(draft, &sent);
    }
}

/// The client sends the text of each skill again after its own summary, but not after a trim.
fn protect_skills_in_use(draft: &mut Draft, sent: &[BlockIndex]) {
    /// The start of a skill's text names its folder.
    const NAMING_CHARS: usize = 300;
    let mut seen = foldhash::HashSet::default();
    for &index in sent.iter().rev() {
        let block = draft.block(index);
        if block.purpose == ToolPurpose::Skill && seen.insert(text::head(&block.text().get(), NAMING_CHARS).to_owned())
        {
            protect(draft, index, Protection::Skill);
        }
    }
}

/// The stronger reason wins, where a block has two.
fn protect(draft: &mut Draft, index: BlockIndex, reason: Protection) {
    let protection = &mut draft.protection[index];
    *protection = Some(protection.map_or(reason, |other| other.min(reason)));
}

fn protect_user_words_and_summaries(draft: &mut Draft, sent: &[BlockIndex]) {
    let mut follows_blank_prompt = false;
    for &index in sent {
        let block = draft.block(index);
        let reason = match &block.content {
            // The client sends it whole, beside the digest.
            Content::Prompt(_) if draft.planner.target == Target::Digest && block.in_context() => {
                Some(Protection::Pinned)
            }
            Content::Prompt(text) => {
                follows_blank_prompt = text.is_blank();
                Some(Protection::UserWords)
            }
            Content::Interjection(_) => Some(Protection::UserWords),
            // A picture that was sent by itself is the prompt.
            Content::Image(_) if follows_blank_prompt => Some(Protection::UserWords),
            Content::Tool(call) if call.user_words.is_some() => Some(Protection::UserWords),
            Content::Summary(_) if block.policy == ClonePolicy::Encrypted => Some(Protection::Pinned),
            Content::Summary(_) => Some(Protection::Summary),
            _ => None,
        };
        if let Some(reason) = reason {
            protect(draft, index, reason);
        }
        if block.is_from_model() {
            follows_blank_prompt = false;
        }
    }
}

/// The last reply of each turn that has one, in order.
pub fn closing_replies(draft: &Draft) -> Vec<BlockIndex> {
    let is_reply = |&index: &BlockIndex| draft.sends(index) && is_prose(draft.block(index));
    draft.conversation.turns.iter().filter_map(|turn| turn.block_indexes().rfind(is_reply)).collect()
}

/// Protects the prose of the last step that has any, and the calls of the very last step.
fn protect_newest_work(draft: &mut Draft, sent: &[BlockIndex]) {
    for index in last_step_with(draft, sent, is_prose) {
        if is_prose(draft.block(index)) {
            protect(draft, index, Protection::NewestReply);
        }
    }
    for index in last_step_with(draft, sent, |block| is_prose(block) || block.tool().is_some()) {
        if draft.block(index).tool().is_some() {
            protect(draft, index, Protection::NewestResults);
        }
    }
}

/// The sent blocks of the last step that has a wanted block.
fn last_step_with(draft: &Draft, sent: &[BlockIndex], is_wanted: fn(&Block) -> bool) -> Vec<BlockIndex> {
    let step_of = |index: BlockIndex| draft.conversation.steps_begun_by(index);
    let mut steps = sent.chunk_by(|&a, &b| step_of(a) == step_of(b));
    steps.rfind(|step| step.iter().any(|&index| is_wanted(draft.block(index)))).unwrap_or_default().to_vec()
}

fn protect_latest_by_purpose(draft: &mut Draft, sent: &[BlockIndex]) {
    let reasons = [
        (ToolPurpose::Plan, Protection::Plan),
        (ToolPurpose::Todo, Protection::Todo),
        (ToolPurpose::Delegate, Protection::Report),
        (ToolPurpose::Skill, Protection::Skill),
    ];
    for (purpose, reason) in reasons {
        let is_candidate = |block: &Block| {
            let has_failed = block.tool().is_some_and(|call| call.failed);
            // A plan that was turned down is still the latest plan.
            block.purpose() == purpose && (!has_failed || purpose == ToolPurpose::Plan)
        };
        if let Some(&latest) = sent.iter().rfind(|&&index| is_candidate(draft.block(index))) {
            protect(draft, latest, reason);
        }
    }
}
