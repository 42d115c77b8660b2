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
        ours = {path.name for path in self.delivered()}
        refuse_to_overwrite(self.out, [name for name in names if name not in ours])

    def deliver(self) -> None:
        """Copy the files to `out`. `summary.json` comes last, and marks it as complete."""
        drafts = sorted(self.folder.iterdir(), key=lambda path: path.name == "summary.json")
        refuse_to_overwrite(self.out, [draft.name for draft in drafts])
        for draft in drafts:
            Path(shutil.copyfile(draft, self.folder / ".copy")).replace(self.out / draft.name)

    def delivered(self) -> list[Path]:
        pairs = [(draft, self.out / draft.name) for draft in self.folder.glob("*")]
        return [
            copy
            for draft, copy in pairs
            if copy.is_file() and copy.read_bytes() == draft.read_bytes()
        ]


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
