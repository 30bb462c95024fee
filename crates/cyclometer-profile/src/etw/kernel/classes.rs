//! The names and layouts of the Windows kernel's events, from its MOF classes and `ntwmi.h`.
//!
//! A layout is a list of `Name:type`. The types are `u`, `i` and `x` (hexadecimal) with a size in bytes, `p` for
//! a pointer, `n` for a number of that size, `a` and `w` for narrow and wide text, `ip4`, `ip6`, `port`, and
//! `sid`. A field with no name is skipped.

/// The events of one provider.
pub(super) struct Group {
    /// In an event's header.
    pub(super) number: u8,
    pub(super) name: &'static str,
    pub(super) classes: &'static [Class],
}

/// Events that share their fields.
pub(super) struct Class {
    /// By opcode.
    pub(super) names: &'static [(u8, &'static str)],
    /// Each with the first version that has it, the newest first.
    pub(super) layouts: &'static [(u8, &'static str)],
}

const fn class(names: &'static [(u8, &'static str)], layouts: &'static [(u8, &'static str)]) -> Class {
    Class { names, layouts }
}

const IP4: &[(u8, &str)] = &[(2, "ProcessId:u4 size:u4 daddr:ip4 saddr:ip4 dport:port sport:port")];
const IP6: &[(u8, &str)] = &[(2, "ProcessId:u4 size:u4 daddr:ip6 saddr:ip6 dport:port sport:port")];

