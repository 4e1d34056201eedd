//! Giving a test server its CRDs.

use std::{env, fs, path::Path};

use serde_json::Value;

use super::{Server, eventually, text};

impl Server {
    /// Starts with the CRDs of the API groups whose names contain one of `groups`: the real ones if
    /// `ROLLSCOPE_TEST_CRDS` names their folder, and otherwise `own`, the output of `rollscope crds`.
    pub fn with_crds(groups: &[&str], own: &str) -> Self {
        let server = Self::bare();
        server.install_crds(groups, own);
        server
    }

    pub fn install_crds(&self, groups: &[&str], own: &str) {
        let mut crds = env::var_os("ROLLSCOPE_TEST_CRDS")
            .map(|folder| documents_under(Path::new(&folder), groups))
            .unwrap_or_default();
        let has =
            |crds: &[Value], crd: &Value| crds.iter().any(|real| real["metadata"]["name"] == crd["metadata"]["name"]);
        let stand_ins: Vec<_> = documents(own).into_iter().filter(|crd| !has(&crds, crd)).collect();
        crds.extend(stand_ins);
        crds.retain(|crd| {
            groups.iter().any(|group| crd["spec"]["group"].as_str().is_some_and(|name| name.contains(group)))
        });
        self.establish(&crds);
    }

    /// Installs every CRD in a folder.
    pub fn install_crds_from(&self, folder: &Path) {
        self.establish(&documents_under(folder, &[""]));
    }

    pub fn establish(&self, crds: &[Value]) {
        let collection = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        for crd in crds {
            self.expect("POST", collection, Some(crd));
        }
        for crd in crds {
            let spec = &crd["spec"];
            let version =
                spec["versions"].as_array().unwrap().iter().find(|version| version["storage"] == true).unwrap();
            let path =
                format!("/apis/{}/{}/{}", text(&spec["group"]), text(&version["name"]), text(&spec["names"]["plural"]));
            eventually(&path, || (self.call("GET", &path, None).0 == 200).then_some(()));
        }
    }
}

/// The objects in YAML text, with any List opened.
pub fn documents(yaml: &str) -> Vec<Value> {
    let options = serde_saphyr::options! { budget: None };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options).unwrap();
    documents
        .into_iter()
        .flat_map(|document| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]))
        .collect()
}

fn documents_under(folder: &Path, groups: &[&str]) -> Vec<Value> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| match path.extension() {
            _ if path.is_dir() => documents_under(&path, groups),
            Some(extension) if extension == "yaml" => {
                let yaml = fs::read_to_string(path).unwrap();
                if groups.iter().any(|group| yaml.contains(group)) { documents(&yaml) } else { Vec::new() }
            }
            _ => Vec::new(),
        })
        .collect()
}
