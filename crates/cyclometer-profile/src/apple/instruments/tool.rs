//! What is checked before anything is launched: Xcode, its licence, the template and the program.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use cyclometer::Cause;

use super::{Failure, Invocation, Processes, failure, remedied};

/// `xcrun` would offer to install the developer tools where they are missing, so it is not used.
pub(super) fn find(processes: &mut dyn Processes) -> Result<PathBuf, Failure> {
    let missing = |text| {
        remedied(
            Cause::NotSupported,
            text,
            "install Xcode, then: sudo xcode-select --switch /Applications/Xcode.app",
        )
    };
    let selected = processes.run(&Invocation::new("/usr/bin/xcode-select", &["--print-path"]));
    let Some(tools) = selected.ok().filter(|selected| selected.status == 0) else {
        return Err(missing("xctrace comes with Xcode, which is not installed"));
    };
    let xctrace = Path::new(tools.output.trim()).join("usr/bin/xctrace");
    let complaint = match processes.run(&Invocation::new(&xctrace, &["version"])) {
        Ok(version) if version.status == 0 => return Ok(xctrace),
        _ if tools.output.contains("CommandLineTools") => {
            return Err(missing("xctrace comes with Xcode, and only the Command Line Tools are selected"));
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(missing("the selected Xcode has no xctrace, which came with Xcode 12"));
        }
        Err(error) => error.to_string(),
        Ok(version) => version.complaint(),
    };
    Err(if complaint.to_lowercase().contains("license") {
        remedied(Cause::NotPermitted, "Xcode's licence has not been accepted", "sudo xcodebuild -license")
    } else {
        let text = format!("Xcode's xctrace does not run: {complaint}");
        remedied(Cause::Failed, text, "sudo xcodebuild -runFirstLaunch")
    })
}

pub(super) fn check_template(
    processes: &mut dyn Processes,
    xctrace: &Path,
    template: &OsStr,
) -> Result<(), Failure> {
    let path = Path::new(template);
    if path.is_file() {
        return Ok(());
    }
    if path.components().count() > 1 || path.extension().is_some_and(|extension| extension == "tracetemplate")
    {
        return Err(failure(Cause::Failed, format!("the template {template:?} is not a file")));
    }
    // If the list cannot be had, the recording itself will tell.
    match processes.run(&Invocation::new(xctrace, &["list", "templates"])) {
        Ok(list)
            if list.status == 0
                && list.output.contains(super::DEFAULT_TEMPLATE)
                && !list.output.lines().any(|name| template.eq_ignore_ascii_case(name.trim())) =>
        {
            Err(remedied(
                Cause::NotSupported,
                format!("Instruments has no template {template:?}"),
                "use 'Time Profiler', 'CPU Profiler', 'CPU Counters', or a file saved from Instruments",
            ))
        }
        _ => Ok(()),
    }
}

/// Finds a program as a shell would. Given a bare name, xctrace may launch an application of that name instead.
pub(super) fn locate(program: &Path, search_path: &OsStr) -> io::Result<PathBuf> {
    let candidates = match program.parent() {
        Some(parent) if parent.as_os_str().is_empty() => {
            std::env::split_paths(search_path).map(|directory| directory.join(program)).collect()
        }
        _ => vec![program.to_owned()],
    };
    match candidates.iter().find(|path| can_launch(path)) {
        Some(path) => std::path::absolute(path),
        None if candidates.iter().any(|path| path.exists()) => Err(io::ErrorKind::PermissionDenied.into()),
        None => Err(io::ErrorKind::NotFound.into()),
    }
}

fn can_launch(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    if metadata.is_dir() {
        return path.extension().is_some_and(|extension| extension == "app");
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
        return false;
    }
    metadata.is_file()
}
