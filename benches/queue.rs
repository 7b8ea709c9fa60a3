//! Summarises 60 messages, ten at a time, through a provider that takes 200 ms: `cargo bench --bench queue`.
#![allow(clippy::print_stdout)]

#[path = "../tests/it/support/provider.rs"]
#[allow(dead_code, clippy::unwrap_used)]
mod provider;
mod support;

use std::time::Duration;

use threadtrim::summarize::{Choice, Level, Provider, Role, Summarizer, Task};

const LATENCY: Duration = Duration::from_millis(200);

fn main() -> support::Result {
    let server = provider::Provider::start(|_, _| {
        std::thread::sleep(LATENCY);
        provider::Reply::summary("Done.")
    });
    let mut choice = Choice::default();
    choice.provider = Some(Provider::OpenAi);
    choice.model = Some("mock".into());
    choice.base_url = Some(server.url);
    let tasks: Vec<_> = (0..60)
        .map(|n| Task {
            turn: n,
            role: Role::Assistant,
            level: Level::Compress,
            text: format!("Message {n}. ").repeat(40),
        })
        .collect();
    let time = support::median(|| {
        let cache = tempfile::tempdir()?;
        let ten = |name: &str| (name == "COMPRESSION_CONCURRENCY").then(|| "10".to_owned());
        let outcomes =
            Summarizer::new(&choice, &Choice::default(), None, &ten, cache.path())?.run(&tasks, &Default::default())?;
        outcomes.iter().all(|outcome| outcome.summary().is_some()).then_some(()).ok_or("a summary failed".into())
    })?;
    println!("{time:.2?}, {:.2} × the ideal", time.div_duration_f64(LATENCY * 6));
    Ok(())
}
