//! The three ways to point into a conversation. They are distinct types, so that one cannot be passed for another.
//!
//! The public API has plain `usize`s in their place.

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};

/// A position in [`Conversation::blocks`](super::Conversation::blocks), counted from 0. It also indexes every list that
/// has one entry for each block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BlockIndex(pub usize);

/// A position in [`Conversation::turns`](super::Conversation::turns), counted from 0. The preamble and cancelled requests
/// have one too. It also indexes every list that has one entry for each turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TurnIndex(pub usize);

/// The number by which people know a turn, counted from 1. It never indexes a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct TurnNumber(pub usize);

impl BlockIndex {
    /// The indexes in a range of positions.
    pub fn each(positions: Range<usize>) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        positions.map(Self)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// The first block has none before it, and gives itself.
    pub fn saturating_previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl TurnIndex {
    /// The indexes in a range of positions.
    pub fn each(positions: Range<usize>) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        positions.map(Self)
    }
}

impl TurnNumber {
    pub const FIRST: Self = Self(1);
}

impl fmt::Display for TurnNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

macro_rules! index_lists_by {
    ($index:ty: $($list:ty),+) => {$(
        impl<T> Index<$index> for $list {
            type Output = T;

            fn index(&self, index: $index) -> &T {
                &self[index.0]
            }
        }

        impl<T> IndexMut<$index> for $list {
            fn index_mut(&mut self, index: $index) -> &mut T {
                &mut self[index.0]
            }
        }
    )+};
}

index_lists_by!(BlockIndex: Vec<T>, [T]);
index_lists_by!(TurnIndex: Vec<T>, [T]);
