//! Memory that has never been touched, so that each page costs one fault.

/// Pages straight from the kernel. An allocator could hand back pages that it has touched before.
#[derive(Debug)]
pub struct FreshPages {
    start: *mut u8,
    count: usize,
    page_bytes: usize,
}

impl FreshPages {
    /// Reserves `count` pages and touches none.
    ///
    /// # Panics
    /// If the system has no address space for them.
    pub fn new(count: usize) -> Self {
        let page_bytes = os::page_bytes();
        let start = os::map(count * page_bytes).expect("the system gives a fresh mapping");
        Self { start, count, page_bytes }
    }

    /// Their size together.
    pub fn bytes(&self) -> usize {
        self.count * self.page_bytes
    }

    /// Has the pages come from one NUMA node, below 64. Gives false if the system refuses.
    #[cfg(target_os = "linux")]
    pub fn bind(&self, node: u32) -> bool {
        const MPOL_BIND: usize = 2;
        let nodes = 1_u64 << node;
        // SAFETY: the range is our mapping, and the mask has the bits that are claimed.
        unsafe {
            libc::syscall(
                libc::SYS_mbind,
                self.start,
                self.bytes(),
                MPOL_BIND,
                &raw const nodes,
                65_usize,
                0_usize,
            ) == 0
        }
    }

    /// Writes one byte to each page.
    pub fn touch(&mut self) {
        for page in 0..self.count {
            // SAFETY: the offset lies within our writable mapping.
            unsafe { self.start.add(page * self.page_bytes).write_volatile(1) };
        }
    }
}

impl Drop for FreshPages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows from it.
        unsafe { os::unmap(self.start, self.bytes()) };
    }
}

#[cfg(unix)]
mod os {
    pub(super) fn page_bytes() -> usize {
        // SAFETY: `sysconf` takes no pointers.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    pub(super) fn map(bytes: usize) -> Option<*mut u8> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new mapping at an address of the kernel's choice.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        // One huge page would serve hundreds of touches with a single fault.
        #[cfg(target_os = "linux")]
        // SAFETY: the range is the mapping just made.
        unsafe {
            libc::madvise(start, bytes, libc::MADV_NOHUGEPAGE)
        };
        Some(start.cast())
    }

    pub(super) unsafe fn unmap(start: *mut u8, bytes: usize) {
        // SAFETY: the caller owns the mapping.
        unsafe { libc::munmap(start.cast(), bytes) };
    }
}

#[cfg(windows)]
mod os {
    const MEM_COMMIT_AND_RESERVE: u32 = 0x3000;
    const MEM_RELEASE: u32 = 0x8000;
    const PAGE_READWRITE: u32 = 4;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn VirtualAlloc(address: *mut u8, bytes: usize, kind: u32, access: u32) -> *mut u8;
        fn VirtualFree(address: *mut u8, bytes: usize, kind: u32) -> i32;
    }

    /// The same on every processor that Windows runs on.
    pub(super) fn page_bytes() -> usize {
        4096
    }

    pub(super) fn map(bytes: usize) -> Option<*mut u8> {
        // SAFETY: a new region at an address of the system's choice.
        let start =
            unsafe { VirtualAlloc(std::ptr::null_mut(), bytes, MEM_COMMIT_AND_RESERVE, PAGE_READWRITE) };
        (!start.is_null()).then_some(start)
    }

    pub(super) unsafe fn unmap(start: *mut u8, _: usize) {
        // SAFETY: the caller owns the region.
        unsafe { VirtualFree(start, 0, MEM_RELEASE) };
    }
}
