//! The settings dialog's own state: what is being typed, and what the provider answered.

use super::env::Env;
use super::job::Job;
use crate::Result;
use crate::summarize::{Choice, Provider, Summarizer};

/// A verdict, and the list of models if that was asked for.
type Reply = (String, Option<Vec<String>>);

#[derive(Default)]
pub struct Preferences {
    pub provider: Provider,
    pub base_url: String,
    pub model: String,
    pub large_model: String,
    /// The provider's list.
    pub models: Vec<String>,
    /// What the last request came to.
    pub verdict: Option<Result<String>>,
    job: Job<Reply>,
}

impl Preferences {
    pub fn new(env: &Env) -> Self {
        let Choice { provider, model, large_model, base_url } = env.choice().clone();
        let [base_url, model, large_model] = [base_url, model, large_model].map(Option::unwrap_or_default);
        Self { provider: provider.unwrap_or_default(), base_url, model, large_model, ..Self::default() }
    }

    /// One provider's address and models mean nothing to another.
    pub fn start_afresh(&mut self, provider: Provider) {
        *self = Self { provider, ..Self::default() };
    }

    /// Puts what is typed in force.
    pub fn apply(&mut self, env: &mut Env) {
        let typed = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let model = typed(&self.model);
        let large_model = typed(&self.large_model);
        let base_url = typed(&self.base_url);
        env.choose(Choice { provider: Some(self.provider), model, large_model, base_url });
        self.job.abandon();
        self.verdict = None;
    }

    pub fn test(&mut self, env: &Env) {
        self.ask(env, |summarizer| Ok((summarizer.test_connection()?, None)));
    }

    pub fn list_models(&mut self, env: &Env) {
        self.ask(env, |summarizer| {
            let models = summarizer.models()?;
            Ok((format!("The provider lists {}.", crate::text::count(models.len(), "model")), Some(models)))
        });
    }

    fn ask(&mut self, env: &Env, request: fn(Summarizer) -> Result<Reply>) {
        let summarizer = env.summarizer.clone();
        self.verdict = None;
        self.job.start(&env.workers, move |_| request(summarizer?));
    }

    pub fn progress(&self) -> Option<&crate::Progress> {
        self.job.progress()
    }

    pub fn poll(&mut self) {
        if let Some(answer) = self.job.poll() {
            self.verdict = Some(answer.map(|(verdict, models)| {
                self.models = models.unwrap_or_else(|| std::mem::take(&mut self.models));
                verdict
            }));
        }
    }
}
