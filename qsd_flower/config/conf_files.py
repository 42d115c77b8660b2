"""The files that Hydra composes: those of `conf/`, under those of the user's config folder."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from qsd_flower.components import CONF
from qsd_flower.errors import InputError
from qsd_flower.files import read_document, read_text

GROUPS = ("method", "problem", "objective", "ansatz", "dataset", "device", "runtime")
STUDIES = CONF / "experiment"  # for `reproduce`; they are no Hydra configs


class ConfFiles(ConfigSource):
    """Hydra's reader of both folders. Files pass the same checks as any other that users write."""

    @staticmethod
    def scheme() -> str:
        return "qsd-flower"

    @classmethod
    def of(cls, config_dir: str | Path | None) -> "ConfFiles":
        folder = Path(config_dir).expanduser().resolve() if config_dir else CONF
        if not folder.is_dir():
            raise InputError(f"{config_dir}: no such folder")
        return cls("qsd-flower", f"{cls.scheme()}://{folder}")

    @property
    def folders(self) -> tuple[Path, Path]:
        return Path(self.path), CONF

    def find(self, config_path: str) -> Path | None:
        name = config_path.removesuffix(".yaml") + ".yaml"
        return next((folder / name for folder in self.folders if (folder / name).is_file()), None)

    def own(self, config_path: str) -> dict[str, Any] | None:
        """The content of this file, if it is the user's."""
        path = self.find(config_path)
        return read_settings(path) if path and not path.is_relative_to(CONF) else None

    def options(self, group: str) -> list[str]:
        paths = (path for folder in self.folders for path in folder.glob(f"{group}/*.yaml"))
        ours_first = sorted(paths, key=lambda path: (not path.is_relative_to(CONF), path.stem))
        names = (path.stem for path in ours_first if path.parent != STUDIES)
        return [name for name in dict.fromkeys(names) if not name.startswith(".")]

    def load_config(self, config_path: str) -> ConfigResult:
        path = self.find(config_path)
        assert path is not None
        if path.parent == STUDIES:
            raise InputError(f"{path.stem} is a study; run `qsd-flower reproduce {path.stem}`")
        header = self._get_header_dict(read_text(path, max_megabytes=64, characters=512))
        config = OmegaConf.create(_states_as_text(read_settings(path)))
        return ConfigResult(self.provider, self.full_path(), config, header)

    def is_group(self, config_path: str) -> bool:
        """A folder that happens to be named `out` or `seed` does not make that key a group."""
        is_folder = any((folder / config_path).is_dir() for folder in self.folders)
        return is_folder and config_path not in _our_config()

    def is_config(self, config_path: str) -> bool:
        return self.find(config_path) is not None

    def available(self) -> bool:
        return True

    def layers(self, *, with_own: bool) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
        """One defaults list for both `config.yaml` files, the values of ours, and the user's."""
        ours = dict(_our_config())
        own = _states_as_text(self.own("config") or {}) if with_own else {}
        choices = {
            key: name
            for one in ours.pop("defaults")
            if one != "_self_"
            for key, name in one.items()
        }
        listed = own.pop("defaults", None) or []
        if not isinstance(listed, list):
            raise InputError(f"{self.find('config')}: defaults: expected a list")
        named = [{f"override {key}": own.pop(key)} for key in GROUPS if type(own.get(key)) is str]
        added = []
        for entry in [*listed, *named]:
            if isinstance(entry, dict) and entry.keys() <= choices.keys():
                choices |= entry
            else:
                added.append(entry)
        choices["noise"] = self.options("noise")  # every channel is there, at strength 0
        return [*({key: name} for key, name in choices.items()), *added], ours, own

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return [] if results_filter is ObjectType.GROUP else sorted(self.options(config_path))


def read_settings(path: Path) -> dict[str, Any]:
    document = read_document(path)
    if not isinstance(document, dict | None):
        raise InputError(f"{path}: expected settings such as `sigma: 2`")
    return document or {}


def as_text(value: Any) -> Any:
    """`value` with every `${` escaped, so that interpolating gives it back as it is."""
    if isinstance(value, dict):
        return {key: as_text(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [as_text(inner) for inner in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


@cache
def _our_config() -> dict[str, Any]:
    return read_settings(CONF / "config.yaml")


def _states_as_text(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {
        key: as_text(inner) if key == "states" else _states_as_text(inner)
        for key, inner in node.items()
    }
