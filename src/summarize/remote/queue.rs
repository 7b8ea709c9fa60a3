//! A bounded queue of requests. Each worker takes the next piece as soon as it is free.
//!
//! A request in flight cannot be interrupted, so the caller's thread makes none. It gathers results and watches for a
//! cancel, and it alone writes to the cache: a worker that it leaves behind changes nothing.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::failure::{self, FailureKind, RequestFailure};
use super::prompt::{self, ModelPrompt};
use super::{Connection, Models, RemoteSummarizer, cache};
use crate::summarize::{Config, Outcome, Role, Status, Task};
use crate::{Error, ErrorCode, Progress, Result, secrets, tokens};

/// How often a wait looks for a cancel.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// This many neighbouring messages, refused for one cause, show that the cause is not in the messages.
const REPEATS_THAT_STOP: usize = 3;

/// A distinct message. Tasks with the same text, role and level share one.
struct DistinctMessage {
    role: Role,
    percent: u8,
    model: String,
    /// Its part of [`RequestQueue::pieces`].
    pieces: Range<usize>,
    /// How many tasks it stands for.
    tasks: usize,
    /// Set once a piece has failed, so that the others are not paid for.
    has_failed: AtomicBool,
}

struct MessagePiece {
    message: usize,
    text: String,
}

/// What became of a piece.
struct PieceResult {
    /// This is `None` if the piece was given up, because its message had failed or the run had stopped.
    result: Option<Result<String, RequestFailure>>,
    /// The key that the summary belongs under in the cache.
    key: String,
    attempts: u32,
    elapsed: Duration,
}

/// What the workers share.
struct RequestQueue {
    remote: Arc<RemoteSummarizer>,
    config: Config,
    messages: Vec<DistinctMessage>,
    pieces: Vec<MessagePiece>,
    next: AtomicUsize,
    /// A `Retry-After` is about the account, so it holds back every worker.
    paused_until: Mutex<Instant>,
    has_connected: AtomicBool,
    /// Cancelled when the run ends, for any reason.
    stop: Progress,
}

/// Summarises every task, and returns their outcomes in order.
pub fn run(
    remote: &Arc<RemoteSummarizer>,
    models: &Models,
    tasks: &[&Task],
    config: &Config,
    progress: &Progress,
) -> Result<Vec<Outcome>> {
    let (queue, message_of_task) = RequestQueue::new(remote, models, tasks, config);
    let queue = Arc::new(queue);
    let (sender, receiver) = mpsc::channel();
    let mut workers = Vec::new();
    let worker_count = remote.concurrency(config).min(queue.pieces.len());
    // A failure to start a thread is not returned at once, because the workers that did start must be stopped first.
    let started = (0..worker_count).try_for_each(|_| {
        let queue = Arc::clone(&queue);
        let sender = sender.clone();
        workers.push(spawn(move || queue.work(&sender))?);
        Ok(())
    });
    drop(sender);
    let gathered = started.and_then(|()| queue.gather(&receiver, progress));
    queue.stop.cancel();
    if matches!(remote.connection, Connection::Claude(_)) {
        // These workers stop at once, and their children must be dead before the process can exit.
        for worker in workers {
            drop(worker.join());
        }
    }
    let answers = gathered?;
    let mut is_reported = vec![false; queue.messages.len()];
    let mut outcomes = Vec::new();
    for index in message_of_task {
        let mut outcome = queue.outcome(&queue.messages[index], &answers);
        if is_reported[index] {
            // An earlier task with the same text has already been charged with the requests.
            outcome.cached = outcome.summary().is_some();
            outcome.attempts = 0;
            outcome.elapsed = Duration::ZERO;
        }
        is_reported[index] = true;
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// Does blocking work on another thread, and leaves it behind on a cancel.
pub fn unless_cancelled<T: Send + 'static>(
    progress: &Progress,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    spawn(move || drop(sender.send(work())))?;
    receive(&receiver, progress)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let spawned = thread::Builder::new().name("summarize".to_owned()).spawn(work);
    spawned.map_err(|error| Error::new(ErrorCode::Io, format!("cannot start a thread: {error}")))
}

fn receive<T>(receiver: &Receiver<T>, progress: &Progress) -> Result<T> {
    loop {
        let received = receiver.recv_timeout(POLL_INTERVAL);
        progress.check()?;
        match received {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new(ErrorCode::ProviderFailed, "summarising stopped unexpectedly"));
            }
        }
    }
}

