//! One run of a policy. Messages, model calls and time go in, and a [`Stop`] comes out.
//!
//! | File          | What it adds to [`Monitor`]                                   |
//! |---------------|---------------------------------------------------------------|
//! | `messages`    | Checking messages, and spending that has no message           |
//! | `begin_call`  | Admitting a model call against limits and budgets             |
//! | `limits`      | The limits that apply to a call, and refusing it              |
//! | `endless`     | Stopping a run that no limit would end                        |
//! | `calls`       | The rest of a call's life, and the tool calls that it makes   |
//! | `stream`      | Deltas                                                        |
//! | `billing`     | Estimating and charging usage                                 |
//! | `pricing`     | Looking up what usage costs                                   |
//! | `verdict`     | Deciding that the run has stopped                             |
//! | `completion`  | Claims that the work is done, and their verification          |
//! | `clock`       | Run time, pauses and deadlines                                |
//! | `family`      | Runs inside runs                                              |
//! | `accounts`    | Budgets that are kept in a store                              |
//! | `advice`      | Limits that are near, and warnings                            |
//! | `wrap_up`     | Ending with an answer                                         |
//! | `answer`      | What a reply offers as the run's answer                       |
//! | `news`        | What the host must act on                                     |
//! | `status`      | The policy as a tree of meters                                |
//! | `hosted`      | Conditions that only the host can test                        |
//! | `snapshot`    | Saving and resuming                                           |

mod accounts;
mod advice;
mod answer;
mod begin_call;
mod billing;
mod calls;
mod clock;
mod completion;
mod endless;
mod family;
mod hosted;
mod limits;
mod messages;
mod news;
mod pricing;
mod snapshot;
mod status;
mod stream;
mod tree;
mod verdict;
mod wrap_up;

use serde::{Deserialize, Serialize};

pub use accounts::Account;
pub use advice::{Advice, Remaining};
pub use begin_call::{Admission, CallRequest, Permit};
pub use billing::Author;
use billing::{Entry, SideSpending};
pub use calls::Refusal;
use clock::Clock;
pub use news::{Charge, ChargeKind, News};
pub use snapshot::Resume;
pub use status::Status;
use tree::Tree;
use verdict::{Occasion, Wait};
use wrap_up::WrapUp;
pub use wrap_up::WrapUpScope;

use crate::json::{FromJson, ToJson};
use crate::ledger::{ChildProgress, Ledger, Prices};
use crate::{Cause, Condition, Json, Result, Spend, Stop, Usage};

/// A policy's state for one run.
///
/// It does no I/O and reads no clock: every method that needs the time takes it as `now`, in seconds on any monotonic
/// clock. It keeps counters, hashes and fixed windows, never the conversation. After any call that was given the time,
/// [`Monitor::take_news`] says what the host has to do.
pub struct Monitor {
    policy: Condition,
    tree: Tree,
    state: State,
    session: Session,
    parent: Option<Box<Monitor>>,
    news: News,
    /// Charges that its ancestors have yet to count.
    outbox: Vec<Entry>,
    /// A message or a delta has come since the run last updated its ancestors.
    has_progressed: bool,
    has_streamed: bool,
}

/// The options that the host gives a run each time that it starts or resumes it. Snapshots contain none of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(rename = "EngineSettings", optional_fields))]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    /// Prices usage that states no cost, ahead of a cost condition's prices. Children inherit it.
    #[cfg_attr(feature = "shapes", ts(type = "Record<string, Price>", optional))]
    pub pricing: Option<Prices>,
    /// The host verifies each claim of completion, and the model may answer this many rejections.
    pub max_rejections: Option<u64>,
    /// The host is a team: every turn leaves a chat message, and the verdict on a reply waits for the turn's end.
    #[cfg_attr(feature = "shapes", ts(as = "Option<bool>", optional))]
    pub is_team: bool,
    /// The host will spend the last affordable call on a final answer.
    #[cfg_attr(feature = "shapes", ts(as = "Option<bool>", optional))]
    pub will_wrap_up: bool,
    /// The run is a recording, which needs no cap on its calls, no advice for its model and no news of charges.
    #[cfg_attr(feature = "shapes", ts(as = "Option<bool>", optional))]
    pub is_recorded: bool,
}

/// All that a snapshot keeps of a monitor, besides its tree. Its fields are part of the snapshot's format.
#[derive(Clone, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
struct State {
    run: Ledger,
    /// Pauses that have not been resumed.
    pauses: u64,
    /// The reason for a graceful cancellation that waits for the next check.
    cancelling: Option<String>,
    /// The run was resumed while tool calls were open, and has seen neither a result nor a step since.
    owed_results: bool,
    /// An agent has spoken since the task was given.
    has_responded: bool,
    /// The provider's word for how the latest response ended, if it was not finished.
    bad_ending: Option<String>,
    #[serde(default)]
    side_spending: SideSpending,
    /// Claims of completion that were rejected.
    rejections: u64,
    /// The latest rejection, until the model has been told.
    feedback: Option<String>,
    stop: Option<Stop>,
    /// The stop came while work was in progress.
    interrupted: bool,
}

