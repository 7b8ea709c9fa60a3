//! The marks that stand where blocks were cut whole: one for each run of them, with counts and labels.
//!
//! A run takes in the cuts of earlier clones that lie beside it, so marks never pile up over generations. A budget
//! tries many thousands of changes, so the cost of a mark is worked out from sums, without writing it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use super::super::draft::Draft;
use super::super::insertions::{self, Insertion, InsertionKind};
use super::super::rank::{LabelLine, Labelled};
use super::prefix_sums::PrefixSums;
use crate::model::size::TextSize;
use crate::model::{Activity, BlockIndex, Mention, marks};

/// What a run's entries add up to. First come the unlabelled entries of each [`Activity`], and then these:
const LABELS: usize = Activity::ALL.len();
const LABEL_WEIGHT: usize = LABELS + 1;
type Sums = [i64; LABEL_WEIGHT + 1];

/// One place in the order of the clone.
struct RunEntry<'a> {
    /// The block; for an earlier clone's cut, the block with its old mark.
    block: BlockIndex,
    /// `None` for an entry that only parts two runs.
    subject: Option<Labelled>,
    number: u32,
    /// `None` for an entry that no mark counts.
    activity: Option<Activity>,
    /// Whether a reply can stand in the entry's place.
    can_hold_mark: bool,
    /// The label, while the entry's mark is to show it.
    label: Option<&'a LabelLine>,
}

pub struct RunMarks<'a> {
    draft: &'a Draft<'a>,
    entries: Vec<RunEntry<'a>>,
    /// The entries that part the runs: the blocks that are present, and the places where the numbers jump.
    boundaries: BTreeSet<usize>,
    sums: PrefixSums<{ LABEL_WEIGHT + 1 }>,
    /// The position of each block's entry.
    block_positions: Vec<Option<usize>>,
    /// The position of each inherited cut's entry.
    cut_positions: Vec<Option<usize>>,
    /// The entries that marks count, and those that are answers.
    counted: Positions,
    answers: Positions,
    weights: WordWeights,
    /// What all marks cost together.
    cost: u64,
}

/// The weights of the parts of a mark. They add up, since white space parts them.
struct WordWeights {
    digit: u64,
    /// Of a heading with one number and with two, and of a count, without their digits.
    single_heading: u64,
    range_heading: u64,
    /// By activity, for a count of one and for any other, with the punctuation that follows.
    counts: [[u64; 2]; Activity::ALL.len()],
    /// Of the bracket on a line of its own.
    closing: u64,
    /// Of the word between the counts and the labels.
    conjunction: u64,
}

impl WordWeights {
    fn new() -> Self {
        let weigh = |text: &str| TextSize::measure(text).weight;
        let digit = weigh("11") - weigh("1");
        let count =
            |activity: Activity| [1, 2].map(|count| weigh(&format!("{count} {},", activity.noun(count))) - digit);
        Self {
            digit,
            single_heading: weigh(&marks::heading(1..=1)) - digit,
            range_heading: weigh(&marks::heading(1..=2)) - 2 * digit,
            counts: Activity::ALL.map(count),
            closing: weigh("]"),
            conjunction: weigh("and"),
        }
    }

    fn digits(&self, number: u32) -> u64 {
        u64::from(number.max(1).ilog10() + 1) * self.digit
    }
}

impl<'a> RunMarks<'a> {
    /// Starts with every block of the draft absent, and no label shown. `marked_cuts` are the positions, among the
    /// draft's inherited cuts, of those that the old marks stood for.
    pub fn new(draft: &'a Draft<'a>, marked_cuts: &[usize]) -> Self {
        let entries = part_where_numbers_jump(entries(draft, marked_cuts));
        let mut block_positions = vec![None; draft.fates.len()];
        let mut cut_positions = vec![None; draft.inherited_cuts.len()];
        let mut boundaries = BTreeSet::new();
        let mut values = vec![Sums::default(); entries.len()];
        for (position, entry) in entries.iter().enumerate() {
            match entry.subject {
                Some(Labelled::Block(index)) => block_positions[index] = Some(position),
                Some(Labelled::InheritedCut(cut)) => cut_positions[cut] = Some(position),
                None => _ = boundaries.insert(position),
            }
            if let Some(activity) = entry.activity {
                values[position][activity as usize] = 1;
            }
        }
        let mut runs = Self {
            draft,
            counted: Positions::of(&entries, |entry| entry.activity.is_some()),
            answers: Positions::of(&entries, |entry| entry.can_hold_mark),
            entries,
            boundaries,
            sums: PrefixSums::new(values),
            block_positions,
            cut_positions,
            weights: WordWeights::new(),
            cost: 0,
        };
        runs.cost = runs.runs().into_iter().map(|run| runs.cost_of(run)).sum();
        runs
    }