impl RequestQueue {
    /// Also returns the index of each task's message.
    fn new(remote: &Arc<RemoteSummarizer>, models: &Models, tasks: &[&Task], config: &Config) -> (Self, Vec<usize>) {
        let mut messages = Vec::new();
        let mut pieces = Vec::new();
        let mut known = HashMap::default();
        let mut message_of_task = Vec::new();
        for task in tasks {
            let index = *known.entry((task.text.as_str(), task.role, task.level)).or_insert(messages.len());
            if index == messages.len() {
                let first = pieces.len();
                // Secrets are redacted before the text is cut, since a piece could hold the unrecognisable half of a
                // private key.
                let redacted = secrets::redact(&task.text);
                let texts = prompt::pieces(&redacted).into_iter();
                pieces.extend(texts.map(|text| MessagePiece { message: index, text: text.to_owned() }));
                let is_large = tokens::by_chars(&task.text) > config.thinking_threshold;
                let model = if is_large { &models.large } else { &models.usual };
                messages.push(DistinctMessage {
                    role: task.role,
                    percent: config.percent(task.level),
                    model: model.clone(),
                    pieces: first..pieces.len(),
                    tasks: 0,
                    has_failed: AtomicBool::new(false),
                });
            }
            messages[index].tasks += 1;
            message_of_task.push(index);
        }
        let queue = Self {
            remote: Arc::clone(remote),
            config: config.clone(),
            messages,
            pieces,
            next: AtomicUsize::new(0),
            paused_until: Mutex::new(Instant::now()),
            has_connected: AtomicBool::new(false),
            stop: Progress::default(),
        };
        (queue, message_of_task)
    }

    fn work(&self, answers: &Sender<(usize, PieceResult)>) {
        while !self.stop.is_cancelled() {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(piece) = self.pieces.get(index) else { return };
            let answer = self.answer(piece);
            if let Some(Err(failure)) = &answer.result {
                self.messages[piece.message].has_failed.store(true, Ordering::Relaxed);
                if failure.kind == FailureKind::Fatal {
                    self.stop.cancel();
                }
            }
            if answers.send((index, answer)).is_err() {
                return;
            }
        }
    }

    fn answer(&self, piece: &MessagePiece) -> PieceResult {
        let started = Instant::now();
        let message = &self.messages[piece.message];
        let prompt = ModelPrompt::new(&piece.text, message.role, message.percent);
        // The prompt holds the text, the role and the target, so a change to any of them misses the cache.
        let key = cache::digest(&[self.remote.identity(), &message.model, prompt.system, &prompt.user]);
        let cached = self.remote.cache.get(&key).and_then(|summary| prompt::accept(&summary, &piece.text).ok());
        let (result, attempts) = match cached {
            Some(summary) => (Some(Ok(summary)), 0),
            None => self.ask_with_retries(message, &prompt),
        };
        let result = result.map(|result| result.and_then(|answer| prompt::accept(&answer, &piece.text)));
        PieceResult { result, key, attempts, elapsed: started.elapsed() }
    }

    /// The last attempt's result, unless the piece stopped mattering first, and the number of attempts.
    fn ask_with_retries(
        &self,
        message: &DistinctMessage,
        prompt: &ModelPrompt,
    ) -> (Option<Result<String, RequestFailure>>, u32) {
        let mut attempts = 0;
        let mut not_before = Instant::now();
        while self.wait_until(not_before) && !message.has_failed.load(Ordering::Relaxed) {
            attempts += 1;
            let result = self.remote.ask(&message.model, prompt, self.config.timeout(attempts), &self.stop);
            let kind = result.as_ref().err().map(|failure| failure.kind);
            if kind != Some(FailureKind::Unreachable) {
                self.has_connected.store(true, Ordering::Relaxed);
            }
            match kind {
                Some(FailureKind::Transient(Some(wait))) => {
                    let mut paused_until = self.paused_until.lock().unwrap_or_else(PoisonError::into_inner);
                    *paused_until = (*paused_until).max(Instant::now() + wait);
                }
                Some(FailureKind::Transient(None) | FailureKind::Unreachable) => {
                    not_before = Instant::now() + failure::back_off(attempts);
                }
                _ => return (Some(result), attempts),
            }
            if attempts >= self.config.max_attempts {
                if !self.has_connected.load(Ordering::Relaxed) {
                    // The server has never answered, so the other pieces would fail too.
                    return (Some(result.map_err(|failure| RequestFailure::fatal(failure.reason))), attempts);
                }
                return (Some(result), attempts);
            }
        }
        (None, attempts)
    }

