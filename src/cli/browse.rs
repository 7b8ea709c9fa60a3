//! The commands that list, show, check, search and export sessions.

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::args::{ScopeArgs, SessionArgs};
use super::output::{self, table};
use super::{Context, archive};
use crate::catalog::{self, Found, SessionInfo};
use crate::export::{self, ExportOptions, Format};
use crate::model::{Conversation, SourceKind};
use crate::tokens::{Estimator, Ledger};
use crate::{Error, Result, report, text};

pub fn projects(context: &Context, source: Option<SourceKind>) -> Result<()> {
    let found = catalog::projects(&context.setup.roots(), source)?;
    context.success(&json!({"projects": found.items}), &found.warnings, || {
        let rows = found
            .items
            .iter()
            .map(|project| [project.source.label().into(), project.path.clone(), project.folder.clone()]);
        if found.items.is_empty() { "No projects.".into() } else { table(["SOURCE", "PATH", "FOLDER"], rows) }
    })
}

pub fn sessions(context: &Context, scope: &ScopeArgs) -> Result<()> {
    let roots = context.setup.roots();
    let mut found = catalog::sessions(&roots, scope.source, scope.project.as_deref(), &context.progress)?;
    found.warnings.extend(archive::expiries_warning(&roots, &found.items));
    print_sessions(context, &found)
}

pub fn print_sessions(context: &Context, found: &Found<SessionInfo>) -> Result<()> {
    #[derive(serde::Serialize)]
    struct SessionList<'a> {
        sessions: &'a [SessionInfo],
    }
    context.success(&SessionList { sessions: &found.items }, &found.warnings, || {
        let rows = found.items.iter().map(|session| {
            [
                text::short_id(&session.session_id).into(),
                session.source.label().into(),
                text::local_time(session.last_modified_at),
                session.turn_count.to_string(),
                text::bytes(session.size_bytes),
                text::one_line(text::last_name(&session.project_path), 24),
                format!("{}{}", if session.archived { "(archived) " } else { "" }, text::one_line(&session.title, 60)),
            ]
        });
        let headings = ["ID", "SOURCE", "MODIFIED", ">TURNS", ">SIZE", "PROJECT", "TITLE"];
        if found.items.is_empty() { "No sessions.".into() } else { table(headings, rows) }
    })
}

/// What `show` adds to the turns.
#[derive(Clone, Copy)]
pub struct ShowOptions {
    pub steps: bool,
    pub items: bool,
}

pub fn show(context: &Context, named: &SessionArgs, details: ShowOptions) -> Result<()> {
    let mut conversation = context.open(named)?;
    conversation.warnings.extend(archive::expiry_warning(&context.setup.roots(), &conversation));
    let conversation = super::leak_until_exit(conversation);
    let ledger = Ledger::new(&conversation, context.setup.estimator());
    let mut shown = report::show(&conversation, &ledger);
    shown.steps = details.steps.then(|| report::steps(&conversation, &ledger));
    shown.items = details.items.then(|| report::Items::new(&conversation, &ledger));
    context.success(&shown, &conversation.warnings, || {
        let rows = shown.turns.iter().map(|turn| {
            let mark = if turn.cancelled {
                "(cancelled) "
            } else if turn.in_context {
                ""
            } else {
                "(compacted) "
            };
            let tokens = turn.tokens;
            let [user, injected, assistant, thinking, tool, total] =
                [tokens.user, tokens.injected, tokens.assistant, tokens.thinking, tokens.tool, turn.cumulative.total]
                    .map(text::tokens);
            let number = turn.turn.map_or("-".into(), |number| number.to_string());
            [
                number,
                user,
                injected,
                assistant,
                thinking,
                tool,
                total,
                format!("{mark}{}", text::one_line(&turn.prompt, 56)),
            ]
        });
        let turns =
            table([">TURN", ">USER", ">(INJECTED)", ">ASSISTANT", ">THINKING", ">TOOL", ">CUMULATIVE", "PROMPT"], rows);
        let mut sections = vec![overview(&conversation, &ledger).join("\n") + "\n", turns];
        sections.extend(shown.steps.iter().map(|steps| {
            let rows = (1..).zip(steps).map(|(number, step): (usize, _)| {
                [number.to_string(), or_dash(step.turn), step.context_tokens.to_string(), or_dash(step.recorded_tokens)]
            });
            table([">STEP", ">TURN", ">CONTEXT", ">RECORDED"], rows)
        }));
        sections.extend(shown.items.iter().flat_map(item_tables));
        sections.join("\n")
    })
}

fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or_else(|| "-".to_owned(), |figure| figure.to_string())
}

