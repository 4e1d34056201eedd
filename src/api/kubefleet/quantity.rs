//! Kubernetes quantities, as cluster properties hold them.

use crate::api::WrittenQuantity;

/// In billionths, the finest that Kubernetes keeps, so that `1000m` equals `1` exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        WrittenQuantity::parse(text)?.billionths().map(Self)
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
