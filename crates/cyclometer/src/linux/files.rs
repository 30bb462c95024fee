//! The files in which a machine describes itself. Names resolve from these alone, so the same code
//! answers for a machine that is only described.

use std::path::Path;

use super::{Errno, LinuxSys};

pub(crate) trait Files {
    fn contents(&self, path: &str) -> Result<String, Errno>;
    fn entries(&self, directory: &str) -> Result<Vec<String>, Errno>;
    /// The start of a file that is slow to make whole. It is empty if the file cannot be read.
    fn first_page(&self, path: &str) -> Vec<u8>;
}

impl<S: LinuxSys> Files for S {
    fn contents(&self, path: &str) -> Result<String, Errno> {
        self.read_file(path)
    }

    fn entries(&self, directory: &str) -> Result<Vec<String>, Errno> {
        self.list_directory(directory)
    }

    fn first_page(&self, path: &str) -> Vec<u8> {
        let mut page = vec![0; 4096];
        let read = self.open_file(Path::new(path)).and_then(|file| self.read_front(&file, &mut page));
        page.truncate(read.unwrap_or(0));
        page
    }
}
