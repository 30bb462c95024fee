//! Systems that cannot pin.

use crate::Error;
use crate::pin::{Placement, Wanted};

pub(crate) enum Undo {}

pub(crate) fn apply(_: &Wanted, _: &mut Placement) -> Result<Undo, Error> {
    Err(Error::target("this system cannot pin"))
}
