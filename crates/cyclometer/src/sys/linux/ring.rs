//! The calls that sampling adds, and a mapped ring.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use perf_event_open_sys::bindings::{self, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};

use super::{Kernel, checked, errno};
use crate::linux::Errno;
use crate::linux::sampling::{ATTR_BYTES, RingMemory, SamplingAttr, SamplingSys, Tracing};
use crate::sampling::TickClock;
use crate::{CpuId, ProcessId, ThreadId};

/// Shared, writable memory of an event. Were it not writable, the kernel would overwrite what is unread.
struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

pub(crate) struct Ring {
    /// The page of control, and the first ring's data.
    first: Rc<Mapping>,
    /// Present in the ring that is the AUX area.
    aux: Option<Mapping>,
    data_size: usize,
}

impl SamplingSys for Kernel {
    type Ring = Ring;

    fn open_in_group(
        &self,
        attr: &SamplingAttr,
        thread: Option<ThreadId>,
        cpu: CpuId,
        leader: Option<&OwnedFd>,
    ) -> Result<OwnedFd, Errno> {
        let pid = thread.map_or(-1, |thread| thread.0 as i32);
        let leader = leader.map_or(-1, AsRawFd::as_raw_fd);
        let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attr is initialised, and its `size` is within it.
        let descriptor =
            checked(unsafe { perf_event_open(&mut typed(attr), pid, cpu.0 as i32, leader, flags) })?;
        // SAFETY: the kernel has just given us this descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    fn identify(&self, event: &OwnedFd) -> Result<u64, Errno> {
        let mut id = 0;
        // SAFETY: the descriptor is a perf event, and this request fills in one `u64`.
        checked(unsafe { ioctls::ID(event.as_raw_fd(), &mut id) }).map(|_| id)
    }

    fn redirect(&self, event: &OwnedFd, owner: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: both descriptors are perf events, and this request takes an integer.
        checked(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) }).map(drop)
    }

    fn disable(&self, event: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: the descriptor is a perf event, and this request takes an integer.
        checked(unsafe { ioctls::DISABLE(event.as_raw_fd(), 0) }).map(drop)
    }

    fn map_ring(&self, event: &OwnedFd, data_size: usize) -> Result<Ring, Errno> {
        let first = Rc::new(Mapping::new(event, 0, self.page_size() + data_size)?);
        Ok(Ring { first, aux: None, data_size })
    }

    fn map_aux(&self, event: &OwnedFd, ring: &Ring) -> Result<Ring, Errno> {
        let (control, offset, data_size) = (ring.control(), ring.first.bytes, ring.data_size);
        // SAFETY: the page is mapped and writable, and the kernel only reads these fields.
        unsafe {
            (&raw mut (*control).aux_offset).write_volatile(offset as u64);
            (&raw mut (*control).aux_size).write_volatile(data_size as u64);
        }
        Ok(Ring {
            first: Rc::clone(&ring.first),
            aux: Some(Mapping::new(event, offset, data_size)?),
            data_size,
        })
    }

    fn await_records(&self, owners: &[Rc<OwnedFd>], limit: Duration) {
        let watch =
            |owner: &Rc<OwnedFd>| libc::pollfd { fd: owner.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let mut watched: Vec<_> = owners.iter().map(watch).collect();
        let milliseconds = limit.as_micros().div_ceil(1000).try_into().unwrap_or(libc::c_int::MAX);
        // SAFETY: the pointer and length describe `watched`.
        unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as libc::nfds_t, milliseconds) };
    }

    fn page_size(&self) -> usize {
        // SAFETY: `sysconf` takes no pointers.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn own_thread(&self) -> ThreadId {
        // SAFETY: this call takes no arguments.
        ThreadId(unsafe { libc::syscall(libc::SYS_gettid) } as u64)
    }

    fn trace(&self, child: ProcessId, request: Tracing) -> Result<(), Errno> {
        let options = libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_EXITKILL;
        let (request, data) = match request {
            Tracing::Seize => (libc::PTRACE_SEIZE, options),
            Tracing::ToSystemCall(signal) => (libc::PTRACE_SYSCALL, signal),
            Tracing::Detach(signal) => (libc::PTRACE_DETACH, signal),
        };
        // SAFETY: these requests take no pointers.
        checked(unsafe { libc::ptrace(request, child.0 as libc::pid_t, 0_usize, data as usize) } as i32)
            .map(drop)
    }

    fn stopping_signal(&self, child: ProcessId) -> Result<i32, Errno> {
        let mut info = std::mem::MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the request fills in the one `siginfo_t`.
        checked(unsafe {
            libc::ptrace(libc::PTRACE_GETSIGINFO, child.0 as libc::pid_t, 0_usize, info.as_mut_ptr())
        } as i32)?;
        // SAFETY: zeroed, then filled in by the kernel; it holds only integers and raw pointers.
        let info = unsafe { info.assume_init() };
        // ptrace(2): a system call sets bit 7 of the code, and an event the byte above.
        let is_for_tracer = info.si_code == libc::SIGTRAP | 0x80 || info.si_code >> 8 > 0;
        Ok(if is_for_tracer { 0 } else { info.si_signo })
    }
}

