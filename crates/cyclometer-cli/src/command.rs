//! The words of a command that the user gave.

use std::ffi::OsStr;
use std::path::Path;

/// The words that look like files, which no output may replace. A bare word, as in `cargo test`, does not.
pub(crate) fn files_named(command: &[impl AsRef<OsStr>]) -> Vec<&Path> {
    let looks_like_a_file = |word: &&Path| word.components().count() > 1 || word.extension().is_some();
    command.iter().map(Path::new).filter(looks_like_a_file).collect()
}

/// As one word of a shell's command.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |letter: char| {
        letter.is_alphanumeric() || "+,-./:=@_".contains(letter) || (cfg!(windows) && "\\~".contains(letter))
    };
    if word.chars().all(is_plain) {
        word.to_owned()
    } else if cfg!(windows) {
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_reaches_the_shell_whole() {
        for word in ["perf.data", "r é.data", "it's $HOME; *"] {
            let script = format!("printf %s {}", quoted(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, word.as_bytes());
        }
    }
}