#[rustfmt::skip]
pub(super) const GROUPS: &[Group] = &[
    Group { number: 0x00, name: "EventTrace", classes: &[
        class(&[(0, "Header"), (5, "Extension"), (8, "RundownComplete"), (32, "EndExtension")], &[(0, "")]),
    ] },
    Group { number: 0x01, name: "DiskIO", classes: &[
        class(&[(10, "Read"), (11, "Write")], &[
            (3, "DiskNumber:u4 IrpFlags:x4 TransferSize:u4 :u4 ByteOffset:u8 FileKey:p Irp:p ResponseTicks:u8 \
                 ThreadId:u4"),
            (2, "DiskNumber:u4 IrpFlags:x4 TransferSize:u4 :u4 ByteOffset:u8 FileKey:p Irp:p ResponseTicks:u8"),
        ]),
        class(&[(12, "ReadInit"), (13, "WriteInit"), (15, "FlushInit")], &[(3, "Irp:p ThreadId:u4"), (2, "Irp:p")]),
        class(&[(14, "FlushBuffers")], &[(2, "DiskNumber:u4 IrpFlags:x4 ResponseTicks:u8 Irp:p")]),
    ] },
    Group { number: 0x02, name: "Memory", classes: &[
        class(&[
            (10, "TransitionFault"), (11, "DemandZeroFault"), (12, "CopyOnWrite"), (13, "GuardPageFault"),
            (14, "HardPageFault"), (15, "AccessViolation"),
        ], &[(2, "VirtualAddress:p ProgramCounter:p")]),
        class(&[(32, "HardFault")], &[
            (2, "InitialTicks:u8 ReadOffset:u8 VirtualAddress:p FileKey:p ThreadId:u4 ByteCount:u4"),
        ]),
        class(&[(98, "VirtualAlloc"), (99, "VirtualFree")], &[(2, "BaseAddress:p RegionSize:n ProcessId:u4 Flags:x4")]),
    ] },
    Group { number: 0x03, name: "Process", classes: &[
        class(&[(1, "Start"), (2, "Stop"), (3, "DCStart"), (4, "DCStop"), (39, "Defunct")], &[
            (4, ":p ProcessId:u4 ParentId:u4 SessionId:i4 ExitStatus:i4 :p :u4 :sid ImageFileName:a CommandLine:w"),
            (3, ":p ProcessId:u4 ParentId:u4 SessionId:i4 ExitStatus:i4 :p :sid ImageFileName:a CommandLine:w"),
            (2, ":p ProcessId:u4 ParentId:u4 SessionId:i4 ExitStatus:i4 :sid ImageFileName:a CommandLine:w"),
        ]),
        class(&[(11, "Terminate")], &[(2, "ProcessId:u4")]),
        class(&[(32, "PerfCtr"), (33, "PerfCtrRundown")], &[
            (2, "ProcessId:u4 PageFaultCount:u4 HandleCount:u4 :u4 PeakVirtualSize:n PeakWorkingSetSize:n \
                 PeakPagefileUsage:n"),
        ]),
    ] },
    Group { number: 0x04, name: "FileIO", classes: &[
        class(&[(0, "Name"), (32, "FileCreate"), (35, "FileDelete"), (36, "FileRundown")], &[
            (2, "FileKey:p FileName:w"),
        ]),
        class(&[(64, "Create")], &[
            (3, "Irp:p FileObject:p ThreadId:u4 CreateOptions:x4 FileAttributes:x4 ShareAccess:x4 OpenPath:w"),
        ]),
        class(&[(65, "Cleanup"), (66, "Close"), (73, "Flush")], &[(3, "Irp:p FileObject:p FileKey:p ThreadId:u4")]),
        class(&[(67, "Read"), (68, "Write")], &[
            (3, "Offset:u8 Irp:p FileObject:p FileKey:p ThreadId:u4 IoSize:u4 IoFlags:x4"),
        ]),
        class(&[(69, "SetInfo"), (70, "Delete"), (71, "Rename"), (74, "QueryInfo"), (75, "FSControl")], &[
            (3, "Irp:p FileObject:p FileKey:p ExtraInfo:p ThreadId:u4 InfoClass:u4"),
        ]),
        class(&[(72, "DirEnum"), (77, "DirNotify")], &[
            (3, "Irp:p FileObject:p FileKey:p ThreadId:u4 Length:u4 InfoClass:u4 FileIndex:u4 FileName:w"),
        ]),
        class(&[(76, "OperationEnd")], &[(2, "Irp:p ExtraInfo:p NtStatus:x4")]),
    ] },
    Group { number: 0x05, name: "Thread", classes: &[
        class(&[(1, "Start"), (2, "Stop"), (3, "DCStart"), (4, "DCStop")], &[
            (2, "ProcessId:u4 ThreadId:u4 StackBase:p StackLimit:p UserStackBase:p UserStackLimit:p :p \
                 Win32StartAddr:p"),
        ]),
        class(&[(36, "CSwitch")], &[
            (2, "NewThreadId:u4 OldThreadId:u4 NewThreadPriority:i1 OldThreadPriority:i1 :u2 \
                 OldThreadWaitReason:u1 :u1 OldThreadState:u1"),
        ]),
        class(&[(50, "ReadyThread")], &[(2, "ReadiedThreadId:u4")]),
        class(&[(72, "SetName")], &[(2, "ProcessId:u4 ThreadId:u4 ThreadName:w")]),
    ] },
    Group { number: 0x06, name: "TcpIp", classes: &[
        class(&[
            (10, "Send"), (11, "Recv"), (12, "Connect"), (13, "Disconnect"), (14, "Retransmit"), (15, "Accept"),
            (16, "Reconnect"), (18, "TCPCopy"),
        ], IP4),
        class(&[
            (26, "SendIPV6"), (27, "RecvIPV6"), (28, "ConnectIPV6"), (29, "DisconnectIPV6"), (30, "RetransmitIPV6"),
            (31, "AcceptIPV6"), (32, "ReconnectIPV6"), (34, "TCPCopyIPV6"),
        ], IP6),
    ] },
    Group { number: 0x08, name: "UdpIp", classes: &[
        class(&[(10, "Send"), (11, "Recv")], IP4),
        class(&[(26, "SendIPV6"), (27, "RecvIPV6")], IP6),
    ] },
    Group { number: 0x09, name: "Registry", classes: &[
        class(&[
            (10, "Create"), (11, "Open"), (12, "Delete"), (13, "Query"), (14, "SetValue"), (15, "DeleteValue"),
            (16, "QueryValue"), (17, "EnumerateKey"), (18, "EnumerateValueKey"), (19, "QueryMultipleValue"),
            (20, "SetInformation"), (21, "Flush"), (22, "KCBCreate"), (23, "KCBDelete"), (24, "KCBRundownBegin"),
            (25, "KCBRundownEnd"), (26, "Virtualize"), (27, "Close"),
        ], &[(2, "InitialTicks:u8 Status:x4 Index:u4 KeyHandle:p KeyName:w")]),
    ] },
    Group { number: 0x0b, name: "SystemConfig", classes: &[
        class(&[
            (10, "CPU"), (11, "PhyDisk"), (12, "LogDisk"), (13, "NIC"), (14, "Video"), (15, "Services"),
            (16, "Power"), (17, "Network"), (21, "IRQ"), (22, "PnP"), (23, "IDEChannel"),
        ], &[]),
    ] },
    Group { number: 0x0f, name: "PerfInfo", classes: &[
        class(&[(46, "Sample")], &[(2, "InstructionPointer:p ThreadId:u4 Count:u2")]),
        class(&[(47, "PMCSample")], &[(2, "InstructionPointer:p ThreadId:u4 ProfileSource:u2")]),
        class(&[(51, "SysClEnter")], &[(2, "SysCallAddress:p")]),
        class(&[(52, "SysClExit")], &[(2, "SysCallNtStatus:x4")]),
        class(&[(66, "ThreadedDPC"), (67, "ISR"), (68, "DPC"), (69, "TimerDPC")], &[(2, "InitialTicks:u8 Routine:p")]),
        class(&[(72, "SetInterval"), (73, "CollectionStart"), (74, "CollectionEnd")], &[
            (2, "SampleSource:u4 NewInterval:u4 OldInterval:u4"),
        ]),
    ] },
    Group { number: 0x11, name: "Object", classes: &[] },
    Group { number: 0x14, name: "Image", classes: &[
        class(&[(10, "Load"), (2, "Unload"), (3, "DCStart"), (4, "DCStop")], &[
            (2, "ImageBase:p ImageSize:n ProcessId:u4 ImageChecksum:u4 :u8 :p :u8 :u8 FileName:w"),
        ]),
        class(&[(33, "KernelBase")], &[(2, "ImageBase:p")]),
    ] },
    Group { number: 0x1a, name: "ALPC", classes: &[
        class(&[(33, "SendMessage"), (34, "ReceiveMessage"), (35, "WaitForReply")], &[(2, "MessageID:u4")]),
    ] },
    Group { number: 0x1b, name: "SplitIO", classes: &[] },
];
