//! Tables on a web site, read with the system's `curl`: every TLS library for Rust needs a C compiler.

use std::cell::Cell;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Step, Watcher, report};
use crate::Error;
use crate::files::{Files, MOST_FILE_BYTES};

const RELEASE: &str = "Linux 7.3";
const COMMIT: &str = "c03c1a14507dfaf8b856c2608f9ac216021fc222";

const POLL: Duration = Duration::from_millis(5);

/// Where tables are downloaded from.
#[derive(Clone, Debug)]
pub struct Upstream {
    pub(super) origin: String,
    /// They have the same files, and are tried in turn.
    sites: Vec<Site>,
}

/// The text before and after a path in its URL.
#[derive(Clone, Debug)]
struct Site {
    file: [String; 2],
    listing: [String; 2],
}

impl Upstream {
    /// The release of Linux that this version is pinned to.
    pub fn pinned() -> Self {
        // GitHub lists a directory without a token, but only 60 times an hour for each address.
        let github = Site {
            file: [format!("https://raw.githubusercontent.com/torvalds/linux/{COMMIT}/"), String::new()],
            listing: [
                "https://api.github.com/repos/torvalds/linux/contents/".into(),
                format!("?ref={COMMIT}"),
            ],
        };
        let cgit = "https://git.kernel.org/pub/scm/linux/kernel/git/torvalds/linux.git/plain/";
        let cgit = [cgit.to_owned(), format!("?id={COMMIT}")];
        Self { origin: RELEASE.to_owned(), sites: vec![github, Site { file: cgit.clone(), listing: cgit }] }
    }

    /// A server of static files, with either layout at any level. Linux's needs directory indexes.
    pub fn mirror(url: &str) -> Result<Self, Error> {
        let is_web =
            ["http://", "https://"].iter().any(|scheme| url.to_ascii_lowercase().starts_with(scheme));
        if !is_web {
            let problem = "a mirror starts with https:// or http://; `cyclometer tables import` takes a path";
            return Err(Error(problem.to_owned()));
        }
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let around = [format!("{}/", base.trim_end_matches('/')), query.to_owned()];
        let sites = vec![Site { file: around.clone(), listing: [around[0].clone(), format!("/{query}")] }];
        Ok(Self { origin: without_secrets(&around[0]), sites })
    }

    /// Gives what `read` makes of the first site that works, or else every site's failure.
    pub(super) fn download<T>(
        &self,
        scratch: &Path,
        watcher: Watcher<'_>,
        read: impl Fn(&dyn Files) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut failures = Vec::new();
        for site in &self.sites {
            match read(&Visit { site, file: scratch.join("download"), watcher, bytes: Cell::new(0) }) {
                Ok(result) => return Ok(result),
                Err(Error(failure)) => failures.push(failure),
            }
        }
        failures.dedup();
        Err(Error(failures.join("; ")))
    }
}

/// A URL fit to be shown and stored: without its user, password and query.
fn without_secrets(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let host = rest.split('/').next().unwrap_or(rest).rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

struct Visit<'a> {
    site: &'a Site,
    /// Where curl writes.
    file: PathBuf,
    watcher: Watcher<'a>,
    bytes: Cell<u64>,
}

impl Files for Visit<'_> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        self.get(&self.site.file.join(path), path)
    }

    /// Every word of the page: in a server's index or an API's JSON, the files' names are among them.
    fn list(&self, directory: &str) -> Result<Vec<String>, Error> {
        let url = match directory.strip_suffix('/') {
            Some(directory) => self.site.listing.join(directory),
            None => self.site.file.join(directory),
        };
        let page = self.get(&url, directory)?.unwrap_or_default();
        let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && !"._-+".contains(letter);
        Ok(String::from_utf8_lossy(&page).split(is_separator).map(String::from).collect())
    }

    fn show(&self, path: &str) -> String {
        without_secrets(&self.site.file.join(path))
    }
}

impl Visit<'_> {
    /// `None` if the server has no such thing.
    fn get(&self, url: &str, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let failed = |cause: &str| Error(format!("cannot download {}: {cause}", without_secrets(url)));
        let _ = fs::remove_file(&self.file);
        report(self.watcher, Step::Reading { name, bytes: self.bytes.get() })?;
        let mut child = curl(url, &self.file).spawn().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => {
                Error("downloading needs curl; install it, or use `cyclometer tables import`".to_owned())
            }
            _ => Error(format!("cannot run curl: {cause}")),
        })?;
        while let Ok(None) = child.try_wait() {
            let size = fs::metadata(&self.file).map_or(0, |file| file.len());
            let verdict = match size {
                // An older curl checks only a size that the server announces.
                ..=MOST_FILE_BYTES => {
                    report(self.watcher, Step::Reading { name, bytes: self.bytes.get() + size })
                }
                _ => Err(failed("it is far too large for a table")),
            };
            if let Err(error) = verdict {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(error);
            }
            std::thread::sleep(POLL);
        }
        let output = child.wait_with_output().map_err(|cause| failed(&cause.to_string()))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let last = complaint.lines().rfind(|line| line.starts_with("curl: "));
            return Err(failed(last.unwrap_or(&format!("curl ended with {}", output.status))));
        }
        match String::from_utf8_lossy(&output.stdout).trim() {
            "200" => {
                let bytes = fs::read(&self.file).map_err(Error::cannot("read", &self.file))?;
                self.bytes.set(self.bytes.get() + bytes.len() as u64);
                Ok(Some(bytes))
            }
            "404" => Ok(None),
            status => Err(failed(&format!("the server answered with status {status}"))),
        }
    }
}

fn curl(url: &str, file: &Path) -> Command {
    let mut curl = Command::new("curl");
    let redirects = if url.to_ascii_lowercase().starts_with("https:") { "=https" } else { "=http,https" };
    curl.args(["--silent", "--show-error", "--globoff", "--location", "--proto-redir", redirects]);
    curl.args(["--connect-timeout", "20", "--speed-limit", "100", "--speed-time", "30"]);
    curl.args(["--max-filesize", &MOST_FILE_BYTES.to_string(), "--write-out", "%{http_code}"]);
    curl.arg("--output").arg(file).args(["--url", url]);
    curl.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    curl
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;

    #[test]
    fn a_password_or_token_is_never_shown() {
        let mirror = Upstream::mirror("https://me:p@ss@example.test/a@b/?token=1").unwrap();
        assert_eq!(mirror.origin, "https://example.test/a@b/");
        assert_eq!(mirror.sites[0].file.join("x.json"), "https://me:p@ss@example.test/a@b/x.json?token=1");
    }

    /// Nothing is downloaded: the reader only looks at where each site would have a file.
    #[test]
    fn the_next_site_is_tried_when_one_fails() {
        let site = |name: &str| Upstream::mirror(&format!("http://{name}.test")).unwrap().sites.remove(0);
        let upstream = Upstream { origin: String::new(), sites: vec![site("first"), site("second")] };
        let working = |host: &str| {
            upstream.download(Path::new(""), &|_| ControlFlow::Continue(()), |site| match site.show("") {
                url if url.contains(host) => Ok(url),
                url => Err(Error(format!("{url} failed"))),
            })
        };
        assert_eq!(working("second").unwrap(), "http://second.test/");
        assert_eq!(working("third").unwrap_err().0, "http://first.test/ failed; http://second.test/ failed");
    }
}
