//! What earlier frames have said, and later ones leave out.

use std::hash::{BuildHasher, RandomState};

use hashlink::LruCache;
use sandwire_hooks_proto::{Class, Decision, Event, Inventory, Kind, Provider, Verdict};

/// Entries in each table. They are keyed by hash and their text is cut, so that bounds the bytes too.
const REMEMBERED: usize = 4096;
const MAX_TEXT_BYTES: usize = 4096;

pub(super) struct Context {
    hasher: RandomState,
    directory: String,
    /// OpenCode's project, or the workspace of OpenClaw's Gateway.
    project: String,
    inventory: Option<Inventory>,
    /// By session: the hash of the inventory that was last announced.
    announced: LruCache<u64, u64>,
    /// By session: its directory and model.
    places: LruCache<u64, [String; 2]>,
    /// By running program: what has been typed into it since the last Enter.
    unfinished: LruCache<u64, String>,
    /// By call.
    stopped: LruCache<u64, (Verdict, String)>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            hasher: RandomState::new(),
            directory: String::new(),
            project: String::new(),
            inventory: None,
            announced: LruCache::new(REMEMBERED),
            places: LruCache::new(REMEMBERED),
            unfinished: LruCache::new(REMEMBERED),
            stopped: LruCache::new(REMEMBERED),
        }
    }
}

impl Context {
    pub(super) fn initialize(
        &mut self,
        directory: String,
        project: String,
        inventory: Option<Inventory>,
    ) {
        if !directory.is_empty() || inventory.is_some() {
            self.directory = directory;
            self.project = project;
            self.inventory = inventory;
        }
    }

    pub(super) fn timed_out(&mut self, call: &str, reason: &str) {
        self.stop(
            call,
            Verdict::Deny,
            if reason.is_empty() { "there was no decision in time" } else { reason },
        );
    }

    pub(super) fn decided(&mut self, event: &Event, decision: &Decision) {
        if let (Provider::OpenClaw, Some(tool), Some(verdict)) =
            (event.provider, &event.tool, decision.verdict)
        {
            self.stop(&tool.id, verdict, &decision.reason);
        }
        if event.kind == Kind::ToolPre && decision.verdict != Some(Verdict::Deny) {
            match &decision.input {
                Some(input) => self.remember_typing(&event.rewritten(input)),
                None => self.remember_typing(event),
            }
        }
    }

    fn remember_typing(&mut self, event: &Event) {
        if let Some(tool) = &event.tool
            && let Some(program) = tool.types_into()
        {
            self.unfinished.insert(self.hasher.hash_one(program), cut(&tool.unfinished_line()));
        }
    }

    /// A command may be typed in pieces, a call each.
    fn recall_typing(&mut self, event: &mut Event) {
        if event.kind == Kind::ToolPre
            && let Some(tool) = &mut event.tool
            && let Some(program) = tool.types_into()
            && let Some(line) = self.unfinished.get(&self.hasher.hash_one(program))
        {
            tool.typed_before.clone_from(line);
        }
    }

    fn stop(&mut self, call: &str, verdict: Verdict, reason: &str) {
        self.stopped.insert(self.hasher.hash_one(call), (verdict, cut(reason)));
    }

    /// Fills `event` in. Returns an inventory event, if one is due before it.
    pub(super) fn complete(&mut self, event: &mut Event) -> Option<Event> {
        match event.provider {
            Provider::OpenCode => return self.place_in_project(event),
            Provider::OpenClaw => {
                self.backfill(event);
                self.place_in_workspace(event);
                self.recall_typing(event);
                self.flip(event);
            }
            Provider::Claude | Provider::Mcp => {}
        }
        None
    }

    fn place_in_project(&mut self, event: &mut Event) -> Option<Event> {
        if event.session.cwd.is_empty() {
            event.session.cwd.clone_from(&self.directory);
        }
        if !self.project.is_empty() {
            event.project.clone_from(&self.project);
        }
        let unknown = event.tool.as_mut().filter(|tool| tool.may_be_mcp());
        if unknown.is_none() && event.kind != Kind::SessionStart {
            return None;
        }
        let inventory = self
            .inventory
            .clone()
            .unwrap_or_else(|| super::servers::configured(event.session.cwd.as_ref()));
        let is_due = unknown.is_none_or(|tool| {
            inventory.classify(tool);
            tool.class == Class::Mcp && event.kind.is_gate()
        });
        let session = self.hasher.hash_one(&event.session.id);
        let content = self.hasher.hash_one(&inventory);
        (is_due
            && !event.session.id.is_empty()
            && self.announced.insert(session, content) != Some(content))
        .then(|| {
            let mut announcement = Event::new(event.provider, Kind::Inventory);
            (announcement.session, announcement.inventory) =
                (event.session.clone(), Some(inventory));
            announcement
        })
    }

    fn backfill(&mut self, event: &mut Event) {
        let session = &mut event.session;
        if session.id.is_empty() {
            return;
        }
        let key = self.hasher.hash_one(&session.id);
        let mut known = self.places.remove(&key).unwrap_or_default();
        for (given, known) in [&mut session.cwd, &mut session.model].into_iter().zip(&mut known) {
            if given.is_empty() { given.clone_from(known) } else { *known = cut(given) }
        }
        if event.kind != Kind::SessionEnd {
            self.places.insert(key, known);
        }
    }

    /// OpenClaw's tool hooks name no directory. The best guess is the session's, if a conversation
    /// hook has told it, then the agent's, then the Gateway's. No call changes it for the next.
    fn place_in_workspace(&mut self, event: &mut Event) {
        if event.hook == "gateway_start" {
            self.project = cut(&event.session.cwd);
        }
        if !event.session.cwd.is_empty() {
            event.project.clone_from(&event.session.cwd);
        } else if event.project.is_empty() {
            event.project.clone_from(&self.project);
        }
        if event.tool.is_some() {
            event.session.cwd.clone_from(&event.project);
        }
    }

    /// OpenClaw reports a blocked call as if it had succeeded.
    fn flip(&mut self, event: &mut Event) {
        if matches!(event.kind, Kind::ToolPost | Kind::ToolError)
            && let Some(tool) = &mut event.tool
            && let Some((verdict, reason)) = self.stopped.remove(&self.hasher.hash_one(&tool.id))
            && tool.error.is_empty()
            && (verdict == Verdict::Deny || tool.was_blocked())
        {
            (event.kind, tool.error) = (Kind::ToolError, format!("blocked: {reason}"));
        }
    }
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}
