//! One object as it is held in memory: a compact summary, and the whole JSON when that was asked for.

use std::sync::Arc;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Key, Kind, Meta, event, health, karmada, kruise,
    kubefleet::{self, staged},
    member, secrets,
};

/// How much of an object a [`Record`] keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Summary,
    Full,
}

/// A type that [`Object`] can hold.
pub trait Modelled: Sized {
    fn within(object: &Object) -> Option<&Arc<Self>>;
}

/// An object that does not fit its type. It is shown, never dropped: absence would read as health.
#[derive(Debug)]
pub struct Unreadable {
    pub meta: Meta,
    pub error: String,
}

/// An object of which only the metadata is modelled.
#[derive(Debug, Default, Deserialize)]
pub struct Plain {
    #[serde(default, rename = "metadata")]
    pub meta: Meta,
}

macro_rules! objects {
    ($($variant:ident($model:ty),)*) => {
        #[derive(Debug, Clone)]
        pub enum Object { $($variant(Arc<$model>),)* }

        impl Object {
            pub fn meta(&self) -> &Meta { match self { $(Self::$variant(object) => &object.meta,)* } }
        }

        $(impl Modelled for $model {
            fn within(object: &Object) -> Option<&Arc<Self>> {
                match object { Object::$variant(object) => Some(object), _ => None }
            }
        })*
    };
}

objects! {
    Placement(kubefleet::Placement),
    PolicySnapshot(kubefleet::PolicySnapshot),
    ResourceSnapshot(kubefleet::ResourceSnapshot),
    OverrideSnapshot(kubefleet::OverrideSnapshot),
    Override(kubefleet::Override),
    Binding(kubefleet::Binding),
    Work(kubefleet::Work),
    MemberCluster(kubefleet::MemberCluster),
    UpdateRun(staged::UpdateRun),
    Approval(staged::Approval),
    Eviction(kubefleet::Eviction),
    KarmadaBinding(karmada::Binding),
    KarmadaWork(karmada::Work),
    KarmadaPolicy(karmada::Policy),
    KarmadaOverride(karmada::OverridePolicy),
    WorkloadTemplate(karmada::WorkloadTemplate),
    KarmadaCluster(karmada::Cluster),
    KarmadaInterpreter(karmada::Interpreter),
    Estimate(karmada::Estimate),
    MemberReport(member::MemberReport),
    CustomKind(health::CustomKind),
    CloneSet(kruise::CloneSet),
    Pod(kruise::Pod),
    Revision(kruise::Revision),
    Event(event::Event),
    Plain(Plain),
    Unreadable(Unreadable),
}

impl Object {
    fn decode(kind: Kind, json: &str) -> serde_json::Result<Self> {
        fn read<T: DeserializeOwned>(json: &str) -> serde_json::Result<Arc<T>> {
            serde_json::from_str(json).map(Arc::new)
        }
        Ok(match kind {
            Kind::ClusterPlacement | Kind::Placement => Self::Placement(read(json)?),
            Kind::ClusterPolicySnapshot | Kind::PolicySnapshot => Self::PolicySnapshot(read(json)?),
            Kind::ClusterResourceSnapshot | Kind::ResourceSnapshot => {
                Self::ResourceSnapshot(kubefleet::ResourceSnapshot::decode(json)?.into())
            }
            Kind::ClusterOverrideSnapshot | Kind::OverrideSnapshot => Self::OverrideSnapshot(read(json)?),
            Kind::ClusterBinding | Kind::Binding => Self::Binding(read(json)?),
            Kind::Work => Self::Work(read(json)?),
            Kind::ClusterUpdateRun | Kind::UpdateRun => Self::UpdateRun(read(json)?),
            Kind::ClusterApproval | Kind::Approval => Self::Approval(read(json)?),
            Kind::Eviction => Self::Eviction(read(json)?),
            Kind::MemberCluster => Self::MemberCluster(read(json)?),
            Kind::KarmadaBinding | Kind::KarmadaClusterBinding => Self::KarmadaBinding(read(json)?),
            Kind::KarmadaWork => Self::KarmadaWork(read(json)?),
            Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy => Self::KarmadaPolicy(read(json)?),
            Kind::KarmadaCluster => Self::KarmadaCluster(read(json)?),
            Kind::Estimate => Self::Estimate(read(json)?),
            Kind::KarmadaInterpreter => Self::KarmadaInterpreter(read(json)?),
            Kind::MemberReport => Self::MemberReport(read(json)?),
            Kind::CustomKind => Self::CustomKind(read(json)?),
            Kind::CloneSet => Self::CloneSet(read(json)?),
            Kind::Pod => Self::Pod(read(json)?),
            Kind::ControllerRevision => Self::Revision(read(json)?),
            Kind::ClusterOverride | Kind::Override => Self::Override(read(json)?),
            Kind::KarmadaOverride | Kind::KarmadaClusterOverride => Self::KarmadaOverride(read(json)?),
            Kind::Event => Self::Event(read(json)?),
            kind if karmada::TEMPLATE_KINDS.contains(&kind) => Self::WorkloadTemplate(read(json)?),
            _ => Self::Plain(read(json)?),
        })
    }
}

