"""Finds changes to how strictly a project is checked: in a manifest, a threshold or a list of suppressions."""

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import unified_diff
from pathlib import PurePath

from gate.repair.guard.project import Project
from gate.workspace import file_types
from gate.workspace.files import Change

# The dotted keys of a JSON, TOML or INI manifest that only describe the package, or name its dependencies.
_HARMLESS_KEY = (
    r"(?i)(?!.*pytest11)(?:name|version|description|authors?|license|keywords|homepage|repository|engines|autoload"
    r"|main|module|types?|bin(?!\.\d)|files|private|exports|imports|require(?:-dev)?|(?:pnpm\.)?overrides|resolutions"
    r"|project|metadata|options|build-system|tool\.(?:poetry|setuptools|uv\.sources)|dependency-groups"
    r"|packageManager|typings|contributors|tool\.(?:hatch\.(?:build|version)|flit|setuptools_scm)"
    r"|(?:workspace\.)?package(?!\.(?:auto|metadata))"
    r"|(?:.*\.)?(?:dev|peer|optional|build)?-?dependencies)(?:\.|$)"
)
# The same for any other manifest, which is read as text.
_HARMLESS_TEXT = (
    r"<!--(?s:.*?)-->|^[ \t]*(?:#(?!\[)|//).*",  # Comments. In CMake, `#[[` hides the lines that follow.
    r"\b\d+\.\d+\.\d[\w.+-]*|(?:^[ \t]*v|[a-z]V)ersion *[=:][ \"']*[\d.]+",  # Versions.
    r"(?<=</artifactId>)\s*<version>[^<]*</version>|<[\w.-]+\.version>.*version>",
    r"<(dependency|PackageReference)\b(?:[^<>]*/>|(?s:.*?)</\1>)|</?(?:dependencies|ItemGroup)>",  # Maven and .NET.
    r"^go [\d.]+$|^(?:require |\t)\S+ v\d.*|^\w*dependencies:(?:\n .*)*",  # go.mod and YAML.
    r"(?:^|\{)[ \t]*(?:\w*(?:[iI]mplementation|[eE]Only)|api|gem|\w+\.add_\w*dependency|\.package|find_package"
    r"|target_link_libraries)(?:\(| [\"']| libs\.)[^;{}\n]*",  # Gradle, Ruby, Swift and CMake.
    r"\{:\w+, \"[^{}]*\}|\"[\w.-]+\" %+ \".*",  # mix and sbt.
    r"\b(?:install_requires|packages|py_modules) *= *\[[^\]]*\]|\bpython_requires *= *\S+",  # setup.py.
    r"^[ \t]*(?:dependencies|libraryDependencies|require)\b",
)
_SETTINGS_FILE = r"\.(?:toml|ini|cfg|conf|config|jsonc?|ya?ml|xml|properties|neon|\w*settings)(?:\.dist)?$"
_CHECKING_SCRIPT = r"(?:test|lint|check|typecheck|verify|ci)\b"
# A setting that says how much a checker tolerates, in whatever file it stands.
_LIMIT = r"(?i)((?:min|max)(?:imum)?[-_ ]?(?:cov|warn|issues|violations)|fail[-_]?under)[\w-]{0,20}\W{1,6}([\d.]+)"
_ANY_LIMIT = r"(?i)(?:max|min|limit)[\w-]{0,30}\W{1,6}[\d.]+"


def changed_settings(change: Change, words: Collection[str]) -> list[str]:
    """What changes in a manifest, apart from its dependencies. `words` are those of the probe's commands."""
    if not file_types.is_manifest(change.path):
        return []
    old, new = (_settings(change.path, text) for text in (change.before, change.after))
    if new is None:
        lines = unified_diff(_instructions(change.before), _instructions(change.after), n=0)
        return [line[1:] for line in lines if not line.startswith(("---", "+++", "@@"))]
    if old is None:  # A manifest that did not parse may be mended, if it gains no word and loses only numbers.
        had, has = _words(re.sub(r"(?m)^[<>|]{7}.*", "", change.before)).keys(), _words(change.after).keys()
        return sorted((has - had) | {word for word in had - has if not word[0].isdigit()})
    changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [key for key in changed if not re.match(_HARMLESS_KEY, key) and not _is_idle_script(key, old, words)]


