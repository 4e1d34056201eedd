//! The demo's application, on a real API server.

use rollscope::demo::{Application, Delivery, Part};

use crate::support::server_with;

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_real_server_keeps_every_field_of_the_application() {
    let server = server_with(&["fleet", "karmada", "kruise"]);
    let deliveries = [Delivery::Rolling, Delivery::Staged, Delivery::Karmada, Delivery::CloneSet];
    server.establish(&[Application::new("shop", Delivery::Rolling, "1.4").definition()]);
    // Only KubeFleet's own CRDs have one for strategies.
    let strategies = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterstagedupdatestrategies";
    let has_strategies = server.call("GET", strategies, None).0 == 200;
    for (number, delivery) in deliveries.into_iter().enumerate() {
        let first = Application::new(&format!("shop-{number}"), delivery, "1.4");
        let application = first.with(Part::Selectors, "1.5").with(Part::Addition, "1.5");
        for object in application.objects().into_iter().chain(application.neighbours()) {
            if object["kind"] == "ClusterStagedUpdateStrategy" && !has_strategies {
                continue;
            }
            // A server adds defaults. It would remove or change only what is not valid.
            let changes = json_patch::diff(&object, &server.create(&object)).0;
            let lost: Vec<_> =
                changes.iter().filter(|change| !matches!(change, json_patch::PatchOperation::Add(_))).collect();
            assert!(lost.is_empty(), "{} {}: {lost:?}", object["kind"], object["metadata"]["name"]);
        }
    }
}
