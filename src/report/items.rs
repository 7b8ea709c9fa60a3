//! What fills a context: each block, and the totals by tool and by file.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;

use crate::model::{ActionKind, BlockKind, Conversation, ItemId, TurnNumber};
use crate::text;
use crate::tokens::Ledger;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Items {
    /// Those in context, in order.
    pub items: Vec<Item>,
    pub by_tool: Vec<ItemTotal>,
    pub by_file: Vec<ItemTotal>,
}

#[derive(Serialize)]
pub struct Item {
    pub id: ItemId,
    /// `None` before the first prompt.
    pub turn: Option<TurnNumber>,
    pub kind: BlockKind,
    pub label: String,
    pub tokens: u64,
}

#[derive(Serialize)]
pub struct ItemTotal {
    pub name: String,
    pub tokens: u64,
    pub count: usize,
}

impl Items {
    pub fn new(conversation: &Conversation, ledger: &Ledger) -> Self {
        let project = conversation.project_path.as_deref();
        let mut items = Vec::new();
        let mut tools = Vec::new();
        let mut files = Vec::new();
        for (index, block) in conversation.indexed_blocks().filter(|(_, block)| block.in_context()) {
            let turn = conversation.turn_number_at(index);
            let tokens = ledger.blocks[index];
            items.push(Item { id: block.id(), turn, kind: block.kind(), label: block.label(project), tokens });
            let Some(call) = block.tool() else { continue };
            tools.push((call.name.as_str(), tokens));
            if call.action().kind != ActionKind::Other {
                files.push((text::relative_to(&call.action().target, project.unwrap_or_default()), tokens));
            }
        }
        Self { items, by_tool: totals(tools), by_file: totals(files) }
    }
}

/// The largest first.
fn totals(named: Vec<(&str, u64)>) -> Vec<ItemTotal> {
    let mut sums = IndexMap::<&str, (u64, usize)>::new();
    for (name, tokens) in named {
        let (sum, count) = sums.entry(name).or_default();
        *sum += tokens;
        *count += 1;
    }
    sums.sort_by_key(|_, (tokens, _)| Reverse(*tokens));
    sums.into_iter().map(|(name, (tokens, count))| ItemTotal { name: name.to_owned(), tokens, count }).collect()
}
