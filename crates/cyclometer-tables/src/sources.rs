//! The files that rows of a mapfile name, read into memory.

use cyclometer::table::{Model, NoTable, checksum};

use crate::Error;
use crate::files::{Directory, Files, is_json_name};
use crate::mapfile::{self, Mapfile, Role, Row};

/// Of the files that are held at once, which may be those of every CPU.
const MOST_BYTES: usize = 512 << 20;

pub(crate) struct SourceFile {
    /// Relative to the mapfile.
    pub(crate) path: String,
    /// As a message should show it.
    pub(crate) shown: String,
    pub(crate) role: Role,
    pub(crate) text: String,
}

pub(crate) struct Sources {
    mapfile: Mapfile,
    /// The vendor's name and version for the first row.
    pub(crate) title: String,
    pub(crate) files: Vec<SourceFile>,
    bytes: usize,
    missing: Option<Missing>,
}

/// What a CPU's table needs, yet is not there.
pub(crate) enum Missing {
    File(String),
    Directory(String),
}

impl Sources {
    /// The files of one CPU, or else the first of them that is missing. `origin` names the tables in a message.
    pub(crate) fn of(
        files: &dyn Files,
        origin: &str,
        model: &Model,
    ) -> Result<Result<Self, Missing>, NoTable> {
        let isa = mapfile::isa_of(model);
        let Some(mapfile) = Mapfile::find(files, isa)? else {
            return Ok(Err(Missing::File(format!("{isa}/{}", mapfile::NAME))));
        };
        match &mapfile.select(model)?[..] {
            [] => Err(NoTable::Absent(format!(
                "{origin} has no table for {model}, which keeps the generic events and the kernel's own"
            ))),
            rows => {
                // No x86 table refers to standard entries, and a listing can cost a request.
                let mut sources = Self::read(files, &mapfile, rows, isa != "x86")?;
                Ok(sources.missing.take().map_or(Ok(sources), Err))
            }
        }
    }

    /// The files of every CPU.
    pub(crate) fn all(files: &dyn Files, mapfile: &Mapfile) -> Result<Self, Error> {
        Self::read(files, mapfile, &mapfile.rows.iter().collect::<Vec<_>>(), true)
    }

    fn read(files: &dyn Files, mapfile: &Mapfile, rows: &[&Row], has_standard: bool) -> Result<Self, Error> {
        let title = rows.first().map(|row| title(row)).unwrap_or_default();
        let mut sources =
            Self { mapfile: mapfile.clone(), title, files: Vec::new(), bytes: 0, missing: None };
        for (index, row) in rows.iter().enumerate() {
            let (is_there, missing): (_, fn(_) -> _) = match row.role {
                _ if rows[..index].iter().any(|earlier| earlier.path == row.path) => continue,
                Role::Linux => {
                    (sources.add_directory(files, &format!("{}/", row.path), row.role)?, Missing::Directory)
                }
                _ => (sources.add_file(files, row.path.clone(), row.role)?, Missing::File),
            };
            if !is_there && !row.is_optional {
                sources.missing.get_or_insert(missing(row.path.clone()));
            }
        }
        if has_standard && rows.iter().any(|row| row.role == Role::Linux) {
            sources.add_directory(files, "", Role::Standard)?;
        }
        Ok(sources)
    }

    fn add_directory(&mut self, files: &dyn Files, directory: &str, role: Role) -> Result<bool, Error> {
        let mut names = files.list(&format!("{}{directory}", self.mapfile.directory))?;
        names.retain(|name| is_json_name(name));
        names.sort();
        names.dedup();
        for name in &names {
            let path = format!("{directory}{name}");
            if !self.add_file(files, path.clone(), role)? {
                let shown = files.show(&format!("{}{path}", self.mapfile.directory));
                return Err(Error(format!("{shown} is listed in its directory, yet is missing")));
            }
        }
        Ok(!names.is_empty())
    }

    fn add_file(&mut self, files: &dyn Files, path: String, role: Role) -> Result<bool, Error> {
        let whole = format!("{}{path}", self.mapfile.directory);
        let Some(text) = files.text(&whole)? else { return Ok(false) };
        self.bytes += text.len();
        if self.bytes > MOST_BYTES {
            return Err(Error(format!(
                "with {}, the tables are over {} MiB",
                files.show(&whole),
                MOST_BYTES >> 20
            )));
        }
        self.files.push(SourceFile { path, shown: files.show(&whole), role, text });
        Ok(true)
    }

    /// Changes whenever anything that a table is compiled from does.
    pub(crate) fn checksum(&self) -> u64 {
        let texts = self.files.iter().flat_map(|file| [&file.path, &file.text]).chain([&self.mapfile.text]);
        checksum(&texts.flat_map(|text| checksum(text.as_bytes()).to_le_bytes()).collect::<Vec<_>>())
    }

    /// Whether both can be of one revision: they share a mapfile, or are of different instruction sets.
    pub(crate) fn is_consistent_with(&self, other: &Self) -> bool {
        match (self.isa(), other.isa()) {
            (own, others) if own == others => self.mapfile.text == other.mapfile.text,
            (own, others) => !own.is_empty() && !others.is_empty(),
        }
    }

    /// The last part of the mapfile's directory, which is empty at the top.
    fn isa(&self) -> &str {
        self.mapfile.directory.split_inclusive('/').next_back().unwrap_or_default()
    }

    /// Writes them with their mapfile, without the directories above the instruction set's.
    pub(crate) fn write(&self, target: &Directory) -> Result<(), Error> {
        let isa = self.isa();
        target.write(&format!("{isa}{}", mapfile::NAME), self.mapfile.text.as_bytes())?;
        self.files
            .iter()
            .try_for_each(|file| target.write(&format!("{isa}{}", file.path), file.text.as_bytes()))
    }
}

/// As in `skylakex v1.35`, or Intel's `SKX V1.37`.
fn title(row: &Row) -> String {
    let name = match (row.role, row.path.split_once('/')) {
        (Role::Linux, _) | (_, None) => &row.path,
        (_, Some((product, _))) => product,
    };
    format!("{name} {}", row.version)
}
