"""What a release offered must still be there. tests/frozen/surface.json only ever grows."""

import inspect
import json
import subprocess
import sys
import tomllib
from dataclasses import MISSING, fields

import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import calibkit as ck
from calibkit import estimators
from calibkit.cli import commands
from tests.support import FROZEN, ROOT, frame_of

MEMBERS = {
    "Audit": ["__init__", "summary", "export", "export_latest", "check"],
    "Export": ["apply", "save", "to_json", "to_python", "to_sql"],
    "Predictions": ["from_arrays", "to_frame"],
    "CalibrationAwareClassifier": ["__init__", "fit", "predict", "predict_proba"],
    "CrossConformalClassifier": ["__init__", "fit", "predict", "predict_proba", "predict_set"],
    "CrossConformalRegressor": ["__init__", "fit", "predict", "predict_interval"],
}
# Their keys are the user's names, at this many levels.
NAMED = {"by_class": 1, "by_group": 2, "by_size": 1, "by_prediction": 1, "thresholds": 1, "results": 1, "models": 1}


def arguments(name, function):
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    yield name
    for position, each in enumerate(given):
        place = "*" if each.kind == each.KEYWORD_ONLY else position
        default = "default settings" if each.default == ck.Settings() else repr(each.default)
        yield f"{name} {place}: {each.name}" + ("" if each.default is each.empty else f"={default}")


def python_surface():
    for module in (ck, estimators):
        for name in module.__all__:
            value = getattr(module, name)
            yield from arguments(name, value) if inspect.isfunction(value) else [name]
            for member in MEMBERS.get(name, []):
                yield from arguments(f"{name}.{member}", getattr(value, member))
    yield from arguments("fit_map().apply", ck.fit_map("none", [0, 1], [0.2, 0.8]).apply)
    yield from arguments("fit_conformal().predict", ck.fit_conformal([0, 1], [0.2, 0.8]).predict)
    for each in fields(ck.Settings):
        yield f"Settings *: {each.name}={each.default_factory() if each.default is MISSING else each.default!r}"


def command_surface(group=commands):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name}-{entry}" for entry in command_surface(command))
        for option in command.params:
            for flag in option.opts + option.secondary_opts:
                yield f"{name} {flag}"
                yield from (f"{name} {flag} {choice}" for choice in getattr(option.type, "choices", ()))


def keys_of(value, path, named=0):
    if isinstance(value, list):
        yield from (key for each in value for key in keys_of(each, path))
    for key, each in value.items() if isinstance(value, dict) else ():
        inner = f"{path}.{'*' if named else key}"
        yield inner
        yield from keys_of(each, inner, named - 1 if named else NAMED.get(key, 0))


def json_surface():
    rng = np.random.default_rng(0)
    cases = {"binary": {"map": "platt", "risk": "false-negatives", "condition_on": "site"}, "regression": {}}
    for task, settings in cases.items():
        data = ck.read(frame_of(task, rng), group="site")
        audit = ck.Audit(data, ck.Settings(**settings))
        result, rows = audit.check(frame_of(task, rng), weights=None if settings else "auto", outliers="auto")
        yield from keys_of(audit.summary(), "audit")
        yield from keys_of(result, "check")
        yield from keys_of(ck.compare_models({"a": data, "b": data}), "compare")
        yield from (f"column {name}" for name in rows if name not in frame_of(task, rng))


def surface():
    found = {"python": python_surface(), "commands": command_surface(), "json": json_surface()}
    return {kind: sorted(set(entries)) for kind, entries in found.items()}


def test_the_public_surface_is_the_pinned_one():
    assert surface() == json.loads((FROZEN / "surface.json").read_text())


def test_importing_calibkit_loads_neither_streamlit_nor_plotly():
    code = "import calibkit, sys; print(*sorted({'streamlit', 'plotly', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["numpy"]


def test_requirements_pin_every_declared_dependency_within_its_range():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all([each.operator for each in pin.specifier] == ["=="] and not pin.url for pin in pins)
    for declared in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        own = [pin for pin in pins if canonicalize_name(pin.name) == canonicalize_name(declared.name)]
        assert own and all(each.version in declared.specifier for pin in own for each in pin.specifier), declared
