//! How much of its window a session takes. Only `model` tokens can say.

use crate::text;

#[derive(Clone, Copy)]
pub struct Fullness {
    pub tokens: u64,
    pub window: u64,
    /// Whether the window is only inferred from the model's name.
    pub is_guess: bool,
}

impl Fullness {
    pub fn share(self) -> f32 {
        self.tokens as f32 / self.window.max(1) as f32
    }

    /// `200k`, or `about 1M` for a guess.
    pub fn window_name(self) -> String {
        let size = text::tokens(self.window).replace(".0M", "M");
        if self.is_guess { format!("about {size}") } else { size }
    }

    pub fn explanation(self) -> String {
        let tokens = text::tokens(self.tokens);
        let mut explanation = format!("A resume would send {tokens} model tokens, of {}.", self.window_name());
        if self.is_guess {
            explanation += " The window is a guess from the model's name, and can be set in the settings.";
        }
        explanation
    }
}
