//! Events that come before the logger's, in the layouts of a merged file, so that one decoder reads both.

use super::choice::Choice;
use crate::sampling::EtwEvent;
use crate::windows::WindowsSys;
use crate::windows::etw::abi::{self, sampling};

fn text(text: &str) -> impl Iterator<Item = u8> {
    text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes)
}

/// The start of collection for each source, under the user's name for it.
pub(super) fn sources(choices: &[Choice]) -> impl Iterator<Item = EtwEvent> {
    choices.iter().map(|choice| {
        let words = [choice.source.0, choice.interval, choice.interval];
        EtwEvent {
            provider: abi::PERF_INFO_PROVIDER,
            opcode: sampling::COLLECTION_START,
            version: 3,
            payload: words.into_iter().flat_map(u32::to_le_bytes).chain(text(&choice.name)).collect(),
            ..EtwEvent::default()
        }
    })
}

/// What each start of an NT path is as a DOS path.
pub(super) fn volumes(sys: &impl WindowsSys) -> impl Iterator<Item = EtwEvent> {
    // Last letter first, so that the first wins for a device that has two.
    let drives = ('A'..='Z').rev().map(|letter| format!("{letter}:"));
    let devices = drives.filter_map(|drive| Some((sys.device_of(&drive).ok()?, drive)));
    let root = sys.windows_directory().ok().map(|directory| (r"\SystemRoot".to_owned(), directory));
    let network = (r"\Device\Mup".to_owned(), r"\".to_owned());
    devices.chain(root).chain([network]).map(|(nt, dos)| EtwEvent {
        provider: sampling::CONFIGURATION_PROVIDER,
        opcode: sampling::VOLUME_MAPPING,
        payload: text(&format!(r"{nt}\")).chain(text(&format!(r"{dos}\"))).collect(),
        ..EtwEvent::default()
    })
}
