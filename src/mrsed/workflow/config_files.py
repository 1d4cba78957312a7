"""Reads config files more strictly than Snakemake does."""

import argparse
import sys
from pathlib import Path
from typing import Any

import yaml

from mrsed.errors import InputError


class _NoRepeats(yaml.SafeLoader):
    """YAML's readers keep the last of two equal keys, and so drop a block in silence."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if (name := str(key.value)) in lines and name != "<<":
                raise yaml.YAMLError(
                    f"line {key.start_mark.line + 1} repeats the key {name} of line {lines[name]}; "
                    "put both entries under one key"
                )
            lines[name] = key.start_mark.line + 1
        return node


def read_config(path: Path, name: str) -> dict[str, Any]:
    """Read a YAML or JSON config, which any error calls `name`."""
    try:
        text = path.read_text("utf-8-sig")
        # JSON is YAML, but for the tabs that it allows.
        config = yaml.load(text.expandtabs() if path.suffix == ".json" else text, _NoRepeats)
    except UnicodeDecodeError:
        raise InputError(f"{name}: is not UTF-8 text; save it as UTF-8") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{name}: must hold keys and their values, as in `experiments: ...`")
    return config


def check_named_configs() -> None:
    """Check the config files on Snakemake's command line.

    The profiles call this too, before Snakemake itself reads the files.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, action="extend", default=[])
    try:
        for path in filter(Path.is_file, parser.parse_known_args()[0].configfile):
            read_config(path, str(path))
    except InputError as error:
        sys.exit(f"Error: {error}")
