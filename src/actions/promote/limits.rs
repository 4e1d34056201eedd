//! The range within which a metric must stay.

use crate::api::promotion::CheckResult;

pub struct Limits {
    min: Option<f64>,
    max: Option<f64>,
}

impl Limits {
    pub fn new(min: Option<f64>, max: Option<f64>) -> Result<Self, String> {
        if min.or(max).is_none() || min.iter().chain(&max).any(|limit| !limit.is_finite()) {
            return Err("a metric needs a number as its max or its min".to_owned());
        }
        if let Some((min, max)) = min.zip(max).filter(|(min, max)| min > max) {
            return Err(format!("its min of {min} is above its max of {max}, so no value could pass"));
        }
        Ok(Self { min, max })
    }

    /// Every value must be within them. The one that is named is the nearest to a limit, or the furthest past it.
    pub fn judge(&self, values: &[f64]) -> Option<(CheckResult, String)> {
        let Self { min, max } = *self;
        let excess =
            |value: &f64| f64::max(min.map_or(f64::MIN, |min| min - value), max.map_or(f64::MIN, |max| value - max));
        let worst = values.iter().max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
        if let Some(min) = min.filter(|min| worst < min) {
            return Some((CheckResult::Failed, format!("{worst} is below {min}")));
        }
        if let Some(max) = max.filter(|max| worst > max) {
            return Some((CheckResult::Failed, format!("{worst} is above {max}")));
        }
        let limits = [min.map(|min| format!("at least {min}")), max.map(|max| format!("at most {max}"))];
        let limits: Vec<_> = limits.into_iter().flatten().collect();
        Some((CheckResult::Passed, format!("{worst} is {}", limits.join(" and "))))
    }
}
