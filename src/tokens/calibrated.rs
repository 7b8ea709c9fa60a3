//! The `model` estimator: shares what each request added to the recorded usage among the blocks that came with it.

use std::collections::VecDeque;

use foldhash::HashMap;
use rayon::prelude::*;

use super::formula;
use super::requests::{self, PERMILLE, Request};
use crate::model::models::Model;
use crate::model::{Block, BlockIndex, BlockTokens, Calibration, ClonePolicy, Content, Conversation};

/// Fewer are not worth handing to another core.
const BLOCKS_IN_A_JOB: usize = 256;

/// No client sends less than this beside the conversation.
const LEAST_OVERHEAD: u64 = 500;

/// Usage that lies this far above four times the content is stale or invented.
const MOST_OVERHEAD: u64 = 120_000;

// How far recorded usage may move an estimate, in percent of it.
const NO_LEEWAY: Leeway = Leeway { down: 0, up: 0 };
const TEXT_LEEWAY: Leeway = Leeway { down: 40, up: 40 };
const PICTURE_LEEWAY: Leeway = Leeway { down: 50, up: 50 };
const DOCUMENT_OR_TOOL_LEEWAY: Leeway = Leeway { down: 90, up: 400 };
const SIGNATURE_LEEWAY: Leeway = Leeway { down: 70, up: 150 };
const OUTPUT_LEEWAY: Leeway = Leeway { down: 15, up: 15 };

/// Clients wrap text and add short reminders that they do not log, so any text may cost this much more.
const WRAPPING_TOKENS: u64 = 120;

/// What every block of a session costs in `model` tokens.
#[derive(Debug)]
pub struct CalibratedTokens {
    pub calibration: Calibration,
    /// Whether the file states the model's window. Otherwise it is a guess from the model's name.
    pub window_stated: bool,
    /// One entry for each block.
    pub block_tokens: Vec<BlockTokens>,
    /// For each step, what its request gained that no block explains. It is negative where the client left out
    /// something that the file still holds.
    pub unlogged: Vec<i64>,
    /// Whether the last recorded count is far above anything that the content can explain.
    pub is_stale: bool,
}

/// How far recorded usage may move an estimate.
#[derive(Debug, Clone, Copy)]
struct Leeway {
    down: u64,
    up: u64,
}

impl Leeway {
    /// The leeway in tokens, where `self` is in percent of an estimate.
    fn percent_of(self, tokens: u64) -> Self {
        Self { down: tokens * self.down / 100, up: tokens * self.up / 100 }
    }
}

/// The leeway of the two parts of a [`BlockTokens`].
#[derive(Debug, Clone, Copy)]
struct BlockLeeway {
    text: Leeway,
    non_text: Leeway,
}

impl CalibratedTokens {
    /// The first call for a session measures all its text, on every core.
    pub fn new(conversation: &Conversation) -> Self {
        let model = Model::of_session(conversation);
        let mut calibration = starting_calibration(conversation, model);
        let mut requests = requests::recorded(conversation);
        if !requests.is_empty() {
            calibration.permille = requests::learn_permille(&requests, conversation, model, calibration.permille);
        }
        let (block_tokens, leeways) = estimate_blocks(conversation, model, calibration.permille);
        let mut calibrated = Self {
            calibration,
            window_stated: conversation.window.is_some(),
            block_tokens,
            unlogged: vec![0; conversation.steps.len()],
            is_stale: false,
        };
        calibrated.inherit(conversation);
        calibrated.is_stale = calibrated.usage_exceeds_content(&requests);
        if calibrated.is_stale {
            requests.clear();
        }
        if model.forgets_thinking {
            calibrated.forget_thinking(conversation);
        }
        calibrated.fit_to_usage(&requests, &leeways);
        calibrated.size_encrypted_summaries(conversation, &requests);

        let largest_request = requests.iter().map(|request| request.input).fold(conversation.largest_request, u64::max);
        // A clone has its source's window, which that may have stated. A lineage without block sizes is older than the
        // table of models, so its window is only a floor.
        let has_source_window = !conversation.inherited_tokens.is_empty() && calibration.window > largest_request;
        calibrated.calibration.window = match conversation.window {
            Some(stated) => stated,
            None if has_source_window => calibration.window,
            None => guess_window(conversation, model, largest_request).max(calibration.window),
        };
        calibrated
    }

    /// What a text of ours with this formula costs.
    pub fn of_new_text(&self, formula: u64) -> BlockTokens {
        let text = (formula * self.calibration.permille).div_ceil(1000);
        BlockTokens { formula: saturating_u32(formula), text: saturating_u32(text), non_text: 0 }
    }

    /// What a block would cost if its text had another formula, and it lost its pictures.
    pub fn of_changed_block(&self, index: BlockIndex, formula: u64) -> BlockTokens {
        let whole = self.block_tokens[index];
        if whole.formula == 0 {
            return self.of_new_text(formula);
        }
        let text = (formula * u64::from(whole.text)).div_ceil(whole.formula.into());
        BlockTokens { formula: saturating_u32(formula), text: saturating_u32(text), non_text: 0 }
    }

