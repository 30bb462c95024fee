//! Text that is compared with a file in the repository.

use std::fs;
use std::path::Path;

/// Checks that the file holds `text`. `CYCLOMETER_UPDATE_SNAPSHOTS=1` rewrites it first.
///
/// # Panics
/// If they differ, with the first line that does.
#[track_caller]
pub fn assert_snapshot(path: impl AsRef<Path>, text: &str) {
    let path = path.as_ref();
    if std::env::var_os("CYCLOMETER_UPDATE_SNAPSHOTS").is_some() {
        fs::write(path, text).unwrap();
    }
    let kept = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let same = kept.lines().zip(text.lines()).take_while(|(kept, new)| kept == new).count();
    assert!(
        kept == text,
        "{}:{} is {:?}, but would now be {:?}; CYCLOMETER_UPDATE_SNAPSHOTS=1 rewrites it",
        path.display(),
        same + 1,
        kept.lines().nth(same).unwrap_or_default(),
        text.lines().nth(same).unwrap_or_default(),
    );
}
