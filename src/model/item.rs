//! The name by which a user picks one block.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Hint;
use crate::{Error, Result, text};

/// A block's id, such as `b120` or `b7.2.3`. It comes from the block's place in its file, so it stays as the file grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ItemId([u32; 3]);

impl ItemId {
    /// A record of the file, a group in it and a part of that. Only the store knows what they mean.
    pub(crate) fn new(record: usize, group: usize, part: usize) -> Self {
        Self([record, group, part].map(|number| u32::try_from(number).unwrap_or(u32::MAX)))
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [record, 0, 0] => write!(formatter, "b{record}"),
            [record, group, 0] => write!(formatter, "b{record}.{group}"),
            [record, group, part] => write!(formatter, "b{record}.{group}.{part}"),
        }
    }
}

impl FromStr for ItemId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let parse = || {
            let mut numbers = [0; 3];
            for (at, number) in id.trim().strip_prefix(['b', 'B'])?.split('.').enumerate() {
                *numbers.get_mut(at)? = number.parse().ok()?;
            }
            Some(Self(numbers))
        };
        let shown = text::one_line(id, text::WORD_CHARS);
        parse().ok_or_else(|| {
            Error::invalid(format!("{shown} is not an item's id, such as b12")).with_hint(Hint::ListItems)
        })
    }
}

impl From<ItemId> for String {
    fn from(id: ItemId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ItemId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self> {
        id.parse()
    }
}
