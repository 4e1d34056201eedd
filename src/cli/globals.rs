//! The flags that every command takes, and the source that they name.

use std::{collections::BTreeSet, env, path::PathBuf, sync::Arc, time::Duration};

use super::{
    config::{Config, When},
    estimators,
    loaded::Loaded,
    output,
    output::Format,
    source,
    source::Source,
    values::{duration, moment, timeout},
};
use crate::{
    actions::{Operator, Planner, Requester, UNKNOWN_USER},
    api::{Command, Problem, RolloutRef, RolloutSearch, Time, command, next_step},
    cluster::{
        Clock, Cluster, Freshness, Members, NoMembers, Reader, Writer,
        dump::Dump,
        live::{Access, Live, LiveMemberWriters, LiveMembers, Unasked, Warnings},
        recording::{Player, is_recording},
    },
    observe::{self, Sources},
    state::Scope,
    ui::{Origin, Theme},
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// As for kubectl
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// As for kubectl
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig's user to log in as, in place of the context's own
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// Impersonate this user
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// Impersonate this group; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// Give up on one request after this long; 0 waits as long as the server keeps sending
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout)]
    request_timeout: Option<Duration>,
    /// Only the rollouts in this namespace
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// Every namespace, which is the default
    #[arg(short = 'A', long, global = true)]
    all_namespaces: bool,
    /// Read a dump or a recording instead of a cluster: a file, a folder, or - for standard input
    #[arg(long, global = true, value_name = "PATH")]
    pub from: Option<PathBuf>,
    /// With --from, the moment to read it at [default: its newest timestamp]
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    pub now: Option<Time>,
    /// table, json, yaml or jsonpath=TEMPLATE; for `get` also name or wide, and for `plan -f` markdown [default: table]
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// How long without progress counts as stuck
    #[arg(long, global = true, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    stuck_after: Duration,
    /// Read no member cluster, unless a command such as `logs` is about one
    #[arg(long, global = true)]
    no_members: bool,
    /// [default: auto, which honours NO_COLOR]
    #[arg(long, global = true, value_name = "WHEN")]
    color: Option<When>,
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    ascii: bool,
    /// Settings [default: ~/.config/rollscope/config.toml]
    #[arg(long = "config", global = true, value_name = "FILE", env = "ROLLSCOPE_CONFIG")]
    pub config_file: Option<PathBuf>,
    #[command(flatten)]
    estimators: estimators::Args,
    #[arg(skip)]
    pub config: Config,
    /// The members that `why --member` names.
    #[arg(skip)]
    pub asked_members: BTreeSet<String>,
    #[arg(skip)]
    pub warnings: Warnings,
}

impl Globals {
    pub fn namespace(&self) -> Option<&str> {
        if self.all_namespaces { None } else { self.namespace.as_deref() }
    }

    pub fn stuck_after(&self) -> i64 {
        self.stuck_after.as_secs() as i64
    }

    pub fn format(&self) -> Format {
        self.output.unwrap_or_default()
    }

    pub fn theme(&self) -> Theme {
        let theme = &self.config.theme;
        let colour = match self.color.or(theme.color).unwrap_or(When::Auto) {
            When::Auto => env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            when => when == When::Always,
        };
        // Some terminals tell their background as the last field of COLORFGBG.
        let light = theme.light.unwrap_or_else(|| {
            env::var("COLORFGBG").is_ok_and(|colours| colours.ends_with(";15") || colours.ends_with(";7"))
        });
        Theme { colour, ascii: self.ascii || theme.ascii, light }
    }

    pub fn access(&self) -> Access {
        Access {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            context_flag: None,
            user: self.user.clone(),
            as_user: self.as_user.clone(),
            as_groups: self.as_group.clone(),
            request_timeout: self.request_timeout.filter(|limit| !limit.is_zero()),
            warnings: self.warnings.clone(),
        }
    }

    /// The flags for another context. Who to be and where the estimators are was said of the first cluster only.
    pub fn for_other_context(&self, context: String) -> Self {
        Self {
            context: Some(context),
            user: None,
            as_user: None,
            as_group: Vec::new(),
            estimators: estimators::Args::default(),
            ..self.clone()
        }
    }

    pub fn names_a_login(&self) -> bool {
        self.user.is_some() || self.as_user.is_some()
    }

