//! macOS cannot pin a thread. It picks the kind of core by the thread's quality of service.

use super::{Placement, Wanted, find_kind};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quality {
    UserInteractive,
    /// It is asked for the whole process, and so is inherited.
    Background,
}

/// `kinds` are the names of the performance levels, fastest first.
pub(crate) fn choose(wanted: &Wanted, kinds: &[&str], placement: &mut Placement) -> Result<Quality, Error> {
    let Wanted::Kind(name) = wanted else {
        let kinds = kinds.join(", ");
        return Err(Error::target(format!("macOS cannot pin to CPUs; ask for a kind of core: {kinds}")));
    };
    let (quality, text) = match find_kind(name, kinds)? {
        0 => (Quality::UserInteractive, "user-interactive"),
        rank if rank + 1 == kinds.len() => (Quality::Background, "background"),
        _ => return Err(Error::target("macOS takes requests only for its fastest and its slowest cores")),
    };
    placement.quality_of_service = Some(text);
    placement.is_inherited = quality == Quality::Background;
    Ok(quality)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pin::Pin;

    fn request(text: &str) -> Result<(Quality, String), String> {
        let pin: Pin = text.parse().unwrap();
        let refused = crate::CpuSet::default();
        let mut placement =
            Placement { pin: pin.clone(), cpus: None, refused, quality_of_service: None, is_inherited: true };
        let quality = choose(&pin.0, &["super", "performance", "efficiency"], &mut placement);
        quality.map(|quality| (quality, placement.to_string())).map_err(|error| error.to_string())
    }

    #[test]
    fn a_request_is_never_called_a_pin() {
        let text = "requested efficiency cores with the background quality of service; macOS still chooses";
        assert_eq!(request("efficiency"), Ok((Quality::Background, text.to_owned())));
        let (quality, text) = request("super").unwrap();
        assert_eq!(quality, Quality::UserInteractive);
        assert!(text.ends_with("starts programs at its default"), "{text}");
        assert!(request("performance").unwrap_err().contains("fastest and its slowest"));
        assert!(request("0-3").unwrap_err().contains("cannot pin to CPUs"));
    }
}
