//! Durations, quantities and times, compared by meaning and not by spelling.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::rules;

use crate::base::names::is_match;

/// Parses a Go duration such as `1h30m`. Google's `600s` is one too.
pub fn duration(text: &str) -> Option<Duration> {
    if text.len() > 64 || !is_match!(rules::DURATION, text) {
        return None;
    }
    let mut nanos: u64 = 0;
    let mut rest = text;
    while !rest.is_empty() {
        let (number, tail) = split_number(rest);
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1,
            "us" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            _ => 3_600_000_000_000,
        };
        nanos = nanos.checked_add(scaled(number, scale)?)?;
        rest = tail;
    }
    // Go's own limit, so that the API server and core agree.
    i64::try_from(nanos).is_ok().then(|| Duration::from_nanos(nanos))
}

pub fn cpu_millis(text: &str) -> Option<u64> {
    match split_number(text) {
        (number, "") => scaled(number, 1000),
        (number, "m") => scaled(number, 1),
        _ => None,
    }
}

pub fn memory_bytes(text: &str) -> Option<u64> {
    let (number, unit) = split_number(text);
    let scale = match unit {
        "" => 1,
        "k" => 1_000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        _ => return None,
    };
    scaled(number, scale)
}

fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

/// A decimal number times `scale`, if that is a whole number. Rounding could make unequal amounts equal.
fn scaled(number: &str, scale: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let product = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(scale.into())?;
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    (product % divisor == 0).then_some(product / divisor)?.try_into().ok()
}

/// Parses RFC 3339 exactly. `jiff` alone accepts more.
pub fn timestamp(text: &str) -> Option<Timestamp> {
    is_match!(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$", text)
        .then(|| text.parse().ok())?
}

/// A time as Kubernetes writes it, in whole seconds.
pub fn status_time(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Drops the fraction, so that the time is written as `status_time` writes it.
pub fn whole_second(time: Timestamp) -> Timestamp {
    let downwards = jiff::TimestampRound::new().smallest(jiff::Unit::Second).mode(jiff::RoundMode::Floor);
    time.round(downwards).unwrap_or(time)
}

pub fn next_whole_second(time: Timestamp) -> Timestamp {
    let upwards = jiff::TimestampRound::new().smallest(jiff::Unit::Second).mode(jiff::RoundMode::Ceil);
    time.round(upwards).unwrap_or(time)
}

pub fn after(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

/// How long it is from `from` until `to`; zero if that has passed.
pub fn until(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_reads_them() {
        for (text, millis) in [("1h30m", 5_400_000), ("1.5h", 5_400_000), ("600.000s", 600_000), (".5s", 500)]
        {
            assert_eq!(duration(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "10", "-1s", "1d", "1 s", "1.s", "9999999h", "0.5ns"] {
            assert_eq!(duration(text), None, "{text}");
        }
    }

    #[test]
    fn quantities_are_never_rounded() {
        assert_eq!([cpu_millis("1"), cpu_millis("1.00"), cpu_millis("1000m")], [Some(1000); 3]);
        assert_eq!(memory_bytes("0.5Gi"), memory_bytes("512Mi"));
        assert_ne!(memory_bytes("512M"), memory_bytes("512Mi"));
        assert_eq!(
            [cpu_millis("1.0001"), cpu_millis(""), cpu_millis("1.2.3"), memory_bytes("Gi")],
            [None; 4]
        );
    }
}
