//! Members are reached through a context of the kubeconfig, or through Karmada's cluster proxy.

use std::{collections::BTreeMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;

use super::{Access, Live, request};
use crate::{
    api::{Key, Kind, Name, Problem, text},
    cluster::{Members, Reader},
};

pub struct LiveMembers {
    hub: Live,
    access: Access,
    /// The contexts that the user has named, by cluster.
    named: BTreeMap<String, String>,
    reached: Mutex<BTreeMap<Name, Live>>,
}

impl LiveMembers {
    pub fn new(hub: Live, access: Access, named: BTreeMap<String, String>) -> Self {
        Self { hub, access, named, reached: Mutex::default() }
    }

    async fn connect(&self, cluster: &Name) -> Result<Live, Problem> {
        let (contexts, key) = (self.hub.contexts(), Key::global(cluster));
        if let Some(context) =
            self.named.get(&**cluster).or(contexts.iter().find(|context| *cluster == context.as_str()))
        {
            let context_flag = Some(format!("--member {cluster}=CONTEXT"));
            let access = self.access.elsewhere(Some(context.clone()), context_flag);
            return Live::open(&access, self.hub.connection.may_prompt()).await;
        }
        if let Ok(Some(_)) = self.hub.get(Kind::KarmadaCluster, &key).await {
            let path = request::object_path(Kind::KarmadaCluster, Kind::KarmadaCluster.preferred_version(), &key);
            return Ok(self.hub.behind(&format!("{path}/proxy")));
        }
        Err(Problem::new(
            format!("the kubeconfig has no context named {cluster}"),
            format!(
                "name its context with --member {cluster}=CONTEXT, or under [members] in the config file; the contexts are {}",
                text::some_of(contexts, 12)
            ),
        ))
    }
}

impl Members for LiveMembers {
    fn reach<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<Arc<dyn Reader>, Problem>> {
        async move {
            let mut reached = self.reached.lock().await;
            let live = match reached.get(cluster) {
                Some(live) => live.clone(),
                None => self.connect(cluster).await?,
            };
            reached.insert(cluster.clone(), live.clone());
            Ok(Arc::new(live) as Arc<dyn Reader>)
        }
        .boxed()
    }
}
