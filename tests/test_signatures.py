"""Editors and help() evaluate annotations, which running the code does not."""

import annotationlib
import importlib
import inspect

import pytest

MODULES = ["", ".em", ".hmm", ".mixture", ".classify", ".matlab", ".plot", ".sources"]


def public_functions(owner):
    for name, member in inspect.getmembers(owner):
        if name.startswith("_") and name != "__init__":
            continue
        if not str(getattr(member, "__module__", "")).startswith("mhmm"):
            continue
        if inspect.isclass(member):
            yield from public_functions(member)
        elif inspect.isfunction(member) or inspect.ismethod(member):
            yield member


@pytest.mark.parametrize("module", MODULES)
def test_every_name_in_a_public_signature_is_defined(module):
    functions = list(public_functions(importlib.import_module(f"mhmm{module}")))
    assert functions
    for function in functions:
        hints = annotationlib.get_annotations(function, format=annotationlib.Format.FORWARDREF)
        assert not [hint for hint in hints.values() if "ForwardRef" in repr(hint)], function
