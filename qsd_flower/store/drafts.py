"""A result of several files, stored so that a kill or a full disk never blocks its folder."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qsd_flower.store.folders import locked, refuse_to_overwrite


@dataclass(frozen=True)
class Draft:
    """Files go to `folder`, inside `out`, which stays until the result is finished.

    While it does, a file in `out` that equals its draft is ours, and any other is the user's.
    """

    out: Path
    kind: str

    @property
    def folder(self) -> Path:
        return self.out / f".unfinished-{self.kind}"

    def refuse_to_overwrite(self, names: Iterable[str]) -> None:
        """`names` are relative to `out`. Their folders may exist, but not as files."""
        ours = set(self.delivered())
        paths = [Path(name) for name in names if self.out / name not in ours]
        parents = {parent for path in paths for parent in path.parents[:-1]}
        blocked = sorted(parent for parent in parents if not (self.out / parent).is_dir())
        refuse_to_overwrite(self.out, map(str, [*blocked, *paths]))

    def deliver(self) -> None:
        """Copy the files to `out`. `summary.json` comes last, and marks it as complete."""
        names = sorted(self._names(), key=lambda name: name == "summary.json")
        refuse_to_overwrite(self.out, names)
        for name in names:
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(self.folder / name, self.folder / ".copy")).replace(
                self.out / name
            )

    def delivered(self) -> list[Path]:
        pairs = [(self.folder / name, self.out / name) for name in self._names()]
        return [
            copy
            for draft, copy in pairs
            if copy.is_file() and copy.read_bytes() == draft.read_bytes()
        ]

    def _names(self) -> list[str]:
        files = filter(Path.is_file, self.folder.rglob("*"))
        return [str(path.relative_to(self.folder)) for path in files]


@contextmanager
def drafting(out: Path, kind: str, names: Iterable[str]) -> Iterator[Draft]:
    """Lock `out`, which must hold none of `names` but what an unfinished `kind` left there."""
    draft = Draft(out, kind)
    with locked(out):
        draft.refuse_to_overwrite(names)
        for path in draft.delivered():
            path.unlink()
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir()
        try:
            yield draft
        except BaseException:
            if not draft.delivered():
                shutil.rmtree(draft.folder)
            raise
        shutil.rmtree(draft.folder)