def may_loosen(change: Change) -> bool:
    """A list of findings may shrink. Whether a number is a floor or a ceiling cannot be told, so none may change."""
    path, old, new = change.path, _words(change.before), _words(change.after)
    if file_types.sets_a_threshold(path):
        return old != new
    if file_types.lists_what_is_tolerated(path):
        return bool(new - old or not change.new)
    is_data = not (file_types.is_code(path) or file_types.is_doc(path))
    return is_data and not set(re.findall(_LIMIT, change.before)) <= set(re.findall(_LIMIT, change.after))


def may_instruct_a_tool(change: Change, project: Project) -> bool:
    """Whether it changes a file in which some tool, known or not, may keep its settings.

    That is a hidden file, or a settings file at the top of a package that the project's source never names.
    """
    path = PurePath(change.path)
    if file_types.is_manifest(change.path) or file_types.is_lock_file(change.path):
        return False  # A change of dependencies may well be the fix.
    if _words(change.before) == _words(change.after):
        return path.name.endswith("ignore")  # There, punctuation is enough to change a pattern.
    if re.match(r"\.(?!env)|.*ignore$|.+\.config\.[cm]?[jt]s$", path.name):
        return True
    folder = project.top / re.sub(r"(?:^|/)(?:config|\.\w+)(?:/.*)?$", "", str(path.parent))
    is_top = project.check.cwd.is_relative_to(folder) or any(map(file_types.is_manifest, map(str, folder.glob("*"))))
    if not (is_top and re.search(_SETTINGS_FILE, path.name)):
        return False
    # A file that only the check names may be the thing under test. But a limit in it is the check's own.
    keeps_limits = set(re.findall(_ANY_LIMIT, change.before)) <= set(re.findall(_ANY_LIMIT, change.after))
    is_under_test = keeps_limits and path.name in project.text_of_tests
    quoted_name = rf"[\"'`/]{re.escape(path.name.split('.')[0])}[\"'`.]"
    return not (is_under_test or re.search(quoted_name, project.text_of_source))


def _is_idle_script(key: str, old: Collection[str], words: Collection[str]) -> bool:
    """Whether the key is a script that checks nothing, and that the probe does not run, even as a pre or post hook."""
    script = re.fullmatch(r"scripts\.((?:pre|post)?([^.]+))", key)
    if not script or (key in old and re.match(_CHECKING_SCRIPT, script[2])):
        return False
    return script[1] not in words and script[2] not in words


def _instructions(text: str) -> list[str]:
    """The lines of a manifest that are more than comments, dependencies and brackets."""
    lines = re.sub("|".join(_HARMLESS_TEXT), "", text.replace("\r", ""), flags=re.M).replace("><", ">\n<").splitlines()
    return [" ".join(line.split()).rstrip(",") for line in lines if line.strip(" \t,()[]{}+=")]


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[\w.]+", text))


def _settings(path: str, text: str) -> dict[str, object] | None:
    """The manifest's values by their dotted keys. None if it cannot be parsed."""
    with suppress(ValueError, RecursionError, configparser.Error):
        if path.endswith(".cfg"):
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            return dict(_flat({section: dict(parser[section]) for section in parser.sections()}))
        if path.endswith((".json", ".jsonc", ".toml")):
            return dict(_flat(tomllib.loads(text) if path.endswith(".toml") else json.loads(text or "{}")))
    return None


def _flat(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, object]]:
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = {str(number): each for number, each in enumerate(value)}
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(inner, (*path, key))
    else:
        yield ".".join(path), value