/// What matters only while this host runs the monitor, and is lost in a snapshot.
#[derive(Default, FromJson, ToJson)]
struct Session {
    settings: Settings,
    clock: Clock,
    wait: Wait,
    /// The host's tests of the latest messages that have not returned yet.
    tests: u64,
    /// Responses whose tool calls are running.
    open_steps: u64,
    /// Calls that have begun. The latest one has this as its id.
    calls: u64,
    /// Each leaf's figures at the latest check for an endless run, which comes every hundred calls.
    marks: Vec<f64>,
    /// The calls that had begun when it was last asked whether the run is endless.
    checked_calls: u64,
    /// The calls that its descendants have made since its own latest one.
    child_calls: u64,
    /// What proposes completion, while the host verifies it, and the steps that had been taken by then.
    claim: Vec<Cause>,
    claimed_at: u64,
    wrap_up: Option<WrapUp>,
    /// A handoff that ends the run at the next check, whatever the policy says.
    handoff: Option<Cause>,
    accounts: Vec<Account>,
    /// Something has been spent that no budget had reserved.
    has_unreserved: bool,
    /// The share of a limit at which to warn. It is set once the host asks for news of charges and warnings.
    warn_at: Option<f64>,
    /// What a token of output costs with no call, if the host prices usage itself, or else 0.
    host_rate: f64,
    /// The most that the idle clock has shown, in seconds.
    longest_silence: f64,
    /// What it last reported to its ancestors.
    reported: ChildProgress,
    /// It stopped because a call did not fit, so calls that did fit may finish.
    has_refused: bool,
}

impl Condition {
    /// Starts a run at the time `now`.
    pub fn start(self, now: f64) -> Result<Monitor> {
        let mut monitor = Monitor::prepare(self, Settings::default(), None)?;
        monitor.launch(0, now);
        Ok(monitor)
    }

    /// Carries on a run at the time `now`; the time since the snapshot is free.
    ///
    /// This policy may differ from the snapshot's in its numeric limits, which are checked again, and in its prices.
    pub fn resume(self, snapshot: &Json, how: Resume, now: f64) -> Result<Monitor> {
        let mut monitor = Monitor::prepare(self, Settings::default(), Some((snapshot, how)))?;
        monitor.launch(0, now);
        Ok(monitor)
    }
}

impl Monitor {
    /// A run that is ready for [`Monitor::launch`], and before that for [`Monitor::attach`] if it is a child.
    pub fn prepare(policy: Condition, settings: Settings, snapshot: Option<(&Json, Resume)>) -> Result<Self> {
        settings.pricing.iter().try_for_each(|prices| prices.validate().map_err(|error| error.at("pricing")))?;
        let mut monitor = Self::new(policy, Session { settings, ..Session::default() })?;
        monitor.state.run.live.will_wrap_up = monitor.session.settings.will_wrap_up;
        match snapshot {
            Some((snapshot, how)) => monitor.restore(snapshot, how)?,
            None => monitor.evaluate(Occasion::Start),
        }
        Ok(monitor)
    }

    fn new(policy: Condition, session: Session) -> Result<Self> {
        policy.validate()?;
        Ok(Self {
            tree: Tree::new(&policy),
            policy,
            state: State::default(),
            session,
            parent: None,
            news: News::default(),
            outbox: Vec::new(),
            has_progressed: false,
            has_streamed: false,
        })
    }

    /// Starts the clocks. Children of one parent must each have their own `id`.
    pub fn launch(&mut self, id: u64, now: f64) {
        self.session.reported.id = id;
        let now = self.join_parent(now);
        self.session.clock = Clock::new(now, self.state.run.elapsed);
        self.news.stop = self.state.stop.clone();
        self.sync_family();
    }

    /// The stop, as of the latest call that was given the time.
    pub fn stop(&self) -> Option<&Stop> {
        self.state.stop.as_ref()
    }

    /// Whether the run stopped while work was in progress, which the host should now abort: at a deadline, in a
    /// delta, by [`Monitor::cancel`] or with its parent.
    pub fn is_interrupted(&self) -> bool {
        self.state.interrupted
    }

    /// All that the run and its children have spent, responses in progress included.
    pub fn usage(&self) -> Usage {
        self.state.run.total()
    }

    /// The same, without the details.
    pub fn spent(&self) -> Spend {
        self.state.run.spent()
    }
}
