//! Two benchmarks of one suite, as `Case::against` names them.

use cyclometer::{Cause, Reason};
use cyclometer_compare::{Comparison, Entry, Status};

use super::{Arena, Bout, Contest, Stored};
use crate::options::UsageError;
use crate::progress::Progress;
use crate::report::stored;
use crate::results::Row;
use crate::worker::{Address, Program};

impl Contest {
    /// Compares each measured row that has a rival. `is_registered` also knows what the filters left out.
    #[inline(never)]
    pub(crate) fn within_suite(
        &self,
        session: u32,
        rows: &[Row],
        is_registered: &dyn Fn(&str) -> bool,
        progress: &Progress,
    ) -> Result<Comparison, UsageError> {
        let mut bouts = Vec::new();
        for row in rows.iter().filter(|row| row.measurement.is_some()) {
            let (name, Some(given)) = (&row.case.name, &row.case.rival) else { continue };
            let in_group = row.case.label_value("group").map(|group| format!("{group}/{given}"));
            let rival = in_group.filter(|name| is_registered(name)).unwrap_or_else(|| given.clone());
            let mut entry = Entry { against: Some(rival.clone()), ..Entry::new(name, Status::Compared) };
            if !is_registered(&rival) {
                entry.status =
                    Status::Failed(Reason::new(Cause::Failed, format!("no benchmark is named {rival:?}")));
            }
            let measured = rows.iter().find(|other| other.case.name == rival && other.measurement.is_some());
            let addresses = [rival, name.clone()].map(|name| Address { session, name });
            let mut bout = Bout::new(entry, addresses, [0; 2]);
            let read = |row| Some(Stored::read(&stored(row))?.for_showing(&self.criteria.deciding()));
            bout.counts.extend(measured.and_then(|other| Some([read(other)?, read(row)?])));
            bouts.push(bout);
        }
        let (program, entries) = (Program::own(), bouts.len());
        if entries > 0 {
            Arena { contest: self, programs: [&program; 2], is_one_suite: true, entries, progress }
                .hold(&mut bouts);
        }
        self.conclude(Default::default(), Vec::new(), bouts.into_iter().map(|bout| bout.entry).collect())
    }
}