fn item_tables(items: &report::Items) -> [String; 3] {
    let totals = |heading, totals: &[report::ItemTotal]| {
        let rows = totals.iter().map(|total| [total.tokens.to_string(), total.count.to_string(), total.name.clone()]);
        table([">TOKENS", ">CALLS", heading], rows)
    };
    let rows = items.items.iter().map(|item| {
        [
            item.id.to_string(),
            or_dash(item.turn),
            item.kind.to_string(),
            item.tokens.to_string(),
            text::one_line(&item.label, 72),
        ]
    });
    [
        table(["ITEM", ">TURN", "KIND", ">TOKENS", "WHAT"], rows),
        totals("TOOL", &items.by_tool),
        totals("FILE", &items.by_file),
    ]
}

fn overview(conversation: &Conversation, ledger: &Ledger) -> Vec<String> {
    let context = ledger.context;
    let turns = text::count(conversation.turn_count(), "turn");
    let mut lines = vec![
        conversation.display_title(),
        format!("{} session {}, {turns}", conversation.source.label(), conversation.id),
    ];
    lines.extend(conversation.project_path.iter().map(|path| format!("Project: {path}")));
    let share = match ledger.estimator {
        Estimator::Model => {
            let guess = if ledger.window_stated { "" } else { " (a guess)" };
            format!(" of {}{guess}, with {} of fixed overhead", text::tokens(ledger.window), context.fixed())
        }
        _ => String::new(),
    };
    lines.push(format!("Context: {} tokens ({}){share}", context.total(), ledger.estimator.name()));
    lines.extend(ledger.recorded.map(|tokens| format!("Recorded by the API: {tokens} tokens")));
    lines.extend(conversation.lineage.iter().map(|from| format!("Cloned from {} {}", from.parent_id, from.recipe)));
    if conversation.archived.is_some() {
        lines.push("Only the archive has it; `threadtrim archive restore` gives it back to its client".to_owned());
    }
    if conversation.rewound_prompts > 0 {
        lines.push(format!("Left behind by rewinding: {}", text::count(conversation.rewound_prompts, "prompt")));
    }
    lines.extend(conversation.problems.iter().map(|problem| format!("Problem: {problem}")));
    lines
}

pub fn check(context: &Context, named: &SessionArgs) -> Result<ExitCode> {
    let mut conversation = context.open(named)?;
    conversation.warnings.extend(archive::expiry_warning(&context.setup.roots(), &conversation));
    let problems = &conversation.problems;
    context.success(&report::check(&conversation), &conversation.warnings, || {
        let listed: String = problems.iter().map(|problem| format!("- {problem}\n")).collect();
        if problems.is_empty() {
            "No problems.".into()
        } else {
            format!("{listed}\n`threadtrim clone` writes a mended copy.")
        }
    })?;
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn search(context: &Context, needle: &catalog::Needle, scope: &ScopeArgs, tools: bool) -> Result<()> {
    let found = catalog::search_for(
        &context.setup.roots(),
        needle,
        scope.source,
        scope.project.as_deref(),
        tools,
        &context.progress,
    )?;
    context.success(&json!({"hits": found.items}), &found.warnings, || {
        let rows = found.items.iter().map(|hit| {
            [
                text::short_id(&hit.session_id).into(),
                hit.source.label().into(),
                hit.turn.to_string(),
                hit.snippet.clone(),
            ]
        });
        if found.items.is_empty() { "No matches.".into() } else { table(["ID", "SOURCE", ">TURN", "TEXT"], rows) }
    })
}

pub fn export(
    context: &Context,
    named: &SessionArgs,
    format: Format,
    options: &ExportOptions,
    out: Option<&Path>,
    force: bool,
) -> Result<()> {
    let mut conversation = context.open(named)?;
    let ledger = Ledger::new(&conversation, context.setup.estimator());
    conversation.warnings.extend(export::check(&conversation, &ledger, format, options)?);
    if let Some(path) = out {
        catalog::check_output(&conversation, &context.setup.roots(), path, force)?;
        export::save_with(&conversation, &ledger, format, options, path, force)?;
        return context.success(&json!({"path": path.to_string_lossy()}), &conversation.warnings, || {
            format!("Saved {}", path.display())
        });
    }
    if context.output.json && format == Format::Json {
        // The document is then the whole answer.
        conversation.warnings.extend_from_slice(&context.setup.warnings);
    }
    let mut document = Vec::new();
    export::write_with(&conversation, &ledger, format, options, &mut document)
        .map_err(|error| Error::io("export", &conversation.path, error))?;
    match (context.output.json, format) {
        (true, Format::Json) => output::print_exact(&document),
        (true, _) => context.success(
            &json!({"content": String::from_utf8_lossy(&document)}),
            &conversation.warnings,
            String::new,
        ),
        (false, _) => {
            context.success(&(), &conversation.warnings, String::new).and_then(|()| output::print_exact(&document))
        }
    }
}
