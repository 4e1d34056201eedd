//! What to do about a problem: a sentence, and the commands in it as lists of arguments.

use std::{
    borrow::Cow,
    fmt,
    sync::{PoisonError, RwLock},
};

/// Makes a [`Command`]. Each `{}` takes one value, which stays within one argument whatever it holds.
///
/// `command!("kubectl get pod {} -n {}", name, namespace)`
macro_rules! command {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::api::Command::new($template, &[$(&$value),*])
    };
}

/// Makes a [`NextStep`] from words, commands and other next steps, in order.
///
/// `next_step!["see ", command!("rollscope why {}", rollout), " first"]`
macro_rules! next_step {
    ($($piece:expr),* $(,)?) => {
        $crate::api::NextStep::default()$(.then($piece))*
    };
}

pub(crate) use command;
pub(crate) use next_step;

/// The flags with which this process reaches its hub. A pasted command without them would run against another cluster.
static AIM: RwLock<Vec<(&str, String)>> = RwLock::new(Vec::new());

/// A command for the user to run. Printing it is the one place where arguments are quoted for a shell.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command(Vec<Argument>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Argument {
    /// From our own source, so it can be a pipe or a placeholder such as `CONTEXT`.
    Fixed(&'static str),
    /// Holds text from a cluster or from the user.
    Value(String),
}

impl Command {
    /// From now on, each `kubectl` and `rollscope` command is printed with these flags.
    pub fn aim_all(flags: Vec<(&'static str, String)>) {
        *AIM.write().unwrap_or_else(PoisonError::into_inner) = flags;
    }

    /// `kubectl` on a member. This assumes that it has a context named after it.
    pub fn on_member(cluster: &str) -> Self {
        command!("kubectl --context {}", cluster)
    }

    /// After each program, the flags that the command does not have already.
    fn aimed(&self) -> Vec<Argument> {
        let aim = AIM.read().unwrap_or_else(PoisonError::into_inner);
        let has = |word| self.0.contains(&Argument::Fixed(word));
        let flags = aim.iter().filter(|(flag, _)| !has(flag) && !has("--from") && !has("demo"));
        let flags = flags.flat_map(|(flag, value)| [Argument::Fixed(flag), Argument::Value(value.clone())]);
        let each = self.0.iter().map(|argument| {
            let is_program = matches!(argument, Argument::Fixed("kubectl" | "rollscope"));
            [argument.clone()].into_iter().chain(flags.clone().filter(move |_| is_program))
        });
        each.flatten().collect()
    }

    pub fn new(template: &'static str, values: &[&dyn fmt::Display]) -> Self {
        let mut values = values.iter();
        let arguments = template.split(' ').map(|word| match word.split_once("{}") {
            Some((before, after)) => Argument::Value(format!(
                "{before}{}{after}",
                values.next().map(ToString::to_string).unwrap_or_default()
            )),
            None => Argument::Fixed(word),
        });
        Self(arguments.collect())
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Adds `-n NAMESPACE`, unless the namespace is empty.
    pub fn in_namespace(self, namespace: &str) -> Self {
        if namespace.is_empty() { self } else { self.and(command!("-n {}", namespace)) }
    }

    /// The program and its arguments, unquoted.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|argument| match argument {
            Argument::Fixed(word) => *word,
            Argument::Value(value) => value.as_str(),
        })
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = self.aimed();
        let quoted = arguments.iter().map(|argument| match argument {
            Argument::Fixed(word) => Cow::from(*word),
            Argument::Value(value) => shell_escape::unix::escape(value.into()),
        });
        f.write_str(&quoted.collect::<Vec<_>>().join(" "))
    }
}

/// Printed as one sentence, with each command in backticks.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NextStep(Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Words(Cow<'static, str>),
    Command(Command),
}

impl NextStep {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Command(command) => Some(command),
            Piece::Words(_) => None,
        })
    }
}

impl From<&'static str> for NextStep {
    fn from(words: &'static str) -> Self {
        Self(vec![Piece::Words(words.into())])
    }
}

impl From<String> for NextStep {
    fn from(words: String) -> Self {
        Self(vec![Piece::Words(words.into())])
    }
}

impl From<Command> for NextStep {
    fn from(command: Command) -> Self {
        Self(vec![Piece::Command(command)])
    }
}

impl From<&NextStep> for NextStep {
    fn from(step: &NextStep) -> Self {
        step.clone()
    }
}

impl<T: Into<NextStep>> From<Option<T>> for NextStep {
    fn from(piece: Option<T>) -> Self {
        piece.map(Into::into).unwrap_or_default()
    }
}

impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Words(words) => f.write_str(words),
            Piece::Command(command) => write!(f, "`{command}`"),
        })
    }
}

impl serde::Serialize for NextStep {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_real_shell_reads_each_value_as_one_argument() {
        for name in ["web", "web;echo x", "a b", "$(id)", "`id`", "it's", "!x", "*", "{}", "", r#"{"spec":1}"#] {
            let line = command!("printf '%s|' {} --member {}=CONTEXT", name, name).to_string();
            let printed = std::process::Command::new("sh").args(["-c", &line]).output().unwrap().stdout;
            assert_eq!(String::from_utf8(printed).unwrap(), format!("{name}|--member|{name}=CONTEXT|"), "{line}");
        }
    }

    #[test]
    fn ordinary_names_and_our_own_pipes_are_not_quoted() {
        let undo = command!("rollscope why {} --previous | kubectl apply -f -", "rp/shop/web-1.2");
        assert_eq!(
            next_step!["to go back: ", undo].to_string(),
            "to go back: `rollscope why rp/shop/web-1.2 --previous | kubectl apply -f -`"
        );
    }
}
