//! `rollscope control --reconcile` and `rollscope plan --reconcile`.

use super::globals::Globals;
use crate::api::Problem;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LoopName {
    Kubefleet,
    Descheduler,
    Cloneset,
}

#[derive(clap::Args)]
#[group(id = "loops")]
pub struct Args {}

impl Args {
    pub fn is_wanted(&self) -> bool {
        false
    }
}

pub async fn run(_globals: &Globals, _open: Option<&str>, _args: Args) -> Result<(), Problem> {
    Err(Problem::new("not wired yet", ""))
}

pub async fn plan(_globals: &Globals, _only: Option<&str>, _loops: &[LoopName]) -> Result<(), Problem> {
    Err(Problem::new("not wired yet", ""))
}
