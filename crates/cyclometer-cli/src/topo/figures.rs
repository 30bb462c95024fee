//! Sizes, counts and lists in few letters.

use cyclometer::{Amount, CpuId, CpuSet, Unit};

/// Lists are cut at about this many letters.
const LONGEST_LIST: usize = 40;

/// With no trailing zeros, since most sizes here are round.
pub(super) fn shown(unit: &Unit, amount: u64) -> String {
    let text = unit.show(Amount::Count(amount));
    match text.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => text,
    }
}

pub(crate) fn bytes(bytes: u64) -> String {
    shown(&Unit::Bytes, bytes)
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As in `0-3,8`; or `0,4,…,108` for even steps, as firmware that deals CPUs out in turn gives.
pub(super) fn cpu_list(cpus: &CpuSet) -> String {
    let ids: Vec<u32> = cpus.iter().map(|cpu| cpu.0).collect();
    if let [first, second, _, _, _, .., last] = ids[..]
        && second - first > 1
        && ids.windows(2).all(|pair| pair[1] - pair[0] == second - first)
    {
        return format!("{first},{second},…,{last}");
    }
    let list = cpus.to_string();
    match list.get(..LONGEST_LIST).and_then(|front| front[..LONGEST_LIST - 12].rsplit_once(',')) {
        Some((front, _)) => format!("{front},… ({} in all)", ids.len()),
        None => list,
    }
}

/// Numbers of something other than CPUs, in the same form.
pub(super) fn index_list(indices: impl Iterator<Item = usize>) -> String {
    cpu_list(&indices.map(|index| CpuId(index as u32)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_shortened_and_say_so() {
        assert_eq!(index_list((0..112).step_by(4)), "0,4,…,108");
        assert_eq!(index_list([0, 2, 4].into_iter()), "0,2,4");
        assert_eq!(index_list(0..256), "0-255");
        assert_eq!(index_list((0..256).filter(|cpu| cpu % 8 < 2)), "0-1,8-9,16-17,24-25,32-33,… (64 in all)");
    }

    #[test]
    fn sizes_lose_only_zeros() {
        assert_eq!(
            [64, 100 << 10, 1280 << 10, 30 << 20].map(bytes),
            ["64 B", "100 KiB", "1.25 MiB", "30 MiB"]
        );
    }
}
