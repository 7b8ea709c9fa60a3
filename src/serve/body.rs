//! Reads the body of a clone request, and names what in it has no effect.

use serde::de::DeserializeOwned;
use serde_ignored::Path;

use crate::{Error, Result, text};

/// The most of a list of keys that a warning quotes.
const QUOTED_CHARS: usize = 400;

/// Returns the request, and a warning if any key is unknown or misplaced. Existing clients rely on such keys being
/// accepted.
pub fn read<T: DeserializeOwned>(body: &[u8]) -> Result<(T, Option<String>)> {
    let mut keys = Vec::new();
    let mut json = serde_json::Deserializer::from_slice(body);
    let request = serde_ignored::deserialize(&mut json, |path| keys.push(dotted(&path)))
        .and_then(|request| json.end().map(|()| request))
        .map_err(|cause| Error::invalid(format!("the body is unsound: {cause}")))?;
    let warning = format!(
        "ignored as unknown or misplaced: {}. Options belong inside options, and a dry run is \
         options.writeToDisk: false",
        text::one_line(&keys.join(", "), QUOTED_CHARS)
    );
    Ok((request, (!keys.is_empty()).then_some(warning)))
}

/// A key's place as its sender would write it: `options.compressionBands[0].target`.
fn dotted(path: &Path) -> String {
    match path {
        Path::Root => String::new(),
        Path::Map { parent: Path::Root, key } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", dotted(parent)),
        Path::Seq { parent, index } => format!("{}[{index}]", dotted(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => dotted(parent),
    }
}
