"""A small Inspect task that runs over ssh. Its model is scripted, so it needs no key.

Give it an address:

    python inspect_over_ssh.py ssh:box

With a real model:

    inspect eval inspect_over_ssh.py -T address=ssh:box --model PROVIDER/MODEL
"""

import sys

import inspect_ai
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageTool, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

QUESTION = "How many lines of app.log report an error? Answer with the number."


@task
def count_errors(address: str) -> Task:
    """Each sample has a file of the same name, in a directory of its own."""
    return Task(
        dataset=[
            Sample(QUESTION, target="1", files={"app.log": "ok\nERROR disk\n"}),
            Sample(QUESTION, target="3", setup="printf 'ERROR %s\\n' disk network clock > app.log"),
        ],
        solver=[use_tools(bash(timeout=60)), generate()],
        scorer=match(numeric=True),
        sandbox=("sandwire", address),
    )


def scripted_reply(messages: list[ChatMessage], *_: object) -> ModelOutput:
    """Run one command, and answer with what it has printed."""
    if isinstance(messages[-1], ChatMessageTool):
        reply = ModelOutput.from_content("scripted", messages[-1].text)
    else:
        reply = ModelOutput.for_tool_call("scripted", "bash", {"command": "grep -c ERROR app.log"})
    # Without this, Inspect would download a tokenizer to count the tokens.
    reply.usage = ModelUsage()
    return reply


def main() -> None:
    """Run the task, and print its accuracy."""
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} ADDRESS")
    model = get_model("mockllm/scripted", custom_outputs=scripted_reply)
    (log,) = inspect_ai.eval(count_errors(sys.argv[1]), model=model)
    if log.results is None:
        sys.exit(f"the task has failed: {log.error.message if log.error else log.status}")
    print("accuracy:", log.results.scores[0].metrics["accuracy"].value)


if __name__ == "__main__":
    main()
