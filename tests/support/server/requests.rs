//! What a test asks of its server, as the administrator.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Server, admin_token, eventually, text};

impl Server {
    /// One request as the administrator. The status is 0 if nothing answered. A PATCH is a merge patch,
    /// and APPLY stands for a server-side apply.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        let (method, content_type) = match method {
            "PATCH" => (method, "application/merge-patch+json"),
            "APPLY" => ("PATCH", "application/apply-patch+yaml"),
            _ => (method, "application/json"),
        };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1:{}{path}", self.port()))
            .header("Authorization", format!("Bearer {}", admin_token(self.dir())))
            .header("Content-Type", content_type);
        let reply = match body {
            Some(body) => self.http.run(request.body(body.to_string()).unwrap()),
            None => self.http.run(request.body(()).unwrap()),
        };
        let Ok(mut reply) = reply else { return (0, Value::Null) };
        let text = reply.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap_or_default();
        (reply.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// How long it takes to fetch a path and throw the bytes away.
    pub fn time_download(&self, path: &str) -> Duration {
        let began = Instant::now();
        let reply = self
            .http
            .get(format!("https://127.0.0.1:{}{path}", self.port()))
            .header("Authorization", format!("Bearer {}", self.admin_token()))
            .call()
            .unwrap();
        std::io::copy(&mut reply.into_body().into_reader(), &mut std::io::sink()).unwrap();
        began.elapsed()
    }

    #[track_caller]
    pub fn expect(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        let (status, reply) = self.call(method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect("GET", path, None)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.expect("PATCH", path, Some(patch))
    }

    /// The URL path of an object, from its type and name.
    pub fn path_of(&self, object: &Value) -> String {
        let api_version = text(&object["apiVersion"]);
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let mut known = self.resources.lock().unwrap();
        let plural = eventually(&format!("{} to be served", object["kind"]), || {
            let found = known.iter().find(|(at, resource)| {
                *at == root && resource["kind"] == object["kind"] && !text(&resource["name"]).contains('/')
            });
            let found = found.map(|(_, resource)| text(&resource["name"]).to_owned());
            if found.is_none() {
                known.extend(
                    self.call("GET", &root, None).1["resources"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|resource| (root.clone(), resource.clone())),
                );
            }
            found
        });
        let scope = object["metadata"]["namespace"]
            .as_str()
            .map(|namespace| format!("/namespaces/{namespace}"))
            .unwrap_or_default();
        format!("{root}{scope}/{plural}/{}", text(&object["metadata"]["name"]))
    }

    /// Creates an object, with its namespace and its status. The server starts it at generation 1, so
    /// each condition's `observedGeneration` is shifted to keep its distance from that.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let shift = object["metadata"]["generation"].as_i64().unwrap_or(1) - 1;
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp"] {
            object["metadata"].as_object_mut().unwrap().remove(field);
        }
        let status = object.as_object_mut().unwrap().remove("status");
        let path = self.path_of(&object);
        let collection = format!("{}?fieldValidation=Strict", path.rsplit_once('/').unwrap().0);
        let (code, mut created) = self.call("POST", &collection, Some(&object));
        if code != 201 {
            if let Some(namespace) = object["metadata"]["namespace"].as_str() {
                self.call("POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": namespace}})));
            }
            created = self.expect("POST", &collection, Some(&object));
        }
        let Some(mut status) = status else { return created };
        for condition in status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(observed) = condition["observedGeneration"].as_i64() {
                condition["observedGeneration"] = (observed - shift).max(0).into();
            }
        }
        self.patch(&format!("{path}/status?fieldValidation=Strict"), &json!({ "status": status }))
    }

    /// Gives one of [`USERS`] these RBAC rules across the cluster.
    pub fn grant(&self, user: &str, rules: &Value) {
        let rbac = "rbac.authorization.k8s.io";
        let metadata = json!({"name": format!("{user}-{}", fastrand::u32(..))});
        self.create(
            &json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
        );
        self.create(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": metadata["name"]}, "subjects": [{"kind": "User", "name": user}]}));
        // The authorizer learns of it through a watch.
        let rule = &rules[0];
        let access = json!({"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]});
        let review = json!({"spec": {"user": user, "resourceAttributes": access}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        eventually("the role to take effect", || {
            (self.expect("POST", path, Some(&review))["status"]["allowed"] == true).then_some(())
        });
    }
}