    /// What all marks cost together.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    /// Notes that a block has come back, or has gone again.
    pub fn set_present(&mut self, index: BlockIndex, is_present: bool) {
        let position = self.block_positions[index].expect("only a block that the draft sends comes or goes");
        let run = self.run_around(position);
        let joined = self.cost_of(run.clone());
        let parted = self.cost_of(run.start..position) + self.cost_of(position + 1..run.end);
        if is_present {
            self.boundaries.insert(position);
            self.cost = self.cost + parted - joined;
        } else {
            self.boundaries.remove(&position);
            self.cost = self.cost + joined - parted;
        }
    }

    /// Shows a label in the place of a count, or with `None` takes it back. A block that is present needs no label, so
    /// its label costs nothing.
    pub fn set_label(&mut self, subject: Labelled, label: Option<&'a LabelLine>) {
        let position = match subject {
            Labelled::Block(index) => self.block_positions[index],
            Labelled::InheritedCut(cut) => self.cut_positions[cut],
        };
        let Some(position) = position else { return };
        let Some(activity) = self.entries[position].activity else { return };
        let run = if self.boundaries.contains(&position) { position..position } else { self.run_around(position) };
        self.cost -= self.cost_of(run.clone());
        let mut change = Sums::default();
        for (label, sign) in [(self.entries[position].label, -1), (label, 1)] {
            if let Some(label) = label {
                change[activity as usize] -= sign;
                change[LABELS] += sign;
                change[LABEL_WEIGHT] += sign * label.weight_as_line as i64;
            }
        }
        self.sums.add(position, &change);
        self.entries[position].label = label;
        self.cost += self.cost_of(run);
    }

    /// The marks, and what they say of each entry that they stand for.
    pub fn finish(&self) -> (Vec<Insertion>, Vec<(Labelled, Mention)>) {
        let mut marks = Vec::new();
        let mut mentions = Vec::new();
        for run in self.runs() {
            let Some(&first_answer) = self.answers.within(&run).first() else { continue };
            let counted: Vec<&RunEntry> = self.counted.within(&run).iter().map(|&at| &self.entries[at]).collect();
            let numbers = counted[0].number..=counted[counted.len() - 1].number;
            let text = match counted.as_slice() {
                [RunEntry { label: Some(label), number, .. }] => marks::labelled(*number, &label.text),
                _ => marks::heading(numbers.clone()) + &counts_and_labels(&counted, &self.sums.sum(run)),
            };
            let mark = Insertion::new(self.entries[first_answer].block, InsertionKind::Mark, text.into());
            marks.push(Insertion { cuts: Some(numbers), ..mark });
            for entry in counted {
                let mention = if entry.label.is_some() { Mention::Labelled } else { Mention::Counted };
                mentions.extend(entry.subject.map(|subject| (subject, mention)));
            }
        }
        (marks, mentions)
    }

    fn runs(&self) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        let mut start = 0;
        for end in self.boundaries.iter().copied().chain([self.entries.len()]) {
            runs.push(start..end);
            start = end + 1;
        }
        runs
    }

    /// The run that holds an entry while it is absent.
    fn run_around(&self, position: usize) -> Range<usize> {
        let start = self.boundaries.range(..position).next_back().map_or(0, |before| before + 1);
        let end = self.boundaries.range(position + 1..).next().copied().unwrap_or(self.entries.len());
        start..end
    }

    /// A run with only blocks of the user's side has no mark, since a reply cannot stand there.
    fn cost_of(&self, run: Range<usize>) -> u64 {
        if run.is_empty() || self.answers.within(&run).is_empty() {
            return 0;
        }
        let weights = &self.weights;
        let heading = match self.counted.within(&run) {
            [] => unreachable!("every answer is counted"),
            [only] => match self.entries[*only].label {
                Some(label) => return insertions::tokens(self.draft, label.weight_alone).total(),
                None => weights.single_heading + weights.digits(self.entries[*only].number),
            },
            [first, .., last] => {
                weights.range_heading
                    + weights.digits(self.entries[*first].number)
                    + weights.digits(self.entries[*last].number)
            }
        };
        let sums = self.sums.sum(run);
        let mut weight = heading + sums[LABEL_WEIGHT] as u64;
        for (&count, [one, several]) in sums.iter().zip(weights.counts).filter(|(count, _)| **count > 0) {
            weight += weights.digits(count as u32) + if count == 1 { one } else { several };
        }
        if sums[LABELS] > 0 {
            weight += weights.closing;
            if sums[..LABELS].iter().any(|&count| count > 0) {
                weight += weights.conjunction;
            }
        }
        insertions::tokens(self.draft, weight).total()
    }
}

