use bytes::Bytes;

use crate::field::{Field, Input, Output};
use crate::{
    Basis, Changes, Conditions, ContentHash, DecodeError, Edit, Entry, ErrorKind, Failure,
    Location, Node, Occurrences, Pane, Processes, Query, Role, Span, Unit, Version, Walk,
    WholeFile,
};

messages! {
    /// What a client asks. Any request may be answered with [`Reply::Err`].
    ///
    /// Ops from 128 are sandwire's, and may be sent only after a positive answer to the
    /// [`PROBE`](crate::PROBE), or [wrapped](Request::wrapped). Those up to Close, and
    /// Prune, work on the connection's open tree, with paths relative to it.
    Request,
    /// The code of a [`Request`].
    Op {
        /// Asks who answers.
        Hello = 1 {}
        /// Describes a path.
        Stat = 2 { path: String }
        /// Describes up to `limit` entries of a directory, in the order of their names, from `offset`.
        List = 3 { path: String, offset: u32, limit: u32 }
        /// Reads up to `len` bytes from `offset`.
        Read = 4 { path: String, offset: u64, len: u32 }
        /// Replaces a whole file, atomically and durably.
        Write = 5 { path: String, data: Bytes }
        /// Makes a directory; with `parents`, all that are missing.
        Mkdir = 6 { path: String, parents: bool }
        /// Moves something to a name that is free.
        Rename = 7 { from: String, to: String }
        /// Removes something; a directory with all it holds, if `recursive`.
        Delete = 8 { path: String, recursive: bool }
        /// Adds to the end of a file that exists.
        Append = 9 { path: String, data: Bytes }
        /// Moves a file over one that exists.
        Replace = 10 { from: String, to: String }
        /// Resolves all links and `..`.
        Realpath = 11 { path: String }
        /// Sets a file's mode, unless 0, and its time, if above 0.
        SetMeta = 12 { path: String, mode: u32, mtime_ms: i64 }
        /// Puts a file on disk.
        Sync = 13 { path: String }
        /// Lists the `top` processes by CPU and by memory that match all words of `filter`. From version 2.
        Procs = 14 { top: u32, filter: String }
        /// Sums up the processes of a terminal `session`, or those marked with `block_id`. From version 3.
        PaneProcs = 15 { block_id: String, session: String }
        /// Opens the tree at `path`, whose parent must exist, in place of any that is open. Scans
        /// skip what `exclude` matches and, if asked, what git ignores.
        Open = 128 { path: String, recursive: bool, gitignore: bool, exclude: Vec<String> }
        /// Gives the next page of the scan.
        Scan = 129 {}
        /// Reads `len` bytes of a file that must still have its `stamp`, unless that is 0; compressed
        /// if `pack` and it pays.
        Fetch = 130 { path: String, stamp: u64, offset: u64, len: u32, pack: bool }
        /// Hashes up to `len` first bytes of a file. `partial` must be false.
        Hash = 131 { path: String, partial: bool, len: u64 }
        /// Writes `len` bytes of a file that Create has begun; `data` is compressed if it is shorter.
        /// A file of one piece needs neither Create nor Finish.
        Store = 132 { node: Node, offset: u64, len: u32, data: Bytes }
        /// Makes a directory, a symbolic link, or a hard link to the file that `node.text` names.
        Place = 133 { node: Node }
        /// Gives a file or directory its mode and time, at the next commit.
        Seal = 134 { node: Node }
        /// Removes a file, a link or an empty directory.
        Remove = 135 { path: String }
        /// Puts what waits on disk, gives it its names, and puts those on disk.
        Commit = 136 {}
        /// Begins a scan of `paths`, of what they hold and of the directories above them.
        Select = 137 { role: Role, paths: Vec<String> }
        /// Asks which of these the scan would skip, if they were in the tree.
        Skips = 138 { nodes: Vec<Node> }
        /// Describes about `len` bytes of a file's data from `offset`, as hashed chunks of about
        /// `chunk` bytes. If `chunk` is 0, it only says where the data is. The file is taken to end
        /// at `size`, if that is given.
        Map = 139 { path: String, offset: u64, len: u64, size: Option<u64>, chunk: u32 }
        /// Begins a file under a temporary name.
        Create = 140 { path: String, basis: Basis }
        /// Fills in the chunks that the file's basis has. The others must follow as Stores, in order.
        Assemble = 141 { path: String, chunk: u32, spans: Vec<Span> }
        /// Gives the file its size, mode and time. It then waits for a commit.
        Finish = 142 { node: Node }
        /// Drops a file that Create has begun.
        Discard = 143 { path: String }
        /// Removes a directory's partial files that no copy is writing.
        Sweep = 144 { path: String }
        /// Asks for the receipts of the files that have been committed.
        Receipts = 145 {}
        /// Closes the tree. What has not been committed never gets its name.
        Close = 146 {}
        /// Asks for what changes when a file does.
        Version = 147 { path: String }
        /// Begins to watch a tree, under a number that the client chooses.
        Watch = 148 { watch: u32, path: String, gitignore: bool, exclude: Vec<String> }
        /// Asks for the next changes. It is answered out of order, once there are any.
        Next = 149 { watch: u32, previews: bool }
        /// Ends a watch. A Next that waits is answered with an error.
        Unwatch = 150 { watch: u32 }
        /// Has the scan pass over the rest of a directory, if it is still inside it.
        Prune = 151 { path: String }
        /// Begins to list files, under a number that the client chooses. With `details` it gives
        /// sizes and times, and with `directories` it lists those too.
        Find = 152 { search: u32, walk: Walk, details: bool, directories: bool }
        /// Begins to search the contents of files, under a number that the client chooses.
        Grep = 153 { search: u32, walk: Walk, query: Query }
        /// Asks for the next findings; compressed if `pack` and it pays. It is answered out of
        /// order, once there are any. Several may wait, and are answered in turn.
        More = 154 { search: u32, pack: bool }
        /// Ends a search. A More that waits is answered with an error.
        Stop = 155 { search: u32 }
        /// Finds the range that passes over `skip` units of a file and has up to `take`, and reads
        /// up to `max_bytes` of it. With `whole` it also describes all of the file.
        Excerpt = 156 {
            path: String,
            unit: Unit,
            skip: u64,
            take: Option<u64>,
            max_bytes: u32,
            whole: bool
        }
        /// Applies all the edits in turn, or none, atomically and durably.
        Edit = 157 { path: String, if_hash: Option<ContentHash>, edits: Vec<Edit> }
        /// Begins a file's new content, under a number that the client chooses. With `parents` it
        /// makes the directories that are missing.
        Draft = 158 { draft: u32, path: String, parents: bool, conditions: Conditions }
        /// Adds to a draft. If that fails, the draft is dropped.
        Extend = 159 { draft: u32, data: Bytes }
        /// Makes a draft the file, atomically and durably, if its conditions hold.
        Save = 160 { draft: u32 }
        /// Drops a draft.
        Abandon = 161 { draft: u32 }
    }
}

