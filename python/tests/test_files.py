"""Files, searches, edits, copies and watches."""

import errno
import os
from pathlib import Path

import pytest

import sandwire
from sandwire import Change, Edit, Sandbox

from .support import PATIENCE


def test_files_are_written_read_and_moved(sandbox: Sandbox, home: Path) -> None:
    name = os.fsdecode(b"caf\xe9")
    sandbox.write_text(Path("a/b") / name, "one\r\n", parents=True)
    sandbox.append(b"a/b/caf\xe9", "two\n")
    assert sandbox.listdir("a/b") == [name]
    assert sandbox.read_text(f"~/a/b/{name}") == "one\r\ntwo\n"
    assert b"".join(sandbox.read_chunks(f"a/b/{name}", 1, 3)) == b"ne"
    excerpt = sandbox.read_lines(f"a/b/{name}", 2, 2)
    assert (excerpt.data, excerpt.offset, excerpt.total_lines, excerpt.size) == (b"two\n", 5, 2, 9)
    sandbox.write_bytes("other", b"")
    sandbox.replace(f"a/b/{name}", "other")
    sandbox.rename("other", "f")
    sandbox.chmod("f", 0)
    (home / "link").symlink_to("f")
    entry = sandbox.stat("link")
    assert (entry.is_file(), entry.link_target, entry.size, entry.mode) == (True, "f", 9, 0)
    assert sandbox.realpath("link") == str(home / "f")
    sandbox.remove("link")
    sandbox.rmtree("a")
    assert [sandbox.exists(path) for path in ("a", "link", "f/below", "f")] == [False, False, False, True]


def test_failures_are_the_usual_exceptions(sandbox: Sandbox) -> None:
    sandbox.write_text("dir/f", "text", parents=True)
    for call, kind, number in [
        (lambda: sandbox.read_bytes("absent"), FileNotFoundError, errno.ENOENT),
        (lambda: sandbox.rmtree(""), FileNotFoundError, errno.ENOENT),
        (lambda: sandbox.write_text("absent/f", ""), FileNotFoundError, errno.ENOENT),
        (lambda: sandbox.read_bytes("dir"), IsADirectoryError, errno.EISDIR),
        (lambda: sandbox.listdir("dir/f"), NotADirectoryError, errno.ENOTDIR),
        (lambda: sandbox.mkdir("dir"), FileExistsError, errno.EEXIST),
        (lambda: sandbox.write_text("dir/f", "", exist_ok=False), FileExistsError, errno.EEXIST),
        (lambda: sandbox.remove("dir"), OSError, errno.ENOTEMPTY),
        (lambda: sandbox.read_bytes("dir/f", max_bytes=3), OSError, errno.EFBIG),
        (lambda: sandbox.put("absent", "x"), FileNotFoundError, errno.ENOENT),
        (lambda: sandbox.get("absent", "x"), FileNotFoundError, errno.ENOENT),
    ]:
        with pytest.raises(kind) as raised:
            call()
        assert raised.value.errno == number
    with pytest.raises(FileNotFoundError, match=r"^\[Errno 2\] no such file or directory: '/absent'$"):
        sandbox.stat("/absent")


def test_cwd_is_where_every_relative_path_begins(sandbox: Sandbox, home: Path) -> None:
    sandbox.makedirs("project")
    inside = Sandbox.connect(sandbox.address, cwd="project")
    inside.write_text("f", "text")
    assert (home / "project/f").exists()
    assert inside.exec(["cat", "f"]).stdout == inside.session("s").run("cat f").stdout == b"text"
    assert [file.path for file in inside.find()] == ["f"]


def test_edits_depend_on_a_hash_and_say_why_they_fail(sandbox: Sandbox) -> None:
    first = sandbox.write_text("f", "a\r\nb\r\na\r\n")
    with pytest.raises(sandwire.EditError, match="lines 1, 3") as ambiguous:
        sandbox.edit("f", "a", "c")
    assert (ambiguous.value.count, ambiguous.value.lines, ambiguous.value.never_started) == (2, [1, 3], True)
    edited = sandbox.edit_many("f", [Edit("a\nb", b"c"), Edit("\n", "\n\n", all=True)], if_hash=first)
    assert (edited.counts, sandbox.read_bytes("f")) == ([1, 2], b"c\r\n\r\na\r\n\r\n")
    with pytest.raises(sandwire.FileChangedError) as stale:
        sandbox.write_text("f", "lost", if_hash=first)
    assert stale.value.hash == edited.hash == sandbox.read_lines("f").hash


def test_searches_stream_stop_at_a_cap_and_raise_what_they_could_not_search(sandbox: Sandbox) -> None:
    for path, text in {".git/x": "", ".gitignore": "out", "out": "hit", "a.py": "1\nHit\n", "d/b.txt": "hit\n"}.items():
        sandbox.write_text(f"p/{path}", text, parents=True)
    found = sandbox.grep("hit", "p", ignore_case=True, context=1, sort=True)
    assert [(it.path, it.line, it.text, it.is_context) for it in found] == [
        ("p/a.py", 1, "1", True),
        ("p/a.py", 2, "Hit", False),
        ("p/d/b.txt", 1, "hit", False),
    ]
    assert [(file.path, file.size) for file in sandbox.find(cwd="p", glob="d/*")] == [("d/b.txt", 4)]
    capped = sandbox.find("p", max_results=1)
    assert (len(list(capped)), capped.truncated) == (1, True)

    partial = sandbox.grep("hit", "absent", "p")
    assert next(partial).path == "p/d/b.txt"
    with pytest.raises(FileNotFoundError):
        next(partial)
    tolerant = sandbox.find("absent", ignore_errors=True)
    assert (list(tolerant), [error.filename for error in tolerant.errors]) == ([], ["absent"])
    with pytest.raises(sandwire.Error, match="unclosed group"):
        list(sandbox.grep("("))


def test_trees_are_copied_and_mirrored(sandbox: Sandbox, home: Path) -> None:
    (home / "src/build").mkdir(parents=True)
    (home / "src/a").write_text("a")
    (home / "src/build/o").touch()
    assert sandbox.put(home / "src", "there", exclude="build").copied == 1
    assert sandbox.get("there", "back").copied == 1
    assert [path.name for path in (home / "back").iterdir()] == ["a"]
    with sandbox.mirror("src", "there", exclude=["build"]) as rounds:
        assert rounds.next(PATIENCE).unchanged == 1
        (home / "src/b").write_text("b")
        while not (sandbox.exists("there/b") and sandbox.read_text("there/b") == "b"):
            rounds.next(PATIENCE)
    with pytest.raises(FileNotFoundError):
        next(sandbox.mirror("absent", "there"))


def test_a_watch_gives_changes_and_survives_a_timeout(sandbox: Sandbox, home: Path) -> None:
    sandbox.mkdir("dir")
    with sandbox.watch(home / "dir") as changes:
        with pytest.raises(TimeoutError):
            changes.next(0.01)
        sandbox.mkdir("dir/new")
        assert changes.next(PATIENCE) == Change("created", str(home / "dir/new"))
    assert list(changes) == []
