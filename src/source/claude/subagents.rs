//! Puts a subagent's work under the call that started it, from any of the three places where clients keep it.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;

use super::calls::Calls;
use super::entry::Entry;
use super::tree::Links;
use super::{Log, read};
use crate::json::lenient::{Raw, Shape};
use crate::model::{Block, Content, Conversation, ToolCall, ToolPurpose};
use crate::source::{self, ReadDepth};
use crate::{ErrorCode, Progress, files, limits};

fn starters(blocks: &mut [Block]) -> impl Iterator<Item = &mut ToolCall> {
    blocks.iter_mut().filter_map(|block| match &mut block.content {
        Content::Tool(call) if call.purpose() == ToolPurpose::Delegate && call.subagent.is_empty() => Some(&mut **call),
        _ => None,
    })
}

/// Version 1.0: a sidechain in the session's own file, known by its brief.
pub fn attach_inline(side: &Links, entries: &mut [Entry], conversation: &mut Conversation) {
    let mut by_brief: HashMap<String, Vec<Vec<Block>>> = HashMap::default();
    for root in side.roots().collect::<Vec<_>>().into_iter().rev() {
        let mut nodes = side.subtree(root);
        nodes.sort_unstable();
        let mut blocks = Vec::new();
        let mut calls = Calls::default();
        for index in nodes.into_iter().filter_map(|node| side.tree.nodes[node].entry) {
            let entry = &mut entries[index];
            for result in entry.results.drain(..) {
                calls.answer(result, &mut blocks);
            }
            for block in entry.blocks.drain(..) {
                if let Some(call) = block.tool() {
                    calls.open(call, blocks.len(), 0);
                }
                blocks.push(block);
            }
        }
        if let Some(brief) = blocks.iter().find(|block| matches!(block.content, Content::Prompt(_))) {
            by_brief.entry(brief.text().get().trim().to_owned()).or_default().push(blocks);
        }
    }
    if side.tree.nodes.is_empty() {
        return;
    }
    for call in starters(&mut conversation.blocks) {
        let work = call.arguments()["prompt"].as_str().and_then(|brief| by_brief.get_mut(brief.trim())?.pop());
        call.subagent = work.unwrap_or_default();
    }
}

/// Version 2.1 keeps `<session>/subagents/agent-<id>.jsonl`, and 2.0 keeps that file beside the session.
pub fn attach_files(conversation: &mut Conversation, progress: &Progress) {
    let mut blocks = std::mem::take(&mut conversation.blocks);
    let log: Option<&Log> = conversation.store_data();
    let nested = conversation.path.with_extension("").join("subagents");
    let described = described_agents(&nested);
    let calls: Vec<_> = starters(&mut blocks).collect();
    let warnings = calls.into_par_iter().filter_map(|call| {
        let name = log.and_then(|log| agent_id(call, log)).map(|id| format!("agent-{id}.jsonl"));
        let places = name.iter().flat_map(|name| [nested.join(name), conversation.path.with_file_name(name)]);
        let path = places.chain(described.get(&call.id).cloned()).find(|path| path.is_file())?;
        let file = files::open_text(&path, limits::STREAMED_FILE_BYTES);
        match file.and_then(|file| read::read(&path, file, ReadDepth::Full, progress)) {
            Ok(agent) => call.subagent = agent.blocks,
            Err(error) if error.code() == ErrorCode::Cancelled => {}
            Err(error) => return Some(format!("a subagent is not shown: {error}")),
        }
        None
    });
    let warnings: Vec<String> = warnings.collect();
    conversation.warnings.extend(warnings);
    conversation.blocks = blocks;
}

/// The id becomes part of a path, so it must be a plain name.
fn agent_id(call: &ToolCall, log: &Log) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
    struct Outcome<'a> {
        tool_use_result: Shape<'a, Box<Outcome<'a>>>,
        agent_id: Raw<'a>,
    }
    let line: Outcome = serde_json::from_slice(&log.records.get(call.result?.record)?.json).ok()?;
    let id = line.tool_use_result.object()?.agent_id.str()?;
    id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')).then(|| id.into_owned())
}

/// The logs whose `.meta.json` names their call, which also covers a subagent that never returned.
fn described_agents(folder: &Path) -> HashMap<String, PathBuf> {
    let described = source::entries(folder, &mut Vec::new()).into_iter().filter_map(|(path, _)| {
        let log = path.with_file_name(format!("{}.jsonl", source::file_name(&path).strip_suffix(".meta.json")?));
        let meta: serde_json::Value =
            serde_json::from_str(&files::read_text(&path, limits::SMALL_FILE_BYTES).ok()?).ok()?;
        Some((meta["toolUseId"].as_str()?.to_owned(), log))
    });
    described.collect()
}
