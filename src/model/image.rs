//! Pictures and documents, and which of them the API refuses.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::bytes::Regex;

use super::{Block, BlockIndex, ProblemKind, Store, Text};

/// The limits of Anthropic's API, which are the widest that any client has to meet.
const MOST_ENCODED_BYTES: u64 = 10 << 20;
const LONGEST_SIDE: u32 = 8000;
/// A request with more pictures than this may have none with a longer side than [`LONGEST_SIDE_OF_MANY`].
const FEW: usize = 20;
const LONGEST_SIDE_OF_MANY: u32 = 2000;

/// A JPEG's size can follow a thumbnail of up to 64 KiB.
const HEADER_BASE64: usize = 128 * 1024;

/// Each type that can be sent, how its files start, and their extension.
const TYPES: [(&str, &[u8], &str); 5] = [
    ("image/png", b"\x89PNG", "png"),
    ("image/jpeg", b"\xFF\xD8", "jpg"),
    ("image/gif", b"GIF8", "gif"),
    ("image/webp", b"RIFF", "webp"),
    (PDF, b"%PDF-", "pdf"),
];
const PDF: &str = "application/pdf";

/// What is known of a picture or a document without drawing it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// Its length in base64, which is what the API limits.
    pub encoded_bytes: u64,
    /// Width and height, where the header could be read.
    pub pixels: Option<(u32, u32)>,
    /// The pages of a PDF. The count is a guess where the pages cannot be counted.
    pub(crate) pages: Option<u32>,
    /// Why the API refuses it, and with it every later request.
    pub(crate) flaw: Option<ProblemKind>,
    data: Base64,
}

#[derive(Clone)]
struct Base64(Text);

impl PartialEq for Base64 {
    fn eq(&self, other: &Self) -> bool {
        self.0.stored() == other.0.stored()
    }
}

impl Eq for Base64 {}

impl fmt::Debug for Base64 {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("…")
    }
}

impl Image {
    /// `data` is empty when the session holds only a link.
    pub(crate) fn from_base64(media_type: &str, data: Text) -> Self {
        let encoded = data.get();
        let wanted = if media_type == PDF { encoded.len() } else { encoded.len().min(HEADER_BASE64) };
        let start = STANDARD.decode(&encoded.as_bytes()[..wanted]).unwrap_or_default();
        let size = imagesize::blob_size(&start).ok();
        let pixels = size.and_then(|size| Some((size.width.try_into().ok()?, size.height.try_into().ok()?)));
        let is_false = TYPES.iter().any(|(kind, magic, _)| *kind == media_type && !start.starts_with(magic));
        let mut image = Self {
            media_type: media_type.to_owned(),
            encoded_bytes: encoded.len() as u64,
            pixels,
            pages: (media_type == PDF).then(|| count_pages(&start)),
            flaw: (is_false && !encoded.is_empty()).then_some(ProblemKind::FalseAttachment),
            data: Base64(data.clone()),
        };
        if image.is_oversized() {
            image.flaw = Some(ProblemKind::OversizedImage);
        }
        image
    }

    /// Whether it is larger than the API accepts, which then refuses every later request of the session.
    pub fn is_oversized(&self) -> bool {
        self.media_type.starts_with("image/") && (self.encoded_bytes > MOST_ENCODED_BYTES || self.exceeds(LONGEST_SIDE))
    }

    fn exceeds(&self, side: u32) -> bool {
        self.pixels.is_some_and(|(width, height)| width.max(height) > side)
    }

    pub(crate) fn base64(&self) -> &Text {
        &self.data.0
    }

    /// The decoded file, if the session holds more than a link to it.
    pub(crate) fn bytes(&self) -> Option<Vec<u8>> {
        STANDARD.decode(self.base64().get().as_bytes()).ok().filter(|bytes| !bytes.is_empty())
    }

