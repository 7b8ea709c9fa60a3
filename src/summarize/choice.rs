//! Which provider and models to use, from flags, the environment and saved settings.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{EnvLookup, non_blank};
use crate::{Error, Result};

/// What writes the summaries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
#[non_exhaustive]
pub enum Provider {
    /// Built in: chooses sentences, and sends nothing anywhere
    #[default]
    Offline,
    /// OpenRouter
    OpenRouter,
    /// OpenAI, or with a base URL any compatible server
    OpenAi,
    /// Anthropic, or with a base URL any compatible server
    Anthropic,
    /// Ollama's own API
    Ollama,
    /// The installed `claude` program, with its login
    #[serde(rename = "claude-cli", alias = "cc-cli")]
    #[value(name = "claude-cli", alias = "cc-cli")]
    ClaudeCli,
}

impl Provider {
    /// Every provider, in the order of a menu.
    pub const ALL: [Self; 6] =
        [Self::Offline, Self::OpenRouter, Self::OpenAi, Self::Anthropic, Self::Ollama, Self::ClaudeCli];

    /// The name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Offline => "Offline",
            Self::OpenRouter => "OpenRouter",
            Self::OpenAi => "OpenAI or compatible",
            Self::Anthropic => "Anthropic",
            Self::Ollama => "Ollama",
            Self::ClaudeCli => "Claude Code (claude -p)",
        }
    }

    /// The environment variable that holds this vendor's key.
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::OpenRouter => Some("OPENROUTER_API_KEY"),
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Offline | Self::Ollama | Self::ClaudeCli => None,
        }
    }

    /// Where requests go unless a base URL is given. `None` for the providers that make none.
    pub fn default_base_url(self) -> Option<&'static str> {
        match self {
            Self::OpenRouter => Some("https://openrouter.ai/api/v1"),
            Self::OpenAi => Some("https://api.openai.com/v1"),
            Self::Anthropic => Some("https://api.anthropic.com/v1"),
            Self::Ollama => Some("http://localhost:11434"),
            Self::Offline | Self::ClaudeCli => None,
        }
    }
}

/// A provider and its settings, each optional. It is saved to disk, so it never holds a key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Choice {
    /// The provider.
    pub provider: Option<Provider>,
    /// The model for most messages.
    pub model: Option<String>,
    /// The model for messages over [`Config::thinking_threshold`](super::Config::thinking_threshold).
    pub large_model: Option<String>,
    /// A server to use in place of the provider's own.
    pub base_url: Option<String>,
}

impl Choice {
    /// Flags beat the environment, which beats what is saved. Saved values belong to the saved provider alone.
    pub(super) fn resolve(flags: &Self, saved: &Self, env: EnvLookup) -> Result<Self> {
        let provider = match (flags.provider, non_blank(env("LLM_PROVIDER"))) {
            (Some(provider), _) => provider,
            (None, Some(name)) => Provider::from_str(&name, true).map_err(|_| {
                Error::invalid(format!(
                    "LLM_PROVIDER must be offline, openrouter, openai, anthropic, ollama or claude-cli, not {name:?}"
                ))
            })?,
            (None, None) => saved.provider.unwrap_or_default(),
        };
        let saved = if saved.provider == Some(provider) { saved.clone() } else { Self::default() };
        let openrouter = |name| if provider == Provider::OpenRouter { non_blank(env(name)) } else { None };
        Ok(Self {
            provider: Some(provider),
            model: non_blank(flags.model.clone()).or(openrouter("OPENROUTER_MODEL")).or(non_blank(saved.model)),
            large_model: non_blank(flags.large_model.clone())
                .or(openrouter("OPENROUTER_MODEL_LARGE"))
                .or(non_blank(saved.large_model)),
            base_url: non_blank(flags.base_url.clone()).or(non_blank(saved.base_url)),
        })
    }
}
