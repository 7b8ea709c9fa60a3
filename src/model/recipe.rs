//! What the user asks of a clone.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ItemId;
use super::size::Estimator;
use crate::{Error, Result, text};

/// The options of a clone. The default changes nothing. Percentages run over the turns in context, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Recipe {
    /// Remove the tool calls of this percentage of the turns.
    pub strip_tools: f64,
    /// Shrink the tool calls of this percentage of the turns to stubs.
    pub stub_tools: f64,
    /// Remove thinking that is only shown. No clone holds thinking that would be sent.
    pub strip_thinking: bool,
    /// Remove pictures, from prompts and from results.
    pub strip_images: bool,
    /// Remove cancelled requests.
    pub drop_cancelled: bool,
    /// Remove `floor(turns × this / 100)` turns.
    pub drop_oldest: f64,
    /// Where prose is summarised.
    pub bands: Vec<Band>,
    /// Bands leave the user's words alone.
    pub keep_prompts: bool,
    /// Bands skip shorter messages. `None` is the summariser's own figure.
    pub min_tokens: Option<u64>,
    /// Cut as little more as possible to reach this many `model` tokens, fixed overhead included.
    pub fit: Option<u64>,
    /// Turns that nothing may cut.
    pub pin: TurnSet,
    /// Turns to leave out.
    pub drop: TurnSet,
    /// Clone the session as it was at the end of this turn.
    pub up_to: Option<usize>,
    /// Start from the original turns instead of a compaction's summary. The budget is then three quarters of the
    /// window, unless `fit` is set.
    pub restore_compacted: bool,
    /// A budget as a percentage of the present context, where `fit` is not set.
    pub fit_percent: Option<f64>,
    /// Cut the bulky injected text and attachments of this percentage of the turns.
    pub cut_injected: f64,
    /// Bands leave the newest reply alone.
    pub keep_newest_reply: bool,
    /// Blocks that nothing may cut.
    pub pin_items: BTreeSet<ItemId>,
    /// Blocks to move into cut files.
    pub cut_items: BTreeSet<ItemId>,
    /// Blocks to remove for good.
    pub drop_items: BTreeSet<ItemId>,
}

impl Recipe {
    /// Fails with `INVALID_REQUEST`, naming what is unsound.
    pub fn validate(&self) -> Result<()> {
        let percents = [
            ("strip-tools", self.strip_tools),
            ("stub-tools", self.stub_tools),
            ("drop-oldest", self.drop_oldest),
            ("cut-injected", self.cut_injected),
        ];
        if let Some((name, percent)) = percents.into_iter().find(|(_, percent)| !(0.0..=100.0).contains(percent)) {
            return Err(Error::invalid(format!("{name} must be from 0 to 100, not {percent}")));
        }
        if let Some(percent) = self.fit_percent {
            check_budget_share(percent)?;
        }
        let pinned_too = self.pin_items.iter().find(|id| self.cut_items.contains(id) || self.drop_items.contains(id));
        if let Some(id) = pinned_too.or(self.cut_items.intersection(&self.drop_items).next()) {
            return Err(Error::invalid(format!("item {id} can be only one of pinned, cut and dropped")));
        }
        for (index, band) in self.bands.iter().enumerate() {
            if !(0.0 <= band.start && band.start < band.end && band.end <= 100.0) {
                return Err(Error::invalid(format!("band {band} must lie within 0-100 and start below its end")));
            }
            if let Some(other) =
                self.bands[..index].iter().find(|other| other.start < band.end && band.start < other.end)
            {
                return Err(Error::invalid(format!("band {band} overlaps band {other}")));
            }
        }
        Ok(())
    }

    /// Whether it names a size, in tokens or as a share.
    pub fn has_budget(&self) -> bool {
        self.fit.is_some() || self.fit_percent.is_some()
    }

    /// The estimator in force: only `model` may be compared with a budget.
    pub fn estimator(&self, chosen: Estimator) -> Estimator {
        if self.has_budget() { Estimator::Model } else { chosen }
    }
}

