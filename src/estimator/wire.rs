//! The messages of the scheduler-estimator's `GetUnschedulableReplicas`.

pub const METHOD: &str = "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator/GetUnschedulableReplicas";

#[derive(Clone, PartialEq, prost::Message)]
pub struct Request {
    #[prost(string, tag = "1")]
    pub cluster: String,
    #[prost(message, optional, tag = "2")]
    pub resource: Option<Reference>,
    #[prost(int64, tag = "3")]
    pub threshold_nanoseconds: i64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Reference {
    #[prost(string, tag = "1")]
    pub api_version: String,
    #[prost(string, tag = "2")]
    pub kind: String,
    #[prost(string, tag = "3")]
    pub namespace: String,
    #[prost(string, tag = "4")]
    pub name: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Response {
    #[prost(int32, tag = "1")]
    pub unschedulable_replicas: i32,
}
