//! Finds an image's debug bundle, and checks it by UUID.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::ReadCache;

use super::Dsym;
use super::macho::{Slice, slices};

fn children(directory: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(if directory == Path::new("") { Path::new(".") } else { directory });
    let mut paths: Vec<_> =
        listed.into_iter().flatten().flatten().map(|entry| directory.join(entry.file_name())).collect();
    paths.sort();
    paths
}

fn contents(bundle: &Path) -> Vec<Slice> {
    let files = children(&bundle.join("Contents/Resources/DWARF")).into_iter().filter(|path| path.is_file());
    files.filter_map(|path| slices(&ReadCache::new(File::open(path).ok()?)).ok()).flatten().collect()
}

pub(super) fn find(image: &Path, wanted: &[Slice]) -> Dsym {
    // `X.app/Contents/MacOS/X` has `X.app.dSYM`, and Cargo's bundles have a hash in their names.
    let bundles = image.ancestors().skip(1).take(4).filter(|bundle| bundle.extension().is_some());
    let with_suffix = |path: &Path| {
        let mut name = path.as_os_str().to_owned();
        name.push(".dSYM");
        PathBuf::from(name)
    };
    let own: Vec<_> =
        [image].into_iter().chain(bundles).map(with_suffix).filter(|bundle| bundle.is_dir()).collect();
    let nearby = [image.with_file_name(""), image.with_file_name("deps")]
        .into_iter()
        .flat_map(|directory| children(&directory));
    let nearby = nearby.filter(|path| path.extension().is_some_and(|extension| extension == "dSYM"));
    let mut verdict = Dsym::Missing;
    for bundle in own.iter().cloned().chain(nearby) {
        let found = contents(&bundle);
        let twin =
            |slice: &Slice| found.iter().find(|other| other.uuid.is_some() && other.uuid == slice.uuid);
        match wanted.iter().map(twin).collect::<Option<Vec<_>>>() {
            Some(twins) if twins.iter().all(|twin| twin.has_debug_data) => return Dsym::Matches(bundle),
            Some(_) => verdict = Dsym::Empty(bundle),
            // An application's bundle says nothing of the helpers inside it.
            None if verdict == Dsym::Missing && own.contains(&bundle) && is_named_for(&bundle, image) => {
                verdict = if found.is_empty() { Dsym::Empty(bundle) } else { Dsym::Mismatched(bundle) };
            }
            None => {}
        }
    }
    verdict
}

fn is_named_for(bundle: &Path, image: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    name(bundle).starts_with(&format!("{}.", name(image)))
}
