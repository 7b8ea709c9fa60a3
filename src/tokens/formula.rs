//! What a block is expected to cost, from the file alone.

use crate::model::models::Model;
use crate::model::{Block, ClonePolicy, Content, Image, Text};

/// What the API adds around a tool call with its result, and around any other block. Fitted with the text's weights.
const CALL_FRAME: u64 = 80;
const TEXT_FRAME: u64 = 4;

/// A dense model's tokens for a thousand of the formula's. Fitted with them too.
const DENSE_PERMILLE: u64 = 1225;

/// The same for OpenAI's tokenizer. `docs/tokens.md` says what it was fitted on.
const GPT_PERMILLE: u64 = 850;

/// The formula's tokens for a hundred characters of the signature that holds some thinking.
const SIGNATURE_PERCENT: u64 = 22;

/// Anthropic gives 1,500 to 3,000.
const PAGE_TOKENS: u64 = 2000;

/// A tool's definition. They differ widely, so recorded usage soon overrules this.
const TOOL_TOKENS: u64 = 600;

/// A picture costs a token for each square of this many pixels on a dense model, up to a cap.
const PATCH_SIDE: u32 = 28;
const MOST_PATCHES: u64 = 4784;

/// Other models take a token for this many pixels, up to a cap, which is also the guess for an unknown size.
const PIXELS_A_TOKEN: u64 = 750;
const MOST_PIXEL_TOKENS: u64 = 1600;

/// The formula for a block of text with this weight.
pub fn text_formula(weight: u64) -> u64 {
    if weight == 0 { 0 } else { weight.div_ceil(100) + TEXT_FRAME }
}

/// The formula for a call whose input and result have this weight together.
pub fn call_formula(weight: u64) -> u64 {
    weight.div_ceil(100) + CALL_FRAME
}

/// The formula for the text of a block.
pub fn of_text(block: &Block, model: Model) -> u64 {
    match &block.content {
        Content::Tool(call) => call_formula(call.input.size().weight + sent_weight(&call.output, model)),
        Content::Thinking(_) if block.signature_chars > 0 => 0,
        _ => text_formula(block.sent_text().size().weight),
    }
}

/// The weight of as much of a result as the client sends.
fn sent_weight(result: &Text, model: Model) -> u64 {
    let weight = result.size().weight;
    match model.result_bytes.filter(|&most| result.stored().len() > most) {
        Some(most) => weight * most as u64 / result.get().len().max(most) as u64,
        None => weight,
    }
}

/// The formula for what the model wrote of a block: a call without its result.
pub fn of_output(block: &Block, model: Model) -> u64 {
    block.tool().map_or_else(|| of_text(block, model), |call| call.input.size().weight.div_ceil(100) + CALL_FRAME / 2)
}

/// The formula for the thinking in a block's signature, which holds at least what its summary says.
pub fn of_signature(block: &Block) -> u64 {
    of_ciphertext(block).max(text_formula(block.text().size().weight))
}

fn of_ciphertext(block: &Block) -> u64 {
    (u64::from(block.signature_chars) * SIGNATURE_PERCENT).div_ceil(100)
}

/// The tokens of a block's pictures, documents and loaded tools, or of what it holds sealed.
pub fn of_attachments(block: &Block, model: Model) -> u64 {
    let tools = block.tool().map_or(0, |call| u64::from(call.loaded_tools) * TOOL_TOKENS);
    let encrypted = match block.content {
        _ if block.policy == ClonePolicy::Encrypted => of_signature(block),
        Content::Injected { .. } => of_ciphertext(block),
        _ => 0,
    };
    tools + encrypted + block.images().iter().map(|image| of_image(image, model)).sum::<u64>()
}

fn of_image(image: &Image, model: Model) -> u64 {
    match (image.pages, image.pixels) {
        (Some(pages), _) => u64::from(pages) * PAGE_TOKENS,
        (None, Some((width, height))) if model.is_dense => {
            (u64::from(width.div_ceil(PATCH_SIDE)) * u64::from(height.div_ceil(PATCH_SIDE))).min(MOST_PATCHES)
        }
        (None, Some((width, height))) => {
            (u64::from(width) * u64::from(height)).div_ceil(PIXELS_A_TOKEN).min(MOST_PIXEL_TOKENS)
        }
        (None, None) => MOST_PIXEL_TOKENS,
    }
}

/// A model's tokens for a thousand of the formula's, before a session shows better.
pub fn usual_permille(model: Model) -> u64 {
    if model.is_dense {
        DENSE_PERMILLE
    } else if model.is_gpt {
        GPT_PERMILLE
    } else {
        1000
    }
}
