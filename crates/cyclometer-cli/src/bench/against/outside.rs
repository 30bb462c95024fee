//! Keeps a revision's references to things outside it working, now that it lies in another directory.
//!
//! Manifests get the absolute paths that cargo works out for the working tree. A link to the same place
//! would build too, but cargo hashes a dependency's path into its symbols' names, which moves code.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;

use super::cache::files_under;
use crate::sys;

/// `staged` holds a revision of the repository whose working tree is `working`.
pub(super) fn reconnect(staged: &Path, working: &Path) -> anyhow::Result<()> {
    for file in files_under(staged)? {
        let (path, directory) = (staged.join(&file), file.parent().unwrap_or(&file));
        let original = |relative: &Path| without_dots(&working.join(directory).join(relative));
        if let Ok(link) = fs::read_link(&path) {
            if link.is_relative() && !original(&link).starts_with(working) {
                sys::redirect_link(&path, &original(&link))
                    .with_context(|| format!("cannot link {path:?}"))?;
            }
        } else if file.ends_with("Cargo.toml") {
            // Cargo will say what is wrong with one that is no text, if it needs it.
            let Ok(manifest) = fs::read_to_string(&path) else { continue };
            let manifest = with_paths(&manifest, |relative| {
                let original = original(relative);
                (!original.starts_with(working) && original.exists()).then_some(original)
            });
            fs::write(&path, manifest).with_context(|| format!("cannot write {path:?}"))?;
        }
    }
    Ok(())
}

/// By the spelling alone, as cargo does it.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// Offers `moved` each one-line TOML string that holds a `..`, and puts in what it gives.
fn with_paths(manifest: &str, moved: impl Fn(&Path) -> Option<PathBuf>) -> String {
    let (mut result, mut rest) = (String::new(), manifest);
    while let Some(start) = rest.find(['"', '\'', '#']) {
        result += &rest[..start];
        let (token, after) = rest[start..].split_at(token_length(&rest[start..]));
        let text = match token.as_bytes() {
            [b'\'', .., b'\''] => Some(token[1..token.len() - 1].to_owned()),
            _ => serde_json::from_str::<String>(token).ok(),
        };
        let climbs = |path: &&Path| path.components().any(|part| part == Component::ParentDir);
        match text.as_deref().map(Path::new).filter(climbs).and_then(&moved) {
            // A JSON string is a TOML string too.
            Some(path) => result += &serde_json::Value::from(path.to_string_lossy()).to_string(),
            None => result += token,
        }
        rest = after;
    }
    result + rest
}

/// The length of the comment or string with which `text` begins.
fn token_length(text: &str) -> usize {
    let opening = ["\"\"\"", "'''"].into_iter().find(|quotes| text.starts_with(quotes)).unwrap_or(&text[..1]);
    let closing = if opening == "#" { "\n" } else { opening };
    let mut letters = text.char_indices().skip(opening.len());
    while let Some((at, letter)) = letters.next() {
        if text[at..].starts_with(closing) {
            return at + closing.len();
        } else if letter == '\\' && opening.starts_with('"') {
            letters.next();
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strings_that_climb_are_rewritten() {
        let manifest = |a: &str, b: &str| {
            format!(
                "# it's \"../x\"\nabout = \"\"\"say \"../x\" \\\"\"\" \"\"\"\na = {{ path = {a} }}\nb.path = {b}\n\
                 c.path = 'x'\nd.path = '../stays'\nopen = \"é"
            )
        };
        let moved = |path: &Path| path.ends_with("x").then(|| PathBuf::from("/a \"b\""));
        let expected = r#""/a \"b\"""#;
        assert_eq!(with_paths(&manifest("\"../x\"", "'./../x'"), moved), manifest(expected, expected));
    }
}
