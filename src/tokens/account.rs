//! The `model` estimator: shares what each request added to the recorded usage among the blocks that came with it.

use std::collections::VecDeque;

use foldhash::HashMap;
use rayon::prelude::*;

use super::formula;
use super::spans::{self, PERMILLE, Span};
use crate::model::models::Model;
use crate::model::{Block, Calibration, Content, Conversation, Keeping, Price};

/// Fewer are not worth handing to another core.
const BLOCKS_IN_A_JOB: usize = 256;

/// No client sends less than this beside the conversation.
const LEAST_OVERHEAD: u64 = 500;

/// Usage that lies this far above four times the content is stale or invented.
const MOST_OVERHEAD: u64 = 120_000;

/// How far recorded usage may move a guess, in percent of it: down, and up.
const TEXT_LEEWAY: (u64, u64) = (40, 40);
const PICTURE_LEEWAY: (u64, u64) = (50, 50);
const DOCUMENT_OR_TOOL_LEEWAY: (u64, u64) = (90, 400);
const SIGNATURE_LEEWAY: (u64, u64) = (70, 150);
const OUTPUT_LEEWAY: (u64, u64) = (15, 15);

/// Clients wrap text and add short reminders that they do not log, so any text may cost this much more.
const WRAPPING_TOKENS: u64 = 120;

/// What every block of a session costs.
#[derive(Debug)]
pub struct Account {
    pub calibration: Calibration,
    pub window_stated: bool,
    /// One for each block.
    pub prices: Vec<Price>,
    /// For each step, what its request gained that no block explains. It is negative where the client left out
    /// something that the file still holds.
    pub unlogged: Vec<i64>,
    /// Whether the last recorded count is far above anything that the content can explain.
    pub is_stale: bool,
}

/// How much a price may fall or rise: that of the text, then that of the rest.
type Leeway = [(u64, u64); 2];

impl Account {
    /// The first account of a session measures all its text, on every core.
    pub fn of(conversation: &Conversation) -> Self {
        let formulas: Vec<u64> =
            conversation.blocks.par_iter().with_min_len(BLOCKS_IN_A_JOB).map(formula::of_text).collect();
        let model = Model::named(conversation.model.as_deref().unwrap_or_default());
        let is_sound = |from: &Calibration| PERMILLE.contains(&from.permille) && from.overhead <= u64::from(u32::MAX);
        let inherited = conversation.lineage.as_ref().map(|lineage| lineage.calibration).filter(is_sound);
        let usual = Calibration {
            overhead: conversation.overhead.unwrap_or(conversation.store.overhead),
            permille: formula::usual_permille(model),
            window: 0,
            anchored: false,
        };
        let mut calibration = inherited.unwrap_or(usual);
        let mut spans = spans::of(conversation);
        if !spans.is_empty() {
            calibration.permille = spans::learn_permille(&spans, conversation, model, calibration.permille);
        }
        let (prices, leeways) = guess(conversation, &formulas, model, calibration.permille);
        let unlogged = vec![0; conversation.steps.len()];
        let mut account = Self { calibration, window_stated: false, prices, unlogged, is_stale: false };
        account.inherit(conversation);
        account.is_stale = account.exceeds_content(&spans);
        if account.is_stale {
            spans.clear();
        }
        account.settle(&spans, &leeways);
        account.explain_sealed(conversation, &spans);
        let proven = spans.iter().map(|span| span.input).fold(conversation.peak, u64::max);
        account.window_stated = conversation.window.is_some();
        // A clone has its source's window, which that may have stated. A lineage without prices is older than the table
        // of models, so its window is only a floor.
        let has_source_window = !conversation.inherited.is_empty() && calibration.window > proven;
        let guess = if has_source_window {
            calibration.window
        } else {
            guess_window(conversation, model, proven).max(calibration.window)
        };
        account.calibration.window = conversation.window.unwrap_or(guess);
        account
    }

    /// The price of a text of ours with this formula.
    pub fn price_of_new(&self, formula: u64) -> Price {
        let text = (formula * self.calibration.permille).div_ceil(1000);
        Price { formula: narrow(formula), text: narrow(text), unseen: 0 }
    }

