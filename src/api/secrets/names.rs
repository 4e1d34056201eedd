//! Which names say that their value is a credential, and which values cannot be one.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;

use super::marker::pattern;

/// These also count at the end of a longer word, as in `PGPASSWORD`.
const ENDINGS: &str = "password passwords passwd passphrase requirepass masterauth token secret apikey accesskey \
    secretkey privatekey credential credentials";
/// Before `key`, these make it a credential.
const SECRET_KEYS: &str = "access account admin api app auth client crypto encryption hmac jwt licence license master \
    private secret service session shared signing ssh subscription tls write";
/// A variable such as `STRIPE_KEY` is a credential, unless one of these comes before `KEY`.
const PLAIN_KEYS: &str = "annotation cache config group hash idempotency label lock message object partition primary \
    public range routing shard sort topology";
/// Before `secret`, these make it the name of a Secret.
const SECRET_OBJECTS: &str = "ca cert certificate config external pull ssl tls";
/// A name that starts with one of these is a switch, a limit or a reference.
const SWITCHES: &str = "allow ask automount disable enable existing has is max min no num require skip use";
/// After a credential's word, these make the name one of a setting about it.
const SETTINGS: &str = "address age alg algorithm annotations arn audience backend bucket bytes cache claim class \
    command count days dir directory disabled domain driver duration enabled encoder endpoint engine env expiration \
    expire expires expiry field file filename files format header helper host hours id ids interval issuer key keys \
    kind label labels len length lifetime limit location manager max method min minutes mode mount ms name names \
    namespace path pattern period policy port prefix process project prompt provider ref reference refresh refs \
    regex region required reset retries role rotation scope scopes seconds selector server service size source stdin \
    store strategy strength suffix template timeout ttl type uri url user username validity var version volume";

static HINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)pass|pwd|pw\b|secret|token|key|credential|creds|auth"));

/// A switch, a reference to a variable, a template, or the path of a mounted file.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(?:
            (?i-u: 0|1|true|false|yes|no|on|off|null|none|enabled|disabled|required|optional|basic|bearer|oidc|oauth2? )
            | \$\([A-Za-z0-9_.-]+\) | \$\{[A-Za-z0-9_.-]+\} | \$[A-Z_]+ | \{\{[^{}]*\}\}
            | /(?:app|certs|config|data|etc|home|mnt|opt|root|run|secrets?|tmp|usr|var|vault)/[A-Za-z0-9_./-]+
        )?$",
    )
});

/// A short word, a quantity, a version, a region, a host, a URL, a flag, a log level or a stage.
static PLAIN_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(?:
            [A-Za-z0-9]{1,3} | [0-9]{1,5}(?:ms|[smhd%]|[KMGT]i?)? | v?[0-9]+(?:\.[0-9]+){1,3}
            | (?:[a-z]+-)?(?:(?:north|south|east|west|central)+)(?:us|europe|asia)?(?:-?[0-9][a-z]?)?
            | [a-z0-9.-]+\.(?:svc|local|internal|com|net|org|io)(?::[0-9]+)?
            | [a-z][a-z0-9+]*://[!-~]+ | --[a-z][!-~]*
            | (?i-u: trace|debug|verbose|info|warn|warning|error|fatal|test|staging|canary|stable|prod|production )
        )$",
    )
});

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether the text could hold the name of a credential. It is much faster than [`names_credential`].
pub(super) fn has_hint(text: &str) -> bool {
    HINT.is_match(text)
}

/// Whether a variable, key, flag or header of this name holds a credential.
pub fn names_credential(name: &str) -> bool {
    if !has_hint(name) {
        return false;
    }
    let own_name = name.rsplit('/').next().unwrap_or(name);
    let snake_case = own_name.to_snake_case();
    let words: Vec<_> = snake_case.split('_').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect();
    if is_in(SWITCHES, words[0]) {
        return false;
    }
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
    let is_annotation = own_name != name;
    (0..words.len()).any(|at| {
        let before = if at == 0 { "" } else { words[at - 1] };
        let after = &words[at + 1..];
        let is_credential = match words[at] {
            "key" | "keys" if is_in(SECRET_KEYS, before) => true,
            "key" => is_variable && at > 0 && !is_in(PLAIN_KEYS, before),
            "secret" if is_annotation => is_in("client shared signing webhook", before),
            "secret" => !is_in(SECRET_OBJECTS, before),
            "tokens" => is_in(SECRET_KEYS, before),
            "pass" => before != "proxy" || is_variable,
            "pwd" | "pw" => name != "PWD",
            "creds" => true,
            "auth" | "authorization" => after.is_empty(),
            word => ENDINGS.split(' ').any(|ending| word.ends_with(ending)),
        };
        is_credential && !after.iter().any(|word| is_in(SETTINGS, word))
    })
}

/// Whether a value is no credential, even under the name of one.
pub(super) fn is_harmless(value: &str) -> bool {
    HARMLESS.is_match(value)
}

/// Whether a value may be shown although its name is not known.
pub(super) fn is_plain_setting(value: &str) -> bool {
    is_harmless(value) || PLAIN_SETTING.is_match(value)
}

pub(super) fn is_last_applied(key: &str) -> bool {
    key.contains("last-applied") || key.contains("kapp.k14s.io/original")
}

/// Helm charts and KubeFleet's member agent keep a plain hash of content that can hold credentials.
pub(super) fn is_checksum(key: &str) -> bool {
    key.starts_with("checksum/") || key == "kubernetes-fleet.io/spec-hash"
}
