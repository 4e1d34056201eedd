//! Parsers for the values of flags.

use crate::api::Time;
pub use crate::api::time::parse_duration as duration;

pub fn moment(text: &str) -> Result<Time, String> {
    text.parse().map_err(|_| "write it like 2026-03-02T10:00:00Z".to_owned())
}

#[derive(clap::Args)]
pub struct MemberContexts {
    /// The kubeconfig context of a member, where it is not named after the cluster; may be repeated
    #[arg(long = "member", value_name = "CLUSTER=CONTEXT", value_parser = member)]
    pub contexts: Vec<(String, String)>,
}

fn member(text: &str) -> Result<(String, String), std::convert::Infallible> {
    let (cluster, context) = text.split_once('=').unwrap_or((text, text));
    Ok((cluster.to_owned(), context.to_owned()))
}

/// An empty tag would match every pause that has none.
pub fn tag(text: &str) -> Result<String, String> {
    Some(text.trim().to_owned()).filter(|tag| !tag.is_empty()).ok_or("give a name, such as INC-1234".to_owned())
}
