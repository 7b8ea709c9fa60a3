//! Puts a subagent's work under the call that started it, from any of the three places where clients keep it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;

use super::calls::{BlockAtLine, CallMatcher};
use super::entry::{ClaudeEntry, EntryRole};
use super::tree::LinkedTree;
use super::{ClaudeLog, read};
use crate::json::lenient::{Raw, Shape};
use crate::model::{Block, Content, Conversation, ToolCall, ToolPurpose};
use crate::source::{self, ReadDepth};
use crate::{ErrorCode, Progress, files, limits};

/// The calls that start a subagent and do not yet have its work.
fn delegating_calls(blocks: &mut [Block]) -> impl Iterator<Item = &mut ToolCall> {
    blocks.iter_mut().filter_map(|block| match &mut block.content {
        Content::Tool(call) if call.purpose() == ToolPurpose::Delegate && call.subagent.is_empty() => Some(&mut **call),
        _ => None,
    })
}

/// Attaches the subagents of version 1.0, which are sidechains in the session's own file. Only its prompt ties one to
/// its call.
pub fn attach_inline(side: &LinkedTree, entries: &mut [ClaudeEntry], conversation: &mut Conversation) {
    if side.tree.nodes.is_empty() {
        return;
    }
    let mut by_brief: HashMap<String, Vec<Conversation>> = HashMap::default();
    for root in side.roots().collect::<Vec<_>>().into_iter().rev() {
        let agent = inline_agent(side, root, entries, conversation);
        if let Some(brief) = agent.blocks.iter().find(|block| matches!(block.content, Content::Prompt(_))) {
            by_brief.entry(brief.text().get().trim().to_owned()).or_default().push(agent);
        }
    }
    for call in delegating_calls(&mut conversation.blocks) {
        if let Some(agent) = call.arguments()["prompt"].as_str().and_then(|brief| by_brief.get_mut(brief.trim())?.pop())
        {
            call.attach_subagent(agent);
        }
    }
}

/// The conversation of the sidechain that begins at `root`. Its blocks are moved out of `entries`.
fn inline_agent(side: &LinkedTree, root: usize, entries: &mut [ClaudeEntry], session: &Conversation) -> Conversation {
    let mut nodes = side.subtree(root);
    nodes.sort_unstable();
    let mut agent = session.new_subagent();
    let mut calls = CallMatcher::default();
    let mut usage_records = BTreeSet::new();
    let mut last_reply = None;
    for node in nodes.into_iter().map(|node| &side.tree.nodes[node]) {
        let Some(entry) = node.entry.map(|index| &mut entries[index]) else { continue };
        match node.role {
            EntryRole::Prompt => agent.open_turn(entry.record.time),
            EntryRole::Reply if entry.record.reply.is_none() || entry.record.reply != last_reply => {
                agent.open_step(entry.usage);
                last_reply = entry.record.reply;
            }
            _ => {}
        }
        usage_records.extend(entry.usage_record);
        for result in entry.results.drain(..) {
            calls.answer(result, &mut agent.blocks);
        }
        for block in entry.blocks.drain(..) {
            if let Some(call) = block.tool() {
                // A subagent's problems are not reported, so the line does not matter.
                calls.open(call, BlockAtLine { block: agent.end(), line: 0 });
            }
            agent.push(block);
        }
    }
    agent.usage = session.usage.subset(usage_records);
    agent.model = agent.usage.models.last().cloned();
    agent
}

/// Attaches the subagents that have their own files. Version 2.1 writes `<session>/subagents/agent-<id>.jsonl`, and 2.0
/// puts that file beside the session.
pub fn attach_files(conversation: &mut Conversation, progress: &Progress) {
    let mut blocks = std::mem::take(&mut conversation.blocks);
    let log: Option<&ClaudeLog> = conversation.store_data();
    let nested = conversation.path.with_extension("").join("subagents");
    let described = described_agents(&nested);
    let calls: Vec<_> = delegating_calls(&mut blocks).collect();
    let warnings = calls.into_par_iter().filter_map(|call| {
        let name = log.and_then(|log| agent_id(call, log)).map(|id| format!("agent-{id}.jsonl"));
        let places = name.iter().flat_map(|name| [nested.join(name), conversation.path.with_file_name(name)]);
        let path = places.chain(described.get(&call.id).cloned()).find(|path| path.is_file())?;
        let file = files::open_text(&path, limits::STREAMED_FILE_BYTES);
        match file.and_then(|file| read::read(&path, file, ReadDepth::Full, progress)) {
            Ok(agent) => call.attach_subagent(agent),
            Err(error) if error.code() == ErrorCode::Cancelled => {}
            Err(error) => return Some(format!("a subagent is not shown: {error}")),
        }
        None
    });
    let warnings: Vec<String> = warnings.collect();
    conversation.warnings.extend(warnings);
    conversation.blocks = blocks;
}

/// The id of the subagent that a call's result names. It becomes part of a path, so it must be a plain name.
fn agent_id(call: &ToolCall, log: &ClaudeLog) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
    struct AgentResult<'a> {
        tool_use_result: Shape<'a, Box<AgentResult<'a>>>,
        agent_id: Raw<'a>,
    }
    let line: AgentResult = serde_json::from_slice(&log.records.get(call.result?.record)?.json).ok()?;
    let id = line.tool_use_result.object()?.agent_id.str()?;
    id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')).then(|| id.into_owned())
}

/// The subagent logs whose `.meta.json` names their call, by that call's id. This also finds a subagent that never
/// returned.
fn described_agents(folder: &Path) -> HashMap<String, PathBuf> {
    let described = source::folder_entries(folder, &mut Vec::new()).into_iter().filter_map(|(path, _)| {
        let log = path.with_file_name(format!("{}.jsonl", source::file_name(&path).strip_suffix(".meta.json")?));
        let meta: serde_json::Value =
            serde_json::from_str(&files::read_text(&path, limits::SMALL_FILE_BYTES).ok()?).ok()?;
        Some((meta["toolUseId"].as_str()?.to_owned(), log))
    });
    described.collect()
}
