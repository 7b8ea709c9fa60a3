//! The list that names each file and command whose calls were all cut.

use super::super::draft::Draft;
use super::super::insertions;
use super::super::rank::Ranking;
use crate::model::BlockIndex;
use crate::model::marks;
use crate::model::size::TextSize;

pub struct CallList<'a> {
    ranking: &'a Ranking,
    /// For each line: whether it was put back, and how many of the calls that it stands for are present.
    lines: Vec<(bool, usize)>,
    /// The weight of the lines that stand.
    weight: u64,
    frame_weight: u64,
}

impl<'a> CallList<'a> {
    pub fn new(ranking: &'a Ranking) -> Self {
        let frame_weight = TextSize::measure(marks::LIST).weight + TextSize::measure(marks::LIST_END).weight;
        Self { ranking, lines: vec![(false, 0); ranking.lines.len()], weight: 0, frame_weight }
    }

    pub fn cost(&self, draft: &Draft) -> u64 {
        if self.weight == 0 { 0 } else { insertions::tokens(draft, self.frame_weight + self.weight).total() }
    }

    fn stands(&self, line: usize) -> bool {
        self.lines[line] == (true, 0)
    }

    fn change(&mut self, line: usize, change: impl FnOnce(&mut (bool, usize))) {
        let weight = self.ranking.lines[line].weight;
        self.weight -= if self.stands(line) { weight } else { 0 };
        change(&mut self.lines[line]);
        self.weight += if self.stands(line) { weight } else { 0 };
    }

    pub fn set_wanted(&mut self, line: usize, is_wanted: bool) {
        self.change(line, |(wanted, _)| *wanted = is_wanted);
    }

    /// Notes that a block has come or gone.
    pub fn set_present(&mut self, block: BlockIndex, is_present: bool) {
        if let Some(&line) = self.ranking.line_of.get(&block) {
            self.change(line, |(_, calls)| *calls = if is_present { *calls + 1 } else { *calls - 1 });
        }
    }

    /// Adds or takes away a line from an earlier clone's list.
    pub fn carry(&mut self, weight: u64, stands: bool) {
        self.weight = if stands { self.weight + weight } else { self.weight - weight };
    }

    /// The calls that it names, in order.
    pub fn named(&self) -> Vec<BlockIndex> {
        let standing = (0..self.lines.len()).filter(|&line| self.stands(line));
        let mut blocks: Vec<BlockIndex> = standing.map(|line| self.ranking.lines[line].block).collect();
        blocks.sort_unstable();
        blocks
    }
}
