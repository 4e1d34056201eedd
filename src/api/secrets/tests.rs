use serde_json::json;

use super::*;

#[test]
fn a_secret_is_masked_wherever_it_hides() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"password": "hunter2"}, "stringData": {"pin": "hunter2"}});
    let hiding_places = [
        json!({"kind": "Work", "spec": {"workload": {"manifests": [secret]}}}),
        json!({"kind": "ResourceEnvelope", "data": {"secret.yaml": secret}}),
        json!({"kind": "SecretList", "items": [{"data": {"a": "hunter2"}}]}),
        json!({"data": {"s.json": "{\"kind\":\t\"Secret\",\"data\":{\"a\":\"hunter2\"}}"}}),
        json!({"metadata": {"annotations": {"openshift.io/token-secret.value": "hunter2"}}}),
        json!({"resourceSelectors": [{"kind": "ResourceEnvelope"}], "policy": [{"path": "/data/s.yaml/data/a", "value": "hunter2"}]}),
        json!({"kind": "ConfigMap", "data": {"s.yaml": "apiVersion: v1\nkind: Secret\ndata:\n  password: hunter2"}}),
        json!({"spec": {"resource": {"kind": "Secret"}}, "status": {"aggregatedStatus": [{"appliedMessage": "denied, got hunter2"}]}}),
        json!({"spec": {"workload": {"manifests": [{"kind": "Secret"}]}}, "status": {"conditions": [{"message": "bad value: hunter2"}]}}),
        json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{\"value\":\"hunter2\"}"}}}),
        json!({"kind": "Secret", "observedDrifts": [{"path": "/data/password", "valueInHub": "hunter2"}]}),
        json!({"identifier": {"kind": "Secret"}, "diffDetails": {"observedDiffs": [{"path": "/data", "valueInMember": "map[a:hunter2]"}]}}),
        json!({"kind": "Secret", "condition": {"message": "data[a]: Invalid value: \"hunter2\""}}),
        json!({"resourceSelectors": [{"kind": "Secret"}], "policy": {"overrideRules": [{"jsonPatchOverrides": [{"op": "add", "path": "/data/a", "value": "hunter2"}]}]}}),
    ];
    for place in hiding_places {
        let shown = masked(place).to_string();
        assert!(!shown.contains("hunter2") && shown.contains(MASK), "{shown}");
    }
    assert_eq!(masked(secret)["data"], json!({"password": MASK}));
}

#[test]
fn other_values_stay_visible() {
    let settings = json!({"kind": "ConfigMap", "data": {"retentionDays": "90"}, "observedDiffs": [{"path": "/data/a", "valueInHub": "1"}]});
    assert_eq!(masked(settings.clone()), settings);
    let refusal = "spec.imagePullSecrets[0]: Invalid value: \"x\"";
    assert_eq!(shown_message("Deployment", refusal), refusal);
    assert_eq!(shown_value("Secret", "/metadata/labels/team", "shop"), "shop");
}

#[test]
fn a_decoding_error_does_not_quote_the_value() {
    let error = serde_json::from_str::<u8>("\"hunter2\"").unwrap_err();
    assert_eq!(describe_json_error(&error), "invalid type: string, expected u8");
}

#[test]
fn a_name_says_whether_its_value_is_a_credential() {
    let credentials = "PASSWORD DB_PASSWORD PGPASSWORD MYSQL_PWD DB_PASS db.password dbPassword DB_PASSWORD_PROD \
        PASSWORD2 API_KEY apiKey APIKEY x-api-key AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE STRIPE_KEY JWT_SECRET \
        client-secret GITHUB_TOKEN authToken _authToken --token example.com/api-token REDIS_AUTH Authorization \
        credentials.json ssh-privatekey tls.key passphrase client-key-data";
    for name in credentials.split(' ') {
        assert!(names_credential(name), "{name}");
    }
    let others = "secretName secretKeyRef secretRef SECRET_NAME tokenTTL TOKEN_URL PASSWORD_FILE PASSWORD_MIN_LENGTH \
        imagePullSecrets imagePullSecret existingSecret tlsSecret automountServiceAccountToken key topologyKey \
        PARTITION_KEY PUBLIC_KEY AWS_ACCESS_KEY_ID MAX_TOKENS tokenizer PWD bypass passthrough author AUTH_MODE \
        nginx.ingress.kubernetes.io/auth-secret --password-stdin passwordKey secretProviderClass KEYCLOAK_REALM";
    for name in others.split(' ') {
        assert!(!names_credential(name), "{name}");
    }
}

