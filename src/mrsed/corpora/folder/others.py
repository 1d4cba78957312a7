"""Checks that a folder's other/ can be taken as sounds to ignore, and says that it was."""

import filecmp
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mrsed.core.events import OTHER
from mrsed.corpora.folder.paths import OTHER_NAME
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.errors import InputError, refuse, some
from mrsed.labels.classes import class_key


def _folder_of(other: Recording) -> Path:
    return next(folder for folder in reversed(Path(other.file).parents) if OTHER_NAME.fullmatch(folder.name))


def _copies(root: Path, others: list[Recording], of_classes: list[Recording]) -> Iterator[str]:
    by_size = defaultdict(list)
    for each in others:
        by_size[(root / each.file).stat().st_size].append(each.file)
    for each in of_classes:
        for other in by_size[size] if (size := (root / each.file).stat().st_size) else ():
            if filecmp.cmp(root / other, root / each.file, shallow=False):
                yield f"{other}: is the same as {each.file}"


def without_labels_of_others(
    placed: dict[str, Recording], labelled: dict[str, Recording], notes: list[str]
) -> dict[str, Recording]:
    """A label such as `door` or `other` on a file of other/ makes no class, unless it is one elsewhere."""
    others = {file for file, each in placed.items() if each.is_other}
    elsewhere = (each for each in [*placed.values(), *labelled.values()] if each.file not in others)
    classes = {name for each in elsewhere for name in each.classes if not OTHER_NAME.fullmatch(name)}
    ignored = {file: each for file, each in labelled.items() if file in others and not each.classes & classes}
    if names := some(sorted(name for each in ignored.values() for name in each.classes)):
        notes.append(f"labels in other/ make no class, so these are ignored there: {names}")
    return {file: each for file, each in labelled.items() if file not in ignored}


def check_others(root: Path, recordings: list[Recording], notes: list[str]) -> None:
    """Refuses a sound that might be meant both as a class and as one to ignore."""
    classes = {name for each in recordings for name in each.classes}
    if OTHER in classes:
        raise InputError(f"{root}: {OTHER} is not a possible class; sounds of no class belong in other/")
    if named := some(sorted(name for name in classes if class_key(name) in ("other", "others"))):
        notes.append(f"{named} is a class, and will be reported; sounds to ignore belong in other/")
    if not (others := [each for each in recordings if each.is_other]):
        return
    of_classes = [each for each in recordings if each.classes]
    refuse(f"{root}: a sound cannot both have a class and be ignored", _copies(root, others, of_classes))
    folders = sorted(set(map(_folder_of, others)))
    class_folders = {
        folder
        for each in of_classes
        if each.kind == Kind.SOUND
        for folder in Path(each.file).parents
        if class_key(folder.name) in map(class_key, each.classes)
    }
    refuse(
        f"{root}: these lie in the folder of a class; move them out to ignore their sounds, or rename them",
        (f"{folder}/" for folder in folders if folder.parent in class_folders),
    )
    notes.append(
        f"{some(f'{folder}/' for folder in folders)} is taken as sounds to ignore, and not as a class "
        "(a class of that name belongs in foreground/other/)"
    )
