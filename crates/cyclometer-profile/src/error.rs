//! Why a recording could not be read at all.

/// A recording of which nothing can be used. Damage after a usable start is a warning instead.
///
/// It displays as one line, whatever it quotes from the recording.
#[derive(Debug, thiserror::Error)]
#[error("{}", cyclometer_output::printable(.0))]
pub struct Unreadable(pub(crate) String);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_it_quotes_stays_on_one_line() {
        assert_eq!(Unreadable("no sample (a\nb)".into()).to_string(), r"no sample (a\nb)");
    }
}
