//! Kubernetes quantities, as cluster properties hold them.

/// In billionths, the finest that Kubernetes keeps, so that `1000m` equals `1` exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let end = text.find(|c: char| !matches!(c, '0'..='9' | '.' | '+' | '-')).unwrap_or(text.len());
        let (number, suffix) = text.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let place = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
        let binary = place(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|place| 1i128 << (10 * (place + 1)));
        let exponent = match place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
            Some(place) => 3 * place as i64,
            None if binary.is_some() => 9,
            None => i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?) + 9,
        } - fraction.len() as i64;
        let scale = 10i128.checked_pow(exponent.unsigned_abs().try_into().ok()?)?;
        let digits = digits.checked_mul(binary.unwrap_or(1))?;
        Some(Self(if exponent < 0 { digits / scale } else { digits.checked_mul(scale)? }))
    }

    /// Where this lies between `least` (0) and `most` (1), unless those are equal.
    pub fn fraction_of(self, least: Self, most: Self) -> Option<f64> {
        (least < most).then(|| self.0.abs_diff(least.0) as f64 / most.0.abs_diff(least.0) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (left, right) in [("1000m", "1"), ("1.5Gi", "1610612736"), ("2e3", "2k"), ("-.5", "-500m"), ("1E", "1e18")]
        {
            assert_eq!(Quantity::parse(left).unwrap(), Quantity::parse(right).unwrap());
        }
        for bad in ["", "many", "1.2.3", "1Zi", "1e999999999"] {
            assert_eq!(Quantity::parse(bad), None, "{bad}");
        }
    }
}