/// The recipe as command-line flags.
impl fmt::Display for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let share = |flag: &str, percent: f64| match percent {
            0.0 => None,
            100.0 => Some(format!("--{flag}")),
            _ => Some(format!("--{flag}={percent}")),
        };
        let switch = |flag: &str, on: bool| on.then(|| format!("--{flag}"));
        let turns = |flag: &str, set: &TurnSet| (!set.is_empty()).then(|| format!("--{flag} {set}"));
        let items = |flag: &str, ids: &BTreeSet<ItemId>| {
            (!ids.is_empty())
                .then(|| format!("--{flag} {}", ids.iter().map(ItemId::to_string).collect::<Vec<_>>().join(",")))
        };
        let flags = [
            self.fit
                .map(|tokens| format!("--fit {tokens}"))
                .or(self.fit_percent.map(|share| format!("--fit {share}%"))),
            share("strip-tools", self.strip_tools),
            share("stub-tools", self.stub_tools),
            share("cut-injected", self.cut_injected),
            switch("strip-thinking", self.strip_thinking),
            switch("strip-images", self.strip_images),
            switch("drop-cancelled", self.drop_cancelled),
            (self.drop_oldest > 0.0).then(|| format!("--drop-oldest {}", self.drop_oldest)),
            switch("keep-prompts", self.keep_prompts && !self.bands.is_empty()),
            switch("keep-newest-reply", self.keep_newest_reply && !self.bands.is_empty()),
            self.min_tokens.map(|tokens| format!("--min-tokens {tokens}")),
            turns("pin", &self.pin),
            turns("drop", &self.drop),
            items("pin-item", &self.pin_items),
            items("cut-item", &self.cut_items),
            items("drop-item", &self.drop_items),
            self.up_to.map(|turn| format!("--up-to {turn}")),
            switch("restore-compacted", self.restore_compacted),
        ];
        let bands = self.bands.iter().map(|band| format!("--band {band}"));
        formatter.write_str(&flags.into_iter().flatten().chain(bands).collect::<Vec<_>>().join(" "))
    }
}

/// A stretch of the session whose prose is summarised. A turn's position is `index / turns × 100`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Band {
    /// The first position in it.
    pub start: f64,
    /// The first position after it.
    pub end: f64,
    /// How hard it shortens.
    pub level: Level,
}

impl fmt::Display for Band {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}:{}", self.start, self.end, self.level)
    }
}

impl FromStr for Band {
    type Err = Error;

    fn from_str(band: &str) -> Result<Self> {
        let parsed = band.split_once(':').and_then(|(range, level)| {
            let (start, end) = range.split_once(['-', '–'])?;
            Some(Self {
                start: start.trim().parse().ok()?,
                end: end.trim().parse().ok()?,
                level: level.trim().parse().ok()?,
            })
        });
        let band = text::one_line(band, 60);
        parsed
            .ok_or_else(|| Error::invalid(format!("band {band} is not START-END:compress or START-END:heavy-compress")))
    }
}

/// How hard a band shortens its messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// To about 35%.
    Compress,
    /// To about 10%.
    HeavyCompress,
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Compress => "compress",
            Self::HeavyCompress => "heavy-compress",
        })
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "compress" => Ok(Self::Compress),
            "heavy-compress" => Ok(Self::HeavyCompress),
            _ => Err(Error::invalid(format!("the level must be compress or heavy-compress, not {name:?}"))),
        }
    }
}

/// A ready recipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Preset {
    /// No thinking; stubs in the older half.
    Light,
    /// No thinking or images; stubs in all but the newest tenth; the older half's replies summarised.
    Balanced,
    /// No tool calls, thinking, images or cancelled requests; replies summarised in all but the newest fifth.
    Minimal,
}

impl Preset {
    /// From the gentlest to the hardest.
    pub const ALL: [Self; 3] = [Self::Light, Self::Balanced, Self::Minimal];

    /// Its options. Every preset keeps your words and the newest reply, and cuts injected text as far as it cuts calls.
    pub fn recipe(self) -> Recipe {
        let band = |start, end, level| Band { start, end, level };
        let light = Recipe { strip_thinking: true, keep_prompts: true, keep_newest_reply: true, ..Recipe::default() };
        match self {
            Self::Light => Recipe { stub_tools: 50.0, cut_injected: 50.0, ..light },
            Self::Balanced => Recipe {
                stub_tools: 90.0,
                cut_injected: 90.0,
                strip_images: true,
                bands: vec![band(0.0, 50.0, Level::Compress)],
                ..light
            },
            Self::Minimal => Recipe {
                strip_tools: 100.0,
                cut_injected: 100.0,
                strip_images: true,
                drop_cancelled: true,
                bands: vec![band(0.0, 50.0, Level::HeavyCompress), band(50.0, 80.0, Level::Compress)],
                ..light
            },
        }
    }
}

/// Turn numbers, counted from 1 and written as `3,7-9`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TurnSet(
    /// Sorted, with gaps between them.
    Vec<RangeInclusive<usize>>,
);

impl TurnSet {
    /// Whether it names no turn.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it names this turn.
    pub fn contains(&self, turn: usize) -> bool {
        self.0.get(self.0.partition_point(|range| *range.end() < turn)).is_some_and(|range| range.contains(&turn))
    }

    /// Adds turns.
    pub fn insert(&mut self, turns: RangeInclusive<usize>) {
        if !turns.is_empty() {
            self.0.push(turns);
        }
        self.0.sort_unstable_by_key(|range| *range.start());
        self.0.dedup_by(|next, range| {
            let touches = *next.start() <= range.end().saturating_add(1);
            if touches {
                *range = *range.start()..=*range.end().max(next.end());
            }
            touches
        });
    }

