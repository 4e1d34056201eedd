//! The user's own health rules, in CEL, with the fields and the order of Flux's `healthCheckExprs`.

use std::{
    borrow::Borrow,
    collections::HashMap,
    fmt,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, Program};
use serde::Deserialize;
use serde_json::Value;

use super::{Complaint, Standing, general};
use crate::api::{Identity, secrets, split_api_version, text, whole_number};

/// The fields of an object that an expression may name.
const VARIABLES: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

static STANDARD_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// One `[[health]]` table of the config file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WrittenRule {
    pub api_version: String,
    pub kind: String,
    #[serde(alias = "in-progress")]
    pub in_progress: Option<String>,
    pub failed: Option<String>,
    pub current: Option<String>,
    #[serde(default, alias = "no-health")]
    pub no_health: bool,
}

enum Check {
    NoHealth,
    Expressions { in_progress: Option<Box<Program>>, failed: Option<Box<Program>>, current: Box<Program> },
}

struct Rule {
    group: String,
    kind: String,
    check: Check,
}

#[derive(Clone, Default)]
pub struct HealthRules(Arc<[Rule]>);

impl fmt::Debug for HealthRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|rule| &rule.kind)).finish()
    }
}

fn compile(field: &str, source: &str) -> Result<Box<Program>, String> {
    STANDARD_LIBRARY.compile(source).map(Box::new).map_err(|errors| match errors.errors.first() {
        Some(error) => {
            format!("`{field}` is not valid CEL at character {}: {}", error.pos.1, text::shorten(&error.msg, 80))
        }
        None => format!("`{field}` is not valid CEL"),
    })
}

impl Check {
    fn of(written: &WrittenRule) -> Result<Self, String> {
        let optional = |field, source: &Option<String>| source.as_ref().map(|it| compile(field, it)).transpose();
        let in_progress = optional("inProgress", &written.in_progress)?;
        let failed = optional("failed", &written.failed)?;
        match (optional("current", &written.current)?, written.no_health) {
            (Some(current), false) => Ok(Self::Expressions { in_progress, failed, current }),
            (None, false) => Err("it needs `current`, or else `noHealth = true`".to_owned()),
            (None, true) if in_progress.is_none() && failed.is_none() => Ok(Self::NoHealth),
            (_, true) => Err("it has both `noHealth` and an expression".to_owned()),
        }
    }
}

impl HealthRules {
    /// The error names the rule and what is wrong with it.
    pub fn new(written: &[WrittenRule]) -> Result<Self, String> {
        let mut rules = Vec::<Rule>::new();
        for one in written {
            let wrong = |why: &str| format!("the rule for {}: {why}", one.kind);
            let (group, version) = split_api_version(&one.api_version);
            if version.contains('.') {
                return Err(wrong(&format!("its apiVersion lacks the version, as in {version}/v1")));
            }
            if rules.iter().any(|rule| rule.group == group && rule.kind.eq_ignore_ascii_case(&one.kind)) {
                return Err(wrong("there are two of them"));
            }
            let check = Check::of(one).map_err(|why| wrong(&why))?;
            rules.push(Rule { group: group.to_owned(), kind: one.kind.clone(), check });
        }
        Ok(Self(rules.into()))
    }

    /// A rule is for every version of its kind.
    fn find(&self, manifest: &Identity) -> Option<&Check> {
        let is_for = |rule: &&Rule| rule.group == *manifest.group && rule.kind.eq_ignore_ascii_case(&manifest.kind);
        self.0.iter().find(is_for).map(|rule| &rule.check)
    }

    /// What the user has said of whether this kind has a health.
    pub fn has_health(&self, manifest: &Identity) -> Option<bool> {
        self.find(manifest).map(|check| !matches!(check, Check::NoHealth))
    }

    /// `None` if there is no rule for its kind.
    pub fn judge<T: Borrow<Value>>(&self, manifest: &Identity, object: impl FnOnce() -> T) -> Option<Standing> {
        let Check::Expressions { in_progress, failed, current } = self.find(manifest)? else {
            return Some(Standing::Done);
        };
        let object = object();
        let object = object.borrow();
        if general::is_outdated(&object["status"], whole_number::of(&object["metadata"]["generation"])) {
            return Some(Standing::Underway("its controller has not seen the latest spec".to_owned()));
        }
        let standing = evaluate(object, in_progress.as_deref(), failed.as_deref(), current).unwrap_or_else(|why| {
            if object["status"].is_null() { Standing::Unreported } else { Standing::Unknown(why) }
        });
        Some(standing.map_text(|words| secrets::shown_message(&manifest.kind, words)))
    }
}

fn evaluate(
    object: &Value,
    in_progress: Option<&Program>,
    failed: Option<&Program>,
    current: &Program,
) -> Result<Standing, String> {
    let mut context = Context::with_env(STANDARD_LIBRARY.clone());
    for name in VARIABLES {
        context.add_variable_from_value(name, to_cel(object.get(name).unwrap_or(&serde_json::json!({}))));
    }
    let holds = |field: &str, program: Option<&Program>| match program.map(|program| program.execute(&context)) {
        None => Ok(false),
        Some(Ok(cel::Value::Bool(holds))) => Ok(holds),
        Some(Ok(_)) => Err(format!("the `{field}` of your health rule gives neither true nor false")),
        Some(Err(error)) => Err(format!("the `{field}` of your health rule fails: {}", describe(&error))),
    };
    Ok(if holds("inProgress", in_progress)? {
        Standing::Underway("your health rule says that it is in progress".to_owned())
    } else if holds("failed", failed)? {
        let own_words = match general::judge("", &object["status"], None) {
            Standing::Failing(complaint) => complaint,
            _ => Complaint::default(),
        };
        Standing::Failed(Complaint { reason: "your health rule says so".to_owned(), ..own_words })
    } else if holds("current", Some(current))? {
        Standing::Done
    } else {
        Standing::Underway("your health rule does not call it current yet".to_owned())
    })
}

/// Other errors print the values that they are about, and a spec can hold a password.
fn describe(error: &cel::ExecutionError) -> String {
    match error {
        cel::ExecutionError::NoSuchKey(key) => format!("the object has no field {key}"),
        cel::ExecutionError::UndeclaredReference(name) => format!("{name} is not a known variable or function"),
        _ => "it uses a value of the wrong type, or an index that does not exist".to_owned(),
    }
}

/// As in Kubernetes, a whole number is an `int`. Going through serde would make it a `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(holds) => cel::Value::Bool(*holds),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}
