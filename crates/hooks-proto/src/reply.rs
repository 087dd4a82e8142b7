//! How much of a decision each host can carry, and the line that carries it.

use std::io::Write;

use crate::decision::Capabilities;
use crate::dialect::{claude, openclaw, opencode};
use crate::{Decision, Event, Kind, Provider, Verdict};

impl Provider {
    fn capabilities(self, kind: Kind) -> Option<Capabilities> {
        match self {
            Self::OpenCode => opencode::capabilities(kind),
            Self::OpenClaw => openclaw::capabilities(kind),
            Self::Claude => claude::capabilities(kind),
            Self::Mcp => (kind == Kind::ToolPre).then(|| Capabilities {
                verdicts: &[Verdict::Allow, Verdict::Ask, Verdict::Deny],
                input: true,
                context: true,
                ..Capabilities::default()
            }),
        }
    }

    /// Whether a decision on this kind has any effect. If not, it can only be observed.
    pub fn heeds(self, kind: Kind) -> bool {
        self.capabilities(kind).is_some()
    }
}

impl Decision {
    /// As much as the event's host can carry. A question that it cannot ask becomes a denial, unless
    /// it is asking already.
    #[must_use]
    pub fn fitted(self, event: &Event) -> Self {
        if event.provider == Provider::Claude && event.hook == claude::SKILL_SHELL {
            return claude::fitted_to_skill(self);
        }
        let can = event.provider.capabilities(event.kind).unwrap_or_default();
        let verdict = match self.verdict {
            Some(Verdict::Ask)
                if !can.verdicts.contains(&Verdict::Ask) && event.kind != Kind::Permission =>
            {
                Some(Verdict::Deny)
            }
            verdict => verdict,
        };
        Self {
            verdict: verdict.filter(|verdict| can.verdicts.contains(verdict)),
            reason: self.reason,
            input: self.input.filter(|_| can.input),
            context: self.context.filter(|_| can.context),
            output: self.output.filter(|_| can.output),
            system_message: self.system_message.filter(|_| can.system_message),
            stop: self.stop.filter(|_| can.stop),
        }
    }

    /// Appends the reply to `event`, [fitted](Self::fitted), as one line.
    pub fn write(self, seq: i64, event: &Event, line: &mut Vec<u8>) {
        let decision = self.fitted(event);
        let start = line.len();
        let members = match event.provider {
            Provider::OpenCode => opencode::reply(decision, event),
            Provider::OpenClaw => [openclaw::reply(decision, event.kind), None],
            Provider::Claude => [claude::reply(decision, event), None],
            Provider::Mcp => [None, None],
        };
        if event.provider == Provider::Claude {
            line.extend(members[0].as_ref().map_or("{}", |reply| reply.get()).as_bytes());
        } else {
            _ = write!(line, r#"{{"seq":{seq}"#);
            for (name, member) in ["output", "error"].iter().zip(members) {
                if let Some(member) = member {
                    _ = write!(line, r#","{name}":{member}"#);
                }
            }
            line.push(b'}');
        }
        // A rewrite may be pretty-printed. In JSON a line end can only be white space.
        for byte in &mut line[start..] {
            if matches!(byte, b'\n' | b'\r') {
                *byte = b' ';
            }
        }
        line.push(b'\n');
    }
}
