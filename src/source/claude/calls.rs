//! Pairs each call with its result.

use foldhash::HashMap;

use super::entry::{ServerPart, ToolResult};
use crate::model::{Block, Content, ToolCall, ToolPurpose};
use crate::source::NO_RESULT;

/// Joins results to calls.
#[derive(Default)]
pub struct Calls {
    /// The block and line of each call, until its result comes.
    open: HashMap<String, Option<(usize, usize)>>,
    displaced: Vec<(usize, usize)>,
}

impl Calls {
    /// Returns whether the call's id is new.
    pub fn open(&mut self, call: &ToolCall, block: usize, line: usize) -> bool {
        let earlier = self.open.insert(call.id.clone(), Some((block, line)));
        self.displaced.extend(earlier.flatten());
        earlier.is_none()
    }

    /// Returns a block to show the result in, if it answers no call.
    pub fn answer(&mut self, result: ToolResult, blocks: &mut [Block]) -> Option<Block> {
        let ToolResult { id, call_id, said, loaded_tools, output, failed, images, origin } = result;
        let waiting = self.open.get_mut(&call_id).and_then(Option::take).and_then(|(index, _)| blocks.get_mut(index));
        let fill = |call: &mut ToolCall| {
            // Whatever wording a version puts around an answer, the whole of it is then the user's.
            let is_answer = call.purpose() == ToolPurpose::Question && !failed;
            call.user_words = said.or_else(|| is_answer.then(|| output.clone()));
            call.output = output;
            call.failed = failed;
            call.images = images;
            call.result = origin;
            call.loaded_tools = loaded_tools;
        };
        if let Some(Block { content: Content::Tool(call), .. }) = waiting {
            fill(call);
            return None;
        }
        let mut call = ToolCall::new(call_id, "Result".to_owned(), "{}".into(), &super::tools::TOOL_SCHEMA);
        fill(&mut call);
        Some(Block::new(Content::Tool(Box::new(call)), origin.unwrap_or_default(), id).sent_if(false))
    }

    /// Fails the calls that never got a result, and returns the block and line of each.
    pub fn close(mut self, blocks: &mut [Block]) -> Vec<(usize, usize)> {
        self.displaced.extend(self.open.into_values().flatten());
        for &(index, _) in &self.displaced {
            if let Some(Block { content: Content::Tool(call), .. }) = blocks.get_mut(index) {
                call.output = NO_RESULT.into();
                call.failed = true;
            }
        }
        self.displaced
    }
}

/// Checks the tools that run on the server. The API wants a call and its result in one message.
#[derive(Default)]
pub struct ServerCalls {
    /// The block and line of each call in the present message, and whether it is sound.
    open: HashMap<String, (usize, usize, bool)>,
    /// The block and line of each part that the API refuses.
    refused: Vec<(usize, usize)>,
}

impl ServerCalls {
    pub fn add(&mut self, part: ServerPart, block: usize, line: usize) {
        if part.is_call {
            let displaced = self.open.insert(part.call_id, (block, line, part.is_sound));
            self.refused.extend(displaced.map(|(block, line, _)| (block, line)));
            return;
        }
        match self.open.remove(&part.call_id) {
            Some((_, _, true)) if part.is_sound => {}
            call => self.refused.extend(call.map(|(block, line, _)| (block, line)).into_iter().chain([(block, line)])),
        }
    }

    pub fn end_message(&mut self) {
        self.refused.extend(self.open.drain().map(|(_, (block, line, _))| (block, line)));
    }

    pub fn refused(mut self) -> Vec<(usize, usize)> {
        self.end_message();
        self.refused
    }
}
