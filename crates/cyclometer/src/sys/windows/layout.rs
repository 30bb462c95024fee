//! Compile-time checks: of the numbers that the portable decoders repeat, against `windows-sys`; and of
//! the structures that cross the edge, against the Windows SDK's sizes and offsets.

use std::mem::offset_of;

use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Diagnostics::Etw::*;
use windows_sys::Win32::System::Performance::HardwareCounterProfiling::PERFORMANCE_DATA;
use windows_sys::Win32::System::SystemInformation::{
    GROUP_AFFINITY, PROCESSOR_RELATIONSHIP, SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX,
};
use windows_sys::Win32::System::Threading::THREAD_PRIORITY_TIME_CRITICAL;
use windows_sys::core::GUID;

use super::tracing::PropertiesBlock;
use crate::windows::abi::{self, core_record, enable, header_flag, mode, opcode, source_record};
use crate::windows::{Priority, SourceId, Win32Error};

/// The inverse of `GUID::from_u128`.
pub(super) const fn guid_number(guid: GUID) -> u128 {
    (guid.data1 as u128) << 96
        | (guid.data2 as u128) << 80
        | (guid.data3 as u128) << 64
        | u64::from_be_bytes(guid.data4) as u128
}

macro_rules! equal {
    ($($ours:expr => $theirs:expr,)+) => {
        $(const _: () = assert!($ours == $theirs);)+
    };
}

equal! {
    abi::PROCESS_PROVIDER => guid_number(ProcessGuid),
    abi::THREAD_PROVIDER => guid_number(ThreadGuid),
    abi::PERF_INFO_PROVIDER => guid_number(PerfInfoGuid),
    opcode::START as u32 => EVENT_TRACE_TYPE_START,
    opcode::RUNDOWN as u32 => EVENT_TRACE_TYPE_DC_START,
    header_flag::POINTERS_OF_32_BITS as u32 => EVENT_HEADER_FLAG_32_BIT_HEADER,
    header_flag::PROCESSOR_INDEX as u32 => EVENT_HEADER_FLAG_PROCESSOR_INDEX,
    mode::REAL_TIME => EVENT_TRACE_REAL_TIME_MODE,
    mode::SYSTEM_LOGGER => EVENT_TRACE_SYSTEM_LOGGER_MODE,
    enable::PROCESSES => EVENT_TRACE_FLAG_PROCESS,
    enable::THREADS => EVENT_TRACE_FLAG_THREAD,
    enable::SWITCHES => EVENT_TRACE_FLAG_CSWITCH,
    enable::TIMER_SAMPLES => EVENT_TRACE_FLAG_PROFILE,
    enable::NO_SYSTEM_CONFIGURATION => EVENT_TRACE_FLAG_NO_SYSCONFIG,
    Priority::TIME_CRITICAL.0 => THREAD_PRIORITY_TIME_CRITICAL,

    Win32Error::ACCESS_DENIED.0 => ERROR_ACCESS_DENIED,
    Win32Error::NOT_SUPPORTED.0 => ERROR_NOT_SUPPORTED,
    Win32Error::INVALID_PARAMETER.0 => ERROR_INVALID_PARAMETER,
    Win32Error::CALL_NOT_IMPLEMENTED.0 => ERROR_CALL_NOT_IMPLEMENTED,
    Win32Error::PROC_NOT_FOUND.0 => ERROR_PROC_NOT_FOUND,
    Win32Error::BUSY.0 => ERROR_BUSY,
    Win32Error::ALREADY_EXISTS.0 => ERROR_ALREADY_EXISTS,
    Win32Error::NOT_ALL_ASSIGNED.0 => ERROR_NOT_ALL_ASSIGNED,
    Win32Error::PRIVILEGE_NOT_HELD.0 => ERROR_PRIVILEGE_NOT_HELD,
    Win32Error::NO_SYSTEM_RESOURCES.0 => ERROR_NO_SYSTEM_RESOURCES,
    Win32Error::WMI_INSTANCE_NOT_FOUND.0 => ERROR_WMI_INSTANCE_NOT_FOUND,
    Win32Error::WMI_ALREADY_ENABLED.0 => ERROR_WMI_ALREADY_ENABLED,
}

