//! The walk from one frame to the next.

use cyclometer::ProcessId;

use super::Unwinder;
use super::machine::{ARM64_LINK_REGISTER, Architecture, Registers, Stack, State};
use super::rule::Rule;
use super::tables::{Guidance, ModuleIndex, Modules};
use crate::module::{AddressRole, VirtualAddress};
use crate::record::Completeness::{self, Broken, Complete, TooDeep};
use crate::record::StackEntry;
use crate::sum::AddressSpaces;

/// `mov x8, #139; svc #0`.
const ARM64_SIGRETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];

struct Walk<'a> {
    architecture: Architecture,
    spaces: &'a AddressSpaces<ModuleIndex>,
    process: ProcessId,
    modules: &'a mut Modules,
    stack: Stack<'a>,
    /// The bits of a return address that are not its authentication code.
    address_bits: u64,
    /// Whether the last step was by frame pointer.
    in_chain: bool,
}

struct Caller {
    state: State,
    role: AddressRole,
}

pub(super) fn walk(
    unwinder: &mut Unwinder,
    process: ProcessId,
    registers: Registers<'_>,
    bytes: &[u8],
) -> (Vec<StackEntry>, Completeness) {
    let &mut Unwinder { architecture, ref spaces, highest_mapping, ref mut modules } = unwinder;
    let state = State::sampled(architecture, registers);
    let Some(mut address) = state.get(architecture.program_counter()) else { return (Vec::new(), Broken) };
    let Some(start) = state.get(architecture.stack_pointer()) else {
        return (vec![StackEntry::User(VirtualAddress(address), AddressRole::Executing)], Broken);
    };
    // The code fills whatever bits the kernel's size of address leaves, and that size is not recorded.
    let highest = if architecture == Architecture::Arm64 { highest_mapping | start | 1 } else { u64::MAX };
    let (stack, address_bits) = (Stack { start, bytes }, u64::MAX >> highest.leading_zeros());
    let mut walk = Walk { architecture, spaces, process, modules, stack, address_bits, in_chain: false };
    let mut frame = Caller { state, role: AddressRole::Executing };
    let mut entries = Vec::with_capacity(32);
    // Every frame but a leaf takes a word of the stack, so more than this is a loop.
    while entries.len() < bytes.len() / 8 + 2 {
        let caller = walk.step(address, &mut frame);
        entries.push(StackEntry::User(VirtualAddress(address), frame.role));
        match caller {
            Ok(caller) => (address, frame) = (walk.return_address(&caller.state), caller),
            Err(end) => return (entries, end),
        }
    }
    (entries, Broken)
}

