//! `rollscope`, `rollscope control` and `rollscope replay`.

use std::{io::IsTerminal, path::Path, sync::Arc};

use futures::FutureExt;

use super::{globals::Globals, source, source::Source};
use crate::{
    api::{Problem, RolloutRef, Time, command, next_step},
    cluster::{
        live::Live,
        recording::{Player, is_recording},
    },
    observe,
    observe::Observer,
    state::Scope,
    ui,
    ui::{Dashboard, Exit, Keymap, Replay},
};

pub fn require_terminal() -> Result<(), Problem> {
    if std::io::stdout().is_terminal() {
        return Ok(());
    }
    Err(Problem::new(
        "the dashboard needs a terminal, and the output is not one",
        next_step![
            "use ",
            command!("rollscope get"),
            ", ",
            command!("rollscope plan"),
            " or ",
            command!("rollscope why")
        ],
    ))
}

/// Starts watching, and fails on the plain terminal if there is nothing that can be shown.
pub async fn prepare(globals: &Globals, source: Source, open: Option<&str>) -> Result<Dashboard, Problem> {
    let keymap = Keymap::with(&globals.config.keys, &globals.config.commands)?;
    let config = globals.config.clone();
    let shell = ui::Shell {
        context: (source.origin == ui::Origin::Live).then(|| source.name.clone()),
        contexts: source.contexts.clone(),
        kubeconfig: globals.kubeconfig.clone(),
        member_contexts: config.members.clone(),
        is_read_only: Arc::new(move |context| config.is_read_only(context)),
    };
    let folders = etcetera::choose_base_strategy().ok();
    let saves =
        folders.and_then(|folders| etcetera::BaseStrategy::state_dir(&folders)).map(|state| state.join("rollscope"));
    let open = match open {
        Some(typed) => Some(globals.find(&*source.reader, typed, source.clock.now()).await?),
        None => None,
    };
    let scope = match &open {
        Some(RolloutRef { key, .. }) if globals.namespace().is_some() => {
            Scope::within(key.is_namespaced().then_some(&key.namespace))
        }
        _ => Scope::within(globals.namespace()),
    };
    let mut observer = Observer::start(globals.sources(&source), scope);
    while !observer.has_answered() {
        observer.advance().await;
    }
    observe::check_access(observer.state(), &observer.scope().rollout_kinds())?;
    require_terminal()?;
    Ok(Dashboard {
        open,
        theme: globals.theme(),
        keymap,
        shell,
        saves,
        warnings: globals.warnings.clone(),
        notify: globals.config.notify,
        ..Dashboard::new(observer, source.name, source.origin)
    })
}

pub async fn watch(globals: &Globals, open: Option<&str>) -> Result<(), Problem> {
    match &globals.from {
        Some(path) if is_recording(path) => replay(globals, path, open, Player::end).await,
        Some(_) => ui::run(prepare(globals, globals.source().await?, open).await?).await.map(drop),
        None => follow_contexts(globals, open, false).await,
    }
}

pub async fn control(globals: &Globals, open: Option<&str>) -> Result<(), Problem> {
    follow_contexts(globals, open, true).await
}

async fn connect(globals: &Globals, open: Option<&str>, control: bool) -> Result<Dashboard, Problem> {
    let live: Live = globals.connect(&globals.access()).await?;
    let source = globals.watching(&live).await?;
    let reader = source.reader.clone();
    let mut dashboard = prepare(globals, source, open).await?;
    globals.aim_commands_at(globals.context.as_deref());
    dashboard.contexts = live.contexts().to_vec();
    if control {
        match globals.writing(&live, reader) {
            Ok(cluster) => {
                dashboard.operator =
                    Some(globals.live_operator(&live, cluster, dashboard.observer.sources().members.clone()).await)
            }
            Err(problem) => dashboard.notice = Some(format!("Watching only: {problem}")),
        }
    }
    live.allow_prompts(false);
    Ok(dashboard)
}

/// Each switch happens on the plain terminal, where a credential plugin can prompt.
async fn follow_contexts(globals: &Globals, open: Option<&str>, control: bool) -> Result<(), Problem> {
    let mut dashboard = connect(globals, open, control).await?;
    let first = dashboard.name.clone();
    let flags_for = |context: String| {
        if context != first {
            return globals.for_other_context(context);
        }
        let mut same = globals.clone();
        same.context = Some(context);
        same
    };
    let stop = ui::stop_signal()?;
    loop {
        let previous = flags_for(dashboard.name.clone());
        let (Exit::Connect { context, open }, ways_on) = ui::run_until(dashboard, stop.clone()).await? else {
            return Ok(());
        };
        // A credential plugin blocks this thread for as long as it runs, so another one listens for signals.
        let listener = tokio::spawn(stop.clone().map(|()| std::process::exit(0)));
        super::output::remark(&format!("Connecting to {context}…"));
        let own_login = (globals.names_a_login() && context != first)
            .then(|| format!("You are this context's own user here. --user and --as apply only to {first}."));
        let switching = async {
            match connect(&flags_for(context), None, control).await {
                Ok(mut dashboard) => {
                    let notice = dashboard.notice.take().or(own_login);
                    Ok::<_, Problem>(Dashboard { open, notice, ..dashboard })
                }
                Err(problem) => Ok(Dashboard {
                    notice: Some(format!("{problem} → {}", problem.next)),
                    ..connect(&previous, None, control).await?
                }),
            }
        };
        dashboard = switching.await?;
        dashboard.notice = ways_on.into_iter().chain(dashboard.notice).reduce(|all, more| format!("{all}  {more}"));
        listener.abort();
    }
}

pub async fn replay(
    globals: &Globals,
    path: &Path,
    rollout: Option<&str>,
    from: fn(&Player) -> Time,
) -> Result<(), Problem> {
    let (source, player) = source::recording(path, globals.now, from)?;
    let notice = player.damage();
    let controls = Replay::start(player, source.clock.clone());
    ui::run(Dashboard { notice, panels: vec![controls], ..prepare(globals, source, rollout).await? }).await.map(drop)
}