messages! {
    /// What a server answers, with the request's id. Statuses from 128 are sandwire's.
    Reply,
    /// The code of a [`Reply`].
    Status {
        /// The server's version, its user's `home`, and its `os`.
        Hello = 1 { protocol: u32, home: String, os: String }
        /// Answers Stat.
        Stat = 2 { entry: Entry }
        /// A page of a directory that has `total` names.
        List = 3 { total: u32, entries: Vec<Entry> }
        /// Bytes of a file; `eof` if none lies past them.
        Read = 4 { eof: bool, data: Bytes }
        /// Success.
        Done = 5 {}
        /// Answers Realpath.
        Path = 6 { path: String }
        /// Answers Procs.
        Procs = 7 { processes: Processes }
        /// Answers PaneProcs.
        PaneProcs = 8 { pane: Pane }
        /// Answers Scan: each directory before what it holds, and names in order. Each page but the
        /// last is full. A tree that does not exist has no nodes.
        Nodes = 128 { done: bool, nodes: Vec<Node> }
        /// Answers Fetch; an LZ4 block if it is shorter than what was asked for.
        Data = 129 { data: Bytes }
        /// Answers Hash: the BLAKE3 `hash` of `len` bytes.
        Digest = 130 { len: u64, hash: Bytes }
        /// Answers Commit, with what could not be given its name or its mode.
        Committed = 131 { failures: Vec<Failure> }
        /// Answers nothing: the server is alive, and still receiving or working.
        Busy = 132 {}
        /// Answers Open.
        Opened = 133 { location: Location }
        /// Answers Skips, for each node in turn.
        Skipped = 134 { verdicts: Vec<bool> }
        /// Answers Map. Up to `end`, all that lies between the spans is a hole. `file` is as it was
        /// before it was read, and `version` as it was after.
        Spans = 135 { file: Node, version: Version, end: u64, spans: Vec<Span> }
        /// Answers Assemble, with the indexes of the spans that the basis lacks.
        Missing = 136 { indexes: Vec<u32> }
        /// Answers Receipts. Each is the XXH3-64 of a file's stamp at the source, its stamp here
        /// and its path.
        Receipts = 137 { receipts: Vec<u64> }
        /// Answers Version.
        Version = 138 { version: Version }
        /// Answers Next.
        Changes = 139 { changes: Changes }
        /// Answers More with the next `len` bytes of the [`Finding`](crate::Finding)s; an LZ4 block
        /// if `data` is shorter. It is empty only after their end.
        Found = 140 { len: u32, data: Bytes }
        /// Answers Excerpt. The range goes from `start` to `end`, or to the end of the file. `data`
        /// is its beginning, and all of it unless `is_cut`.
        Excerpt = 141 {
            start: u64,
            end: Option<u64>,
            is_cut: bool,
            version: Version,
            whole: Option<WholeFile>,
            data: Bytes
        }
        /// Answers Save and Edit, with the new content's `hash` and what each edit has replaced.
        Saved = 142 { hash: ContentHash, replaced: Vec<Occurrences> }
        /// Refuses a Draft, a Save or an Edit: the file has another `hash` than was asked for, or has gone.
        Stale = 143 { hash: Option<ContentHash> }
        /// Refuses an Edit: the text of the one at `index` is absent, or is `found` more than once.
        /// If it is absent, `similar_line` is where it stands but for whitespace.
        Mismatch = 144 { index: u32, found: Occurrences, similar_line: Option<u64> }
        /// The request has failed. Only `kind` has a meaning; `message` is for people.
        Err = 255 { kind: ErrorKind, message: String }
    }
}
