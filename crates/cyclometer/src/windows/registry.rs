//! What the registry says of the CPUs, and of the profile sources that were registered for them.

use super::WindowsSys;
use crate::registration::{Architecture, ROOT, restrictions};
use crate::table::Model;

const PROCESSORS: &str = r"HARDWARE\DESCRIPTION\System\CentralProcessor";

/// A source as the registry has it. Windows lists it from its next start on.
pub(super) struct Registered {
    pub(super) name: String,
    /// As a raw event. `None` if a value is out of range, or if two groups disagree.
    pub(super) config: Option<u64>,
}

/// This machine's models; only Arm has several.
pub(super) fn models(sys: &impl WindowsSys) -> Vec<Model> {
    let mut models: Vec<Model> = sys.x86_model().into_iter().collect();
    if models.is_empty() {
        for cpu in sys.registry_keys(PROCESSORS).unwrap_or_default() {
            // MIDR_EL1, by its number among the system registers.
            let midr = sys.registry_number(&format!(r"{PROCESSORS}\{cpu}"), "CP 4000").ok();
            let model = midr.map(|midr| Model::Arm { midr: midr as u32 });
            models.extend(model.filter(|model| !models.contains(model)));
        }
    }
    models
}

/// The sources of every group that is for `model`.
pub(super) fn registered(
    sys: &impl WindowsSys,
    model: &Model,
    architecture: Architecture,
) -> Vec<Registered> {
    let mut identity = restrictions(model);
    if let Model::X86 { stepping: Some(stepping), .. } = model {
        identity.push(("Stepping", (*stepping).into()));
    }
    let mut sources: Vec<Registered> = Vec::new();
    for group in sys.registry_keys(ROOT).unwrap_or_default() {
        let group = format!(r"{ROOT}\{group}");
        let allows = |&(name, own): &(&str, u64)| number(sys, &group, name, own) == Some(own);
        if sys.registry_number(&group, "Architecture") != Ok(architecture as u64)
            || !identity.iter().all(allows)
        {
            continue;
        }
        for name in sys.registry_keys(&group).unwrap_or_default() {
            let config = config_of(sys, &format!(r"{group}\{name}"), architecture);
            match sources.iter_mut().find(|other| other.name.eq_ignore_ascii_case(&name)) {
                Some(other) => other.config = config.filter(|_| other.config == config),
                None => sources.push(Registered { name, config }),
            }
        }
    }
    sources
}

fn config_of(sys: &impl WindowsSys, key: &str, architecture: Architecture) -> Option<u64> {
    let mut config = 0;
    for field in architecture.fields() {
        config |= number(sys, key, field.value, 0).filter(|number| *number <= field.largest)? << field.shift;
    }
    // A value that may or may not reach the counter leaves the event in doubt.
    let unsure = &Architecture::Intel.fields()[architecture.fields().len()..];
    unsure.iter().all(|field| number(sys, key, field.value, 0) == Some(0)).then_some(config)
}

/// A value that is absent has its default; one that cannot be read is not guessed.
fn number(sys: &impl WindowsSys, key: &str, name: &str, default: u64) -> Option<u64> {
    match sys.registry_number(key, name) {
        Err(super::Win32Error::FILE_NOT_FOUND) => Some(default),
        outcome => outcome.ok(),
    }
}
