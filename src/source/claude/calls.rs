//! Pairs each call with its result.

use foldhash::HashMap;

use super::entry::{ServerToolPart, ToolResult};
use crate::model::{Block, BlockIndex, Content, ToolCall, ToolPurpose};
use crate::source::calls::{self, EarlierCall, OpenCalls};

/// A block, with the line of the file that it came from.
#[derive(Clone, Copy)]
pub struct BlockAtLine {
    pub block: BlockIndex,
    pub line: usize,
}

/// Joins results to calls.
#[derive(Default)]
pub struct CallMatcher {
    open: OpenCalls<BlockAtLine>,
    /// Calls that can get no result, because a later call took their id.
    displaced: Vec<BlockAtLine>,
}

impl CallMatcher {
    /// Lets a call wait for its result. Returns whether the call's id is new.
    pub fn open(&mut self, call: &ToolCall, position: BlockAtLine) -> bool {
        let earlier = self.open.open(&call.id, position);
        if let EarlierCall::Displaced(displaced) = earlier {
            self.displaced.push(displaced);
        }
        matches!(earlier, EarlierCall::None)
    }

    /// Lets the copies that follow a trim use the ids of their originals. A call that still waits gets no result now.
    pub fn forget_ids(&mut self) {
        self.displaced.extend(std::mem::take(&mut self.open).close_all());
    }

    /// Puts a result into its call. If it answers no call, returns a block to show it in.
    pub fn answer(&mut self, result: ToolResult, blocks: &mut [Block]) -> Option<Block> {
        if let Some(position) = self.open.close(&result.call_id) {
            set_result(call_at(position, blocks), result);
            return None;
        }
        let id = result.id;
        let origin = result.origin.unwrap_or_default();
        let schema = &super::tools::TOOL_SCHEMA;
        let mut call = ToolCall::new(result.call_id.clone(), "Result".to_owned(), "{}".into(), schema);
        set_result(&mut call, result);
        Some(Block::new(Content::Tool(Box::new(call)), origin, id).sent_if(false))
    }

    /// Marks the calls that never got a result as failed, and returns their positions.
    pub fn fail_unanswered(mut self, blocks: &mut [Block]) -> Vec<BlockAtLine> {
        let mut unanswered = self.displaced;
        unanswered.extend(self.open.close_all());
        for &position in &unanswered {
            calls::mark_unanswered(call_at(position, blocks));
        }
        unanswered
    }
}

fn call_at(position: BlockAtLine, blocks: &mut [Block]) -> &mut ToolCall {
    match &mut blocks[position.block].content {
        Content::Tool(call) => call,
        _ => unreachable!("only the block of a call is opened"),
    }
}

fn set_result(call: &mut ToolCall, result: ToolResult) {
    // The wording around an answer varies by version. Where it is unknown, the whole output counts as the user's.
    let is_answer = call.purpose() == ToolPurpose::Question && !result.failed;
    call.user_words = result.user_words.or_else(|| is_answer.then(|| result.output.clone()));
    call.output = result.output;
    call.failed = result.failed;
    call.images = result.images;
    call.result = result.origin;
    call.loaded_tools = result.loaded_tools;
}

/// Checks the tools that run on the server. The API wants such a call and its result in one message.
#[derive(Default)]
pub struct ServerCallChecker {
    /// The calls of the current message that have no result yet, by id.
    open: HashMap<String, OpenServerCall>,
    /// The calls and results that the API would refuse.
    refused: Vec<BlockAtLine>,
    /// The searches for tools, with their results. The API takes them only for as long as it has those tools.
    pub tool_searches: Vec<BlockIndex>,
}

struct OpenServerCall {
    position: BlockAtLine,
    is_valid: bool,
}

impl ServerCallChecker {
    pub fn add(&mut self, part: ServerToolPart, position: BlockAtLine) {
        if part.is_call {
            let displaced = self.open.insert(part.call_id, OpenServerCall { position, is_valid: part.is_valid });
            self.refused.extend(displaced.map(|call| call.position));
            return;
        }
        match self.open.remove(&part.call_id) {
            Some(call) if call.is_valid && part.is_valid => {
                if part.refers_to_tools {
                    self.tool_searches.extend([call.position.block, position.block]);
                }
            }
            Some(call) => self.refused.extend([call.position, position]),
            None => self.refused.push(position),
        }
    }

    pub fn end_message(&mut self) {
        self.refused.extend(self.open.drain().map(|(_, call)| call.position));
    }

    pub fn into_refused(mut self) -> Vec<BlockAtLine> {
        self.end_message();
        self.refused
    }
}
