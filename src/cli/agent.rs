//! `rollscope agent`.

use super::globals::Globals;
use crate::api::Problem;

#[derive(clap::Args)]
#[group(id = "agent")]
pub struct Args {}

pub async fn run(_globals: &Globals, _args: Args) -> Result<(), Problem> {
    Err(Problem::new("not wired yet", ""))
}
