//! What one or many runs found.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use nixie_core::text::thousands;

macro_rules! states {
    ($($state:ident),* $(,)?) => {
        /// A fault that struck, or a state that is hard to get to. A run that reaches none of them proves nothing.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reached { $($state),* }

        impl Reached {
            pub const ALL: &[Reached] = &[$(Reached::$state),*];
        }
    };
}

states! {
    Throttle, LostReply, Hang, StragglingWrite, PartialBatch, Crash, CrashInMidCall, DuplicateDelivery, LateDelivery,
    IgnoredDelete, StaleIndex, ItemExpired, WideSkew, ConfigChange, OutageOfDays, Blackout, ProducerRepeat,
    RotatedSecret, EchoedSecret, RepeatAbsorbedByKey, LostRace, LapsedClaim, Conflict, Misfit, ForgedTicket, LargeBody,
    Unknown, Parked, Released, GaveUp, LateSuccess, Resolved, Repaired, ResentInDoubt, Confirmed, Restored, Returned,
    Imported, Purged, Quarantined, QuarantinedForAge, RefusedAsChanged, RefusedAsDoubtful, JobDone, JobPausedItself,
    JobCancelled, JobRestartedBySweep, SharedTransactionApplied, SharedTransactionRefused,
    RefusalInSuccess, UnreadableSuccess, GatewayAfterApplying, KeyStillRunning, KeyGivenUp, LatinBody, RejectionAskedAgain,
    EditedUnsent, BackToOriginal, ActedPastANote, RefusedAsOutOfOrder, ReturnedInOrder, ReturnedOutOfOrder, SourceRenamed,
    LargeDocumentDelivered, JobForgot, ClosedByCapture, ReturnInDoubt,
    FieldsReread, WatchedCanaries, MovedToRetryQueue, PoisonToAPerson, PassedPoison, PassedSlowRoute,
    Held, WentInTurn, Overtook, AskedToCarry, CarriedAndSent, CarryUndone, StoppedByRule, RuleEnded,
    LookupFailed, LandedLate, VerifiedDelivered, VerifiedAndSentAgain, Kept, Replayed, EventTold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// Neither delivered nor on record.
    Lost,
    /// Posted again after it may have landed, by nobody's choice.
    DoublePosted,
    /// Still on its way when everything has long been well.
    Stranded,
    /// A healthy message waited for the trouble of others.
    Starved,
    /// Posted after a rejection, past a failed step, beside a conflicting message, or while its record was at rest.
    PostedUnasked,
    /// A body is not what the producer sent with what people changed.
    Corrupted,
    /// A record or a job says something that did not happen.
    Untrue,
    /// The history lacks an action, or holds one that nobody took.
    Unaccounted,
    /// A message passed an open one of its group, by nobody's choice.
    Reordered,
    /// A credential was stored, or part of a message outlived its record or its delivery.
    Leaked,
    Panicked,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub seed: u64,
    pub messages: usize,
    pub breaches: Vec<(Breach, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub seeds: usize,
    pub messages: usize,
    pub aws_calls: usize,
    pub http_calls: usize,
    pub simulated: Duration,
    /// A hash of every event and its time.
    pub digest: u64,
    pub reached: BTreeMap<Reached, usize>,
    pub failures: Vec<Failure>,
}

impl Report {
    pub fn absorb(&mut self, other: Report) {
        self.seeds += other.seeds;
        self.messages += other.messages;
        self.aws_calls += other.aws_calls;
        self.http_calls += other.http_calls;
        self.simulated += other.simulated;
        self.digest ^= other.digest;
        other.reached.into_iter().for_each(|(state, times)| *self.reached.entry(state).or_default() += times);
        self.failures.extend(other.failures);
        self.failures.sort_by_key(|failure| failure.seed);
    }

    pub fn times(&self, state: Reached) -> usize {
        self.reached.get(&state).copied().unwrap_or_default()
    }

    fn count(&self, breach: Breach) -> usize {
        self.failures.iter().flat_map(|failure| &failure.breaches).filter(|(each, _)| *each == breach).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for state in Reached::ALL {
            writeln!(f, "{:>12}  {state:?}", thousands(self.times(*state)))?;
        }
        for Failure { seed, messages, breaches } in &self.failures {
            writeln!(f, "\nSeed {seed} failed. Replay it: make simulate ARGS=\"--seed {seed} --messages {messages}\"")?;
            for (breach, what) in breaches.iter().take(3) {
                writeln!(f, "  {breach:?}: {what}")?;
            }
        }
        let [seeds, messages, aws, http, days] =
            [self.seeds, self.messages, self.aws_calls, self.http_calls, self.simulated.as_secs() as usize / 86_400]
                .map(thousands);
        writeln!(f, "\n{seeds} seeds, {messages} messages, {aws} AWS calls, {http} HTTP calls, {days} days")?;
        let [lost, doubled, stranded] = [Breach::Lost, Breach::DoublePosted, Breach::Stranded].map(|b| self.count(b));
        let failed = self.failures.len();
        write!(f, "{lost} lost, {doubled} double-posted, {stranded} stranded; {failed} seeds failed; ")?;
        write!(f, "digest {:016x}", self.digest)
    }
}
