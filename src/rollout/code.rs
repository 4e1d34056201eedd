//! The code of each cause. Scripts rely on the spellings, and the tables of `docs/causes.md` are made from this list.

use std::fmt;

/// Where the trouble lies, which decides whether several rollouts can share it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum About {
    /// A member cluster as a whole, whatever is placed on it.
    Cluster,
    /// One rollout: its settings, or what it ships.
    Release,
    /// The hub's controllers, or our access to its objects.
    Hub,
}

/// A section of the manual.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    AnySystem,
    Data,
    KubeFleet,
    StagedRuns,
    MemberPods,
    Karmada,
    CloneSets,
}

macro_rules! codes {
    ($($topic:ident { $($code:ident $spelling:literal $about:ident $meaning:literal)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($($code,)*)* }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$code,)*)*];

            pub fn spelling(self) -> &'static str { match self { $($(Self::$code => $spelling,)*)* } }

            pub fn about(self) -> About { match self { $($(Self::$code => About::$about,)*)* } }

            pub fn topic(self) -> Topic { match self { $($(Self::$code => Topic::$topic,)*)* } }

            /// Its line in the manual.
            pub fn meaning(self) -> &'static str { match self { $($(Self::$code => $meaning,)*)* } }
        }
    };
}

codes! {
    AnySystem {
        ControllerIdle "controller-idle" Hub "A write has been due, or an edit unseen, for `--stuck-after`, and nothing else explains why."
        WarningEvent "warning-event" Release "A controller has recorded a Warning Event about the rollout's own object."
        Leftovers "leftovers" Release "The rollout's own object is gone, and some of what it made remains."
        ClusterCordoned "cluster-cordoned" Cluster "A cluster is cordoned, so nothing new is scheduled there."
        OverrideUnused "override-unused" Release "An override that seems meant for this rollout changes nothing in it."
        WorkloadFailed "workload-failed" Release "A Job has failed, or a Deployment has passed its `progressDeadlineSeconds`."
        ResourceFailing "resource-failing" Release "The status of a custom resource, or of another object that is no workload, reports an error. It blocks after 30 s."
        WorkloadPaused "workload-paused" Release "A hold in a placed object's own spec keeps it from rolling out: `paused`, `suspend`, a partition or `OnDelete`."
        HealthUnknown "health-unknown" Release "An object is applied, and [its health cannot be told](health.md)."
        SelectsNothing "selects-nothing" Release "A resource selector matches no object, or Karmada has made no binding for one that it matches, so that was not placed."
        ClusterCredentials "cluster-credentials" Cluster "The member does not accept the hub's credentials, or they lack a right."
        ClusterUnreachable "cluster-unreachable" Cluster "The member's API server did not answer when a manifest was applied."
        ClusterRelabelled "cluster-relabelled" Release "A cluster was edited just before it began to fail, and its labels choose an override's rules."
        VersionUnknown "version-unknown" Release "The hub cannot tell which version a cluster runs, so it does not count as updated."
        BadRelease "bad-release" Release "The latest revision fails where it runs. The next step is the command that goes back."
        ApplyFailed "apply-failed" Release "The member cluster refused a manifest."
        Deleting "deleting" Release "The rollout's own object is being deleted."
        Paused "paused" Release "Someone has paused it. See [pausing](pausing.md)."
        Promotion "promotion" Release "A [promotion](promote.md) is taking it wave by wave, or has ended and left it held."
        ReleaseFailed "release-failed" Release "The latest revision has failed a check or been [undone](undo.md), so no action ships it unless you name it."
        UndoUnfinished "undo-unfinished" Release "An [undo](undo.md) is under way, or was cut off."
        PauseOverridden "pause-overridden" Release "Someone changed the paused settings, so the pause no longer holds."
        PauseUnreadable "pause-unreadable" Release "The pause annotation is damaged, or a newer rollscope wrote it."
    }
    Data {
        Loading "loading" Hub "The objects are still being read."
        Forbidden "forbidden" Hub "You may not read a kind that the answer needs."
        MissingData "missing-data" Hub "A kind or an object that the answer needs is absent, or cannot be read."
        Unreadable "unreadable" Hub "An object does not have the expected shape."
        NotChecked "not-checked" Release "Some objects on the hub cannot be read, so an edit to them could be waiting unseen."
        ClockAssumed "clock-assumed" Release "The dump has no time of its own, and the verdict depends on one."
        HeartbeatsUnknown "heartbeats-unknown" Hub "MemberClusters cannot be read, so a dead agent would go unnoticed."
    }
    KubeFleet {
        ClusterNotJoined "cluster-not-joined" Cluster "PickFixed names a cluster that has not joined."
        ClusterDisconnected "cluster-disconnected" Cluster "PickFixed names a cluster whose agent is silent or unhealthy."
        ClusterSilent "cluster-silent" Cluster "No heartbeat has come for five minutes, so its status is only the last known."
        MemberMissing "member-missing" Cluster "A binding's MemberCluster does not exist, so overrides cannot be matched."
        TooFewClusters "too-few-clusters" Release "Fewer clusters match than PickN asks for."
        NoClusters "no-clusters" Release "No cluster matches PickAll."
        InvalidPolicy "invalid-policy" Release "Its policy lacks a field that the placement type needs."
        InvalidSelectors "invalid-selectors" Release "It selects a reserved namespace, or one object twice."
        BudgetSpent "budget-spent" Release "Clusters that are missing or not ready use the whole budget."
        DuplicateBindings "duplicate-bindings" Release "A cluster has two bindings, which stops every move."
        OverrideFailed "override-failed" Release "An override cannot be applied, so the hub writes no Work."
        WorkNotWritten "work-not-written" Release "The hub cannot write the Work."
        EnvelopeMalformed "envelope-malformed" Release "An envelope holds something that is not a manifest of its scope."
        NotTakenOver "not-taken-over" Release "The object already exists on the member, and was not taken over."
        OwnedByOtherPlacement "owned-by-other-placement" Release "Another placement owns the object on the member."
        ManifestInvalid "manifest-invalid" Release "The member cannot decode a manifest, or finds it invalid."
        NamespaceMissing "namespace-missing" Release "A manifest's namespace does not exist on the member."
        NamespaceTerminating "namespace-terminating" Release "A manifest's namespace is being deleted on the member."
        DriftBlocksApply "drift-blocks-apply" Release "`IfNotDrifted` has stopped applying over a change on the member."
        DiffFailed "diff-failed" Release "The member has not reported its comparison."
        NoStatus "no-status" Release "No result has come back from the member."
        ManifestUnavailable "manifest-unavailable" Release "A workload is not available. It blocks after `--stuck-after`."
        PauseLeaks "pause-leaks" Release "The stock controller will move a cluster despite the pause. For Karmada, a dependency is not held."
        PauseLeaked "pause-leaked" Release "A cluster moved during the pause, and not by a step."
        Drift "drift" Release "An applied object was changed on the member."
        Diff "diff" Release "An object that is only compared, or was not taken over, differs from the hub's."
        StatusBehind "status-behind" Hub "The placement's status is for an earlier generation."
        PlacementStatus "placement-status" Release "A condition of the placement is false, and its bindings cannot be read to say more."
        LayersDisagree "layers-disagree" Release "The placement says Available, and a binding says otherwise."
        EditUnsnapshotted "edit-unsnapshotted" Release "The hub saw an edit over five minutes ago and made no snapshot. An edit that was undone looks the same."
        RemovalHeld "removal-held" Release "A cluster's Work is being deleted, and the member has not removed its finalizer."
        EvictionRefused "eviction-refused" Release "The hub has refused an eviction, as when a disruption budget forbids it."
        NotSupported "not-supported" Release "It asks for something that `--reconcile` does not do."
    }
    StagedRuns {
        NoRun "no-run" Release "The strategy is `External`, and no run rolls out the latest snapshot."
        RunNotStarted "run-not-started" Release "The run is prepared and has not been started."
        RunStopped "run-stopped" Release "Someone has stopped the run."
        RunInitFailed "run-init-failed" Release "The run could not be initialized. That is final."
        RunFailed "run-failed" Release "The run has failed. That is final."
        RunPreempted "run-preempted" Release "Another writer changed the run's bindings. That is final."
        RolledBack "rolled-back" Release "The last run went back to an earlier snapshot."
        StageEmpty "stage-empty" Release "A stage of the run has no cluster."
        RunApprovalPending "run-approval-pending" Release "The run waits for an approval."
        RunApprovalIgnored "run-approval-ignored" Release "An approval has the wrong `observedGeneration`, so the hub ignores it."
    }
    MemberPods {
        PodsRefused "pods-refused" Release "A quota, a limit range or an admission rule refuses the pods."
        BadImage "bad-image" Release "The image cannot be pulled."
        MissingDependency "missing-dependency" Release "A volume, ConfigMap or Secret is missing."
        NoCapacity "no-capacity" Release "No node can take the pods."
        SchedulingGated "scheduling-gated" Release "A scheduling gate holds the pods. CloneSets use this code too."
        CrashLoop "crash-loop" Release "A container crashes or cannot be started. CloneSets use this code too."
        ContainerConfig "container-config" Release "A container cannot be created. CloneSets use this code too."
        PodsNotReady "pods-not-ready" Release "The pods are not ready, and report no error."
        NoPods "no-pods" Release "The workload has no pods."
        MemberUnreadable "member-unreadable" Cluster "A member cannot be read, or its context leads to another cluster."
    }
    Karmada {
        NoBinding "no-binding" Release "A policy selects the template, and Karmada has made no binding for it."
        PolicyUnused "policy-unused" Release "A policy has no binding: it selects nothing, or other policies have claimed all that it selects."
        PolicyPending "policy-pending" Release "The binding does not have its policy's latest placement. A Lazy policy waits for the template's next edit."
        LastCopyEvicting "last-copy-evicting" Release "The only copy is being evicted, and no cluster is taking its place."
        NotScheduled "not-scheduled" Release "The scheduler refused it: no cluster fits, there is no room, or a quota is exceeded."
        SchedulerBehind "scheduler-behind" Hub "The scheduler has not seen the latest change. After `--stuck-after` the code is `controller-idle`."
        ReplicasUnassigned "replicas-unassigned" Release "The clusters' shares add up to less than the replicas."
        ClusterNotReady "cluster-not-ready" Cluster "A cluster's `Ready` condition is not true, so its status may be old."
        NotApplied "not-applied" Release "A cluster that is not held lacks the latest template."
        AlreadyExists "already-exists" Release "The object is on the member, and Karmada does not manage it."
        PodsUnschedulable "pods-unschedulable" Release "An estimator counted pods that fit on no node."
        WorkloadUnhealthy "workload-unhealthy" Release "The workload has not finished rolling out, for another or an unknown reason."
        ShortOfShare "short-of-share" Release "It is reported healthy, with fewer ready replicas than its share."
        NoPolicy "no-policy" Release "No policy claims the template, so it is not propagated, or its edits are no longer sent."
        PolicyIgnored "policy-ignored" Release "Another policy names the template or has a higher priority, and has no effect on it."
        NoSuchCluster "no-such-cluster" Release "The placement names a cluster that is not registered."
        ClusterLeftOut "cluster-left-out" Release "A cluster that the placement names has no copy."
        NotMovedBack "not-moved-back" Release "A cluster is ready again, and Karmada does not move replicas back by itself."
        DependencyFailed "dependency-failed" Release "An object that the pods need could not be applied on one of their clusters."
        MissingOnMember "missing-on-member" Release "The object has been deleted on a member, and a suspension keeps Karmada from putting it back."
        Evicting "evicting" Release "It is being evicted from a cluster."
        HoldNotInForce "hold-not-in-force" Release "The policy suspends a cluster, and the binding does not yet."
        HoldOnBinding "hold-on-binding" Release "Only the binding suspends a cluster, which the next template change undoes."
        ReplicasOnHeldCluster "replicas-on-held-cluster" Release "A suspended cluster was given replicas that it cannot start."
        NoEstimator "no-estimator" Hub "No estimator is configured, so unschedulable pods are unknown."
        EstimatorFailed "estimator-failed" Cluster "No estimator could count a cluster's unschedulable pods."
    }
    CloneSets {
        ImagePull "image-pull" Release "A pod's image cannot be pulled."
        Unschedulable "unschedulable" Release "A pod cannot be scheduled."
        PodNotReady "pod-not-ready" Release "A pod has not been ready for `--stuck-after`, and reports no error."
        InPlaceIncomplete "in-place-incomplete" Release "A pod's image ID has not changed for `--stuck-after`."
        InPlaceDamaged "in-place-damaged" Release "An in-place annotation is missing or is not JSON."
        InPlaceImpossible "in-place-impossible" Release "The policy is `InPlaceOnly`, and a field other than the image changes."
        HookWaiting "hook-waiting" Release "A lifecycle hook has yet to add or remove a label or finalizer."
        PodStranded "pod-stranded" Release "A pod is in `PreparingUpdate`, and the update will not reach it."
        BudgetExhausted "budget-exhausted" Release "Unavailable pods use the whole budget."
        BudgetZero "budget-zero" Release "`maxUnavailable` and `maxSurge` are both 0. For KubeFleet, `maxUnavailable` is 0, so no cluster can be updated."
        AtPartition "at-partition" Release "The partition keeps the remaining pods on an old revision. The phase is `paused`."
        OnDelete "on-delete" Release "The strategy updates a pod only when someone deletes it."
        ScaleFailed "scale-failed" Release "The controller failed to create or delete a pod. A write conflict does not count."
        UpdateFailed "update-failed" Release "The controller failed to update a pod. A write conflict does not count."
        DeadlineExceeded "deadline-exceeded" Release "The update has passed its `progressDeadlineSeconds`."
        DisruptionBudget "disruption-budget" Release "A PodUnavailableBudget allows no pod to become unavailable, so Kruise updates none."
        ClaimsNotResized "claims-not-resized" Release "The template asks for another size than the pods' claims have, and Kruise does not resize them."
        FailedBefore "failed-before" Release "The old pods fail in the same way as the new ones, so going back will not help."
        ScaleLimit "scale-limit" Release "`scaleStrategy.maxUnavailable` keeps the controller from creating pods."
        PartitionRaised "partition-raised" Release "More pods are updated than the partition allows, and they stay updated."
        UnderKruiseRollout "under-kruise-rollout" Release "A Kruise Rollout sets the partition, so actions are refused."
        KarmadaTemplate "karmada-template" Release "The set is only a template on a Karmada API server, and has no pods here."
        KarmadaManaged "karmada-managed" Release "Karmada manages the set, and overwrites changes made here."
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spelling())
    }
}

impl serde::Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.spelling())
    }
}