    /// Takes turns away.
    pub fn remove(&mut self, turns: RangeInclusive<usize>) {
        let around = |range: &RangeInclusive<usize>| {
            let below = *range.start()..=(*range.end()).min(turns.start().saturating_sub(1));
            [below, (*range.start()).max(turns.end().saturating_add(1))..=*range.end()]
        };
        self.0 = self.0.iter().flat_map(around).filter(|range| !range.is_empty()).collect();
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.0.last().map(|range| *range.end())
    }
}

impl FromStr for TurnSet {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut set = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
            match (first.trim().parse(), last.trim().parse()) {
                (Ok(first @ 1..), Ok(last)) if first <= last => set.insert(first..=last),
                _ => {
                    let item = text::one_line(item, text::WORD_CHARS);
                    return Err(Error::invalid(format!(
                        "{item} is not a turn or a range; turns count from 1, as in 3,7-9"
                    )));
                }
            }
        }
        Ok(set)
    }
}

impl fmt::Display for TurnSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let items = self.0.iter().map(|range| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        formatter.write_str(&items.collect::<Vec<_>>().join(","))
    }
}

impl From<TurnSet> for String {
    fn from(set: TurnSet) -> Self {
        set.to_string()
    }
}

impl TryFrom<String> for TurnSet {
    type Error = Error;

    fn try_from(list: String) -> Result<Self> {
        list.parse()
    }
}

/// A budget as it is typed, for the flag and for the window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Budget {
    Tokens(u64),
    /// A share of the present context.
    Percent(f64),
}

impl Budget {
    pub fn in_tokens(self, context_tokens: u64) -> u64 {
        match self {
            Self::Tokens(tokens) => tokens,
            Self::Percent(percent) => (context_tokens as f64 * percent / 100.0) as u64,
        }
    }
}

impl FromStr for Budget {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        if typed.trim_end().ends_with('%') {
            parse_percent(typed).and_then(check_budget_share).map(Self::Percent)
        } else {
            parse_tokens(typed).map(Self::Tokens)
        }
    }
}

fn check_budget_share(percent: f64) -> Result<f64> {
    if percent > 0.0 && percent <= 100.0 {
        return Ok(percent);
    }
    Err(Error::invalid(format!("a budget must be above 0% and at most 100%, not {percent}%")))
}

/// Reads a percentage: `50`, `50%` or `12,5`.
pub(crate) fn parse_percent(typed: &str) -> Result<f64> {
    let number = typed.trim().trim_end_matches('%').trim_end().replace(',', ".").parse();
    number.map_err(|_| {
        Error::invalid(format!("{} is not a percentage, such as 50", text::one_line(typed, text::WORD_CHARS)))
    })
}

/// Reads a count of tokens: `80000`, `80,000`, `80k`, `40,5k` or `1.5m`.
pub fn parse_tokens(count: &str) -> Result<u64> {
    let typed = count.trim().to_ascii_lowercase().replace('_', "");
    // A comma before three digits groups thousands, and any other is a decimal comma.
    let is_group = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count() == 3;
    let digits = typed.replace(',', if typed.split(',').skip(1).all(is_group) { "" } else { "." });
    let scaled = |suffix, scale: f64| Some(digits.strip_suffix(suffix)?.trim().parse::<f64>().ok()? * scale);
    let tokens = scaled("k", 1e3).or_else(|| scaled("m", 1e6)).or_else(|| scaled("", 1.0));
    let tokens = tokens.filter(|tokens| (1.0..=1e12).contains(tokens)).map(|tokens| tokens.round() as u64);
    tokens.ok_or_else(|| {
        Error::invalid(format!(
            "{} is not a count of tokens, such as 80000 or 80k",
            text::one_line(count, text::WORD_CHARS)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turn_sets_merge_and_split() {
        let mut set: TurnSet = "9, 3,7-8,4".parse().unwrap();
        assert_eq!(set.to_string(), "3-4,7-9");
        set.remove(8..=8);
        set.insert(5..=6);
        assert_eq!(set.to_string(), "3-7,9");
        assert!(set.contains(7) && !set.contains(8) && !set.contains(10));
        assert!(["0", "5-3", "x", "1-"].iter().all(|bad| bad.parse::<TurnSet>().is_err()));
    }

    #[test]
    fn a_budget_is_a_count_or_a_share() {
        let read = ["80", "80k", "12,5 %", "0%", "101%"].map(|typed| typed.parse::<Budget>().ok());
        assert_eq!(
            read,
            [Some(Budget::Tokens(80)), Some(Budget::Tokens(80_000)), Some(Budget::Percent(12.5)), None, None]
        );
    }

    #[test]
    fn token_counts_take_suffixes() {
        let read = ["80k", "80,000", "1.5M", "0", "-3", "k", "NaN"].map(|count| parse_tokens(count).ok());
        assert_eq!(
            ["40,5k", "1,500,000", "1,2,3"].map(|count| parse_tokens(count).ok()),
            [Some(40_500), Some(1_500_000), None]
        );
        assert_eq!(read, [Some(80_000), Some(80_000), Some(1_500_000), None, None, None, None]);
    }
}
