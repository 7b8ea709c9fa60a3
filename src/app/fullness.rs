//! How near a session is to the size at which its client compacts it. Only `model` tokens can say.

use crate::text;

#[derive(Clone, Copy)]
pub struct Fullness {
    pub tokens: u64,
    pub window: u64,
    /// The size at which the client compacts by itself. `None` where that is switched off.
    pub compacts_at: Option<u64>,
    /// Whether the window is only inferred from the model's name.
    pub is_guess: bool,
}

/// From this share on, a session counts as nearly full.
pub const NEARLY_FULL: f32 = 0.85;

/// A size without a needless decimal: `200k`, `1M`.
fn round_size(tokens: u64) -> String {
    text::tokens(tokens).replace(".0M", "M")
}

impl Fullness {
    /// The size at which the session is full.
    pub fn limit(self) -> u64 {
        self.compacts_at.unwrap_or(self.window)
    }

    pub fn share(self) -> f32 {
        self.tokens as f32 / self.limit().max(1) as f32
    }

    /// `71%`, or `≈71%` for a guess.
    pub fn percent(self) -> String {
        format!("{}{:.0}%", if self.is_guess { "≈" } else { "" }, self.share() * 100.0)
    }

    pub fn tokens_left(self) -> u64 {
        self.limit().saturating_sub(self.tokens)
    }

    /// What the chart calls its line.
    pub fn limit_name(self) -> String {
        let about = if self.is_guess { "about " } else { "" };
        match self.compacts_at {
            Some(tokens) => format!("compacts at {about}{}", round_size(tokens)),
            None => format!("full at {about}{}", round_size(self.window)),
        }
    }

    pub fn explanation(self) -> String {
        let tokens = text::tokens(self.tokens);
        let window = round_size(self.window);
        let mut explanation = format!("A resume would send {tokens} tokens to the model, whose window holds {window}.");
        if let Some(compacts_at) = self.compacts_at {
            let size = round_size(compacts_at);
            explanation +=
                &format!(" At {size} the session is full, and its client replaces the history with a summary.");
        }
        if self.is_guess {
            explanation += " The window is a guess from the model's name, and can be set in the settings.";
        }
        explanation
    }
}
