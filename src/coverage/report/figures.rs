//! Numbers, times and lists of lines, as reports print them.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use crate::text::{Piece, put, put_separated};

/// A count in at most three digits, which are cut and not rounded: `999`, `1.99k`, `221k`.
pub(super) fn short_count(count: u64) -> String {
    let digits = count.to_string();
    let Some(unit) = ((digits.len() - 1) / 3).checked_sub(1).map(|power| ['k', 'M', 'G', 'T', 'P', 'E'][power]) else {
        return digits;
    };
    match digits.len() % 3 {
        0 => format!("{}{unit}", &digits[..3]),
        whole => format!("{}.{}{unit}", &digits[..whole], &digits[whole..3]),
    }
}

/// A time in UTC, as `2024-05-17 09:30`.
pub(super) fn minute(time: SystemTime) -> String {
    const LAST_SECOND_OF_9999: Duration = Duration::from_secs(253_402_300_799);
    let time = time.clamp(SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH + LAST_SECOND_OF_9999);
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").chars().take(16).collect()
}

/// Stretches of lines, as in `7, 21-23`.
pub(super) struct LineList<'a>(pub &'a [RangeInclusive<u32>]);

impl Piece for LineList<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        put_separated(out, self.0, ", ", |out, lines| {
            put!(out, *lines.start());
            if lines.start() != lines.end() {
                put!(out, "-", *lines.end());
            }
        });
    }
}

/// Text in an XML attribute or element. HTML's escapes are XML's too, but XML allows a few characters fewer.
pub(super) struct XmlText<'a>(pub &'a [u8]);

impl Piece for XmlText<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        let escaped = crate::text::page::Escaped::new(self.0).to_string();
        put!(out, escaped.replace(['\x0c', '\u{fffe}', '\u{ffff}'], "\u{fffd}"));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_are_cut_to_three_digits() {
        let counts = [0, 999, 1000, 1999, 45_678, 221_999, u64::MAX].map(super::short_count);
        assert_eq!(counts, ["0", "999", "1.00k", "1.99k", "45.6k", "221k", "18.4E"]);
    }
}
