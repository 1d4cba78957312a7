"""Prints tables that the workflow has built: python -m mrsed.tables.show results/demo/table4.tsv"""

import argparse
from pathlib import Path

from mrsed.results.tables.show import readable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    for path in parser.parse_args().tables:
        try:
            print(readable(path))
        except OSError as error:
            parser.exit(1, f"Error: {path} is not a built table ({error.filename}: {error.strerror})\n")


if __name__ == "__main__":
    main()