    /// The extension for a file with these bytes. Bytes that are not of their stated type get `bin`, so that no client
    /// reads them back as a picture.
    pub(crate) fn extension(&self) -> &'static str {
        let known = TYPES.iter().find(|(kind, ..)| *kind == self.media_type);
        known.filter(|_| self.flaw != Some(ProblemKind::FalseAttachment)).map_or("bin", |(.., extension)| extension)
    }
}

/// Pages can hide in compressed streams, and then the file's size stands in for their count.
fn count_pages(pdf: &[u8]) -> u32 {
    const BYTES_A_PAGE: usize = 50_000;
    static PAGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)/Type\s*/Page\b").expect("the pattern is a valid constant"));
    let counted = PAGE.find_iter(pdf).count();
    u32::try_from(if counted > 0 { counted } else { pdf.len().div_ceil(BYTES_A_PAGE).max(1) }).unwrap_or(u32::MAX)
}

/// The blocks that must lose their pictures for the client to send the rest, and for the API to take them together.
pub(crate) fn excess_pictures<'a>(
    store: &Store,
    sent: impl Iterator<Item = (BlockIndex, &'a Block)>,
) -> Vec<BlockIndex> {
    let mut holders: Vec<(BlockIndex, &Block)> = sent.filter(|(_, block)| !block.images().is_empty()).collect();
    let mut excess = over_request_limit(store, holders.iter().copied());
    holders.retain(|(index, _)| excess.binary_search(index).is_err());
    excess.extend(over_count_limit(holders.into_iter()));
    excess
}

/// The oldest of these blocks, in order, if their pictures and documents leave no room for text in a request.
pub(super) fn over_request_limit<'a>(
    store: &Store,
    sent: impl Iterator<Item = (BlockIndex, &'a Block)>,
) -> Vec<BlockIndex> {
    /// The system prompt, the tools and a short conversation.
    const LEAST_TEXT_BYTES: u64 = 100_000;
    /// A full window of text. Once pictures must go, they make room for that.
    const MOST_TEXT_BYTES: u64 = 1_000_000;
    let Some(limit) = store.request_bytes else { return Vec::new() };
    let bytes = |block: &Block| block.images().iter().map(|image| image.encoded_bytes).sum::<u64>();
    let holders: Vec<(BlockIndex, u64)> =
        sent.filter(|(_, block)| !block.has_flawed_image()).map(|(index, block)| (index, bytes(block))).collect();
    let mut total: u64 = holders.iter().map(|(_, bytes)| bytes).sum();
    let mut oldest = Vec::new();
    if total + LEAST_TEXT_BYTES <= limit {
        return oldest;
    }
    let room = limit.saturating_sub(MOST_TEXT_BYTES);
    // A picture that is too large by itself goes in any case, and so must not push out the ones before it.
    total -= holders.iter().map(|&(_, bytes)| bytes).filter(|&bytes| bytes > room).sum::<u64>();
    for (index, bytes) in holders {
        if bytes > room {
            oldest.push(index);
        } else if bytes > 0 && total > room {
            total -= bytes;
            oldest.push(index);
        }
    }
    oldest
}

/// The fewest of these blocks that must lose their pictures for the API to take so many: those with a large one, or
/// else the oldest.
pub(super) fn over_count_limit<'a>(sent: impl Iterator<Item = (BlockIndex, &'a Block)>) -> Vec<BlockIndex> {
    let count = |block: &Block| block.images().iter().filter(|image| image.pages.is_none()).count();
    let holders: Vec<(BlockIndex, &Block)> =
        sent.filter(|(_, block)| count(block) > 0 && !block.has_flawed_image()).collect();
    let mut total: usize = holders.iter().map(|(_, block)| count(block)).sum();
    let is_large = |block: &Block| block.images().iter().any(|image| image.exceeds(LONGEST_SIDE_OF_MANY));
    let large: Vec<BlockIndex> = holders.iter().filter(|(_, block)| is_large(block)).map(|(index, _)| *index).collect();
    let mut oldest = Vec::new();
    for (index, block) in holders {
        if total > FEW {
            total -= count(block);
            oldest.push(index);
        }
    }
    if large.len() <= oldest.len() { large } else { oldest }
}
