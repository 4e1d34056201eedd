//! Made-up hubs of all three systems, for reading with a fixed clock.

use std::path::{Path, PathBuf};

pub struct Sample {
    pub name: &'static str,
    file: &'static str,
    /// The moment at which it is read.
    pub now: &'static str,
    /// The rollout in it that has the most to show.
    pub rollout: &'static str,
}

const TEN_O_CLOCK: &str = "2026-03-02T10:00:00Z";

pub const KUBEFLEET: Sample =
    Sample { name: "kubefleet", file: "assets/sample-hub.yaml", now: TEN_O_CLOCK, rollout: "crp/checkout" };
pub const STAGED: Sample =
    Sample { name: "staged", file: "tests/cases/dumps/fleet-empty-stage.yaml", now: TEN_O_CLOCK, rollout: "crp/web" };
pub const KARMADA_STUCK: Sample = Sample {
    name: "karmada_stuck",
    file: "tests/cases/dumps/karmada-override-fails.yaml",
    now: TEN_O_CLOCK,
    rollout: "karmada/shop/web-deployment",
};
pub const KARMADA_PAUSED: Sample = Sample {
    name: "karmada_paused",
    file: "tests/samples/karmada-paused.json",
    now: "2026-12-26T07:41:37Z",
    rollout: "karmada/p/web-deployment",
};
pub const CLONESET: Sample =
    Sample { name: "cloneset", file: "tests/samples/cloneset.yaml", now: TEN_O_CLOCK, rollout: "cloneset/shop/web" };
pub const CLONESET_PAUSED: Sample = Sample {
    name: "cloneset_paused",
    file: "tests/cases/dumps/cloneset-surge-while-paused.yaml",
    now: TEN_O_CLOCK,
    rollout: "cloneset/shop/web",
};

pub const ALL: [Sample; 6] = [KUBEFLEET, STAGED, KARMADA_STUCK, KARMADA_PAUSED, CLONESET, CLONESET_PAUSED];

impl Sample {
    pub fn path(&self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(self.file)
    }
}
