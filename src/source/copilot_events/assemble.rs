//! Makes turns and steps of a thread: resolves its compactions, and puts each subagent under its call.

use foldhash::HashMap;

use super::thread::{Compaction, Item, Thread};
use crate::model::{Block, Content, Conversation, Diagnostics, ProblemKind};

/// Subagents start subagents, but not this deep.
const DEEPEST: usize = 8;

pub fn assemble(
    mut main: Thread,
    mut agents: HashMap<String, Thread>,
    conversation: &mut Conversation,
    diagnostics: &mut Diagnostics,
) {
    let unanswered = main.close();
    // Damage that a compaction has summarised away does not touch a resume.
    let first_live = main.items.iter().rposition(|item| matches!(item, Item::Compaction(Some(_)))).unwrap_or(0);
    for (_, line) in unanswered.into_iter().filter(|&(item, _)| item >= first_live && !main.shows_lone_calls) {
        diagnostics.problem(ProblemKind::MissingResult, Some(line));
    }
    for (position, item) in main.items.into_iter().enumerate() {
        match item {
            Item::Turn(time) => conversation.open_turn(time),
            Item::Step(usage) => conversation.open_step(usage),
            Item::Block(block) => conversation.push(with_subagent(block, &mut agents, 0)),
            Item::Compaction(Some(compaction)) => {
                let summary = as_sent(compaction, &conversation.blocks);
                conversation.compact_all();
                conversation.push(summary);
            }
            Item::Problem(kind, line) if position >= first_live => diagnostics.problem(kind, Some(line)),
            Item::Compaction(None) | Item::Problem(..) => {}
        }
    }
}

/// The client sends every earlier prompt word for word, and then the summary.
fn as_sent(compaction: Compaction, earlier: &[Block]) -> Block {
    let Compaction { summary, quotes_prompts } = compaction;
    if !quotes_prompts {
        return summary;
    }
    let mut text = "The earlier part of this session was compacted. In it the user wrote:\n\n".to_owned();
    for block in earlier.iter().filter(|block| matches!(block.content, Content::Prompt(_) | Content::Interjection(_))) {
        text.extend(["<user_message>\n", &block.text().get(), "\n</user_message>\n\n"]);
    }
    text.extend(["This is the summary of it:\n\n", &summary.text().get()]);
    Block { content: Content::Summary(text.into()), ..summary }
}

fn with_subagent(mut block: Block, agents: &mut HashMap<String, Thread>, depth: usize) -> Block {
    if let Content::Tool(call) = &mut block.content
        && let Some(mut agent) = agents.remove(&call.id)
        && depth < DEEPEST
    {
        agent.close();
        for item in agent.items {
            if let Item::Block(inner) = item {
                call.subagent.push(with_subagent(inner, agents, depth + 1));
            }
        }
    }
    block
}
