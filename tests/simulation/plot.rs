//! Everything that decides one run: the fleet, the releases, what people do, and what goes wrong.

use rollscope::demo::{Delivery, Part};

pub const DELIVERIES: [Delivery; 4] = [Delivery::Rolling, Delivery::Staged, Delivery::Karmada, Delivery::CloneSet];

/// What people do. `stories.rs` has each in full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Story {
    ByHand,
    ReleaseDuringStep,
    Promote,
    PromoteAndUndo,
    PromoteNothingNew,
    PromoteUnderAnothersPause,
    PromoteUnderTaggedPause,
    SameBadReleaseTwice,
    TwoBadReleases,
    UndoAtOnce,
    UndoAtCanary,
    UndoBesideSickCluster,
    UndoEverywhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Pause,
    Step,
    Resume,
    Undo,
    Start,
    Approve,
    Promote,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    None,
    /// It becomes ready, and only a check can catch it.
    ServesErrors,
    Crashes,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The write lands, and the process dies.
    Kill,
    /// The write does not land.
    ServerError,
    /// The write lands, and the connection breaks.
    LostReply,
    Conflict,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Kill, Self::ServerError, Self::LostReply, Self::Conflict];
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    None,
    /// One fault, at one write of the first use of a verb. Writes are counted from 0, without dry runs.
    Cut {
        verb: Verb,
        write: usize,
        fault: Fault,
    },
    /// Any write may meet any fault.
    Random,
}

#[derive(Debug, Clone)]
pub struct Plot {
    pub seed: u64,
    pub delivery: Delivery,
    pub story: Story,
    pub targets: usize,
    pub budget: usize,
    /// What the release changes, and what a second one does.
    pub parts: Vec<Part>,
    pub second_parts: Vec<Part>,
    pub flaw: Flaw,
    pub prunes: bool,
    /// Before `start`, the pipeline waits out the hub's snapshot delay by itself.
    pub waits_out_delay: bool,
    /// The chance that a round of checks fails, and that it gives no answer, whatever the release.
    pub flapping: f64,
    pub has_second_operator: bool,
    pub trouble: Trouble,
}

impl Story {
    const ALL: [Self; 13] = [
        Self::ByHand,
        Self::ReleaseDuringStep,
        Self::Promote,
        Self::PromoteAndUndo,
        Self::PromoteNothingNew,
        Self::PromoteUnderAnothersPause,
        Self::PromoteUnderTaggedPause,
        Self::SameBadReleaseTwice,
        Self::TwoBadReleases,
        Self::UndoAtOnce,
        Self::UndoAtCanary,
        Self::UndoBesideSickCluster,
        Self::UndoEverywhere,
    ];

    pub fn fits(self, delivery: Delivery) -> bool {
        match self {
            Self::ReleaseDuringStep => matches!(delivery, Delivery::Rolling | Delivery::Karmada),
            Self::UndoBesideSickCluster => delivery == Delivery::Rolling,
            _ => true,
        }
    }
}

fn some_parts(random: &mut fastrand::Rng) -> Vec<Part> {
    let mut parts = [&Part::EDITED[..], &[Part::Job, Part::Selectors, Part::Addition]].concat();
    random.shuffle(&mut parts);
    parts.truncate(random.choice([1, 1, 2, 4]).unwrap());
    parts
}

impl Plot {
    /// A release of several objects on a small fleet, with nothing left to chance.
    pub fn plain(delivery: Delivery, story: Story) -> Self {
        let is_good = matches!(story, Story::ByHand | Story::ReleaseDuringStep | Story::Promote);
        let plot = Self {
            seed: 0,
            delivery,
            story,
            targets: 3,
            budget: 2,
            parts: vec![Part::Image, Part::ConfigMap, Part::Override, Part::Job],
            second_parts: vec![Part::Worker],
            flaw: if is_good { Flaw::None } else { Flaw::ServesErrors },
            prunes: false,
            waits_out_delay: story != Story::ByHand,
            flapping: 0.0,
            has_second_operator: false,
            trouble: Trouble::None,
        };
        plot.within_reason()
    }

    pub fn of_seed(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let delivery = DELIVERIES[(seed % 4) as usize];
        // The two plain promotions are also the stories with a second operator and checks that flap.
        let extra = [Story::Promote, Story::PromoteAndUndo].repeat(2);
        let stories: Vec<_> = Story::ALL.into_iter().chain(extra).filter(|story| story.fits(delivery)).collect();
        let story = random.choice(stories).unwrap();
        let is_plain_promotion = matches!(story, Story::Promote | Story::PromoteAndUndo);
        let flaws: &[Flaw] = match story {
            Story::ByHand
            | Story::ReleaseDuringStep
            | Story::PromoteUnderAnothersPause
            | Story::PromoteUnderTaggedPause => &[Flaw::None],
            Story::Promote => &[Flaw::None, Flaw::None, Flaw::None, Flaw::ServesErrors, Flaw::Crashes],
            Story::PromoteAndUndo => &[Flaw::None, Flaw::ServesErrors, Flaw::ServesErrors, Flaw::Crashes],
            Story::UndoEverywhere | Story::PromoteNothingNew => &[Flaw::ServesErrors],
            _ => &[Flaw::ServesErrors, Flaw::ServesErrors, Flaw::Crashes],
        };
        let trouble = if story == Story::ReleaseDuringStep {
            Trouble::Cut { verb: Verb::Step, write: random.usize(..4), fault: Fault::Conflict }
        } else if random.u8(..4) == 0 {
            Trouble::None
        } else {
            Trouble::Random
        };
        let plot = Self {
            seed,
            delivery,
            story,
            targets: random.usize(3..=4),
            budget: random.usize(1..=2),
            parts: some_parts(&mut random),
            second_parts: some_parts(&mut random),
            flaw: *random.choice(flaws).unwrap(),
            prunes: random.bool(),
            waits_out_delay: random.u8(..4) > 0,
            flapping: if is_plain_promotion { random.choice([0.0, 0.0, 0.03, 0.1]).unwrap() } else { 0.0 },
            has_second_operator: is_plain_promotion && random.u8(..5) < 2,
            trouble,
        };
        plot.within_reason()
    }

    fn can_change(&self, part: Part) -> bool {
        match self.delivery {
            Delivery::CloneSet => part == Part::Image,
            // Once every member has a release, only their ReplicaSets remember what came before.
            Delivery::Karmada if self.story == Story::UndoEverywhere => matches!(part, Part::Image | Part::Worker),
            _ => true,
        }
    }

    /// Leaves out what cannot be shipped, or cannot be taken back.
    fn within_reason(mut self) -> Self {
        let possible = |parts: &[Part]| parts.iter().copied().filter(|part| self.can_change(*part)).collect::<Vec<_>>();
        let mut first = possible(&self.parts);
        let mut second = possible(&self.second_parts);
        // The neighbour's objects carry no version, so only one release can take them in.
        second.retain(|part| *part != Part::Selectors);
        for parts in [&mut first, &mut second] {
            let has_image = parts.iter().any(|part| matches!(part, Part::Image | Part::Worker));
            if parts.is_empty() || (self.flaw == Flaw::Crashes && !has_image) {
                parts.push(Part::Image);
            }
        }
        self.parts = first;
        self.second_parts = second;
        self
    }
}
