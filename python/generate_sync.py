"""Make the blocking classes in `sandwire/_sync` from those for asyncio, so that each is written once.

With `--check` it changes nothing, and fails if they are out of date.
"""

import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent / "sandwire"

REPLACEMENTS = [
    (r"from \.\._event_loop import .*", "from .._blocking import finish"),
    (r" *@opens\n", ""),
    (r"\basync (def|with|for)\b", r"\1"),
    (r"\bawait ", ""),
    (r"__a(enter|exit|iter|next)__", r"__\1__"),
    (r"Async(?=[A-Z])", ""),
]


def blocking(source: Path, target: Path) -> str:
    """Give the text of one module."""
    text = source.read_text()
    for pattern, replacement in REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    text = f"# Made from _async/{source.name} by generate_sync.py. Edit that file instead.\n{text}"
    for action in (["check", "--quiet", "--select", "I", "--fix"], ["format"]):
        command = [sys.executable, "-m", "ruff", *action, "--stdin-filename", str(target)]
        text = subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout
    return text


def main() -> None:
    """Write or check all the modules."""
    for source in sorted((PACKAGE / "_async").glob("*.py")):
        target = PACKAGE / "_sync" / source.name
        text = blocking(source, target)
        if "--check" not in sys.argv:
            target.write_text(text)
        elif not target.exists() or target.read_text() != text:
            sys.exit(f"{target} is out of date: run {sys.argv[0]}")


if __name__ == "__main__":
    main()
