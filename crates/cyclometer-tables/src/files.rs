//! Published files, on a disk or on a web site, named by relative paths with `/`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Error;

/// Many times the largest file that has been published.
pub(crate) const MOST_FILE_BYTES: u64 = 64 << 20;

const MOST_LINKS: usize = 4;

pub(crate) trait Files {
    /// `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Error>;

    /// The names in `directory`, which is empty or ends in `/`; none if it does not exist.
    fn list(&self, directory: &str) -> Result<Vec<String>, Error>;

    /// The path as a message should show it.
    fn show(&self, path: &str) -> String;

    /// Reads text. Web sites and Windows checkouts give a symbolic link as a file that holds its
    /// target, and this follows those.
    fn text(&self, path: &str) -> Result<Option<String>, Error> {
        let mut place = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Some(bytes) = self.read(&place)? else {
                let broken =
                    Error::damaged(&self.show(path), format!("it links to {place}, which is missing"));
                return if place == path { Ok(None) } else { Err(broken) };
            };
            let text = cyclometer_output::decode_text(&bytes)
                .ok_or_else(|| Error::damaged(&self.show(&place), "it is not UTF-8 text"))?;
            match link_target(&place, &text) {
                Some(target) => place = target,
                None => return Ok(Some(text)),
            }
        }
        Err(Error::damaged(&self.show(path), "its links never end"))
    }
}

/// Whether a name is that of a table's file, and not one such as the `._cache.json` that macOS archives add.
pub(crate) fn is_json_name(name: &str) -> bool {
    name.ends_with(".json") && !name.starts_with('.') && is_plain_name(name)
}

/// Whether a name means the same on every system and in a URL, and cannot leave its directory.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && !name.ends_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte))
}

fn link_target(link: &str, content: &str) -> Option<String> {
    let target = Some(content.trim()).filter(|target| target.ends_with(".json"))?;
    let mut parts: Vec<&str> = link.split('/').collect();
    parts.pop();
    for part in target.split('/') {
        match part {
            "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(is_plain_name(name).then_some(name)?),
        }
    }
    Some(parts.join("/"))
}

#[derive(Clone, Debug)]
pub(crate) struct Directory(pub(crate) PathBuf);

impl Directory {
    fn path(&self, relative: &str) -> PathBuf {
        relative.split_terminator('/').fold(self.0.clone(), |path, part| path.join(part))
    }

    pub(crate) fn write(&self, relative: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.path(relative);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&path, bytes)).map_err(Error::cannot("write", &path))
    }
}

impl Files for Directory {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.path(path);
        let Some(metadata) = if_present(fs::metadata(&path), &path)? else { return Ok(None) };
        if !metadata.is_file() || metadata.len() > MOST_FILE_BYTES {
            return Err(Error::cannot("read", &path)(format!(
                "it is not a regular file of at most {} MiB",
                MOST_FILE_BYTES >> 20
            )));
        }
        if_present(fs::read(&path), &path)
    }

    fn list(&self, directory: &str) -> Result<Vec<String>, Error> {
        let path = self.path(directory);
        let mut names = Vec::new();
        for entry in if_present(fs::read_dir(&path), &path)?.into_iter().flatten() {
            names.extend(entry.map_err(Error::cannot("read", &path))?.file_name().into_string());
        }
        Ok(names)
    }

    fn show(&self, path: &str) -> String {
        self.path(path).display().to_string()
    }
}

fn if_present<T>(outcome: std::io::Result<T>, path: &Path) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some).map_err(Error::cannot("read", path)),
    }
}
