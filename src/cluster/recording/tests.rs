use futures::{FutureExt, StreamExt};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    api::{Change, Detail, Kind, Problem, Query, Record, time},
    cluster::{Freshness, Reader},
    state::Table,
    testing::kubefleet::{now, seeded},
};

fn work(name: &str, generation: i64) -> Record {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"password": "hunter2"}});
    Record::decode(Kind::Work, &json!({"metadata": {"name": name, "namespace": "n", "generation": generation}, "spec": {"workload": {"manifests": [secret]}}}).to_string(), Detail::Full)
}

/// Work `a` is at generation n after n seconds. There is a keyframe at 3, and `b` goes at 6.
fn recorded() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut recorder = Recorder::new(&mut bytes).unwrap();
    recorder.record(Kind::Work, &Change::Listed(vec![work("a", 0), work("b", 0)]), now()).unwrap();
    recorder.keyframe(now()).unwrap();
    for second in 1..=5 {
        recorder.record(Kind::Work, &Change::Upserted(work("a", second)), time::after(now(), second)).unwrap();
        if second == 3 {
            recorder.keyframe(time::after(now(), second)).unwrap()
        } else {
            recorder.tick(time::after(now(), second)).unwrap()
        }
    }
    recorder.record(Kind::Work, &Change::Deleted(work("b", 0)), time::after(now(), 6)).unwrap();
    recorder.tick(time::after(now(), 6)).unwrap();
    drop(recorder);
    bytes
}

fn open(bytes: &[u8]) -> (Result<Player, Problem>, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    (Player::open(file.path()), file)
}

fn works(player: &Player) -> Vec<Record> {
    player.list(&Query::all(Kind::Work).full(), Freshness::Cached).now_or_never().unwrap().unwrap_or_default()
}

#[test]
fn any_moment_can_be_reached_in_any_order_and_a_subscriber_follows() {
    let (player, _file) = open(&recorded());
    let player = player.unwrap();
    player.go_to(player.position_at(now())).unwrap();
    let mut changes = player.watch(Query::all(Kind::Work));
    let mut table = Table::new();
    for second in [2, 1, 6, 3, 4, 0, 5] {
        player.go_to(player.position_at(time::after(now(), second))).unwrap();
        while let Some(Some(change)) = changes.next().now_or_never() {
            table.apply(change, now());
        }
        let generations: Vec<_> = table.records().map(|record| record.meta().generation).collect();
        assert_eq!(generations, if second == 6 { vec![5] } else { vec![second, 0] });
    }
    assert!(works(&player).iter().all(|work| !work.json.as_ref().unwrap().contains("hunter2")));
}

#[test]
fn stepping_counts_events_and_not_keyframes() {
    let (player, _file) = open(&recorded());
    let player = player.unwrap();
    let forwards = std::iter::successors(Some(player.position_at(player.start())), |at| player.after(*at));
    assert_eq!(forwards.map(|at| player.progress(at).0).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 6]);
    let backwards = std::iter::successors(Some(player.position_at(player.end())), |at| player.before(*at));
    assert_eq!(backwards.map(|at| player.progress(at).0).collect::<Vec<_>>(), [6, 5, 4, 3, 2, 1, 0]);
}

#[test]
fn a_file_cut_anywhere_opens_up_to_its_last_whole_event() {
    let bytes = recorded();
    let mut reached = Vec::new();
    for length in 0..=bytes.len() {
        let (Ok(player), _file) = open(&bytes[..length]) else {
            assert!(reached.is_empty());
            continue;
        };
        let end = player.position_at(player.end());
        player.go_to(end).unwrap();
        assert_eq!(works(&player)[0].meta().generation, player.progress(end).0.min(5) as i64);
        reached.push(player.progress(end).0);
    }
    reached.dedup();
    assert_eq!(reached, [0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_bomb_and_a_later_format_are_refused() {
    let bomb =
        [file::header().into_bytes(), file::chunk_head(file::Tag::Keyframe, now(), 4, 1 << 30), vec![0; 4]].concat();
    assert!(open(&bomb).0.err().unwrap().cause.contains("expands far more"));
    assert_eq!(open(b"rollscope recording 2\n").0.err().unwrap().next.to_string(), "upgrade rollscope");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn damage_is_played_or_refused_with_a_next_step(edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4)) {
        let mut bytes = recorded();
        for (at, byte) in edits { *at.get_mut(&mut bytes) = byte; }
        let (player, _file) = open(&bytes);
        match player.and_then(|player| player.go_to(player.position_at(player.end())).map(|()| player)) {
            Ok(player) => prop_assert!(works(&player).len() <= 7),
            Err(problem) => prop_assert!(!problem.next.to_string().is_empty()),
        }
    }
}

#[test]
fn no_flipped_bit_changes_what_is_read_in_silence() {
    let story = |player: &Player| {
        let positions = std::iter::successors(Some(player.position_at(player.start())), |at| player.after(*at));
        let moment = |at| {
            player.go_to(at).map(|()| (player.time_of(at), works(player).iter().map(Record::body).collect::<Vec<_>>()))
        };
        positions.map(moment).collect::<Result<Vec<_>, _>>().unwrap()
    };
    let bytes = recorded();
    let (whole, _file) = open(&bytes);
    let end = whole.as_ref().unwrap().end();
    let whole = story(&whole.unwrap());
    for bit in (0..bytes.len() * 8).step_by(3) {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        let (Ok(player), _file) = open(&flipped) else { continue };
        let read = story(&player);
        assert!(whole.starts_with(&read), "bit {bit}");
        assert!(player.damage().is_some() || (read.len(), player.end()) == (whole.len(), end), "bit {bit}");
    }
}
