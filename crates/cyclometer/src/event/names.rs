//! What a metric must know of a machine before it asks for events.

use crate::backend::Backend;
use crate::table::{Model, Tables};
use crate::{Error, Reason, Request};

pub(crate) trait Names {
    /// How many PMUs count `event`, or 1 if it is known and unavailable. The error is the resolver's.
    fn sources(&self, event: &str) -> Result<usize, Error>;

    /// What the count of `event` is multiplied by in its reading, if by anything.
    fn scale(&self, _event: &str) -> Option<f64> {
        None
    }

    /// The name and model of each core PMU, or why there is none. Only Linux names them.
    fn cores(&self) -> Result<Vec<(String, Option<Model>)>, Reason> {
        Ok(Vec::new())
    }

    /// The trimmed text of a file under Linux's `/sys` or `/proc`.
    fn file(&self, _path: &str) -> Option<String> {
        None
    }

    /// The model of the first CPU, even if it has no PMU.
    fn model(&self) -> Option<Model>;

    /// Whether all of the request's events can be on the counters at once.
    fn fits(&self, request: &Request) -> bool;
}

/// Learns all by planning.
pub(crate) struct ByPlanning<'a, B: ?Sized>(pub(crate) &'a B, pub(crate) Tables);

impl<B: Backend + ?Sized> Names for ByPlanning<'_, B> {
    fn sources(&self, event: &str) -> Result<usize, Error> {
        self.0.plan(&Request::new([event])?.tables(self.1.clone())).map(|_| 1)
    }

    fn model(&self) -> Option<Model> {
        Model::of_this_machine().into_iter().next()
    }

    fn fits(&self, request: &Request) -> bool {
        self.0.plan(request).is_ok_and(|plan| self.0.pass_count(&plan) == 1)
    }
}