    /// A clone records no usage, so each of its blocks costs what it did in its original.
    fn inherit(&mut self, conversation: &Conversation) {
        let mut by_formula = HashMap::<u32, VecDeque<BlockTokens>>::default();
        for &tokens in &conversation.inherited_tokens {
            by_formula.entry(tokens.formula).or_default().push_back(tokens);
        }
        for (tokens, block) in self.block_tokens.iter_mut().zip(&conversation.blocks) {
            if block.sent
                && tokens.total() > 0
                && let Some(known) = by_formula.get_mut(&tokens.formula).and_then(VecDeque::pop_front)
            {
                *tokens = known;
            }
        }
    }

    /// Takes the thinking of earlier turns off the first request after each prompt.
    fn forget_thinking(&mut self, conversation: &Conversation) {
        let mut thinking = 0;
        for (index, block) in conversation.indexed_blocks() {
            match block.content {
                Content::Thinking(_) if block.sent => thinking += self.block_tokens[index].total() as i64,
                Content::Summary(_) => thinking = 0,
                Content::Prompt(_) | Content::Interjection(_) => {
                    if let Some(unlogged) = self.unlogged.get_mut(conversation.steps_begun_by(index)) {
                        *unlogged -= std::mem::take(&mut thinking);
                    }
                }
                _ => {}
            }
        }
    }

    /// What the new blocks of a request are estimated to cost.
    fn estimate_for(&self, request: &Request) -> u64 {
        request.blocks.iter().map(|&index| self.block_tokens[index].total()).sum()
    }

    fn usage_exceeds_content(&self, requests: &[Request]) -> bool {
        let since_compaction = requests.iter().rposition(|request| request.growth.is_none()).unwrap_or(0);
        let content: u64 = requests[since_compaction..].iter().map(|request| self.estimate_for(request)).sum();
        requests.last().is_some_and(|last| last.input > MOST_OVERHEAD + content * 4)
    }

    /// Adjusts the blocks' estimates to what each request added, and works out the overhead.
    fn fit_to_usage(&mut self, requests: &[Request], leeways: &[BlockLeeway]) {
        let Some(first) = requests.first() else { return };
        let mut first_step = 0;
        for request in requests {
            // The recorded growth also covers the steps before this one that record no usage.
            let forgotten: i64 = self.unlogged[first_step..=request.step].iter_mut().map(std::mem::take).sum();
            if let Some(growth) = request.growth {
                self.unlogged[request.step] = forgotten + self.distribute(request, growth - forgotten, leeways);
            }
            first_step = request.step + 1;
        }
        // A request that opens the session or follows a compaction holds the overhead, and sometimes more than that.
        let openings = || requests.iter().filter(|request| request.growth.is_none());
        let implied = openings().filter_map(|request| request.input.checked_sub(self.estimate_for(request)));
        let least = implied.filter(|&overhead| overhead >= LEAST_OVERHEAD).min();
        let overhead = least.unwrap_or(self.calibration.overhead.min(first.input / 2));
        for request in openings() {
            let content = request.input as i64 - overhead as i64;
            let surplus = content - self.estimate_for(request) as i64;
            self.unlogged[request.step] =
                if surplus < 0 { self.distribute(request, content, leeways) } else { surplus };
        }
        self.calibration.overhead = overhead;
        self.calibration.anchored = true;
    }

    /// What the first request after an encrypted summary holds unexplained is that summary.
    fn size_encrypted_summaries(&mut self, conversation: &Conversation, requests: &[Request]) {
        let is_encrypted = |index: &BlockIndex| conversation.blocks[*index].policy == ClonePolicy::Encrypted;
        for request in requests.iter().filter(|request| request.growth.is_none()) {
            if let Some(summary) = request.blocks.iter().copied().find(is_encrypted)
                && let Ok(surplus) = u64::try_from(self.unlogged[request.step])
            {
                let tokens = &mut self.block_tokens[summary];
                tokens.non_text = tokens.non_text.saturating_add(saturating_u32(surplus));
                self.unlogged[request.step] = 0;
            }
        }
    }

    /// Moves the estimates of a request's new blocks towards what they really cost together, each by the same share of
    /// its leeway. Returns the difference that is left.
    fn distribute(&mut self, request: &Request, actual: i64, leeways: &[BlockLeeway]) -> i64 {
        let difference = actual - self.estimate_for(request) as i64;
        let room = |leeway: Leeway| if difference < 0 { leeway.down } else { leeway.up };
        let room_of_block = |&index: &BlockIndex| room(leeways[index].text) + room(leeways[index].non_text);
        let mut room_left: u64 = request.blocks.iter().map(room_of_block).sum();
        let mut due = difference.unsigned_abs().min(room_left);
        for &index in &request.blocks {
            let BlockTokens { text, non_text, .. } = &mut self.block_tokens[index];
            for (tokens, leeway) in [(text, leeways[index].text), (non_text, leeways[index].non_text)] {
                let share = (u128::from(due) * u128::from(room(leeway))).checked_div(room_left.into());
                let share = share.unwrap_or(0) as u64;
                due -= share;
                room_left -= room(leeway);
                *tokens = if difference < 0 {
                    tokens.saturating_sub(saturating_u32(share))
                } else {
                    tokens.saturating_add(saturating_u32(share))
                };
            }
        }
        actual - self.estimate_for(request) as i64
    }
}

