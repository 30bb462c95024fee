//! Where a PMU's term goes in the attr, as `format/<term>` in sysfs gives it: `config:0-7,32-35`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    word: usize,
    mask: u64,
}

impl Format {
    /// The terms that every PMU takes: a whole config word.
    pub(super) fn whole_word(name: &str) -> Option<Self> {
        let word = ["config", "config1", "config2", "config3"].iter().position(|known| *known == name)?;
        Some(Self { word, mask: u64::MAX })
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (word, ranges) = text.trim().split_once(':')?;
        let mut mask = 0;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let (low, high): (u32, u32) = (low.parse().ok()?, high.parse().ok()?);
            if low > high || high >= u64::BITS {
                return None;
            }
            mask |= (u64::MAX >> (63 - high)) & (u64::MAX << low);
        }
        Some(Self { mask, ..Self::whole_word(word)? })
    }

    pub(super) fn width(self) -> u32 {
        self.mask.count_ones()
    }

    /// Sets all of the field's bits.
    pub(super) fn cover(self, config: &mut [u64; 4]) {
        config[self.word] |= self.mask;
    }

    /// Deals the bits of `value`, lowest first, into the field. Fails if any are left over.
    pub(super) fn place(self, mut value: u64, config: &mut [u64; 4]) -> Option<()> {
        let mut field = 0;
        for bit in (0..u64::BITS).filter(|bit| self.mask >> bit & 1 == 1) {
            field |= (value & 1) << bit;
            value >>= 1;
        }
        (value == 0).then(|| config[self.word] = config[self.word] & !self.mask | field)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_field_takes_the_high_bits_in_its_second_range() {
        let mut config = [0; 4];
        Format::parse("config:0-7,32-35\n").unwrap().place(0x1a0, &mut config).unwrap();
        Format::parse("config:8-15").unwrap().place(0x1e, &mut config).unwrap();
        Format::parse("config1:0-63").unwrap().place(u64::MAX, &mut config).unwrap();
        assert_eq!(config, [0x1_0000_1ea0, u64::MAX, 0, 0]);
    }

    #[test]
    fn a_value_too_wide_is_refused() {
        let mut config = [0; 4];
        assert_eq!(Format::parse("config:18").unwrap().place(2, &mut config), None);
        assert_eq!(config, [0; 4]);
    }

    #[test]
    fn damaged_formats_are_refused() {
        for text in ["", "config", "config:64", "config:7-0", "config9:0", "config:a"] {
            assert_eq!(Format::parse(text), None, "{text}");
        }
    }
}
