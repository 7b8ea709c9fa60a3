//! Makes turns and steps of a thread: resolves its compactions, and puts each subagent under its call.

use foldhash::HashMap;

use super::thread::{AgentThread, CopilotCompaction};
use crate::model::{Block, Content, Conversation, Diagnostics, ProblemKind};

/// The deepest nesting of subagents that is shown.
const MAX_SUBAGENT_DEPTH: usize = 8;

pub fn assemble(
    mut main: AgentThread,
    mut agents: HashMap<String, AgentThread>,
    conversation: &mut Conversation,
    diagnostics: &mut Diagnostics,
) {
    if !main.is_migrated {
        for line in main.builder.close_unanswered_calls() {
            diagnostics.problem(ProblemKind::MissingResult, line);
        }
    }
    main.builder.build(conversation, diagnostics, compact);
    let mut blocks = std::mem::take(&mut conversation.blocks);
    attach_subagents(&mut blocks, &mut agents, conversation, 0);
    conversation.blocks = blocks;
}

fn compact(compaction: CopilotCompaction, conversation: &mut Conversation) {
    let summary = as_sent(compaction, &conversation.blocks);
    conversation.compact_all();
    conversation.push(summary);
}

/// The summary as the client sends it: after every earlier prompt, which it quotes word for word.
fn as_sent(compaction: CopilotCompaction, earlier: &[Block]) -> Block {
    let CopilotCompaction { summary, quotes_prompts } = compaction;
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

/// Puts the conversation of each subagent under the call that started it. `agents` is keyed by the id of that call.
fn attach_subagents(
    blocks: &mut [Block],
    agents: &mut HashMap<String, AgentThread>,
    session: &Conversation,
    depth: usize,
) {
    for block in blocks {
        if let Content::Tool(call) = &mut block.content
            && let Some(thread) = agents.remove(&call.id)
            && depth < MAX_SUBAGENT_DEPTH
        {
            let mut agent = session.new_subagent();
            // A subagent's problems do not touch a resume.
            thread.builder.build(&mut agent, &mut Diagnostics::default(), compact);
            agent.usage = session.usage.subset(thread.usage_records);
            agent.model = agent.usage.models.last().cloned();
            attach_subagents(&mut agent.blocks, agents, session, depth + 1);
            call.attach_subagent(agent);
        }
    }
}
