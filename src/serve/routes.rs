//! Each route is one library call. What a request names is only compared with what is listed, and never opened as a
//! path.

use clap::ValueEnum;
use hyper::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{HttpError, body};
use crate::clone::{self, CloneOptions, Destination};
use crate::model::SourceKind;
use crate::plan::{Band, Planner, Recipe};
use crate::report::{self, Success};
use crate::settings::Setup;
use crate::summarize::Choice;
use crate::tokens::Ledger;
use crate::{Error, Progress, Result, catalog};

pub(super) fn answer(
    setup: &Setup,
    method: &Method,
    uri: &Uri,
    body: &[u8],
    progress: &Progress,
) -> std::result::Result<String, HttpError> {
    let segments: Vec<_> =
        uri.path().trim_matches('/').split('/').map(|s| percent_decode_str(s).decode_utf8_lossy()).collect();
    let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let (source, route) = match segments.as_slice() {
        ["api", "copilot", route @ ..] => (SourceKind::Copilot, route),
        ["api", route @ ..] => (SourceKind::Claude, route),
        _ => (SourceKind::Claude, [].as_slice()),
    };
    let roots = setup.roots();
    let require_method = |wanted: Method| {
        if *method == wanted {
            Ok(())
        } else {
            Err(HttpError::invalid(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes {wanted}")))
        }
    };
    match route {
        ["projects"] => {
            require_method(Method::GET)?;
            let found = catalog::projects(&roots, Some(source))?;
            success(&json!({"projects": found.items}), &found.warnings)
        }
        ["projects", project, "sessions"] => {
            require_method(Method::GET)?;
            let found = catalog::sessions(&roots, Some(source), Some(project), progress)?;
            success(&json!({"sessions": found.items}), &found.warnings)
        }
        ["session", id, "turns"] => {
            require_method(Method::GET)?;
            let source = query(uri, "source")?.or((source == SourceKind::Copilot).then_some(source));
            let estimator = query(uri, "estimator")?.unwrap_or(setup.estimator());
            let conversation = setup.open(&catalog::session_in(&roots, id, source, None)?, progress)?;
            success(&report::show(&conversation, &Ledger::new(&conversation, estimator)), &conversation.warnings)
        }
        ["clone"] => {
            require_method(Method::POST)?;
            let cloned = clone(setup, source, body, progress)?;
            success(&report::clone(&cloned), &cloned.warnings)
        }
        _ => Err(Error::not_found("no such route").into()),
    }
}

fn success(data: &impl Serialize, warnings: &[String]) -> std::result::Result<String, HttpError> {
    report::to_json(&Success { data, warnings })
        .map_err(|error| Error::io("write", "the answer".as_ref(), error).into())
}

fn query<T: ValueEnum>(uri: &Uri, name: &str) -> Result<Option<T>> {
    let mut pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let Some((_, value)) = pairs.find(|(key, _)| key == name) else { return Ok(None) };
    match T::from_str(&value, true) {
        Ok(value) => Ok(Some(value)),
        Err(cause) => Err(Error::invalid(format!("{name}: {cause}"))),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CloneRequest {
    session_id: String,
    workspace_hash: Option<String>,
    options: Option<RequestOptions>,
}

/// Other fields are ignored with a warning, so that a request cannot name a file or a provider.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestOptions {
    remove_tool_calls: Option<bool>,
    remove_thinking: Option<bool>,
    compress_percent: Option<f64>,
    write_to_disk: Option<bool>,
    target_workspace_hash: Option<String>,
    compression_bands: Option<Vec<Band>>,
    debug_log: Option<bool>,
    fit: Option<u64>,
}

fn clone(setup: &Setup, source: SourceKind, body: &[u8], progress: &Progress) -> Result<clone::Cloned> {
    let (request, ignored) = body::read::<CloneRequest>(body)?;
    let has_stray_hash = source != SourceKind::Copilot && request.workspace_hash.is_some();
    let workspace = request.workspace_hash.filter(|hash| source == SourceKind::Copilot && !hash.is_empty());
    if source == SourceKind::Copilot && workspace.is_none() {
        return Err(Error::invalid("workspaceHash is required"));
    }
    let asked = request.options.unwrap_or_default();
    let options = CloneOptions {
        recipe: Recipe {
            strip_tools: if asked.remove_tool_calls == Some(true) { 100.0 } else { 0.0 },
            strip_thinking: asked.remove_thinking == Some(true),
            drop_oldest: asked.compress_percent.unwrap_or_default(),
            bands: asked.compression_bands.unwrap_or_default(),
            fit: asked.fit,
            ..Recipe::default()
        },
        estimator: setup.estimator(),
        title: None,
        destination: asked.target_workspace_hash.map_or(Destination::Storage, Destination::Project),
        dry_run: asked.write_to_disk == Some(false),
        debug_log: asked.debug_log == Some(true),
        ..CloneOptions::default()
    };
    options.recipe.validate()?;
    let roots = setup.roots();
    let summarizer = setup.summarizer_for(&options.recipe, &Choice::default())?;
    let path = catalog::session_in(&roots, &request.session_id, Some(source), workspace.as_deref())?;
    let planner = Planner::with_config(setup.open(&path, progress)?, summarizer.config().clone());
    let mut cloned = clone::create(&planner, &options, &summarizer, &roots, progress)?;
    cloned.warnings.extend(ignored);
    if has_stray_hash {
        cloned.warnings.push("workspaceHash was ignored: only Copilot takes it".to_owned());
    }
    Ok(cloned)
}
