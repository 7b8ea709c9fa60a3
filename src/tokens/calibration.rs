//! Anchors the `model` estimator on the usage that a session records.

use super::{Counter, Estimator};
use crate::model::{Calibration, Content, Conversation, Usage};

/// Tokenizers differ by less than this. Anything beyond it has another cause.
const PERMILLE: std::ops::RangeInclusive<u64> = 500..=2500;

/// The formula's own weight, in tokens of growth, against what a session shows.
const PRIOR: u64 = 3000;

/// Usage that implies more overhead than this is stale or invented.
const MOST_OVERHEAD: u64 = 120_000;

/// A request: what the API counted, and what an estimator makes of the same context.
#[derive(Clone, Copy)]
struct Request {
    usage: Usage,
    estimate: u64,
    /// How many compactions came before it.
    epoch: usize,
}

fn requests(conversation: &Conversation, counter: Counter) -> Vec<Request> {
    let mut forgotten = foldhash::HashMap::<usize, u64>::default();
    let mut usage = conversation.usage.iter().peekable();
    let (mut estimate, mut epoch, mut requests) = (0, 0, Vec::new());
    for index in 0..=conversation.blocks.len() {
        while let Some(&usage) = usage.next_if(|usage| usage.before <= index) {
            requests.push(Request { usage, estimate, epoch });
        }
        let Some(block) = conversation.blocks.get(index) else { break };
        if matches!(block.content, Content::Summary(_)) {
            estimate -= forgotten.remove(&index).unwrap_or(0);
            epoch += 1;
        }
        if block.sent && block.forgotten_at.is_none_or(|at| at > index) {
            let tokens = counter.block(block);
            estimate += tokens;
            if let Some(at) = block.forgotten_at {
                *forgotten.entry(at).or_default() += tokens;
            }
        }
    }
    requests
}

/// The growth from each request to the next, as (estimated, actual).
fn steps(requests: &[Request]) -> impl Iterator<Item = (u64, u64)> {
    requests.array_windows().filter(|[a, b]| a.epoch == b.epoch).filter_map(|[a, b]| {
        Some((b.estimate.checked_sub(a.estimate)?, b.usage.input.checked_sub(a.usage.input).filter(|&n| n > 0)?))
    })
}

/// The running ratio of actual to estimated growth.
struct Ratio {
    estimated: u64,
    actual: u64,
}

impl Ratio {
    fn new() -> Self {
        Self { estimated: PRIOR, actual: PRIOR }
    }

    /// A step far from its estimate is a change in overhead, such as tools being loaded, and says nothing of the text.
    fn learn(mut self, (estimated, actual): (u64, u64)) -> Self {
        if (estimated / 4..=estimated * 4).contains(&actual) {
            self.estimated += estimated;
            self.actual += actual;
        }
        self
    }

    fn permille(&self) -> u64 {
        (self.actual * 1000 / self.estimated).clamp(*PERMILLE.start(), *PERMILLE.end())
    }
}

impl Calibration {
    pub const NEUTRAL: Self = Self { overhead: 0, permille: 1000, window: 0, anchored: false };

    /// Uses the session's own usage where it is plausible, else its lineage, else the source's defaults.
    pub fn of(conversation: &Conversation) -> Self {
        let store = conversation.store;
        let inherited = conversation.lineage.as_ref().map(|lineage| lineage.calibration).filter(Self::is_sound);
        let mut calibration =
            Self::anchored(conversation).or(inherited).unwrap_or(Self { overhead: store.overhead, ..Self::NEUTRAL });
        let proven = conversation.usage.iter().map(|usage| usage.input).max().filter(|_| calibration.anchored);
        let by_model = || (store.window)(conversation.model.as_deref().unwrap_or_default(), proven.unwrap_or(0));
        calibration.window = conversation.window.unwrap_or_else(|| by_model().max(inherited.map_or(0, |c| c.window)));
        calibration
    }

    /// Whether the last recorded count is far above anything that the session's content can explain.
    pub fn is_stale(conversation: &Conversation) -> bool {
        conversation.usage.last().is_some_and(|usage| usage.input > MOST_OVERHEAD) && {
            super::Ledger::measure(conversation);
            let last = requests(conversation, Counter::FORMULA).pop();
            last.is_some_and(|last| last.usage.input > MOST_OVERHEAD + last.estimate * 4)
        }
    }

    fn is_sound(&self) -> bool {
        PERMILLE.contains(&self.permille) && self.overhead <= u64::from(u32::MAX)
    }

    fn anchored(conversation: &Conversation) -> Option<Self> {
        let by_formula = requests(conversation, Counter::FORMULA);
        let (first, last) = (by_formula.first()?, by_formula.last()?);
        let learned = steps(&by_formula).fold(Ratio::new(), Ratio::learn).permille();
        // Where the client cleared old tool output, growth overstates the whole. Then spread what is really there.
        let spread = || {
            let overhead = first.usage.input.checked_sub(first.estimate)?;
            (last.usage.input.checked_sub(overhead)? * 1000).checked_div(last.estimate)
        };
        let with = |permille: u64| {
            let calibration = Self { permille, ..Self::NEUTRAL };
            let content = requests(conversation, Counter { calibration, ..Counter::FORMULA }).last()?.estimate;
            let overhead = last.usage.input.checked_sub(content)?;
            let plausible = PERMILLE.contains(&permille) && (500..=MOST_OVERHEAD + content / 4).contains(&overhead);
            plausible.then_some(Self { overhead, anchored: true, ..calibration })
        };
        with(learned).or_else(|| with(spread()?))
    }
}

/// The growth from one request to the next, and what an estimator made of it from earlier requests alone.
#[derive(Debug, Clone, Copy)]
pub struct Growth {
    /// By the estimator.
    pub predicted: u64,
    /// By the API.
    pub actual: u64,
}

/// Replays a session's requests, for measuring an estimator.
pub fn growth(conversation: &Conversation, estimator: Estimator) -> Vec<Growth> {
    let mut ratio = Ratio::new();
    let mut growth = Vec::new();
    for (estimated, actual) in steps(&requests(conversation, Counter { estimator, ..Counter::FORMULA })) {
        let permille = if estimator == Estimator::Model { ratio.permille() } else { 1000 };
        growth.push(Growth { predicted: estimated * permille / 1000, actual });
        ratio = ratio.learn((estimated, actual));
    }
    growth
}
