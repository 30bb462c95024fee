//! Three functions with known shares of the work, for checking profiles against.
//!
//! Tests also compile this file as part of a program of its own, so it uses nothing else of the crate.

use std::arch::asm;

/// Runs `$count` turns of a loop within the calling function, even in a build that inlines nothing. The
/// alignment makes a turn cost the same in each.
macro_rules! spin {
    ($count:expr) => {
        // SAFETY: the loop touches only its own register and the flags.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!(".p2align 6", "2:", "dec {0}", "jnz 2b", inout(reg) $count => _, options(nomem, nostack));
            #[cfg(target_arch = "aarch64")]
            asm!(".p2align 6", "2:", "subs {0}, {0}, #1", "b.ne 2b", inout(reg) $count => _, options(nomem, nostack));
            #[cfg(target_arch = "riscv64")]
            asm!(".p2align 6", "2:", "addi {0}, {0}, -1", "bnez {0}, 2b", inout(reg) $count => _, options(nomem, nostack));
        }
    };
}

/// Spends 70%, 20% and 10% of two million instructions a round in `seventy`, `twenty` and `ten`.
#[inline(never)]
pub fn split_70_20_10(rounds: usize) {
    for _ in 0..rounds {
        seventy();
        twenty();
        ten();
    }
}

#[inline(never)]
fn seventy() {
    spin!(700_000_u64);
}

#[inline(never)]
fn twenty() {
    spin!(200_000_u64);
}

#[inline(never)]
fn ten() {
    spin!(100_000_u64);
}