fn typed(attr: &SamplingAttr) -> bindings::perf_event_attr {
    const { assert!(ATTR_BYTES <= size_of::<bindings::perf_event_attr>()) };
    let mut typed = bindings::perf_event_attr::default();
    // SAFETY: the struct is large enough, and holds only integers, for which any bytes are valid.
    unsafe { ptr::from_mut(&mut typed).cast::<[u8; ATTR_BYTES]>().write(attr.encode()) };
    typed
}

impl Ring {
    fn control(&self) -> *mut perf_event_mmap_page {
        self.first.start.as_ptr().cast()
    }

    /// The head and the tail.
    fn positions(&self) -> [&AtomicU64; 2] {
        let control = self.control();
        // SAFETY: the fields are aligned and stay mapped, and the kernel reads and writes each whole.
        unsafe {
            match self.aux {
                None => [&raw mut (*control).data_head, &raw mut (*control).data_tail],
                Some(_) => [&raw mut (*control).aux_head, &raw mut (*control).aux_tail],
            }
            .map(|field| AtomicU64::from_ptr(field))
        }
    }
}

impl RingMemory for Ring {
    fn head(&self) -> u64 {
        self.positions()[0].load(Ordering::Acquire)
    }

    fn copy(&self, offset: usize, length: usize, into: &mut Vec<u8>) {
        assert!(offset <= self.data_size && length <= self.data_size - offset);
        let mapping = self.aux.as_ref().unwrap_or(&self.first);
        let offset = mapping.bytes - self.data_size + offset;
        // SAFETY: the bytes are mapped, and the kernel leaves them alone until the tail has passed them.
        into.extend_from_slice(unsafe {
            std::slice::from_raw_parts(mapping.start.as_ptr().add(offset), length)
        });
    }

    fn set_tail(&self, tail: u64) {
        self.positions()[1].store(tail, Ordering::Release);
    }

    fn clock(&self) -> Option<TickClock> {
        // SAFETY: the page is mapped, and the kernel leaves it alone while its event is disabled.
        let page = unsafe { self.control().read_volatile() };
        // SAFETY: the union's other member is bits of this integer.
        let has = |bit: u32| unsafe { page.__bindgen_anon_1.capabilities } >> bit & 1 == 1;
        let (has_zero, is_short) = (has(4), has(5));
        has_zero.then_some(TickClock {
            zero: page.time_zero,
            multiplier: page.time_mult,
            shift: page.time_shift,
            short: is_short.then_some((page.time_cycles, page.time_mask)),
        })
    }
}

impl Mapping {
    fn new(event: &OwnedFd, offset: usize, bytes: usize) -> Result<Self, Errno> {
        let (access, offset) = (libc::PROT_READ | libc::PROT_WRITE, offset as libc::off_t);
        // SAFETY: a new mapping at an address of the kernel's choice.
        let address = unsafe {
            libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, event.as_raw_fd(), offset)
        };
        NonNull::new(address.cast())
            .filter(|_| address != libc::MAP_FAILED)
            .map(|start| Self { start, bytes })
            .ok_or_else(|| errno(io::Error::last_os_error()))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows from it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linux::Attr;
    use crate::sampling::{Rate, Stacks};

    #[test]
    fn the_encoding_agrees_with_the_kernel_s_header() {
        let base = Attr { config: [1, 2, 3, 4], breakpoint_access: 5, inherit: true, ..Attr::default() };
        let raw = typed(&SamplingAttr {
            base,
            rate: Some(Rate::Frequency(6)),
            precision: 2,
            stacks: Stacks::Copied { bytes: 64 },
            has_fields: false,
            tracks_tasks: true,
            tracks_switches: true,
            has_build_ids: true,
            counts_losses: true,
            watermark: 7,
            tracks_data: true,
            access: bindings::PERF_SAMPLE_ADDR.into(),
            has_branches: true,
            writes_aux: true,
            ends_at_exec: true,
        });
        let mut expected = super::super::encode(&Attr { sample_period: 6, ..base });
        expected.set_freq(1);
        expected.set_precise_ip(2);
        expected.set_sample_id_all(1);
        expected.set_exclude_callchain_user(1);
        expected.set_mmap(1);
        expected.set_mmap2(1);
        expected.set_comm(1);
        expected.set_comm_exec(1);
        expected.set_task(1);
        expected.set_context_switch(1);
        expected.set_build_id(1);
        expected.set_watermark(1);
        expected.set_mmap_data(1);
        expected.set_remove_on_exec(1);
        let modes = bindings::PERF_SAMPLE_BRANCH_USER | bindings::PERF_SAMPLE_BRANCH_KERNEL;
        assert_eq!(raw.branch_sample_type, u64::from(bindings::PERF_SAMPLE_BRANCH_ANY | modes));
        assert_eq!(raw.aux_watermark, 7);
        assert_eq!(raw._bitfield_1, expected._bitfield_1);
        assert_eq!((raw.config, raw.config3, raw.bp_type, raw.sample_stack_user), (1, 4, 5, 64));
        assert_eq!(
            raw.read_format,
            u64::from(bindings::PERF_FORMAT_TOTAL_TIME_RUNNING | bindings::PERF_FORMAT_LOST)
        );
    }
}
