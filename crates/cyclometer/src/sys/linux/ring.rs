//! The calls that sampling adds, and a mapped ring.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use perf_event_open_sys::bindings::{self, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};

use super::{Kernel, checked, errno};
use crate::linux::Errno;
use crate::linux::sampling::{ATTR_BYTES, RingMemory, SamplingAttr, SamplingSys};
use crate::{CpuId, ThreadId};

pub(crate) struct Ring {
    control: NonNull<perf_event_mmap_page>,
    page_size: usize,
    data_size: usize,
}

impl SamplingSys for Kernel {
    type Ring = Ring;

    fn open_sampling(
        &self,
        attr: &SamplingAttr,
        thread: Option<ThreadId>,
        cpu: CpuId,
    ) -> Result<OwnedFd, Errno> {
        let pid = thread.map_or(-1, |thread| thread.0 as i32);
        let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attr is initialised, and its `size` is within it.
        let descriptor = checked(unsafe { perf_event_open(&mut typed(attr), pid, cpu.0 as i32, -1, flags) })?;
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
        let page_size = self.page_size();
        // Were it not writable, the kernel would overwrite records that have not been read.
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice.
        let address = unsafe {
            libc::mmap(ptr::null_mut(), page_size + data_size, access, libc::MAP_SHARED, event.as_raw_fd(), 0)
        };
        NonNull::new(address.cast())
            .filter(|_| address != libc::MAP_FAILED)
            .map(|control| Ring { control, page_size, data_size })
            .ok_or_else(|| errno(io::Error::last_os_error()))
    }

    fn await_records(&self, owners: &[OwnedFd], limit: Duration) {
        let watch =
            |owner: &OwnedFd| libc::pollfd { fd: owner.as_raw_fd(), events: libc::POLLIN, revents: 0 };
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
}

fn typed(attr: &SamplingAttr) -> bindings::perf_event_attr {
    const { assert!(ATTR_BYTES <= size_of::<bindings::perf_event_attr>()) };
    let mut typed = bindings::perf_event_attr::default();
    // SAFETY: the struct is large enough, and holds only integers, for which any bytes are valid.
    unsafe { ptr::from_mut(&mut typed).cast::<[u8; ATTR_BYTES]>().write(attr.encode()) };
    typed
}

impl RingMemory for Ring {
    fn head(&self) -> u64 {
        // SAFETY: the field is aligned and mapped, and the kernel writes it whole.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.control.as_ptr()).data_head) }.load(Ordering::Acquire)
    }

    fn copy(&self, offset: usize, length: usize, into: &mut Vec<u8>) {
        assert!(offset <= self.data_size && length <= self.data_size - offset);
        // SAFETY: the bytes are mapped, and the kernel leaves them alone until the tail has passed them.
        into.extend_from_slice(unsafe {
            std::slice::from_raw_parts(
                self.control.as_ptr().cast::<u8>().add(self.page_size + offset),
                length,
            )
        });
    }

    fn set_tail(&self, tail: u64) {
        // SAFETY: the field is aligned and mapped, and the kernel only reads it.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.control.as_ptr()).data_tail) }
            .store(tail, Ordering::Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map_ring` made, and nothing borrows from it.
        unsafe { libc::munmap(self.control.as_ptr().cast(), self.page_size + self.data_size) };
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
        assert_eq!(raw._bitfield_1, expected._bitfield_1);
        assert_eq!((raw.config, raw.config3, raw.bp_type, raw.sample_stack_user), (1, 4, 5, 64));
        assert_eq!(
            raw.read_format,
            (bindings::PERF_FORMAT_TOTAL_TIME_RUNNING | bindings::PERF_FORMAT_LOST).into()
        );
    }
}
