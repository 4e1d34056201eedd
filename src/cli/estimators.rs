//! The flags that say where Karmada's estimators are.

use std::sync::Arc;

use super::globals::Globals;
use crate::{api::Problem, cluster::Reader};

#[derive(clap::Args)]
#[group(id = "estimators")]
pub struct Args {}

impl Args {
    pub async fn wrap(
        &self,
        reader: Arc<dyn Reader>,
        _globals: &Globals,
        _context: &str,
    ) -> Result<Arc<dyn Reader>, Problem> {
        Ok(reader)
    }
}
