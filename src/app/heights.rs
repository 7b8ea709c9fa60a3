//! The heights of a long list's rows: guessed at first, and corrected as rows are drawn.

/// A Fenwick tree, so that every question and correction takes logarithmic time.
pub struct RowHeights {
    rows: Vec<f32>,
    /// Node `i`, from 1, sums the `i & -i` rows that end at row `i`.
    sums: Vec<f64>,
}

/// How many rows a node of the tree sums.
fn span(node: usize) -> usize {
    1 << node.trailing_zeros()
}

impl RowHeights {
    pub fn new(rows: Vec<f32>) -> Self {
        let mut sums: Vec<f64> = std::iter::once(0.0).chain(rows.iter().map(|&height| height.into())).collect();
        for node in 1..sums.len() {
            let sum = sums[node];
            if let Some(parent) = sums.get_mut(node + span(node)) {
                *parent += sum;
            }
        }
        Self { rows, sums }
    }

    /// The height of all the rows before `row`.
    pub fn top(&self, row: usize) -> f32 {
        let mut node = row.min(self.rows.len());
        let mut sum = 0.0;
        while node > 0 {
            sum += self.sums[node];
            node -= span(node);
        }
        sum as f32
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn total(&self) -> f32 {
        self.top(self.rows.len())
    }

    /// The row that covers `y`, or the last one.
    pub fn row_at(&self, y: f32) -> usize {
        let mut row = 0;
        let mut rest = f64::from(y);
        for step in (0..usize::BITS - self.rows.len().leading_zeros()).rev().map(|bit| 1 << bit) {
            if let Some(sum) = self.sums.get(row + step).filter(|sum| **sum <= rest) {
                rest -= sum;
                row += step;
            }
        }
        row.min(self.rows.len().saturating_sub(1))
    }

    /// Records a measured height, and returns by how much the row grew.
    pub fn set(&mut self, row: usize, height: f32) -> f32 {
        let growth = height - self.rows[row];
        self.rows[row] = height;
        let mut node = row + 1;
        while let Some(sum) = self.sums.get_mut(node) {
            *sum += f64::from(growth);
            node += span(node);
        }
        growth
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn it_agrees_with_plain_sums(rows in proptest::collection::vec(1_u8.., 1..70), at: usize, height in 1_u8..) {
            let mut rows: Vec<f32> = rows.into_iter().map(f32::from).collect();
            let mut heights = RowHeights::new(rows.clone());
            let at = at % rows.len();
            assert_eq!(heights.set(at, height.into()), f32::from(height) - rows[at]);
            rows[at] = height.into();
            for row in 0..rows.len() {
                let top: f32 = rows[..row].iter().sum();
                assert_eq!((heights.top(row), heights.row_at(top), heights.row_at(top + 0.5)), (top, row, row));
            }
            assert_eq!(heights.row_at(heights.total() + 9.0), rows.len() - 1);
        }
    }
}