#[derive(Debug, Clone)]
pub struct Record {
    pub kind: Kind,
    pub object: Object,
    /// Kept as text, which is a tenth the size of a parsed tree.
    pub json: Option<Arc<str>>,
}

impl Record {
    pub fn decode(kind: Kind, json: &str, detail: Detail) -> Self {
        let object = Object::decode(kind, json).unwrap_or_else(|error| {
            Object::Unreadable(Arc::new(Unreadable {
                meta: salvage_meta(json),
                error: secrets::describe_json_error(&error),
            }))
        });
        Self { kind, object, json: (detail == Detail::Full).then(|| json.into()) }
    }

    /// For a binding that exists only in a rehearsal.
    pub fn of_binding(binding: Arc<kubefleet::Binding>) -> Self {
        Self { kind: binding.kind(), object: Object::Binding(binding), json: None }
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.object, Object::Unreadable(_))
    }

    /// Why it does not fit its type.
    pub fn error(&self) -> Option<&str> {
        self.as_model::<Unreadable>().map(|unreadable| &*unreadable.error)
    }

    pub fn meta(&self) -> &Meta {
        self.object.meta()
    }

    pub fn key(&self) -> Key {
        self.meta().key()
    }

    pub fn as_model<T: Modelled>(&self) -> Option<&Arc<T>> {
        T::within(&self.object)
    }

    /// The whole object, Secret values included.
    pub fn body(&self) -> Option<Value> {
        serde_json::from_str(self.json.as_deref()?).ok()
    }

    /// The key under which the state indexes this object: for most kinds, the rollout that it belongs to.
    pub fn parent(&self) -> Option<Key> {
        let meta = self.meta();
        match self.kind {
            Kind::ClusterPolicySnapshot
            | Kind::PolicySnapshot
            | Kind::ClusterResourceSnapshot
            | Kind::ResourceSnapshot
            | Kind::ClusterBinding
            | Kind::Binding => Some(Key::new(&meta.namespace, meta.labels.get(kubefleet::label::PARENT)?)),
            Kind::Eviction => Some(Key::global(&self.as_model::<kubefleet::Eviction>()?.spec.placement_name)),
            Kind::Work => kubefleet::Work::binding_of(meta),
            Kind::ClusterUpdateRun | Kind::UpdateRun => {
                Some(Key::new(&meta.namespace, &self.as_model::<staged::UpdateRun>()?.spec.placement_name))
            }
            Kind::KarmadaBinding | Kind::KarmadaClusterBinding | Kind::KarmadaWork | Kind::Estimate => {
                karmada::parent(self.kind, meta)
            }
            Kind::Pod | Kind::ControllerRevision | Kind::VolumeClaim => kruise::parent(meta),
            Kind::MemberReport => member::MemberReport::rollout_of(&meta.key()).map(|rollout| rollout.key),
            _ => None,
        }
    }
}

/// As much of a damaged object's metadata as can be read, so that it is listed in the right place.
pub fn salvage_meta(json: &str) -> Meta {
    if let Ok(Plain { meta }) = serde_json::from_str(json) {
        return meta;
    }
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    let field = |name: &str| &object["metadata"][name];
    let text = |name: &str| field(name).as_str().unwrap_or_default().into();
    Meta {
        name: text("name"),
        namespace: text("namespace"),
        resource_version: text("resourceVersion"),
        labels: Deserialize::deserialize(field("labels")).unwrap_or_default(),
        ..Meta::default()
    }
}
