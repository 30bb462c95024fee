//! The "Plain LZ77" of MS-XCA, section 2.4, in which ETW compresses buffers.

use crate::bytes::Bytes;

/// Appends until `output` has `length` bytes. `None` if the input ends first, or refers to before its start.
pub(super) fn expand(input: &[u8], length: usize, output: &mut Vec<u8>) -> Option<()> {
    let mut input = Bytes(input);
    let (mut flags, mut flags_left, mut spare_nibble) = (0, 0, None);
    while output.len() < length {
        if flags_left == 0 {
            (flags, flags_left) = (input.u32()?, u32::BITS);
        }
        flags_left -= 1;
        if flags >> flags_left & 1 == 0 {
            output.push(input.u8()?);
            continue;
        }
        let token = usize::from(input.u16()?);
        let from = output.len().checked_sub(token / 8 + 1)?;
        let count = match_length(token % 8, &mut input, &mut spare_nibble)?;
        let end = output.len().saturating_add(count).min(length);
        // A match may overlap its own output, which then repeats.
        while output.len() < end {
            let step = (output.len() - from).min(end - output.len());
            output.extend_from_within(from..from + step);
        }
    }
    Some(())
}

/// A field of all ones continues in a wider one. Two matches share each byte of nibbles.
fn match_length(short: usize, input: &mut Bytes<'_>, spare_nibble: &mut Option<u8>) -> Option<usize> {
    const SHORTEST: usize = 3;
    if short < 7 {
        return Some(SHORTEST + short);
    }
    let nibble = match spare_nibble.take() {
        Some(nibble) => nibble,
        None => {
            let both = input.u8()?;
            *spare_nibble = Some(both >> 4);
            both & 15
        }
    };
    if nibble < 15 {
        return Some(SHORTEST + 7 + usize::from(nibble));
    }
    let beyond_shortest = match input.u8()? {
        255 => match input.u16()? {
            0 => input.u32()? as usize,
            whole => whole.into(),
        },
        byte => 7 + 15 + usize::from(byte),
    };
    beyond_shortest.checked_add(SHORTEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(input: &[u8], length: usize) -> Option<Vec<u8>> {
        let mut output = Vec::new();
        expand(input, length, &mut output).map(|()| output)
    }

    #[test]
    fn each_width_of_length_repeats_its_own_output() {
        let tails: [(&[u8], usize); 5] = [
            (&[0x0a, 0], 5),
            (&[0x0f, 0, 4], 14),
            (&[0x0f, 0, 15, 9], 34),
            (&[0x0f, 0, 15, 255, 1, 2], 516),
            (&[0x0f, 0, 15, 255, 0, 0, 1, 0, 1, 0], 65_540),
        ];
        for (tail, count) in tails {
            let input = [&[0, 0, 0, 0x20, b'x', b'y'], tail, b"!"].concat();
            let expected: Vec<u8> = b"xy".iter().cycle().take(2 + count).chain(b"!").copied().collect();
            assert_eq!(expanded(&input, count + 3), Some(expected));
        }
    }

    #[test]
    fn a_match_stays_within_the_output() {
        assert_eq!(expanded(&[0, 0, 0, 0x40, b'x', 0x08, 0], 4), None);
        let endless = [0, 0, 0, 0x40, b'x', 7, 0, 15, 255, 0, 0, 0xf0, 255, 255, 255];
        assert_eq!(expanded(&endless, 3).as_deref(), Some(&b"xxx"[..]));
    }
}