#[test]
fn only_the_credential_in_a_text_is_masked() {
    // `§` marks the credential.
    let texts = [
        "HOST=db\nDB_PASSWORD=§\nPORT=5432\n",
        "export API_TOKEN='§' # rotated\r\n",
        "[db]\nuser = app\npassword = \"§\"\n",
        "db:\n  password: §\n  secretName: login\n  tokenTTL: 30\n",
        "db:\n  password: |\n    §\n  host: db\n",
        "db: {user: app, password: §}",
        "env:\n- name: DB_PASSWORD\n  value: §\n- name: MODE\n  value: fast\n",
        "port 6379\nrequirepass §\n",
        "<db><password>§</password></db>",
        "--db-password=§",
        "args:\n- --password\n- §\n- --verbose\n",
        "args: ['--token', '§']",
        "curl -s -u ci:§ example.com",
        "serve --token § --verbose",
        "-Xmx1g -Ddb.password=§ -Dmode=fast",
        "Server=db;Password=§;Timeout=30",
        "postgres://app:§@db:5432/shop",
        "redis://:§@cache",
        "app:§@tcp(db:3306)/shop",
        "https://example.com/hook?api_key=§&page=2",
        "curl -H 'Authorization: Bearer §' https://example.com",
        "-----BEGIN RSA PRIVATE KEY-----\n§\n-----END RSA PRIVATE KEY-----\n",
        r#"refused {\"password\":\"§\",\"user\":\"app\"}"#,
        "map[name:DB_PASSWORD value:§]",
        "map[image:shop/auth:1.2 password:§ user:app]",
        r#"{"db":{"host":"db","password":"§"}}"#,
    ];
    for text in texts {
        let expected = json!(text.replace('§', "(masked)"));
        assert_eq!(masked(json!(text.replace('§', "hunter2"))), expected);
        assert_eq!(masked(expected.clone()), expected);
    }
    for (text, expected) in [
        ("PASSWORD=two wörds & more", "PASSWORD=(masked)"),
        (r#"password: "a\"b""#, r#"password: "(masked)""#),
        ("amqp://app:p@ss@mq/", "amqp://app:(masked)@mq/"),
        ("amqp://app:p/ss@mq/", "amqp://app:(masked)@mq/"),
    ] {
        assert_eq!(masked(json!(text)), expected);
    }
}

#[test]
fn a_credential_is_masked_wherever_an_object_holds_it() {
    let patch = |path: &str, value: Value| json!({"resourceSelectors": [{"kind": "Deployment"}], "policy": [{"op": "add", "path": path, "value": value}]});
    let places = [
        json!({"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}),
        json!({"args": ["--password", "hunter2"]}),
        json!({"httpHeaders": [{"name": "Authorization", "value": "Basic hunter2"}]}),
        json!({"kind": "ConfigMap", "data": {"api-key": "hunter2"}}),
        json!({"metadata": {"annotations": {"example.com/token": "hunter2"}}}),
        json!({"spec": {"password": {"value": "hunter2"}, "apiKeys": ["hunter2"]}}),
        json!({"observedDrifts": [{"path": "/data/DB_PASSWORD", "valueInMember": "hunter2"}]}),
        json!({"observedDrifts": [{"path": "/spec/containers/0/env/1/value", "valueInMember": "hunter2"}]}),
        patch("/spec/containers/0/env/-", json!({"name": "TOKEN", "value": "hunter2"})),
        patch("/spec/containers/0/env/1/value", json!("hunter2")),
        patch("/spec/containers/0/args/1", json!("hunter2")),
        patch("/spec/manifest/data/pin", json!("hunter2")),
        patch("/spec/manifest", json!({"stringData": {"pin": "hunter2"}})),
        json!({"resourceSelectors": [{"kind": "ConfigMap"}],
            "fieldOverrider": [{"fieldPath": "/data/s.yaml", "yaml": [{"subPath": "/data/pin", "value": "hunter2"}]}]}),
    ];
    for place in places {
        let shown = masked(place);
        assert!(!shown.to_string().contains("hunter2") && is_masked(&shown), "{shown}");
    }
}

#[test]
fn references_switches_and_ordinary_settings_are_not_masked() {
    let harmless = json!({
        "metadata": {"labels": {"token": "blue"}, "annotations": {"checksum/config": "0a1b"}},
        "automountServiceAccountToken": false,
        "image": "registry.example.com:5000/auth:1.2@sha256:0a1b",
        "imageID": "docker-pullable://registry.example.com:5000/token@sha256:0a1b",
        "args": ["--token-ttl", "30", "--password-file=/etc/db/password", "--password=$(DB_PASSWORD)", "--token", "-v"],
        "env": [
            {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}},
            {"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": "/var/run/google/key.json"},
            {"name": "TOKEN", "value": ""},
            {"name": "AUTH_URL", "value": "http://auth:8080/login?user=a@example.com"},
        ],
        "volumes": [{"name": "token", "secret": {"secretName": "login"}}],
        "data": {"app.yaml": "tokenTTL: 30\nsecret:\n  secretName: login\nauth: true\nsecret: {name: login}\n"},
        "message": "failed to authorize: failed to fetch anonymous token: unexpected status: 401",
        "resourceSelectors": [{"kind": "ConfigMap"}],
        "policy": [{"path": "/data/mode", "value": "fast"}, {"path": "/spec/containers/0/env/0/value", "value": "eu-west-1"}],
    });
    assert_eq!(masked(harmless.clone()), harmless);
}

#[test]
fn a_change_is_told_only_where_a_masked_value_changed() {
    let settings = |pin: &str, mode: &str| json!({"data": {"a.env": format!("PASSWORD={pin}\nMODE=1"), "b.env": format!("PASSWORD=same\nMODE={mode}")}});
    assert_eq!(masked_changes(&settings("old", "1"), &settings("new", "2")), ["/data/a.env"]);
}

#[test]
fn what_a_webhook_or_a_policy_says_about_a_secret_is_cut() {
    for lead_in in [
        r#"admission webhook "strength.example.com" denied the request: "#,
        "ValidatingAdmissionPolicy 'strength' with binding 'all' denied request: ",
        "Validation failed for ValidatingAdmissionPolicy 'strength' with binding 'all': ",
    ] {
        let message = format!("{lead_in}hunter2 is too weak");
        assert_eq!(shown_message("Secret", &message), format!("{lead_in}(masked)"));
        assert_eq!(shown_message("Deployment", &message), message);
        let event = masked(json!({"involvedObject": {"kind": "Secret"}, "message": message}));
        assert_eq!(event["message"], format!("{lead_in}(masked)"));
    }
}

#[test]
fn a_known_value_is_found_in_any_spelling_and_in_pieces() {
    let mut known = KnownSecrets::default();
    for value in ["aHVudGVyMg==", "a \"b\"", "0123456789abcdéf", "42"] {
        known.add(value);
    }
    assert_eq!(
        known.remove_from(r#"hunter2, aHVudGVyMg==, a \"b\", YSAiYiI=, 0123456789…, 42 and 422"#),
        "(masked), (masked), (masked), (masked), (masked)…, (masked) and 422"
    );
}
