//! Exit codes.

use std::io::ErrorKind;

use cyclometer_profile::engine::apple::instruments::Failure;

/// Wider than `ExitCode`, since a Windows program's code has 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exit(pub(crate) i32);

impl Exit {
    pub(crate) const SUCCESS: Self = Self(0);
    pub(crate) const CHECK_FAILED: Self = Self(1);
    pub(crate) const BAD_INPUT: Self = Self(2);
    pub(crate) const UNDECIDED: Self = Self(3);
    pub(crate) const OWN_FAILURE: Self = Self(125);
    pub(crate) const CANNOT_EXECUTE: Self = Self(126);
    pub(crate) const NOT_FOUND: Self = Self(127);

    /// For the commands that otherwise pass on their program's status.
    pub(crate) fn for_failure_to_measure(error: &anyhow::Error) -> Self {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(cyclometer::Error::Launch { source, .. }), _) | (_, Some(Failure::Launch(_, source))) => {
                if source.kind() == ErrorKind::NotFound {
                    Self::NOT_FOUND
                } else {
                    Self::CANNOT_EXECUTE
                }
            }
            _ => Self::OWN_FAILURE,
        }
    }
}
