//! Event Tracing for Windows: controlling a logger, and consuming its records.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::thread::JoinHandle;

use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, LUID, SetLastError};
use windows_sys::Win32::Security::{
    AdjustTokenPrivileges, LUID_AND_ATTRIBUTES, LookupPrivilegeValueW, SE_PRIVILEGE_ENABLED,
    SE_SYSTEM_PROFILE_NAME, TOKEN_ADJUST_PRIVILEGES, TOKEN_PRIVILEGES, TOKEN_QUERY,
};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Diagnostics::Etw::*;
use windows_sys::Win32::System::Threading::{CreateEventW, GetCurrentProcess, OpenProcessToken};
use windows_sys::core::{BOOL, GUID};

use super::handle::{bytes_of, export, from_io, last_error, no_error, owned, sized_buffer, succeeded, wide};
use super::layout::guid_number;
use crate::windows::{
    Control, LoggerHandle, LoggerSettings, LoggerState, Outcome, Record, RecordSink, SourceId, Timestamp,
    Win32Error,
};

const NO_LOGGER: CONTROLTRACE_HANDLE = CONTROLTRACE_HANDLE { Value: 0 };
/// The longest logger name and file name, with the NUL.
const NAME_UNITS: usize = 1025;

pub(super) fn set_profile_privilege(enabled: bool) -> Outcome<bool> {
    let (mut token, mut privilege) = (null_mut(), LUID::default());
    // SAFETY: the pointers are to live variables, and the token's handle is new.
    let token = unsafe {
        succeeded(LookupPrivilegeValueW(null(), SE_SYSTEM_PROFILE_NAME, &mut privilege))?;
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES | TOKEN_QUERY, &mut token))?;
        owned(token)?
    };
    let entry =
        LUID_AND_ATTRIBUTES { Luid: privilege, Attributes: if enabled { SE_PRIVILEGE_ENABLED } else { 0 } };
    let wanted = TOKEN_PRIVILEGES { PrivilegeCount: 1, Privileges: [entry] };
    let (mut previous, mut length, room) = (TOKEN_PRIVILEGES::default(), 0, bytes_of::<TOKEN_PRIVILEGES>());
    // SAFETY: the handle is open, and `previous` has room for the one privilege that can change.
    succeeded(unsafe {
        SetLastError(0);
        AdjustTokenPrivileges(token.as_raw_handle(), 0, &wanted, room, &mut previous, &mut length)
    })?;
    // The call succeeds even for a privilege that the token lacks, and says so only here.
    no_error(last_error().0)?;
    // The previous state lists only what changed.
    Ok(match previous.PrivilegeCount {
        0 => enabled,
        _ => previous.Privileges[0].Attributes & SE_PRIVILEGE_ENABLED != 0,
    })
}

pub(super) fn claim(name: &str) -> Outcome<OwnedHandle> {
    let name = wide(&format!(r"Global\{name}"));
    // SAFETY: the name ends in a NUL, and the handle is new.
    let event = unsafe {
        SetLastError(0);
        owned(CreateEventW(null(), 0, 0, name.as_ptr()))
    }?;
    if last_error() == Win32Error::ALREADY_EXISTS { Err(Win32Error::ALREADY_EXISTS) } else { Ok(event) }
}

pub(super) fn query_function() -> Outcome<TraceQueryInformation> {
    // SAFETY: `windows-sys` names the function's pointer type after the function.
    unsafe { export("advapi32.dll", c"TraceQueryInformation") }
}

pub(super) fn profile_sources() -> Outcome<Vec<u8>> {
    let query = query_function()?;
    sized_buffer(|start, length| {
        // SAFETY: `length` is the size of the buffer.
        no_error(unsafe { query(NO_LOGGER, TraceProfileSourceListInfo, start.cast(), *length, length) })
    })
}

pub(super) fn most_counters() -> Outcome<u32> {
    let (query, mut most, mut length) = (query_function()?, 0_u32, 0);
    let start = (&raw mut most).cast();
    // SAFETY: the class fills one `ULONG`.
    no_error(unsafe { query(NO_LOGGER, TraceMaxPmcCounterQuery, start, bytes_of::<u32>(), &mut length) })?;
    Ok(most)
}

/// The properties with the room for names that must follow them. Each call overwrites the block, so
/// each gets a new one.
#[repr(C)]
pub(super) struct PropertiesBlock {
    pub(super) properties: EVENT_TRACE_PROPERTIES,
    pub(super) logger_name: [u16; NAME_UNITS],
    pub(super) file_name: [u16; NAME_UNITS],
}