fn saturating_u32(tokens: u64) -> u32 {
    u32::try_from(tokens).unwrap_or(u32::MAX)
}

/// A clone starts from its original's calibration, and any other session from what is usual for its client and model.
fn starting_calibration(conversation: &Conversation, model: Model) -> Calibration {
    // A lineage is a file that anyone can edit.
    let is_sound = |from: &Calibration| PERMILLE.contains(&from.permille) && from.overhead <= u64::from(u32::MAX);
    let inherited = conversation.lineage.as_ref().map(|lineage| lineage.calibration).filter(is_sound);
    inherited.unwrap_or(Calibration {
        overhead: conversation.overhead.unwrap_or(conversation.store.overhead),
        permille: formula::usual_permille(model),
        window: 0,
        anchored: false,
    })
}

/// Each block's estimate before the recorded growth is shared, and how far that may move it.
fn estimate_blocks(conversation: &Conversation, model: Model, permille: u64) -> (Vec<BlockTokens>, Vec<BlockLeeway>) {
    let scaled = |formula: u64| (formula * permille).div_ceil(1000);
    let estimate = |block: &Block| {
        let formula = formula::of_text(block, model);
        let text = scaled(formula);
        let mut text_leeway = TEXT_LEEWAY.percent_of(text);
        if text > 0 && !matches!(block.content, Content::Reply(_) | Content::Prompt(_)) {
            text_leeway.up += WRAPPING_TOKENS;
        }
        let non_text = formula::of_attachments(block, model);
        let only_pictures = !block.images().is_empty() && block.images().iter().all(|image| image.pages.is_none());
        let non_text_leeway = if only_pictures { PICTURE_LEEWAY } else { DOCUMENT_OR_TOOL_LEEWAY };
        let tokens = BlockTokens {
            formula: saturating_u32(formula),
            text: saturating_u32(text),
            non_text: saturating_u32(non_text),
        };
        (tokens, BlockLeeway { text: text_leeway, non_text: non_text_leeway.percent_of(non_text) })
    };
    let (mut block_tokens, mut leeways): (Vec<_>, Vec<_>) =
        conversation.blocks.par_iter().with_min_len(BLOCKS_IN_A_JOB).map(estimate).unzip();

    // Thinking is sent encrypted, so its size comes from the step's recorded output where that can be trusted.
    let ends = conversation.steps.iter().skip(1).map(|next| next.start).chain([conversation.end()]);
    for (step, end) in conversation.steps.iter().zip(ends) {
        let blocks = BlockIndex::each(step.start.0..end.0).map(|index| (index, &conversation.blocks[index]));
        let produced = blocks.filter(|(_, block)| block.is_from_model());
        let thoughts = produced.clone().filter(|(_, block)| block.signature_chars > 0);
        let by_signature: u64 = thoughts.clone().map(|(_, block)| scaled(formula::of_signature(block))).sum();
        if by_signature == 0 {
            continue;
        }
        let visible: u64 = produced.map(|(_, block)| scaled(formula::of_output(block, model))).sum();
        // An output count that was recorded early is far too small for the signature.
        let by_output = step.usage.output.checked_sub(visible).filter(|&rest| rest >= by_signature / 2);
        let (thinking, leeway) = match (step.usage.thinking, by_output) {
            (Some(counted), _) => (counted, NO_LEEWAY),
            (None, Some(rest)) => (rest, OUTPUT_LEEWAY),
            (None, None) => (by_signature, SIGNATURE_LEEWAY),
        };
        for (index, block) in thoughts {
            let share = thinking * scaled(formula::of_signature(block)) / by_signature;
            block_tokens[index].non_text = saturating_u32(share);
            leeways[index].non_text = leeway.percent_of(share);
        }
    }
    (block_tokens, leeways)
}

/// The model's usual window in this client, or else the next that holds what the session is known to have sent.
fn guess_window(conversation: &Conversation, model: Model, largest_request: u64) -> u64 {
    let store = conversation.store;
    // A gateway or a setting can lower the model's window, and where the client compacted shows that.
    if let Some(compacted_at) = conversation.auto_compacted_at
        && let Some(&window) = store.windows.iter().find(|&&window| window >= compacted_at.max(largest_request))
    {
        return window;
    }
    let usual = model.window.map(|window| window.min(store.usual_window));
    let larger = store.windows.iter().copied().filter(|&window| Some(window) > usual);
    usual.into_iter().chain(larger).find(|&window| window >= largest_request).unwrap_or(largest_request)
}
