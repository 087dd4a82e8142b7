use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Capability, Request, Response, RpcError};

/// A method with the types of its params and its result. [`call`] has one for each.
pub trait Call {
    /// The method.
    const METHOD: Method;
    /// What the client sends.
    type Params: Serialize + DeserializeOwned + Sync;
    /// What the server answers.
    type Result: Serialize + DeserializeOwned;
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident = $wire:literal: $params:ty => $result:ty;)*) => {
        /// Every method, convertible to and from its name on the wire.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
        #[non_exhaustive]
        pub enum Method {
            $($(#[$doc])* #[strum(serialize = $wire)] $name,)*
        }

        /// A [`Call`] for each method.
        pub mod call {
            $(
                $(#[$doc])*
                #[derive(Debug, Clone, Copy)]
                pub enum $name {}

                impl crate::Call for $name {
                    const METHOD: crate::Method = crate::Method::$name;
                    type Params = $params;
                    type Result = $result;
                }
            )*
        }

        impl Method {
            /// Passes a request for this method through its types, which gives the canonical form.
            pub fn canonical_request(self, request: &Request) -> Result<Request, RpcError> {
                match self {
                    $(Self::$name => Request::new::<call::$name>(request.id, &request.params::<call::$name>()?),)*
                }
                .map_err(|error| crate::Code::INTERNAL.because(error))
            }

            /// Passes a response to this method through its types, which gives the canonical form.
            pub fn canonical_response(self, response: &Response) -> serde_json::Result<Response> {
                Ok(match self {
                    $(Self::$name => {
                        let outcome = response.outcome::<call::$name>()?;
                        Response::new::<call::$name>(response.id, outcome.as_ref().map_err(Clone::clone))
                    })*
                })
            }
        }
    };
}

methods! {
    /// Describes the process that answers.
    Hello = "winx.hello": crate::HelloParams => crate::Hello;
    /// Ends the process that answers. Guardians outlive control.
    Shutdown = "winx.shutdown": crate::NoParams => crate::ShuttingDown;
    /// Starts the session's guardian if there is none, and describes it.
    Negotiate = "session.negotiate": crate::SessionParams => crate::Hello;
    /// Creates a session, attaches to it, or changes it.
    Configure = "session.configure": crate::ConfigureParams => crate::Configured;
    /// Describes every session.
    List = "session.list": crate::NoParams => Vec<crate::SessionInfo>;
    /// Describes a session.
    Info = "session.info": crate::SessionParams => crate::SessionInfo;
    /// Reads on in the session's journal.
    ReadOutput = "session.read_output": crate::JournalParams => crate::Journal;
    /// Types Ctrl-C. True once the command has ended.
    Interrupt = "session.interrupt": crate::SessionParams => bool;
    /// Ends a session. False if there was none, or it was busy and `only_if_idle` is set.
    Kill = "session.kill": crate::SessionParams => bool;
    /// Ends idle sessions.
    Prune = "session.prune": crate::PruneParams => crate::Pruned;
    /// Runs a command, types into one, or looks at one.
    RunAction = "shell.run_action": crate::action::ActionParams => crate::outcome::ActionResult;
    /// Keeps a command with this key from starting.
    CancelAction = "shell.cancel_action": crate::CancelParams => bool;
    /// sandwire's: starts a job, or finds the one that has this key.
    Start = "sandwire.start": crate::stream::StartParams => crate::stream::Job;
    /// sandwire's: reads raw output from an offset, and waits for more.
    Read = "sandwire.read": crate::stream::ReadParams => crate::stream::Chunk;
    /// sandwire's: types raw bytes into the main terminal.
    Input = "sandwire.input": crate::stream::InputParams => bool;
    /// sandwire's: resizes the main terminal, and draws it.
    View = "sandwire.view": crate::stream::ViewParams => crate::stream::View;
    /// sandwire's, control only: ties a generation of some work to one session, for good.
    Claim = "sandwire.claim": crate::stream::ClaimParams => crate::stream::Claim;
    /// sandwire's: ends a job.
    Stop = "sandwire.stop": crate::stream::StopParams => crate::stream::Job;
    /// sandwire's: starts a job or picks a source, and turns the connection into a stream of packets.
    Follow = "sandwire.follow": crate::follow::FollowParams => crate::follow::Following;
    /// sandwire's: does to one job what Ctrl-C does. False if it has ended.
    InterruptJob = "sandwire.interrupt": crate::stream::StopParams => bool;
    /// sandwire's, control only: sets the environment of the sessions that this connection creates.
    Environment = "sandwire.environment": crate::follow::Environment => bool;
    /// sandwire's, control only: lists the sessions, also those whose guardians are stalled or dead.
    Survey = "sandwire.survey": crate::NoParams => crate::follow::Survey;
    /// sandwire's: lists running and ended jobs. A guardian gives those that it has in memory.
    Jobs = "sandwire.jobs": crate::jobs::JobsParams => crate::jobs::JobList;
    /// sandwire's: waits for a job's end, or for a line of its output. A stream of packets follows.
    Wait = "sandwire.wait": crate::jobs::WaitParams => crate::follow::Following;
    /// sandwire's: ends a job or a session with a given signal, and by force after a given time.
    Terminate = "sandwire.terminate": crate::jobs::TerminateParams => crate::jobs::Terminated;
}

impl Method {
    /// Whether this is one of sandwire's own methods.
    pub fn is_sandwires(self) -> bool {
        matches!(
            self.capability(),
            Some(Capability::Streams | Capability::Pipes | Capability::Jobs)
        )
    }

    /// Whether a stream of packets follows its result.
    pub fn opens_stream(self) -> bool {
        matches!(self, Self::Follow | Self::Wait)
    }

    /// The capability that promises this method, if not every peer has it.
    pub fn capability(self) -> Option<Capability> {
        match self {
            Self::Shutdown => Some(Capability::ProcessShutdown),
            Self::Negotiate => Some(Capability::SessionNegotiate),
            Self::CancelAction => Some(Capability::CancellableActionReservations),
            Self::Start | Self::Read | Self::Input | Self::View | Self::Stop | Self::Claim => {
                Some(Capability::Streams)
            }
            Self::Follow | Self::InterruptJob | Self::Environment | Self::Survey => {
                Some(Capability::Pipes)
            }
            Self::Jobs | Self::Wait | Self::Terminate => Some(Capability::Jobs),
            _ => None,
        }
    }
}
