//! Summarises 60 messages, ten at a time, through a provider that takes 200 ms: `cargo bench --bench queue`.
#![allow(clippy::print_stdout)]

mod support;

use std::time::Duration;

use support::builders::provider;
use threadtrim::summarize::{Choice, Level, Provider, Role, Summarizer, Task};

const LATENCY: Duration = Duration::from_millis(200);

fn main() -> support::Result {
    let server = provider::Provider::start(|_, _| {
        std::thread::sleep(LATENCY);
        provider::Reply::summary("Done.")
    });
    let choice = Choice {
        provider: Some(Provider::OpenAi),
        model: Some("mock".into()),
        base_url: Some(server.url),
        ..Choice::default()
    };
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
        if outcomes.iter().any(|outcome| outcome.summary().is_none()) {
            return Err("a summary failed".into());
        }
        Ok(())
    })?;
    println!("{time:.2?}, {:.2} × the ideal", time.div_duration_f64(LATENCY * 6));
    Ok(())
}
