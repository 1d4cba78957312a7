"""Write DESED's classes or its `About`, which are both known while planning."""

import json
from pathlib import Path

from mrsed.core.files import write_json
from mrsed.workflow.steps.run import run


def main(text: str, output: Path) -> None:
    write_json(output, json.loads(text))


if __name__ == "__main__":
    run(main)
