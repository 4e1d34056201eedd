//! What-if settings, and their written form: `maxUnavailable=2 maxSurge=25% wait=30`.

use std::{fmt, str::FromStr};

use crate::api::IntOrPercent;

/// Settings to try in place of a rollout's own. Nothing is written.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct WhatIf {
    pub max_unavailable: Option<IntOrPercent>,
    pub max_surge: Option<IntOrPercent>,
    /// KubeFleet's `unavailablePeriodSeconds`, or a CloneSet's `minReadySeconds`.
    pub wait_seconds: Option<i64>,
    pub partition: Option<IntOrPercent>,
}

impl WhatIf {
    /// These settings, with `base` for those left open.
    pub fn over(self, base: Self) -> Self {
        Self {
            max_unavailable: self.max_unavailable.or(base.max_unavailable),
            max_surge: self.max_surge.or(base.max_surge),
            wait_seconds: self.wait_seconds.or(base.wait_seconds),
            partition: self.partition.or(base.partition),
        }
    }

    /// A setting that is given here and that a rollout with settings `own` does not have.
    pub fn foreign_to(self, own: Self) -> Option<&'static str> {
        self.entries()
            .into_iter()
            .zip(own.entries())
            .find(|((_, given), (_, has))| given.is_some() && has.is_none())
            .map(|((name, _), _)| name)
    }

    pub fn amount(text: &str) -> Result<IntOrPercent, String> {
        match text.parse()? {
            IntOrPercent::Count(..0) | IntOrPercent::Percent(..0 | 101..) => Err(format!("{text} is out of range")),
            amount => Ok(amount),
        }
    }

    fn entries(self) -> [(&'static str, Option<String>); 4] {
        let text = |amount: Option<IntOrPercent>| amount.map(|amount| amount.to_string());
        [
            ("maxUnavailable", text(self.max_unavailable)),
            ("maxSurge", text(self.max_surge)),
            ("wait", self.wait_seconds.map(|seconds| seconds.to_string())),
            ("partition", text(self.partition)),
        ]
    }
}

impl fmt::Display for WhatIf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .entries()
                .into_iter()
                .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}

impl FromStr for WhatIf {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut what_if = Self::default();
        for setting in text.split_whitespace() {
            match setting.split_once('=') {
                Some(("maxUnavailable", value)) => what_if.max_unavailable = Some(Self::amount(value)?),
                Some(("maxSurge", value)) => what_if.max_surge = Some(Self::amount(value)?),
                Some(("partition", value)) => what_if.partition = Some(Self::amount(value)?),
                Some(("wait", value)) => {
                    what_if.wait_seconds =
                        Some(value.parse::<u32>().map_err(|_| format!("{value} is not a number of seconds"))?.into())
                }
                _ => return Err(format!("{setting} is not one of maxUnavailable=, maxSurge=, wait= and partition=")),
            }
        }
        Ok(what_if)
    }
}
