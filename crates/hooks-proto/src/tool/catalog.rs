//! Every tool that a host is known to have, by its name in lower case.
//!
//! `cargo xtask interop host-tools` fails when a host has one that is missing here.

use super::Class::{self, Fetch, FileEdit, FileRead, FileWrite, Other, Search, Shell, Task};
use Entry::{ByMember, Keyboard, Plain};

/// How to read a tool's input.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Entry {
    /// It always has this class, and its subjects are in that class's usual members.
    Plain(Class),
    /// It has the class of the first use that its input shows, or else [`Class::Other`].
    ByMember(&'static [Use]),
    /// It is a shell when it types into a running program, and has this class otherwise.
    Keyboard(Class),
}

/// A class, and the members that hold its subjects. A dot goes into an object, or a list of them.
pub(crate) type Use = (Class, &'static [&'static str]);

type Table = &'static [(Entry, &'static [&'static str])];

/// Names that several agents use, among them all that agenthooks knows.
#[rustfmt::skip]
const COMMON: Table = &[
    (Plain(Shell), &["bash", "exec", "local_shell", "run_shell_command", "run_terminal_cmd", "shell"]),
    (Keyboard(Shell), &["terminal"]),
    (Plain(FileRead), &["lsp", "notebookread", "read", "read_file", "read_many_files", "readfile", "view_file"]),
    (Plain(FileWrite), &["create_file", "save_file", "write", "write_file", "writefile"]),
    (Plain(FileEdit), &[
        "apply_patch", "edit", "edit_file", "multiedit", "notebookedit", "patch", "replace",
        "search_replace", "str_replace", "strreplacefile",
    ]),
    (Plain(Search), &[
        "codebase_search", "file_search", "find", "find_files", "glob", "glob_file_search", "grep",
        "grep_search", "list", "list_directory", "ls", "search", "search_file_content",
    ]),
    (Plain(Fetch), &["fetch", "google_web_search", "web_fetch", "web_search", "webfetch", "websearch"]),
    (Plain(Task), &["agent", "subagent", "task"]),
    (Plain(Other), &["skill", "todowrite"]),
];

#[rustfmt::skip]
const CLAUDE: Table = &[
    (Plain(Shell), &["powershell"]),
    (ByMember(&[(Shell, &["command"]), (Fetch, &["ws.url"])]), &["monitor"]),
    (ByMember(&[(FileRead, &["file_path", "file_paths"]), (FileWrite, &["out_dir"])]), &["artifact"]),
    // Its `path` names a document on the server.
    (ByMember(&[(FileRead, &["local_path"])]), &["projects"]),
    (ByMember(&[(FileRead, &["files"])]), &["senduserfile"]),
    (ByMember(&[(FileRead, &["attachments"])]), &["sendusermessage"]),
    (ByMember(&[(FileRead, &["scriptPath"])]), &["workflow"]),
    (Plain(Other), &[
        "askuserquestion", "claudedesign", "croncreate", "crondelete", "cronlist",
        "deferredtoolplaceholder", "endconversation", "enterplanmode", "enterworktree",
        "exitplanmode", "exitworktree", "listagents", "listmcpresourcestool", "offerchromesetup",
        "propose_skills", "proposegoal", "pushnotification", "readmcpresourcedirtool",
        "readmcpresourcetool", "readnotifications", "refreshmcptools", "remotetrigger",
        "reportfindings", "schedulewakeup", "sendfeedback", "sendmessage", "setgoal",
        "shareonboardingguide", "showonboardingrolepicker",
        "subagenthandback", "taskcreate", "taskget", "tasklist", "taskstop", "taskupdate",
        "toolsearch", "waitformcpservers",
    ]),
];

/// `execute` holds JavaScript, whose tool calls fire hooks of their own.
#[rustfmt::skip]
const OPENCODE: Table = &[
    (Plain(Other), &["execute", "invalid", "plan_enter", "plan_exit", "question"]),
    (Plain(Other), &[
        "opencode_list_mcp_resources", "opencode_models", "opencode_read_mcp_resource",
        "opencode_session_move", "opencode_session_rename", "opencode_worktree_create",
        "opencode_worktree_list",
    ]),
    (ByMember(&[(FileWrite, &["directory"])]), &["opencode_worktree_remove"]),
];

#[rustfmt::skip]
const OPENCLAW: Table = &[
    (Plain(Shell), &["exec_command", "gateway_exec", "node_exec", "sandbox_exec"]),
    (Keyboard(Other), &["gateway_process", "process", "sandbox_process"]),
    // A job's schedule may be a program that the Gateway keeps running.
    (ByMember(&[(Shell, &["job.schedule.command", "job.command", "schedule.command", "command"])]), &["automations", "cron"]),
    (Plain(FileRead), &["file_fetch", "memory_get"]),
    (Plain(FileWrite), &["file_write"]),
    (Plain(Search), &["dir_fetch", "dir_list"]),
    (ByMember(&[(FileRead, &["path", "paths"])]), &["view_image"]),
    (ByMember(&[(FileRead, &["pdf", "pdfs"])]), &["pdf"]),
    (ByMember(&[(FileRead, &["image", "images", "video", "videos", "audioRef", "audioRefs"])]), &[
        "image_generate", "music_generate", "video_generate",
    ]),
    (ByMember(&[(FileRead, &[
        "media", "mediaUrl", "mediaUrls", "path", "filePath", "fileUrl", "image", "attachments.media",
        "attachments.mediaUrl", "attachments.path", "attachments.filePath", "attachments.fileUrl",
        "attachments.url",
    ])]), &["message"]),
    (ByMember(&[(FileRead, &["paths"]), (FileWrite, &["path"]), (Fetch, &["targetUrl", "url"])]), &["browser"]),
    // The host refuses `system.run` through this tool.
    (ByMember(&[(FileWrite, &["outPath"])]), &["nodes"]),
    (Plain(Fetch), &["x_search"]),
    (ByMember(&[(Task, &["task"])]), &["sessions_spawn"]),
    // These reach other tools, each of which fires its own hook.
    (Plain(Other), &["tool_call", "tool_describe", "tool_search", "tool_search_code", "wait"]),
    (Plain(Other), &[
        "agents_list", "agents_wait", "ask_user", "canvas", "code_execution", "computer",
        "conversations_list", "conversations_send", "conversations_turn", "crabbox", "create_goal",
        "dashboard", "dismiss_task", "gateway", "get_goal", "github_identity_status",
        "github_publish", "heartbeat_respond", "intent", "llm-task", "memory_search", "mobile_ui",
        "node_inference", "onepassword", "openclaw", "plugins", "portal", "progress_card", "screen",
        "secrets", "session_status", "sessions", "sessions_history", "sessions_list",
        "sessions_search", "sessions_send", "sessions_yield", "show_widget", "skill_workshop",
        "structured_output", "subagents", "suggest_task", "talk_voice", "theme", "transcripts",
        "tts", "update_goal", "wiki_apply", "wiki_get", "wiki_lint", "wiki_search", "wiki_status",
    ]),
    (Plain(Other), &[
        "workboard_attachment_add", "workboard_attachment_delete", "workboard_attachment_read",
        "workboard_block", "workboard_board_archive", "workboard_board_create",
        "workboard_board_delete", "workboard_boards", "workboard_claim", "workboard_comment",
        "workboard_complete", "workboard_create", "workboard_decompose", "workboard_dispatch",
        "workboard_heartbeat", "workboard_link", "workboard_list", "workboard_move",
        "workboard_notify_advance", "workboard_notify_events", "workboard_notify_list",
        "workboard_notify_subscribe", "workboard_notify_unsubscribe", "workboard_promote",
        "workboard_proof", "workboard_protocol_violation", "workboard_read", "workboard_reassign",
        "workboard_reclaim", "workboard_release", "workboard_runs", "workboard_specify",
        "workboard_stats", "workboard_unblock", "workboard_worker_log",
    ]),
];

/// Those of sandwire-mcp. Its file tools have common names. No host's tool is looked up here.
#[rustfmt::skip]
const OWN: Table = &[
    (Plain(Shell), &["run"]),
    (Keyboard(Other), &["job_input"]),
];

/// The tools that pass the files that they read to someone other than the model.
const SENDERS: &[&str] =
    &["artifact", "browser", "message", "projects", "senduserfile", "sendusermessage"];

pub(super) fn find(name: &str) -> Option<Entry> {
    [COMMON, CLAUDE, OPENCODE, OPENCLAW].into_iter().find_map(|table| find_in(table, name))
}

pub(super) fn find_own(name: &str) -> Option<Entry> {
    find_in(OWN, name)
}

pub(super) fn is_common(name: &str) -> bool {
    find_in(COMMON, name).is_some()
}

pub(super) fn is_only_openclaws(name: &str) -> bool {
    find_in(OPENCLAW, name).is_some()
}

pub(super) fn is_sender(name: &str) -> bool {
    is_among(SENDERS, name)
}

fn find_in(table: Table, name: &str) -> Option<Entry> {
    table.iter().find(|(_, names)| is_among(names, name)).map(|(entry, _)| *entry)
}

pub(super) fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
