//! A document's text. Rope crates hold UTF-8, and a recording's edits can split a surrogate pair.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use sha2::{Digest, Sha256};

const LEAF_UNITS: usize = 512;
const BRANCH_CHILDREN: usize = 16;

/// UTF-16 text in a tree whose clones share what they have in common, so checkpoints and stored contents are cheap.
///
/// `to_string` turns each half of a split surrogate pair into U+FFFD.
#[derive(Debug, Clone)]
pub struct Text {
    len: usize,
    node: Arc<RopeNode>,
}

#[derive(Debug, Clone)]
enum RopeNode {
    Leaf(Vec<u16>),
    Branch(Vec<Text>),
}

impl Text {
    /// The length in UTF-16 units.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no text.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The whole text, exactly.
    pub fn to_utf16(&self) -> Vec<u16> {
        self.units(0..self.len)
    }

    /// The SHA-256 of the UTF-8 text, in hexadecimal.
    pub fn sha256(&self) -> String {
        Sha256::digest(self.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The part of the text that lies in `range`.
    pub(super) fn units(&self, range: Range<usize>) -> Vec<u16> {
        let mut units = Vec::with_capacity(range.len().min(self.len));
        self.collect(range, &mut units);
        units
    }

    fn collect(&self, range: Range<usize>, units: &mut Vec<u16>) {
        let mut range = within(&range, 0, self.len);
        match &*self.node {
            RopeNode::Leaf(leaf) => units.extend_from_slice(&leaf[range]),
            RopeNode::Branch(children) => {
                for child in children {
                    if range.start < child.len && !range.is_empty() {
                        child.collect(range.clone(), units);
                    }
                    range = within(&range, child.len, self.len);
                }
            }
        }
    }

    /// Replaces a range, clamped to the text. Returns how many bytes had to be copied because a clone shares them.
    pub(super) fn replace(&mut self, range: &Range<usize>, insert: &[u16]) -> usize {
        let copied = self.splice(within(range, 0, self.len), insert);
        self.grow();
        copied
    }

    /// May leave this node overfull, for its parent to split.
    fn splice(&mut self, range: Range<usize>, insert: &[u16]) -> usize {
        let shared = Arc::strong_count(&self.node) > 1;
        self.len = self.len - range.len() + insert.len();
        let children = match Arc::make_mut(&mut self.node) {
            RopeNode::Leaf(leaf) => {
                leaf.splice(range, insert.iter().copied());
                return if shared { 2 * LEAF_UNITS } else { 0 };
            }
            RopeNode::Branch(children) => children,
        };
        let mut copied = if shared { size_of_val(children.as_slice()) } else { 0 };
        // The first child that the range touches takes all of the new text, and the later ones only lose text.
        let mut insert = Some(insert);
        let mut offset = 0;
        for child in children.iter_mut() {
            let part = within(&range, offset, child.len);
            offset += child.len;
            if offset < range.start {
                continue;
            }
            let insert = insert.take().unwrap_or_default();
            if part.len() == child.len {
                *child = Self::leaf(insert.to_vec());
            } else {
                copied += child.splice(part, insert);
            }
            if offset >= range.end {
                break;
            }
        }
        if children.iter().any(|child| child.is_empty() || child.is_overfull()) {
            *children = std::mem::take(children).into_iter().flat_map(Self::split).collect();
        }
        if self.len == 0 {
            *self = Self::default();
        }
        copied
    }

    /// Adds levels at the top until the root is no longer overfull.
    fn grow(&mut self) {
        while self.is_overfull() {
            *self = Self::branch(self.clone().split());
        }
    }

    fn is_overfull(&self) -> bool {
        match &*self.node {
            RopeNode::Leaf(leaf) => leaf.len() > LEAF_UNITS,
            RopeNode::Branch(children) => children.len() > BRANCH_CHILDREN,
        }
    }

    /// Nodes of even size, none empty or overfull, that hold this one's text.
    fn split(self) -> Vec<Self> {
        let even = |len: usize, most: usize| len.div_ceil(len.div_ceil(most));
        if self.is_empty() {
            return Vec::new();
        }
        if !self.is_overfull() {
            return vec![self];
        }
        match &*self.node {
            RopeNode::Leaf(leaf) => {
                leaf.chunks(even(leaf.len(), LEAF_UNITS)).map(|part| Self::leaf(part.into())).collect()
            }
            RopeNode::Branch(children) => {
                children.chunks(even(children.len(), BRANCH_CHILDREN)).map(|part| Self::branch(part.into())).collect()
            }
        }
    }

    fn leaf(units: Vec<u16>) -> Self {
        Self { len: units.len(), node: Arc::new(RopeNode::Leaf(units)) }
    }

    fn branch(children: Vec<Self>) -> Self {
        Self { len: children.iter().map(Self::len).sum(), node: Arc::new(RopeNode::Branch(children)) }
    }
}

/// The part of `range` inside the `len` units at `offset`, counted from `offset`.
fn within(range: &Range<usize>, offset: usize, len: usize) -> Range<usize> {
    range.start.saturating_sub(offset).min(len)..range.end.saturating_sub(offset).min(len)
}

/// The name under which a log stores a text.
pub(super) fn content_id(text: &str) -> String {
    /// These hold 144 bits of the hash, so no two texts share an id.
    const ID_CHARS: usize = 24;
    let mut id = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text));
    id.truncate(ID_CHARS);
    id
}

impl Default for Text {
    fn default() -> Self {
        Self::leaf(Vec::new())
    }
}

impl From<Vec<u16>> for Text {
    fn from(units: Vec<u16>) -> Self {
        let mut text = Self::leaf(units);
        text.grow();
        text
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.encode_utf16().collect::<Vec<_>>().into()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && (Arc::ptr_eq(&self.node, &other.node) || self.to_utf16() == other.to_utf16())
    }
}

impl Eq for Text {}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&String::from_utf16_lossy(&self.to_utf16()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_of_every_size_agree_with_a_vector_and_spare_clones() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = Text::default();
        let mut model = Vec::new();
        let mut kept = Vec::new();
        for round in 0..1500 {
            let scale = [2, 40, 700, 30_000][random.usize(..4)];
            let start = random.usize(..=model.len());
            let range = start..model.len().min(start + random.usize(..scale));
            let insert: Vec<u16> = (0..random.usize(..scale)).map(|at| (at + round) as u16).collect();
            text.replace(&range, &insert);
            model.splice(range.clone(), insert);
            assert_eq!(text.units(range.clone()), model[within(&range, 0, model.len())]);
            if round % 50 == 0 {
                kept.push((text.clone(), model.clone()));
            }
        }
        assert!(kept.iter().all(|(text, model)| text.len() == model.len() && text.to_utf16() == *model));
        text.replace(&(0..usize::MAX), &[]);
        text.replace(&(5..9), &[65]);
        assert_eq!(text.to_string(), "A");
    }

    #[test]
    fn content_ids_are_copilots() {
        assert_eq!(content_id("abc"), "ungWv48Bz+pBQUDeXa4iI7AD");
    }
}
