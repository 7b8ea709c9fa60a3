//! The estimators. Nothing else counts tokens.

/// The `chars` estimate of a text: `ceil(characters / 4)`.
pub fn by_chars(text: &str) -> u64 {
    (text.chars().count() as u64).div_ceil(4)
}
