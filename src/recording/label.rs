//! Recorded paths and folder URIs, which are text to show and compare, never files to open.
//!
//! A *label* is a file's path as a log holds it: relative to the recorded folder, and percent-encoded.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// What VS Code encodes in the path of a URI.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The label for a path below the recorded folder.
pub fn encode(relative: &Path) -> String {
    let parts = relative.iter().map(|part| percent_encode(part.as_encoded_bytes(), ENCODED).to_string());
    parts.collect::<Vec<_>>().join("/")
}

/// A label as people write it.
pub fn decode(label: &str) -> String {
    percent_decode_str(&label.replace('\\', "/")).decode_utf8_lossy().into_owned()
}

/// Whether `label` is `folder` or lies below it. The empty label is the recorded folder itself.
pub fn is_within(label: &str, folder: &str) -> bool {
    label.strip_prefix(folder).is_some_and(|rest| folder.is_empty() || rest.is_empty() || rest.starts_with('/'))
}

/// The path in a folder's URI: `/home/dev/app`, `c:/code`. A remote folder's host is left out.
pub fn root_path(uri: &str) -> String {
    let path = match uri.split_once("://") {
        Some((_, host_and_path)) => {
            let path_start = host_and_path.find('/').unwrap_or(0);
            host_and_path.split_at(path_start).1
        }
        None => uri,
    };
    let path = decode(path);
    match path.strip_prefix('/') {
        Some(windows) if windows.as_bytes().get(1) == Some(&b':') => windows.to_owned(),
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_round_trip() {
        let label = encode(&Path::new("my docs").join("100%#茶.md"));
        assert_eq!(label, "my%20docs/100%25%23%E8%8C%B6.md");
        assert_eq!(decode(&label), "my docs/100%#茶.md");
    }

    #[test]
    fn a_folder_does_not_capture_its_namesakes() {
        assert!(is_within("app/a", "app") && is_within("app", "app") && is_within("app", ""));
        assert!(!is_within("app2/a", "app"));
    }

    #[test]
    fn roots_read_as_paths() {
        let uris = ["file:///c%3A/my%20code", "file:///home/dev", "vscode-remote://ssh-remote%2Bbox/srv/app"];
        assert_eq!(uris.map(root_path), ["c:/my code", "/home/dev", "/srv/app"]);
    }
}