#[cfg(feature = "sampling")]
equal! {
    abi::sampling::IMAGE_PROVIDER => guid_number(ImageLoadGuid),
    abi::sampling::END as u32 => EVENT_TRACE_TYPE_END,
    abi::sampling::LOAD as u32 => EVENT_TRACE_TYPE_LOAD,
    abi::sampling::ENABLE_IMAGES => EVENT_TRACE_FLAG_IMAGE_LOAD,
    size_of::<TRACE_PROFILE_INTERVAL>() => 8,
}

const CORE: usize = offset_of!(SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX, Anonymous);

// Buffers that are decoded as bytes.
equal! {
    source_record::NEXT => offset_of!(PROFILE_SOURCE_INFO, NextEntryOffset),
    source_record::SOURCE => offset_of!(PROFILE_SOURCE_INFO, Source),
    source_record::SHORTEST_INTERVAL => offset_of!(PROFILE_SOURCE_INFO, MinInterval),
    source_record::LONGEST_INTERVAL => offset_of!(PROFILE_SOURCE_INFO, MaxInterval),
    source_record::NAME => offset_of!(PROFILE_SOURCE_INFO, Description),
    core_record::SIZE => offset_of!(SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX, Size),
    core_record::EFFICIENCY_CLASS => CORE + offset_of!(PROCESSOR_RELATIONSHIP, EfficiencyClass),
    core_record::GROUP_COUNT => CORE + offset_of!(PROCESSOR_RELATIONSHIP, GroupCount),
    core_record::AFFINITIES => CORE + offset_of!(PROCESSOR_RELATIONSHIP, GroupMask),
    core_record::AFFINITY_GROUP => offset_of!(GROUP_AFFINITY, Group),
    core_record::AFFINITY_SIZE => size_of::<GROUP_AFFINITY>(),
    offset_of!(GROUP_AFFINITY, Mask) => 0,
}

// Structures that are declared here.
equal! {
    size_of::<SourceId>() => 4,
    offset_of!(PropertiesBlock, properties) => 0,
    offset_of!(PropertiesBlock, logger_name) => 120,
    offset_of!(PropertiesBlock, file_name) => 120 + 2050,
    size_of::<PropertiesBlock>() => 4224,
}

// Structures of `windows-sys`.
equal! {
    size_of::<EVENT_TRACE_PROPERTIES>() => 120,
    offset_of!(EVENT_TRACE_PROPERTIES, Wnode.ClientContext) => 40,
    offset_of!(EVENT_TRACE_PROPERTIES, LogFileMode) => 64,
    offset_of!(EVENT_TRACE_PROPERTIES, EnableFlags) => 72,
    offset_of!(EVENT_TRACE_PROPERTIES, EventsLost) => 88,
    offset_of!(EVENT_TRACE_PROPERTIES, RealTimeBuffersLost) => 100,
    size_of::<CLASSIC_EVENT_ID>() => 24,
    offset_of!(EVENT_RECORD, EventHeader.Flags) => 4,
    offset_of!(EVENT_RECORD, EventHeader.TimeStamp) => 16,
    offset_of!(EVENT_RECORD, EventHeader.ProviderId) => 24,
    offset_of!(EVENT_RECORD, EventHeader.EventDescriptor.Version) => 42,
    offset_of!(EVENT_RECORD, EventHeader.EventDescriptor.Opcode) => 45,
    offset_of!(EVENT_RECORD, BufferContext) => 80,
    offset_of!(EVENT_RECORD, ExtendedDataCount) => 84,
    offset_of!(EVENT_RECORD, UserDataLength) => 86,
    offset_of!(EVENT_RECORD, ExtendedData) => 88,
    offset_of!(EVENT_RECORD, UserData) => 88 + size_of::<usize>(),
    offset_of!(EVENT_RECORD, UserContext) => 88 + 2 * size_of::<usize>(),
    size_of::<EVENT_HEADER_EXTENDED_DATA_ITEM>() => 16,
    offset_of!(EVENT_HEADER_EXTENDED_DATA_ITEM, ExtType) => 2,
    offset_of!(EVENT_HEADER_EXTENDED_DATA_ITEM, DataSize) => 6,
    offset_of!(EVENT_HEADER_EXTENDED_DATA_ITEM, DataPtr) => 8,
    size_of::<PERFORMANCE_DATA>() => 288,
    offset_of!(PERFORMANCE_DATA, ContextSwitchCount) => 4,
}
