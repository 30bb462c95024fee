//! Writes synthetic events and files, at the offsets of `ntwmi.h`.

/// A payload under construction, with its pointer size.
#[derive(Clone)]
pub(super) struct Bytes(pub(super) Vec<u8>, usize);

impl Bytes {
    pub(super) fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    pub(super) fn words(self, words: &[u32]) -> Self {
        words.iter().fold(self, |bytes, word| bytes.raw(&word.to_le_bytes()))
    }

    pub(super) fn long(self, value: u64) -> Self {
        self.raw(&value.to_le_bytes())
    }

    pub(super) fn pointers(self, values: &[u64]) -> Self {
        let size = self.1;
        values.iter().fold(self, |bytes, value| bytes.raw(&value.to_le_bytes()[..size]))
    }

    pub(super) fn text(self, text: &str) -> Self {
        text.encode_utf16().chain([0]).fold(self, |bytes, unit| bytes.raw(&unit.to_le_bytes()))
    }

    pub(super) fn guid(self, guid: u128) -> Self {
        let head = self.words(&[(guid >> 96) as u32]).raw(&((guid >> 80) as u16).to_le_bytes());
        head.raw(&((guid >> 64) as u16).to_le_bytes()).raw(&(guid as u64).to_be_bytes())
    }
}

pub(super) fn wide() -> Bytes {
    Bytes(Vec::new(), 8)
}

pub(super) const START: u8 = 1;
pub(super) const END: u8 = 2;
pub(super) const OPENING: u8 = 3;
pub(super) const CLOSING: u8 = 4;
pub(super) const LOAD: u8 = 10;
pub(super) const IMAGE_ID: u128 = 0xb3e675d7_2554_4f18_830b_2762732560de;
pub(super) const CONFIGURATION: u128 = 0x9b79ee91_b5fd_41c0_a243_4248e266e9d0;

/// A trace whose events each take the next tick of a 10 MHz clock.
pub(super) struct Trace {
    pointer_size: usize,
    pub(super) now: u64,
    pub(super) events: Vec<Vec<u8>>,
    /// `ReservedFlags`, `PerfFreq` and `CpuSpeedInMHz`.
    pub(super) clock: (u32, u64, u32),
    pub(super) events_lost: u32,
    pub(super) buffers_lost: u32,
}

impl Trace {
    pub(super) fn new(pointer_size: usize) -> Self {
        Self {
            pointer_size,
            now: 100,
            events: vec![],
            clock: (1, 10_000_000, 0),
            events_lost: 0,
            buffers_lost: 0,
        }
    }

    pub(super) fn bytes(&self) -> Bytes {
        Bytes(Vec::new(), self.pointer_size)
    }

    /// An address in the kernel.
    pub(super) fn high(&self, offset: u64) -> u64 {
        offset + if self.pointer_size == 8 { 0xffff_f800_0000_0000 } else { 0x8000_0000 }
    }

    /// With a PerfInfo header. Gives the time.
    pub(super) fn log(&mut self, group: u8, opcode: u8, version: u8, payload: Bytes) -> u64 {
        self.now += 1;
        let [low, high] = (16 + payload.0.len() as u16).to_le_bytes();
        let kind = if self.pointer_size == 8 { 17 } else { 16 };
        self.events.push(
            wide().raw(&[version, 0, kind, 0xc0, low, high, opcode, group]).long(self.now).raw(&payload.0).0,
        );
        self.now
    }

    /// With a classic header and the time of the next event, as merging adds them.
    pub(super) fn inject(&mut self, provider: u128, opcode: u8, payload: Bytes) {
        let [low, high] = (48 + payload.0.len() as u16).to_le_bytes();
        let kind = if self.pointer_size == 8 { 20 } else { 10 };
        let header = wide().raw(&[low, high, kind, 0xc0, opcode, 0, 2, 0]).words(&[9, 9]).long(self.now + 1);
        self.events.push(header.guid(provider).long(0).raw(&payload.0).0);
    }

    pub(super) fn process(&mut self, opcode: u8, id: u32, program: &str) {
        let fixed = self.bytes().pointers(&[1]).words(&[id, 4, 1, 0]).pointers(&[2]).words(&[0]);
        let user = fixed.pointers(&[3, 0]).raw(&[1, 2, 0, 0, 0, 0, 0, 5]).words(&[32, 544]);
        self.log(3, opcode, 4, user.raw(program.as_bytes()).raw(&[0]).text("command line"));
    }

