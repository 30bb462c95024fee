//! The three forms of a stack: named frames (from Xcode 14.3), bare addresses, and kperf's own record.

use std::rc::Rc;

use super::cells::{Cell, first};
use super::xml::Element;
use crate::apple::frames::{function_name, hexadecimal, image};
use crate::module::{AddressRole, Module, RelativeAddress, Symbol, VirtualAddress};
use crate::record::{DescribedFrame, StackEntry};

pub(super) struct Binary {
    module: Module,
    load_address: Option<u64>,
    is_arm64: bool,
}

impl Binary {
    pub(super) fn new(element: &Element) -> Option<Self> {
        let path = element.attribute("path").filter(|path| !path.is_empty());
        Some(Self {
            module: image(&path.or_else(|| element.attribute("name"))?, element.attribute("UUID").as_deref()),
            load_address: element.attribute("load-addr").and_then(|address| hexadecimal(&address)),
            is_arm64: element.attribute("arch").is_some_and(|arch| arch.starts_with("arm64")),
        })
    }
}

pub(super) struct Frame {
    function: Option<String>,
    address: Option<u64>,
    binary: Option<Rc<Binary>>,
    line: Option<u32>,
    file: Option<Rc<str>>,
    is_inlined: bool,
}

impl Frame {
    pub(super) fn new(element: &Element, children: &[Cell]) -> Self {
        let name = element.attribute("name").unwrap_or_default();
        let (line, file) =
            first!(children, Cell::Source(line, file) => (*line, file.clone())).unwrap_or_default();
        Self {
            function: function_name(&name),
            address: hexadecimal(&element.attribute("addr").unwrap_or(name)),
            binary: first!(children, Cell::Binary(binary) => binary.clone()),
            line,
            file,
            is_inlined: element.attribute("inlined").is_some_and(|inlined| inlined == "true"),
        }
    }

    /// Recursion repeats an address too, but under the same name.
    fn is_inlined_in(&self, caller: &Self) -> bool {
        self.is_inlined || (self.address == caller.address && self.function != caller.function)
    }

    /// Where xctrace has unfolded inlined calls, the address is left out, or each of them would be unfolded again.
    fn entry(&self, role: AddressRole, shares_address: bool) -> StackEntry {
        let binary = self.binary.as_deref();
        // xctrace adds 1 to the running instruction's address, to look it up like a return address.
        let address = self.address.map(|address| match role {
            AddressRole::Executing if binary.is_some_and(|binary| binary.is_arm64) => address & !3,
            AddressRole::Executing => address.saturating_sub(1),
            AddressRole::Return => address,
        });
        let origin = binary.map_or(Some(0), |binary| binary.load_address);
        let relative = address.zip(origin).and_then(|(address, origin)| address.checked_sub(origin));
        match (address, &self.function) {
            (Some(address), None) if binary.is_none() || relative.is_none() => bare(address, role),
            _ => StackEntry::Described(Box::new(DescribedFrame {
                module: binary.map(|binary| binary.module.clone()),
                address: relative
                    .filter(|_| !shares_address || self.function.is_none())
                    .map(|relative| (RelativeAddress(relative), role)),
                symbol: self.function.clone().map(|function| Symbol {
                    function,
                    file: self.file.as_deref().map(String::from),
                    line: self.line,
                }),
            })),
        }
    }
}

pub(super) enum Backtrace {
    Frames(Vec<Rc<Frame>>),
    Addresses {
        running: u64,
        function: Option<String>,
        /// Runs of addresses, which may begin with the running one again and end with 0.
        fragments: Vec<Rc<[u64]>>,
    },
}

impl Backtrace {
    pub(super) fn new(element: &Element, children: &[Cell]) -> Self {
        let fragment = |cell: &Cell| if let Cell::Addresses(run) = cell { Some(run.clone()) } else { None };
        let fragments: Vec<_> = children.iter().filter_map(fragment).filter(|run| !run.is_empty()).collect();
        if let Some(running) = first!(children, Cell::ProgramCounter(address) => *address) {
            return Self::Addresses { running, function: None, fragments };
        }
        if let Some(innermost) = fragments.first().map(|run| run[0]) {
            let label = element.attribute("fmt").filter(|_| element.name() != "kperf-bt").unwrap_or_default();
            return Self::Addresses {
                // Xcode 14 adds 1 and Xcode 12 does not. With no binary to tell, arm64's alignment does.
                running: innermost - u64::from(innermost % 4 == 1),
                function: function_name(label.split(" ← ").next().unwrap_or_default()),
                fragments,
            };
        }
        // Past a frame that is lost, callers would be joined to the wrong callee.
        let intact = children.iter().take_while(|cell| !matches!(cell, Cell::Damaged));
        let frame = |cell: &Cell| if let Cell::Frame(frame) = cell { Some(frame.clone()) } else { None };
        Self::Frames(intact.filter_map(frame).collect())
    }

    /// Innermost first.
    pub(super) fn entries(&self) -> Box<dyn Iterator<Item = StackEntry> + '_> {
        match self {
            Self::Frames(frames) => Box::new(frames.iter().enumerate().map(|(depth, frame)| {
                let callee = depth.checked_sub(1).map(|depth| &frames[depth]);
                let shares_address = callee.is_some_and(|callee| callee.is_inlined_in(frame))
                    || frames.get(depth + 1).is_some_and(|caller| frame.is_inlined_in(caller));
                frame.entry(
                    if depth == 0 { AddressRole::Executing } else { AddressRole::Return },
                    shares_address,
                )
            })),
            Self::Addresses { running, function, fragments } => {
                let innermost = match function.clone() {
                    None => bare(*running, AddressRole::Executing),
                    Some(function) => StackEntry::Described(Box::new(DescribedFrame {
                        module: None,
                        address: Some((RelativeAddress(*running), AddressRole::Executing)),
                        symbol: Some(Symbol { function, ..Symbol::default() }),
                    })),
                };
                let mut callers = fragments.iter().flat_map(|run| run.iter().copied()).peekable();
                callers.next_if(|first| first.wrapping_sub(*running) <= 1);
                let callers = callers.take_while(|address| *address != 0);
                Box::new(
                    [innermost].into_iter().chain(callers.map(|address| bare(address, AddressRole::Return))),
                )
            }
        }
    }
}

fn bare(address: u64, role: AddressRole) -> StackEntry {
    match address >> 63 {
        0 => StackEntry::User(VirtualAddress(address), role),
        _ => StackEntry::Kernel(VirtualAddress(address), role),
    }
}
