//! The settings dialog's own state: what is being typed, and what the provider answered.

use super::env::AppEnv;
use super::job::Job;
use super::plugins::PluginSettings;
use crate::Result;
use crate::summarize::{Choice, Provider, Summarizer};

/// A message for the user, and the list of models if that was asked for.
type ProviderReply = (String, Option<Vec<String>>);

#[derive(Default)]
pub struct SettingsDialog {
    pub provider: Provider,
    pub base_url: String,
    pub model: String,
    pub large_model: String,
    /// The models that the provider has listed.
    pub models: Vec<String>,
    /// The result of the last request to the provider.
    pub last_result: Option<Result<String>>,
    pub plugins: PluginSettings,
    job: Job<ProviderReply>,
}

impl SettingsDialog {
    pub fn new(env: &AppEnv) -> Self {
        let Choice { provider, model, large_model, base_url } = env.summarizer_choice().clone();
        Self {
            provider: provider.unwrap_or_default(),
            base_url: base_url.unwrap_or_default(),
            model: model.unwrap_or_default(),
            large_model: large_model.unwrap_or_default(),
            plugins: PluginSettings::new(env),
            ..Self::default()
        }
    }

    /// One provider's address and models mean nothing to another.
    pub fn switch_provider(&mut self, provider: Provider) {
        *self = Self { provider, plugins: std::mem::take(&mut self.plugins), ..Self::default() };
    }

    /// Puts what is typed in force.
    pub fn apply(&mut self, env: &mut AppEnv) {
        let typed = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let model = typed(&self.model);
        let large_model = typed(&self.large_model);
        let base_url = typed(&self.base_url);
        env.choose_summarizer(Choice { provider: Some(self.provider), model, large_model, base_url });
        self.job.abandon();
        self.last_result = None;
    }

    pub fn test(&mut self, env: &AppEnv) {
        self.ask(env, |summarizer| Ok((summarizer.test_connection()?, None)));
    }

    pub fn list_models(&mut self, env: &AppEnv) {
        self.ask(env, |summarizer| {
            let models = summarizer.models()?;
            Ok((format!("The provider lists {}.", crate::text::count(models.len(), "model")), Some(models)))
        });
    }

    fn ask(&mut self, env: &AppEnv, request: fn(Summarizer) -> Result<ProviderReply>) {
        let summarizer = env.summarizer.clone();
        self.last_result = None;
        self.job.start(&env.workers, move |_| request(summarizer?));
    }

    pub fn progress(&self) -> Option<&crate::Progress> {
        self.job.progress()
    }

    pub fn poll(&mut self) {
        self.plugins.poll();
        match self.job.poll() {
            Some(Ok((message, models))) => {
                self.last_result = Some(Ok(message));
                if let Some(models) = models {
                    self.models = models;
                }
            }
            Some(Err(error)) => self.last_result = Some(Err(error)),
            None => {}
        }
    }
}
