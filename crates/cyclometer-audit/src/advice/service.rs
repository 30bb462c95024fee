//! Functions of the system and of runtimes, which are known by their exact names.

use super::name::bare;
use super::{Advice, Spot};

/// Where a thread of macOS sleeps. `sample` counts sleeping threads too.
const WAITS: &str = "psynch_cvwait mach_msg_trap mach_msg2_trap mach_msg_overwrite_trap workq_kernreturn select pselect \
    poll kevent kevent64 kevent_qos kevent_id semwait_signal semaphore_wait_trap semaphore_timedwait_trap \
    semaphore_wait_signal_trap sem_wait ulock_wait ulock_wait2 mach_wait_until sigwait sigsuspend wait4 waitid accept \
    recvfrom recvmsg read start_wqthread";

/// A name that ends in `*` is the start of one. Leading underscores are left out.
const NAMES: [(Service, &str); 5] = [
    (
        Service::Allocation,
        "malloc calloc realloc free cfree posix_memalign aligned_alloc malloc_zone_* malloc_type_* malloc_consolidate \
         nanov2_* szone_* xzm_* tiny_malloc* tiny_free* small_malloc* small_free* free_tiny free_small free_medium \
         free_large int_malloc int_free int_free_* int_realloc libc_malloc libc_calloc libc_realloc libc_free \
         rust_alloc rust_dealloc rust_realloc rdl_alloc rdl_dealloc swift_allocObject swift_slowAlloc runtime.mallocgc* \
         RtlAllocateHeap RtlFreeHeap RtlpLowFragHeapAllocFromContext",
    ),
    (Service::Copying, "memcpy memmove platform_memmove memcpy_* memmove_* runtime.memmove"),
    (
        Service::Locking,
        "psynch_mutexwait psynch_mutexdrop psynch_rw_* pthread_mutex_firstfit_lock_* os_unfair_lock_lock_slow \
         lll_lock_wait lll_lock_wake pthread_spin_lock",
    ),
    (
        Service::Mathematics,
        "sin sinf cos cosf tan tanf tanh tanhf exp expf exp2 exp2f logf log2f log10f pow powf atan2 atan2f sincos sincosf \
         sincos_stret sincosf_stret sin_fma cos_fma expf_fma logf_fma powf_fma ieee754_*",
    ),
    (
        Service::ReferenceCounting,
        "swift_retain* swift_release* swift_bridgeObjectRetain* swift_bridgeObjectRelease* objc_retain* objc_release*",
    ),
];

/// Work that a program has done for it, in many small functions that are best seen as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    /// `malloc` and `free`.
    Allocation,
    /// `memcpy` and `memmove`.
    Copying,
    /// The slow paths of locks.
    Locking,
    /// `sin`, `exp` and the like.
    Mathematics,
    /// Swift's and Objective-C's retain and release.
    ReferenceCounting,
    /// Rosetta's runtime, and code that it has translated.
    Translation,
}

/// Whether a thread that is sampled in this function of macOS is asleep, as a rule.
pub fn is_waiting(function: &str, module: Option<&str>) -> bool {
    let function = bare(function);
    let name = function.trim_start_matches('_').trim_end_matches("_nocancel");
    // With no module, `read` or `poll` may be the program's own.
    let is_system = module
        .map_or(function.contains('_') || function.starts_with("kevent"), |path| path.contains("libsystem_"));
    is_system && WAITS.split_whitespace().any(|wait| wait == name)
}

impl Service {
    /// The one that a function belongs to. `module` is a path.
    pub fn of(function: &str, module: Option<&str>) -> Option<Self> {
        let module = module.unwrap_or_default();
        let name = bare(function).trim_start_matches("__GI_").trim_start_matches('_');
        let is_named = |pattern: &str| {
            pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start))
        };
        if module.contains("libRosetta") || module.contains("/libexec/rosetta/") || module.ends_with(".aot") {
            Some(Self::Translation)
        } else if module.ends_with("libsystem_malloc.dylib")
            || name.starts_with("operator new")
            || name.starts_with("operator delete")
        {
            Some(Self::Allocation)
        } else if module.ends_with("libsystem_m.dylib") || module.contains("/libm.so") {
            Some(Self::Mathematics)
        } else {
            NAMES
                .iter()
                .find(|(_, names)| names.split_whitespace().any(is_named))
                .map(|(service, _)| *service)
        }
    }

    pub(super) fn advice(self, spot: &Spot<'_>) -> Advice {
        let (kind, what, change) = match self {
            Self::Allocation => (
                "allocation",
                "is part of the allocator",
                "allocate less often: reserve capacity, reuse buffers, or use an arena; the Allocations template \
                 shows which sizes",
            ),
            Self::Copying => (
                "copying",
                "copies memory",
                "copy less: borrow or move the data; what goes to the GPU needs no copy in a \
                 MTLResourceStorageModeShared buffer",
            ),
            Self::Locking => (
                "locking",
                "runs only when a lock is contended",
                "hold the lock for less time, or give each thread its own data, 128 bytes apart",
            ),
            Self::Mathematics => (
                "accelerate",
                "is scalar mathematics",
                "if it is called over an array, use Accelerate's vForce (vvexpf, vvsinf, vvpowf and the like)",
            ),
            Self::ReferenceCounting => (
                "reference-counting",
                "counts references",
                "in the hot loop, use structs with no references in them, and borrow objects instead of copying them",
            ),
            Self::Translation => (
                "native",
                "is Rosetta's, or was translated by it",
                "build for arm64, and start it from a native shell or with `arch -arm64`",
            ),
        };
        let module = spot.module_name().filter(|name| !spot.function.contains(name));
        let module = module.map(|name| format!(" in {name}")).unwrap_or_default();
        Advice { kind, change, evidence: format!("{}{module} {what}", spot.function) }
    }
}
