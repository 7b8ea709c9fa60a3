//! Our plugin in each client, as the settings show it. Every question may run a client's program, so each is a job.

use super::env::AppEnv;
use super::job::Job;
use crate::model::SourceKind;
use crate::plugin::{self, Status};
use crate::{Error, Result};

#[derive(Default)]
pub struct PluginSettings {
    /// One for each client. It is empty until the first answer.
    pub statuses: Vec<Status>,
    /// The client in which the user last installed or removed the plugin.
    pub changed_client: Option<SourceKind>,
    /// Why that failed.
    pub error: Option<Error>,
    checking: Job<Vec<Status>>,
    changing: Job<Status>,
}

impl PluginSettings {
    pub fn new(env: &AppEnv) -> Self {
        let setup = env.setup.clone();
        Self { checking: Job::spawn(&env.workers, move |_| Ok(plugin::status(&setup))), ..Self::default() }
    }

    pub fn is_changing(&self) -> bool {
        self.changing.is_running()
    }

    pub fn install(&mut self, client: SourceKind, env: &AppEnv) {
        self.change(client, env, plugin::install);
    }

    pub fn remove(&mut self, client: SourceKind, env: &AppEnv) {
        self.change(client, env, plugin::remove);
    }

    fn change(
        &mut self,
        client: SourceKind,
        env: &AppEnv,
        work: fn(&crate::settings::Setup, SourceKind) -> Result<Status>,
    ) {
        let setup = env.setup.clone();
        self.changed_client = Some(client);
        self.error = None;
        self.changing.start(&env.workers, move |_| work(&setup, client));
    }

    pub fn poll(&mut self) {
        match self.checking.poll() {
            Some(Ok(statuses)) => self.statuses = statuses,
            Some(Err(error)) => self.error = Some(error),
            None => {}
        }
        match self.changing.poll() {
            Some(Ok(status)) => {
                if let Some(known) = self.statuses.iter_mut().find(|known| known.client == status.client) {
                    *known = status;
                }
            }
            Some(Err(error)) => self.error = Some(error),
            None => {}
        }
    }
}