    /// The price of the block at an index, were its text to have another formula and nothing unseen to stay.
    pub fn price_of_changed(&self, index: usize, formula: u64) -> Price {
        match self.prices[index] {
            Price { formula: 0, .. } => self.price_of_new(formula),
            whole => {
                let text = (formula * u64::from(whole.text)).div_ceil(whole.formula.into());
                Price { formula: narrow(formula), text: narrow(text), unseen: 0 }
            }
        }
    }

    /// What to allow, in a clone of the blocks before `end`, for what the client sent and did not log. A clone holds
    /// none of it, but the client may add it again: once, however often it did.
    pub fn allowance(&self, conversation: &Conversation, end: usize) -> u64 {
        let is_summary = |block: &Block| matches!(block.content, Content::Summary(_));
        let compaction = conversation.blocks.iter().take(end).rposition(is_summary);
        let steps = conversation.steps.iter().zip(&self.unlogged);
        let recorded = steps.filter(|(step, _)| step.usage.input.is_some() && Some(step.start) > compaction);
        // What the first of them holds unexplained is history from before the log.
        let gains = recorded.take_while(|(step, _)| step.start < end).skip(1).map(|(_, &tokens)| tokens);
        let (sum, largest) = gains.fold((0, 0), |(sum, largest), tokens| (sum + tokens, tokens.max(largest)));
        sum.clamp(0, largest).unsigned_abs()
    }

    /// A clone records no usage, so each of its blocks costs what it did in its original.
    fn inherit(&mut self, conversation: &Conversation) {
        let mut by_formula = HashMap::<u32, VecDeque<Price>>::default();
        for &price in &conversation.inherited {
            by_formula.entry(price.formula).or_default().push_back(price);
        }
        for (price, block) in self.prices.iter_mut().zip(&conversation.blocks) {
            if block.sent
                && price.total() > 0
                && let Some(known) = by_formula.get_mut(&price.formula).and_then(VecDeque::pop_front)
            {
                *price = known;
            }
        }
    }

    fn sum(&self, span: &Span) -> u64 {
        span.blocks.iter().map(|&index| self.prices[index].total()).sum()
    }

    fn exceeds_content(&self, spans: &[Span]) -> bool {
        let opening = spans.iter().rposition(|span| span.growth.is_none()).unwrap_or(0);
        let content: u64 = spans[opening..].iter().map(|span| self.sum(span)).sum();
        spans.last().is_some_and(|last| last.input > MOST_OVERHEAD + content * 4)
    }

    fn settle(&mut self, spans: &[Span], leeways: &[Leeway]) {
        let Some(first) = spans.first() else { return };
        for span in spans {
            if let Some(growth) = span.growth {
                self.unlogged[span.step] = self.share(span, growth, leeways);
            }
        }
        // A request that opens the session or follows a compaction holds the overhead, and sometimes more than that.
        let openings = || spans.iter().filter(|span| span.growth.is_none());
        let implied = openings().filter_map(|span| span.input.checked_sub(self.sum(span)));
        let least = implied.filter(|&overhead| overhead >= LEAST_OVERHEAD).min();
        let overhead = least.unwrap_or(self.calibration.overhead.min(first.input / 2));
        for span in openings() {
            let content = span.input as i64 - overhead as i64;
            let surplus = content - self.sum(span) as i64;
            self.unlogged[span.step] = if surplus < 0 { self.share(span, content, leeways) } else { surplus };
        }
        self.calibration.overhead = overhead;
        self.calibration.anchored = true;
    }

    /// What the first request after a sealed summary holds unexplained is that summary.
    fn explain_sealed(&mut self, conversation: &Conversation, spans: &[Span]) {
        for span in spans.iter().filter(|span| span.growth.is_none()) {
            let sealed = span.blocks.iter().find(|&&index| conversation.blocks[index].keeping == Keeping::Sealed);
            if let Some((&index, surplus)) = sealed.zip(u64::try_from(self.unlogged[span.step]).ok()) {
                self.prices[index].unseen = self.prices[index].unseen.saturating_add(narrow(surplus));
                self.unlogged[span.step] = 0;
            }
        }
    }

