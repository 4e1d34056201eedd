//! Members are reached through a context of the kubeconfig, or through Karmada's cluster proxy.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::time::Instant;

use super::{
    Access, Live,
    kubeconfig::{Kubeconfigs, Target},
    request,
};
use crate::{
    api::{Key, Kind, Name, Problem, member::Route, text},
    cluster::{Cluster, MemberWriters, Members, Reached, Reader},
};

/// Each keeps a socket and a copy of its settings. A member that has been dropped logs in again.
const MAX_CONNECTIONS: usize = 64;
/// How long a login that has failed is not tried again unasked. Each try may run a credential plugin.
const LOGIN_REST: Duration = Duration::from_secs(120);
/// A large fleet's kubeconfig takes longer to parse than a member takes to read, so logins share it for this long.
const KUBECONFIG_LIFE: Duration = Duration::from_secs(10);

struct Login {
    cluster: Name,
    began: Instant,
    result: Shared<BoxFuture<'static, Result<Live, Problem>>>,
}

/// Which members are read although nobody has asked to look at one.
#[derive(Debug, Clone)]
pub enum Unasked {
    All,
    Only(BTreeSet<String>),
}

pub struct LiveMembers {
    /// `None` where the hub is a file.
    hub: Option<Live>,
    access: Access,
    /// By cluster, those that the user has named and those that have the cluster's name.
    contexts: BTreeMap<String, String>,
    unasked: Unasked,
    /// The most recently used last.
    logins: Mutex<VecDeque<Login>>,
    kubeconfigs: Mutex<Option<(Instant, Kubeconfigs)>>,
}

impl LiveMembers {
    pub fn new(hub: Option<Live>, access: Access, named: BTreeMap<String, String>, unasked: Unasked) -> Self {
        let namesakes = hub.iter().flat_map(Live::contexts).map(|context| (context.clone(), context.clone()));
        let contexts = namesakes.chain(named).collect();
        Self { hub, access, contexts, unasked, logins: Mutex::default(), kubeconfigs: Mutex::default() }
    }

    /// Someone who asks for a member may just have mended its context, so the files are read again for them.
    fn target(&self, cluster: &Name, context: &str, is_asked: bool) -> Result<Target, Problem> {
        let access = self.access.elsewhere(Some(context.to_owned()), Some(format!("--member {cluster}=CONTEXT")));
        let mut kept = self.kubeconfigs.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = match kept.take().filter(|(read, _)| !is_asked && read.elapsed() < KUBECONFIG_LIFE) {
            Some(fresh) => fresh,
            None => (Instant::now(), Kubeconfigs::read(&access)?),
        };
        Target::choose_from(&kept.insert(fresh).1, &access)
    }

    /// The login goes on in the background if its caller gives up, so that a slow plugin is not begun again and again.
    async fn log_in(&self, cluster: &Name, context: &str, is_asked: bool) -> Result<Live, Problem> {
        let result = {
            let mut logins = self.logins.lock().unwrap_or_else(PoisonError::into_inner);
            let known = logins.iter().position(|login| login.cluster == *cluster).and_then(|at| logins.remove(at));
            let is_usable = |login: &Login| {
                login.result.peek().is_none_or(Result::is_ok) || (!is_asked && login.began.elapsed() < LOGIN_REST)
            };
            let login = known.filter(is_usable).unwrap_or_else(|| {
                let target = self.target(cluster, context, is_asked);
                let may_prompt = is_asked && self.hub.as_ref().is_none_or(|hub| hub.connection.may_prompt());
                let opening = async move {
                    let live = Live::open(target?, may_prompt).await?;
                    // Its next login may be for a visit that nobody has asked for.
                    live.allow_prompts(false);
                    Ok(live)
                };
                let result = opening.boxed().shared();
                tokio::spawn(result.clone());
                Login { cluster: cluster.clone(), began: Instant::now(), result }
            });
            let result = login.result.clone();
            logins.push_back(login);
            if logins.len() > MAX_CONNECTIONS {
                logins.pop_front();
            }
            result
        };
        result.await
    }

    fn proxy(&self, cluster: &Name) -> Option<Live> {
        let kind = Kind::KarmadaCluster;
        let path = request::object_path(kind, kind.preferred_version(), &Key::global(cluster));
        Some(self.hub.as_ref()?.behind(&format!("{path}/proxy")))
    }

    fn no_context(&self, cluster: &Name) -> Problem {
        Problem::new(
            format!("the kubeconfig has no context named {cluster}"),
            format!(
                "name its context with --member {cluster}=CONTEXT, or under [members] in the config file; the contexts are {}",
                text::some_of(self.hub.iter().flat_map(Live::contexts), 12)
            ),
        )
    }

    async fn asked_for(&self, cluster: &Name) -> Result<Live, Problem> {
        let live = match self.contexts.get(&**cluster) {
            Some(context) => Some(self.log_in(cluster, context, true).await?),
            None if self.is_in_karmada(cluster).await => self.proxy(cluster),
            None => None,
        };
        live.ok_or_else(|| self.no_context(cluster))
    }

    async fn is_in_karmada(&self, cluster: &Name) -> bool {
        let Some(hub) = &self.hub else { return false };
        matches!(hub.get(Kind::KarmadaCluster, &Key::global(cluster)).await, Ok(Some(_)))
    }
}

/// Turns a member's connection into one that can write, or refuses to.
pub type Permit = Box<dyn Fn(&Live) -> Result<Cluster, Problem> + Send + Sync>;

pub struct LiveMemberWriters(pub LiveMembers, pub Permit);

impl MemberWriters for LiveMemberWriters {
    fn open<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<Cluster, Problem>> {
        async move { self.1(&self.0.asked_for(cluster).await?) }.boxed()
    }
}

fn as_reader(live: Live) -> Arc<dyn Reader> {
    Arc::new(live)
}

impl Members for LiveMembers {
    fn reach<'a>(&'a self, cluster: &'a Name) -> Reached<'a> {
        async move { self.asked_for(cluster).await.map(as_reader) }.boxed()
    }

    fn has_route(&self, cluster: &Name, route: Route) -> bool {
        let is_allowed = match &self.unasked {
            Unasked::All => true,
            Unasked::Only(clusters) => clusters.contains(&**cluster),
        };
        is_allowed
            && match route {
                Route::Context => self.contexts.contains_key(&**cluster),
                Route::Proxy => self.hub.is_some(),
            }
    }

    fn reach_unasked<'a>(&'a self, cluster: &'a Name, route: Route) -> Reached<'a> {
        async move {
            let live = match (route, self.contexts.get(&**cluster)) {
                (Route::Context, Some(context)) => Some(self.log_in(cluster, context, false).await?),
                (Route::Context, None) => None,
                (Route::Proxy, _) => self.proxy(cluster),
            };
            live.map(as_reader).ok_or_else(|| self.no_context(cluster))
        }
        .boxed()
    }
}
