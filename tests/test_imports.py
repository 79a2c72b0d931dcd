"""The package's tree: who may import whom, and what is loaded late."""

import ast
import configparser
import graphlib
from pathlib import Path

import pytest

import caffe_lite as caffe
from caffe_lite.acl.catalogue import all_creators
from caffe_lite.layers.index import MODULE_OF
from caffe_lite.support.imports import _PACKAGES, import_extra

PACKAGE = Path(caffe.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(path):
    """The package's modules that a file imports anywhere, inside its functions too."""
    found = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found.update(name if name in FILES else node.module for name in names)
    return found & FILES.keys()


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: imports_of(path) - {name} for name, path in FILES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)


def test_the_index_of_layers_names_the_module_of_every_type():
    creators = {name: creator for name, creator in all_creators().items() if "caffe_lite" in creator.__module__}
    assert {name: creator.__module__.rpartition(".")[2] for name, creator in creators.items()} == MODULE_OF


@pytest.mark.parametrize("extra", _PACKAGES)
def test_the_advice_for_a_missing_package_names_what_its_extra_installs(extra):
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    packages = [requirement.split(">=")[0] for requirement in setup["options.extras_require"][extra].split()]
    with pytest.raises(caffe.CaffeError) as raised:
        import_extra("absent_package", extra)
    assert f"pip install {' '.join(packages)}," in str(raised.value).replace('"', "")
