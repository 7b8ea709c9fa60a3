//! Decides which blocks are spared. Nothing else does.

use super::draft::Draft;
use crate::model::{Block, Content, Keeping, Purpose, marks};

/// Why a block is spared, the strongest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protected {
    /// Never cut.
    Pinned,
    /// The user's own words, which go only with their whole turn.
    Words,
    // The rest is the second tier, which gives way only when a budget leaves no choice.
    NewestReply,
    Summary,
    Plan,
    Todo,
    NewestResults,
    Report,
    Skill,
    /// Only its start is spared.
    ClosingReply,
}

impl Protected {
    pub fn is_first_tier(self) -> bool {
        self <= Self::Words
    }

    /// What the block is, as a noun phrase.
    pub fn label(self) -> &'static str {
        match self {
            Self::Pinned => "what you pinned",
            Self::Words => "your own words",
            Self::NewestReply => "the newest reply",
            Self::Summary => "the compaction's summary",
            Self::Plan => "the latest plan",
            Self::Todo => "the latest todo list",
            Self::NewestResults => "the newest results",
            Self::Report => "the latest subagent report",
            Self::Skill => "the latest skill text",
            Self::ClosingReply => "the start of a turn's closing reply",
        }
    }
}

/// Whether a block is prose that the model wrote.
pub fn is_prose(block: &Block) -> bool {
    let is_mark = || block.text().opens_with("[") && marks::numbers(&block.text().get()).is_some();
    matches!(block.content, Content::Reply(_)) && block.keeping == Keeping::Usual && !is_mark()
}

/// Marks the user's words, and what the work that is left needs most.
pub fn apply(draft: &mut Draft) {
    let conversation = draft.conversation;
    let sent = draft.sent().collect::<Vec<usize>>();
    let block = |index: usize| &conversation.blocks[index];
    let mut found: Vec<(usize, Protected)> = Vec::new();
    let mut has_blank_prompt = false;
    for &index in &sent {
        match &block(index).content {
            Content::Prompt(text) => {
                has_blank_prompt = text.is_blank();
                found.push((index, Protected::Words));
            }
            Content::Interjection(_) => found.push((index, Protected::Words)),
            // A picture that was sent by itself is the prompt.
            Content::Image(_) if has_blank_prompt => found.push((index, Protected::Words)),
            Content::Tool(call) if call.said.is_some() => found.push((index, Protected::Words)),
            Content::Summary(_) if block(index).keeping == Keeping::Sealed => found.push((index, Protected::Pinned)),
            Content::Summary(_) => found.push((index, Protected::Summary)),
            _ => {}
        }
        has_blank_prompt &= !block(index).is_from_model();
    }
    for turn in &draft.turns {
        let closing = turn.blocks.clone().rfind(|&index| draft.sends(index) && is_prose(block(index)));
        found.extend(closing.map(|index| (index, Protected::ClosingReply)));
    }
    let in_last_step = |of: &dyn Fn(&Block) -> bool| {
        let last = sent.iter().rfind(|&&index| of(block(index))).map(|&index| conversation.steps_up_to(index));
        let members = sent.iter().rev().skip_while(move |&&index| Some(conversation.steps_up_to(index)) != last);
        members.take_while(move |&&index| Some(conversation.steps_up_to(index)) == last).copied()
    };
    let replies = in_last_step(&is_prose).filter(|&index| is_prose(block(index)));
    found.extend(replies.map(|index| (index, Protected::NewestReply)));
    let calls = in_last_step(&|block| is_prose(block) || block.tool().is_some());
    found.extend(calls.filter(|&index| block(index).tool().is_some()).map(|index| (index, Protected::NewestResults)));
    let latest = [
        (Purpose::Plan, Protected::Plan),
        (Purpose::Todo, Protected::Todo),
        (Purpose::Delegate, Protected::Report),
        (Purpose::Skill, Protected::Skill),
    ];
    for (purpose, reason) in latest {
        // A plan that was turned down is still the latest.
        let counts = |block: &Block| purpose == Purpose::Plan || block.tool().is_none_or(|call| !call.failed);
        let index = sent.iter().rfind(|&&index| block(index).purpose() == purpose && counts(block(index)));
        found.extend(index.map(|&index| (index, reason)));
    }
    for (index, reason) in found {
        let own = &mut draft.protection[index];
        *own = Some(own.map_or(reason, |other| other.min(reason)));
    }
}
