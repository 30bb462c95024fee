//! The records inside `COMPRESSED` records.
//!
//! Their payloads join to one zstd stream (RFC 8878), which perf flushes but never ends. Both a block and
//! an inner record may straddle two payloads. The decoder keeps back its last window until the frame
//! ends, so inner records come out late.

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::abi::kind;
use super::framing::{Damage, Header, Raw};
use crate::bytes::Bytes;

/// That of zstd's highest level.
const LARGEST_WINDOW: u64 = 128 << 20;
/// Copies of 64 KB of idle stack shrink to about a thousandth. Far beyond that, a file is made to waste time.
const HIGHEST_RATIO: u64 = 4096;
const ALWAYS_ALLOWED_BYTES: u64 = 16 << 20;
/// Only simpleperf's records can exceed 64 KB, and it splits those that do.
const LARGEST_RECORD: u64 = 16 << 20;
/// An empty block that is marked as the last, and room for a checksum.
const LAST_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];
const DAMAGED: Damage = Damage::Compression("is damaged");

#[derive(Clone, Copy, Debug)]
struct Frame {
    window: u64,
    has_checksum: bool,
    /// Whether it has given any output, so that it now keeps back exactly a window.
    is_flowing: bool,
}

#[derive(Default)]
pub(super) struct Inflater {
    decoder: Option<Box<FrameDecoder>>,
    frame: Option<Frame>,
    input: Vec<u8>,
    output: Vec<u8>,
    bytes_in: u64,
    bytes_out: u64,
    /// Where in the output a round ended.
    round_end: Option<u64>,
}

type Deliver<'a> = &'a mut dyn FnMut(Raw<'_>);

impl Inflater {
    /// Whether a round that ends now must wait for records that are kept back. If so it is delivered
    /// after them, or left out, which only joins two rounds.
    pub(super) fn defers_round(&mut self) -> bool {
        let Some(frame) = self.frame else { return false };
        if frame.is_flowing {
            self.round_end.get_or_insert(self.bytes_out + frame.window);
        }
        true
    }

    pub(super) fn push(&mut self, payload: &[u8], deliver: Deliver<'_>) -> Result<(), Damage> {
        self.bytes_in += payload.len() as u64;
        let mut input = std::mem::take(&mut self.input);
        input.extend_from_slice(payload);
        let mut rest = &input[..];
        while let Some(used) = self.step(rest, deliver)? {
            rest = &rest[used..];
        }
        self.input = rest.to_vec();
        Ok(())
    }

    /// Delivers what was kept back.
    pub(super) fn finish(&mut self, deliver: Deliver<'_>) -> Result<(), Damage> {
        if self.frame.is_some() {
            self.step(&LAST_BLOCK, deliver)?;
        }
        if self.input.is_empty() && self.output.is_empty() { Ok(()) } else { Err(Damage::Cut) }
    }

    /// Decodes a frame's header or a block, if `input` holds all of it, and returns its size.
    fn step(&mut self, input: &[u8], deliver: Deliver<'_>) -> Result<Option<usize>, Damage> {
        let decoder = self.decoder.get_or_insert_with(|| Box::new(FrameDecoder::new()));
        let Some(frame) = &mut self.frame else {
            let Some((frame, size)) = frame_header(input) else { return Ok(None) };
            decoder.set_max_window_size(LARGEST_WINDOW);
            decoder.reset(&input[..size]).map_err(|_| DAMAGED)?;
            self.frame = Some(frame);
            return Ok(Some(size));
        };
        let Some(block) = block(input, frame.has_checksum) else { return Ok(None) };
        let is_last =
            decoder.decode_blocks(block, BlockDecodingStrategy::UptoBlocks(1)).map_err(|_| DAMAGED)?;
        let count = decoder.collect_to_writer(&mut self.output).map_err(|_| DAMAGED)?;
        frame.is_flowing |= count > 0;
        self.bytes_out += count as u64;
        if is_last {
            self.frame = None;
        }
        if self.bytes_out > ALWAYS_ALLOWED_BYTES + self.bytes_in * HIGHEST_RATIO {
            self.frame = None;
            return Err(Damage::Compression("expands more than any recording does"));
        }
        self.split(deliver).inspect_err(|_| self.frame = None)?;
        Ok(Some(block.len()))
    }

    fn split(&mut self, deliver: Deliver<'_>) -> Result<(), Damage> {
        let mut rest = &self.output[..];
        while let Some(word) = Bytes(rest).u64() {
            Header::parse(word).filter(|header| header.body_bytes <= LARGEST_RECORD).ok_or(DAMAGED)?;
            let Some((record, after)) = Raw::first(rest) else { break };
            deliver(record);
            rest = after;
            if self.round_end.take_if(|end| *end <= self.bytes_out - rest.len() as u64).is_some() {
                deliver(Raw { kind: kind::FINISHED_ROUND, misc: 0, body: &[] });
            }
        }
        self.output.drain(..self.output.len() - rest.len());
        Ok(())
    }
}

fn frame_header(input: &[u8]) -> Option<(Frame, usize)> {
    let mut bytes = Bytes(input);
    let (_magic, descriptor) = (bytes.u32()?, bytes.u8()?);
    let is_one_segment = descriptor & 0x20 != 0;
    let window = bytes.when(!is_one_segment, Bytes::u8)?.map(|window| {
        let base = 1_u64 << (10 + (window >> 3));
        base + base / 8 * u64::from(window & 7)
    });
    let dictionary_bytes = [0, 1, 2, 4][usize::from(descriptor & 3)];
    let size_bytes = [is_one_segment.into(), 2, 4, 8][usize::from(descriptor >> 6)];
    bytes.take(dictionary_bytes + size_bytes)?;
    // A frame of one segment gives no output before its end.
    let frame = Frame { window: window.unwrap_or(0), has_checksum: descriptor & 4 != 0, is_flowing: false };
    Some((frame, input.len() - bytes.0.len()))
}

fn block(input: &[u8], has_checksum: bool) -> Option<&[u8]> {
    let [low, middle, high] = *input.first_chunk()?;
    let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
    let is_one_repeated_byte = header >> 1 & 3 == 1;
    let content = if is_one_repeated_byte { 1 } else { header >> 3 };
    let checksum = if has_checksum && header & 1 == 1 { 4 } else { 0 };
    input.get(..3 + content + checksum)
}