    /// Sleeps until `moment`, and until any hold is over. False if the run stopped meanwhile.
    fn wait_until(&self, moment: Instant) -> bool {
        while !self.stop.is_cancelled() {
            let paused_until = *self.paused_until.lock().unwrap_or_else(PoisonError::into_inner);
            match moment.max(paused_until).saturating_duration_since(Instant::now()) {
                Duration::ZERO => return true,
                left => thread::sleep(left.min(POLL_INTERVAL)),
            }
        }
        false
    }

    /// Collects an answer for every piece, or stops at the first fatal one.
    fn gather(
        &self,
        receiver: &Receiver<(usize, PieceResult)>,
        progress: &Progress,
    ) -> Result<Vec<Option<PieceResult>>> {
        let mut answers: Vec<Option<PieceResult>> = self.pieces.iter().map(|_| None).collect();
        let mut pieces_left: Vec<usize> = self.messages.iter().map(|message| message.pieces.len()).collect();
        let mut refusals = vec![None; self.messages.len()];
        for _ in 0..self.pieces.len() {
            let (index, answer) = receive(receiver, progress)?;
            let message = self.pieces[index].message;
            match &answer.result {
                Some(Ok(summary)) if answer.attempts > 0 => self.remote.cache.put(&answer.key, summary),
                Some(Err(RequestFailure { kind: FailureKind::Fatal, reason })) => {
                    return Err(self.remote.error(reason));
                }
                Some(Err(RequestFailure { kind: FailureKind::BadRequest, reason })) => {
                    // Sizes and request ids differ between two refusals for one cause.
                    let words = reason.split_whitespace().filter(|word| !word.contains(char::is_numeric));
                    refusals[message] = Some(words.collect::<String>());
                    if self.refusal_repeats(message, &refusals) {
                        return Err(self.remote.error(&format!("{REPEATS_THAT_STOP} messages in a row: {reason}")));
                    }
                }
                _ => {}
            }
            answers[index] = Some(answer);
            pieces_left[message] -= 1;
            if pieces_left[message] == 0 {
                for _ in 0..self.messages[message].tasks {
                    progress.advance();
                }
            }
        }
        Ok(answers)
    }

    /// Whether enough neighbouring messages were refused for one cause. Neighbours are taken by their place in the
    /// queue, among the messages for one model, so the result does not depend on which request ends first.
    fn refusal_repeats(&self, message: usize, refusals: &[Option<String>]) -> bool {
        let same_model = |other: &usize| self.messages[*other].model == self.messages[message].model;
        let same_cause = |other: &usize| refusals[*other] == refusals[message];
        let before = (0..message).rev().filter(same_model).take_while(same_cause).count();
        let from_here = (message..refusals.len()).filter(same_model).take_while(same_cause).count();
        before + from_here >= REPEATS_THAT_STOP
    }

    /// A message is summarised only if all its pieces are.
    fn outcome(&self, message: &DistinctMessage, answers: &[Option<PieceResult>]) -> Outcome {
        let answers = || answers[message.pieces.clone()].iter().flatten();
        let summaries: Result<Vec<&str>, &RequestFailure> =
            answers().filter_map(|answer| answer.result.as_ref()).map(Result::as_deref).collect();
        let attempts = answers().map(|answer| answer.attempts).sum();
        Outcome {
            cached: summaries.is_ok() && attempts == 0,
            status: match summaries {
                Ok(summaries) => Status::Done(summaries.join("\n")),
                Err(failure) => Status::Failed(self.remote.sanitize(&failure.reason)),
            },
            attempts,
            elapsed: answers().map(|answer| answer.elapsed).sum(),
            model: Some(message.model.clone()),
        }
    }
}
