//! A Fenwick tree: a list in which changing one value and summing a range both take logarithmic time.

use std::ops::Range;

/// Each value is a row of `N` counters, which are summed side by side.
pub struct PrefixSums<const N: usize> {
    /// Entry `i` holds the sum of the values from `i & (i + 1)` up to and including `i`.
    tree: Vec<[i64; N]>,
}

impl<const N: usize> PrefixSums<N> {
    pub fn new(mut values: Vec<[i64; N]>) -> Self {
        for position in 0..values.len() {
            let value = values[position];
            if let Some(parent) = values.get_mut(position | (position + 1)) {
                add(parent, &value, 1);
            }
        }
        Self { tree: values }
    }

    pub fn add(&mut self, mut position: usize, change: &[i64; N]) {
        while let Some(entry) = self.tree.get_mut(position) {
            add(entry, change, 1);
            position |= position + 1;
        }
    }

    pub fn sum(&self, positions: Range<usize>) -> [i64; N] {
        let Range { mut start, mut end } = positions;
        let mut sum = [0; N];
        // The two walks meet where the rest of both prefixes is the same, so a short range is quick.
        while end > start {
            add(&mut sum, &self.tree[end - 1], 1);
            end &= end - 1;
        }
        while start > end {
            add(&mut sum, &self.tree[start - 1], -1);
            start &= start - 1;
        }
        sum
    }
}

fn add<const N: usize>(sum: &mut [i64; N], value: &[i64; N], sign: i64) {
    for (counter, more) in sum.iter_mut().zip(value) {
        *counter += sign * more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_has_the_sum_of_its_values() {
        let mut values: Vec<[i64; 1]> = (0..21).map(|value| [value * value]).collect();
        let mut sums = PrefixSums::new(values.clone());
        sums.add(6, &[-50]);
        values[6][0] -= 50;
        for start in 0..=values.len() {
            for end in start..=values.len() {
                assert_eq!(sums.sum(start..end), [values[start..end].iter().map(|[value]| value).sum::<i64>()]);
            }
        }
    }
}