/// The positions of the entries of one kind.
struct Positions {
    positions: Vec<usize>,
    /// For each entry and for the end, how many of the positions lie before it.
    counts_before: Vec<usize>,
}

impl Positions {
    fn of(entries: &[RunEntry], is_wanted: fn(&RunEntry) -> bool) -> Self {
        let mut positions = Vec::new();
        let mut counts_before = vec![0];
        for (position, entry) in entries.iter().enumerate() {
            if is_wanted(entry) {
                positions.push(position);
            }
            counts_before.push(positions.len());
        }
        Self { positions, counts_before }
    }

    fn within(&self, run: &Range<usize>) -> &[usize] {
        &self.positions[self.counts_before[run.start]..self.counts_before[run.end]]
    }
}

/// What follows a mark's heading: ` 4 searches, 2 replies, and`, a line for each label, and the closing bracket.
fn counts_and_labels(counted: &[&RunEntry], sums: &Sums) -> String {
    let mut counts = Vec::new();
    for activity in Activity::ALL {
        let count = sums[activity as usize] as u32;
        if count > 0 {
            counts.push(format!(" {count} {}", activity.noun(count)));
        }
    }
    let mut text = counts.join(",");
    if sums[LABELS] > 0 {
        if !counts.is_empty() {
            text += ", and";
        }
        for entry in counted {
            if let Some(label) = entry.label {
                let _ = write!(text, "\n#{} {}", entry.number, label.text);
            }
        }
        text.push('\n');
    }
    text + "]"
}

/// The blocks that the draft sends, and the earlier cuts in the places of their old marks.
fn entries<'a>(draft: &Draft, marked_cuts: &[usize]) -> Vec<RunEntry<'a>> {
    let mut entries = Vec::new();
    for index in draft.sent() {
        let activity = Activity::of_block(draft.block(index));
        entries.push(RunEntry {
            block: index,
            subject: Some(Labelled::Block(index)),
            number: draft.planner.cut_numbers.of_cut(index),
            activity,
            can_hold_mark: activity.is_some() && draft.block(index).is_from_model(),
            label: None,
        });
    }
    for &position in marked_cuts {
        let cut = &draft.inherited_cuts[position];
        entries.push(RunEntry {
            block: cut.holder.expect("a marked cut has a mark that holds it"),
            subject: Some(Labelled::InheritedCut(position)),
            number: cut.number,
            activity: Some(cut.activity),
            can_hold_mark: true,
            label: None,
        });
    }
    entries.sort_by_key(|entry| (entry.block, entry.number));
    entries
}

/// A mark names a range of numbers, so it must end where the next entry does not have the next number in use. That
/// happens at a block that an earlier clone did not number, and in the clones of release 49ba23b.
fn part_where_numbers_jump(entries: Vec<RunEntry>) -> Vec<RunEntry> {
    let mut in_use: Vec<u32> =
        entries.iter().filter(|entry| entry.activity.is_some()).map(|entry| entry.number).collect();
    in_use.sort_unstable();
    let mut parted = Vec::with_capacity(entries.len());
    let mut previous_rank = None;
    for entry in entries {
        if entry.activity.is_some() {
            let rank = in_use.partition_point(|&number| number < entry.number);
            if previous_rank.is_some_and(|previous| previous + 1 != rank) {
                parted.push(RunEntry { subject: None, activity: None, can_hold_mark: false, ..entry });
            }
            previous_rank = Some(rank);
        }
        parted.push(entry);
    }
    parted
}