impl PropertiesBlock {
    fn new() -> Self {
        let mut properties = EVENT_TRACE_PROPERTIES::default();
        properties.Wnode.BufferSize = bytes_of::<Self>();
        properties.Wnode.Flags = WNODE_FLAG_TRACED_GUID;
        properties.LoggerNameOffset = std::mem::offset_of!(Self, logger_name) as u32;
        Self { properties, logger_name: [0; _], file_name: [0; _] }
    }
}

/// The loggers that this process has started and not stopped.
fn running() -> MutexGuard<'static, Vec<String>> {
    static RUNNING: Mutex<Vec<String>> = Mutex::new(Vec::new());
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ctrl-C ends a process without running destructors. Handlers run latest first, so a program that
/// installs its own afterwards, and carries on, keeps its loggers.
unsafe extern "system" fn stop_loggers(_event: u32) -> BOOL {
    for name in running().drain(..) {
        let _ = send_control(&name, EVENT_TRACE_CONTROL_STOP);
    }
    #[cfg(feature = "sampling")]
    super::sampling::restore_intervals();
    0
}

pub(super) fn watch_for_interrupt() {
    static HANDLER: Once = Once::new();
    // SAFETY: the handler has the required type, and lives as long as the program.
    HANDLER.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(stop_loggers), 1) });
}

pub(super) fn start_logger(name: &str, settings: &LoggerSettings) -> Outcome<LoggerHandle> {
    watch_for_interrupt();
    let mut block = PropertiesBlock::new();
    let properties = &mut block.properties;
    properties.Wnode.ClientContext = settings.clock;
    properties.LogFileMode = settings.mode;
    properties.EnableFlags = settings.enable_flags;
    properties.BufferSize = settings.buffer_kibibytes;
    properties.MinimumBuffers = settings.fewest_buffers;
    properties.MaximumBuffers = settings.most_buffers;
    properties.FlushTimer = settings.flush_seconds;
    let (mut handle, mut running) = (NO_LOGGER, running());
    // SAFETY: the name ends in a NUL, and the pointer covers the whole block, which states its size.
    no_error(unsafe { StartTraceW(&mut handle, wide(name).as_ptr(), (&raw mut block).cast()) })?;
    running.push(name.to_owned());
    Ok(LoggerHandle(handle.Value))
}

fn send_control(name: &str, code: EVENT_TRACE_CONTROL) -> Outcome<EVENT_TRACE_PROPERTIES> {
    let mut block = PropertiesBlock::new();
    block.properties.LogFileNameOffset = std::mem::offset_of!(PropertiesBlock, file_name) as u32;
    // SAFETY: the name ends in a NUL, and the pointer covers the whole block, which states its size.
    match unsafe { ControlTraceW(NO_LOGGER, wide(name).as_ptr(), (&raw mut block).cast(), code) } {
        // The logger has stopped all the same.
        ERROR_MORE_DATA if code == EVENT_TRACE_CONTROL_STOP => Ok(block.properties),
        result => no_error(result).map(|()| block.properties),
    }
}

pub(super) fn control_logger(name: &str, control: Control) -> Outcome<LoggerState> {
    let properties = match control {
        Control::Query => send_control(name, EVENT_TRACE_CONTROL_QUERY),
        Control::Flush => send_control(name, EVENT_TRACE_CONTROL_FLUSH),
        Control::Stop => {
            let mut running = running();
            running.retain(|other| other != name);
            send_control(name, EVENT_TRACE_CONTROL_STOP)
        }
    }?;
    Ok(LoggerState {
        buffers: properties.NumberOfBuffers,
        events_lost: properties.EventsLost,
        log_buffers_lost: properties.LogBuffersLost,
        real_time_buffers_lost: properties.RealTimeBuffersLost,
    })
}

pub(super) fn set_list<T>(logger: LoggerHandle, class: TRACE_QUERY_INFO_CLASS, list: &[T]) -> Outcome<()> {
    let handle = CONTROLTRACE_HANDLE { Value: logger.0 };
    // SAFETY: the length is that of the list, which is only read.
    no_error(unsafe { TraceSetInformation(handle, class, list.as_ptr().cast(), size_of_val(list) as u32) })
}

pub(super) fn set_counters(logger: LoggerHandle, sources: &[SourceId]) -> Outcome<()> {
    set_list(logger, TracePmcCounterListInfo, sources)
}