    /// Makes the commands that we print reach the same cluster as we do.
    pub fn aim_commands_at(&self, context: Option<&str>) {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| ("--kubeconfig", path.display().to_string()));
        Command::aim_all(
            kubeconfig.into_iter().chain(context.map(|context| ("--context", context.to_owned()))).collect(),
        );
    }

    pub async fn source(&self) -> Result<Source, Problem> {
        let Some(path) = &self.from else { return self.watching(&self.connect(&self.access()).await?).await };
        if is_recording(path) {
            let (source, player) = source::recording(path, self.now, Player::end)?;
            let stale =
                player.staleness(source.clock.now()).map(|why| format!("this is the last known state, as {why}"));
            player.damage().into_iter().chain(stale).for_each(|words| output::remark(&format!("warning: {words}")));
            return Ok(source);
        }
        let name = path
            .file_name()
            .filter(|name| *name != "-")
            .map_or("stdin".into(), |name| name.to_string_lossy())
            .into_owned();
        let dump = Dump::open(path)?;
        let dump = if self.now.is_some() { dump.dated() } else { dump };
        let now = self.now.or(dump.taken()).unwrap_or_else(|| Clock::wall().now());
        Ok(Source {
            reader: Arc::new(dump),
            members: if self.asked_members.is_empty() { Arc::new(NoMembers) } else { self.members(None) },
            clock: Clock::stopped_at(now),
            name,
            origin: Origin::Dump,
            contexts: Vec::new(),
        })
    }

    pub async fn connect(&self, access: &Access) -> Result<Live, Problem> {
        match (&self.from, self.now) {
            (Some(_), _) => Err(Problem::new(
                "this needs a cluster, and --from names a file",
                next_step!["leave --from out, or see what would happen with --dry-run or ", command!("rollscope plan")],
            )),
            (_, Some(_)) => {
                Err(Problem::new("--now needs --from: a live cluster can only be read as it is", "leave --now out"))
            }
            _ => Live::connect(access).await,
        }
    }

    pub async fn watching(&self, live: &Live) -> Result<Source, Problem> {
        let saved = self.config.estimators(live.context());
        let reader = self.estimators.wrap(Arc::new(live.clone()), saved, &self.access()).await?;
        let members = self.members(Some(live.clone()));
        Ok(Source {
            reader,
            members,
            clock: Clock::wall(),
            name: live.context().to_owned(),
            origin: Origin::Live,
            contexts: live.contexts().to_vec(),
        })
    }

    fn members(&self, hub: Option<Live>) -> Arc<dyn Members> {
        let reads_all = hub.is_some() && !self.no_members && self.config.read_members != Some(false);
        let unasked = if reads_all { Unasked::All } else { Unasked::Only(self.asked_members.clone()) };
        Arc::new(LiveMembers::new(hub, self.access(), self.config.members.clone(), unasked))
    }

    /// A source, with the settings by which it is judged.
    pub fn sources(&self, source: &Source) -> Sources {
        let Source { reader, members, clock, .. } = source.clone();
        Sources { reader, members, clock, stuck_after: self.stuck_after(), rules: self.config.rules.clone() }
    }

    /// For a dry run.
    pub fn planner(&self, source: &Source, requester: Requester) -> Planner {
        Planner { sources: self.sources(source), user: UNKNOWN_USER.to_owned(), requester }
    }

    pub fn operator_of(&self, cluster: Cluster, user: String, members: Arc<dyn Members>) -> Operator {
        Operator { rules: self.config.rules.clone(), ..Operator::new(cluster, user, members, self.stuck_after()) }
    }

    pub async fn live_operator(&self, live: &Live, cluster: Cluster, members: Arc<dyn Members>) -> Operator {
        let globals = self.clone();
        let unasked = Unasked::Only(BTreeSet::new());
        let own = LiveMembers::new(Some(live.clone()), self.access(), self.config.members.clone(), unasked);
        let permit = move |member: &Live| globals.writing(member, Arc::new(member.clone()));
        let member_writers = Arc::new(LiveMemberWriters(own, Box::new(permit)));
        Operator { member_writers, ..self.operator_of(cluster, live.user().await, members) }
    }

    /// A source, and where its server may be asked for dry runs, a writer for those.
    pub async fn source_and_dry_runs(&self) -> Result<(Source, Option<Arc<dyn Writer>>), Problem> {
        if self.from.is_some() {
            return Ok((self.source().await?, None));
        }
        let live = self.connect(&self.access()).await?;
        let source = self.watching(&live).await?;
        let server = self.writing(&live, source.reader.clone()).ok().map(|cluster| cluster.writer);
        Ok((source, server))
    }

    /// The one way from a connection to a handle that can write.
    pub fn writing(&self, live: &Live, reader: Arc<dyn Reader>) -> Result<Cluster, Problem> {
        if self.config.is_read_only(live.context()) {
            return Err(Problem::new(
                format!("context {} is read-only in your rollscope config", live.context()),
                "choose another with --context, or take it out of read-only-contexts",
            ));
        }
        Ok(Cluster { reader, writer: live.open_writer(), clock: Clock::wall() })
    }

    async fn operator(&self) -> Result<(Operator, Source), Problem> {
        let live = self.connect(&self.access()).await?;
        let source = self.watching(&live).await?;
        Ok((
            self.live_operator(&live, self.writing(&live, source.reader.clone())?, source.members.clone())
                .await
                .telling(|words| super::output::remark(&words)),
            source,
        ))
    }

    /// Without `writes` there is no operator, and the source can be a file.
    pub async fn source_and_operator(&self, writes: bool) -> Result<(Source, Option<Operator>), Problem> {
        if writes {
            self.operator().await.map(|(operator, source)| (source, Some(operator)))
        } else {
            Ok((self.source().await?, None))
        }
    }

    pub async fn find(&self, reader: &dyn Reader, typed: &str, now: Time) -> Result<RolloutRef, Problem> {
        observe::find(reader, &RolloutSearch::parse(typed, self.namespace())?, now).await
    }

    pub async fn read(&self, only: Option<&str>) -> Result<Loaded, Problem> {
        let source = self.source().await?;
        let reader = &*source.reader;
        let clock = &source.clock;
        let scope = match only {
            Some(typed) => Scope::One(self.find(reader, typed, clock.now()).await?),
            None => Scope::within(self.namespace()),
        };
        self.load(source, scope, Freshness::Cached).await
    }

    pub async fn load(&self, source: Source, scope: Scope, freshness: Freshness) -> Result<Loaded, Problem> {
        let reader = &*source.reader;
        let clock = &source.clock;
        let state = observe::load(reader, &scope, freshness, clock.now()).await;
        observe::check_access(&state, &scope.rollout_kinds())?;
        let rollouts = state.rollouts_in(&scope);
        Ok(Loaded { now: clock.now(), sources: self.sources(&source), source, scope, state, rollouts })
    }

    /// As `read`, with the evidence that a verdict rests on.
    pub async fn examine(&self, only: Option<&str>) -> Result<Loaded, Problem> {
        Ok(self.read(only).await?.with_evidence().await)
    }
}
