//! The words of a command that the user gave.

use std::ffi::OsStr;
use std::path::Path;

/// The words that look like files, which no output may replace. A bare word, as in `cargo test`, does not.
/// Words within words count too, as in a shell's script or in `if=a.img`.
pub(crate) fn files_named(command: &[impl AsRef<OsStr>]) -> Vec<&Path> {
    let separates = |letter: char| letter.is_whitespace() || "=;|&<>()'\"`".contains(letter);
    let texts = command.iter().filter_map(|word| word.as_ref().to_str());
    let parts = texts.flat_map(|text| text.split(separates).chain(text.split(['\'', '"']))).map(Path::new);
    let looks_like_a_file =
        |word: &&Path| word.components().count() > 1 || word.to_string_lossy().contains('.');
    command.iter().map(Path::new).chain(parts).filter(looks_like_a_file).collect()
}

/// As it would be typed.
pub(crate) fn shown(command: &[impl AsRef<OsStr>]) -> String {
    command.iter().map(|word| quoted(&word.as_ref().to_string_lossy())).collect::<Vec<_>>().join(" ")
}

/// As one word of a shell's command.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |letter: char| {
        letter.is_alphanumeric() || "+,-./:=@_".contains(letter) || (cfg!(windows) && "\\~".contains(letter))
    };
    if !word.is_empty() && word.chars().all(is_plain) {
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
    fn files_are_found_within_words() {
        let files = files_named(&["sh", "-c", "dd if=.img|md5sum 'b c.txt'>d/e; cargo test"]);
        assert!([".img", "b c.txt", "d/e"].iter().all(|file| files.contains(&Path::new(file))), "{files:?}");
        assert!(!files.contains(&Path::new("test")));
    }

    #[test]
    fn a_command_is_shown_with_its_words_apart() {
        assert_eq!(shown(&["sh", "-c", "exit 0", ""]), "sh -c 'exit 0' ''");
    }

    #[test]
    fn a_quoted_word_reaches_the_shell_whole() {
        for word in ["perf.data", "r é.data", "it's $HOME; *"] {
            let script = format!("printf %s {}", quoted(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, word.as_bytes());
        }
    }
}