pub(super) fn attach_counters(logger: LoggerHandle, provider: u128, opcode: u8) -> Outcome<()> {
    set_list(logger, TracePmcEventListInfo, &[classic_event((provider, opcode))])
}

pub(super) fn attach_stacks(logger: LoggerHandle, events: &[(u128, u8)]) -> Outcome<()> {
    set_list(logger, TraceStackTracingInfo, &events.iter().copied().map(classic_event).collect::<Vec<_>>())
}

pub(super) fn set_branch_exclusions(logger: LoggerHandle, filter: u32) -> Outcome<()> {
    set_list(logger, TraceLbrConfigurationInfo, &[filter])
}

pub(super) fn attach_branches(logger: LoggerHandle, hooks: &[u32]) -> Outcome<()> {
    set_list(logger, TraceLbrEventListInfo, hooks)
}

fn classic_event((provider, opcode): (u128, u8)) -> CLASSIC_EVENT_ID {
    CLASSIC_EVENT_ID { EventGuid: GUID::from_u128(provider), Type: opcode, Reserved: [0; 7] }
}

pub(crate) struct Consumer {
    trace: PROCESSTRACE_HANDLE,
    thread: Option<JoinHandle<()>>,
    /// What each record's `UserContext` points to, until the thread has been joined.
    _context: Arc<Arc<dyn RecordSink>>,
    /// `OpenTraceW` is not documented to copy it.
    _name: Vec<u16>,
}

pub(super) fn consume(name: &str, sink: Arc<dyn RecordSink>) -> Outcome<Consumer> {
    let (mut name, context) = (wide(name), Arc::new(Arc::clone(&sink)));
    let mut source = EVENT_TRACE_LOGFILEW {
        LoggerName: name.as_mut_ptr(),
        Context: Arc::as_ptr(&context).cast_mut().cast(),
        ..Default::default()
    };
    source.Anonymous1.ProcessTraceMode =
        PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD | PROCESS_TRACE_MODE_RAW_TIMESTAMP;
    source.Anonymous2.EventRecordCallback = Some(deliver);
    // SAFETY: the name ends in a NUL, and the callback and its context outlive the trace.
    let trace = unsafe { OpenTraceW(&mut source) };
    // `INVALID_PROCESSTRACE_HANDLE` is a pointer of all ones, widened with or without its sign.
    if trace.Value == u64::MAX || trace.Value == usize::MAX as u64 {
        return Err(last_error());
    }
    let mut consumer = Consumer { trace, thread: None, _context: context, _name: name };
    let (started, has_started) = mpsc::channel();
    let thread = std::thread::Builder::new().name("cyclometer-etw".to_owned()).spawn(move || {
        sink.begin(super::process::own_thread());
        let _ = started.send(());
        // SAFETY: the pointer is to one handle. A failure shows as records that never come.
        unsafe { ProcessTrace(&trace, 1, null(), null()) };
        sink.end();
    });
    consumer.thread = Some(thread.map_err(from_io)?);
    let _ = has_started.recv();
    Ok(consumer)
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // SAFETY: the handle is open. Closing it makes `ProcessTrace` return.
        unsafe { CloseTrace(self.trace) };
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// # Safety
/// Unless it is null, `start` must point to `count` values that outlive `'a`.
unsafe fn slice<'a, T>(start: *const T, count: u16) -> &'a [T] {
    if start.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start, count.into()) }
}

pub(super) unsafe extern "system" fn deliver(record: *mut EVENT_RECORD) {
    // SAFETY: ETW passes a record whose pointers and lengths hold until this returns, with the context
    // that `consume` gave it. Both views of the processor's union are plain integers.
    let (sink, record) = unsafe {
        let record = &*record;
        let items = slice(record.ExtendedData, record.ExtendedDataCount);
        let counters =
            items.iter().find(|item| u32::from(item.ExtType) == EVENT_HEADER_EXT_TYPE_PMC_COUNTERS);
        let plain = Record {
            provider: guid_number(record.EventHeader.ProviderId),
            opcode: record.EventHeader.EventDescriptor.Opcode,
            version: record.EventHeader.EventDescriptor.Version,
            flags: record.EventHeader.Flags,
            processor: record.BufferContext.Anonymous.ProcessorIndex,
            time: Timestamp(record.EventHeader.TimeStamp as u64),
            payload: slice(record.UserData.cast(), record.UserDataLength),
            counters: counters.map_or(&[], |item| slice(item.DataPtr as usize as *const u8, item.DataSize)),
        };
        (&*record.UserContext.cast::<Arc<dyn RecordSink>>(), plain)
    };
    sink.take(&record);
}