    pub(super) fn thread(&mut self, opcode: u8, process: u32, thread: u32, name: &str) {
        self.log(
            5,
            opcode,
            3,
            self.bytes().words(&[process, thread]).pointers(&[7; 7]).words(&[1, 1]).text(name),
        );
    }

    pub(super) fn image_payload(&self, process: u32, base: u64, link_time: u32, path: &str) -> Bytes {
        let head = self.bytes().pointers(&[base, 0x1000]).words(&[process, 0, link_time, 0]);
        head.pointers(&[base]).words(&[0; 4]).text(path)
    }

    pub(super) fn image(&mut self, opcode: u8, process: u32, base: u64, path: &str) {
        self.log(
            if opcode == LOAD { 3 } else { 0x14 },
            opcode,
            3,
            self.image_payload(process, base, 0, path),
        );
    }

    pub(super) fn interval(&mut self, opcode: u8, source: u32, [new, old]: [u32; 2], name: &str) {
        self.log(0xf, opcode, 3, self.bytes().words(&[source, new, old]).text(name));
    }

    pub(super) fn sample(&mut self, thread: u32, address: u64) -> u64 {
        self.log(0xf, 46, 2, self.bytes().pointers(&[address]).words(&[thread, 1]))
    }

    pub(super) fn stack(&mut self, of: u64, [process, thread]: [u32; 2], frames: &[u64]) {
        self.log(0x18, 32, 2, self.bytes().long(of).words(&[process, thread]).pointers(frames));
    }

    pub(super) fn branches(&mut self, of: u64, task: [u32; 2], filter: u64, entries: &[[u64; 2]]) {
        let head = self.bytes().long(of).words(&task).pointers(&[filter]);
        self.log(0xc, 32, 2, entries.iter().fold(head, |bytes, entry| bytes.pointers(entry).pointers(&[0])));
    }

    pub(super) fn switch(&mut self, outgoing: u32, state: u8, incoming: u32) -> u64 {
        self.log(5, 36, 4, self.bytes().words(&[incoming, outgoing, 0]).raw(&[0, 0, state, 0]).words(&[0, 0]))
    }

    /// The first buffer of a file of `buffers` more.
    pub(super) fn header(&self, buffers: u32) -> Vec<u8> {
        let (kind, rate, megahertz) = self.clock;
        let counts = [0, 0, 1, buffers + 1, 1, self.pointer_size as u32, self.events_lost, megahertz];
        let head = self.bytes().words(&[65_536, 0, 0, 2]).long(1).words(&counts).pointers(&[0, 0]);
        let payload = head
            .raw(&[0; 176])
            .long(0)
            .long(rate)
            .long(0)
            .words(&[kind, self.buffers_lost])
            .text("s")
            .text("f");
        let [low, high] = (32 + payload.0.len() as u16).to_le_bytes();
        let header = wide().raw(&[2, 0, self.pointer_size as u8 / 4, 0xc0, low, high, 0, 0]).raw(&[0; 24]);
        buffer(0, 0, &[header.raw(&payload.0).0])
    }

    /// With eight events in a buffer.
    pub(super) fn file(&self) -> Vec<u8> {
        let buffers = self.events.chunks(8).map(|events| buffer(0, 0, events));
        std::iter::once(self.header(buffers.len() as u32)).chain(buffers).flatten().collect()
    }
}

pub(super) fn buffer(processor: u16, flags: u16, events: &[Vec<u8>]) -> Vec<u8> {
    let mut body = Vec::new();
    for event in events {
        body.extend(event);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let filled = 72 + body.len() as u32;
    if flags & 0x40 == 0 {
        body.extend([0xff; 40]);
    } else {
        // Valid, if pointless: nothing but literals.
        body = body.chunks(32).flat_map(|literals| [&[0; 4], literals].concat()).collect();
    }
    let head = wide().words(&[72 + body.len() as u32, filled]).raw(&[0; 32]);
    head.words(&[processor.into(), 3, filled, flags.into()]).raw(&[0; 16]).raw(&body).0
}