impl Walk<'_> {
    /// The module, and the offset in it.
    fn place(&self, address: u64) -> Option<(ModuleIndex, u64)> {
        let (&module, offset) = self.spaces.find(Some(self.process), VirtualAddress(address))?;
        Some((module, offset.0))
    }

    fn return_address(&self, caller: &State) -> u64 {
        caller.get(self.architecture.program_counter()).unwrap_or(0) & self.address_bits
    }

    /// The caller, or how the walk ends.
    fn step(&mut self, address: u64, frame: &mut Caller) -> Result<Caller, Completeness> {
        let (architecture, stack) = (self.architecture, self.stack);
        let signal_frame;
        // A call may be its function's last instruction.
        let place = self.place(address.wrapping_sub(u64::from(frame.role == AddressRole::Return)));
        let guidance =
            if architecture == Architecture::Arm64 && self.code(address).starts_with(&ARM64_SIGRETURN) {
                signal_frame = Guidance::Rule(Rule::arm64_signal_frame());
                &signal_frame
            } else {
                place
                    .and_then(|(module, offset)| Some(self.modules.tables(module)?.guidance(offset)))
                    .unwrap_or(&Guidance::None)
            };
        match guidance {
            Guidance::Rule(rule) if rule.is_first_frame() => Err(Complete),
            Guidance::Rule(rule) => {
                let role = if rule.is_signal_frame { AddressRole::Executing } else { AddressRole::Return };
                if rule.is_signal_frame {
                    // The kernel made this return address, and no call precedes it.
                    frame.role = AddressRole::Executing;
                }
                let caller = Caller { state: rule.apply(architecture, &frame.state, stack)?, role };
                self.in_chain = false;
                self.is_plausible(frame, &caller).then_some(caller).ok_or(Broken)
            }
            // The kernel starts a process with a zero frame pointer.
            Guidance::EntryPoint if frame.state.get(architecture.frame_pointer()) == Some(0) => Err(Complete),
            _ => {
                let caller =
                    self.without_frame(address, frame).map_or_else(|| self.by_frame_pointer(frame), Ok);
                if let (Err(Broken), Some((module, _))) = (&caller, place) {
                    self.modules.blame(module);
                }
                caller
            }
        }
    }

    /// A caller is in mapped code, and further up the stack. A signal handler may have a stack of its own.
    fn is_plausible(&self, frame: &Caller, caller: &Caller) -> bool {
        let [below, above] = [frame, caller].map(|frame| frame.state.get(self.architecture.stack_pointer()));
        let may_have_no_frame = frame.role == AddressRole::Executing;
        let rises = below
            .zip(above)
            .is_none_or(|(below, above)| above > below || (above == below && may_have_no_frame));
        let is_call = caller.role == AddressRole::Return;
        let address = self.return_address(&caller.state);
        (rises || !is_call) && self.place(address).or(self.place(address.wrapping_sub(1))).is_some()
    }

    /// The module's bytes from an address on. Empty where there is no file.
    fn code(&mut self, address: u64) -> &[u8] {
        let place = self.place(address);
        place.and_then(|(module, offset)| Some(self.modules.tables(module)?.code(offset))).unwrap_or_default()
    }

    /// In code with no CFI, the running function may not have made its frame yet, or may never. Following the
    /// frame pointer would then skip its caller.
    fn without_frame(&mut self, address: u64, frame: &Caller) -> Option<Caller> {
        /// Enough for a system-call wrapper or a small leaf.
        const NEAR: u64 = 256;
        if frame.role != AddressRole::Executing || self.architecture == Architecture::Riscv64 {
            return None;
        }
        let (depth, is_certain) = match (self.architecture, self.code(address)) {
            // `push %rbp; mov %rsp, %rbp`, and `ret`.
            (
                Architecture::X86_64,
                [0x55, 0x48, 0x89, 0xe5, ..] | [0xf3, 0x0f, 0x1e, 0xfa, ..] | [0xc3, ..],
            ) => (0, true),
            (Architecture::X86_64, [0x48, 0x89, 0xe5, ..]) => (8, true),
            _ => (0, false),
        };
        let mut state = Rule::frameless(self.architecture, depth)
            .apply(self.architecture, &frame.state, self.stack)
            .ok()?;
        let return_address = self.return_address(&state);
        if self.architecture == Architecture::Arm64 {
            let recorded =
                self.stack.read(frame.state.get(self.architecture.frame_pointer())?.wrapping_add(8));
            if recorded.ok() == frame.state.get(ARM64_LINK_REGISTER) {
                return None;
            }
            state.set(self.architecture.stack_pointer(), None);
        }
        // A link register that points into this same stretch of code is left from a call that has returned.
        let called_here = self.direct_callee(return_address).is_some_and(|callee| {
            address.wrapping_sub(callee) < NEAR
                && !(callee..=address).contains(&return_address.wrapping_sub(1))
        });
        let caller = Caller { state, role: AddressRole::Return };
        ((is_certain || called_here)
            && self.is_plausible(frame, &caller)
            && self.may_follow_call(return_address))
        .then_some(caller)
    }

    fn by_frame_pointer(&mut self, frame: &Caller) -> Result<Caller, Completeness> {
        /// Farther than this from the copy, a register is no frame pointer.
        const LARGEST_FRAME: u64 = 1 << 20;
        let architecture = self.architecture;
        let pointer = frame.state.get(architecture.frame_pointer()).ok_or(Broken)?;
        // The record is the caller's frame pointer and the return address. RISC-V points past it.
        let record = pointer.wrapping_sub(if architecture == Architecture::Riscv64 { 16 } else { 0 });
        let floor = frame.state.get(architecture.stack_pointer()).unwrap_or(self.stack.start);
        if record % 8 != 0 || record.wrapping_sub(floor) > self.stack.bytes.len() as u64 + LARGEST_FRAME {
            return Err(Broken);
        }
        let ran_out = if self.in_chain { TooDeep } else { Broken };
        let [next, return_address] =
            [0, 8].map(|at| self.stack.read(record.wrapping_add(at)).map_err(|_| ran_out));
        let (next, return_address) = (next?, return_address?);
        let mut state = State::unknown();
        state.set(
            architecture.frame_pointer(),
            Some(next).filter(|&next| next == 0 || next > pointer || architecture == Architecture::X86_64),
        );
        state.set(architecture.program_counter(), Some(return_address));
        // On arm64 the record may be anywhere in its frame.
        state.set(
            architecture.stack_pointer(),
            (architecture != Architecture::Arm64).then(|| record.wrapping_add(16)),
        );
        let caller = Caller { state, role: AddressRole::Return };
        self.in_chain =
            self.is_plausible(frame, &caller) && self.may_follow_call(self.return_address(&caller.state));
        self.in_chain.then_some(caller).ok_or(Broken)
    }

    /// The target of a direct call that ends at this address.
    fn direct_callee(&mut self, return_address: u64) -> Option<u64> {
        if self.architecture == Architecture::X86_64 {
            let [0xe8, distance @ ..] = *self.code(return_address.wrapping_sub(5)).first_chunk::<5>()? else {
                return None;
            };
            return Some(return_address.wrapping_add_signed(i32::from_le_bytes(distance).into()));
        }
        let call = return_address.wrapping_sub(4);
        let word = u32::from_le_bytes(*self.code(call).first_chunk()?);
        (word >> 26 == 0b10_0101).then(|| call.wrapping_add_signed(((word << 6) as i32 >> 4).into()))
    }

    /// False where the code is at hand, and shows a mere pointer to a function or stale data.
    fn may_follow_call(&mut self, address: u64) -> bool {
        /// `mov $15, %rax; syscall`.
        const X86_64_SIGRETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
        let here = self.code(address);
        if here.is_empty() || here.starts_with(&X86_64_SIGRETURN) || here.starts_with(&ARM64_SIGRETURN) {
            return true;
        }
        if self.direct_callee(address).is_some() {
            return true;
        }
        if self.architecture == Architecture::X86_64 {
            // `ff /2`, with up to five more bytes of operand.
            return [2, 3, 4, 6, 7].into_iter().any(|length| {
                matches!(self.code(address.wrapping_sub(length)), [0xff, mode, ..] if mode >> 3 & 7 == 2)
            });
        }
        // `blr`, and its authenticating forms.
        let word = self.code(address.wrapping_sub(4)).first_chunk().map(|word| u32::from_le_bytes(*word));
        word.is_some_and(|word| word & 0xfeff_f000 == 0xd63f_0000)
    }
}