    /// Moves the prices of a span towards what it really cost, each by the same share of its leeway. Returns the rest.
    fn share(&mut self, span: &Span, actual: i64, leeways: &[Leeway]) -> i64 {
        let difference = actual - self.sum(span) as i64;
        let room = |(down, up): (u64, u64)| if difference < 0 { down } else { up };
        let mut room_left: u64 = span.blocks.iter().flat_map(|&index| leeways[index]).map(room).sum();
        let mut due = difference.unsigned_abs().min(room_left);
        for &index in &span.blocks {
            let Price { text, unseen, .. } = &mut self.prices[index];
            for (price, leeway) in [text, unseen].into_iter().zip(leeways[index]) {
                let part =
                    (u128::from(due) * u128::from(room(leeway))).checked_div(room_left.into()).unwrap_or(0) as u64;
                due = due - part;
                room_left = room_left - room(leeway);
                *price = if difference < 0 {
                    price.saturating_sub(narrow(part))
                } else {
                    price.saturating_add(narrow(part))
                };
            }
        }
        actual - self.sum(span) as i64
    }
}

fn narrow(tokens: u64) -> u32 {
    u32::try_from(tokens).unwrap_or(u32::MAX)
}

fn leeway(tokens: u64, (down, up): (u64, u64)) -> (u64, u64) {
    (tokens * down / 100, tokens * up / 100)
}

/// Each block's price before the recorded growth is shared, and how sure that is.
fn guess(conversation: &Conversation, formulas: &[u64], model: Model, permille: u64) -> (Vec<Price>, Vec<Leeway>) {
    let scaled = |formula: u64| (formula * permille).div_ceil(1000);
    let mut prices = Vec::with_capacity(formulas.len());
    let mut leeways = Vec::with_capacity(formulas.len());
    for (block, &formula) in conversation.blocks.iter().zip(formulas) {
        let text = scaled(formula);
        let unseen = formula::of_attachments(block, model);
        let (down, up) = leeway(text, TEXT_LEEWAY);
        let is_wrapped = text > 0 && !matches!(block.content, Content::Reply(_) | Content::Prompt(_));
        let only_pictures = !block.images().is_empty() && block.images().iter().all(|image| image.pages.is_none());
        let rest = leeway(unseen, if only_pictures { PICTURE_LEEWAY } else { DOCUMENT_OR_TOOL_LEEWAY });
        prices.push(Price { formula: narrow(formula), text: narrow(text), unseen: narrow(unseen) });
        leeways.push([(down, up + if is_wrapped { WRAPPING_TOKENS } else { 0 }), rest]);
    }
    let ends = conversation.steps.iter().skip(1).map(|next| next.start).chain([conversation.blocks.len()]);
    for (step, end) in conversation.steps.iter().zip(ends) {
        let produced = || (step.start..end).map(|at| (at, &conversation.blocks[at])).filter(|(_, b)| b.is_from_model());
        let thoughts = || produced().filter(|(_, block)| block.signature_chars > 0);
        let by_signature: u64 = thoughts().map(|(_, block)| scaled(formula::of_signature(block))).sum();
        if by_signature == 0 {
            continue;
        }
        let visible: u64 = produced().map(|(_, block)| scaled(formula::of_output(block))).sum();
        // An output count that was recorded early is far too small for the signature.
        let by_output = step.usage.output.checked_sub(visible).filter(|&rest| rest >= by_signature / 2);
        let (tokens, sureness) = match (step.usage.thinking, by_output) {
            (Some(counted), _) => (counted, (0, 0)),
            (None, Some(rest)) => (rest, OUTPUT_LEEWAY),
            (None, None) => (by_signature, SIGNATURE_LEEWAY),
        };
        for (index, block) in thoughts() {
            let own = tokens * scaled(formula::of_signature(block)) / by_signature;
            prices[index].unseen = narrow(own);
            leeways[index][1] = leeway(own, sureness);
        }
    }
    (prices, leeways)
}

/// The model's usual window in this client, or else the next that holds what the session is known to have sent.
fn guess_window(conversation: &Conversation, model: Model, proven: u64) -> u64 {
    let store = conversation.store;
    let usual = model.window.map(|window| window.min(store.usual_window));
    let larger = store.windows.iter().copied().filter(|&window| Some(window) > usual);
    usual.into_iter().chain(larger).find(|&window| window >= proven).unwrap_or(proven)
}
